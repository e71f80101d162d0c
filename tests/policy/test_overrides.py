"""Overrides, against a plain reading of the policy, and the counts of the decisions that result."""

import json
import random
from collections import Counter
from itertools import product

import pytest
from by_hand import Split, apply_policy, decisions, group, refusal, rule_sheet, write_model, write_rows

pytestmark = [pytest.mark.usefixtures("run"), pytest.mark.slow]

JOBS = ["Clerk", "Driver", "Nurse"]
INPUTS = {"job": {"categories": JOBS}, "opened": {"kind": "date"}, "late": {}}
DEBTS = "[inputs.debt]\nreason = 'Debts'\nreason_for = 'high'\n"


@pytest.fixture(autouse=True)
def stump(run):
    write_model(Split("debt", 40, 0.1, 0.8), inputs=INPUTS)
    write_rows(*(group(3, debt=debt, job="Clerk", opened="2020-01-01", late=1) for debt in (-9, 10, 20, 60)))


def override(decision, *tests, reason="Policy"):
    tables = (", ".join(f"{key} = {json.dumps(value)}" for key, value in test.items()) for test in tests)
    text = f"[[overrides]]\ndecision = '{decision}'\nwhen = [{', '.join(f'{{{table}}}' for table in tables)}]\n"
    return text + (f"reason = '{reason}'\n" if reason else "")


def applicant(**values):
    return {"debt": 20, "job": "Clerk", "opened": "2020-01-01", "late": 1} | values


def passes(test, value):
    if value is None:
        return test.get("missing", False)
    if "one_of" in test:
        return value in test["one_of"]
    if "above" in test and value <= test["above"]:
        return False
    return value <= test["at_most"] if "at_most" in test else "above" in test


TESTS = {
    "debt": [{"above": 20}, {"at_most": 40}, {"above": 20, "at_most": 50}, {"above": 50, "missing": True}],
    "job": [{"one_of": ["Driver"]}, {"one_of": ["Clerk", "Nurse"], "missing": True}, {"missing": True}],
    "opened": [{"above": "2020-01-01"}, {"at_most": "2020-01-01", "missing": True}, {"missing": True}],
}
VALUES = {
    "debt": [20, 30, 40, 50, 60, None],
    "job": [*JOBS, "Spy", None],
    "opened": ["2020-01-01", "2020-01-02", None],
}


@pytest.mark.parametrize("seed", range(8))
def test_the_first_override_that_a_row_meets_decides_it(seed):
    rng = random.Random(seed)
    pairs = rng.sample([("debt", "job"), ("job", "opened"), ("opened", "debt")], 3)
    conditions = [[{"column": name, **rng.choice(TESTS[name])} for name in pair] for pair in pairs]
    verdicts = rng.sample(["approve", "decline", "refer"], 3)
    rows = [applicant(**dict(zip(VALUES, values, strict=True))) for values in product(*VALUES.values())]
    expected, hits = [], Counter()
    for row in rows:
        met = [n for n, tests in enumerate(conditions) if all(passes(test, row[test["column"]]) for test in tests)]
        hits.update(met[:1])
        if met:
            expected.append([verdicts[met[0]].upper(), f"P{met[0]}"])
        elif row["debt"] is None:
            expected.append(["REFER", "debt is missing"])
        else:
            expected.append(["DECLINE", "Debts"] if row["debt"] > 40 else ["APPROVE"])

    write_rows(rows)
    model = apply_policy(DEBTS + "".join(override(verdicts[n], *conditions[n], reason=f"P{n}") for n in range(3)))
    assert decisions(*rows) == expected
    assert model["override_hits"] == [hits[n] for n in range(3)]
    assert Counter(model["decision_counts"]) == Counter(outcome[0] for outcome in expected)


def test_decisions_are_counted_by_rule_by_blank_and_by_weight_in_the_policys_own_words():
    rows = [(5, 1, 20, 1, 10), (2, 1, 20, 3, 1), (3, 3, 60, 1, 2), (4, 1, None, 1, 8)]
    write_rows(*(group(size, bad, **applicant(debt=debt, late=late), w=w) for size, bad, debt, late, w in rows))
    words = "[decision]\napprove = 'PASS'\ndecline = 'BLOCK'\nrefer = 'HOLD'\n"
    model = apply_policy(words + DEBTS + override("decline", {"column": "late", "above": 2}), "--weight", "w")
    assert model["decision_counts"] == {"PASS": 5, "BLOCK": 5, "HOLD": 4}
    assert model["decision_shares"] == pytest.approx({"PASS": 50 / 90, "BLOCK": 8 / 90, "HOLD": 32 / 90})
    assert model["outcomes"]["decline"] == pytest.approx({"rows": 5, "share": 8 / 90, "rate": 7 / 8})
    sheet = rule_sheet()
    assert 'rows get 5 "PASS" and 2 "BLOCK"' in sheet
    assert 'rows get 3 "BLOCK" and 4 "HOLD"' in sheet
    assert '"Debts" high values "BLOCK" (0 rows) or "HOLD" (4 rows)' in sheet


CODE = "special = {'-9' = 'no record'}\n"
OWN_REASON = CODE + "special_reasons = {'-9' = 'No file'}\n"


@pytest.mark.parametrize(
    ("codes", "decision", "at_most", "reason", "expected"),
    [
        (CODE, "decline", 15, "Policy", ["REFER", "debt: no record"]),
        (CODE, "decline", 10, "Policy", ["REFER", "debt: no record"]),  # 10 is the lowest amount
        (CODE, "decline", 9, "Policy", ["DECLINE", "Policy"]),
        (OWN_REASON, "decline", 15, "Policy", ["DECLINE", "No file"]),
        (OWN_REASON, "approve", 15, "Policy", ["REFER", "No file"]),
        (CODE, "approve", 15, None, ["APPROVE"]),
    ],
)
def test_an_overrides_reason_for_amounts_is_not_given_to_a_special_code(codes, decision, at_most, reason, expected):
    apply_policy(DEBTS + codes + override(decision, {"column": "debt", "at_most": at_most}, reason=reason))
    assert decisions(applicant(debt=-9)) == [expected]


@pytest.mark.parametrize(
    ("tests", "message"),
    [
        ([{"column": "debt"}], "'debt' needs above or at_most, or missing = true"),
        ([{"column": "debt", "one_of": [1]}], "names 1, which is no special code of 'debt'"),
        ([{"column": "debt", "one_of": ["none"]}], "one_of on 'debt' holds text"),
        ([{"column": "opened", "one_of": [1]}], "'opened' needs above or at_most"),
        ([{"column": "job", "at_most": 1}], "'job' needs one_of"),
        ([{"column": "job", "one_of": []}], "'job' needs one_of"),
        ([{"column": "job", "one_of": ["Clerk", "Spy"]}], "names 'Spy', which is no category of 'job'"),
        ([{"column": "debt", "above": "much"}], "bound on 'debt' is not a number"),
        ([{"column": "debt", "above": "nan"}], "bound on 'debt' is not a number"),
        ([{"column": "debt", "at_most": "nan"}], "bound on 'debt' is not a number"),
        ([{"column": "opened", "at_most": "soon"}], "bound on 'opened' is not a date"),
        ([{"column": "debt", "above": 5, "at_most": 5}], "No row can meet override 2: no value of 'debt'"),
        ([{"column": "debt", "above": 5, "at_most": 4, "missing": True}], "No row can meet override 2"),
        ([{"column": "debt", "above": 5, "missing": True}, {"column": "debt", "missing": True}], "No row can meet"),
        ([{"column": "debt", "at_most": 5, "missing": True}, {"column": "debt", "missing": True}], "No row can meet"),
        ([{"column": "job", "one_of": [job]} for job in JOBS], "No row can meet override 2: no value of 'job'"),
        ([{"column": "late", "above": 3}], "No row can reach override 2"),
        ([{"column": "lat", "above": 3}], "nearest name is 'late'"),
    ],
)
def test_an_override_that_cannot_work_is_refused(tests, message):
    assert message in refusal(DEBTS + override("refer", {"column": "late", "above": 2}) + override("refer", *tests))


def test_overrides_are_refused_where_there_are_no_decisions():
    write_model(Split("debt", 40, 0.1, 0.8), classes=())
    assert "for a model with two classes" in refusal(override("refer", {"column": "debt", "above": 2}))
    assert "decision_counts" not in apply_policy(DEBTS)


def test_a_policys_columns_may_be_in_another_letter_case():
    apply_policy(DEBTS.replace("debt", "DEBT") + override("refer", {"column": "Late", "above": 2}))
    assert decisions(applicant(debt=60), applicant(late=3)) == [["DECLINE", "Debts"], ["REFER", "Policy"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[decision]\nrefer = 'DECLINE'", "two decisions have the same word"),
        ("[decision]\ncutoff = 0\ntune = 'f1'", "more than one way"),
        ("[decision]\ncutoff = 1.01", "decision.cutoff"),
        ("[decision]\nrecall = -0.01", "decision.recall"),
        ("[decision]\ncost_ratio = 0", "decision.cost_ratio"),
        ("[inputs.debt]\nwhen_missing = 'reason'", "'debt' needs both"),
        ("[inputs.debt]\nmissing_reason = 'No file'", "'debt' needs both"),
        ("[inputs.debt]\nreason = ''", "length >= 1"),
        (DEBTS + "special = {'1' = 'one', 'inf' = 'much'}", "a special code of 'debt' is not a number"),
        (DEBTS + "special_reasons = {'-9' = 'No file', '7' = 'Seven'}", "special reason for -9"),
        (DEBTS + CODE + "special_referrals = {'-8' = 'Ask'}", "special referral for -8"),
        (DEBTS + OWN_REASON + "special_referrals = {'-9' = 'Ask'}", "both declines and refers the code -9"),
        (DEBTS + override("decline", {"column": "late", "above": 2}, reason=None), "override 1 declines, and so needs"),
        (DEBTS + "[inputs.DEBT]", "describes an input twice"),
        (DEBTS + "label = 'late'", "two inputs one label"),
        (DEBTS + "label = 'Debt'\n[inputs.late]\nlabel = 'Debt'", "two inputs one label"),
    ],
)
def test_a_policy_that_contradicts_itself_is_refused(text, message):
    assert message in refusal(text)


def test_a_special_code_that_is_referred_wins_over_one_that_is_reworded():
    write_rows(*(group(3, **applicant(debt=debt, late=late)) for debt, late in ((10, 1), (20, 2), (60, 3))))
    policy = DEBTS + OWN_REASON + "[inputs.late]\nspecial = {'-1' = 'not asked'}\n"
    apply_policy(policy + override("decline", {"column": "debt", "at_most": 15}, {"column": "late", "at_most": 2}))
    assert decisions(applicant(debt=-9), applicant(debt=-9, late=-1)) == [
        ["DECLINE", "No file"],
        ["REFER", "late: not asked"],
    ]
    sheet = rule_sheet()
    assert sheet.index('Instead, decide "REFER" with the one reason "late: not asked"') < sheet.index("reason 1 is")

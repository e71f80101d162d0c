"""A reason is true of the row that gets it: on real tables against a plain oracle, and on trees made by hand."""

import json
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest

import tree2code
from tree2code.analysis.sample import EncodedTable
from tree2code.derivation import derive
from tree2code.ir import LEAF, Feature, Model, Tree
from tree2code.ir.policy import Policy
from tree2code.tables.datasets.training_ranges import with_training_ranges

slow = pytest.mark.slow
# The target, its adverse label, and special codes
TABLES = {
    "credit/hmeq.csv": ("BAD", "1", {}),
    "credit/german-credit.csv": ("creditability", "bad", {}),
    "credit/credit-data.csv": ("Status", "bad", {}),
    "credit/lending-club.csv": ("Class", "bad", {}),
    "credit/give-me-some-credit-sample.csv": ("SeriousDlqin2yrs", "1", {"PastDue": (96, 98), "DaysLate": (96, 98)}),
    "credit/taiwan-default.csv": ("default payment next month", "1", {"PAY_0": (-2, -1), "PAY_2": (-2, -1)}),
    "general/bank-marketing.csv": ("y", "no", {"pdays": (-1,)}),
}
CLAIMS = ("is too high", "is too low", "on file")


def read_table(path):
    table = pd.read_csv(path, sep=";" if "marketing" in path.name else ",", header=int("taiwan" in path.name))
    return table.drop(columns="ID", errors="ignore")


def write_policy(cutoff, inputs):
    table = json.dumps(inputs, separators=(", ", " = "))
    Path("p.toml").write_text(f"inputs = {table}\n[decision]\ncutoff = {cutoff}")


def path_tests(model, encoded):
    """By column: the thresholds that the row is above, those that it is at or below, and the sets that hold it."""
    tree, node, tests = model.only_tree, 0, {}
    while tree.feature[node] != LEAF:
        feature, value = model.features[tree.feature[node]], encoded[tree.feature[node]]
        floors, ceilings, sets = tests.setdefault(feature.name, ([], [], []))
        if np.isnan(value):
            left = tree.missing_left[node]
        elif feature.is_categorical:
            left = value in tree.left_categories[node] if value >= 0 else tree.unseen_left[node]
            sets.append({at for at in range(len(feature.categories)) if (at in tree.left_categories[node]) == left})
        elif value in tree.exceptions.get(node, ()):
            left = value > tree.threshold[node]
        else:
            left = value <= tree.threshold[node]
            (ceilings if left else floors).append(tree.threshold[node])
        node = tree.left[node] if left else tree.right[node]
    return tests


def is_true(said, value, tests, amounts, codes):
    """`said` is what a reason says after the input's name. `amounts` are the column's ordinary values."""
    floors, ceilings, sets = tests
    if said == "is missing":
        return pd.isna(value)
    if said == "is a new value":
        return value == "never seen"
    if said.startswith("code "):
        return value == float(said.removeprefix("code "))
    if pd.isna(value) or value == "never seen" or value in codes:
        return False
    if said in ("is not blank", "is in a range of higher risk", "is in a group of higher risk"):
        return True
    if sets:
        return len(set.intersection(*sets)) < amounts.nunique()
    has_floor = any(floor >= amounts.min() for floor in floors)
    has_ceiling = any(ceiling < amounts.max() for ceiling in ceilings)
    if said == "is too high":
        return has_floor and value != 0 and (not has_ceiling or value > amounts.quantile(0.45))
    if said == "is too low":
        return has_ceiling and (not has_floor or value < amounts.quantile(0.55) or value == amounts.min())
    return (has_floor or has_ceiling) and value != 0


@pytest.mark.parametrize(
    ("file", "turn"),
    [
        pytest.param(file, turn, marks=() if (file, turn) == ("credit/hmeq.csv", 0) else slow)
        for file in TABLES
        for turn in range(3)
    ],
)
def test_every_reason_is_true_of_its_row(run, shared_data, file, turn):
    """Over the three turns each input has each wording, whether or not it fits. The last turn groups the inputs."""
    (target, adverse, special), table = TABLES[file], read_table(shared_data / file)
    table.to_csv("t.csv", index=False)
    columns = list(table.columns.drop(target))
    codes = {name: next((each for part, each in special.items() if part in name), ()) for name in columns}
    cutoff = min(0.95, 1.2 * (table[target].astype(str) == adverse).mean())
    inputs = {
        name: {
            "reason": f"{name} {CLAIMS[(at + turn) % 3]}",
            "special": {str(code): f"code {code}" for code in codes[name]},
            **({"group": f"group {at // 3}"} if turn == 2 else {}),
        }
        for at, name in enumerate(columns)
    }
    write_policy(cutoff, inputs)
    options = ["--positive", adverse, "--ccp-alpha", 0, "--max-depth", 6, "--min-samples-leaf", 15]
    run("train", "t.csv", "--target", target, "--policy", "p.toml", *options, "-o", "m.json")
    model, rng = tree2code.load("m.json"), np.random.default_rng(0)

    rows = table.sample(min(len(table), 3000), random_state=0).reset_index(drop=True)
    for name in columns:
        rows[name] = rows[name].mask(rng.random(len(rows)) < 0.01)
        if not pd.api.types.is_numeric_dtype(table[name]):
            rows[name] = rows[name].mask(rng.random(len(rows)) < 0.01, "never seen")
    amounts = {name: table[name][~table[name].isin(codes[name])].dropna() for name in columns}
    decided, encoded, verdicts, usual = pd.DataFrame(model.decision(rows)), model.encode(rows), {}, 0
    assert ((decided.decision == "APPROVE") == decided.reason_1.isna()).all()
    for at in np.flatnonzero(decided.decision != "APPROVE"):
        tests = path_tests(model, encoded[at])
        for reason in decided.iloc[at, 1:].dropna():
            name = max((name for name in columns if reason.startswith(name)), key=len)
            said, value = reason.removeprefix(name).lstrip(": "), rows[name][at]
            if (key := (reason, value, str(tests[name]))) not in verdicts:
                verdicts[key] = is_true(said, value, tests[name], amounts[name], codes[name])
            assert verdicts[key], key
            usual += said in CLAIMS
    assert usual > 20


def test_a_rule_that_asks_only_whether_derog_is_filled_in_claims_no_reports(run, shared_data):
    table = pd.read_csv(hmeq := shared_data / "credit" / "hmeq.csv")
    inputs = {name: {"reason": f"Unfavourable {name}"} for name in table.columns.drop("BAD")}
    inputs["DEROG"] = {"reason": "Derogatory reports on file"}
    write_policy(0.3, inputs)
    run("train", hmeq, "--target", "BAD", "--policy", "p.toml", "-o", "m.json")
    model = tree2code.load("m.json")
    decided = pd.DataFrame(model.decision(table))
    told = (decided == "Derogatory reports on file").any(axis=1)
    assert told.any()
    assert (table.DEROG[told] > 0).all()
    sheet = tree2code.emit(model, "rules")
    assert "is present" not in sheet
    approved = (table.DEBTINC.isna() & (decided.decision == "APPROVE")).sum()
    [line] = [line for line in sheet.split("\n") if '"Unfavourable DEBTINC"  ' in line]
    assert approved > 0
    assert '"APPROVE" (' in line


def chain(splits, risks):
    """Each split is (input, threshold, missing goes left), and hangs on the right of the one before."""
    size = 2 * len(splits) + 1
    feature, left, right = np.full((3, size), LEAF)
    threshold, missing_left, risk = np.zeros(size), np.zeros(size, bool), np.zeros(size)
    for node, split in zip(range(0, size, 2), splits, strict=False):
        feature[node], threshold[node], missing_left[node] = split
        left[node], right[node] = node + 1, node + 2
    risk[feature == LEAF] = risks
    return Tree(feature, threshold, left, right, missing_left, np.zeros(size, bool), np.column_stack([1 - risk, risk]))


def deciding(tree, rows, policy, weights=None):
    rows = np.array(rows, float).reshape(len(rows), -1)
    features = with_training_ranges([Feature(name) for name in "xy"[: rows.shape[1]]], rows)
    model = Model(features, (tree,), (0.0, 0.0), classes=(0, 1), positive=1)
    return derive(model, EncodedTable(rows, None, weights), msgspec.convert(policy, Policy))


def answers(model, *rows):
    """The decision and reasons of each row, on which the sheet and the generated Python must agree."""
    rows = np.array(rows, float).reshape(len(rows), -1)
    report = tree2code.verify(model, rows, to=["rules", "python"])
    assert report.ok, str(report)
    return [tuple(filter(None, row)) for row in zip(*model.decision(rows).values(), strict=True)]


SCORES = [-9] * 20 + list(range(400, 800, 2))
SCORE = {"reason": "Score is too low", "special": {-9: "no bureau record"}}
NEUTRAL = ("DECLINE", "x is in a range of higher risk")


def test_a_special_code_is_referred_or_has_its_own_reason():
    tree = chain([(0, 500.5, False)], [0.9, 0.1])
    model = deciding(tree, SCORES, {"inputs": {"x": SCORE}})
    assert answers(model, -9, 450) == [("REFER", "x: no bureau record"), ("DECLINE", "Score is too low")]
    model = deciding(tree, SCORES, {"inputs": {"x": SCORE | {"special_reasons": {-9: "No credit file"}}}})
    assert answers(model, -9, 450) == [("DECLINE", "No credit file"), ("DECLINE", "Score is too low")]
    with pytest.raises(tree2code.Tree2CodeError, match="special reason for -8"):
        deciding(tree, SCORES, {"inputs": {"x": SCORE | {"special_reasons": {-8: "?"}}}})


def test_the_sheet_gives_a_rules_exceptions_in_the_order_that_they_apply():
    inputs = {"x": SCORE | {"when_missing": "reason", "missing_reason": "No score"}, "y": {"reason": "Too high"}}
    rows = [[score, score % 3] for score in SCORES]
    tree = chain([(1, 0.5, False), (0, 500.5, True)], [0.1, 0.9, 0.1])
    model = deciding(tree, rows, {"inputs": inputs})
    assert answers(model, [np.nan, np.nan], [-9, np.nan]) == [
        ("REFER", "y is missing"),
        ("REFER", "x: no bureau record"),
    ]
    card = tree2code.emit(model, "rules").partition('Decision: "DECLINE"')[2]
    lines = ['"x: no bureau record" if', '"y is missing" if', '"No score" if', 'read the "Instead" lines in order']
    assert sorted(lines, key=card.index) == lines


def test_a_bound_that_only_parts_a_code_from_the_amounts_is_no_test_of_them():
    policy = {"inputs": {"x": {"reason": "Score is too low", "special": {999: "no record"}}}}
    model = deciding(chain([(0, 900, False)], [0.6, 0.1]), [999] * 100 + SCORES[20:], policy)
    assert answers(model, 798) == [NEUTRAL]


def test_an_overrides_range_does_not_take_a_code_for_an_amount():
    def overridden(at_most, reason):
        override = {"when": [{"column": "x", "at_most": at_most}], "decision": "decline", "reason": reason}
        return deciding(
            chain([(0, 500.5, False)], [0.2, 0.1]), SCORES, {"inputs": {"x": SCORE}, "overrides": [override]}
        )

    assert answers(overridden(420, "Under 420"), -9, 410) == [
        ("REFER", "x: no bureau record"),
        ("DECLINE", "Under 420"),
    ]
    assert answers(overridden(-1, "No file"), -9) == [("DECLINE", "No file")]


def test_a_rule_that_tests_only_presence_says_so():
    model = deciding(chain([(0, np.inf, False)], [0.6, 0.1]), [0, 1, np.nan], {"inputs": {"x": {"reason": "On file"}}})
    assert answers(model, 0, 1) == [("DECLINE", "x is not blank")] * 2
    assert "If x is not blank" in tree2code.emit(model, "rules")


@pytest.mark.parametrize(
    ("own", "low_is_usual", "high_is_usual"),
    [
        ({"reason": "It is too high"}, False, True),
        ({"reason": "Not long enough"}, True, False),
        ({"reason": "Zu hoch", "direction": "up"}, False, True),
        ({"reason": "Too high for it", "direction": "down"}, False, False),
        ({"reason": "Too high for it", "reason_for": "low"}, True, False),
        ({"reason": "Unfavourable x"}, True, True),
        ({"reason": "Unfavourable x", "direction": "up"}, False, True),
    ],
)
def test_a_wording_is_given_only_on_its_side(own, low_is_usual, high_is_usual):
    model = deciding(
        chain([(0, 20.5, False), (0, 180.5, False)], [0.9, 0.1, 0.9]), range(1, 201), {"inputs": {"x": own}}
    )
    usual = ("DECLINE", own["reason"])
    assert answers(model, 5, 190) == [usual if low_is_usual else NEUTRAL, usual if high_is_usual else NEUTRAL]


def test_in_a_band_only_the_worse_half_is_too_high():
    tree = chain([(0, 80.5, True), (0, 120.5, False)], [0.1, 0.9, 0.1])
    model = deciding(tree, range(1, 201), {"inputs": {"x": {"reason": "Too high"}}})
    assert answers(model, 81, 100, 101) == [NEUTRAL, NEUTRAL, ("DECLINE", "Too high")]


def test_none_is_not_too_many():
    model = deciding(chain([(0, -0.5, True)], [0.1, 0.6]), [-1, -1, 0, 1, 2], {"inputs": {"x": {"reason": "Too many"}}})
    assert answers(model, 0, 1) == [NEUTRAL, ("DECLINE", "Too many")]


def test_a_wording_that_says_none_is_given_only_for_none():
    model = deciding(chain([(0, 2.5, False)], [0.6, 0.1]), range(9), {"inputs": {"x": {"reason": "No savings"}}})
    assert answers(model, 0, 1) == [("DECLINE", "No savings"), NEUTRAL]


def test_the_safest_category_gets_no_usual_wording():
    history = Feature("x", "category", ("clean", "late", "other"))
    tree = replace(chain([(0, 0, False)], [0.6, 0.1]), left_categories={0: frozenset({0, 1})})
    model = Model((history,), (tree,), (0.0, 0.0), classes=(0, 1), positive=1)
    rows = EncodedTable(np.array([[0.0], [1], [2], [2]]), np.array([0.0, 1, 0, 1]))
    model = derive(model, rows, msgspec.convert({"inputs": {"x": {"reason": "Late payments"}}}, Policy))
    assert answers(model, 0, 1) == [("DECLINE", "x is in a group of higher risk"), ("DECLINE", "Late payments")]


@pytest.mark.parametrize(("own", "given"), [({"reason": "Arrears"}, "Arrears"), ({}, "y is in a range of higher risk")])
def test_a_group_speaks_through_the_member_that_the_rule_tests(own, given):
    inputs = {"x": {"group": "History", "reason": "Derogatory reports"}, "y": {"group": "History", **own}}
    model = deciding(chain([(1, 0.5, True)], [0.1, 0.9]), [[0, 0], [1, 0], [0, 1]], {"inputs": inputs})
    assert answers(model, [0, 1]) == [("DECLINE", given)]


def test_a_rule_that_only_gaps_reach_is_a_referral_on_the_sheet():
    model = deciding(chain([(0, np.inf, False)], [0.1, 0.9]), [1, np.nan], {"inputs": {"x": {"reason": "Too high"}}})
    assert answers(model, np.nan) == [("REFER", "x is missing")]
    rules = tree2code.emit(model, "rules").partition("\nRULES")[2].partition("\nREASONS")[0]
    assert 'Decision: "REFER"' in rules
    assert "DECLINE" not in rules


@pytest.mark.parametrize("reference", ["all", "marginal"])
def test_a_weight_counts_as_so_many_rows(reference):
    rng = np.random.default_rng(0)
    rows = rng.integers(10, size=(80, 2))
    weights = np.where(rows[:, 0] < 3, 30, rng.integers(3, size=80))
    tree = chain([(0, 2.5, True), (1, 2.5, True), (0, 6.5, True)], [0.1, 0.4, 0.6, 0.9])
    policy = {"decision": {"reference": reference}, "inputs": {"x": {"reason": "X"}, "y": {"reason": "Y"}}}
    weighted, repeated = deciding(tree, rows, policy, weights * 1.0), deciding(tree, rows.repeat(weights, 0), policy)
    assert weighted.grounds.factors == repeated.grounds.factors
    assert weighted.grounds.factors != deciding(tree, rows, policy).grounds.factors
    shares = {word: count / weights.sum() for word, count in repeated.evaluation.decision_counts.overall.items()}
    assert weighted.evaluation.decision_counts.weighted_shares == pytest.approx(shares)


def test_a_declining_rule_that_no_row_reached_has_its_reason():
    model = deciding(chain([(0, 50.5, True)], [0.1, 0.9]), [1, 2, 3], {"inputs": {"x": {"reason": "Unfavourable x"}}})
    assert answers(model, 60) == [("DECLINE", "Unfavourable x")]


@pytest.mark.parametrize(
    "when",
    [
        [{"column": "x", "above": 3.5, "at_most": 2}],
        [{"column": "x", "above": 2, "at_most": 2, "missing": True}],
        [{"column": "x", "above": 3}, {"column": "x", "at_most": 1}],
        [{"column": "x", "above": 3}, {"column": "x", "missing": True}],
        [{"column": "x", "above": float("inf")}],
    ],
)
def test_an_override_that_no_row_can_meet_is_refused(when):
    with pytest.raises(tree2code.Tree2CodeError, match="No row can meet override 1: no value of 'x'"):
        deciding(chain([(0, 1.5, True)], [0.1, 0.2]), [1, 2], {"overrides": [{"when": when, "decision": "refer"}]})


def with_overrides(*tests):
    overrides = [{"when": [{"column": "x", **test}], "decision": "refer"} for test in tests]
    return deciding(chain([(0, 1.5, True)], [0.1, 0.2]), [1, 2], {"overrides": overrides})


@pytest.mark.parametrize(
    "tests",
    [
        [{"above": 3}, {"above": 5}],
        [{"above": 3, "missing": True}, {"missing": True}],
        [{"at_most": 4}, {"above": 4}, {"above": 2, "at_most": 6}],
    ],
)
def test_an_override_that_earlier_ones_cover_is_refused(tests):
    with pytest.raises(tree2code.Tree2CodeError, match=f"No row can reach override {len(tests)}: earlier"):
        with_overrides(*tests)


@pytest.mark.parametrize(
    ("tests", "value"),
    [
        ([{"above": 5}, {"above": 3}], 4),
        ([{"above": 3}, {"above": 5, "missing": True}], np.nan),
        ([{"at_most": 4}, {"above": 4.5}, {"above": 2, "at_most": 6}], 4.2),
    ],
)
def test_an_override_that_earlier_ones_cover_in_part_decides_the_rest(tests, value):
    assert with_overrides(*tests).decision(np.array([[value]], float))["decision"].tolist() == ["REFER"]


@slow
def test_a_special_code_of_zero_is_compared_with_zero_and_no_subnormal():
    policy = {"inputs": {"x": {"reason": "Income is too low", "special": {0: "not stated"}}}}
    model = deciding(chain([(0, 50.5, False)], [0.9, 0.1]), range(100), policy)
    declined, referred = ("DECLINE", "Income is too low"), ("REFER", "x: not stated")
    assert answers(model, -5e-324, 0, 1) == [declined, referred, declined]
    for backend, options in (("c", {}), ("c-fast", {}), ("python", {}), ("sql", {"dialect": "sqlserver"})):
        assert "e-324" not in tree2code.emit(model, backend, **options).lower()

"""Who gets declined: plain labels decide it, or else the user says."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import tree2code
from tree2code.analysis.labels import adverse_class
from tree2code.policy.files import read_policy

QUICK = ("--max-depth", 2, "--ccp-alpha", 0)
WORDINGS = "[decision]\ncutoff = 0.7\n[inputs.debt]\nreason = 'Debts'\n[inputs.years]\nreason = 'Years'\n"


@pytest.mark.parametrize(
    ("adverse", "other"),
    [
        ("bad", "good"),
        ("Bad Loan", "Good Loan"),
        ("Charged Off", "Fully Paid"),
        ("CHARGE-OFF", "Current"),
        ("written_off", "PIF"),
        ("default", "non-default"),
        ("Defaulted", "NoDefault"),
        ("fraud", "not fraud"),
        ("fraudulent", "legitimate"),
        ("Fraud", "fraud-free"),
        ("unpaid", "paid"),
        ("not fully paid", "paid"),
        ("non-performing", "performing"),
        ("Rejected", "Approved"),
        ("not approved", "approved"),
        ("past due", "on time"),
        ("high risk", "low risk"),
        ("bad", "not bad"),
    ],
)
def test_plain_labels(adverse, other):
    assert adverse_class([adverse, other], "approved") == 0
    assert adverse_class([other, adverse]) == 1


@pytest.mark.parametrize(
    "classes",
    [
        ("A", "B"),
        (1, 2),
        ("+", "-"),
        ("paid", "current"),
        ("late", "default"),
        ("late", "lost"),
        ("good", "excellent"),
        ("badge", "goodwill"),
        ("paid late", "paid"),
        ("Does not meet the policy: Charged Off", "Does not meet the policy: Fully Paid"),
    ],
)
def test_labels_that_leave_doubt(classes):
    assert adverse_class(classes, "BAD") is None


@pytest.mark.parametrize("classes", [(0, 1), ("No", "Yes"), (False, True)])
def test_the_name_of_a_yes_or_no_target(classes):
    plain = ["BAD", "defaulted", "SeriousDlqin2yrs", "default payment next month", "isFraud", "not.fully.paid"]
    assert [name for name in plain if adverse_class(classes, name) != 1] == []
    doubtful = [
        "loan_status",
        "y",
        "approved",
        "repaid",
        "good_bad",
        "no_default",
        "credit_risk",
        "default_cured",
        None,
    ]
    assert [name for name in doubtful if adverse_class(classes, name) is not None] == []


def book(target, bad, good, rows=600):
    """Writes t.csv, in which the bad outcome is the commoner one."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"debt": rng.random(rows).round(3), "years": rng.random(rows).round(3)})
    is_bad = rng.random(rows) < 0.15 + 0.8 * table.debt
    table.assign(**{target: np.where(is_bad, bad, good)}).to_csv("t.csv", index=False)
    assert is_bad.mean() > 0.5
    return table, is_bad


def declines_the_bad(model_file, table, is_bad):
    decision = tree2code.load(model_file).decision(table)["decision"]
    return is_bad[decision == "DECLINE"].mean() > is_bad[decision == "APPROVE"].mean() + 0.2


def test_the_commoner_class_is_positive_if_it_is_the_bad_one(run):
    table, is_bad = book("Status", "bad", "good")
    assert "Positive class: bad" in run("train", "t.csv", "--target", "Status", *QUICK, "-o", "m.json").stdout
    labels = np.where(is_bad, "bad", "good")
    ours = tree2code.TreeClassifier(max_depth=1).fit(table, labels).model_
    theirs = tree2code.convert(DecisionTreeClassifier(max_depth=1).fit(table, labels))
    theirs.save("tree.json")
    run("import", "tree.json", "--data", "t.csv", "--target", "Status", "-o", "imported.json")
    assert [m.classes[m.positive] for m in (ours, theirs, tree2code.load("imported.json"))] == ["bad"] * 3


@pytest.mark.slow
def test_a_balanced_credit_table_declines_its_bad_rows_and_prints_the_rates(run, shared_data):
    table = pd.read_csv(shared_data / "credit" / "credit-data.csv")
    table = table[(table.Status == "bad") | ((table.Status == "good").cumsum() <= 1200)]
    table.to_csv("t.csv", index=False, na_rep="NA")
    run("init", "t.csv", "--target", "Status", "-o", "p.toml")
    draft = read_policy(Path("p.toml"))
    assert (draft.positive, draft.for_input("Seniority").direction) == ("bad", "down")
    printed = run("train", "t.csv", "--target", "Status", "--policy", "p.toml", "--holdout", 0, "-o", "m.json").stdout
    assert declines_the_bad("m.json", table, table.Status == "bad")
    decision = tree2code.load("m.json").decision(table)["decision"]
    for word, title in (("DECLINE", "Declined"), ("REFER", "Referred"), ("APPROVE", "Approved")):
        share, rate = np.mean(decision == word), np.mean(table.Status[decision == word] == "bad")
        assert f'{title}: {share:.1%} of the training rows, of which {rate:.1%} have Status = "bad"' in printed


@pytest.mark.parametrize(
    ("target", "bad", "good"), [("approved", 0, 1), ("loan_status", "no", "yes"), ("grade", "B", "A")]
)
@pytest.mark.slow
def test_in_doubt_the_user_must_say(run, target, bad, good):
    table, is_bad = book(target, bad, good)
    Path("silent.toml").write_text(WORDINGS)
    Path("saying.toml").write_text(f"positive = {json.dumps(bad)}\n{WORDINGS}")
    tree2code.convert(DecisionTreeClassifier(max_depth=2).fit(table, np.where(is_bad, bad, good))).save("tree.json")
    for command in (("train", "t.csv", *QUICK), ("import", "tree.json", "--data", "t.csv")):
        command += ("--target", target, "-o", "m.json")
        for options in (("--policy", "silent.toml"), ("--cutoff", "approval_rate=0.5")):
            assert "is the bad outcome" in run(*command, *options, status=2).stderr
        assert "Correct one" in run(*command, "--policy", "saying.toml", "--positive", good, status=2).stderr
        for options in (("--policy", "saying.toml"), ("--policy", "silent.toml", "--positive", bad)):
            run(*command, *options)
            assert declines_the_bad("m.json", table, is_bad)


def test_init_does_not_guess_and_its_directions_follow_the_positive_class(run):
    book("loan_status", 0, 1)
    assert "--positive" in run("init", "t.csv", "--target", "loan_status", "-o", "p.toml", status=2).stderr
    assert not Path("p.toml").exists()
    run("init", "t.csv", "--target", "loan_status", "--positive", 0, "-o", "p.toml")
    draft = read_policy(Path("p.toml"))
    assert (draft.positive, draft.for_input("debt").direction) == (0, "up")


def test_a_cut_off_is_not_put_on_the_rarer_class_by_guess(run):
    book("grade", "B", "A")
    command = ("train", "t.csv", "--target", "grade", *QUICK, "--cutoff", 0.3, "-o", "m.json")
    assert "whether the cut-off is for 'A' or 'B'" in run(*command, status=2).stderr
    book("grade", 1, 0)
    assert "Positive class: 1" in run(*command).stdout


def test_declining_the_good_class_on_request_is_warned_of_and_a_policy_for_the_other_fails(run):
    book("Status", "bad", "good")
    Path("p.toml").write_text(WORDINGS)
    options = ("--target", "Status", *QUICK, "--policy", "p.toml", "--positive", "good", "-o", "m.json")
    assert "WARNING  adverse class" in run("train", "t.csv", *options).stderr
    Path("other.toml").write_text("positive = 'bad'")
    assert "FAILURE  adverse class" in run("check", "m.json", "t.csv", "--policy", "other.toml", status=1).stdout
    again = run("import", "m.json", "--data", "t.csv", "--positive", "bad", "-o", "n.json", status=2)
    assert "positive = 'good'" in again.stderr


@pytest.mark.parametrize(("target", "bad", "good"), [("Status", "bad", "good"), ("approved", 0, 1)])
def test_check_fails_an_older_model_that_declines_the_good_unasked(run, target, bad, good):
    book(target, bad, good)
    Path("p.toml").write_text(WORDINGS.replace("0.7", "0.5"))
    run("train", "t.csv", "--target", target, *QUICK, "--policy", "p.toml", "--positive", good, "-o", "m.json")
    model = tree2code.load("m.json")
    replace(model, positive_stated=False).save("unasked.json")
    assert "FAILURE  adverse class" in run("check", "unasked.json", "t.csv", status=1).stdout


@pytest.mark.parametrize(
    ("file", "target"),
    [
        ("hmeq.csv", "BAD"),
        pytest.param("credit-data.csv", "Status", marks=pytest.mark.slow),
        pytest.param("german-credit.csv", "creditability", marks=pytest.mark.slow),
        pytest.param("lending-club.csv", "Class", marks=pytest.mark.slow),
        pytest.param("give-me-some-credit-sample.csv", "SeriousDlqin2yrs", marks=pytest.mark.slow),
        pytest.param("taiwan-default.csv", "default payment next month", marks=pytest.mark.slow),
    ],
)
@pytest.mark.slow
def test_an_unedited_draft_builds_and_its_decisions_make_sense(run, shared_data, file, target):
    data = shared_data / "credit" / file
    run("init", data, "--target", target, "-o", "p.toml")
    printed = run("build", data, "--target", target, "--policy", "p.toml", "--to", "python", "-o", "out").stdout
    lines = re.findall(r"(Declined|Approved): ([\d.]+)% of the holdout rows, of which ([\d.]+)%", printed)
    (declined, rate_if_declined), (approved, rate_if_approved) = ((float(a), float(b)) for _, a, b in lines)
    assert declined > 10
    assert approved > 60
    assert rate_if_declined > 2 * rate_if_approved

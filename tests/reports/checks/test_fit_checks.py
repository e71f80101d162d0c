"""The checks of whether a model holds beyond its own rows: overfitting, thin rules and stability."""

import re

import numpy as np
import pytest
from by_hand import (
    MEASURED,
    MODEL,
    ROWS,
    Split,
    findings,
    group,
    measure,
    report,
    spread,
    train,
    write_model,
    write_rows,
)
from sklearn.tree import DecisionTreeClassifier

pytestmark = pytest.mark.usefixtures("run")

WORSE = "The model predicts less well on other rows than on its own: "
STUMP = Split("debt", 40, 0.1, 0.8)


def write_errors(errors, **values):
    """Rows on which the stump's AUC is 1 - errors / 100."""
    write_rows(group(100, errors, debt=20, **values), group(100, 100 - errors, debt=60, **values))


@pytest.mark.parametrize(
    ("errors", "level"), [(5, "note"), (14, "note"), (16, "warning"), (19, "warning"), (21, "failure")]
)
def test_an_auc_that_falls_on_unseen_rows_warns_from_005_and_fails_from_010(errors, level):
    write_errors(10)
    train("--holdout", 0)
    write_errors(errors)
    lead = "" if level == "note" else WORSE
    assert findings("overfitting") == [
        f"{level}: {lead}AUC is 0.900 in training and {1 - errors / 100:.3f} on 200 unseen rows."
    ]


def test_with_one_class_among_the_unseen_rows_accuracy_is_compared():
    write_errors(10)
    train("--holdout", 0)
    write_rows(group(3, 0, debt=20, w=1), group(1, 0, debt=60, w=3))
    assert findings("overfitting", "--weight", "w") == [
        f"failure: {WORSE}Accuracy is 0.900 in training and 0.500 on 4 unseen rows."
    ]


def test_a_regression_is_compared_by_r_squared():
    write_errors(10)
    train("--holdout", 0, "--task", "regression")
    write_errors(20)
    # The leaves are 0.1 and 0.9, and the variance is 0.25.
    later = 1 - (0.8 * 0.1**2 + 0.2 * 0.9**2) / 0.25
    assert findings("overfitting") == [
        f"failure: {WORSE}R-squared is 0.640 in training and {later:.3f} on 200 unseen rows."
    ]


def test_without_unseen_outcomes_or_training_figures_nothing_is_compared():
    not_compared = [
        "warning: The model's fit was not compared with its fit on rows that it has not seen. "
        "Give it such rows with --validate."
    ]
    write_errors(10)
    train("--holdout", 0)
    assert findings("overfitting") == not_compared
    write_rows(group(5, debt=20))
    assert findings("overfitting") == not_compared
    write_errors(20)
    measure()  # its figures are then those of a later sample
    assert findings("overfitting", model=MEASURED) == not_compared


def test_the_training_rows_in_another_order_repeat_what_the_holdout_showed():
    rows = spread(150, 70, debt=20) + spread(150, 140, debt=60)
    rows = [rows[index] for index in np.random.default_rng(0).permutation(300)]
    write_rows(rows)
    train("--min-samples-leaf", 100)
    in_order = report("check", MODEL, ROWS)["findings"]
    write_rows(rows[::-1])
    reordered = report("check", MODEL, ROWS)["findings"]
    assert sorted(finding["check"] for finding in reordered) == sorted(finding["check"] for finding in in_order)
    assert "on 75 holdout rows" in findings("overfitting")[0]
    write_errors(10)
    assert "on 200 unseen rows" in findings("overfitting")[0]


@pytest.mark.parametrize(("rows", "level"), [(4, "failure"), (5, "warning"), (29, "warning"), (30, None)])
def test_a_rule_is_thin_under_30_training_rows_and_too_thin_under_5(rows, level):
    write_rows(group(50, 5, debt=20), group(rows, rows, debt=60))
    train()
    write_errors(10)  # the rows that are checked do not matter
    message = f"{level}: Fewer than 30 training rows support R2; the thinnest has {rows}."
    assert findings("thin rules") == ([message] if level else [])


def test_a_small_later_sample_does_not_fail_a_rule_as_thin():
    write_errors(10)
    train()
    write_rows(group(20, debt=20), group(2, debt=60))
    measure()
    assert findings("thin rules", model=MEASURED) == [
        "warning: Fewer than 30 sample rows support R1 and R2; the thinnest has 2."
    ]


def test_a_tree_without_a_split_is_warned_of():
    write_errors(50)
    write_model(0.5, inputs={"debt": {}})
    assert findings("one rule") == ["warning: The tree has only one rule, so every row gets the same prediction."]
    assert findings("stability") == []
    report("train", ROWS, "--target", "bad", "-o", MODEL)
    assert findings("one rule")[0].endswith("no split did better on unseen rows.")
    write_model(STUMP)
    assert findings("one rule") == []


def test_findings_come_worst_first_and_an_ensemble_gets_only_those_without_rules():
    write_rows(spread(40, 0, debt=20), spread(10, 0, debt=60))
    write_model(Split("debt", 40, 0.1, Split("debt", 80, 0.8, 0.9)))
    found = [finding["level"] for finding in report("check", MODEL, ROWS)["findings"]]
    assert list(dict.fromkeys(found)) == ["failure", "warning", "note"]
    assert found == sorted(found, key=["failure", "warning", "note"].index)
    write_model(STUMP, STUMP)
    assert [finding["check"] for finding in report("check", MODEL, ROWS)["findings"]] == ["overfitting"]


def stability(*options, **files):
    """The level, the refits that ask about another input first, and the percentage of decisions that change."""
    [finding] = findings("stability", *options, **files)
    pattern = r"(\w+): Of 20 trees grown again .* rows, (\d+) asked about another input first(?:, .* ([\d.]+)%)?"
    level, other_inputs, changed = re.match(pattern, finding).groups()
    return level, int(other_inputs), changed and float(changed)


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize(("wrong_rows", "level"), [(18, "note"), (22, "warning")])
def test_refits_may_change_a_tenth_of_the_decisions(wrong_rows, level, positive):
    """The tree declines a debt of 45, and every refit approves it."""
    write_model(STUMP, positive=positive)
    good, bad = (0, 200) if positive else (200, 0)
    write_rows(group(100 - wrong_rows, good, debt=20), group(wrong_rows, good, debt=45), group(100, bad, debt=60))
    assert stability() == (level, 0, wrong_rows / 2)


def test_refits_that_ask_about_another_input_are_warned_of():
    write_model(STUMP, inputs={"late": {}})
    write_rows(group(100, 0, debt=20, late=0), group(4, 0, debt=60, late=0), group(96, 96, debt=60, late=1))
    level, other_inputs, changed = stability()
    assert (level, other_inputs, changed) == ("warning", 20, 2.0)


def test_refits_use_the_weights_and_the_cutoff():
    write_model(STUMP, cutoff=0.3)
    write_rows(group(100, 0, debt=20, w=1), group(50, 50, debt=60, w=1), group(50, 0, debt=60, w=9))
    assert stability() == ("note", 0, 0.0)
    # By weight the high debts have a rate of 0.1, and are 500 of 600.
    assert stability("--weight", "w") == ("warning", 0, 83.3)


def test_refits_are_calibrated_and_pruned_as_the_model_was():
    write_rows(group(100, 2, debt=20), group(100, 25, debt=60))
    # The weights give the high debts a probability of 0.77, and calibration brings it back under the cut-off.
    train("--holdout", 0, "--class-weight", "1=10", "--calibrate", "isotonic")
    assert stability() == ("note", 0, 0.0)
    write_rows(group(90, 0, debt=20), group(10, 7, debt=10), group(100, 100, debt=60))
    train("--holdout", 0, "--max-depth", 2, "--ccp-alpha", 0.3)
    assert stability() == ("note", 0, 0.0)


def test_refits_of_other_tasks():
    write_rows(group(50, 0, debt=20), [{"debt": 60, "bad": 1}] * 50, [{"debt": 80, "bad": 2}] * 10)
    train()
    assert stability() == ("note", 0, 0.0)
    train("--task", "regression")
    assert stability() == ("note", 0, None)


def test_refits_differ_about_as_much_as_scikit_learns_on_bootstrap_samples():
    """Two inputs are equally good, so each comes first in about half of the refits."""
    cells = [(50, 5, 0, 0), (50, 25, 0, 1), (50, 25, 1, 0), (50, 45, 1, 1)]
    write_rows(*(group(size, bad, debt=debt, late=late) for size, bad, debt, late in cells))
    write_model(Split("debt", 0.5, 0.3, 0.7), inputs={"debt": {}, "late": {}})
    table = np.loadtxt(ROWS, delimiter=",", skiprows=1)
    X, y = table[:, :2], table[:, 2]
    samples = np.random.default_rng(1).integers(200, size=(40, 200))
    refits = [DecisionTreeClassifier(max_depth=1, random_state=0).fit(X[rows], y[rows]) for rows in samples]
    share = np.mean([refit.tree_.feature[0] for refit in refits])
    _, other_inputs, changed = stability()
    assert other_inputs / 20 == pytest.approx(share, abs=0.3)
    assert changed == pytest.approx(50 * other_inputs / 20)  # asking about the other input moves half of the rows


def test_without_outcomes_nothing_is_refitted():
    write_model(STUMP)
    write_rows(group(50, debt=20), group(50, debt=60))
    assert findings("stability") == []


@pytest.mark.slow
@pytest.mark.parametrize("size", range(3, 9))
def test_another_first_input_is_warned_of_in_over_half_of_the_refits(size):
    """The inputs differ in a few rows, half of which favour each. So the refits split, and few decisions move."""
    write_model(Split("debt", 0.5, 0.1, 0.9), inputs={"debt": {}, "late": {}})
    differing = [*group(size, size, debt=1, late=0), *group(size, size, debt=0, late=1)]
    write_rows(group(100, 0, debt=0, late=0), group(100, 100, debt=1, late=1), differing)
    level, other_inputs, changed = stability()
    assert 3 < other_inputs < 17
    assert changed < 10
    assert level == ("warning" if other_inputs > 10 else "note")

"""Cut-offs and calibration of a tree that is written by hand, and which class they are for."""

import numpy as np
import pandas as pd
import pytest
from by_hand import (
    MEASURED,
    MODEL,
    ROWS,
    Split,
    apply_policy,
    group,
    measure,
    refusal,
    report,
    train,
    write_model,
    write_policy,
    write_rows,
)
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.isotonic import IsotonicRegression

import tree2code

pytestmark = [pytest.mark.usefixtures("run"), pytest.mark.slow]

RISKS = [0.1, 0.2, 0.4, 0.8]
DEBTS = pd.DataFrame({"debt": [1, 2, 3, 4]})
REASON = "[inputs.debt]\nreason = 'Debts'\n"


def write_case(positives=(2, 6, 8, 9), sizes=(40, 30, 20, 10), positive=1, risks=RISKS):
    """Four rules, for debts of 1 to 4. Each has one row of each class, whose weight is the count."""
    tree = Split("debt", 2.5, Split("debt", 1.5, *risks[:2]), Split("debt", 3.5, *risks[2:]))
    write_model(tree, positive=positive)
    rows = []
    for debt, hits, size in zip(DEBTS.debt, positives, sizes, strict=True):
        rows += [{"debt": debt, "bad": positive, "w": hits}, {"debt": debt, "bad": 1 - positive, "w": size - hits}]
    write_rows(rows)


def tuned(*options, positive=1):
    measure("--weight", "w", "--positive", positive, *options)
    return tree2code.load(MEASURED)


# Rules approved       0     1     2     3     4
# Rows approved        0    40    70    90   100
# Positives caught    25    23    17     9     0
# Negatives declined  75    37    13     1     0
# F1                 .40   .54   .62   .51     0
@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize(
    ("cutoff", "approved"),
    [
        ("f1", 2),
        ("recall=1", 0),
        ("recall=0.92", 1),
        ("recall=0.69", 1),
        ("recall=0.68", 2),
        ("recall=0", 4),
        ("approval_rate=0", 0),
        ("approval_rate=0.7", 2),
        ("approval_rate=0.71", 3),
        ("approval_rate=1", 4),
        ("cost_ratio=0.1", 4),  # a rule is approved if its odds of being good are over the ratio: 19, 4, 1.5, 0.11
        ("cost_ratio=1.4", 3),
        ("cost_ratio=1.6", 2),
        ("cost_ratio=20", 0),
        ("0.4", 3),
        ("0", 0),
    ],
)
def test_each_way_to_a_cutoff_approves_the_rules_worked_out_by_hand(cutoff, approved, positive):
    write_case(positive=positive)
    model = tuned("--cutoff", cutoff, positive=positive)
    assert (model.predict(DEBTS) == positive).tolist() == [False] * approved + [True] * (4 - approved)
    assert model.predict_proba(DEBTS)[:, positive].tolist() == RISKS


@pytest.mark.parametrize(("cutoff", "expected"), [("f1", 0.3), ("approval_rate=1", 1), ("approval_rate=0.9", 0.6)])
def test_a_tuned_cutoff_is_a_short_number_between_two_rules(cutoff, expected):
    write_case()
    assert measure("--weight", "w", "--cutoff", cutoff)["settings"]["tuned_cutoff"] == expected


@pytest.mark.parametrize(("verdict", "wanted", "cutoff"), [("approve", 0.8, 0.3), ("refer", 0.4, 0.6)])
def test_the_approval_rate_counts_what_overrides_decide(verdict, wanted, cutoff):
    """The approving override takes the last rule's 10 rows, and the referring one the first rule's 40."""
    write_case()
    bound = "above = 3" if verdict == "approve" else "at_most = 1"
    policy = f"{REASON}[[overrides]]\ndecision = '{verdict}'\nwhen = [{{column = 'debt', {bound}}}]\n[decision]\n"
    assert apply_policy(f"{policy}approval_rate = {wanted}", "--weight", "w")["settings"]["tuned_cutoff"] == cutoff


def test_an_approval_rate_beyond_what_the_overrides_leave_is_refused():
    write_case()
    policy = f"{REASON}[[overrides]]\ndecision = 'refer'\nwhen = [{{column = 'debt', at_most = 1}}]\n[decision]\n"
    assert "the overrides leave 60.0% at most" in refusal(f"{policy}approval_rate = 0.61", "--weight", "w")


def test_options_overrule_the_policy_only_in_what_they_name():
    write_case()
    policy = f"{REASON}[decision]\nrecall = 0.68\ncalibration = 'isotonic'"
    settings = apply_policy(policy, "--weight", "w", "--cutoff", "cost_ratio=1.4")["settings"]
    assert (settings["calibration"], settings["cost_ratio"], "recall" in settings) == ("isotonic", 1.4, False)
    settings = apply_policy(policy, "--weight", "w", "--calibrate", "platt")["settings"]
    assert (settings["calibration"], settings["recall"]) == ("platt", 0.68)


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("positives", [(2, 6, 8, 9), (12, 3, 8, 9), (12, 12, 1, 9), (30, 15, 5, 1)])
def test_isotonic_calibration_equals_scikit_learns(positives, positive):
    sizes = np.array([40, 30, 20, 10])
    write_case(positives, sizes, positive)
    expected = IsotonicRegression().fit(RISKS, positives / sizes, sizes).predict(RISKS)
    found = tuned("--calibrate", "isotonic", positive=positive).predict_proba(DEBTS)
    assert found[:, positive] == pytest.approx(expected)
    assert found[:, 1 - positive] == pytest.approx(1 - expected)


def platt_by_scipy(risks, positives, sizes):
    """Platt's fit, on as many rows as the weights are worth. Probabilities are first kept within 0.001 of the ends."""
    weights = np.array([positives, np.subtract(sizes, positives)], float)
    hits, misses = weights * weights.sum() / (weights**2).sum()
    wanted = hits * (hits.sum() + 1) / (hits.sum() + 2) + misses / (misses.sum() + 2)
    log_odds = logit(np.clip(risks, 0.001, 0.999))

    def loss(line):
        scores = line[0] * log_odds + line[1]
        return (hits + misses) @ np.logaddexp(0, scores) - wanted @ scores

    slope, intercept = minimize(loss, [0, 0], bounds=[(0, None), (None, None)], tol=1e-14).x
    return expit(slope * log_odds + intercept)


@pytest.mark.parametrize(
    ("risks", "positives"),
    [(RISKS, (2, 6, 8, 9)), ([0, 0.2, 0.4, 1], (2, 6, 8, 9)), (RISKS, (30, 15, 5, 1))],  # the last would slope down
)
def test_platt_calibration_equals_scipys_best_rising_curve(risks, positives):
    write_case(positives, risks=risks)
    found = tuned("--calibrate", "platt").predict_proba(DEBTS)[:, 1]
    assert found == pytest.approx(platt_by_scipy(risks, positives, (40, 30, 20, 10)), abs=1e-6)


@pytest.mark.parametrize("positive", [0, 1])
def test_calibrating_again_starts_from_the_trees_own_probabilities_and_keeps_the_cutoff(positive):
    write_case((12, 12, 1, 9), positive=positive)
    tuned("--calibrate", "isotonic", "--cutoff", 0.3, positive=positive).save("once.json")  # it pools three rules
    write_case(positive=positive)
    again = report("import", "once.json", "--data", ROWS, "--weight", "w", "--calibrate", "isotonic", "-o", MEASURED)
    assert again["model"]["calibration"]["out_of_fold"] is False
    model = tree2code.load(MEASURED)
    assert model.predict_proba(DEBTS)[:, positive] == pytest.approx([0.05, 0.2, 0.4, 0.9])
    assert (model.predict(DEBTS) == positive).tolist() == [False, False, True, True]


def test_a_tree_is_calibrated_and_tuned_on_rows_that_it_was_not_grown_on():
    """Outcomes alternate along the input, so the tree fits its own rows and gets most others wrong."""
    write_rows(*(group(1, debt % 2, debt=debt / 2) for debt in range(40)))
    model = train("--calibrate", "isotonic")
    assert model["calibration"]["out_of_fold"] is True
    assert tree2code.load(MODEL).predict_proba(pd.read_csv(ROWS))[:, 1] == pytest.approx(0.5)
    train("--cutoff", "recall=0.9")  # on its own rows, half of the rules would do
    assert tree2code.load(MODEL).predict(pd.read_csv(ROWS)).all()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (group(4, debt=1), "rows with their outcomes"),
        (group(4, 4, debt=1), "both classes"),
        (group(4, 0, debt=1), "both"),
    ],
)
def test_calibration_needs_outcomes_of_both_classes(rows, message):
    write_case()
    write_rows(rows)
    assert message in refusal(REASON, "--calibrate", "platt")


@pytest.mark.parametrize(("trees", "classes"), [(2, ()), (1, (0, 1, 2))])
def test_a_cutoff_needs_two_classes(trees, classes):
    write_model(*[Split("debt", 2.5, 0.1, 0.8)] * trees, classes=classes)
    write_rows(group(4, 2, debt=1))
    assert "for a model with two classes" in refusal("", "--cutoff", 0.3)


def positive_after(run, classes, target, *options, status=0):
    """The positive class of an imported stump that was written with the second, or the error."""
    write_model(Split("debt", 2.5, 0.1, 0.8), classes=classes, target=target)
    write_rows(
        [{"debt": debt, target: classes[debt == 4]} for debt in (1, 1, 4)], [{"debt": 1, target: classes[1]}] * 2
    )
    if status:
        return run("import", MODEL, "--data", ROWS, "-o", MEASURED, *options, status=status).stderr
    return measure(*options)["positive"]


@pytest.mark.parametrize(
    ("classes", "target", "options", "expected"),
    [
        (("bad", "good"), "y", ("--cutoff", "cost_ratio=2"), "bad"),
        (("bad", "good"), "y", ("--cutoff", "0.3"), "bad"),
        (("no", "yes"), "defaulted", ("--cutoff", "approval_rate=0.5"), "yes"),
        (("no", "yes"), "y", ("--cutoff", "f1"), "yes"),
        (("A", "B"), "y", ("--cutoff", "cost_ratio=2", "--positive", "B"), "B"),
        (("A", "B"), "y", (), "A"),  # nothing hangs on it, so it is the rarer
    ],
)
def test_the_positive_class_is_the_one_named_or_plain(run, classes, target, options, expected):
    assert positive_after(run, classes, target, *options) == expected


@pytest.mark.parametrize(
    ("classes", "options", "message"),
    [
        ((0, 1), ("--cutoff", "cost_ratio=2"), "whether 0 or 1 is the bad outcome of 'y'"),
        ((0, 1), ("--cutoff", "approval_rate=0.5"), "declined. Name it with --positive."),
        ((0, 1), ("--policy", "unnamed.toml"), "or with `positive` in the policy"),
        (("A", "B"), ("--cutoff", "0.3"), "whether the cut-off is for 'A' or 'B'"),
        (("A", "B"), ("--policy", "policy.toml", "--positive", "A"), "--positive is 'A', and the policy says"),
    ],
)
def test_a_positive_class_in_doubt_is_refused(run, tmp_path, classes, options, message):
    (tmp_path / "unnamed.toml").write_text(REASON)
    write_policy(f"positive = 'B'\n{REASON}")
    assert message in positive_after(run, classes, "y", *options, status=2)


def test_a_class_that_was_named_once_stands(run):
    positive_after(run, ("A", "B"), "y", "--positive", "B")
    again = report("import", MEASURED, "--data", ROWS, "--cutoff", "cost_ratio=2", "-o", "again.json")
    assert again["model"]["positive"] == "B"


def test_f1_weighs_the_positives_that_are_missed_as_well_as_the_rows_that_are_declined():
    """Approving one, two or three rules gives an F1 of 42 / 85, 34 / 55 and 20 / 35."""
    write_case(positives=(4, 4, 7, 10))
    assert measure("--weight", "w", "--cutoff", "f1")["settings"]["tuned_cutoff"] == 0.3
    write_case(positives=(0, 13, 6, 6))  # and here 50 / 85, 24 / 55 and 12 / 35
    assert measure("--weight", "w", "--cutoff", "f1")["settings"]["tuned_cutoff"] == 0.15


def test_an_imported_tree_is_tuned_on_its_rules_own_rates_even_where_they_do_not_rise():
    """The last rule alone holds 1 of the 25 positives. Pooled with the one before it, it would seem to hold 6."""
    write_case(positives=(2, 5, 17, 1))
    assert measure("--weight", "w", "--cutoff", "recall=0.2")["settings"]["tuned_cutoff"] == 0.3


def test_a_trained_tree_that_is_calibrated_twice_on_its_own_rows_is_as_after_once():
    write_rows(group(50, 5, debt=1), group(50, 20, debt=2), group(50, 40, debt=4))
    train("--calibrate", "platt")
    once = tree2code.load(MODEL).predict_proba(DEBTS)
    measure("--calibrate", "platt")
    assert tree2code.load(MEASURED).predict_proba(DEBTS).tolist() == once.tolist()

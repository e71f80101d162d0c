"""The checks of who is approved and who is declined."""

import re

import pytest
from by_hand import (
    MEASURED,
    POLICY,
    Split,
    apply_policy,
    findings,
    group,
    levels,
    measure,
    report,
    spread,
    train,
    write_model,
    write_policy,
    write_rows,
)
from scipy.stats import binomtest

pytestmark = pytest.mark.usefixtures("run")


def side_of_cutoff(bad, size, cutoff, declines):
    """The level that SciPy's Wilson interval calls for."""
    low, high = binomtest(bad, size).proportion_ci(method="wilson")
    if (high < cutoff) if declines else (low > cutoff):
        return "failure"
    if (bad / size > cutoff) != declines:
        return "warning"
    return "note" if low < cutoff < high else None


@pytest.mark.parametrize("declines", [False, True])
@pytest.mark.parametrize("bad", [6, 7, 12, 13, 17, 18])  # of 40, on each side of each edge
def test_a_rule_is_held_against_the_cutoff_by_its_wilson_interval(bad, declines):
    write_model(Split("debt", 40, 0.1, 0.8), cutoff=0.3)
    if declines:
        write_rows(spread(40, 0, debt=20), spread(40, bad, debt=60))
    else:
        write_rows(spread(40, bad, debt=20), spread(40, 40, debt=60))
    side = "below the cut-off of 30% in R2, where the model expects more"
    if not declines:
        side = "above the cut-off of 30% in R1, where the model expects less"
    facts = {
        "failure": f"is clearly {side}",
        "warning": f"is {side}",
        "note": f"in R{1 + declines} is so near the cut-off of 30% that chance could put it on either side",
    }
    level = side_of_cutoff(bad, 40, 0.3, declines)
    assert findings("cut-off") == (
        [f"{level}: On the unseen rows, the rate of class 1 {facts[level]}."] if level else []
    )


def test_rules_on_the_wrong_side_are_listed_by_number_up_to_ten():
    tree = 0.01
    for number in range(2, 13):
        tree = Split("debt", number - 0.5, tree, number / 100)
    write_model(tree, cutoff=0.2)
    first_nine = ", ".join(f"R{number}" for number in range(1, 10))
    for rules, listed in ((10, f"{first_nine} and R10,"), (11, f"{first_nine}, R10 and 1 more,")):
        write_rows(*(spread(3, 3, debt=number) for number in range(1, rules + 1)))
        [finding] = findings("cut-off")
        assert listed in finding


def test_the_rate_is_that_of_the_positive_class_when_it_is_the_first():
    write_model(Split("debt", 40, 0.1, 0.8), positive=0)
    write_rows(spread(40, 40, debt=20), spread(40, 0, debt=60))
    assert findings("cut-off") == []


def test_copies_of_a_row_are_one_row_of_evidence():
    write_model(Split("debt", 40, 0.1, 0.8))
    rows = spread(10, 7, debt=20)  # 7 of 10 may be chance, and 28 of 40 may not
    write_rows(rows * 4, spread(200, 200, debt=60))
    assert levels("cut-off") == ["warning"]
    write_rows(spread(40, 28, debt=20), spread(200, 200, debt=60))
    assert levels("cut-off") == ["failure"]


@pytest.mark.parametrize(("size", "expected"), [(8, "warning"), (30, "failure")])
def test_weights_set_a_rules_rate_and_how_many_rows_it_is_worth(size, expected):
    """Half the rows are bad and weigh 3: the rate is 0.75, in 4^2 / (9 + 1) rows for each pair."""
    write_model(Split("debt", 40, 0.1, 0.8))
    write_rows(spread(size // 2, size, debt=20, w=300), spread(size // 2, 0, debt=21, w=100))
    worth = round(size * 0.8)
    assert side_of_cutoff(round(0.75 * worth), worth, 0.5, declines=False) == expected
    assert levels("cut-off", "--weight", "w") == [expected]


@pytest.mark.parametrize("positive", [0, 1])
def test_a_cutoff_that_class_weights_inflate_is_turned_back_into_a_rate(positive):
    """With the positive class weighted 3 to 1, a probability of 0.5 is a rate of 1 / (1 + 3)."""

    def write_rates(low, high):
        counts = (low, high) if positive else (60 - low, 60 - high)
        write_rows(spread(60, counts[0], debt=20, late=0), spread(60, counts[1], debt=20, late=1))

    options = ("--positive", positive, "--class-weight", f"{positive}=6,{1 - positive}=2", "--drop", "debt")
    write_rates(3, 30)
    train(*options)
    write_rates(30, 30)
    converted = "That cut-off is a rate of 25% without the class weights."
    assert findings("cut-off")[0].endswith("cut-off of 50% in R1, where the model expects less. " + converted)


def test_a_cutoff_that_was_given_or_calibrated_is_a_rate_already():
    def finding_after(*options):
        write_rows(spread(60, 3, debt=20), spread(60, 48, debt=60))
        train("--class-weight", "1=3", "--max-depth", 1, *options)
        write_rows(spread(60, 55, debt=20), spread(60, 30, debt=60))
        return findings("cut-off")

    failure, note = finding_after("--cutoff", 0.4)
    assert failure.endswith("--calibrate brings them back.")
    assert "near the cut-off of 40% that" in note
    assert finding_after("--calibrate", "isotonic")[0].endswith(
        "clearly above the cut-off of 50% in R1, where the model expects less."
    )
    assert "without the class weights" in finding_after("--cutoff", "f1")[0]


def test_only_unseen_rows_are_held_against_the_cutoff():
    write_rows(spread(40, 19, debt=20), spread(40, 40, debt=60))
    train("--max-depth", 1)
    assert findings("cut-off") == []
    write_rows(spread(40, 18, debt=20))
    assert findings("cut-off")[0].startswith("note: On the unseen rows")


@pytest.mark.parametrize(
    ("cutoff", "expected"),
    [
        (0.15, "note: 1 of 3 splits"),  # the two on the right both decline
        (0.5, "note: 2 of 3 splits"),  # only the root parts approvals from declines
        (0.9, "warning: 3 of 3 splits"),
        (0.05, "warning: 3 of 3 splits"),
    ],
)
def test_splits_with_one_decision_on_both_sides_are_counted(cutoff, expected):
    write_model(Split("debt", 40, Split("debt", 20, 0.1, 0.2), Split("debt", 60, 0.7, 0.8)), cutoff=cutoff)
    write_rows(group(5, debt=10))
    [finding] = findings("idle splits")
    assert finding.startswith(expected)


@pytest.mark.parametrize(
    ("tree", "classes"),
    [
        (Split("debt", 40, Split("debt", 20, 0.1, 0.6), 0.7), (0, 1)),
        (Split("debt", 40, 0.1, 0.2), ()),
        (0.1, (0, 1)),
    ],
)
def test_no_split_is_idle_if_each_decides_or_there_is_nothing_to_decide(tree, classes):
    write_model(tree, inputs={"debt": {}}, classes=classes)
    write_rows(group(5, debt=10))
    assert findings("idle splits") == []


EITHER_REASON = "[inputs.debt]\nreason = 'Debts'\n[inputs.late]\nreason = 'Late'\n"
# A blank debt is taken for a low one, and a blank `late` for a late payment.
BLANK_DEBT_HELPS = Split("late", 0.5, Split("debt", 40, 0.1, 0.7, missing_left=True), 0.8)


@pytest.mark.parametrize(("turned", "level"), [(1, "warning"), (2, "warning"), (3, "failure")])
def test_blanking_an_input_may_not_approve_over_a_tenth_of_the_declined(turned, level):
    write_model(BLANK_DEBT_HELPS)
    write_rows(group(50, debt=20, late=0), group(turned, debt=60, late=0), group(20 - turned, debt=20, late=1))
    apply_policy(EITHER_REASON)
    [finding] = findings("blanking", model=MEASURED)
    assert finding.startswith(
        f"{level}: Of the 20 rows declined among the 70 training rows, {turned} would be approved if debt were left"
    )
    [finding] = findings("blanking")
    assert finding.startswith(f"warning: Of the 20 rows predicted 1 among the 70 unseen rows, {turned} would be ")


def test_blanking_is_judged_by_weight_and_the_worst_input_comes_first():
    write_model(Split("late", 0.5, BLANK_DEBT_HELPS.left, 0.8, missing_left=True))
    write_rows(group(50, debt=20, late=0, w=1), group(1, debt=60, late=0, w=9), group(2, debt=20, late=1, w=1))
    assert re.search("2 would be predicted 0 if late .* are 1 for debt.$", findings("blanking")[0])
    assert re.search("1 would be predicted 0 if debt .* are 2 for late.$", findings("blanking", "--weight", "w")[0])


def test_a_blank_that_is_referred_is_no_approval():
    write_model(BLANK_DEBT_HELPS)
    write_rows(group(50, debt=20, late=0), group(10, debt=60, late=0))
    apply_policy(EITHER_REASON + "[[overrides]]\ndecision = 'refer'\nwhen = [{column = 'debt', missing = true}]")
    assert findings("blanking", model=MEASURED) == []


def test_blanking_turns_the_positive_class_when_it_is_the_first():
    write_model(BLANK_DEBT_HELPS, positive=0)
    write_rows(group(50, debt=20, late=0), group(10, debt=60, late=0))
    assert "10 rows predicted 0 among the 60 unseen rows, 10 would be predicted 1 if debt" in findings("blanking")[0]


@pytest.mark.parametrize(("approved", "level"), [(64, "warning"), (66, "note"), (74, "note"), (76, "warning")])
def test_an_approval_rate_over_five_points_from_its_target_is_warned_of(approved, level):
    write_model(Split("debt", 40, 0.1, 0.8))
    write_rows(group(70, debt=20), group(30, debt=60))
    measure("--cutoff", "approval_rate=0.7")
    write_rows(group(1, debt=20, w=approved), group(1, debt=60, w=100 - approved))
    [finding] = findings("approval rate", "--weight", "w", model=MEASURED)
    assert finding.startswith(
        f"{level}: 1 of the 2 unseen rows ({approved}.0% by weight) are approved, and the cut-off was tuned for 70%."
    )
    assert ("Rules are approved whole" in finding) == (approved > 75)


@pytest.mark.parametrize("cutoff", [0.3, "f1"])
def test_no_approval_rate_is_checked_once_the_cutoff_is_set_in_another_way(cutoff):
    write_model(Split("debt", 40, 0.1, 0.8))
    write_rows(group(70, 7, debt=20), group(30, 24, debt=60))
    measure("--cutoff", "approval_rate=0.7")
    report("import", MEASURED, "--data", "rows.csv", "--cutoff", cutoff, "-o", "again.json")
    assert findings("approval rate", model="again.json") == []


def test_the_adverse_class_is_held_against_the_policy_and_the_targets_name():
    write_model(Split("debt", 40, 0.1, 0.8), target="approved")
    write_rows(group(70, debt=20), group(30, debt=60))
    assert findings("adverse class") == []  # it declines nobody
    apply_policy("positive = 1\n[inputs.debt]\nreason = 'Debts'")
    assert levels("adverse class", model=MEASURED) == ["warning"]
    write_policy("positive = 0")
    assert findings("adverse class", "--policy", POLICY) == [
        "failure: The model treats 1 as the bad outcome, but the policy names the other outcome as bad. "
        "Correct `positive` in the policy, or make the model again with this policy."
    ]


def test_blanking_looks_at_every_row_of_a_table_of_thousands():
    write_model(BLANK_DEBT_HELPS)
    write_rows(group(1500, debt=20, late=1), group(7, debt=60, late=0))
    assert "the 1,507 rows predicted 1 among the 1,507 unseen rows, 7 would" in findings("blanking")[0]


@pytest.mark.parametrize("classes", [(), (0, 1, 2)])
def test_only_two_classes_have_a_cutoff_to_check(classes):
    write_model(Split("debt", 40, 0.1, 0.8), classes=classes)
    write_rows(spread(2, 2, debt=20), spread(2, 0, debt=60))
    assert findings("cut-off") == []

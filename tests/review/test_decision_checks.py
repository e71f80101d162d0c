"""The checks of who is approved and who is declined."""

import pytest
from by_hand import Split, findings, group, write_model, write_rows
from scipy.stats import binomtest

pytestmark = pytest.mark.usefixtures("run")


def distinct(size, bad, debt, **values):
    """Rows of one rule that are not copies of each other, as copies count once."""
    return [row | {"debt": debt + number / 1000} for number, row in enumerate(group(size, bad, **values))]


def side_of_cutoff(bad, size, cutoff, declines):
    """The finding that SciPy's Wilson interval calls for."""
    low, high = binomtest(bad, size).proportion_ci(method="wilson")
    if (high < cutoff) if declines else (low > cutoff):
        return "failure", "clearly on the other side of"
    if (bad / size > cutoff) != declines:
        return "warning", "on the other side of"
    return ("note", "within its 95% interval of") if low < cutoff < high else None


@pytest.mark.parametrize("declines", [False, True])
@pytest.mark.parametrize("bad", [6, 7, 12, 13, 17, 18])  # of 40, on each side of each edge
def test_a_rule_is_held_against_the_cutoff_by_its_wilson_interval(bad, declines):
    write_model(Split("debt", 40, 0.1, 0.8), cutoff=0.3)
    if declines:
        write_rows(distinct(40, 0, debt=20), distinct(40, bad, debt=60))
    else:
        write_rows(distinct(40, bad, debt=20), distinct(40, 40, debt=60))
    expected = []
    if side := side_of_cutoff(bad, 40, 0.3, declines):
        expected = [f"{side[0]}: On unseen rows, the rate of R{1 + declines} is {side[1]} the cut-off of 0.3."]
    assert findings("cut-off") == expected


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

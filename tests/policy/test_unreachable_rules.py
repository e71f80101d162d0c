"""A declining rule that no row can reach has no reason, and needs none."""

import pytest
from by_hand import MEASURED, Split, apply_policy, decisions, group, refusal, write_model, write_rows

import tree2code

pytestmark = pytest.mark.usefixtures("run")

POLICY = "[inputs.x]\nreason = 'X'\nreason_for = 'any'\n"

# Each tree has a leaf of 0.9 that no row reaches. `low` reaches the leaf of 0.1, and `high` that of 0.8.
UNREACHABLE = {
    "numbers that count as missing": (
        Split("x", -1, 0.1, Split("x", 1, 0.9, 0.8), missing_left=True),
        {"missing_between": [-1, 1]},
        (-5, 5),
    ),
    "dates that count as missing": (
        Split("x", 10.5, 0.1, Split("x", 11, 0.9, 0.8), missing_left=True),
        {"kind": "date", "missing_between": [11, 11]},
        ("1970-01-05", "1970-02-01"),
    ),
    "a code that counts as missing": (
        Split("x", [1], 0.1, Split("x", [0], 0.9, 0.8), missing_left=True, unseen_left=True),
        {"kind": "code", "categories": [0, 1, 2], "missing_between": [0, 0]},
        (1, 2),
    ),
    "part of one day": (
        Split("x", 10.25, 0.1, Split("x", 10.75, 0.9, 0.8), missing_left=True),
        {"kind": "date"},
        ("1970-01-05", "1970-02-01"),
    ),
}


@pytest.mark.parametrize(("tree", "feature", "values"), UNREACHABLE.values(), ids=UNREACHABLE)
def test_a_policy_applies_to_a_tree_with_an_unreachable_declining_rule(tree, feature, values):
    low, high = values
    write_model(tree, inputs={"x": feature})
    write_rows(group(80, x=low), group(20, x=high))
    apply_policy(POLICY)
    assert decisions({"x": low}, {"x": None}, {"x": high}) == [["APPROVE"], ["APPROVE"], ["DECLINE", "X"]]
    model = tree2code.load(MEASURED)
    assert {outcome.decision for outcome in model.decisions.outcomes} == {"APPROVE", "DECLINE"}
    assert tree2code.verify(model, to=["rules", "python"]).ok


def test_a_whole_branch_may_be_unreachable():
    inside_the_range = Split("x", 0, 0.9, 0.95)
    tree = Split("x", -1, 0.1, Split("x", 1, inside_the_range, 0.8), missing_left=True)
    write_model(tree, inputs={"x": {"missing_between": [-1, 1]}})
    write_rows(group(80, x=-5), group(20, x=5))
    apply_policy(POLICY)
    assert decisions({"x": -5}, {"x": 0}, {"x": 5}) == [["APPROVE"], ["APPROVE"], ["DECLINE", "X"]]


def test_a_rule_that_sticks_out_of_the_missing_range_still_needs_a_reason():
    tree = Split("x", -1, 0.1, Split("x", 2, 0.6, 0.9), missing_left=True)
    write_model(tree, inputs={"x": {"missing_between": [-1, 1]}})
    write_rows(group(5, x=-5), group(95, x=5))
    assert "Rule 2 declines, and no input puts it above" in refusal(POLICY)

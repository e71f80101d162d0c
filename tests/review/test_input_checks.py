"""The checks of what a model reads: ages, directions, bans and blanks."""

import re

import pytest
from by_hand import POLICY, Split, findings, group, levels, write_model, write_policy, write_rows

pytestmark = pytest.mark.usefixtures("run")


@pytest.mark.parametrize(
    ("tree", "expected"),
    [
        (Split("age", 70.5, 0.1, 0.3), ["failure"]),
        (Split("age", 61.5, 0.1, 0.3), ["failure"]),
        (Split("age", 40.5, 0.1, 0.3), ["failure"]),  # at 62 the risk is higher than at 40
        (Split("age", 70.5, 0.3, 0.1), []),
        (Split("age", 40.5, 0.1, Split("age", 61.5, 0.3, 0.1)), []),  # it is higher only from 41 to 61
        (Split("age", 40.5, 0.1, Split("age", 62, 0.3, 0.1)), ["failure"]),  # and here at 62 too
    ],
)
def test_an_age_from_62_may_not_raise_the_risk(tree, expected):
    write_model(tree, inputs={"age": {"whole": True}})
    write_rows(group(5, age=30), group(5, age=75))
    write_policy("[inputs.age]\nis_age = true")
    assert levels("age", "--policy", POLICY) == expected
    assert levels("age") == []


def test_the_age_check_shows_two_rows_that_differ_in_age_alone():
    tree = Split("debt", 0.5, 0.05, Split("age", 64.5, 0.2, 0.4))
    write_model(tree, inputs={"age": {"whole": True}, "debt": {"whole": True}})
    write_rows(group(5, age=30, debt=0), group(5, age=75, debt=1))
    write_policy("[inputs.age]\nis_age = true")
    [finding] = findings("age", "--policy", POLICY)
    shown = r"at (\d+) it is 0.2 \(R2\), and at (\d+) it is 0.4 \(R3\), in two rows that both have debt 1\.$"
    younger, older = map(int, re.search(shown, finding).groups())
    assert younger <= 64 < older

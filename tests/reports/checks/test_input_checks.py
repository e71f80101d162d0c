"""The checks of what a model reads: ages, directions, bans and blanks."""

import re

import pytest
from by_hand import (
    MEASURED,
    POLICY,
    Split,
    findings,
    group,
    levels,
    measure,
    write_model,
    write_policy,
    write_rows,
)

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
    shown = r"from (\d+) to (\d+), the probability can rise from 20% \(R2\) to 40% \(R3\)\..* both have debt 1\.$"
    younger, older = map(int, re.search(shown, finding).groups())
    assert younger <= 64 < older


def level_and_claim(finding):
    return re.match(r"(\w+): As debt rises from .*, though (.*?)\.", finding).groups()


RISES = Split("debt", 40, 0.1, 0.3)
FALLS = Split("debt", 40, 0.3, 0.1)


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize(
    ("tree", "direction", "expected"),
    [(RISES, "up", None), (RISES, "down", "fall"), (FALLS, "up", "rise"), (FALLS, "down", None)],
)
def test_a_declared_direction_must_hold(tree, direction, expected, positive):
    write_model(tree, positive=positive)
    write_rows(group(5, debt=20))
    write_policy(f"[inputs.debt]\ndirection = '{direction}'")
    found = [level_and_claim(finding) for finding in findings("direction", "--policy", POLICY)]
    assert found == ([("failure", f"the policy says that it should {expected}")] if expected else [])


def test_the_largest_reversal_is_shown_with_typical_values_where_they_fit():
    small_fall, large_fall = Split("debt", 40, 0.3, 0.2), Split("debt", 40, 0.6, Split("debt", 50, 0.4, 0.1))
    write_model(Split("late", 0.5, small_fall, large_fall), inputs={"late": {}, "unused": {}})
    write_rows(group(7, debt=23, late=3, unused=1), group(2, debt=90, late=0, unused=1))
    measure()
    write_policy("[inputs.debt]\ndirection = 'up'")
    [finding] = findings("direction", "--policy", POLICY, model=MEASURED)
    shown = r"from 23 to (\d+), the probability can fall from 60% \(R5\) to 10% \(R1\),.* both have late 3\.$"
    assert 50 < int(re.search(shown, finding)[1]) <= 90


def test_a_blank_is_no_amount_and_so_breaks_no_direction():
    write_model(Split("debt", float("inf"), RISES, 0.05))
    write_rows(group(5, debt=20))
    write_policy("[inputs.debt]\ndirection = 'up'")
    assert findings("direction", "--policy", POLICY) == []


def bands(bad_counts, size=100, **values):
    """Five bands of debt, from low to high, with these numbers of bad rows."""
    return [row for band, bad in enumerate(bad_counts) for row in group(size, bad, debt=10 + 20 * band, **values)]


@pytest.mark.parametrize(
    ("bad_counts", "size", "plain"),
    [
        ([10, 20, 30, 40, 50], 100, True),
        ([30, 30, 30, 30, 30], 100, False),
        # A step may fall by two standard errors, which is 2 * sqrt(0.3 * 0.7 * 2 / 100) = 0.13.
        ([10, 20, 36, 24, 60], 100, True),
        ([10, 20, 37, 23, 60], 100, False),
        # The correlation must be over three standard errors, or 0.134. These are 0.141 and 0.124.
        ([40, 45, 50, 55, 60], 100, True),
        ([41, 46, 50, 54, 59], 100, False),
        # And over 0.08, however many rows there are. These are 0.085 and 0.078.
        ([176, 188, 200, 212, 224], 400, True),
        ([178, 189, 200, 211, 222], 400, False),
        # Under 100 rows show nothing.
        ([0, 5, 10, 15, 20], 20, True),
        ([0, 5, 10, 15, 19], 19, False),
    ],
)
def test_a_direction_that_is_plain_in_the_data_should_hold(bad_counts, size, plain):
    write_model(FALLS)
    write_rows(bands(bad_counts, size))
    found = [level_and_claim(finding) for finding in findings("direction")]
    assert found == ([("warning", "in the data as a whole it tends to rise")] if plain else [])


@pytest.mark.parametrize(
    ("bad_counts", "model", "claim"),
    [
        ([50, 40, 30, 20, 10], {}, "probability"),
        ([10, 20, 30, 40, 50], {"positive": 0}, "probability"),
        ([50, 40, 30, 20, 10], {"classes": ()}, "prediction"),
    ],
)
def test_the_plain_direction_is_that_of_the_models_output(bad_counts, model, claim):
    write_model(RISES, **model)
    write_rows(bands(bad_counts), group(30, 30, debt=None))
    assert re.match(f"warning: As debt rises .*, the {claim} can rise .* it tends to fall", findings("direction")[0])


def test_the_plain_direction_is_that_of_the_weighted_rows():
    write_model(RISES)
    write_rows(bands([10, 30, 50, 70, 90], w=1), bands([50, 40, 30, 20, 10], size=60, w=20))
    assert findings("direction") == []
    assert levels("direction", "--weight", "w") == ["warning"]


def test_the_data_is_not_asked_about_a_declared_direction():
    write_model(FALLS)
    write_rows(bands([10, 20, 30, 40, 50]))
    write_policy("[inputs.debt]\ndirection = 'down'")
    assert findings("direction", "--policy", POLICY) == []


def test_three_classes_have_no_direction():
    write_model(RISES, classes=(0, 1, 2))
    write_rows(group(5, debt=20))
    write_policy("[inputs.debt]\ndirection = 'up'")
    assert findings("direction", "--policy", POLICY) == []


def staircase(first, last):
    """A rule for each whole debt from first to last, with a risk that rises."""
    middle = (first + last) // 2
    if first == last:
        return first / 2000
    return Split("debt", middle + 0.5, staircase(first, middle), staircase(middle + 1, last))


def test_over_500_rules_are_said_not_to_have_been_checked():
    write_rows(group(5, debt=20))
    write_model(staircase(1, 500))
    assert findings("direction") == []
    write_model(staircase(1, 501))
    assert re.fullmatch("warning: .* was not checked, since the tree has over 500 rules.", *findings("direction"))


@pytest.mark.parametrize(("banned", "expected"), [("debt", ["failure"]), ("DEBT", ["failure"]), ("sex", [])])
def test_a_banned_input_fails_only_if_a_split_tests_it(banned, expected):
    write_model(RISES, inputs={"sex": {}})
    write_rows(group(5, debt=20, sex=1))
    write_policy(f"banned = ['{banned}']")
    assert levels("banned input", "--policy", POLICY) == expected


def test_an_identifier_and_a_leak_fail():
    write_model(RISES, inputs={"loan_id": {"whole": True}, "recovered": {}})
    rows = bands([10, 20, 30, 20, 10])
    write_rows([row | {"loan_id": number, "recovered": 2.5 * row["bad"]} for number, row in enumerate(rows)])
    assert [finding.split()[:2] for finding in findings("identifier")] == [["failure:", "loan_id"]]
    assert [finding.split()[:2] for finding in findings("leak")] == [["failure:", "recovered"]]


@pytest.mark.parametrize(
    ("blank", "filled", "others", "leans"),
    [(6, 4, 90, True), (5, 5, 90, False), (2, 0, 198, True), (2, 0, 199, False)],
)
def test_a_rule_leans_on_a_blank_if_most_of_its_rows_lack_the_input(blank, filled, others, leans):
    """It is said only of rules that hold a hundredth of the rows."""
    write_model(RISES)
    write_rows(group(blank, debt=None, key=1), group(filled, debt=60, key=1), group(others, debt=20, key=1))
    message = f"warning: The model leans on a blank debt: {blank} of the {blank + filled} unseen rows in R2 lack it."
    assert findings("missing values") == ([message] if leans else [])


def test_blanks_count_by_weight_and_only_in_rules_that_test_the_input():
    write_model(Split("debt", 40, 0.1, Split("late", 0.5, 0.2, 0.3)))
    write_rows(group(20, debt=20, late=None, w=1), group(2, debt=None, late=0, w=5), group(8, debt=60, late=0, w=1))
    assert findings("missing values") == []
    assert findings("missing values", "--weight", "w") == [
        "warning: The model leans on a blank debt: 2 of the 10 unseen rows in R2 lack it."
    ]


def test_a_category_that_names_each_row_is_an_identifier():
    names = [f"customer {number}" for number in range(200)]
    write_model(RISES, inputs={"customer_id": {"categories": names}})
    write_rows([{"debt": 20, "customer_id": name} for name in names])
    assert levels("identifier") == ["failure"]


def test_the_older_row_is_62_or_more_although_the_typical_age_would_fit_its_rule():
    write_model(Split("age", 40.5, 0.1, 0.3), inputs={"age": {"whole": True}})
    write_rows(group(1, age=30), group(5, age=45), group(1, age=80))
    measure()
    write_policy("[inputs.age]\nis_age = true")
    [finding] = findings("age", "--policy", POLICY, model=MEASURED)
    assert int(re.search(r"to (\d+), the probability can rise from 10% \(R1\) to 30% \(R2\)\.", finding)[1]) >= 62


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [group(200, 50, debt=20), bands([0, 0, 0, 0, 0])], ids=["input", "outcome"])
def test_a_constant_has_no_direction_and_is_not_divided_by(rows):
    write_model(FALLS)
    write_rows(rows)
    assert findings("direction") == []


def test_the_plain_direction_is_judged_by_fifths_of_the_rows():
    """The rate leaps up and down from one tenth of the rows to the next, and rises from fifth to fifth."""
    write_model(FALLS)
    bad_counts = [0, 40, 0, 44, 100, 0, 4, 100, 100, 8]
    write_rows(*(group(100, bad, debt=10 * tenth) for tenth, bad in enumerate(bad_counts)))
    assert levels("direction") == ["warning"]

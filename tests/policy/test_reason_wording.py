"""Which words a declined row gets, line by line as docs/reasons.md has them."""

import math

import pytest
from by_hand import Split, apply_policy, decisions, group, rule_sheet, write_model, write_rows

pytestmark = [pytest.mark.usefixtures("run"), pytest.mark.slow]

PLAIN = "x is in a range of higher risk"
NOT_BLANK = "x is not blank"
WHOLE = {"x": {"whole": True}}
HIGH = Split("x", 6.5, 0.1, 0.8)
LOW = Split("x", 3.5, 0.8, 0.1)
BOTH_ENDS = Split("x", 2.5, 0.9, Split("x", 7.5, 0.1, 0.8))
BAND = Split("x", 2.5, 0.1, Split("x", 7.5, 0.8, 0.1))


def write_values(values=range(1, 10), bad=lambda x: None, size=4):
    """`size` rows for each value. By default they are 1 to 9, whose median is 5, with no outcomes."""
    write_rows(*(group(size, bad(x), x=x, key=1) for x in values))


def wordings(policy, *values):
    """For each value of x, the one reason that it gets. That of a referral starts with REFER."""
    apply_policy(f"[inputs.x]\n{policy}")
    return [" ".join(outcome).removeprefix("DECLINE ") for outcome in decisions(*({"x": x} for x in values))]


@pytest.mark.parametrize(
    ("reason", "more", "of_low", "of_high"),
    [
        ("Too High", "", False, True),
        ("Too few", "", True, False),
        ("Too high", "reason_for = 'low'", True, False),
        ("Too few", "reason_for = 'any'", True, True),
        ("Its level", "direction = 'up'", False, True),
        ("Its level", "direction = 'down'", True, False),
        ("Too high", "direction = 'up'", False, True),
        ("Too high", "direction = 'down'", False, False),  # the words contradict the direction
        ("Too high or low", "direction = 'down'", True, False),
        ("Its level", "", True, False),  # the low end is the riskier
        ("Unfavourable", "", True, True),
        ("Unfavorable", "direction = 'up'", False, True),
        ("Unfavourable: too few", "", True, False),
    ],
)
def test_a_wording_is_given_on_its_side_alone(reason, more, of_low, of_high):
    write_model(BOTH_ENDS, inputs=WHOLE)
    write_values()
    expected = [reason if is_true else PLAIN for is_true in (of_low, of_high)]
    assert wordings(f"reason = '{reason}'\n{more}", 1, 9) == expected


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize(
    ("reason", "size", "of_low", "of_high"),
    [
        ("Its level", 10, False, True),
        ("Too few", 10, True, False),  # 90 rows show no clear trend
        ("Too few", 20, False, False),
        ("Unfavourable", 20, False, True),
    ],
)
def test_outcomes_show_the_riskier_side_and_only_a_clear_trend_overrules_words(reason, size, of_low, of_high, positive):
    write_model(BOTH_ENDS, inputs=WHOLE, positive=positive)
    write_values(bad=lambda x: size * (x if positive else 10 - x) // 10, size=size)
    apply_policy(f"positive = {positive}\n[inputs.x]\nreason = '{reason}'")
    expected = [["DECLINE", reason if is_true else PLAIN] for is_true in (of_low, of_high)]
    assert decisions({"x": 1}, {"x": 9}) == expected


@pytest.mark.parametrize(
    ("weights", "bad", "side"),
    [
        ((1, 1, 1), (1, 0, 1), "either side"),
        ((1, 1, 1), (1, 0, 2), "high values"),
        # The middles of the weighted ranks are 0.4, 0.85 and 0.95, which lie -0.1, 0.35 and 0.45 from a half.
        ((8, 1, 1), (4, 1, 3), "low values"),  # -0.8 * 4 + 0.35 * 1 + 0.45 * 3 < 0
        ((8, 1, 1), (2, 1, 3), "high values"),
    ],
)
def test_the_riskier_side_is_by_weighted_rank(weights, bad, side):
    write_model(BOTH_ENDS, inputs=WHOLE)
    write_rows(*(group(4, count, x=x, w=weight) for x, weight, count in zip((1, 5, 9), weights, bad, strict=True)))
    apply_policy("[decision]\ncutoff = 0.85\n[inputs.x]\nreason = 'Its level'", "--weight", "w")
    assert f'"Its level" {side}' in rule_sheet()


@pytest.mark.parametrize(
    ("reason", "expected"), [("Too new", [False, True]), ("Too old", [True, False]), ("No history", [True, False])]
)
def test_a_date_is_new_when_it_is_late(reason, expected):
    write_model(Split("x", 10.5, 0.9, Split("x", 20.5, 0.1, 0.8)), inputs={"x": {"kind": "date"}})
    write_values([f"1970-01-{day:02}" for day in (5, 14, 15, 16, 25)])
    found = wordings(f"reason = '{reason}'", "1970-01-05", "1970-01-25")
    assert found == [reason if is_true else PLAIN for is_true in expected]


@pytest.mark.parametrize(
    ("policy", "given_for"),
    [
        ("reason = 'Too high'", [5.6, 7]),
        ("reason = 'Too low'", [3, 4.4]),
        ("reason = 'Too high'\ndirection = 'up'", [3, 4.4, 4.6, 5, 5.4, 5.6, 7]),
        ("reason = 'Too low'\nreason_for = 'any'", [3, 4.4, 4.6, 5, 5.4, 5.6, 7]),
    ],
)
def test_in_a_band_of_whole_numbers_a_wording_is_true_only_beyond_the_median(policy, given_for):
    write_model(BAND, inputs=WHOLE)
    write_values()
    values = [3, 4.4, 4.6, 5, 5.4, 5.6, 7]  # a fraction counts as the nearest whole number
    assert [x for x, found in zip(values, wordings(policy, *values), strict=True) if found != PLAIN] == given_for


def test_the_median_is_weighted_and_leaves_out_special_codes():
    write_model(BAND)
    sizes = {1.5: 4, 3.5: 1, 4.5: 1, 6.5: 1, 9.5: 1, 99: 20}
    write_rows(*(group(1, x=x, w=weight + 0.1) for x, weight in sizes.items()))
    apply_policy("[inputs.x]\nreason = 'Too high'\nspecial = {'99' = 'unknown'}", "--weight", "w")
    assert decisions({"x": 3.5}, {"x": 3.6}) == [["DECLINE", PLAIN], ["DECLINE", "Too high"]]


@pytest.mark.parametrize(("whole", "last_zero"), [(True, 0.5), (False, 0)])
def test_a_wording_that_starts_with_no_is_true_of_zero_alone(whole, last_zero):
    write_model(LOW, inputs={"x": {"whole": whole}})
    write_values([0, 1 if whole else 1.25, 5, 6])
    assert wordings("reason = 'No savings'", last_zero, last_zero + 0.1) == ["No savings", PLAIN]
    write_model(HIGH)
    write_values([0, 1, 5, 9])
    assert wordings("reason = 'No savings'", 9) == [PLAIN]


@pytest.mark.parametrize(
    ("policy", "tree", "values", "expected"),
    [
        ("reason = 'Reports on file'", LOW, range(9), [False, True]),
        ("reason = 'Reports on file'", LOW, range(-1, 9), [False, True]),
        ("reason = 'Reports on file'", LOW, range(1, 9), [True, True]),  # no count is without its zero
        ("reason = 'Reports on file'", LOW, [0, 0.25, 5, 6], [False, True]),
        ("reason = 'Reports on file'", LOW, [-1.25, 0, 5, 6], [True, True]),
        ("reason = 'Too few reports'", LOW, range(9), [True, True]),
        ("reason = 'Too many reports'", Split("x", -0.5, 0.1, 0.8), [-3, -2, -1, 0, 1], [False, True]),
    ],
)
def test_a_wording_that_may_mean_some_is_not_given_for_a_count_of_zero(policy, tree, values, expected):
    write_model(tree)
    write_values(values)
    assert [found != PLAIN for found in wordings(policy, 0, 1)] == expected


def test_a_blank_is_referred_unless_it_has_a_reason_of_its_own():
    write_model(HIGH)
    write_values()
    assert wordings("reason = 'Too high'\nlabel = 'Debt'", 9, None) == ["Too high", "REFER Debt is missing"]
    own_reason = "reason = 'Too high'\nwhen_missing = 'reason'\nmissing_reason = 'No file'"
    assert wordings(own_reason, 9, None) == ["Too high", "No file"]
    write_model(HIGH._replace(missing_left=True))
    assert wordings("reason = 'Too high'", None) == ["APPROVE"]


def test_a_rule_that_asks_only_whether_an_input_is_filled_in_claims_no_more():
    write_values([1, 5, None, None])
    write_model(Split("x", math.inf, 0.8, 0.1))
    assert wordings("reason = 'Too high'\nreason_for = 'any'", 5) == [NOT_BLANK]
    write_model(Split("x", math.inf, 0.1, 0.8))
    assert wordings("reason = 'Too high'", None) == ["REFER x is missing"]
    assert 'Decision: "REFER" Reason 1: "x is missing" ' in rule_sheet()
    assert wordings("reason = 'Too high'\nwhen_missing = 'reason'\nmissing_reason = 'No file'", None) == ["No file"]
    assert 'Decision: "DECLINE" Reason 1: "No file" (+35.0 points) ' in rule_sheet()
    assert "Instead, " not in rule_sheet()


CODES = "reason = 'Too low'\nspecial = {'-9' = 'no record', '-8' = 'no trades', '99' = 'never'}\n"


def test_a_special_code_is_referred_unless_it_has_a_reason_of_its_own():
    write_model(LOW)
    write_values([-9, -8, *range(1, 10), 99])
    assert wordings(CODES + "special_reasons = {'-8' = 'Thin file'}", -9, -8, -8.5, 2, 99) == [
        "REFER x: no record",
        "Thin file",
        "Too low",
        "Too low",
        "APPROVE",
    ]
    assert rule_sheet().count("Instead, ") == 2


@pytest.mark.parametrize(
    ("tree", "policy", "value", "expected"),
    [
        (Split("x", -4, 0.1, 0.8), "reason = 'Too high'", 9, PLAIN),
        (Split("x", 1, 0.1, 0.8), "reason = 'Too high'", 9, "Too high"),
        (Split("x", 9, 0.8, 0.1), "reason = 'Too low'", 1, PLAIN),
        (Split("x", 8.9, 0.8, 0.1), "reason = 'Too low'", 1, "Too low"),
    ],
)
def test_a_bound_that_only_parts_codes_from_amounts_says_nothing_of_the_amount(tree, policy, value, expected):
    write_model(tree)
    write_values([-9, 1, 5, 9, 99])
    assert wordings(f"{policy}\nspecial = {{'-9' = 'no record', '99' = 'never'}}", value) == [expected]


def test_each_of_several_reasons_is_reworded_apart_and_any_referral_wins():
    write_model(Split("x", 6.5, 0.1, Split("y", 6.5, 0.2, 0.9)))
    write_rows(group(6, x=1, y=1), group(2, x=1, y=9), group(1, x=9, y=9))
    missing = "when_missing = 'reason'\nmissing_reason = 'No x'"
    codes = "special = {'98' = 'lost', '99' = 'never'}\nspecial_reasons = {'99' = 'Never y'}"
    apply_policy(f"[inputs.x]\nreason = 'High x'\n{missing}\n[inputs.y]\nreason = 'High y'\n{codes}")
    rows = [(9, 9), (None, 9), (9, 99), (None, 99), (None, 98), (None, None)]
    assert decisions(*({"x": x, "y": y} for x, y in rows)) == [
        ["DECLINE", "High x", "High y"],
        ["DECLINE", "No x", "High y"],
        ["DECLINE", "High x", "Never y"],
        ["DECLINE", "No x", "Never y"],
        ["REFER", "y: lost"],
        ["REFER", "y is missing"],
    ]


JOBS = {"x": {"categories": ["Clerk", "Driver", "Nurse", "Pilot"]}}
IN_A_GROUP = "x is in a group of higher risk"


def test_a_new_or_blank_category_is_referred():
    write_model(Split("x", ["Clerk", "Nurse"], 0.1, 0.8), inputs=JOBS)
    write_values(JOBS["x"]["categories"])
    assert wordings("reason = 'Job'", "Clerk", "Driver", "Spy", None) == [
        "APPROVE",
        "Job",
        "REFER x is a new value",
        "REFER x is missing",
    ]
    write_model(Split("x", ["Driver"], 0.8, 0.1), inputs=JOBS)
    assert wordings("reason = 'Job'", "Driver", "Spy", None) == ["Job", "APPROVE", "APPROVE"]
    assert "Instead, " not in rule_sheet()


@pytest.mark.parametrize(
    ("more", "pilots", "expected"),
    [
        ("", 3, ["Job", IN_A_GROUP]),
        ("", 1, [IN_A_GROUP, "Job"]),  # under 2% of the rows are too few to be the safest
        ("reason_for = 'any'", 3, ["Job", "Job"]),
    ],
)
def test_the_safest_category_is_not_given_the_usual_wording(more, pilots, expected):
    write_model(Split("x", ["Clerk", "Nurse"], 0.1, 0.8), inputs=JOBS)
    write_rows(
        group(10, 3, x="Clerk", w=4),
        group(10, 2, x="Nurse", w=1),
        group(50, 5, x="Driver", w=1),
        group(1, 0, x="Pilot", w=pilots),
    )
    apply_policy(f"[inputs.x]\nreason = 'Job'\n{more}", "--weight", "w")
    assert [reason for _, reason in decisions({"x": "Driver"}, {"x": "Pilot"})] == expected


def test_a_rule_that_takes_every_category_says_only_that_it_is_not_blank():
    write_model(Split("x", JOBS["x"]["categories"], 0.8, 0.1), inputs=JOBS)
    write_values(["Clerk", "Driver", None])
    assert wordings("reason = 'Job'", "Driver") == [NOT_BLANK]


def test_a_special_code_among_categories_is_referred():
    write_model(Split("x", [1], 0.1, 0.8), inputs={"x": {"kind": "code", "categories": [1, 2, 9]}})
    write_values([1, 1, 2, 9])
    found = wordings("reason = 'Branch'\nspecial = {'9' = 'closed'}", 2, 9, 7, None)
    assert found == ["Branch", "REFER x: closed", "REFER x is a new value", "REFER x is missing"]


def test_a_reasons_code_is_on_the_sheet_with_either_wording():
    write_model(BOTH_ENDS, inputs=WHOLE)
    write_values()
    apply_policy("[inputs.x]\nreason = 'Too high'\ncode = 'X1'")
    assert 'Reason 1: "Too high" (code "X1", ' in rule_sheet()
    assert f'Reason 1: "{PLAIN}" (code "X1", ' in rule_sheet()


def test_of_two_referrals_a_row_gets_that_of_the_stronger_reason():
    write_model(Split("x", 6.5, 0.1, Split("y", 6.5, 0.2, 0.9)))
    write_rows(group(6, x=1, y=1), group(2, x=1, y=9), group(1, x=9, y=9))
    apply_policy("[inputs.x]\nreason = 'High x'\n[inputs.y]\nreason = 'High y'")
    assert decisions({"x": None, "y": None}) == [["REFER", "x is missing"]]


@pytest.mark.parametrize(
    ("when_missing", "expected"),
    [("", "REFER x is missing"), ("when_missing = 'reason'\nmissing_reason = 'No file'", "No file")],
)
def test_a_rule_that_holds_only_a_special_code_and_blanks_tells_them_apart(when_missing, expected):
    write_model(Split("x", [1, 2], 0.1, 0.8, unseen_left=True), inputs={"x": {"kind": "code", "categories": [1, 2, 9]}})
    write_values([1, 2, 9])
    policy = f"reason = 'Branch'\nspecial = {{'9' = 'closed'}}\n{when_missing}"
    assert wordings(policy, 9, None) == ["REFER x: closed", expected]
    assert ('Decision: "REFER" Reason 1: "x: closed"' in rule_sheet()) == (not when_missing)


def test_the_safest_of_two_categories_is_told_from_a_new_one_and_a_blank():
    write_model(Split("x", ["Clerk"], 0.1, 0.8), inputs=JOBS)
    write_rows(group(10, 5, x="Clerk"), group(10, 1, x="Driver"), group(10, 0, x="Spy"))
    policy = "reason = 'Job'\nwhen_missing = 'reason'\nmissing_reason = 'No job'"
    assert wordings(policy, "Driver", "Nurse", None) == [IN_A_GROUP, "Job", "No job"]
    assert f'reason 1 is "{IN_A_GROUP}" if x is "Driver" (not missing)' in rule_sheet()


def test_the_first_day_of_1970_is_no_count_of_zero():
    write_model(Split("x", 10.5, 0.8, 0.1), inputs={"x": {"kind": "date"}})
    write_values(["1970-01-01", "1970-01-20", "1970-01-25"])
    assert wordings("reason = 'Date of opening'", "1970-01-01") == ["Date of opening"]

"""Which inputs are a rule's reasons, and in what order."""

import re
from itertools import permutations, product

import numpy as np
import pandas as pd
import pytest
from by_hand import (
    MODEL,
    Split,
    apply_policy,
    decisions,
    group,
    measure,
    refusal,
    report,
    rule_sheet,
    write_model,
    write_rows,
)

import tree2code

pytestmark = pytest.mark.usefixtures("run")

REASONS = "[inputs.debt]\nreason = 'Debts'\nreason_for = 'any'\n[inputs.late]\nreason = 'Late'\nreason_for = 'any'\n"


def write_four_rules(low_debt_and_late, high_debt_and_punctual):
    """Of 100 approved rows, 80 have neither fault. Ten more rows have both, and are declined."""
    write_model(Split("debt", 40, Split("late", 0.5, 0.05, 0.2), Split("late", 0.5, 0.4, 0.9)))
    write_rows(
        group(80, debt=20, late=0),
        group(low_debt_and_late, debt=20, late=1),
        group(high_debt_and_punctual, debt=60, late=0),
        group(10, debt=60, late=1),
    )


@pytest.mark.parametrize(
    ("reference", "edge_rows", "mean", "reasons"),
    [
        ("all", 10, (80 * 0.05 + 10 * 0.2 + 10 * 0.4 + 10 * 0.9) / 110, ["Debts", "Late"]),
        # The riskiest tenth all have high debts, so only lateness parts the declined from them.
        ("marginal", 10, 0.4, ["Late"]),
        # Nine rows are under a tenth, so the whole of the next rule joins them.
        ("marginal", 9, (9 * 0.4 + 11 * 0.2) / 20, ["Debts", "Late"]),
    ],
)
def test_reasons_are_measured_against_the_reference_group(reference, edge_rows, mean, reasons):
    write_four_rules(20 - edge_rows, edge_rows)
    model = apply_policy(f"{REASONS}[decision]\nreference = '{reference}'")
    assert model["reference_mean"] == pytest.approx(mean)
    assert decisions({"debt": 60, "late": 1}) == [["DECLINE", *reasons]]


def test_the_marginal_group_is_a_tenth_of_the_approved_by_weight():
    write_model(Split("debt", 40, Split("late", 0.5, 0.05, 0.2), Split("late", 0.5, 0.4, 0.9)), positive=0)
    write_rows(
        group(1, debt=20, late=0, w=80),
        group(1, debt=20, late=1, w=15),
        group(5, debt=60, late=0, w=1),
        group(1, debt=60, late=1, w=50),
    )
    model = apply_policy(f"positive = 0\n{REASONS}[decision]\nreference = 'marginal'", "--weight", "w")
    assert model["reference_mean"] == pytest.approx((15 * 0.2 + 5 * 0.4) / 20)


def test_without_an_approved_row_there_is_no_marginal_group():
    write_four_rules(10, 10)
    assert "no marginal group" in refusal(f"{REASONS}[decision]\nreference = 'marginal'\ncutoff = 0.01")


def test_a_declining_rule_needs_an_input_that_raises_it_and_a_wording_for_that():
    write_four_rules(10, 10)
    assert "Rule 4 declines because of 'late'" in refusal("[inputs.debt]\nreason = 'Debts'")
    assert "Rule 1 declines, and no input puts it above" in refusal(f"{REASONS}[decision]\ncutoff = 0.01")


def shapley_by_orders(predict, row, reference, factors):
    """Each factor's mean gain, over every order in which the row's values can replace the reference rows'."""
    orders = list(permutations(factors))
    gains = dict.fromkeys(factors, 0.0)
    for order in orders:
        mixed = reference.copy()
        for factor in order:
            before = np.average(predict(mixed), weights=reference.w)
            mixed[list(factor)] = row[list(factor)].to_numpy()
            gains[factor] += (np.average(predict(mixed), weights=reference.w) - before) / len(orders)
    return gains


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("factors", [("a", "b", "c"), ("ac", "b")])
def test_a_reasons_points_are_its_mean_shapley_value_over_the_rules_rows(factors, positive):
    """Only one rule declines. Its rows differ in `c`, on which the other rules split elsewhere."""
    others = Split("c", 1.5, Split("b", 0.5, 0.02, 0.1), 0.3)
    write_model(Split("a", 0.5, others, Split("b", 0.5, 0.15, Split("c", 0.5, 0.4, 0.95))), positive=positive)
    table = pd.DataFrame(product([0, 1], [0, 1], [0, 1, 2]), columns=list("abc"))
    table["w"] = [9, 7, 1, 8, 2, 3, 6, 1, 2, 4, 1, 5]
    write_rows(table.to_dict("records"))
    policy = f"positive = {positive}\n"
    for factor in factors:
        policy += "".join(f"[inputs.{name}]\nreason = '{factor}'\ngroup = '{factor}'\n" for name in factor)
    apply_policy(policy.replace("group", "reason_for = 'any'\ngroup"), "--weight", "w")

    def predict(rows):
        risk_of_others = np.where(rows.c > 1.5, 0.3, np.where(rows.b > 0.5, 0.1, 0.02))
        return np.where(rows.a > 0.5, np.where(rows.b > 0.5, np.where(rows.c > 0.5, 0.95, 0.4), 0.15), risk_of_others)

    declined = table[predict(table) > 0.5]
    values = pd.DataFrame(shapley_by_orders(predict, row, table, factors) for _, row in declined.iterrows())
    points = (100 * declined.w.to_numpy() @ values / declined.w.sum()).sort_values(ascending=False)
    expected = [(factor, f"{amount:+.1f}") for factor, amount in points.items()]
    assert re.findall(r'Reason \d: "(\w+)" \((\S+) points\)', rule_sheet()) == expected


def write_ladder(names):
    """One rule asks for a 1 in every input. Each input is rarer than the one before it, and so counts for more."""
    tree = 0.9
    for name in reversed(names):
        tree = Split(name, 0.5, 0.1, tree)
    write_model(tree)
    ones = dict.fromkeys(names, 1)
    write_rows(group(1, **ones), *(group(size, **ones | {name: 0}) for size, name in enumerate(names, 1)))


def test_only_the_four_largest_of_many_factors_are_reasons():
    names = [f"x{number}" for number in range(18)]
    write_ladder(names)
    apply_policy("".join(f"[inputs.{name}]\nreason = '{name}'\nreason_for = 'high'\n" for name in names))
    assert decisions(dict.fromkeys(names, 1)) == [["DECLINE", "x17", "x16", "x15", "x14"]]


@pytest.mark.parametrize(
    ("first", "last", "expected"),
    [
        ("reason = 'A'", "reason = 'C'", "C"),
        ("reason = 'A'", "reason = 'C'\nreason_for = 'low'", "A"),  # it is not true of a 1
        ("reason = 'A'", "", "A"),
        ("reason = 'A'\nreason_for = 'low'", "", "c is in a range of higher risk"),
    ],
)
def test_a_group_gives_the_wording_of_its_strongest_member_that_is_true(first, last, expected):
    write_ladder("abc")
    apply_policy(f"[inputs.a]\ngroup = 'g'\n{first}\n[inputs.b]\nreason = 'B'\n[inputs.c]\ngroup = 'g'\n{last}")
    assert decisions({"a": 1, "b": 1, "c": 1}) == [["DECLINE", expected, "B"]]


def test_a_member_that_lowers_the_risk_does_not_speak_for_its_group():
    write_model(Split("debt", 40, 0.1, Split("late", 0.5, 0.7, 0.9)))
    write_rows(group(8, debt=20, late=1), group(1, debt=60, late=0), group(1, debt=60, late=1))
    apply_policy("[inputs.debt]\ngroup = 'g'\n[inputs.late]\ngroup = 'g'\nreason = 'Late'\nreason_for = 'any'")
    assert decisions({"debt": 60, "late": 0}, {"debt": 60, "late": 1}) == [
        ["DECLINE", "debt is in a range of higher risk"],
        ["DECLINE", "Late"],
    ]


def test_a_declining_rule_that_no_row_reaches_has_reasons():
    write_four_rules(10, 10)
    write_rows(group(80, debt=20, late=0))
    apply_policy(REASONS)
    assert decisions({"debt": 60, "late": 1}) == [["DECLINE", "Debts", "Late"]]


@pytest.mark.parametrize(("classes", "added"), [((0, 1), "+56.0 points"), ((), "+0.56")])
def test_without_a_policy_the_sheet_says_what_raises_a_rule(classes, added):
    write_model(Split("debt", 40, 0.1, 0.8), classes=classes)
    write_rows(group(8, debt=20), group(2, debt=60))
    assert measure()["reference_mean"] == pytest.approx(0.24)
    assert re.findall(r"raised most by debt \((.*?)\)", rule_sheet()) == [added]


def test_a_rows_contributions_are_shapley_values_against_the_table():
    write_four_rules(10, 10)
    table = pd.read_csv("rows.csv").assign(w=1)
    model = tree2code.load(MODEL)
    factors = [("debt",), ("late",)]
    expected = shapley_by_orders(lambda rows: model.predict_proba(rows)[:, 1], table.iloc[85], table, factors)
    found = report("explain", MODEL, "rows.csv", "--row", 86)["contributions"]
    assert found == pytest.approx({name: value for (name,), value in expected.items()})


def test_a_tree_of_over_200_rules_has_factors_only_if_a_policy_needs_its_reasons():
    tree = 0.9
    for debt in reversed(range(200)):
        tree = Split("debt", debt + 0.5, 0.1, tree)
    write_model(tree)
    write_rows(group(9, debt=0), group(1, debt=200))
    assert "reference_mean" not in measure()
    apply_policy("[inputs.debt]\nreason = 'Debts'\nreason_for = 'any'")
    assert decisions({"debt": 200}) == [["DECLINE", "Debts"]]


@pytest.mark.parametrize(("tree", "classes"), [(0.1, (0, 1)), (Split("debt", 40, 0.1, 0.8), (0, 1, 2))])
def test_one_rule_or_three_classes_have_no_factors(tree, classes):
    write_model(tree, inputs={"debt": {}}, classes=classes)
    write_rows(group(8, debt=20), group(2, debt=60))
    assert "reference_mean" not in measure()


def test_a_rule_that_no_row_can_reach_needs_no_reason():
    write_model(Split("debt", 40, Split("debt", 50, 0.1, 0.9, missing_left=True), 0.8, missing_left=True))
    write_rows(group(8, debt=20), group(2, debt=60))
    apply_policy("[inputs.debt]\nreason = 'Debts'")
    assert decisions({"debt": 20}, {"debt": 60}) == [["APPROVE"], ["DECLINE", "Debts"]]

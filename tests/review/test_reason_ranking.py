"""Which inputs are a rule's reasons, and in what order."""

import pytest
from by_hand import Split, apply_policy, decisions, group, write_model, write_rows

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

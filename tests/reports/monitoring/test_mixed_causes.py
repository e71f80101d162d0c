"""Where causes share a batch, each shows its own evidence, and no advice rests on spoilt rows."""

import re

import pandas as pd
import pytest
from loan_months import boosted, months, tree

import tree2code

pytestmark = pytest.mark.usefixtures("run")
MEND = "Before you use these rows, fix the feed of cause 1, and correct the rows."


def section(report, kind):
    [number] = [number for number, cause in enumerate(report.causes, 1) if cause.kind == kind]
    return re.split(r"\nCause \d+: |\nFigures by", str(report))[number]


@pytest.fixture(scope="module")
def mixed():
    """Income rises in January, and has a new unit in April. Age is up for two months, and then down for two."""
    rows = months({"unit": 4}, n_months=4, size=1000)
    rows.loc[rows.month == "2025-01", "income"] *= 1.2
    rows["age"] += rows.month.map({"2025-01": 2, "2025-02": 3, "2025-03": -3, "2025-04": -2})
    return rows, tree2code.monitor(tree(), rows, by="month")


def means_shown(report, name):
    shown = re.findall(rf"^In (\S+): {name} is .* mean went from \S+ to (\S+),", section(report, "population"), re.M)
    return {month: float(mean.replace(",", "")) for month, mean in shown}


def test_an_input_is_not_shown_by_a_period_in_which_its_feed_broke(mixed):
    rows, report = mixed
    january = rows.income[rows.month == "2025-01"].mean()
    assert means_shown(report, "Yearly income") == pytest.approx({"2025-01": january}, rel=1e-3)


def test_opposite_moves_are_shown_apart(mixed):
    rows, report = mixed
    means = rows.groupby("month").age.mean()
    assert means_shown(report, "age") == pytest.approx(means[["2025-02", "2025-03"]].to_dict(), rel=1e-3)
    assert re.search(r"^In 2025-02: age .* It moved the same way in 2025-01\.$", str(report), re.M)


@pytest.mark.parametrize(
    ("model", "kind"),
    [
        (tree, "population"),
        (tree, "outcomes"),
        (tree, "ranking"),
        pytest.param(boosted, "outcomes", marks=pytest.mark.slow),
    ],
)
def test_a_feed_that_broke_after_a_cause_must_be_mended_before_the_rows_are_used(model, kind):
    rows = pd.concat([months({kind: 1}, n_months=1), months({"unit": 1}, seed=2, n_months=1).assign(month="2025-02")])
    rows.to_csv("rows.csv", index=False)
    advice = section(tree2code.monitor(model(), "rows.csv", by="month"), kind)
    assert MEND in advice and "With the corrected rows in" in advice and "rows.csv" not in advice


def test_a_feed_that_was_mended_before_a_cause_began_does_not_hold_up_its_advice():
    rows = months({"population": 3}, n_months=3, size=1000)
    rows.loc[rows.month == "2025-01", "debt"] = None
    advice = section(tree2code.monitor(tree(), rows, by="month"), "population")
    assert "With the rows from 2025-03 on" in advice and "fix the feed" not in advice


def test_training_on_new_categories_waits_for_the_other_feeds():
    rows = months({"blank": 1, "new_categories": 2}, n_months=2, size=500)
    assert MEND in section(tree2code.monitor(tree(), rows, by="month"), "new_categories")

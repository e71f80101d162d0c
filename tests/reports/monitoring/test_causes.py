"""Faults whose cause is known are put into a lender's rows, and monitoring must name them and no others."""

import numpy as np
import pytest
from loan_months import boosted, months, tree

import tree2code

FAULTS = {
    "blank": ("fix_feed", ["debt"]),
    "new_categories": ("fix_feed", ["job"]),
    "unit": ("fix_feed", ["income"]),
    "stuck": ("fix_feed", ["debt"]),
    "out_of_range": ("fix_feed", ["debt"]),
    "population": ("review", ["age", "debt", "income"]),
    "outcomes": ("refresh", []),
    "ranking": ("train", []),
}
MODELS = [tree, pytest.param(boosted, marks=pytest.mark.slow)]


def causes(model, rows, by="month"):
    """The causes that are found, once it is shown that each alert belongs to exactly one."""
    report = tree2code.monitor(model, rows, by=by)
    assert sorted(position for cause in report.causes for position in cause.alerts) == list(range(len(report.alerts)))
    return report.causes


def starts(found):
    return sorted((cause.kind, cause.since) for cause in found)


@pytest.mark.parametrize("model", MODELS)
def test_undrifted_rows_have_no_cause(model):
    assert causes(model(), months({})) == []


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("fault", FAULTS)
def test_one_fault_is_one_cause(model, fault):
    [cause] = causes(model(), months({fault: 3}, n_months=4))
    action, inputs = FAULTS[fault]
    if model is boosted and action == "refresh":
        action = "calibrate"
    assert (cause.kind, cause.action, sorted(cause.inputs)) == (fault, action, inputs)
    assert (cause.periods, cause.since, cause.ongoing) == (["2025-03", "2025-04"], "2025-03", True)


@pytest.mark.parametrize("fault", FAULTS)
def test_without_periods_a_cause_has_no_start(fault):
    [cause] = causes(tree(), months({fault: 1}, n_months=1), by=None)
    assert (cause.kind, cause.periods, cause.since, cause.ongoing) == (fault, [], None, None)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "faults",
    [
        {"blank": 2, "new_categories": 3, "outcomes": 5},
        {"unit": 2, "population": 3, "ranking": 5},
        {"population": 2, "outcomes": 3, "blank": 5},
    ],
)
def test_three_faults_are_three_causes_each_with_its_own_start(model, faults):
    expected = sorted((fault, f"2025-{month:02}") for fault, month in faults.items())
    assert starts(causes(model(), months(faults))) == expected


def test_a_broken_feed_hides_whether_an_earlier_change_of_outcomes_goes_on():
    rows = months({"population": 1, "outcomes": 1, "blank": 2}, n_months=2)
    [outcomes] = (cause for cause in causes(tree(), rows) if cause.kind == "outcomes")
    assert outcomes.ongoing is not False


def test_a_fault_that_has_passed_is_not_ongoing():
    rows = months({}, n_months=4)
    rows.loc[rows.month == "2025-02", "debt"] = np.nan
    [cause] = causes(tree(), rows)
    assert (cause.kind, cause.periods, cause.ongoing) == ("blank", ["2025-02"], False)


def test_inputs_that_fail_together_are_one_cause():
    rows = months({}, n_months=3)
    rows.loc[rows.month > "2025-01", ["debt", "income"]] = np.nan
    [cause] = causes(tree(), rows)
    assert (cause.kind, sorted(cause.inputs)) == ("blank", ["debt", "income"])


def test_a_fault_is_not_blamed_for_shifts_that_it_cannot_give():
    """Age is not used, and the few blank debts are too few to move so many decisions."""
    rows = months({"population": 1}, n_months=1)
    rows.loc[::2, "age"] = np.nan
    rows.loc[::70, "debt"] = np.nan
    report = tree2code.monitor(tree(), rows)
    kinds = {cause.kind: {report.alerts[position].kind for position in cause.alerts} for cause in report.causes}
    assert kinds["blank"] <= {"gaps", "values"}
    assert {"decisions", "scores", "rule"} <= kinds["population"]


def test_a_small_fault_does_not_hide_a_large_change_of_outcomes():
    rows = months({"outcomes": 1, "population": 1}, n_months=1, size=8000)
    rows.loc[::25, "debt"] = np.nan
    found = {cause.kind: cause for cause in causes(tree(), rows, by=None)}
    assert set(found) == {"blank", "population", "outcomes"}
    assert not found["outcomes"].under_feed_fault


def test_a_book_of_approved_loans_alone_has_not_decayed():
    def book(faults):
        rows = months(faults, n_months=2, size=5000)
        return rows.assign(bad=rows.bad.where(tree().decision(rows)["decision"] == "APPROVE"))

    report = tree2code.monitor(tree(), book({}))
    figures = report.drift.performance
    assert figures.batch.auc < figures.baseline.auc - 0.05
    assert report.ok
    assert "Not checked: The bad rate of all applicants." in str(report)
    assert starts(causes(tree(), book({"outcomes": 2}))) == [("outcomes", "2025-02")]


def test_groups_that_always_differed_are_not_a_change():
    rows = months({}, n_months=2)
    [cause] = causes(tree(), rows, by="job")
    assert (cause.kind, cause.action, cause.since) == ("groups", "none", None)
    assert "job" not in cause.inputs

    rows.loc[rows.job == "Nurse", "debt"] = np.nan
    found = {cause.kind: cause for cause in causes(tree(), rows, by="job")}
    assert set(found) == {"blank", "groups"}
    assert (found["blank"].periods, found["blank"].since) == (["Nurse"], None)

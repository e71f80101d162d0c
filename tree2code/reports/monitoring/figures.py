"""The figures that a lender watches, from totals: the approval rate, the bad rate and the AUC."""

from collections.abc import Mapping
from dataclasses import dataclass

from tree2code.ir import Model
from tree2code.ir.metadata import Baselines, Totals
from tree2code.reports.monitoring.outcomes import Outcomes, compare_rankings, expected_amounts, segment_auc
from tree2code.reports.monitoring.significance import Proportion, compare_proportions
from tree2code.reports.monitoring.totals import ROWS, Bins, approval_bin

_SELECTIVE_STRENGTH = 4.0
_SELECTIVE_RATIO = 0.8


@dataclass(frozen=True)
class Figures:
    """How some rows were decided, and how they turned out. A figure that they cannot give is None."""

    rows: float  # a weighted baseline's counts are not whole
    known: float  # the rows that have an outcome
    mean_outcome: float | None = None  # the bad rate, the mean of a number, or the accuracy among many classes
    expected_outcome: float | None = None  # the same, if each rule or band had turned out as in the baseline
    bad: float | None = None
    bad_rate: float | None = None
    auc: float | None = None
    approved: float | None = None
    approval_rate: float | None = None
    approved_known: float | None = None
    approved_bad: float | None = None
    approved_bad_rate: float | None = None


@dataclass(frozen=True)
class Performance:
    """The figures of the baseline, of the whole batch, and of each of its periods."""

    baseline: Figures
    batch: Figures
    periods: dict[str, Figures]
    auc_from_bands: bool
    selective_outcomes: bool  # whether it is mostly the approved rows that have an outcome
    ranking_tested: bool


def measure_performance(
    model: Model, baselines: Baselines, overall: Totals, periods: Mapping[str, Totals]
) -> Performance:
    """Return the figures of a batch and its periods, beside the baseline's."""
    # A model's outcomes are counted on its holdout, and its decisions on all its rows.
    baseline = baselines.outcomes | {
        name: baselines.totals.get(name, 0.0)
        for name in baselines.totals.keys() | baselines.outcomes.keys()
        if name.partition("_")[0] in ("rows", "class", "decision")
    }
    before, after = (Outcomes.read(model, baselines, totals) for totals in (baselines.outcomes, overall))
    return Performance(
        baseline=measure_figures(model, baselines, baseline, not model.evaluation.decisions_outdated),
        batch=measure_figures(model, baselines, overall),
        periods={label: measure_figures(model, baselines, totals) for label, totals in periods.items()},
        auc_from_bands=not model.is_single_tree,
        selective_outcomes=are_outcomes_selective(model, overall),
        ranking_tested=compare_rankings(model, before, after) is not None,
    )


def measure_figures(model: Model, baselines: Baselines, totals: Totals, with_approvals: bool = True) -> Figures:
    """Return the figures of the rows that these totals are of."""
    outcomes = Outcomes.read(model, baselines, totals)
    actual = outcomes.overall
    expected, _ = expected_amounts(Outcomes.read(model, baselines, baselines.outcomes), outcomes)
    figures = {
        "mean_outcome": _ratio(actual.total, actual.rows),
        "expected_outcome": _ratio(expected.total, expected.rows),
    }
    if model.positive is not None:
        figures |= {"bad": actual.total, "bad_rate": figures["mean_outcome"], "auc": segment_auc(model, outcomes)}
    if with_approvals and (approved := _approved(model, totals, "")) is not None:
        known, bad = _approved(model, totals, "known") or 0.0, _approved(model, totals, "hits") or 0.0
        figures |= {"approved": approved, "approval_rate": approved / totals[ROWS]}
        if known:
            figures |= {"approved_known": known, "approved_bad": bad, "approved_bad_rate": bad / known}
    return Figures(totals[ROWS], actual.rows, **figures)


def are_outcomes_selective(model: Model, totals: Totals) -> bool:
    """Return whether the approved rows have an outcome far more often than the others, as in a lender's own book."""
    approval = approval_bin(model)
    if approval is None:
        return False
    bins, index = approval
    rows, known = bins.read(totals), Bins(f"{bins.name}known", bins.size).read(totals)
    approved = Proportion(float(known[index]), float(rows[index]))
    others = Proportion(float(known.sum()) - approved.hits, float(rows.sum()) - approved.rows)
    if not approved.rows or not others.rows or others.share >= _SELECTIVE_RATIO * approved.share:
        return False
    return compare_proportions(approved, others) > _SELECTIVE_STRENGTH


def _approved(model: Model, totals: Totals, measure: str) -> float | None:
    """Return one total of the approved rows: their number for "", or else their "known" or their "hits"."""
    approval = approval_bin(model)
    if approval is None:
        return None
    bins, index = approval
    return totals.get(f"{bins.name}{measure}_{index}", 0.0)


def _ratio(total: float, rows: float) -> float | None:
    return total / rows if rows else None

"""Turns a sample's figures into plain data, under the keys that `evaluate --json` prints."""

from collections.abc import Sequence
from typing import Any

from tree2code.ir import Model
from tree2code.ir.validation import Estimate, GroupFit, Rate, SampleFigures
from tree2code.wording.validation_cells import figure_names
from tree2code.wording.validation_notes import sample_notes

_ALWAYS_GIVEN = ("auc", "gini", "ks")


def sample_facts(model: Model, sample: SampleFigures, band_edges: Sequence[float] | None) -> dict[str, Any]:
    """Return a sample as JSON data. Each figure is a plain number or None, and its interval is under `intervals`."""
    estimates = {name: sample.estimate(name) for name in figure_names(model)}
    facts: dict[str, Any] = {
        "name": sample.name,
        "rows": sample.rows,
        **dict.fromkeys(_ALWAYS_GIVEN),
        **{name: estimate.value if estimate else None for name, estimate in estimates.items()},
        "intervals": {name: _interval(estimate) for name, estimate in estimates.items()},
        "counts": {name: _counts(rate) for name, rate in sample.rates.items()},
        "role": sample.role,
        "table": sample.table,
        "weight": sample.weight,
        "rows_without_outcome": sample.rows - sample.outcomes,
        "rows_without_weight": sample.weightless,
        "rows_seen": sample.seen,
        "doubt": sample.doubt,
        "notes": sample_notes(model, sample),
    }
    if model.classes and not model.can_decide:
        return facts | _class_facts(model, sample)
    facts["expected"] = sample.expected
    facts["expected_against_actual"] = [_fit_facts(fit, band_edges) for fit in sample.fit]
    if model.can_decide:
        facts["approved_by"] = "policy" if model.decisions else "cutoff"
        facts["gains"] = _gains_facts(sample)
    return facts


def _interval(estimate: Estimate | None) -> list[float | None] | None:
    return None if estimate is None or estimate.low is None else [estimate.low, estimate.high]


def _counts(rate: Rate) -> dict[str, float]:
    return {"rows": rate.rows, "hits": rate.hits, "total": rate.total}


def _rate_facts(name: str, rate: Rate | None) -> dict[str, Any]:
    estimate = rate.estimate if rate else None
    return {name: estimate.value if estimate else None, f"{name}_interval": _interval(estimate)}


def _gains_facts(sample: SampleFigures) -> list[dict[str, Any]]:
    return [
        {
            "lowest": band.lowest,
            "highest": band.highest,
            "rows": band.bad.rows,
            "total": band.bad.total,
            "bads": band.bad.hits,
            **_rate_facts("bad_rate", band.bad),
            **progress._asdict(),
        }
        for band, progress in zip(sample.gains, sample.gains_progress, strict=True)
    ]


def _fit_facts(fit: GroupFit, band_edges: Sequence[float] | None) -> dict[str, Any]:
    group: dict[str, float | None] = {"rule": fit.group}
    if band_edges is not None:
        ends = [None, *band_edges, None]
        group = {"above": ends[fit.group], "at_most": ends[fit.group + 1]}
    return {
        **group,
        "rows": fit.rows,
        "total": fit.total,
        "expected": fit.expected,
        "actual": fit.actual.value,
        "actual_interval": _interval(fit.actual),
        "outside": fit.actual.side_of(fit.expected),
    }


def _class_facts(model: Model, sample: SampleFigures) -> dict[str, Any]:
    labels = model.classes
    return {
        "classes": [
            {"class": label, **_rate_facts("precision", figures.precision), **_rate_facts("recall", figures.recall)}
            for label, figures in zip(labels, sample.classes, strict=False)  # rows without outcomes have none
        ],
        "confusion": [
            {"actual": labels[actual], "predicted": labels[predicted], "total": total}
            for actual, predicted, total in sample.confusion
        ],
    }

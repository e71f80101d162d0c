"""Measures one sample: how well the model fits the rows that have an outcome, and how many of all rows it approves."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np
from msgspec import structs

from tree2code.analysis.intervals import mean_loss, mean_of, rate_of, ratio_of_losses, weighted_mean
from tree2code.analysis.ranking import Ranking, mean_auc, rows_by_group
from tree2code.ir import Bools, Floats, Ints, Model
from tree2code.ir.validation import ClassFigures, Estimate, GroupFit, Measure, Rate, RateName, SampleFigures
from tree2code.reports.evaluation.samples import ScoredSample

_LEAST_PROBABILITY = float(np.finfo(float).eps)  # for the log loss, as in scikit-learn
_ROUNDING_ERROR = 1e-12  # as a share of the outcomes' size

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


def measure_sample(model: Model, sample: ScoredSample, band_edges: Sequence[float] | None) -> SampleFigures:
    """Return a sample's figures. Expected and actual are compared in bands, or without `band_edges` by rule."""
    weighty = _rows_where(sample, sample.weights > 0)
    known = _rows_where(weighty, ~np.isnan(weighty.target))
    figures = structs.replace(
        sample.about,
        rows=len(weighty.target),
        outcomes=len(known.target),
        weightless=len(sample.target) - len(weighty.target),
        seen=int(known.is_seen.sum()),
    )
    if model.can_decide:
        figures = structs.replace(figures, rates=_lending_rates(model, weighty, known))
    if not figures.outcomes:
        return figures
    if model.can_decide:
        return _with_two_class_figures(figures, model, known, band_edges)
    if model.classes:
        return _with_many_class_figures(figures, model, known)
    return _with_regression_figures(figures, model, known, band_edges)


def predictions_of(model: Model, raw: Floats) -> Floats:
    """Return each row's probability of being bad, or its value in a regression."""
    return model.outputs(raw)[:, model.positive or 0]


def _rows_where(sample: ScoredSample, kept: Bools) -> ScoredSample:
    return sample if kept.all() else sample.subset(kept)


def _lending_rates(model: Model, everyone: ScoredSample, known: ScoredSample) -> dict[RateName, Rate]:
    assert everyone.approved is not None and known.approved is not None
    is_bad = known.target == model.positive
    rates: dict[RateName, Rate | None] = {
        "bad_rate": rate_of(is_bad, known.weights),
        "approval_rate": rate_of(everyone.approved, everyone.weights),
        "approved_bad_rate": rate_of(is_bad[known.approved], known.weights[known.approved]),
    }
    return _without_none(rates)


def _with_two_class_figures(
    figures: SampleFigures, model: Model, rows: ScoredSample, band_edges: Sequence[float] | None
) -> SampleFigures:
    assert model.positive is not None
    probabilities = predictions_of(model, rows.raw)
    is_bad = rows.target == model.positive
    ranking = _ranking(_distinct_outputs(model, rows), rows, model.positive)
    measures: dict[Measure, Estimate] = {}
    if ranking.has_both_classes:
        auc = mean_auc([ranking])
        measures = {"auc": auc, "gini": _mapped(auc, lambda value: 2 * value - 1), "ks": ranking.ks()}
    measures["brier"] = _mapped(mean_loss((probabilities - is_bad) ** 2, rows.weights), lambda value: min(1.0, value))
    fit = _fit_by_group(model, rows, probabilities, band_edges)
    return structs.replace(figures, measures=measures, gains=tuple(ranking.gains()), fit=fit)


def _distinct_outputs(model: Model, rows: ScoredSample) -> Floats:
    """Return the outputs of a single tree's nodes, which are few and quick to sort, or else those of the rows."""
    return model.outputs(model.node_scores if model.is_single_tree else rows.raw)


def _ranking(distinct_outputs: Floats, rows: ScoredSample, class_index: int) -> Ranking:
    return Ranking(distinct_outputs[:, class_index], rows.target == class_index, rows.weights, rows.leaves)


def _with_regression_figures(
    figures: SampleFigures, model: Model, rows: ScoredSample, band_edges: Sequence[float] | None
) -> SampleFigures:
    predicted = predictions_of(model, rows.raw)
    errors = predicted - rows.target
    spread = rows.target - weighted_mean(rows.target, rows.weights)
    unexplained = ratio_of_losses(errors**2, spread**2, rows.weights)
    noise = _ROUNDING_ERROR * weighted_mean(np.abs(rows.target), rows.weights)
    measures: dict[Measure, Estimate | None] = {
        "r2": unexplained and _mapped(unexplained, lambda share: 1 - share),
        "rmse": _mapped(mean_loss(errors**2, rows.weights), math.sqrt),
        "mae": mean_loss(np.abs(errors), rows.weights),
        # On a tree's training rows this is zero, but for rounding that differs between platforms.
        "mean_error": _mapped(mean_of(errors, rows.weights), lambda error: error if abs(error) > noise else 0.0),
    }
    fit = _fit_by_group(model, rows, predicted, band_edges)
    return structs.replace(figures, measures=_without_none(measures), fit=fit)


def _fit_by_group(
    model: Model, rows: ScoredSample, predicted: Floats, band_edges: Sequence[float] | None
) -> tuple[GroupFit, ...]:
    group_of_row = model.rule_numbers[rows.leaves] if band_edges is None else np.searchsorted(band_edges, predicted)
    fits = []
    for group, members in rows_by_group(group_of_row).items():
        weights, outcomes = rows.weights[members], rows.target[members]
        rate = rate_of(outcomes == model.positive, weights) if model.classes else None
        actual = rate.estimate if rate else mean_of(outcomes, weights)
        expected = weighted_mean(predicted[members], weights)
        fits.append(GroupFit(group, len(members), expected, actual, float(weights.sum())))
    return tuple(fits)


def _with_many_class_figures(figures: SampleFigures, model: Model, rows: ScoredSample) -> SampleFigures:
    actual = rows.target.astype(np.int64)
    predicted = model.class_indices(rows.raw)
    is_right = predicted == actual
    outputs = _distinct_outputs(model, rows)
    of_actual_class = outputs[np.arange(len(actual)) if rows.leaves is None else rows.leaves, actual]
    losses = -np.log(of_actual_class.clip(_LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
    measures: dict[Measure, Estimate] = {"log_loss": mean_loss(losses, rows.weights)}
    having, given = rows_by_group(actual), rows_by_group(predicted)
    if len(having) > 1:
        measures["macro_auc"] = mean_auc(_ranking(outputs, rows, class_index) for class_index in having)

    def share_right(members: Ints | None) -> Rate | None:
        return None if members is None else rate_of(is_right[members], rows.weights[members])

    n_classes = len(model.classes)
    classes = [
        ClassFigures(share_right(given.get(index)), share_right(having.get(index))) for index in range(n_classes)
    ]
    totals = np.bincount(actual * n_classes + predicted, rows.weights)
    confusion = [(*divmod(pair, n_classes), float(totals[pair])) for pair in np.flatnonzero(totals).tolist()]
    rates: dict[RateName, Rate | None] = {"accuracy": rate_of(is_right, rows.weights)}
    return structs.replace(
        figures, rates=_without_none(rates), measures=measures, classes=tuple(classes), confusion=tuple(confusion)
    )


def _mapped(estimate: Estimate, convert: Callable[[float], float]) -> Estimate:
    """Return an estimate on another scale. The conversion must always rise, or always fall."""
    if estimate.low is None or estimate.high is None:
        return Estimate(convert(estimate.value))
    low, high = sorted((convert(estimate.low), convert(estimate.high)))
    return Estimate(convert(estimate.value), low, high)


def _without_none(items: Mapping[_Key, _Value | None]) -> dict[_Key, _Value]:
    return {key: value for key, value in items.items() if value is not None}

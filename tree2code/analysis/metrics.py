"""Measures how well a model's outputs fit known outcomes, and holds the small statistics that reports share."""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Model
from tree2code.ir.arrays import Bools, Floats, Ints
from tree2code.ir.metadata import Figures

THIN_RULE_ROWS = 30  # the rate of a rule with fewer rows is too rough to rely on
Z_95 = NormalDist().inv_cdf(0.975)  # 95% of a normal distribution lies within this many standard deviations


def measure_figures(model: Model, raw: Floats, target: Floats | Ints, weights: Floats | None = None) -> Figures:
    """Return how well the model's raw scores fit the outcomes, under their weights."""
    if weights is not None and not weights.any():
        return Figures(len(target))
    if model.classes:
        return _classifier_figures(model, raw, target, weights)
    return _regression_figures(model.outputs(raw)[:, 0], target, weights)


def _regression_figures(predicted: Floats, target: Floats | Ints, weights: Floats | None) -> Figures:
    errors = predicted - target
    mean_squared_error = _mean(errors**2, weights)
    variance = _mean((target - _mean(target, weights)) ** 2, weights)
    return Figures(
        rows=len(target),
        weighted=weights is not None,
        r2=1 - mean_squared_error / variance if variance else None,
        rmse=mean_squared_error**0.5,
        mae=_mean(np.abs(errors), weights),
    )


def _classifier_figures(model: Model, raw: Floats, target: Floats | Ints, weights: Floats | None) -> Figures:
    probabilities = model.outputs(raw)
    auc = None
    if model.positive is not None:
        is_positive = target == model.positive
        if 0 < _mean(is_positive, weights) < 1:
            auc = area_under_curve(probabilities[:, model.positive], is_positive, weights)
    one_hot_target = target[:, None] == np.arange(model.n_outputs)
    squared_errors = (probabilities - one_hot_target) ** 2
    return Figures(
        rows=len(target),
        weighted=weights is not None,
        auc=auc,
        accuracy=_mean(model.class_indices(raw) == target, weights),
        brier=_mean(squared_errors.mean(axis=1), weights),
    )


def _mean(values: NDArray[Any], weights: Floats | None) -> float:
    return float(np.average(values, weights=weights))


def area_under_curve(scores: Floats, is_positive: Bools, weights: Floats | None = None) -> float:
    """Return the AUC: the chance that a positive row outscores a negative one. A tie counts as a half."""
    if weights is None:
        weights = np.ones(len(scores))
    _, score_rank = np.unique(scores, return_inverse=True)
    positives = np.bincount(score_rank, is_positive * weights)
    negatives = np.bincount(score_rank, ~is_positive * weights)
    negatives_outscored = negatives.cumsum() - negatives / 2
    return float(positives @ negatives_outscored / positives.sum() / negatives.sum())


def effective_rows(weights: Floats) -> float:
    """Return Kish's effective sample size: how many rows of equal weight would be as much evidence."""
    if not weights.any():
        return 0.0
    scaled = weights / weights.max()  # so that the squares cannot overflow
    return float(scaled.sum() ** 2 / (scaled @ scaled))


def weighted_quantile(values: Floats, weights: Floats, share: float) -> float:
    """Return the least value that has the given share of the weight at or below it."""
    order = np.argsort(values)
    cumulative_weights = weights[order].cumsum()
    position = np.searchsorted(cumulative_weights / cumulative_weights[-1], share)
    return float(values[order][position])


def wilson_interval(hits: float, rows: float) -> tuple[float, float]:
    """Return Wilson's 95% confidence interval for the rate `hits / rows`."""
    low, high = wilson_limits(np.array(hits), rows)
    return float(low), float(high)


def wilson_limits(hits: Floats, rows: float) -> tuple[Floats, Floats]:
    """Return the lower and the upper ends of Wilson's interval for each number of hits."""
    centre = hits + Z_95**2 / 2
    spread = Z_95 * np.sqrt(hits * (rows - hits) / rows + Z_95**2 / 4)
    scale = rows + Z_95**2
    return np.maximum(0.0, (centre - spread) / scale), np.minimum(1.0, (centre + spread) / scale)


class CutoffTable(NamedTuple):
    """What each possible cut-off of a tree would approve.

    It has a line for each distinct probability of the rules, ascending. A line sums all the rules up to its own.
    """

    probabilities: Floats
    rows: Floats  # their weight, if `weighted`
    positives: Floats  # the positive ones among those rows
    n_rules: Ints  # the line holds this many rules, from the lowest probability up
    counted: Ints  # the number of its rows, whatever their weights
    weighted: bool


def cutoff_table(model: Model) -> CutoffTable | None:
    """Return a tree's table of cut-offs, from its holdout counts or else its own. Return None if it has neither."""
    tree = model.only_tree
    positive = model.positive or 0
    counts = tree.holdout or tree.counts
    if not counts or counts.totals is None or not counts.rows[0]:
        return None
    weighted_totals = model.evaluation.weighted_totals
    node_totals = np.array(weighted_totals, np.float64) if weighted_totals else counts.totals
    rule_totals = node_totals[tree.leaves]
    rule_probabilities = model.outputs(model.node_scores)[tree.leaves, positive]
    probabilities, line_of_rule = np.unique(rule_probabilities, return_inverse=True)

    def running_total(per_rule: Floats | Ints) -> Floats:
        return np.bincount(line_of_rule, per_rule).cumsum(dtype=np.float64)

    return CutoffTable(
        probabilities=probabilities,
        rows=running_total(rule_totals.sum(axis=1)),
        positives=running_total(rule_totals[:, positive]),
        n_rules=np.bincount(line_of_rule).cumsum(),
        counted=running_total(counts.rows[tree.leaves]).astype(np.int64),
        weighted=bool(weighted_totals),
    )

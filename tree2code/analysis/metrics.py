"""How well a model's outputs fit known outcomes."""

import math
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tree2code.analysis.counting import sample_role
from tree2code.ir import Model
from tree2code.ir.arrays import Bools, Floats, Ints
from tree2code.ir.metadata import Figures


def measure_figures(model: Model, encoded: Floats, target: Floats | Ints, weights: Floats | None = None) -> Figures:
    """Return how well the model fits the rows, under their weights."""
    rows, weighted = len(target), weights is not None
    if weights is not None and not weights.any():
        return Figures(rows)
    raw = model.raw_scores(encoded)
    outputs = model.outputs(raw)

    def mean(each: NDArray[Any]) -> float:
        return float(np.average(each, weights=weights))

    if not model.classes:
        errors, variance = outputs[:, 0] - target, mean((target - mean(target)) ** 2)
        r2 = 1 - mean(errors**2) / variance if variance else None
        return Figures(rows, weighted, r2=r2, rmse=mean(errors**2) ** 0.5, mae=mean(np.abs(errors)))
    auc = None
    if model.positive is not None and 0 < mean(target == model.positive) < 1:
        auc = area_under_curve(outputs[:, model.positive], target == model.positive, weights)
    squared_errors = (outputs - (target[:, None] == np.arange(model.n_outputs))) ** 2
    accuracy = mean(model.class_indices(raw) == target)
    return Figures(rows, weighted, auc=auc, accuracy=accuracy, brier=mean(squared_errors.mean(axis=1)))


def area_under_curve(scores: Floats, is_positive: Bools, weights: Floats | None = None) -> float:
    """The chance that a positive row outscores a negative one; a tie counts half."""
    level, weight = np.unique(scores, return_inverse=True)[1], 1.0 if weights is None else weights
    positives, negatives = np.bincount(level, is_positive * weight), np.bincount(level, ~is_positive * weight)
    return float(positives @ (negatives.cumsum() - negatives / 2) / positives.sum() / negatives.sum())


def effective_rows(weights: Floats) -> float:
    """Kish's effective sample size: how many rows of equal weight would be as much evidence."""
    if not weights.any():
        return 0.0
    scaled = weights / weights.max()
    return float(scaled.sum() ** 2 / (scaled @ scaled))


class CutoffTable(NamedTuple):
    """A line for each distinct probability of a tree's rules, ascending. Each line sums the rules up to it."""

    probabilities: Floats
    rows: Floats  # their weight, if `weighted`
    positives: Floats  # likewise
    basis: str  # which rows: "holdout", or as `sample_role` names them
    last_rule: Ints  # the line holds the rules from R1 to this one
    counted: Ints  # its rows, each counted once
    weighted: bool


def cutoff_table(model: Model) -> CutoffTable | None:
    """From the holdout counts, or else the training counts. None if the tree has neither."""
    tree, positive = model.only_tree, model.positive or 0
    counts, basis = (tree.holdout, "holdout") if tree.holdout else (tree.counts, sample_role(model))
    if not counts or counts.totals is None or not counts.rows[0]:
        return None
    weighted = model.evaluation.weighted_totals
    totals = (np.array(weighted, np.float64) if weighted else counts.totals)[tree.leaves]
    probabilities, line = np.unique(model.outputs(model.node_scores)[tree.leaves, positive], return_inverse=True)

    def running(per_rule: Floats | Ints) -> Floats:
        return np.bincount(line, per_rule).cumsum(dtype=np.float64)

    return CutoffTable(
        probabilities,
        running(totals.sum(axis=1)),
        running(totals[:, positive]),
        basis,
        last_rule=np.bincount(line).cumsum(),
        counted=running(counts.rows[tree.leaves]).astype(np.int64),
        weighted=bool(weighted),
    )


_Z = NormalDist().inv_cdf(0.975)


def wilson_interval(hits: float, rows: int) -> tuple[float, float]:
    """The 95% score interval of a rate."""
    centre = hits + _Z**2 / 2
    spread = _Z * math.sqrt(hits * (rows - hits) / rows + _Z**2 / 4)
    return max(0.0, (centre - spread) / (rows + _Z**2)), min(1.0, (centre + spread) / (rows + _Z**2))

"""Curves from the probabilities that a tree gives to the rates that rows really have."""

from typing import NamedTuple

import numpy as np

from tree2code.analysis.counting import uncalibrated_probabilities
from tree2code.analysis.metrics import effective_rows
from tree2code.analysis.repeats import repeat_groups
from tree2code.analysis.sample import Sample
from tree2code.errors import Tree2CodeError
from tree2code.ir import Bools, Floats, Link, Model
from tree2code.training.regrowing import as_dataset, growth_settings_of
from tree2code.training.selection import predict_out_of_fold


class Observed(NamedTuple):
    """For each distinct uncalibrated probability, ascending: the weight of its rows, and of the positive ones."""

    risks: Floats
    rows: Floats
    hits: Floats
    out_of_fold: bool


def node_risks(model: Model) -> Floats:
    """The positive class's probability at each node, before any calibration."""
    before = uncalibrated_probabilities(model)
    return model.outputs(model.node_scores)[:, model.positive] if before is None else before


def observe(model: Model, development: Sample) -> Observed:
    """What came of the rows. A tree that was grown on them flatters them, so they are then predicted out of fold."""
    if development.target is None:
        raise Tree2CodeError("Calibrating, or tuning a cut-off, needs rows with their outcomes. Pass --target.")
    is_positive, weights = development.target == model.positive, development.row_weights
    if not (weights[is_positive].any() and weights[~is_positive].any()):
        raise Tree2CodeError("Calibrating, or tuning a cut-off, needs rows of both classes. Give more rows.")
    settings = model.provenance.settings
    if not (settings and model.provenance.records_holdout):  # it was grown elsewhere, or on another table
        return _tallied(node_risks(model)[model.walker.leaves(development.encoded)], is_positive, weights, False)
    if model.provenance.calibration and uncalibrated_probabilities(model) is None:
        raise Tree2CodeError("The model does not record its probabilities from before calibration. Train it again.")
    data = as_dataset(model, development)
    groups = repeat_groups(data.features, data.encoded, data.target)
    rows, shares = predict_out_of_fold(data, growth_settings_of(model), settings.ccp_alpha, settings.seed, groups)
    return _tallied(shares[:, model.positive], is_positive[rows], weights[rows], True)


def _tallied(risks: Floats, is_positive: Bools, weights: Floats, is_out_of_fold: bool) -> Observed:
    counted = weights > 0
    weights = weights[counted] * (effective_rows(weights) / weights.sum())  # Platt's targets depend on the scale
    distinct, level = np.unique(risks[counted], return_inverse=True)
    hits = np.bincount(level, weights * is_positive[counted]).astype(np.float64)
    return Observed(distinct, np.bincount(level, weights).astype(np.float64), hits, is_out_of_fold)


def platt(asked: Floats, observed: Observed) -> Floats:
    """A logistic curve in the log-odds, fitted to Platt's softened targets by Newton's method."""

    def design(risk: Floats) -> Floats:
        clipped = np.clip(risk, 1e-3, 1 - 1e-3)
        return np.column_stack([np.log(clipped / (1 - clipped)), np.ones(len(risk))])

    rows, hits = observed.rows, observed.hits
    positives, negatives = hits.sum(), (rows - hits).sum()
    wanted = hits * (positives + 1) / (positives + 2) + (rows - hits) / (negatives + 2)
    inputs, weights = design(observed.risks), np.zeros(2)
    for _ in range(50):
        fitted = Link("sigmoid")(inputs @ weights)
        curvature = inputs.T * (rows * fitted * (1 - fitted)) @ inputs + 1e-9 * np.eye(2)
        weights += np.linalg.solve(curvature, inputs.T @ (wanted - rows * fitted))
    if weights[0] < 0:  # it must not turn the order of the rules around
        return np.full(len(asked), wanted.sum() / rows.sum())
    return Link("sigmoid")(design(asked) @ weights).round(12)  # so that a platform's last digit cannot show


def isotonic(asked: Floats, observed: Observed) -> Floats:
    """Pools neighbouring probabilities until their observed rates rise with them."""
    pools: list[tuple[float, float, int]] = []  # rows, hits, and how many probabilities it holds
    for rows, hits in zip(observed.rows.tolist(), observed.hits.tolist(), strict=True):
        pool = (rows, hits, 1)
        while pools and pools[-1][1] * pool[0] >= pool[1] * pools[-1][0]:
            last = pools.pop()
            pool = (pool[0] + last[0], pool[1] + last[1], pool[2] + last[2])
        pools.append(pool)
    return np.interp(asked, observed.risks, [hits / rows for rows, hits, size in pools for _ in range(size)])

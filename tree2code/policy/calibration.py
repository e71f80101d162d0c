"""Calibration: curves from the probabilities that a tree gives to the rates that are really observed.

A tree overfits, so its most extreme leaves are less extreme on new rows, and class weights shift all its leaves.
`observe_rates` tallies the outcomes for each probability that the tree gives, and a curve is fitted to the tally:

    tree's probability   rows   positives   rate   isotonic
    0.02                  500          20   0.04       0.04
    0.20                  300          90   0.30       0.28     these two are out of order, so they are pooled
    0.35                  200          50   0.25       0.28
    0.90                  100          70   0.70       0.70

`isotonic` follows the rates as closely as a rising curve can. `platt` fits a smooth logistic curve, which needs fewer
rows. Neither reverses the order of two rules. Here a "risk" is a probability of the positive class.
"""

from typing import NamedTuple

import numpy as np

from tree2code.analysis.counting import uncalibrated_probabilities
from tree2code.analysis.metrics import effective_rows
from tree2code.analysis.sample import Sample
from tree2code.errors import Tree2CodeError
from tree2code.ir import Bools, Floats, Link, Model
from tree2code.training.regrowing import predict_out_of_fold

_SMALLEST_RISK = 1e-3  # risks are kept this far from 0 and 1, whose log-odds are infinite
_SIGMOID = Link("sigmoid")
_NEWTON_STEPS = 50
_RIDGE = 1e-9  # keeps a Newton step solvable when all the rows have one risk
_DECIMALS = 12  # of a calibrated risk, so that platforms whose `exp` differs in the last digit give the same model


class ObservedRates(NamedTuple):
    """The outcomes of some rows, tallied by the uncalibrated risk that they were given."""

    risks: Floats  # each distinct one, ascending
    rows: Floats  # the weight of the rows that were given it
    positives: Floats  # the weight of the positive ones among them
    out_of_fold: bool  # each row's risk came from a tree that was grown without it


def uncalibrated_risks(model: Model) -> Floats:
    """Return the positive class's probability at each node, as it was before any calibration."""
    recorded = uncalibrated_probabilities(model)
    if recorded is not None:
        return recorded
    return model.outputs(model.node_scores)[:, model.positive]


def observe_rates(model: Model, development: Sample) -> ObservedRates:
    """Tally the rows' outcomes by the risk that the tree gives them.

    A tree looks too good on the rows that it was grown on. So if our trainer grew it on these, each row's risk comes
    from a tree that is grown again, with the same settings, without the row's fold.
    """
    is_positive = positive_rows(model, development)
    weights = development.row_weights
    settings = model.provenance.settings
    if not (settings and model.provenance.records_holdout):  # it was grown elsewhere, or on another table
        risks = uncalibrated_risks(model)[model.walker.leaves(development.encoded)]
        return tally(risks, is_positive, weights, out_of_fold=False)

    if model.provenance.calibration and uncalibrated_probabilities(model) is None:
        raise Tree2CodeError("The model does not record its probabilities from before calibration. Train it again.")
    rows, probabilities = predict_out_of_fold(model, development)
    return tally(probabilities[:, model.positive], is_positive[rows], weights[rows], out_of_fold=True)


def positive_rows(model: Model, rows: Sample) -> Bools:
    """Return which rows turned out positive. Rows that lack outcomes, or that have only one class, are refused."""
    if rows.target is None:
        raise Tree2CodeError("Calibrating, or tuning a cut-off, needs rows with their outcomes. Pass --target.")
    is_positive: Bools = rows.target == model.positive
    if not (rows.row_weights[is_positive].any() and rows.row_weights[~is_positive].any()):
        raise Tree2CodeError("Calibrating, or tuning a cut-off, needs rows of both classes. Give more rows.")
    return is_positive


def tally(risks: Floats, is_positive: Bools, weights: Floats, out_of_fold: bool) -> ObservedRates:
    """Return the rows' outcomes by their risk, for which an ensemble's raw score may stand."""
    has_weight = weights > 0
    # Platt's targets depend on the number of rows, so the weights are scaled to sum to the effective number.
    scaled_weights = weights[has_weight] * (effective_rows(weights) / weights.sum())
    distinct_risks, risk_index = np.unique(risks[has_weight], return_inverse=True)
    rows = np.bincount(risk_index, scaled_weights).astype(np.float64)
    positives = np.bincount(risk_index, scaled_weights * is_positive[has_weight]).astype(np.float64)
    return ObservedRates(distinct_risks, rows, positives, out_of_fold)


def platt(risks: Floats, observed: ObservedRates) -> Floats:
    """Return the risks calibrated by Platt scaling: `sigmoid(slope * log_odds(risk) + intercept)`."""
    slope, intercept = fit_logistic(_log_odds(observed.risks), observed)
    if slope < 0:  # the curve would reverse the order of the rules, so they all get the overall rate
        return np.full(len(risks), _soft_positives(observed).sum() / observed.rows.sum())
    return _SIGMOID(slope * _log_odds(risks) + intercept).round(_DECIMALS)


def fit_logistic(scores: Floats, observed: ObservedRates) -> tuple[float, float]:
    """Return the slope and the intercept of a logistic regression on a score for each observed risk."""
    rows = observed.rows
    targets = _soft_positives(observed)
    design = np.column_stack([scores, np.ones(len(scores))])
    coefficients = np.zeros(2)
    for _ in range(_NEWTON_STEPS):
        fitted = _SIGMOID(design @ coefficients)
        gradient = design.T @ (targets - rows * fitted)
        hessian = design.T * (rows * fitted * (1 - fitted)) @ design + _RIDGE * np.eye(2)
        coefficients += np.linalg.solve(hessian, gradient)
    slope, intercept = coefficients.tolist()
    return slope, intercept


def _soft_positives(observed: ObservedRates) -> Floats:
    """Return the positives as Platt counts them: a positive row as a little under 1, and a negative as a little over 0.

    That keeps the slope finite when the classes do not overlap.
    """
    positives = observed.positives
    negatives = observed.rows - positives
    n_positives = float(positives.sum())
    return positives * (n_positives + 1) / (n_positives + 2) + negatives / (float(negatives.sum()) + 2)


def _log_odds(risks: Floats) -> Floats:
    clipped = np.clip(risks, _SMALLEST_RISK, 1 - _SMALLEST_RISK)
    log_odds: Floats = np.log(clipped / (1 - clipped))
    return log_odds


class _Pool(NamedTuple):
    """Neighbouring risks that are given one rate."""

    rows: float
    positives: float
    n_risks: int

    def has_lower_rate_than(self, other: "_Pool") -> bool:
        return self.positives * other.rows < other.positives * self.rows

    def merge(self, other: "_Pool") -> "_Pool":
        return _Pool(self.rows + other.rows, self.positives + other.positives, self.n_risks + other.n_risks)


def isotonic(risks: Floats, observed: ObservedRates) -> Floats:
    """Return the risks calibrated by isotonic regression. One that lies between two observed ones is interpolated."""
    return np.interp(risks, observed.risks, pooled_rates(observed))


def pooled_rates(observed: ObservedRates) -> list[float]:
    """Return the rate at each observed risk, once neighbours are pooled until their rates rise."""
    pools: list[_Pool] = []
    for rows, positives in zip(observed.rows.tolist(), observed.positives.tolist(), strict=True):
        pool = _Pool(rows, positives, n_risks=1)
        while pools and not pools[-1].has_lower_rate_than(pool):
            pool = pool.merge(pools.pop())
        pools.append(pool)
    return [pool.positives / pool.rows for pool in pools for _ in range(pool.n_risks)]

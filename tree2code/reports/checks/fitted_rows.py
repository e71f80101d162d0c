"""Tells whether an imported ensemble was fitted on some rows, which its file does not record.

It fits such rows better than chance allows, and that shows in one of two ways:

- A boosted tree's leaves are the mean errors that the earlier trees left on its training rows. On those rows the leaves
  explain all the differences between their errors. On any other rows, the noise of sampling is left over.
- A deep forest remembers its training rows. It gets nearly none of them wrong, though its own probabilities say that it
  should get many wrong.

Finding neither proves nothing: a shallow forest shows neither, and unseen rows among the others can hide both.
"""

import numpy as np

from tree2code.analysis.sample import Sample
from tree2code.ir import Floats, Model
from tree2code.ir.contributions import leaf_scores

_MAX_TREES = 60
_FEWEST_LEAF_ROWS = 5
_NOISE_OF_FITTED_ROWS = 0.7  # at most this share of what sampling would leave
_SIGNIFICANT_ERRORS = 4
_FEWEST_EXPECTED_MISTAKES = 20
_MISTAKES_ON_FITTED_ROWS = 0.1  # at most this share of those expected


def was_fitted_on(model: Model, rows: Sample) -> bool:
    """Return whether a two-class ensemble was plainly fitted on these rows, or on most of them. They need outcomes."""
    if model.link.name == "sigmoid" and model.n_scores == 1:
        return any(_leaves_little_noise(model, rows, weights) for weights in _likely_fitting_weights(rows))
    return model.link.name != "softmax" and _makes_too_few_mistakes(model, rows)


def _makes_too_few_mistakes(model: Model, rows: Sample) -> bool:
    shares = rows.raw_scores(model)  # of the votes, before any calibration
    if model.n_scores == 1:
        shares = np.hstack([1 - shares, shares])
    expected = shares.min(axis=1).sum()
    mistakes = np.sum(shares.argmax(axis=1) != rows.target)
    return bool(expected >= _FEWEST_EXPECTED_MISTAKES and mistakes < _MISTAKES_ON_FITTED_ROWS * expected)


def _likely_fitting_weights(rows: Sample) -> list[Floats]:
    """Return the rows' weights as they are, and with the two classes balanced, as many fit a rare outcome."""
    assert rows.target is not None
    classes = rows.target.astype(np.intp)
    return [rows.row_weights, rows.row_weights / np.bincount(classes, rows.row_weights)[classes]]


def _leaves_little_noise(model: Model, rows: Sample, weights: Floats) -> bool:
    """Return whether the leaves explain their rows' errors too well.

    The chi-squared of what is left is about 1 for each degree of freedom on unseen rows, and near 0 on training rows.
    """
    assert rows.target is not None
    scores = np.full(len(rows.encoded), model.base[0] / model.divisor)
    chi_squared, freedom = 0.0, 0
    for tree_index, tree in enumerate(model.trees[:_MAX_TREES]):
        leaves = model.walker.leaves(rows.encoded, tree_index)
        values = leaf_scores(model, tree)
        chances = model.link(scores[:, None])[:, 0]
        errors = weights * (rows.target - chances)
        sums, squares, curvatures = (
            np.bincount(leaves, amounts, len(tree))
            for amounts in (errors, errors**2, weights * chances * (1 - chances))
        )
        kept = (np.bincount(leaves, minlength=len(tree)) >= _FEWEST_LEAF_ROWS) & (squares > 0)
        # A leaf's value is its sum of errors over its curvature, times a learning rate, and perhaps plus a constant.
        predictors = np.column_stack([curvatures * values, curvatures])
        if kept.sum() > predictors.shape[1]:
            chi_squared += _misfit(predictors[kept], sums[kept].astype(np.float64), np.sqrt(squares[kept]))
            freedom += int(kept.sum()) - predictors.shape[1]
        scores += values[leaves]
    return chi_squared < min(_NOISE_OF_FITTED_ROWS * freedom, freedom - _SIGNIFICANT_ERRORS * (2 * freedom) ** 0.5)


def _misfit(predictors: Floats, observed: Floats, standard_errors: Floats) -> float:
    """Return the chi-squared of the best linear fit."""
    predictors, observed = predictors / standard_errors[:, None], observed / standard_errors
    coefficients = np.linalg.lstsq(predictors, observed, rcond=None)[0]
    return float(np.sum((observed - predictors @ coefficients) ** 2))

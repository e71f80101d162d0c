"""Chooses the bins of a categorical input. Each category has its own, unless there are too many."""

import numpy as np

from tree2code.ir import Floats, Ints
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.guided.goals import main_axes, outcomes_by_output

MISSING_BIN, _OTHER_BIN, _FIRST_BIN = range(3)
_MAX_CATEGORIES = 128
_N_GROUPS = 16
_SMOOTHING_ROWS = 10


def choose_category_bins(data: Dataset, feature_index: int, is_useful: bool) -> Ints:
    """Return the bin of each category, then that of a new one, and then that of missing.

    Too many categories are grouped by their mean outcome. Even noise looks useful when it is grouped so. So unless
    CART has found the input useful, the commonest categories keep their bins, and the rest count as new ones.
    """
    feature = data.features[feature_index]
    n_categories = len(feature.categories)
    positions = np.fmin(feature.prepare(data.encoded[:, feature_index]), n_categories).astype(np.intp)
    counts = np.bincount(positions, minlength=n_categories)[:n_categories]
    seen = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]  # the commonest first

    bins = np.full(n_categories + 2, _OTHER_BIN)
    bins[-1] = MISSING_BIN
    if len(seen) > _MAX_CATEGORIES and is_useful:
        by_mean = seen[np.argsort(_smoothed_means(data, positions)[seen], kind="stable")]
        rows_before = counts[by_mean].cumsum() - counts[by_mean]
        bins[by_mean] = _FIRST_BIN + _N_GROUPS * rows_before // counts.sum()
    else:
        commonest = seen[:_MAX_CATEGORIES]
        bins[commonest] = _FIRST_BIN + np.arange(len(commonest))
    return bins


def _smoothed_means(data: Dataset, positions: Ints) -> Floats:
    """Return how far each category's mean outcome is above the table's. That of a small category is drawn towards 0."""
    weights = data.row_weights() / data.row_weights().mean()
    outcomes = outcomes_by_output(data)
    [deviations] = main_axes(outcomes - np.average(outcomes, 1, weights, keepdims=True), at_most=1)
    return np.bincount(positions, weights * deviations) / (np.bincount(positions, weights) + _SMOOTHING_ROWS)

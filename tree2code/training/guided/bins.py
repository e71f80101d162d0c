"""Puts each cell of a table into a bin, and turns a set of bins back into a condition on the input.

All the inputs have the same number of bins, so that one array holds all their histograms. A number's amounts take
the first bins, by their rank among its edges. Its special codes, and then missing, take the *extra* bins at the end:

    bin        0        1           2       ...      extra 0   extra 1   extra 2
    score      <= 580   580 to 600  600 to 620       -9        -8        missing
    job        missing  new         Office  ...
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from tree2code.ir import Bools, Floats, Ints
from tree2code.ir.regions import Condition, Interval, Members
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.best_first import grow_best_first
from tree2code.training.cart.ranking import RankedTable
from tree2code.training.cart.settings import GrowthSettings
from tree2code.training.guided.category_bins import MISSING_BIN, choose_category_bins
from tree2code.training.guided.edges import choose_edges

_LEAVES_OF_CART = 32


class BinnedTable:
    """A table's cells as bins. It has a column for each input, until `only` selects some."""

    def __init__(self, data: Dataset, training: Dataset, settings: GrowthSettings) -> None:
        """Bin all of `data`. The bins are chosen on `training`, which holds some or all of its rows."""
        cart = grow_best_first(training, RankedTable(training), replace(settings, max_leaf_nodes=_LEAVES_OF_CART)).tree
        self._features = data.features
        self._edges = edges = choose_edges(training, cart)
        self._category_bins = {
            index: choose_category_bins(training, index, is_useful=index in cart.feature)
            for index, feature in enumerate(data.features)
            if feature.is_categorical
        }
        sizes = [len(thresholds) + 1 for thresholds in edges.values()]
        sizes += [int(bins.max()) + 1 for bins in self._category_bins.values()]
        self.first_extra = max(sizes)
        self.n_bins = self.first_extra + max(len(feature.special_codes) for feature in data.features) + 1

        # Per column
        self.feature_indices = np.arange(len(data.features))
        self.is_categorical = np.array([feature.is_categorical for feature in data.features])
        self.bins = np.empty(data.encoded.shape, np.min_scalar_type(self.n_bins))  # (rows, columns)
        for index, feature in enumerate(data.features):
            self.bins[:, index] = self._bins_of(index, feature.prepare(data.encoded[:, index]))
        occupied = [np.flatnonzero(np.bincount(column)) for column in self.bins.T]
        self.n_extras = np.array([np.count_nonzero(bins >= self.first_extra) for bins in occupied])
        self.n_occupied = np.array([len(bins) for bins in occupied])

    def only(self, columns: Sequence[int] | Ints) -> "BinnedTable":
        """Return the table with only these columns."""
        table = copy(self)
        table.bins = self.bins.take(columns, axis=1)
        for name in ("feature_indices", "is_categorical", "n_extras", "n_occupied"):
            setattr(table, name, getattr(self, name)[columns])
        return table

    def missing_bin(self, column: int) -> int:
        """Return the bin of a column's missing values."""
        return MISSING_BIN if self.is_categorical[column] else self.n_bins - 1

    def _bins_of(self, feature_index: int, values: Floats) -> Ints:
        if feature_index in self._category_bins:
            bins = self._category_bins[feature_index]
            return bins.take(np.fmin(values, len(bins) - 1).astype(np.intp))
        bins = self._edges[feature_index].searchsorted(values)
        for position, code in enumerate(self._features[feature_index].special_codes):
            bins[values == code] = self.first_extra + position
        bins[np.isnan(values)] = self.n_bins - 1
        return bins

    def condition(self, column: int, is_left: Bools, is_occupied: Bools) -> Condition:
        """Return the condition that sends these bins left. Of a number's amounts, they must be the lowest.

        Only the occupied bins of amounts count: the threshold is the middle edge of any gap between them.
        """
        feature_index = int(self.feature_indices[column])
        if feature_index in self._category_bins:
            *known, unseen, missing = is_left[self._category_bins[feature_index]].tolist()
            return Members(frozenset(np.flatnonzero(known).tolist()), unseen, missing)

        amounts = np.flatnonzero(is_occupied[: self.first_extra])
        on_left, on_right = amounts[is_left[amounts]], amounts[~is_left[amounts]]
        threshold = np.inf
        if len(on_right):
            threshold = float(self._edges[feature_index][(on_left[-1] + on_right[0] - 1) // 2])
        codes = self._features[feature_index].special_codes
        is_code_left = dict(zip(codes, is_left[self.first_extra :].tolist(), strict=False))
        return Interval(at_most=threshold, missing=bool(is_left[-1])).with_codes(is_code_left)

"""Lists the possible splits of some nodes, with the sums on the left of each. The teacher and the search share this.

A *lineup* is one way to put a column's bins in order, and a *cut* sends the start of a lineup left:

- Amounts keep their own order, and categories are ordered by their mean target in the node.
- A number's extra bins (special codes, and missing) join one side whole. The best split has those with the lowest
  mean targets on one side and the others on the other. So k extra bins give the column 2k lineups, and not 2**k.

Arrays of sums have a first axis that runs over the weight, then the weighted targets, then anything else.
"""

from typing import NamedTuple

import numpy as np

from tree2code.ir import Bools, Floats, Ints
from tree2code.training.cart.frontier import CELLS_IN_CACHE
from tree2code.training.guided.bins import BinnedTable

_EMPTY = 1e-9  # a bin is empty if its weight is less; subtracting histograms leaves crumbs


def histograms(bins: Ints, n_bins: int, values: Floats, nodes: Ints | None = None, n_nodes: int = 1) -> Floats:
    """Sum `values` (sums, rows) over the `bins` (rows, columns) of each node: (sums, nodes, columns, bins)."""
    n_rows, n_columns = bins.shape
    node_size = n_columns * n_bins
    sums = np.zeros((len(values), n_nodes * node_size))
    step = max(CELLS_IN_CACHE // 4, n_nodes * node_size) // n_columns
    for start in range(0, n_rows, step):
        block = slice(start, start + step)
        cells = bins[block] + np.arange(0, node_size, n_bins)
        if nodes is not None:
            cells += node_size * nodes[block, None]
        for total, row_values in zip(sums, values, strict=True):
            total += np.bincount(cells.ravel(), row_values[block].repeat(n_columns), len(total))
    return sums.reshape(len(values), n_nodes, n_columns, n_bins)


class Lineups(NamedTuple):
    """The lineups of some columns. Each array but the first two has an entry per lineup."""

    categorical: Ints  # the columns that hold categories
    first_extra: int
    column: Ints
    n_lowest: Ints  # how many extra bins, from the lowest mean up, go to one side
    lowest_go_left: Bools

    @classmethod
    def of(cls, table: BinnedTable, columns: Ints) -> "Lineups":
        """Return the lineups of these columns of the table, which are then numbered from 0."""
        per_column = np.maximum(1, 2 * table.n_extras[columns])
        column = np.arange(len(columns)).repeat(per_column)
        number_in_column = np.arange(len(column)) - (per_column.cumsum() - per_column)[column]
        categorical = np.flatnonzero(table.is_categorical[columns])
        return cls(categorical, table.first_extra, column, number_in_column // 2, number_in_column % 2 == 0)


class Cuts:
    """Every cut of some nodes. `left` and `right` hold the sums on each side: (sums, nodes, lineups, cuts)."""

    def __init__(self, sums: Floats, n_targets: int, lineups: Lineups, smoothing: float = 0.0) -> None:
        """`sums` are histograms. `smoothing` is a weight that draws a small category's mean towards its node's."""
        self._lineups = lineups
        self._targets = slice(1, 1 + n_targets)
        self._n_bins = sums.shape[-1]
        self.total = sums[:, :, :1].sum(axis=-1, keepdims=True)
        ordinary, extras = sums[..., : lineups.first_extra], sums[..., lineups.first_extra :]

        self.left = ordinary.cumsum(axis=-1)
        if len(lineups.categorical):
            categories = ordinary[:, :, lineups.categorical]
            self._category_order = self._order_by_mean(categories, smoothing)
            self.left[:, :, lineups.categorical] = _in_order(categories, self._category_order).cumsum(axis=-1)
        self._extra_order = np.zeros(extras.shape[1:], np.intp)
        if len(lineups.column) > sums.shape[2]:
            if extras.shape[-1] > 1:
                self._extra_order = self._order_by_mean(extras, smoothing)
            self.left = self.left.take(lineups.column, axis=2)
            self.left += self._extras_on_left(extras)[..., None]
        self.right = self.total - self.left

    def gains(self, shrinkage: float = _EMPTY) -> Floats:
        """Return how much each cut lowers the targets' squared error. `shrinkage` is added to every weight."""

        def fit(sums: Floats) -> Floats:
            targets = sums[self._targets]
            squares = targets[0] ** 2 if len(targets) == 1 else (targets**2).sum(axis=0)
            return np.asarray(squares / (np.abs(sums[0]) + shrinkage))

        return fit(self.left) + fit(self.right) - fit(self.total)

    def bins_on_left(self, node: int, lineup: int, cut: int) -> Bools:
        """Return whether each bin of the lineup's column goes left."""
        lineups = self._lineups
        column = lineups.column[lineup]
        is_left = np.zeros(self._n_bins, bool)
        if column in lineups.categorical:
            is_left[self._category_order[node, lineups.categorical.searchsorted(column), : cut + 1]] = True
            return is_left
        is_left[: cut + 1] = True
        extra_bins = lineups.first_extra + self._extra_order[node, column]
        lowest, others = extra_bins[: lineups.n_lowest[lineup]], extra_bins[lineups.n_lowest[lineup] :]
        is_left[lowest if lineups.lowest_go_left[lineup] else others] = True
        return is_left

    def _extras_on_left(self, extras: Floats) -> Floats:
        lineups = self._lineups
        in_order = _in_order(extras, self._extra_order)
        sums_before = in_order.cumsum(axis=-1) - in_order
        lowest = sums_before[:, :, lineups.column, lineups.n_lowest]
        others = extras.sum(axis=-1).take(lineups.column, axis=2) - lowest
        return np.asarray(np.where(lineups.lowest_go_left, lowest, others))

    def _order_by_mean(self, sums: Floats, smoothing: float) -> Ints:
        """Return each column's bins by rising mean, empty ones last. Of several targets, use the one most spread."""
        weights = sums[0]
        node_means = self.total[self._targets] / (self.total[0] + _EMPTY)
        means = (sums[self._targets] - weights * node_means) / (np.abs(weights) + smoothing + _EMPTY)
        if len(means) > 1:
            most_spread = (weights * means**2).sum(axis=-1, keepdims=True).argmax(axis=0, keepdims=True)
            means = np.take_along_axis(means, most_spread, axis=0)
        return np.argsort(np.where(weights > _EMPTY, means[0], np.inf), axis=-1, kind="stable")


def _in_order(sums: Floats, order: Ints) -> Floats:
    """Return the sums with their bins in this order. It does what `take_along_axis` does, in a third of the time."""
    run_starts = np.arange(0, order.size, order.shape[-1]).reshape(*order.shape[:-1], 1)
    return np.asarray(sums.reshape(len(sums), -1).take(order + run_starts, axis=1))

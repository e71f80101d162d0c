"""Builds histograms: the sums of each node's rows, for every bin of every column.

With unweighted classes, a histogram holds plain counts, and is kept from one level to the next for sibling
subtraction. Only the smaller child of each split is counted. The larger child's histogram is its parent's minus
its sibling's, so at least half of the rows are never read.

With row weights or a regression target, every node has its own scale. A parent's sums then say nothing about its
children's, and each node's histogram is built from its rows.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Ints
from tree2code.training.cart.frontier import CELLS_IN_CACHE, Frontier, Level, Sums, class_targets
from tree2code.training.cart.parallel import MapFunction
from tree2code.training.cart.ranking import BinnedColumns
from tree2code.training.cart.runs import batch_ranges

_CELLS_ADDED_AT_ONCE = 32_000  # fewer than in other steps, to leave the nearest cache to the histograms
_CACHEFULS_PER_TASK = 16  # how many cells a thread counts in one task


class Histograms(NamedTuple):
    """Integer sums of rows, in arrays of shape (groups, nodes, bins).

    In classification there is a group for each class. In regression there is one group, or else two: the rows at
    or below their node's mean, and the rows above it.
    """

    weight: Ints
    target: Ints | None  # only in regression
    n_rows: Ints | None  # only where `Sums` keeps it

    def take(self, bins: Ints) -> "Histograms":
        """Return the histograms at these indices of the last axis."""
        return Histograms._make(None if array is None else array.take(bins, -1) for array in self)

    def flatten(self) -> "Histograms":
        """Return the histograms with nodes and bins on one axis, whose index is `node * n_bins + bin`."""
        return Histograms._make(None if array is None else array.reshape(len(array), -1) for array in self)

    def sums(self) -> Sums:
        """Return the sums of each bin, as new arrays that the caller may overwrite."""
        targets = class_targets(self.weight).copy() if self.target is None else add_groups(self.target)[None]
        return Sums(add_groups(self.weight), targets, None if self.n_rows is None else add_groups(self.n_rows))

    def sums_above_mean(self) -> Sums:
        """Return the sums of each bin's rows whose target is above their node's mean.

        In classification, a class's 0/1 indicator is above its mean in just the rows of that class. So here the
        weight, like the targets, has a first axis that runs over the targets.
        """
        if self.target is None:
            weights = class_targets(self.weight)
            return Sums(weights, weights)
        return Sums(self.weight[1:], self.target[1:])


def add_groups(histogram: Ints) -> Ints:
    """Return the sum of one of the arrays of `Histograms` over its groups."""
    if len(histogram) == 2:
        return np.asarray(histogram[0] + histogram[1])
    return np.asarray(np.add.reduce(histogram, dtype=histogram.dtype))


class _Accumulator(NamedTuple):
    histogram: Ints
    row_values: Ints | None  # what each row adds; None adds 1


class HistogramBuilder:
    """Builds the histograms of one tree's nodes, for its numeric columns or for its categorical ones."""

    def __init__(self, columns: BinnedColumns, parallel_map: MapFunction) -> None:
        self._columns = columns
        self._parallel_map = parallel_map
        self._counts: Ints | None = None  # (classes, slots, bins), for the level that was counted last
        self._slots = np.zeros(0, np.intp)  # the slot of each node of that level's frontier

    @property
    def has_counts(self) -> bool:
        """Whether a level's counts are being kept."""
        return self._counts is not None

    def count_level(self, level: Level, nodes: Ints, parents: Ints | None) -> None:
        """Count the classes in these nodes of a level by sibling subtraction, and keep the counts.

        `nodes` are the frontier's first nodes, by their positions in the level. `parents` gives the parent of each
        pair of siblings, by its position in the previous frontier. It is None at the root.
        """
        if parents is None:
            n_counted = n_slots = 1
            slots = nodes
        else:
            # The slots hold the smaller children of as many pairs as are needed, and then their siblings.
            is_larger, pair = np.divmod(nodes, len(parents))
            n_counted = int(pair.max()) + 1
            n_slots = 2 * n_counted
            slots = pair + is_larger * n_counted
        n_classes = len(level.nodes.totals)
        counts = np.zeros((n_classes, n_slots, self._columns.n_bins), np.int32)
        self._count_first_nodes(level, n_counted, counts)

        if parents is not None and self._counts is not None:
            parent_slots = self._slots.take(parents[:n_counted])
            for class_counts, previous_counts in zip(counts, self._counts, strict=True):
                smaller, larger = class_counts[:n_counted], class_counts[n_counted:]
                previous_counts.take(parent_slots, 0, out=larger, mode="clip")
                larger -= smaller
        self._counts = counts
        self._slots = slots

    def discard_counts(self) -> None:
        """Stop keeping counts, so that later histograms are built from their rows."""
        self._counts = None

    def histograms(self, batch: Frontier, split_at_mean: bool = False) -> Histograms:
        """Return the histograms of a batch of nodes. `split_at_mean` gives a regression two groups."""
        n_nodes = len(batch.sizes)
        if self._counts is not None:
            slots = self._slots[batch.first_node : batch.first_node + n_nodes]
            return Histograms(self._counts.take(slots, 1), None, None)
        groups, n_groups = _row_groups(batch, split_at_mean)
        histograms, accumulators = _empty_histograms(batch, (n_groups, n_nodes, self._columns.n_bins))
        self._add_rows(accumulators, batch.rows, groups, batch.sizes, first_node=0)
        return histograms

    def sparse_histograms(self, batch: Frontier) -> tuple[Ints, Histograms]:
        """Return only the bins that hold rows, as ascending values of `node * n_bins + bin`, and their histograms.

        This suits nodes that have far fewer cells than there are bins. No column may have a shift.
        """
        columns = self._columns
        node_offsets = (batch.node_of_rows() * columns.n_bins)[:, None]
        cell_bins = columns.ranks_by_row.take(batch.rows, 0) + columns.first_bins + node_offsets
        occupied, indices = np.unique(cell_bins.ravel(), return_inverse=True)
        groups, n_groups = _row_groups(batch, split_at_mean=False)
        histograms, accumulators = _empty_histograms(batch, (n_groups, len(occupied)))
        if groups is not None:
            indices += (groups * len(occupied)).repeat(columns.n_columns)
        _add_cells(accumulators, indices, slice(None), columns.n_columns)
        return occupied, histograms

    def _count_first_nodes(self, level: Level, n_nodes: int, counts: Ints) -> None:
        sizes = level.nodes.sizes

        def count_batch(node_range: tuple[int, int]) -> None:
            first, end = node_range
            rows = slice(level.starts[first], level.starts[end - 1] + sizes[end - 1])
            self._add_rows([_Accumulator(counts, None)], level.rows[rows], level.y[rows], sizes[first:end], first)

        rows_per_task = _CACHEFULS_PER_TASK * CELLS_IN_CACHE // self._columns.n_columns
        list(self._parallel_map(count_batch, batch_ranges(sizes[:n_nodes], rows_per_task)))

    def _add_rows(
        self, accumulators: list[_Accumulator], rows: Ints, groups: NDArray[Any] | None, sizes: Ints, first_node: int
    ) -> None:
        """Add the rows of consecutive nodes to the histograms, once in each column."""
        columns = self._columns
        n_groups, n_nodes, n_bins = accumulators[0].histogram.shape
        # A flattened histogram has a segment for each group and node. `offsets` has a row for each segment that
        # these rows can fall in, which says where the bins of each column start.
        segments = np.arange(n_groups)[:, None] * n_nodes + np.arange(first_node, first_node + len(sizes))
        index_type = np.int32 if n_groups * n_nodes * n_bins < 2**31 else np.int64
        offsets = (segments.reshape(-1, 1) * n_bins + columns.first_bins).astype(index_type)
        segment_of_row = np.arange(len(sizes)).repeat(sizes)
        if groups is not None:
            segment_of_row += groups * len(sizes)

        rows_at_once = max(1, _CELLS_ADDED_AT_ONCE // columns.n_columns)
        shifts = np.tile(columns.shifts, (min(rows_at_once, len(rows)), 1)) if columns.max_shift else None
        for start in range(0, len(rows), rows_at_once):
            chunk = slice(start, start + rows_at_once)
            bins = columns.ranks_by_row.take(rows[chunk], 0)
            if shifts is not None:
                bins >>= shifts[: len(bins)]
            indices = offsets.take(segment_of_row[chunk], 0)
            indices += bins
            _add_cells(accumulators, indices.ravel().astype(np.intp, copy=False), chunk, columns.n_columns)


def _row_groups(batch: Frontier, split_at_mean: bool) -> tuple[NDArray[Any] | None, int]:
    """Return each row's group, or None if there is only one, and the number of groups."""
    if batch.n_classes:
        return batch.y, batch.n_classes
    if not split_at_mean:
        return None, 1
    means = (batch.totals.targets[0] / batch.totals.weight).repeat(batch.sizes)
    weighted_means = means if batch.weights is None else means * batch.weights
    return batch.y > weighted_means, 2


def _empty_histograms(batch: Frontier, shape: tuple[int, ...]) -> tuple[Histograms, list[_Accumulator]]:
    """Return histograms of zeros, and an accumulator for each of their arrays."""
    weight = np.zeros(shape, np.int64)
    accumulators = [_Accumulator(weight, batch.weights)]
    target = n_rows = None
    if not batch.n_classes:
        target = np.zeros(shape, np.int64)
        accumulators.append(_Accumulator(target, batch.y))
    if batch.totals.n_rows is not None:
        n_rows = np.zeros(shape, np.int64)
        accumulators.append(_Accumulator(n_rows, None))
    return Histograms(weight, target, n_rows), accumulators


def _add_cells(accumulators: list[_Accumulator], indices: Ints, rows: slice, n_columns: int) -> None:
    """Add each cell of the rows to the flattened histograms. `indices` has an entry per cell, row after row."""
    for histogram, row_values in accumulators:
        addends = histogram.dtype.type(1) if row_values is None else row_values[rows].repeat(n_columns)
        np.add.at(histogram.ravel(), indices, addends)

"""Finds the best cut of small nodes, by sorting their rows in every column and trying every cut.

A *cut* is a split of a numeric column, given as a rank: the rows at or below that rank go left.

This is the textbook search, done for many nodes and columns in one array of shape (columns, rows). Each cell
becomes an integer with its rank in the high bits and a payload in the low bits. Sorting those integers within
each node brings the payloads into the order of the ranks, and running sums over them give every left child.
The payload is the row's class if rows are unweighted. Otherwise it is the row's position in its node.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Floats, Ints
from tree2code.training.cart.frontier import Frontier, Sums
from tree2code.training.cart.ranking import BinnedColumns
from tree2code.training.cart.runs import is_run_end, run_starts, running_sums, starts_of
from tree2code.training.cart.split_scoring import CutScorer


class Cuts(NamedTuple):
    """The best cut of each node. Of cuts with equal gains, the first column wins, and then the lowest rank."""

    gain: Floats
    column: Ints
    rank: Ints  # rows at or below this rank go left


class _RowLayout(NamedTuple):
    """Where each position of a frontier's rows lies. Sorting within the nodes does not change this."""

    node: Ints
    node_start: Ints
    position_in_node: Ints


class SortedSearch:
    """Searches the numeric columns of one batch of nodes by sorting."""

    def __init__(self, columns: BinnedColumns, scorer: CutScorer) -> None:
        self._columns = columns
        self._scorer = scorer

    def best_cuts(self, frontier: Frontier, columns_at_once: int) -> Cuts:
        """Return the best cut of each node, searching that many columns at a time."""
        best = self._search_columns(frontier, slice(0, columns_at_once))
        for first in range(columns_at_once, self._columns.n_columns, columns_at_once):
            cuts = self._search_columns(frontier, slice(first, first + columns_at_once))
            is_better = cuts.gain > np.maximum(best.gain + frontier.tie_tolerance, frontier.min_gain)
            best = Cuts._make(np.where(is_better, new, old) for new, old in zip(cuts, best, strict=True))
        return best

    def _search_columns(self, frontier: Frontier, column_range: slice) -> Cuts:
        node = frontier.node_of_rows()
        node_start = frontier.starts.take(node)
        layout = _RowLayout(node, node_start, np.arange(len(node)) - node_start)
        ranks, payloads = self._sort_cells(frontier, layout, column_range)
        is_cut = is_run_end(ranks)  # no cut can separate equal values
        if frontier.is_unweighted_classification and frontier.n_classes > 2 and not self._scorer.assigns_codes:
            gains = self._multiclass_gains(frontier, layout, payloads)
            gains *= is_cut
        else:
            columns = np.arange(self._columns.n_columns)[column_range, None]
            gains = self._scorer.gains(_left_sums(frontier, layout, payloads), node, columns, is_cut)
        best_gain, best_cell = _first_best_cells(frontier, node, gains)
        return Cuts(best_gain, column_range.start + best_cell // len(node), ranks.take(best_cell))

    def _sort_cells(self, frontier: Frontier, layout: _RowLayout, column_range: slice) -> tuple[Ints, Ints]:
        """Return the ranks of the cells, sorted within each node, and their payloads. Both are (columns, rows)."""
        columns = self._columns
        if frontier.is_unweighted_classification:
            payloads = frontier.y
            highest_payload = frontier.n_classes - 1
        else:
            payloads = layout.position_in_node
            highest_payload = int(frontier.sizes[0]) - 1
        payload_bits = highest_payload.bit_length()
        key_type = np.int32 if columns.rank_bits + payload_bits < 32 else np.int64
        if column_range.stop - column_range.start < columns.n_columns:
            keys: Ints = columns.ranks_by_column[column_range].take(frontier.rows, 1).astype(key_type)
        else:
            keys = columns.ranks_by_row.take(frontier.rows, 0).T.astype(key_type, "C")
        keys <<= payload_bits
        keys |= payloads.astype(key_type)
        _sort_each_node(keys, frontier)
        sorted_payloads = keys & ((1 << payload_bits) - 1)
        keys >>= payload_bits
        return keys, sorted_payloads

    def _multiclass_gains(self, frontier: Frontier, layout: _RowLayout, classes: Ints) -> Floats:
        """Return the gains for unweighted rows, in a time that does not grow with the number of classes.

        What a row changes by moving to the left child depends only on how many rows of its class have moved before
        it, and not on the column. So the increments are computed once, in a table by node, class and turn, and
        each column looks its rows up in that table.
        """
        criterion = self._scorer.criterion
        nodes = layout.node
        rows_left: NDArray[Any] = layout.position_in_node + 1.0
        positions = np.arange(len(nodes))
        table_indices = _order_by_class(frontier, classes, positions)
        class_rows = frontier.totals.targets.T.astype(np.intp, order="C").ravel()  # by node, and then by class
        turns = positions - starts_of(class_rows).repeat(class_rows)
        increments = criterion.row_increments(turns, class_rows.repeat(class_rows))
        node_totals = np.add.reduceat(increments, frontier.starts, -1, increments.dtype)
        sums = running_sums(increments.take(table_indices, -1), frontier.starts[1:], node_totals[:, None, :-1])
        gains = criterion.gain_from_increments(sums, rows_left, frontier.totals, nodes)
        self._scorer.split_scorer.forbid_small_children(gains, Sums(rows_left, None), frontier, nodes)
        return gains


def _left_sums(frontier: Frontier, layout: _RowLayout, payloads: Ints) -> Sums:
    """Return the sums of each node's rows up to each sorted cell. This may overwrite the payloads."""
    totals = frontier.totals
    rows_left: NDArray[Any] = layout.position_in_node + 1.0
    if frontier.is_unweighted_classification:
        indicators = payloads[None]
        if frontier.n_classes > 2:
            indicators = np.equal.outer(np.arange(frontier.n_classes), payloads).astype(payloads.dtype)
        return Sums(rows_left, _sum_within_nodes(indicators, totals.targets, frontier))
    positions = payloads.astype(np.intp)
    positions += layout.node_start
    weight_left = rows_left
    if frontier.weights is not None:
        weight_left = _sum_within_nodes(frontier.weights.take(positions), totals.weight, frontier)
    targets_left = _sum_within_nodes(frontier.row_targets().take(positions, -1), totals.targets, frontier)
    return Sums(weight_left, targets_left, None if totals.n_rows is None else rows_left)


def _sum_within_nodes(terms: Ints, node_totals: NDArray[Any], frontier: Frontier) -> Ints:
    """Overwrite the terms, which have axes for columns and rows, with running sums that restart at each node."""
    return running_sums(terms, frontier.starts[1:], node_totals[..., None, :-1].astype(terms.dtype))


def _sort_each_node(keys: Ints, frontier: Frontier) -> None:
    """Sort each column of keys within each node, in place.

    Nodes of the same size are neighbours, and are sorted in one call. Many short sorts of 32-bit keys take a fifth
    of the time of one long sort.
    """
    first_nodes = run_starts(frontier.sizes)
    edges = [*frontier.starts.take(first_nodes).tolist(), keys.shape[1]]
    for node_size, (start, end) in zip(frontier.sizes.take(first_nodes).tolist(), pairwise(edges), strict=True):
        if end - start == node_size:
            keys[:, start:end].sort()
        else:
            keys[:, start:end].reshape(len(keys), -1, node_size).sort()


def _order_by_class(frontier: Frontier, classes: Ints, positions: Ints) -> Ints:
    """Return the position that each cell would take in a stable sort of its node by class. Overwrites `classes`."""
    position_bits = len(positions).bit_length()
    keys = classes if position_bits + frontier.n_classes.bit_length() < 32 else classes.astype(np.int64)
    keys <<= position_bits
    keys |= positions.astype(keys.dtype)
    _sort_each_node(keys, frontier)
    keys &= (1 << position_bits) - 1
    new_positions = np.empty(keys.shape, np.intp)
    for column_positions, order in zip(new_positions, keys.astype(np.intp), strict=True):
        column_positions[order] = positions
    return new_positions


def _first_best_cells(frontier: Frontier, nodes: Ints, gains: Floats) -> tuple[Floats, Ints]:
    """Return each node's best gain, and the first cell that ties with it, as an index into the flattened gains."""
    best_of_columns = np.maximum.reduce(gains)
    best_gain = np.maximum.reduceat(best_of_columns, frontier.starts)
    tying_gain = np.maximum(best_gain - frontier.tie_tolerance, frontier.min_gain).take(nodes)
    tied_positions = (best_of_columns >= tying_gain).nonzero()[0]
    first_columns = (gains.take(tied_positions, 1) >= tying_gain.take(tied_positions)).argmax(0)
    best_cell = np.full(len(best_gain), gains.size - 1)
    np.minimum.at(best_cell, nodes.take(tied_positions), first_columns * len(nodes) + tied_positions)
    return best_gain, best_cell

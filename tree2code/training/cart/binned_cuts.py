"""Finds the best cut of large nodes from their histograms. The search is exact: it skips no cut that could win.

1. Running sums over a node's histogram give the gain of the cut at the end of every bin.
2. A mixed bin holds several values, so a better cut may lie inside it. The criterion gives an upper bound on the
   gain of those cuts. A bin whose bound is below the best gain of step 1 is ruled out, as most bins are.
3. The rows in the remaining bins are collected and sorted, and every cut among them is tried.

    bin                   0     1     2     3
    gain at its end       4     9     7     0     the best is 9
    upper bound inside    5    10    11     8     so only bins 1 and 2 are sorted

Every cut has a *key*, an integer that orders the cuts by node, then by column, and then by rank. Of cuts with
equal gains, the one with the lowest key wins. The keys are packed like this:

    | node * n_bins + bin | the rank's low bits, `max_shift` of them |
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Bools, Floats, Ints
from tree2code.training.cart.frontier import CELLS_IN_CACHE, Frontier, Sums
from tree2code.training.cart.histograms import Histograms
from tree2code.training.cart.ranking import BinnedColumns
from tree2code.training.cart.runs import is_run_end, run_starts, running_sums
from tree2code.training.cart.sorted_cuts import Cuts
from tree2code.training.cart.split_scoring import BOUND_MARGIN, CutScorer


class _BestCuts(NamedTuple):
    """The best cut that has been found so far for each node."""

    gains: Floats
    keys: Ints


class _BinCells(NamedTuple):
    """Cells that lie in the bins to be sorted."""

    positions: Ints  # of each cell's row, among the frontier's rows
    keys: Ints  # of the cut just after each cell


class BinnedSearch:
    """Searches the numeric columns of one batch of nodes by their histograms."""

    def __init__(self, columns: BinnedColumns, scorer: CutScorer) -> None:
        self._columns = columns
        self._scorer = scorer

    def best_cuts(self, frontier: Frontier, histograms: Histograms) -> Cuts:
        """Return the best cut of each node."""
        in_bin = histograms.sums()
        has_rows = in_bin.weight > 0 if self._scorer.assigns_codes else None  # an empty bin only repeats a cut
        cumulative = in_bin.map(self._sum_within_columns, frontier.totals)
        best = self._best_between_bins(frontier, cumulative, has_rows)
        if len(self._columns.mixed_bins):
            is_promising = self._promising_bins(frontier, histograms, cumulative, best.gains)
            for cells in self._collect_cells(frontier, is_promising):
                for sorted_cells in self._sort_cells(frontier, cells):
                    gains, nodes = self._gains_inside_bins(frontier, histograms, cumulative, sorted_cells)
                    best = _update_best(best, frontier, gains, nodes, sorted_cells.keys)
        return self._unpack_keys(best)

    def _sum_within_columns(self, bin_sums: Ints, node_totals: Floats) -> Ints:
        """Overwrite the sums of the bins with running sums that restart at each column."""
        return running_sums(bin_sums, self._columns.first_bins[1:], node_totals[..., None].astype(bin_sums.dtype))

    def _best_between_bins(self, frontier: Frontier, cumulative: Sums, has_rows: Bools | None) -> _BestCuts:
        columns = self._columns
        nodes = np.arange(len(frontier.sizes))
        gains = self._scorer.gains(cumulative, nodes[:, None], columns.column_of_bin, has_rows)
        best_gains = np.maximum.reduce(gains, 1)
        best_bins = (gains >= (best_gains - frontier.tie_tolerance)[:, None]).argmax(1)
        next_bin_keys = (nodes * columns.n_bins + best_bins + 1) << columns.max_shift
        return _BestCuts(best_gains, next_bin_keys - 1)

    def _promising_bins(
        self, frontier: Frontier, histograms: Histograms, cumulative: Sums, best_gains: Floats
    ) -> Bools:
        """Return whether a cut inside each mixed bin could match its node's best gain: (nodes, mixed bins)."""
        mixed_bins = self._columns.mixed_bins
        if len(mixed_bins) < self._columns.n_bins:
            histograms = histograms.take(mixed_bins)
            cumulative = cumulative.take(mixed_bins)
        in_bin = histograms.sums()
        gain_to_match = np.maximum(best_gains - frontier.tie_tolerance, frontier.min_gain) * (1 - BOUND_MARGIN)
        bin_columns = self._columns.column_of_bin.take(mixed_bins)
        bounds = self._scorer.gain_upper_bounds(cumulative, in_bin, histograms.sums_above_mean(), bin_columns)
        return np.asarray((bounds >= gain_to_match[:, None]) & (in_bin.weight > 1))

    def _collect_cells(self, frontier: Frontier, is_promising: Bools) -> Iterator[_BinCells]:
        """Yield the cells that lie in the promising bins, in batches that fit the cache.

        A histogram does not record which rows a bin holds. So wherever a node has a promising bin in some column,
        all of the node's rows are scanned in that column.
        """
        columns = self._columns
        shift = columns.max_shift
        nodes, mixed_indices = np.divmod(is_promising.ravel().nonzero()[0], len(columns.mixed_bins))
        if not len(nodes):
            return
        bins = columns.mixed_bins.take(mixed_indices)
        is_wanted = np.zeros(len(is_promising) * columns.n_bins, bool)
        is_wanted[nodes * columns.n_bins + bins] = True

        # A scan reads one column of one node.
        bin_columns = columns.column_of_bin.take(bins)
        scans = run_starts(nodes * columns.n_columns + bin_columns)
        scan_nodes = nodes.take(scans)
        scan_columns = bin_columns.take(scans)
        first_bins = scan_nodes * columns.n_bins + columns.first_bins.take(scan_columns)
        column_offsets = (scan_columns * columns.ranks_by_column.shape[1])[:, None]

        positions, keys = [], []
        n_cells = 0
        for first, end, row_start, n_rows in self._group_scans(frontier, scan_nodes, scan_columns):
            rows = frontier.rows[row_start : row_start + n_rows]
            ranks = columns.ranks_by_column.take(column_offsets[first:end] + rows)  # (scans, rows)
            hits = is_wanted.take((ranks >> shift) + first_bins[first:end, None]).ravel().nonzero()[0]
            scan_of_hit = hits // n_rows
            positions.append(hits - scan_of_hit * n_rows + row_start)
            keys.append(ranks.take(hits) + (first_bins[first:end] << shift).take(scan_of_hit))
            n_cells += len(hits)
            if n_cells > CELLS_IN_CACHE or end == len(scans):
                yield _BinCells(np.concatenate(positions), np.concatenate(keys))
                positions, keys = [], []
                n_cells = 0

    def _group_scans(self, frontier: Frontier, scan_nodes: Ints, scan_columns: Ints) -> Iterator[tuple[int, ...]]:
        """Group the scans of each node, as many to a group as fit the cache.

        For each group, yield its first scan and its end, and the start and the number of its node's rows.
        """
        sizes = frontier.sizes.take(scan_nodes)
        columns_at_once = np.maximum(CELLS_IN_CACHE // sizes, 1)
        firsts = run_starts(scan_nodes * self._columns.n_columns + scan_columns // columns_at_once)
        ends = np.append(firsts[1:], len(scan_nodes))
        row_starts = frontier.starts.take(scan_nodes.take(firsts))
        return zip(firsts.tolist(), ends.tolist(), row_starts.tolist(), sizes.take(firsts).tolist(), strict=True)

    def _sort_cells(self, frontier: Frontier, cells: _BinCells) -> Iterator[_BinCells]:
        """Yield the cells in the order of their keys, in batches of whole bins. This overwrites `cells.keys`."""
        # Packing each position under its key lets one plain sort order both.
        position_bits = len(frontier.rows).bit_length()
        keys = cells.keys
        keys <<= position_bits
        keys |= cells.positions
        keys.sort()
        positions = keys & ((1 << position_bits) - 1)
        keys >>= position_bits

        # Each batch starts at the start of a bin, and is small enough for its running sums to fit the cache.
        shift = self._columns.max_shift
        batch_size = 2 * CELLS_IN_CACHE // frontier.n_targets
        first_bins = keys[::batch_size] >> shift
        batch_starts = dict.fromkeys(keys.searchsorted(first_bins << shift).tolist())
        for start, end in pairwise([*batch_starts, len(keys)]):
            yield _BinCells(positions[start:end], keys[start:end])

    def _gains_inside_bins(
        self, frontier: Frontier, histograms: Histograms, cumulative: Sums, cells: _BinCells
    ) -> tuple[Floats, Ints]:
        """Return the gain of the cut after each of the sorted cells, and each cell's node."""
        columns = self._columns
        flat_bins = cells.keys >> columns.max_shift  # node * n_bins + bin
        nodes = flat_bins // columns.n_bins
        bin_starts = run_starts(flat_bins)

        def sum_within_bins(terms: NDArray[Any], at_bin_end: Ints, in_bin: Ints) -> Ints:
            # At the start of each bin, the sum jumps from the end of the last collected bin to the start of this one.
            subtracted = in_bin - at_bin_end
            subtracted[..., 1:] += at_bin_end[..., :-1]
            return running_sums(terms, bin_starts, subtracted)

        ones = np.ones(len(cells.keys), np.int64)
        weights = ones if frontier.weights is None else frontier.weights.take(cells.positions)
        row_sums = Sums(weights, frontier.row_targets(cells.positions), None if cumulative.n_rows is None else ones)
        bins = flat_bins.take(bin_starts)
        at_bin_end = cumulative.map(lambda sums: sums.reshape(*sums.shape[:-2], -1).take(bins, -1))
        left = row_sums.map(sum_within_bins, at_bin_end, histograms.flatten().take(bins).sums())

        cell_columns = columns.column_of_bin.take(flat_bins - nodes * columns.n_bins)
        is_cut = is_run_end(cells.keys)  # no cut can separate equal values
        return self._scorer.gains(left, nodes, cell_columns, is_cut), nodes

    def _unpack_keys(self, best: _BestCuts) -> Cuts:
        columns = self._columns
        shift = columns.max_shift
        key_in_node = best.keys - ((np.arange(len(best.keys)) * columns.n_bins) << shift)
        column = columns.column_of_bin.take(key_in_node >> shift)
        key_in_column = key_in_node - (columns.first_bins.take(column) << shift)
        # In a column with a bin for each value, the bin is the rank, and the low bits of a key mean nothing.
        return Cuts(best.gains, column, key_in_column >> (shift - columns.shifts.take(column)))


def _update_best(best: _BestCuts, frontier: Frontier, gains: Floats, nodes: Ints, keys: Ints) -> _BestCuts:
    """Return each node's best cut among its best so far and these further cuts, whose keys ascend."""
    best_gains = best.gains.copy()
    np.maximum.at(best_gains, nodes, gains)
    tying_gain = best_gains - frontier.tie_tolerance
    tied = (gains >= tying_gain.take(nodes)).nonzero()[0]
    # Where the old best is beaten, start from the highest key, so that the lowest of the tied keys replaces it.
    best_keys = np.where(best.gains >= tying_gain, best.keys, keys[-1])
    np.minimum.at(best_keys, nodes.take(tied), keys.take(tied))
    return _BestCuts(best_gains, best_keys)

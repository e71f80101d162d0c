"""Finds the best split of each node on an input with special codes: a cut among the amounts, and a side for each code.

The codes rank above all the amounts, so the running sums of the numeric search reach every cut before any code. That
search is used as it is, with a scorer that adds to each cut the codes that suit it. It tells only which cut won. The
winner's assignment is then worked out once more, from the node's rows.
"""

from typing import NamedTuple

import numpy as np

from tree2code.ir import Bools, Floats, Ints
from tree2code.training.cart.code_assignments import codes_on_the_left, count_assignments
from tree2code.training.cart.code_scoring import CodedCuts, CodedCutScorer, assignment_gains
from tree2code.training.cart.frontier import ABSENT, CELLS_IN_CACHE, LEFT, RIGHT, Frontier, Level, Sums
from tree2code.training.cart.histograms import HistogramBuilder, Histograms
from tree2code.training.cart.numeric_splits import NumericSearch
from tree2code.training.cart.parallel import MapFunction
from tree2code.training.cart.ranking import CodedColumns
from tree2code.training.cart.runs import concatenate_fields
from tree2code.training.cart.sorted_cuts import Cuts
from tree2code.training.cart.split_scoring import SplitScorer


class CodedSplits(NamedTuple):
    """The best split of each node on an input with special codes."""

    gain: Floats  # 0 if the node has no split worth making
    column: Ints  # among the coded columns
    rank: Ints  # amounts at or below this rank go left
    sides: Ints  # (slots, nodes): LEFT, RIGHT or ABSENT
    keeps_amounts_together: Bools  # all of them go left


class CodedSearch(NumericSearch):
    """Searches the columns with special codes, level after level of one tree."""

    def __init__(
        self, columns: CodedColumns, scorer: SplitScorer, monotonic: tuple[int, ...] | None, parallel_map: MapFunction
    ) -> None:
        super().__init__(columns, scorer, monotonic, parallel_map)
        self._coded = columns
        self._slot_histograms = HistogramBuilder(columns.slots, parallel_map)

    def best_splits(self, frontier: Frontier, level: Level, open_nodes: Ints, parents: Ints | None) -> CodedSplits:
        """Return the best split of each node of the frontier. The arguments are as for `best_cuts`."""
        cuts = self.best_cuts(frontier, level, open_nodes, parents)
        node_cost = count_assignments(self._coded.n_slots, frontier.n_targets) * frontier.n_targets
        batches = frontier.batches(0, np.full(len(open_nodes), node_cost), CELLS_IN_CACHE)
        return concatenate_fields([self._assign_codes(batch, cuts) for batch in batches])

    def _cut_scorer(self, batch: Frontier, histograms: Histograms | None = None) -> CodedCutScorer:
        if histograms is None:
            histograms = self._slot_histograms.histograms(batch)
            code_bins = self._coded.slots.first_bins + np.arange(1, self._coded.n_slots + 1)[:, None]
        else:
            code_bins = self._coded.code_bins
        codes = histograms.take(code_bins).sums().map(lambda sums: sums.swapaxes(-3, -2))
        return CodedCutScorer(self._scorer, batch, self._directions, codes)

    def _batching_costs(self, frontier: Frontier, sorting_costs: Ints) -> Ints:
        # In a tiny node, the sums of many codes take more room than the cells.
        return sorting_costs + self._coded.slots.n_bins * frontier.n_targets

    def _assign_codes(self, batch: Frontier, all_cuts: Cuts) -> CodedSplits:
        """Return the splits that the best cuts of these nodes stand for."""
        nodes = np.arange(len(batch.sizes))
        gain, column, rank = Cuts._make(array.take(batch.first_node + nodes) for array in all_cuts)
        rank = np.minimum(rank, self._coded.first_code_ranks.take(column) - 1)  # a node may have no amounts
        sums = self._sum_parts(batch, column, rank)
        codes = sums.map(lambda parts: parts[..., 2:, :])
        left = sums.map(lambda parts: parts[..., 0, :])
        amounts = sums.map(lambda parts: parts[..., 0, :] + parts[..., 1, :])
        directions = None if self._directions is None else self._directions.take(column)
        gains = assignment_gains(CodedCuts(nodes, left, amounts, codes, directions), self._scorer, batch)
        best_assignments = (gains >= gains.max(axis=0) - batch.tie_tolerance).argmax(0)
        goes_left = codes_on_the_left(codes, best_assignments)

        # The amounts go left when only codes are set apart. If the node has none, they should join the heavier child.
        left_is_lighter = 2 * codes.weight.sum(axis=0, where=goes_left) < batch.totals.weight
        goes_left ^= left_is_lighter & (amounts.weight == 0)
        sides = np.where(codes.weight > 0, np.where(goes_left, LEFT, RIGHT), ABSENT)
        return CodedSplits(gain, column, rank, sides.astype(np.int8), left.weight == amounts.weight)

    def _sum_parts(self, batch: Frontier, column: Ints, rank: Ints) -> Sums:
        """Return the sums of the amounts up to each node's cut, of those above it, and of each code: (parts, nodes)."""
        n_nodes = len(batch.sizes)
        n_parts = self._coded.n_slots + 2
        cells = (column * self._coded.ranks_by_column.shape[1]).repeat(batch.sizes) + batch.rows
        # Every code ranks above the cut, so this moves each one's number up by 1 too.
        is_above_cut = self._coded.ranks_by_column.take(cells) > rank.repeat(batch.sizes)
        parts = self._coded.slots.ranks_by_column.take(cells).astype(np.intp) + is_above_cut
        indices = parts * n_nodes + batch.node_of_rows()

        def sum_by_part(terms: Ints | None) -> Floats:
            return np.bincount(indices, terms, n_parts * n_nodes).reshape(n_parts, n_nodes).astype(np.float64)

        targets = np.array([sum_by_part(terms) for terms in batch.row_targets()])
        return Sums(sum_by_part(batch.weights), targets, None if batch.totals.n_rows is None else sum_by_part(None))

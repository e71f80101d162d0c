"""Finds the best numeric split of each node in a frontier, by whichever of two exact searches is cheaper.

The binned search suits a large node: once its rows are in a histogram, the work depends on the number of bins.
A small node has fewer cells than there are bins, and is quicker to sort. The two searches find the same split,
so the estimates of cost in this module affect only speed.
"""

import numpy as np

from tree2code.ir import Ints
from tree2code.training.cart.binned_cuts import BinnedSearch
from tree2code.training.cart.frontier import CELLS_IN_CACHE, Frontier, Level
from tree2code.training.cart.histograms import HistogramBuilder, Histograms
from tree2code.training.cart.parallel import MapFunction
from tree2code.training.cart.ranking import BinnedColumns
from tree2code.training.cart.runs import concatenate_fields
from tree2code.training.cart.sorted_cuts import Cuts, SortedSearch
from tree2code.training.cart.split_scoring import CutScorer, SplitScorer

# Costs are in units in which sorting one cell of an unweighted two-class table costs 2.
_PLAIN_BIN_COST = 3
_MIXED_BIN_COST = 8
_MIN_COST_TO_BIN = 60_000  # below this, a level's time goes on the number of NumPy calls, and sorting makes fewer
_SORTING_BUDGET = 2 * CELLS_IN_CACHE  # of a batch of nodes
_MAX_CLASSES_TO_BIN = 24  # with more, the upper bounds rule out too few mixed bins


class NumericSearch:
    """Searches the numeric columns, level after level of one tree."""

    def __init__(
        self, columns: BinnedColumns, scorer: SplitScorer, monotonic: tuple[int, ...] | None, parallel_map: MapFunction
    ) -> None:
        self._columns = columns
        self._scorer = scorer
        self._directions = None if monotonic is None else np.take(monotonic, columns.features)
        self._parallel_map = parallel_map
        self._histogram_builder = HistogramBuilder(columns, parallel_map)

    def best_cuts(self, frontier: Frontier, level: Level, open_nodes: Ints, parents: Ints | None) -> Cuts:
        """Return the best cut of each node of the frontier. A node with no cut worth making gets a gain of 0.

        `open_nodes` gives the position of each of the frontier's nodes in the level. `parents` gives the positions
        in the previous frontier of the nodes that were split, and is None at the root.
        """
        # The frontier runs from large nodes to small ones, so the nodes to bin come first.
        sorting_costs = frontier.sizes * (self._columns.n_columns * _cell_sorting_cost(frontier))
        n_binned = int(np.count_nonzero(sorting_costs > self._node_binning_cost(frontier)))
        if n_binned and sorting_costs[:n_binned].sum() < _MIN_COST_TO_BIN:
            n_binned = 0

        batch_cuts: list[Cuts] = []
        if n_binned:
            if frontier.is_unweighted_classification:
                self._histogram_builder.count_level(level, open_nodes[:n_binned], parents)
            histogram_sizes = np.full(n_binned, self._columns.n_bins * frontier.n_targets)
            large_nodes = frontier.batches(0, histogram_sizes, CELLS_IN_CACHE)
            batch_cuts += self._parallel_map(self._search_by_binning, large_nodes)
        small_nodes = frontier.batches(
            n_binned, self._batching_costs(frontier, sorting_costs[n_binned:]), _SORTING_BUDGET
        )
        batch_cuts += self._parallel_map(self._search_by_sorting, small_nodes)

        cuts = concatenate_fields(batch_cuts)
        return cuts._replace(gain=np.where(cuts.gain > frontier.min_gain, cuts.gain, 0.0))

    def _cut_scorer(self, batch: Frontier, histograms: Histograms | None = None) -> CutScorer:
        """Return the scorer of a batch's cuts. It is given the batch's histograms if there are any."""
        return CutScorer(self._scorer, batch, self._directions)

    def _batching_costs(self, frontier: Frontier, sorting_costs: Ints) -> Ints:
        """Return how much of a batch's budget each node takes."""
        return sorting_costs

    def _node_binning_cost(self, frontier: Frontier) -> float:
        n_mixed = len(self._columns.mixed_bins)
        if n_mixed and frontier.is_unweighted_classification and frontier.n_targets > _MAX_CLASSES_TO_BIN:
            return np.inf
        n_plain = self._columns.n_bins - n_mixed
        return (_PLAIN_BIN_COST * n_plain + _MIXED_BIN_COST * n_mixed) * (1 + frontier.n_targets) / 2

    def _search_by_binning(self, batch: Frontier) -> Cuts:
        needs_upper_bounds = len(self._columns.mixed_bins) > 0
        histograms = self._histogram_builder.histograms(batch, split_at_mean=needs_upper_bounds)
        return BinnedSearch(self._columns, self._cut_scorer(batch, histograms)).best_cuts(batch, histograms)

    def _search_by_sorting(self, batch: Frontier) -> Cuts:
        columns_at_once = max(1, 2 * _SORTING_BUDGET // (len(batch.rows) * _cell_sorting_cost(batch)))
        return SortedSearch(self._columns, self._cut_scorer(batch)).best_cuts(batch, columns_at_once)


def _cell_sorting_cost(frontier: Frontier) -> int:
    """Return the cost of sorting one cell. It grows with the number of classes only if rows are weighted."""
    cost = 2 if frontier.is_unweighted_classification else 3 * frontier.n_targets
    return cost + 1 if frontier.n_targets > 1 else cost

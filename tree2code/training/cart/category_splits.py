"""Finds the best categorical split of each node in a frontier: a column, and the set of categories that go left.

Missing counts as one more category. With two classes or a regression target, the categories are ordered by their
mean target, and the best set is a prefix of that order. With more classes, every set is tried if the node has at
most ten categories. If it has more, each class's share gives an order, and the best prefix of any order wins.

A column with many categories can always be split well in hindsight, even if it is noise. So splits compete on a
*score*. For a column of more than ten categories, that is the gain minus what noise with as many categories
would be expected to gain in the node. For any other column it is the gain.
"""

from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from tree2code.ir import Bools, Floats, Ints
from tree2code.training.cart.frontier import CELLS_IN_CACHE, Frontier, Level, Sums
from tree2code.training.cart.histograms import HistogramBuilder, add_groups
from tree2code.training.cart.parallel import MapFunction
from tree2code.training.cart.ranking import RankedTable
from tree2code.training.cart.runs import concatenate_fields, run_starts, running_sums, sorting_order
from tree2code.training.cart.split_scoring import SplitScorer

_MAX_CATEGORIES_TO_ENUMERATE = 10
_MAX_CATEGORIES_WITHOUT_PENALTY = 10
_MIN_SHARE_OF_GAIN = 1e-9  # that a penalty leaves, so that the column can split a node which nothing else can
_MAX_BINS_PER_CELL = 32  # with more, a sparse histogram is quicker than a full one


class CategorySplits(NamedTuple):
    """The best categorical split of each node."""

    # Per node
    score: Floats  # 0 if the node has no split worth making
    column: Ints  # among the categorical columns
    # Per category of that column which has rows in the node, node after node
    node: Ints
    category: Ints
    goes_left: Bools


class _CategoryRuns(NamedTuple):
    """The categories that have rows, in a run for each node and column."""

    # Per category
    sums: Sums
    run: Ints  # node * n_columns + column
    node: Ints
    # Per run
    starts: Ints

    def sizes(self) -> Ints:
        """Return the number of categories in each run."""
        return np.bincount(self.run)


class CategorySearch:
    """Searches the categorical columns, level after level of one tree."""

    def __init__(self, ranked: RankedTable, scorer: SplitScorer, parallel_map: MapFunction) -> None:
        self._columns = ranked.categorical
        self._scorer = scorer
        self._parallel_map = parallel_map
        self._histogram_builder = HistogramBuilder(ranked.categorical, parallel_map)
        n_categories = ranked.categorical.bins_per_column - 2  # the last two bins are unseen and missing
        self._is_penalised = n_categories > _MAX_CATEGORIES_WITHOUT_PENALTY

    def best_splits(
        self, frontier: Frontier, level: Level, open_nodes: Ints, parents: Ints | None, gain_scale: Any
    ) -> CategorySplits:
        """Return the best split of each node of the frontier.

        `open_nodes` and `parents` are as for `NumericSearch.best_cuts`. `gain_scale` is the factor by which each
        node's gains are scaled.
        """
        columns = self._columns
        noise_gain = None
        if self._is_penalised.any():
            row_weight = level.nodes.weight.take(open_nodes) / (frontier.sizes - 1)
            impurity = level.nodes.impurity.take(open_nodes)
            noise_gain = self._scorer.criterion.noise_gain(impurity) * row_weight * gain_scale

        # Sibling subtraction pays while the histograms are smaller than the rows. Once given up, it cannot resume.
        histogram_size = columns.n_bins * max(1, frontier.n_classes)
        pays = histogram_size * len(open_nodes) < len(frontier.rows) * columns.n_columns
        has_parent_counts = parents is None or self._histogram_builder.has_counts
        if frontier.is_unweighted_classification and pays and has_parent_counts:
            self._histogram_builder.count_level(level, open_nodes, parents)
        else:
            self._histogram_builder.discard_counts()

        costs = np.minimum(frontier.sizes * columns.n_columns * _MAX_BINS_PER_CELL, histogram_size)
        batches = frontier.batches(0, costs, 4 * CELLS_IN_CACHE)
        batch_splits: list[CategorySplits] = list(self._parallel_map(partial(self._search_batch, noise_gain), batches))
        return concatenate_fields(batch_splits)

    def _search_batch(self, noise_gain: Floats | None, batch: Frontier) -> CategorySplits:
        columns = self._columns
        flat_bins, sums = self._sum_categories(batch)
        node = flat_bins // columns.n_bins
        bins = flat_bins - node * columns.n_bins
        column = columns.column_of_bin.take(bins)
        run = node * columns.n_columns + column
        runs = _CategoryRuns(sums, run, node, run_starts(run))

        if batch.n_targets == 1:
            gains, goes_left = self._best_prefixes(batch, runs, sums.targets[0])
        else:
            gains, goes_left = self._best_multiclass_sets(batch, runs)
        scores = self._scores(batch, runs, gains, noise_gain)

        # Taking the maximum by way of `argmax` is quicker along a short axis.
        best_score = scores.ravel().take(scores.argmax(1) + np.arange(0, scores.size, columns.n_columns))
        is_tied = scores >= (best_score - batch.tie_tolerance)[:, None]
        best_column = (is_tied & (scores > 0)).argmax(1)
        chosen = (column == best_column.take(node)).nonzero()[0]
        category = bins.take(chosen) - columns.first_bins.take(column.take(chosen))
        frontier_node = node.take(chosen) + batch.first_node
        return CategorySplits(best_score, best_column, frontier_node, category, goes_left.take(chosen))

    def _sum_categories(self, batch: Frontier) -> tuple[Ints, Sums]:
        """Return the bins that hold rows, as ascending values of `node * n_bins + bin`, and their sums."""
        columns = self._columns
        builder = self._histogram_builder
        histogram_size = len(batch.sizes) * columns.n_bins * max(1, batch.n_classes)
        n_cells = len(batch.rows) * columns.n_columns
        if histogram_size > _MAX_BINS_PER_CELL * n_cells and not builder.has_counts:
            occupied, histograms = builder.sparse_histograms(batch)
            return occupied, histograms.sums()
        histograms = builder.histograms(batch).flatten()
        occupied = (add_groups(histograms.weight) > 0).nonzero()[0]
        return occupied, histograms.take(occupied).sums()

    def _scores(self, batch: Frontier, runs: _CategoryRuns, gains: Floats, noise_gain: Floats | None) -> Floats:
        """Turn the gain of each run into its score: (nodes, columns)."""
        n_nodes = len(batch.sizes)
        gains = gains.reshape(n_nodes, -1)
        gains = np.where(gains > batch.min_gain[:, None], gains, 0.0)
        if noise_gain is None:
            return gains
        # Two categories can be split in only one way, so the penalty starts with the third.
        extra_categories = np.maximum(runs.sizes().reshape(n_nodes, -1) - 2, 0)
        penalised_categories = np.where(self._is_penalised, extra_categories, 0)
        penalty = penalised_categories * noise_gain[batch.first_node : batch.first_node + n_nodes, None]
        return np.asarray(np.maximum(gains - penalty, gains * _MIN_SHARE_OF_GAIN))

    def _best_prefixes(self, batch: Frontier, runs: _CategoryRuns, target_sums: Ints) -> tuple[Floats, Bools]:
        """Order each run by falling mean target. Return its best prefix's gain, and which categories are in that."""
        order, _ = sorting_order(-target_sums / runs.sums.weight, runs.run)

        def sum_within_runs(terms: Ints, node_totals: Floats) -> Ints:
            run_totals = node_totals.astype(terms.dtype).repeat(self._columns.n_columns, -1)
            return running_sums(terms, runs.starts[1:], run_totals[..., :-1])

        left = runs.sums.take(order).map(sum_within_runs, batch.totals)
        gains = self._scorer.gains(left, batch, runs.node)
        best_gains = np.zeros(len(runs.starts))
        np.maximum.at(best_gains, runs.run, gains)
        tied = (gains >= best_gains.take(runs.run)).nonzero()[0]
        last_in_prefix = np.full(len(best_gains), len(order))
        np.minimum.at(last_in_prefix, runs.run.take(tied), tied)
        goes_left = np.empty(len(order), bool)
        goes_left[order] = np.arange(len(order)) <= last_in_prefix.take(runs.run)
        return best_gains, goes_left

    def _best_multiclass_sets(self, batch: Frontier, runs: _CategoryRuns) -> tuple[Floats, Bools]:
        """Return the best gain of each run, and which categories go left, where there are more than two classes."""
        best_gains = np.zeros(len(runs.starts))
        goes_left = np.zeros(len(runs.node), bool)
        sizes = runs.sizes()
        if sizes.max() > _MAX_CATEGORIES_TO_ENUMERATE:
            for class_weights in runs.sums.targets:
                gains, in_prefix = self._best_prefixes(batch, runs, class_weights)
                goes_left = np.where((gains > best_gains).take(runs.run), in_prefix, goes_left)
                best_gains = np.maximum(best_gains, gains)

        # Runs that are short enough try every set instead. A matrix product sums all the sets of many runs.
        float_sums = runs.sums.map(lambda sums: sums.astype(np.float64))
        for size in range(2, _MAX_CATEGORIES_TO_ENUMERATE + 1):
            subsets = _subsets(size)
            runs_of_size = np.flatnonzero(sizes == size)
            runs_at_once = max(1, CELLS_IN_CACHE // subsets.shape[1])
            for start in range(0, len(runs_of_size), runs_at_once):
                chunk = runs_of_size[start : start + runs_at_once]
                categories = runs.starts[chunk, None] + np.arange(size)
                left = float_sums.take(categories).map(partial(np.dot, b=subsets))
                gains = self._scorer.gains(left, batch, chunk[:, None] // self._columns.n_columns)
                best_gains[chunk] = gains.max(axis=1)
                goes_left[categories] = subsets.T[gains.argmax(axis=1)]
        return best_gains, goes_left


@cache
def _subsets(n_categories: int) -> Floats:
    """Return every way to divide the categories in two, as a matrix of (categories, ways) with 1 for the left side."""
    bit_patterns = np.arange(1, 2 ** (n_categories - 1))  # the last category always goes right
    return ((bit_patterns >> np.arange(n_categories)[:, None]) & 1).astype(np.float64)

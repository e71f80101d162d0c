"""Grows a CART tree, a whole level at a time.

The textbook grows a tree by recursion, one node after another. In Python that would spend its time on calls for
tiny nodes. Here the rows of all the nodes at one depth lie in one array, grouped by node, and each step is a few
NumPy calls over that array. The tree is the same as the textbook's. For each level:

1. Pick the *open* nodes, which are impure and large enough to split. They are the level's frontier.
2. Find each open node's best split of each kind (numeric, with special codes, and categorical), and keep the best.
3. Send each row left or right.
4. Regroup the rows by child, which gives the next level.

The search works on ranks. Thresholds are chosen at the end, when the levels are assembled into a tree.
"""

import itertools
from typing import Any, NamedTuple

import numpy as np

from tree2code.ir import Bools, Ints
from tree2code.ir.limits import LIMITS
from tree2code.progress import progress
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.cart.assembling import LevelSplits, assemble_tree
from tree2code.training.cart.category_splits import CategorySearch, CategorySplits
from tree2code.training.cart.coded_splits import CodedSearch, CodedSplits
from tree2code.training.cart.frontier import ABSENT, LEFT, RIGHT, Frontier, Level, NodeStats
from tree2code.training.cart.monotone import MeanBounds
from tree2code.training.cart.numeric_splits import NumericSearch
from tree2code.training.cart.parallel import MapFunction, threaded_map
from tree2code.training.cart.ranking import NO_MISSING_RANK, RankedTable
from tree2code.training.cart.runs import run_positions, starts_of
from tree2code.training.cart.settings import GrownTree, GrowthSettings
from tree2code.training.cart.sorted_cuts import Cuts
from tree2code.training.cart.split_scoring import SplitScorer
from tree2code.training.cart.targets import LevelBuilder

_ABOVE_ALL_RANKS = 2**31 - 1


def grow(data: Dataset, ranked: RankedTable, settings: GrowthSettings, rows: Ints | None = None) -> GrownTree:
    """Grow an unpruned tree on the given rows, which must be in ascending order, or else on all rows.

    Rows with a weight of 0 are left out.
    """
    if rows is None:
        rows = np.arange(ranked.n_rows)
    if data.weights is None:
        total_weight: float = len(rows)
    else:
        rows = rows[data.weights[rows] > 0]
        total_weight = float(data.weights.take(rows).sum())
    with threaded_map(settings.n_jobs) as parallel_map:
        return _TreeGrower(data, ranked, settings, total_weight, parallel_map).grow(rows)


class _ChosenSplits(NamedTuple):
    """How each node of a frontier is to be split."""

    is_split: Bools
    column: Ints  # among all the ranked columns
    rank: Ints  # of a numeric split; in a node that is not split, it sends every row left
    categorical: CategorySplits | None  # its score is 0 except in the nodes where it was chosen
    coded: CodedSplits | None  # it applies where `column` is a coded one


class _TreeGrower:
    def __init__(
        self,
        data: Dataset,
        ranked: RankedTable,
        settings: GrowthSettings,
        total_weight: float,
        parallel_map: MapFunction,
    ) -> None:
        self._ranked = ranked
        self._settings = settings
        self._has_missing = ranked.missing_rank.max() != NO_MISSING_RANK
        scorer = SplitScorer(settings, len(data.classes), total_weight, is_weighted=data.weights is not None)
        self._level_builder = LevelBuilder(data, settings, scorer.criterion, total_weight)
        self._numeric_search = NumericSearch(ranked.numeric, scorer, settings.monotonic, parallel_map)
        self._coded_search = CodedSearch(ranked.coded, scorer, settings.monotonic, parallel_map)
        self._category_search = CategorySearch(ranked, scorer, parallel_map)

    def grow(self, rows: Ints) -> GrownTree:
        settings = self._settings
        max_depth = LIMITS["levels of depth"] if settings.max_depth is None else settings.max_depth
        bounds = None if settings.monotonic is None else MeanBounds(self._ranked, settings.monotonic)
        level = self._level_builder.level(rows, np.array([len(rows)]))
        parents = None  # the positions in the last frontier of the nodes that were split
        nodes_by_level: list[NodeStats] = [level.nodes]
        splits_by_level: list[LevelSplits] = []
        for depth in progress(itertools.count(), "Growing"):
            open_nodes = self._open_nodes(level)
            if depth == max_depth or not len(open_nodes):
                break
            frontier, gain_scale = self._level_builder.frontier(level, open_nodes, bounds.tightest if bounds else None)
            chosen = self._choose_splits(frontier, level, open_nodes, parents, gain_scale)
            parents = chosen.is_split.nonzero()[0]
            if not len(parents):
                break
            splits, goes_right = self._route_rows(frontier, open_nodes, parents, chosen)
            level = self._next_level(frontier, chosen.is_split, parents, splits, goes_right)
            if bounds:
                bounds.descend(splits, level.nodes.value)
            nodes_by_level.append(level.nodes)
            splits_by_level.append(splits)
        return assemble_tree(self._ranked, nodes_by_level, splits_by_level)

    def _open_nodes(self, level: Level) -> Ints:
        """Return the nodes of the level that may be split, from the largest to the smallest."""
        sizes = level.nodes.sizes
        min_rows = max(self._settings.min_samples_split, 2 * self._settings.min_samples_leaf)
        nodes = (level.is_impure & (sizes >= min_rows)).nonzero()[0]
        return nodes.take((-sizes.take(nodes)).argsort(kind="stable"))

    def _choose_splits(
        self, frontier: Frontier, level: Level, open_nodes: Ints, parents: Ints | None, gain_scale: Any
    ) -> _ChosenSplits:
        """Give each node the best of its numeric, coded and categorical splits, if it has any."""
        ranked = self._ranked
        best = Cuts(np.zeros(len(open_nodes)), *np.zeros((2, len(open_nodes)), np.intp))
        if ranked.numeric.n_columns:
            best = self._numeric_search.best_cuts(frontier, level, open_nodes, parents)
        coded = None
        if ranked.coded.n_columns:
            coded = self._coded_search.best_splits(frontier, level, open_nodes, parents)
            best = self._better_of(best, Cuts(coded.gain, coded.column + ranked.first_coded, coded.rank), frontier)
        categorical = None
        if ranked.categorical.n_columns:
            sets = self._category_search.best_splits(frontier, level, open_nodes, parents, gain_scale)
            category_column = sets.column + ranked.numeric.n_columns
            best = self._better_of(best, Cuts(sets.score, category_column, best.rank), frontier)
            is_categorical = best.column == category_column
            if sets.score.any(where=is_categorical):
                categorical = sets._replace(score=np.where(is_categorical, sets.score, 0.0))
        is_split = best.gain > 0
        return _ChosenSplits(is_split, best.column, np.where(is_split, best.rank, _ABOVE_ALL_RANKS), categorical, coded)

    def _better_of(self, best: Cuts, other: Cuts, frontier: Frontier) -> Cuts:
        """Return the better of two splits of each node. In a tie, the feature that comes first in the table wins."""
        features = self._ranked.feature_of_column
        feature_order = features.take(best.column) - features.take(other.column)
        tie_break = np.where(best.gain > 0, np.copysign(frontier.tie_tolerance, feature_order), 0.0)
        is_better = (other.gain > 0) & (other.gain + tie_break > best.gain)
        return Cuts._make(np.where(is_better, new, old) for new, old in zip(other, best, strict=True))

    def _route_rows(
        self, frontier: Frontier, open_nodes: Ints, parents: Ints, chosen: _ChosenSplits
    ) -> tuple[LevelSplits, Bools]:
        """Return the record of the level's splits, and whether each row of the frontier goes right."""
        ranked = self._ranked
        sizes = frontier.sizes
        starts = frontier.starts
        cells = (chosen.column * ranked.n_rows).repeat(sizes)
        cells += frontier.rows
        ranks = ranked.ranks.ravel().take(cells)  # each row's rank, in the column that its node splits on
        past_cut = ranks - (chosen.rank.astype(np.int64) + 1).repeat(sizes)
        goes_right = past_cut >= 0
        last_left_row, first_right_row = _rows_beside_cuts(frontier, parents, past_cut)

        category_sides: Ints = np.zeros(0, np.int8)
        if chosen.categorical is not None:
            category_sides = self._route_by_category(frontier, chosen.categorical, ranks, goes_right)
        is_coded = chosen.is_split & (chosen.column >= ranked.first_coded)
        code_sides: Ints = np.zeros((0, 0), np.int8)
        sets_codes_apart = np.zeros(len(parents), bool)
        if chosen.coded is not None:
            self._route_by_code(frontier, chosen.coded, is_coded, goes_right)
            code_sides = chosen.coded.sides[:, is_coded]
            sets_codes_apart = (is_coded & chosen.coded.keeps_amounts_together).take(parents)
        n_missing = np.zeros(len(parents), np.intp)
        if self._has_missing:
            is_missing = ranks == ranked.missing_rank.take(chosen.column).astype(np.int32).repeat(sizes)
            n_missing = np.add.reduceat(is_missing, starts, dtype=np.int32).take(parents)
        n_right = np.add.reduceat(goes_right, starts, dtype=np.int32).take(parents)
        splits = LevelSplits(
            node=open_nodes.take(parents),
            column=chosen.column.take(parents),
            last_left_row=last_left_row,
            first_right_row=first_right_row,
            n_missing=n_missing,
            n_right=n_right,
            right_is_smaller=2 * n_right < sizes.take(parents),
            category_sides=category_sides,
            code_sides=code_sides,
            sets_codes_apart=sets_codes_apart,
        )
        return splits, goes_right

    def _route_by_category(self, frontier: Frontier, splits: CategorySplits, ranks: Ints, goes_right: Bools) -> Ints:
        """Overwrite `goes_right` in the nodes with a categorical split, and return `LevelSplits.category_sides`."""
        is_chosen = splits.score > 0
        n_sides = np.where(is_chosen, self._ranked.categorical.bins_per_column.take(splits.column), 0)
        first_side = starts_of(n_sides)
        sides = np.full(first_side[-1] + n_sides[-1], ABSENT, np.int8)
        entries = is_chosen.take(splits.node).nonzero()[0]
        side_indices = (first_side.take(splits.node) + splits.category).take(entries)
        sides[side_indices] = np.where(splits.goes_left.take(entries), LEFT, RIGHT)

        sizes = frontier.sizes[is_chosen]
        positions = run_positions(frontier.starts[is_chosen], sizes)
        goes_right[positions] = sides.take(first_side[is_chosen].repeat(sizes) + ranks.take(positions)) == RIGHT
        return sides

    def _route_by_code(self, frontier: Frontier, splits: CodedSplits, is_chosen: Bools, goes_right: Bools) -> None:
        """Send left the rows whose code goes there. Codes rank above every cut, so `goes_right` has them all."""
        nodes = frontier.node_of_rows()
        positions = np.flatnonzero(goes_right & is_chosen.take(nodes))
        nodes = nodes.take(positions)
        slot_ranks = self._ranked.coded.slots.ranks_by_column[splits.column.take(nodes), frontier.rows.take(positions)]
        sides = np.insert(splits.sides, 0, RIGHT, axis=0)  # the amounts among these rows stay on the right
        goes_right[positions] = sides[slot_ranks, nodes] == RIGHT

    def _next_level(
        self, frontier: Frontier, is_split: Bools, parents: Ints, splits: LevelSplits, goes_right: Bools
    ) -> Level:
        """Regroup the rows into the smaller children and then the larger. Drop the rows of nodes that are not split."""
        right_is_smaller = np.ones(len(is_split), bool)  # in a node that is not split, no row goes right
        right_is_smaller[parents] = splits.right_is_smaller
        in_smaller = goes_right == right_is_smaller.repeat(frontier.sizes)
        in_larger = ~in_smaller
        if len(parents) < len(is_split):
            in_larger &= is_split.repeat(frontier.sizes)
        rows = frontier.rows.take(np.concatenate([in_smaller.nonzero()[0], in_larger.nonzero()[0]]))
        parent_sizes = frontier.sizes.take(parents)
        smaller_sizes = np.minimum(splits.n_right, parent_sizes - splits.n_right)
        return self._level_builder.level(rows, np.concatenate([smaller_sizes, parent_sizes - smaller_sizes]))


def _rows_beside_cuts(frontier: Frontier, parents: Ints, past_cut: Ints) -> tuple[Ints, Ints]:
    """Return the row just left of each split's cut, and the row just right of it. This overwrites `past_cut`.

    `past_cut` is each row's rank minus the lowest rank that goes right. Read as unsigned, the row just right of the
    cut has the lowest value. Negative values wrap round, so the row just left of it has the highest. The row's
    number is packed into the low 32 bits, and comes out of the minimum or maximum with it.
    """
    past_cut <<= 32
    past_cut |= frontier.rows
    packed = past_cut.view(np.uint64)
    last_left = np.maximum.reduceat(packed, frontier.starts).take(parents)
    first_right = np.minimum.reduceat(packed, frontier.starts).take(parents)
    return last_left.astype(np.int32), first_right.astype(np.int32)

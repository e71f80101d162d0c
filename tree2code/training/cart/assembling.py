"""Assembles the levels that were grown into one `Tree`.

Growing keeps only what is cheap to record about each split. This step numbers the nodes, turns each cut into a
threshold, and collects each set of categories and of exceptions. It also routes the values that no training row had at
a node, such as a missing value, a special code or an unseen category. Those go to the heavier child.
"""

from functools import cache
from itertools import compress
from typing import NamedTuple

import numpy as np

from tree2code.analysis.thresholds import short_thresholds
from tree2code.ir import LEAF, Bools, Counts, Ints, Tree
from tree2code.training.cart.frontier import ABSENT, LEFT, NodeStats
from tree2code.training.cart.ranking import RankedTable
from tree2code.training.cart.runs import concatenate_fields, run_positions, starts_of
from tree2code.training.cart.settings import GrownTree


class LevelSplits(NamedTuple):
    """The splits of one level. The next level has their smaller children in this order, and then their larger ones."""

    # Per split
    node: Ints  # its position in its level
    column: Ints  # among all the ranked columns
    last_left_row: Ints  # the threshold of a numeric split lies between the values of these two rows
    first_right_row: Ints
    n_missing: Ints  # the rows that lack the feature
    n_right: Ints
    right_is_smaller: Bools
    # For each categorical split in turn: the side of each category, then of unseen, and then of missing
    category_sides: Ints
    code_sides: Ints  # (slots, splits on a coded column)
    sets_codes_apart: Bools  # per split: whether it is on a coded column, and sends all the amounts left


def assemble_tree(
    ranked: RankedTable, nodes_by_level: list[NodeStats], splits_by_level: list[LevelSplits]
) -> GrownTree:
    """Return the tree that has these levels."""
    stats = concatenate_fields(nodes_by_level)
    arrays = _SplitArrays(len(stats.sizes))
    if splits_by_level:
        splits = concatenate_fields(splits_by_level)
        splits_per_level = np.array([len(level_splits.node) for level_splits in splits_by_level])
        growth_order, split_nodes = _number_nodes(splits, splits_per_level)
        stats = NodeStats._make(array.take(growth_order, -1) for array in stats)
        arrays.set_splits(ranked, splits, split_nodes, stats)
    tree = Tree(
        feature=arrays.feature,
        threshold=arrays.threshold,
        left=arrays.left,
        right=arrays.right,
        missing_left=arrays.missing_left,
        unseen_left=arrays.unseen_left,
        value=stats.value.T,
        left_categories=arrays.left_categories,
        counts=Counts(stats.sizes, np.ascontiguousarray(stats.totals.T), arrays.n_missing),
        exceptions=arrays.exceptions,
    )
    return GrownTree(tree, stats.impurity, stats.weight)


def _number_nodes(splits: LevelSplits, splits_per_level: Ints) -> tuple[Ints, Ints]:
    """Number the nodes so that the k-th split has the left child 2k + 1 and the right child 2k + 2.

    Return each node's position in the order of growth, level after level, and the node of each split.
    """
    n_nodes = 2 * len(splits.node) + 1
    level_starts = starts_of(np.append(1, 2 * splits_per_level))
    smaller_children = run_positions(level_starts[1:], splits_per_level)
    larger_children = smaller_children + splits_per_level.repeat(splits_per_level)

    left_children = np.arange(1, n_nodes, 2)
    node_numbers, growth_order = np.zeros((2, n_nodes), np.intp)
    node_numbers[smaller_children] = left_children + splits.right_is_smaller
    node_numbers[larger_children] = left_children + ~splits.right_is_smaller
    growth_order[node_numbers] = np.arange(n_nodes)
    return growth_order, node_numbers[splits.node + level_starts[:-1].repeat(splits_per_level)]


class _SplitArrays:
    """The arrays of a `Tree` that describe its splits, while they are being filled. Every node starts as a leaf."""

    def __init__(self, n_nodes: int) -> None:
        self.feature, self.left, self.right = np.full((3, n_nodes), LEAF)
        self.missing_left, self.unseen_left = np.zeros((2, n_nodes), bool)
        self.threshold = np.zeros(n_nodes)
        self.n_missing = np.zeros(n_nodes, np.int64)
        self.left_categories: dict[int, frozenset[int]] = {}
        self.exceptions: dict[int, frozenset[float]] = {}

    def set_splits(self, ranked: RankedTable, splits: LevelSplits, split_nodes: Ints, stats: NodeStats) -> None:
        self.left[split_nodes] = np.arange(1, len(self.left), 2)
        self.right[split_nodes] = np.arange(2, len(self.right), 2)
        self.feature[split_nodes] = ranked.feature_of_column[splits.column]
        self.n_missing[split_nodes] = splits.n_missing
        left_is_heavier = stats.weight[self.left[split_nodes]] > stats.weight[self.right[split_nodes]]
        self._set_thresholds(ranked, splits, split_nodes, left_is_heavier)
        self._set_categories(ranked, splits, split_nodes, left_is_heavier)
        self._set_codes(ranked, splits, split_nodes, left_is_heavier)

    def _set_thresholds(
        self, ranked: RankedTable, splits: LevelSplits, split_nodes: Ints, left_is_heavier: Bools
    ) -> None:
        numeric = (splits.column < ranked.numeric.n_columns).nonzero()[0]
        columns = splits.column[numeric]
        nodes = split_nodes[numeric]
        low = ranked.cell_values(columns, splits.last_left_row[numeric])
        high = ranked.cell_values(columns, splits.first_right_row[numeric])
        # A cut with missing on one side of it separates the missing values from all the others.
        tests_presence = np.isnan(low) | np.isnan(high)
        self.threshold[nodes] = np.where(tests_presence, np.inf, short_thresholds(low, high))
        missing_went_left = ranked.missing_first[columns] & ~tests_presence
        self.missing_left[nodes] = np.where(self.n_missing[nodes] > 0, missing_went_left, left_is_heavier[numeric])
        # A threshold of infinity sends the present values left. Where they were grown on the right, swap the children.
        swapped = nodes[np.isnan(low)]
        self.left[swapped], self.right[swapped] = self.right[swapped], self.left[swapped]

    def _set_categories(
        self, ranked: RankedTable, splits: LevelSplits, split_nodes: Ints, left_is_heavier: Bools
    ) -> None:
        categorical = np.flatnonzero((splits.column >= ranked.numeric.n_columns) & (splits.column < ranked.first_coded))
        nodes = split_nodes[categorical]
        left_is_heavier = left_is_heavier[categorical]
        n_sides = ranked.categorical.bins_per_column[splits.column[categorical] - ranked.numeric.n_columns]
        sides = splits.category_sides
        goes_left = (sides == LEFT) | ((sides == ABSENT) & left_is_heavier.repeat(n_sides))
        ends = n_sides.cumsum()  # the last two sides of each split are for unseen and for missing
        self.missing_left[nodes] = goes_left[ends - 1]
        self.unseen_left[nodes] = left_is_heavier
        category_sets = _flagged_sets(goes_left, ends - n_sides, ends - 2)
        self.left_categories = dict(zip(nodes.tolist(), category_sets, strict=True))

    def _set_codes(self, ranked: RankedTable, splits: LevelSplits, split_nodes: Ints, left_is_heavier: Bools) -> None:
        coded = np.flatnonzero(splits.column >= ranked.first_coded)
        columns = splits.column[coded]
        low = ranked.cell_values(columns, splits.last_left_row[coded])
        high = ranked.cell_values(columns, splits.first_right_row[coded])
        thresholds = np.where(splits.sets_codes_apart[coded], np.inf, short_thresholds(low, high))
        self.threshold[split_nodes[coded]] = thresholds

        for column in np.unique(columns).tolist():
            on_column = columns == column
            nodes = split_nodes[coded[on_column]]
            codes = ranked.features[ranked.feature_of_column[column]].special_codes
            sides = _sides_of_codes(
                codes, ranked.coded.codes[column - ranked.first_coded], splits.code_sides[:, on_column]
            )
            goes_left = (sides == LEFT) | ((sides == ABSENT) & left_is_heavier[coded[on_column]])
            self.missing_left[nodes] = goes_left[-1]
            is_exception = goes_left[:-1] != np.less_equal.outer(codes, thresholds[on_column])
            for node, flags in zip(nodes.tolist(), is_exception.T.tolist(), strict=True):
                self.exceptions[node] = frozenset(compress(codes, flags))


def _sides_of_codes(codes: tuple[float, ...], slot_codes: tuple[float, ...], slot_sides: Ints) -> Ints:
    """Turn the sides of a column's slots into those of each of its input's codes, and then of missing."""
    sides = np.full((len(codes) + 1, slot_sides.shape[1]), ABSENT)
    for slot, code in enumerate(slot_codes):
        sides[-1 if np.isnan(code) else codes.index(code)] = slot_sides[slot]
    return sides


def _flagged_sets(flags: Bools, starts: Ints, ends: Ints) -> list[frozenset[int]]:
    """Return, for each range of the flags, the positions within the range that are flagged."""

    @cache  # a deep tree makes the same few sets over and over
    def flagged_positions(pattern: bytes) -> frozenset[int]:
        return frozenset(np.frombuffer(pattern, bool).nonzero()[0].tolist())

    patterns = flags.tobytes()
    return [flagged_positions(patterns[start:end]) for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]

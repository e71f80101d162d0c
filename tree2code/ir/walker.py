"""The reference prediction, which every generated file is verified against.

Rows walk down the trees together, one level in each step, so Python loops over depth and never over rows. Each
pair of a tree and a row is a *lane*, which holds the node that the row has reached. A leaf is its own child, so a
lane that finishes early stays where it is while the others go on.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tree2code.ir.arrays import Bools, Floats, Ints
from tree2code.ir.features import Feature
from tree2code.ir.tree import LEAF, Tree

_MAX_LANES = 8192  # the arrays for this many stay in the processor's cache
# A deep walk looks for finished lanes every few levels, and drops them if under this share are still walking.
_LEVELS_BETWEEN_DROPS = 4
_WALKING_SHARE_TO_DROP = 0.75
_NOT_CATEGORICAL = -1


class _Block(NamedTuple):
    """Some consecutive rows, prepared for the splits to test."""

    rows: slice
    values: Floats
    has_missing: bool


class Walker:
    """Finds the leaves that encoded rows reach. It holds the nodes of all the trees in one set of arrays."""

    def __init__(self, features: Sequence[Feature], trees: Sequence[Tree]) -> None:
        self._trees = trees
        self._roots = np.cumsum([0, *map(len, trees)])[:-1]
        self._depths = [int(tree.depths.max()) for tree in trees]

        node_features = np.concatenate([tree.feature for tree in trees]).astype(np.intp)
        self._is_leaf = node_features == LEAF
        self._feature = np.maximum(node_features, 0)  # a leaf tests any feature, since both its children are itself
        self._threshold = np.concatenate([tree.threshold for tree in trees])
        self._missing_right = ~np.concatenate([tree.missing_left for tree in trees])
        used_features = np.unique(node_features[~self._is_leaf])
        self._to_prepare = [(index, features[index]) for index in used_features if features[index].needs_preparing]

        children = np.concatenate(
            [np.column_stack([tree.left, tree.right]) + root for tree, root in zip(trees, self._roots, strict=True)]
        )
        children[self._is_leaf] = np.flatnonzero(self._is_leaf)[:, None]
        self._children = children.ravel()  # a node's left child is at 2 * node, and its right child follows
        self._table_starts, self._category_goes_right = self._tabulate_categories(features)

        # For each special code, whether it is an exception at each node
        self._is_exception: dict[float, Bools] = defaultdict(np.zeros(len(node_features), bool).copy)
        for tree, root in zip(trees, self._roots, strict=True):
            for node, codes in tree.exceptions.items():
                for code in codes:
                    self._is_exception[code][root + node] = True

    def _tabulate_categories(self, features: Sequence[Feature]) -> tuple[Ints, Bools]:
        """Return where each categorical split's table starts, and all the tables laid end to end.

        A table says whether each category goes right. Splits with equal tables share one.
        """
        table_starts = np.full(len(self._feature), _NOT_CATEGORICAL)
        start_of_table: dict[bytes, int] = {}
        tables = [np.zeros(0, bool)]
        total_size = 0
        for tree, root in zip(self._trees, self._roots, strict=True):
            for node in tree.left_categories:
                goes_right = ~tree.category_sides(node, features)
                key = goes_right.tobytes()
                if key not in start_of_table:
                    start_of_table[key] = total_size
                    tables.append(goes_right)
                    total_size += len(goes_right)
                table_starts[root + node] = start_of_table[key]
        return table_starts, np.concatenate(tables)

    def leaves(self, encoded: Floats, tree_index: int = 0) -> Ints:
        """Return the leaf that each row reaches in one tree."""
        leaves = np.empty(len(encoded), np.intp)
        for block in self._blocks(encoded):
            leaves[block.rows] = self._walk(block, range(tree_index, tree_index + 1))[0]
        return leaves - int(self._roots[tree_index])

    def sums(self, encoded: Floats, base: Sequence[float]) -> Floats:
        """Return the base plus the values of the leaves that each row reaches, added in the order of the trees."""
        sums = np.tile(np.array(base, np.float64), (len(encoded), 1))
        for rows, scores, values in self.leaf_values(encoded):
            sums[rows, scores] += values
        return sums

    def leaf_values(self, encoded: Floats) -> Iterator[tuple[slice, slice, Floats]]:
        """Yield what each tree adds to each block of rows: the rows, the raw scores that it adds to, and the values."""
        for rows, tree_index, leaves in self.all_leaves(encoded):
            tree = self._trees[tree_index]
            yield rows, slice(tree.first_score, tree.first_score + tree.width), tree.value.take(leaves, axis=0)

    def all_leaves(self, encoded: Floats) -> Iterator[tuple[slice, int, Ints]]:
        """Yield, for each block of rows and each tree in order, the rows, the tree's index and the leaves."""
        n_trees = len(self._trees)
        for block in self._blocks(encoded):
            trees_at_once = max(1, _MAX_LANES // len(block.values))
            for first in range(0, n_trees, trees_at_once):
                tree_indices = range(first, min(first + trees_at_once, n_trees))
                for tree_index, leaves in zip(tree_indices, self._walk(block, tree_indices), strict=True):
                    yield block.rows, tree_index, leaves - self._roots[tree_index]

    def goes_right(self, encoded: Floats, tree_index: int, splits: Ints) -> Bools:
        """Return whether each row would go right at each of some splits of one tree, as (splits, rows)."""
        nodes = splits + self._roots[tree_index]
        answers = np.empty((len(nodes), len(encoded)), bool)
        for block in self._blocks(encoded):
            values = block.values.T[self._feature[nodes]]
            lanes = self._goes_right(nodes.repeat(values.shape[1]), values.ravel(), block.has_missing)
            answers[:, block.rows] = lanes.reshape(values.shape)
        return answers

    def _blocks(self, encoded: Floats) -> Iterator[_Block]:
        for start in range(0, len(encoded), _MAX_LANES):
            rows = slice(start, start + _MAX_LANES)
            values = encoded[rows].copy() if self._to_prepare else np.ascontiguousarray(encoded[rows])
            for feature_index, feature in self._to_prepare:
                values[:, feature_index] = feature.prepare(values[:, feature_index])
            yield _Block(rows, values, bool(np.isnan(values.min())))

    def _walk(self, block: _Block, tree_indices: range) -> Ints:
        """Return the leaf that each row of the block reaches in each of these trees, as (trees, rows)."""
        n_rows, n_features = block.values.shape
        cells = block.values.ravel()
        trees = slice(tree_indices.start, tree_indices.stop)
        leaves = np.repeat(self._roots[trees], n_rows)
        # For the lanes that are still walking: their numbers, their nodes, and where their rows start in `cells`
        lanes = np.arange(len(leaves))
        nodes = leaves
        row_starts = np.tile(np.arange(0, cells.size, n_features), len(tree_indices))

        depth = max(self._depths[trees])
        for level in range(1, depth + 1):
            values = cells.take(self._feature.take(nodes) + row_starts)
            nodes = self._children.take(2 * nodes + self._goes_right(nodes, values, block.has_missing))
            if level % _LEVELS_BETWEEN_DROPS == 0 and level + 2 < depth:  # near the bottom, a drop would not pay
                walking = np.flatnonzero(~self._is_leaf.take(nodes))
                if len(walking) < _WALKING_SHARE_TO_DROP * len(nodes):
                    leaves[lanes] = nodes
                    lanes, nodes, row_starts = lanes[walking], nodes[walking], row_starts[walking]
                if not len(walking):
                    break
        leaves[lanes] = nodes
        return leaves.reshape(len(tree_indices), n_rows)

    def _goes_right(self, nodes: Ints, values: Floats, has_missing: bool) -> Bools:
        """Return whether each value goes right at its node."""
        goes_right: Bools = values > self._threshold.take(nodes)
        for code, is_exception in self._is_exception.items():
            goes_right ^= (values == code) & is_exception.take(nodes)
        if len(self._category_goes_right):
            table_starts = self._table_starts.take(nodes)
            is_category = table_starts != _NOT_CATEGORICAL
            if has_missing:
                is_category &= ~np.isnan(values)
            lanes = np.flatnonzero(is_category)
            entries = table_starts.take(lanes) + values.take(lanes).astype(np.intp)
            goes_right[lanes] = self._category_goes_right.take(entries)
        if has_missing:
            goes_right |= np.isnan(values) & self._missing_right.take(nodes)
        return goes_right

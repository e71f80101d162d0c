"""One tree, as parallel read-only arrays. Node 0 is the root, and children follow their parents."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.errors import Tree2CodeError
from tree2code.ir.arrays import Bools, Floats, Ints, read_only
from tree2code.ir.features import Feature
from tree2code.ir.limits import check_limit

LEAF = -1  # a leaf's feature and children

NODE_ARRAYS = {
    "feature": np.int32,
    "threshold": np.float64,
    "left": np.int32,
    "right": np.int32,
    "missing_left": np.bool_,
    "unseen_left": np.bool_,
    "value": np.float64,
}


@dataclass(frozen=True, eq=False)
class Counts:
    """How many rows of one table reached each node. They are never weighted."""

    rows: Ints
    totals: Floats | None = None  # a column of rows per class, or one column: the sum of the target
    missing: Ints | None = None  # rows that lacked the input which the node tests


@dataclass(frozen=True, eq=False)
class Tree:
    """A binary decision tree, with an entry for each node in every array.

    A row goes left when `x <= threshold`, or when its category is in `left_categories`.
    A missing value follows `missing_left`, and an unseen category `unseen_left`.
    A special code among a split's `exceptions` goes the other way than the threshold would send it.
    A threshold of +inf sends every amount left, and so sets only missing values and exceptions apart.
    """

    feature: Ints
    threshold: Floats  # 0 at leaves and categorical splits
    left: Ints
    right: Ints
    missing_left: Bools
    unseen_left: Bools
    value: Floats  # (nodes, width): what a leaf adds to the raw scores from `first_score` on
    left_categories: Mapping[int, frozenset[int]] = field(default_factory=dict)  # node: positions
    first_score: int = 0
    counts: Counts | None = None  # of the rows that it was grown or measured on
    holdout: Counts | None = None
    exceptions: Mapping[int, frozenset[float]] = field(default_factory=dict)  # node: special codes

    def __post_init__(self) -> None:
        for name, dtype in NODE_ARRAYS.items():
            object.__setattr__(self, name, read_only(getattr(self, name), dtype))
        # Generated code must not depend on the order in which the splits were listed.
        object.__setattr__(self, "left_categories", dict(sorted(self.left_categories.items())))
        exceptions = {node: frozenset(map(float, codes)) for node, codes in sorted(self.exceptions.items()) if codes}
        object.__setattr__(self, "exceptions", exceptions)
        if fault := self._fault():
            raise Tree2CodeError(f"A tree {fault}.")
        check_limit("A tree", int(self.depths.max()), "levels of depth")

    def _fault(self) -> str | None:
        """Return what is wrong with the tree, as the end of a sentence, or None."""
        if not self._has_equal_lengths():
            return "has arrays of different lengths"
        if not self.value.size:
            return "is empty"
        if not self._is_one_tree():
            return "has nodes that form a cycle, or that do not hang from the root"
        if np.isnan(self.threshold).any() or not np.isfinite(self.value).all():
            return "has a threshold or a value that is not a number"
        if self.exceptions and not self._has_valid_exceptions():
            return "has exceptions that are not finite numbers, or that belong to no threshold"
        return None

    def _has_valid_exceptions(self) -> bool:
        numeric_splits = set(self.splits.tolist()) - self.left_categories.keys()
        codes = [code for node_codes in self.exceptions.values() for code in node_codes]
        return self.exceptions.keys() <= numeric_splits and bool(np.isfinite(codes).all())

    def _has_equal_lengths(self) -> bool:
        vectors = [getattr(self, name) for name in NODE_ARRAYS if name != "value"]
        matrices = [self.value]
        for counts in filter(None, (self.counts, self.holdout)):
            vectors += [array for array in (counts.rows, counts.missing) if array is not None]
            if counts.totals is not None:
                matrices.append(counts.totals)
        size = self.feature.size
        vectors_fit = all(vector.shape == (size,) for vector in vectors)
        return vectors_fit and all(matrix.ndim == 2 and len(matrix) == size for matrix in matrices)

    def _is_one_tree(self) -> bool:
        """Return whether every node but the root is the child of exactly one split, which comes before it."""
        splits, leaves = self.splits, self.leaves
        children = np.concatenate([self.left[splits], self.right[splits]])
        return bool(
            (self.feature[splits] >= 0).all()
            and (self.left[leaves] == LEAF).all()
            and (self.right[leaves] == LEAF).all()
            and (children > np.tile(splits, 2)).all()
            and np.array_equal(np.sort(children), np.arange(1, len(self)))
        )

    @classmethod
    def constant(cls, value: Floats, first_score: int = 0) -> "Tree":
        """Return a tree that is a single leaf."""
        leaf, false = np.array([LEAF]), np.array([False])
        return cls(leaf, np.zeros(1), leaf, leaf, false, false, np.reshape(value, (1, -1)), first_score=first_score)

    def __len__(self) -> int:
        return len(self.feature)

    @property
    def width(self) -> int:
        """The number of values that a leaf holds."""
        return int(self.value.shape[1])

    @property
    def leaves(self) -> Ints:
        """The nodes that are leaves, in the order of their numbers."""
        return np.flatnonzero(self.feature == LEAF)

    @property
    def splits(self) -> Ints:
        """The nodes that are splits, each before its children."""
        return np.flatnonzero(self.feature != LEAF)

    def category_sides(self, node: int, features: Sequence[Feature]) -> Bools:
        """Return whether each category goes left at a split, and then whether unseen and missing do."""
        left = np.zeros(len(features[self.feature[node]].categories) + 2, bool)
        left[list(self.left_categories[node])] = True
        left[-2:] = self.unseen_left[node], self.missing_left[node]
        return left

    def levels(self) -> Iterator[Ints]:
        """Yield the nodes at each depth, from the root down, each level from left to right."""
        nodes = np.zeros(1, np.intp)
        while len(nodes):
            yield nodes
            splits = nodes[self.feature[nodes] != LEAF]
            nodes = np.column_stack([self.left[splits], self.right[splits]]).ravel()

    @cached_property
    def depths(self) -> Ints:
        """The depth of each node. The root's is 0."""
        depths = np.zeros(len(self), np.int32)
        for depth, nodes in enumerate(self.levels()):
            depths[nodes] = depth
        return depths

    def sum_below(self, leaf_values: NDArray[Any]) -> NDArray[Any]:
        """Return, for each node, the sum over its leaves. `leaf_values` has an entry or a row per node."""
        sums = leaf_values.copy()
        for nodes in reversed(list(self.levels())):
            splits = nodes[self.feature[nodes] != LEAF]
            sums[splits] = sums[self.left[splits]] + sums[self.right[splits]]
        return sums

    def settled(self, leaf_values: Mapping[int, Any]) -> dict[int, Any]:
        """Return the leaves' answers, and the answer of each split whose leaves all agree."""
        answers = dict(leaf_values)
        left, right = self.left.tolist(), self.right.tolist()
        for node in reversed(self.splits.tolist()):
            if left[node] in answers and right[node] in answers and answers[left[node]] == answers[right[node]]:
                answers[node] = answers[left[node]]
        return answers

    def leaves_in_order(self) -> Ints:
        """Return the leaves from left to right."""
        below = self.sum_below(np.ones(len(self)))  # how many leaves each node has under it
        before = np.zeros(len(self))  # and how many lie to its left
        for nodes in self.levels():
            splits = nodes[self.feature[nodes] != LEAF]
            before[self.left[splits]] = before[splits]
            before[self.right[splits]] = before[splits] + below[self.left[splits]]
        return self.leaves[np.argsort(before[self.leaves])]


def parent_nodes(tree: Tree) -> Ints:
    """Return the parent of each node. The root is its own parent."""
    parent = np.zeros(len(tree), np.intp)
    splits = tree.splits
    parent[tree.left[splits]] = splits
    parent[tree.right[splits]] = splits
    return parent

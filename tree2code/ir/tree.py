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
    """The rows of one table that reached each node. Never weighted."""

    rows: Ints
    totals: Floats | None = None  # a column of rows per class, or one column: the sum of the target
    missing: Ints | None = None  # rows that lacked the input which the node tests


@dataclass(frozen=True, eq=False)
class Tree:
    """A row goes left when `x <= threshold`, or when its category is in `left_categories`.

    A missing value follows `missing_left`, and an unseen category `unseen_left`.
    A threshold of +inf asks only whether the value is present.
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
    counts: Counts | None = None
    holdout: Counts | None = None

    def __post_init__(self) -> None:
        for name, dtype in NODE_ARRAYS.items():
            object.__setattr__(self, name, read_only(getattr(self, name), dtype))
        # Generated code must not depend on the order in which the splits were listed.
        object.__setattr__(self, "left_categories", dict(sorted(self.left_categories.items())))
        if fault := self._fault():
            raise Tree2CodeError(f"A tree {fault}.")
        check_limit("A tree", int(self.depths.max()), "levels of depth")

    def _fault(self) -> str | None:
        size = self.feature.size
        flat = [getattr(self, name) for name in NODE_ARRAYS if name != "value"]
        tables = [self.value]
        for counts in filter(None, (self.counts, self.holdout)):
            flat += [array for array in (counts.rows, counts.missing) if array is not None]
            tables += [] if counts.totals is None else [counts.totals]
        if any(a.shape != (size,) for a in flat) or any(t.ndim != 2 or len(t) != size for t in tables):
            return "has arrays of different lengths"
        if not self.value.size:
            return "is empty"
        splits, leaves = self.splits, self.leaves
        children = np.concatenate([self.left[splits], self.right[splits]])
        if (
            (self.feature[splits] < 0).any()
            or (self.left[leaves] != LEAF).any()
            or (self.right[leaves] != LEAF).any()
            or (children <= np.tile(splits, 2)).any()
            or not np.array_equal(np.sort(children), np.arange(1, size))
        ):
            return "has nodes that form a cycle, or that do not hang from the root"
        if np.isnan(self.threshold).any() or not np.isfinite(self.value).all():
            return "has a threshold or a value that is not a number"
        return None

    @classmethod
    def constant(cls, value: Floats, first_score: int = 0) -> "Tree":
        none, no = np.array([LEAF]), np.array([False])
        return cls(none, np.zeros(1), none, none, no, no, np.reshape(value, (1, -1)), first_score=first_score)

    def __len__(self) -> int:
        return len(self.feature)

    @property
    def width(self) -> int:
        return int(self.value.shape[1])

    @property
    def leaves(self) -> Ints:
        return np.flatnonzero(self.feature == LEAF)

    @property
    def splits(self) -> Ints:
        return np.flatnonzero(self.feature != LEAF)

    def category_sides(self, node: int, features: Sequence[Feature]) -> Bools:
        """Whether each category goes left at a split, and then whether unseen and missing do."""
        left = np.zeros(len(features[self.feature[node]].categories) + 2, bool)
        left[list(self.left_categories[node])] = True
        left[-2:] = self.unseen_left[node], self.missing_left[node]
        return left

    def levels(self) -> Iterator[Ints]:
        """The nodes at each depth, from the root down, each level from left to right."""
        nodes = np.zeros(1, np.intp)
        while len(nodes):
            yield nodes
            splits = nodes[self.feature[nodes] != LEAF]
            nodes = np.column_stack([self.left[splits], self.right[splits]]).ravel()

    @cached_property
    def depths(self) -> Ints:
        depths = np.zeros(len(self), np.int32)
        for depth, nodes in enumerate(self.levels()):
            depths[nodes] = depth
        return depths

    def sum_below(self, at_leaves: NDArray[Any]) -> NDArray[Any]:
        """For each node, the sum over its leaves. `at_leaves` has an entry or a row per node."""
        sums = at_leaves.copy()
        for nodes in reversed(list(self.levels())):
            splits = nodes[self.feature[nodes] != LEAF]
            sums[splits] = sums[self.left[splits]] + sums[self.right[splits]]
        return sums

    def settled(self, at_leaves: Mapping[int, Any]) -> dict[int, Any]:
        """The leaves' answers, and the answer of each split whose leaves all agree."""
        answers, left, right = dict(at_leaves), self.left.tolist(), self.right.tolist()
        for node in reversed(self.splits.tolist()):
            if left[node] in answers and right[node] in answers and answers[left[node]] == answers[right[node]]:
                answers[node] = answers[left[node]]
        return answers

    def leaves_in_order(self) -> Ints:
        """The leaves from left to right."""
        below = self.sum_below(np.ones(len(self)))
        before = np.zeros(len(self))
        for nodes in self.levels():
            splits = nodes[self.feature[nodes] != LEAF]
            before[self.left[splits]] = before[splits]
            before[self.right[splits]] = before[splits] + below[self.left[splits]]
        return self.leaves[np.argsort(before[self.leaves])]

"""Building a Tree: one node at a time with TreeBuilder, or from another program's arrays with `build_tree`.

A TreeBuilder works from the root down. Each node is added at an open place: first at the root, and then on either
side of a split.

    builder = TreeBuilder()
    left, right = builder.add_split(ROOT, feature_index=0, goes_left=Interval(at_most=42.95, missing=False))
    builder.add_leaf(left, [0.1])
    builder.add_leaf(right, [0.6])
    tree = builder.build()

Its nodes are numbered in the order in which they are added.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tree2code.errors import Tree2CodeError
from tree2code.ir.arrays import Ints
from tree2code.ir.regions import Condition, Members
from tree2code.ir.tree import LEAF, Counts, Tree


class Place(NamedTuple):
    """Where a node goes: on one side of its parent. The root has no parent."""

    parent: int | None
    is_left: bool


ROOT = Place(None, True)


class TreeBuilder:
    """Collects the nodes of one tree. `width` is the number of values that a leaf holds."""

    def __init__(self, width: int = 1) -> None:
        self._zeros = (0.0,) * width
        self._feature: list[int] = []
        self._threshold: list[float] = []
        self._left: list[int] = []
        self._right: list[int] = []
        self._missing_left: list[bool] = []
        self._unseen_left: list[bool] = []
        self._value: list[Sequence[float]] = []
        self._left_categories: dict[int, frozenset[int]] = {}
        self._exceptions: dict[int, frozenset[float]] = {}

    def __len__(self) -> int:
        return len(self._feature)

    def add_leaf(self, place: Place, value: Sequence[float]) -> int:
        """Add a leaf, and return its node."""
        node = len(self)
        if place.parent is not None:
            children = self._left if place.is_left else self._right
            children[place.parent] = node
        self._feature.append(LEAF)
        self._threshold.append(0.0)
        self._left.append(LEAF)
        self._right.append(LEAF)
        self._missing_left.append(False)
        self._unseen_left.append(False)
        self._value.append(value)
        return node

    def add_split(
        self, place: Place, feature_index: int, goes_left: Condition, value: Sequence[float] | None = None
    ) -> tuple[Place, Place]:
        """Add a split, and return the places of its left and right child.

        A split has one threshold, so `goes_left` may have no lower bound.
        """
        node = self.add_leaf(place, self._zeros if value is None else value)
        self._feature[node] = feature_index
        self._missing_left[node] = goes_left.missing
        if isinstance(goes_left, Members):
            self._left_categories[node] = goes_left.positions
            self._unseen_left[node] = goes_left.unseen
        else:
            assert goes_left.above is None
            self._threshold[node] = goes_left.at_most
            self._exceptions[node] = goes_left.exceptions
        return Place(node, True), Place(node, False)

    def build(self, first_score: int = 0) -> Tree:
        """Return the tree. It is refused if a place was left open."""
        return Tree(
            feature=np.array(self._feature),
            threshold=np.array(self._threshold),
            left=np.array(self._left),
            right=np.array(self._right),
            missing_left=np.array(self._missing_left),
            unseen_left=np.array(self._unseen_left),
            value=np.array(self._value),
            left_categories=self._left_categories,
            first_score=first_score,
            exceptions=self._exceptions,
        )


def build_tree(
    feature: ArrayLike,
    threshold: ArrayLike,
    left: ArrayLike,
    right: ArrayLike,
    missing_left: ArrayLike,
    value: ArrayLike,
    *,
    sets: Mapping[int, tuple[frozenset[int], bool]] | None = None,
    first_score: int = 0,
    counts: Counts | None = None,
    exceptions: Mapping[int, frozenset[float]] | None = None,
) -> Tree:
    """Return a tree, given arrays with an entry for each node. A negative left child marks a leaf.

    The root comes first, and the other nodes in any order. They are numbered afresh, level by level, and those that do
    not hang from the root are dropped. `sets` has, for each categorical split, the positions of the categories that go
    left, and whether unseen ones do.
    """
    children = np.column_stack([np.asarray(left, np.intp), np.asarray(right, np.intp)])
    old_nodes = _breadth_first_order(children)
    is_split = children[old_nodes, 0] >= 0
    new_left = np.where(is_split, 2 * is_split.cumsum() - 1, LEAF)  # the kth split has the children 2k - 1 and 2k
    thresholds = np.where(is_split, np.asarray(threshold, np.float64)[old_nodes], 0.0)
    unseen_left = np.zeros(len(old_nodes), bool)
    left_categories = {}
    if sets:
        for node, old_node in enumerate(old_nodes.tolist()):
            if old_node in sets and is_split[node]:
                left_categories[node], unseen_left[node] = sets[old_node]
                thresholds[node] = 0.0
    new_exceptions = {}
    if exceptions:
        for node, old_node in enumerate(old_nodes.tolist()):
            if old_node in exceptions and is_split[node]:
                new_exceptions[node] = exceptions[old_node]
    if counts:
        counts = Counts(counts.rows[old_nodes], None if counts.totals is None else counts.totals[old_nodes])
    return Tree(
        feature=np.where(is_split, np.asarray(feature, np.intp)[old_nodes], LEAF),
        threshold=thresholds,
        left=new_left,
        right=new_left + is_split,
        missing_left=np.asarray(missing_left, bool)[old_nodes] & is_split,
        unseen_left=unseen_left,
        value=np.asarray(value, np.float64).reshape(len(children), -1)[old_nodes],
        left_categories=left_categories,
        first_score=first_score,
        counts=counts,
        exceptions=new_exceptions,
    )


def _breadth_first_order(children: Ints) -> Ints:
    """Return the nodes that hang from the root, level by level. `children` has a row of left and right per node."""
    levels = [np.zeros(1, np.intp)]
    n_nodes = 1
    while len(levels[-1]):
        pairs = children[levels[-1]]
        next_level = pairs[pairs[:, 0] >= 0].ravel()
        levels.append(next_level)
        n_nodes += len(next_level)
        if n_nodes > len(children) or (next_level <= 0).any():
            raise Tree2CodeError("A tree has nodes that form a cycle.")
    return np.concatenate(levels)

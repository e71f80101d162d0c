"""Builds a tree from the root down, one node at a time.

Each node is added at an open place: first at the root, and then on either side of a split.

    builder = TreeBuilder()
    left, right = builder.add_split(ROOT, feature_index=0, goes_left=Interval(at_most=42.95, missing=False))
    builder.add_leaf(left, [0.1])
    builder.add_leaf(right, [0.6])
    tree = builder.build()

Nodes are numbered in the order in which they are added.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tree2code.ir.regions import Condition, Members
from tree2code.ir.tree import LEAF, Tree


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
        )

"""Drops the splits of a tree that make no difference to its answer.

A split can go when one of its children, given the other child's rows, would answer them as the other does. That
child then takes its place. The one rule covers three cases:

    equal sides             a side that no row takes        a test that the next one repeats

    if a > 1:               if a > 5:                       if a > 5:
        if b: X else: Y         if a > 1: X else: Y             X
    else:                   else:                           elif a > 1:
        if b: X else: Y         Z                               X
                                                            else:
                                                                Y

    if b: X else: Y         if a > 5: X else: Z             if a > 1: X else: Y

Splits are tried from the leaves up, so that a subtree is at its simplest before it is compared with its sibling.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Generic, TypeVar

from tree2code.ir import LEAF, Counts, Feature, Tree
from tree2code.ir.builder import ROOT, TreeBuilder
from tree2code.ir.regions import Condition, Region, admits_a_value, anything, regions

_Answer = TypeVar("_Answer", bound=Hashable)


def simplify(
    features: Sequence[Feature], tree: Tree, leaf_answers: Mapping[int, _Answer]
) -> tuple[Tree, tuple[_Answer, ...]]:
    """Return a tree without needless splits that gives every row the same answer, and its distinct answers.

    The value of each new leaf is a position among those answers.
    """
    simplifier = _Simplifier(features, tree, leaf_answers)
    simplifier.drop_needless_splits()
    return simplifier.build()


class _Simplifier(Generic[_Answer]):
    def __init__(self, features: Sequence[Feature], tree: Tree, leaf_answers: Mapping[int, _Answer]) -> None:
        self._features, self._tree, self._answers = features, tree, leaf_answers
        self._tested: list[int] = tree.feature.tolist()
        self._left: list[int] = tree.left.tolist()
        self._right: list[int] = tree.right.tolist()
        self._any_value = {index: anything(features[index]) for index in set(self._tested) - {LEAF}}
        self._stand_in = list(range(len(tree)))  # the node that takes each node's place
        self._height = [0] * len(tree)

    def drop_needless_splits(self) -> None:
        node_regions = dict(regions(self._features, self._tree))
        for node in reversed(self._tree.splits.tolist()):
            left, right = self._children(node)
            if self._agree(left, right, node_regions[self._right[node]]):
                self._stand_in[node] = left
            elif self._agree(left, right, node_regions[self._left[node]]):
                self._stand_in[node] = right
            else:
                self._height[node] = 1 + max(self._height[left], self._height[right])

    def build(self) -> tuple[Tree, tuple[_Answer, ...]]:
        builder = TreeBuilder()
        positions: dict[_Answer, int] = {}
        replaced: list[int] = []  # for each new node, the old node whose place it has
        pending = [(0, ROOT)]
        while pending:
            old_node, place = pending.pop()
            replaced.append(old_node)
            node = self._stand_in[old_node]
            index = self._tested[node]
            if index == LEAF:
                builder.add_leaf(place, [positions.setdefault(self._answers[node], len(positions))])
            else:
                goes_left, _ = self._any_value[index].split(self._tree, node)
                left, right = builder.add_split(place, index, goes_left)
                pending += [(self._right[node], right), (self._left[node], left)]
        tree = builder.build()
        if self._tree.counts:  # they need only be near enough to put the commoner side first
            tree = replace(tree, counts=Counts(self._tree.counts.rows[replaced]))
        return tree, tuple(positions)

    def _children(self, node: int) -> tuple[int, int]:
        return self._stand_in[self._left[node]], self._stand_in[self._right[node]]

    def _agree(self, first: int, second: int, region: Region) -> bool:
        """Return whether two subtrees give the same answer to every row of a region."""
        if not all(self._admits_a_row(index, condition) for index, condition in region.items()):
            return True
        pending = [(first, second, region)]
        while pending:
            node, other, part = pending.pop()
            if self._tested[node] == LEAF:
                node, other = other, node
            if self._tested[node] == LEAF:
                if self._answers[node] != self._answers[other]:
                    return False
                continue
            index = self._tested[node]
            sides = part.get(index, self._any_value[index]).split(self._tree, node)
            branches: list[tuple[int, Condition]] = list(zip(self._children(node), sides, strict=True))
            # The shorter subtree is taken first, to meet a difference early.
            for child, side in sorted(branches, key=lambda branch: -self._height[branch[0]]):
                if self._admits_a_row(index, side):
                    pending.append((child, other, {**part, index: side}))
        return True

    def _admits_a_row(self, feature_index: int, condition: Condition) -> bool:
        return condition.missing or admits_a_value(self._features[feature_index], condition)

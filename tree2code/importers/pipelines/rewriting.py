"""Putting tests on the raw inputs in the place of a tree's splits.

Most tests fit one split. But "x is in the second bin" changes its answer twice along x, and so takes two splits, with
a copy of one subtree:

    if 10 < x <= 20:        if x <= 10:
        A                       B
    else:            ->     elif x <= 20:
        B                       A
                            else:
                                B
"""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tree2code.importers.imported import refuse
from tree2code.ir import Bools, Ints, Tree
from tree2code.ir.builder import ROOT, Place, TreeBuilder, build_tree
from tree2code.ir.regions import Interval, Members

_MOST_NODES_ADDED = 200_000  # to one tree


class NumericTest(NamedTuple):
    """A test on a number, whose answer changes at each cut. The first interval is `x <= cuts[0]`."""

    cuts: tuple[float, ...]
    first_left: bool  # whether the first interval goes left
    missing_left: bool

    @classmethod
    def from_intervals(cls, cuts: Sequence[float], goes_left: Sequence[bool], missing_left: bool) -> "NumericTest":
        """Return the test, given the side of each interval between the cuts. A cut that changes nothing is dropped."""
        changes = tuple(cut for index, cut in enumerate(cuts) if goes_left[index] != goes_left[index + 1])
        return cls(changes if changes else (np.inf,), goes_left[0], missing_left)


# A test on a category is an array: whether each category goes left, and then whether unseen and missing do.
RawTest = NumericTest | Bools


class _Origin(NamedTuple):
    """What a new node stands for: a node of the old tree, for rows that lie above its first so many cuts."""

    node: int
    cuts_passed: int = 0


def replace_splits(tree: Tree, input_indices: Ints, tests: Mapping[int, RawTest]) -> Tree:
    """Return the tree with new tests at its splits. `input_indices` has the raw input that each node tests."""
    if any(isinstance(test, NumericTest) and len(test.cuts) > 1 for test in tests.values()):
        return _expand(tree, input_indices, tests)
    threshold = np.zeros(len(tree))
    missing_left = np.zeros(len(tree), bool)
    left = tree.left.copy()
    right = tree.right.copy()
    sets = {}
    for node, test in tests.items():
        if isinstance(test, NumericTest):
            threshold[node] = test.cuts[0]
            missing_left[node] = test.missing_left == test.first_left
            if not test.first_left:  # our splits send the low values left
                left[node], right[node] = right[node], left[node]
        else:
            members = _left_members(test)
            sets[node] = (members.positions, members.unseen)
            missing_left[node] = members.missing
    return build_tree(
        input_indices,
        threshold,
        left,
        right,
        missing_left,
        tree.value,
        sets=sets,
        first_score=tree.first_score,
        counts=tree.counts,
    )


def _left_members(goes_left: Bools) -> Members:
    positions = frozenset(np.flatnonzero(goes_left[:-2]).tolist())
    return Members(positions, unseen=bool(goes_left[-2]), missing=bool(goes_left[-1]))


def _expand(tree: Tree, input_indices: Ints, tests: Mapping[int, RawTest]) -> Tree:
    """Build the tree anew, level by level, with a split for each cut of each test.

    Each path keeps the interval to which it has narrowed each input, and skips the cuts that this settles. Without
    that, the copies of subtrees would double at every level.
    """
    left, right = tree.left.tolist(), tree.right.tolist()
    inputs = input_indices.tolist()
    values = tree.value.tolist()
    builder = TreeBuilder(tree.width)
    queue: deque[tuple[Place, _Origin, dict[int, Interval]]] = deque([(ROOT, _Origin(0), {})])
    while queue:
        place, origin, intervals = queue.popleft()
        node = origin.node
        test = tests.get(node)
        input_index = inputs[node]
        if test is None:
            builder.add_leaf(place, values[node])
        elif isinstance(test, NumericTest):
            cut, missing_below, below, above = _next_cut(test, origin, left[node], right[node])
            part_below, part_above = intervals.get(input_index, Interval()).cut(cut, missing_below)
            if not _can_occur(part_above):
                queue.appendleft((place, below, {**intervals, input_index: part_below}))
            elif not _can_occur(part_below):
                queue.appendleft((place, above, {**intervals, input_index: part_above}))
            else:
                goes_left = Interval(at_most=cut, missing=missing_below)
                left_place, right_place = builder.add_split(place, input_index, goes_left, values[node])
                queue.append((left_place, below, {**intervals, input_index: part_below}))
                queue.append((right_place, above, {**intervals, input_index: part_above}))
        else:
            left_place, right_place = builder.add_split(place, input_index, _left_members(test), values[node])
            queue.append((left_place, _Origin(left[node]), intervals))
            queue.append((right_place, _Origin(right[node]), intervals))
        if len(builder) > len(tree) + _MOST_NODES_ADDED:
            refuse(
                "so deep a tree on one-hot bins, or on zeros that count as missing,",
                "Use encode='ordinal' for bins, sparse_threshold=0 for XGBoost, or shallower trees.",
            )
    return builder.build(tree.first_score)


class _CutSplit(NamedTuple):
    """The split at one cut of a numeric test, and where the rows on either side of it go on."""

    cut: float
    missing_below: bool  # whether missing values go with those up to the cut
    below: _Origin
    above: _Origin


def _next_cut(test: NumericTest, origin: _Origin, left_child: int, right_child: int) -> _CutSplit:
    """Return the split at the first cut that the rows have not passed. Those above it go on to the next, if any."""
    node, cuts_passed = origin
    below_goes_left = test.first_left if cuts_passed % 2 == 0 else not test.first_left
    child_below, child_above = (left_child, right_child) if below_goes_left else (right_child, left_child)
    is_last_cut = cuts_passed + 1 == len(test.cuts)
    return _CutSplit(
        cut=test.cuts[cuts_passed],
        missing_below=test.missing_left == below_goes_left,
        below=_Origin(child_below),
        above=_Origin(child_above) if is_last_cut else _Origin(node, cuts_passed + 1),
    )


def _can_occur(interval: Interval) -> bool:
    return interval.has_values or interval.missing

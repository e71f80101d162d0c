"""Puts new tests in the place of a tree's splits."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tree2code.importers.imported import refuse
from tree2code.ir import LEAF, Bools, Ints, Tree
from tree2code.ir.builder import build_tree
from tree2code.ir.regions import Interval

_MOST_NODES_ADDED = 200_000  # to one tree


class Pieces(NamedTuple):
    """A test on a number, whose answer turns at each cut. The first piece is `x <= cuts[0]`."""

    cuts: tuple[float, ...]
    first_left: bool
    missing_left: bool

    @classmethod
    def of(cls, cuts: Sequence[float], left: Sequence[bool], missing_left: bool) -> "Pieces":
        turns = [cut for at, cut in enumerate(cuts) if left[at] != left[at + 1]]
        return cls(tuple(turns) or (np.inf,), left[0], missing_left)


# For categories: whether each goes left, and then whether unseen and missing do.
RawSplit = Pieces | Bools


def rewrite(tree: Tree, feature: Ints, splits: Mapping[int, RawSplit]) -> Tree:
    """A test that turns more than once takes several splits, and copies of the subtrees below them."""
    if any(isinstance(split, Pieces) and len(split.cuts) > 1 for split in splits.values()):
        return _expand(tree, feature, splits)
    threshold, missing_left = np.zeros(len(tree)), np.zeros(len(tree), bool)
    left, right, sets = tree.left.copy(), tree.right.copy(), {}
    for node, split in splits.items():
        if isinstance(split, Pieces):
            threshold[node], missing_left[node] = split.cuts[0], split.missing_left == split.first_left
            if not split.first_left:
                left[node], right[node] = right[node], left[node]
        else:
            sets[node], missing_left[node] = _as_set(split), split[-1]
    return build_tree(
        feature,
        threshold,
        left,
        right,
        missing_left,
        tree.value,
        sets=sets,
        first_score=tree.first_score,
        counts=tree.counts,
    )


def _as_set(left: Bools) -> tuple[frozenset[int], bool]:
    return frozenset(np.flatnonzero(left[:-2]).tolist()), bool(left[-2])


def _expand(tree: Tree, feature: Ints, splits: Mapping[int, RawSplit]) -> Tree:
    origins: list[int] = []
    tests: list[tuple[float, bool]] = []
    children: list[list[int]] = []
    sets = {}
    # A place in the old tree is a node, and how many of its cuts the row is known to be above.
    pending: list[tuple[tuple[int, int], dict[int, Interval], list[int], int]] = [((0, 0), {}, [0], 0)]
    while pending:
        (node, passed), known, parent, side = pending.pop()
        split, at = splits.get(node), int(feature[node])
        old = (int(tree.left[node]), 0), (int(tree.right[node]), 0)
        test, branches = (0.0, False), []
        if isinstance(split, Pieces):
            piece_left = split.first_left != bool(passed % 2)
            below, above = old if piece_left else old[::-1]
            test = (split.cuts[passed], piece_left == split.missing_left)
            places = below, ((node, passed + 1) if passed + 1 < len(split.cuts) else above)
            sides = zip(places, known.get(at, Interval()).cut(*test), strict=True)
            branches = [(place, {**known, at: part}) for place, part in sides if part.has_values or part.missing]
            if len(branches) == 1:  # the tests above have settled this one
                pending.append((*branches[0], parent, side))
                continue
        elif split is not None:
            sets[len(origins)], test = _as_set(split), (0.0, bool(split[-1]))
            branches = [(place, known) for place in old]
        parent[side] = len(origins)
        origins.append(node)
        tests.append(test)
        children.append([LEAF, LEAF])
        pending += [(*branch, children[-1], side) for side, branch in enumerate(branches)]
        if len(origins) > len(tree) + _MOST_NODES_ADDED:
            refuse(
                "so deep a tree on one-hot bins, or on zeros that count as missing,",
                "Use encode='ordinal' for bins, sparse_threshold=0 for XGBoost, or shallower trees.",
            )
    (threshold, missing_left), (left, right) = zip(*tests, strict=True), zip(*children, strict=True)
    return build_tree(
        feature[origins],
        threshold,
        left,
        right,
        missing_left,
        tree.value[origins],
        sets=sets,
        first_score=tree.first_score,
    )

"""A tree as a flat list of if / elif / else steps, for any language.

The child that needs less nesting goes under the test, and the other child continues the same
chain. So nesting is at most log2(leaves) at any depth of tree, unless a caller gives more `room`,
and each split is written once:

    if a:           IF    depth 0
        if b:       IF    depth 1
            leaf    LEAF  depth 2
        else:       ELSE  depth 1
            leaf    LEAF  depth 2
                    END   depth 1
    elif c:         ELIF  depth 0
        ...
"""

import math
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from tree2code.backends.split_tests import MissingTest, SplitTest, category_test, threshold_test
from tree2code.ir import LEAF, Feature, Tree
from tree2code.ir.regions import Interval, Members, regions


class LadderStep(NamedTuple):
    """One line of a ladder."""

    kind: Literal["if", "elif", "else", "leaf", "end"]
    depth: int
    node: int  # the split that is tested, or the leaf
    test: SplitTest | None = None  # of an "if" or an "elif"
    arm: int = 0  # how many tests come before this one in its chain


class _Subtree(NamedTuple):
    """A node whose steps are still to come."""

    node: int
    depth: int
    arm: int
    present_inputs: int  # a bit for each input that the tests above have shown not to be missing


def ladder(features: Sequence[Feature], tree: Tree, room: int = 0) -> Iterator[LadderStep]:
    """Yield the steps of a tree.

    Within `room` levels of nesting, the child to be nested is the one that a missing value does not take, so that its
    test need not mention missing values. Where the input cannot be missing, it is the one that fewer rows reached.
    """
    tested, missing_left = tree.feature.tolist(), tree.missing_left.tolist()
    left, right = tree.left.tolist(), tree.right.tolist()
    thresholds = tree.threshold.tolist()
    categorical = {tested[node] for node in tree.left_categories}
    any_category = {index: Members(frozenset(range(len(features[index].categories)))) for index in categorical}
    exceptions = _reachable_exceptions(features, tree)
    nesting = _nesting(tree)
    nests_left = _nests_left(tree, nesting)
    rows = tree.counts.rows.tolist() if tree.counts and room else None

    def test_of(node: int, child: int, is_present: bool) -> SplitTest:
        index, is_left = tested[node], child == left[node]
        if index not in categorical:
            takes_missing = is_left == missing_left[node]
            return threshold_test(index, thresholds[node], is_left, takes_missing, is_present, exceptions.get(node, ()))
        left_side, right_side = any_category[index].split(tree, node)
        return category_test(index, features[index], left_side if is_left else right_side, is_present)

    pending: list[LadderStep | _Subtree] = [_Subtree(0, 0, 0, 0)]
    while pending:
        item = pending.pop()
        if isinstance(item, LadderStep):
            yield item
            continue
        node, depth, arm, present = item
        input_index = tested[node]
        if input_index == LEAF:
            if arm:
                yield LadderStep("else", depth, node)
            yield LadderStep("leaf", depth + 1 if arm else depth, node)
            continue

        nested, chained = (left[node], right[node]) if nests_left[node] else (right[node], left[node])
        input_bit = 1 << input_index
        is_present = bool(present & input_bit)
        test = test_of(node, nested, is_present)
        if depth + nesting[chained] < room and not isinstance(test, MissingTest):
            is_rarer = rows is not None and rows[chained] < rows[nested]
            if test.missing_passes or (is_present and is_rarer):
                nested, chained = chained, nested
                test = test_of(node, nested, is_present)
        takes_missing = (nested == left[node]) == missing_left[node]
        yield LadderStep("elif" if arm else "if", depth, node, test, arm)

        if not arm:
            pending.append(LadderStep("end", depth, node))
        pending.append(_Subtree(chained, depth, arm + 1, present | input_bit if takes_missing else present))
        pending.append(_Subtree(nested, depth + 1, 0, present if takes_missing else present | input_bit))


def _reachable_exceptions(features: Sequence[Feature], tree: Tree) -> dict[int, tuple[float, ...]]:
    """Return each split's exceptions in order, without the codes that a split above it has sent elsewhere."""
    if not tree.exceptions:
        return {}
    reachable = {}
    for node, region in regions(features, tree):
        if node in tree.exceptions:
            arriving = region.get(int(tree.feature[node]), Interval())
            assert isinstance(arriving, Interval)
            reachable[node] = tuple(sorted(filter(arriving.admits, tree.exceptions[node])))
    return reachable


def _nesting(tree: Tree) -> list[int]:
    """Return the fewest levels of nesting that each node's steps need."""
    left, right = tree.left.tolist(), tree.right.tolist()
    nesting = [0] * len(tree)
    for node in reversed(tree.splits.tolist()):
        shallow, deep = sorted((nesting[left[node]], nesting[right[node]]))
        nesting[node] = max(shallow + 1, deep)
    return nesting


def _nests_left(tree: Tree, nesting: list[int]) -> list[bool]:
    """Return, for each split, whether its left child is the one to go under the test."""
    levels = np.array(nesting)
    left_levels, right_levels = levels[tree.left], levels[tree.right]
    # On a tie, take the plainer test: "x > 3" before "x <= 3 or missing", and "missing" or "x = -9" before its
    # opposite.
    sends_amounts_left = tree.threshold == math.inf
    left_is_plainer = ~tree.missing_left & ~sends_amounts_left
    chosen: list[bool] = np.where(left_levels == right_levels, left_is_plainer, left_levels < right_levels).tolist()
    return chosen

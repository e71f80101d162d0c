"""From the levels as they were grown to one tree, with thresholds, sets, and a side for what no row showed."""

from functools import cache
from typing import NamedTuple

import numpy as np

from tree2code.analysis.thresholds import short_thresholds
from tree2code.ir import LEAF, Bools, Counts, Ints, Tree
from tree2code.training.cart.frontier import Nodes
from tree2code.training.cart.ranking import Ranked
from tree2code.training.cart.runs import spans, starts_of
from tree2code.training.cart.settings import Grown

ABSENT, LEFT, RIGHT = 0, 1, 2


class Splits(NamedTuple):
    """The splits of one level. The next has their smaller children in this order, and then the larger."""

    node: Ints  # in its level
    column: Ints
    low_row: Ints  # the rows on either side of a cut
    high_row: Ints
    gaps: Ints
    right_rows: Ints
    right_is_smaller: Bools
    sides: Ints  # not per split: for each categorical one in turn, the side of each level


def assemble(ranked: Ranked, levels: list[Nodes], made: list[Splits]) -> Grown:
    nodes = Nodes(*(np.concatenate(parts, -1) for parts in zip(*levels, strict=True)))
    size = len(nodes.sizes)
    feature, left, right = np.full((3, size), LEAF)
    missing_left, unseen_left = np.zeros((2, size), bool)
    threshold, missing = np.zeros(size), np.zeros(size, np.int64)
    left_categories: dict[int, frozenset[int]] = {}
    if made:
        splits = Splits(*map(np.concatenate, zip(*made, strict=True)))
        grown_as, at = _numbered(splits, np.array([len(each.node) for each in made]))
        nodes = Nodes._make(each.take(grown_as, -1) for each in nodes)
        left[at], right[at] = np.arange(1, size, 2), np.arange(2, size, 2)
        feature[at], missing[at] = ranked.feature[splits.column], splits.gaps
        # A value that no training row had at this node joins the heavier side.
        heavier_left = nodes.weight[left[at]] > nodes.weight[right[at]]

        cuts = (splits.column < ranked.numbers.count).nonzero()[0]
        column, node = splits.column[cuts], at[cuts]
        low, high = (ranked.value_at(column, rows[cuts]) for rows in (splits.low_row, splits.high_row))
        only_presence = np.isnan(low) | np.isnan(high)
        threshold[node] = np.where(only_presence, np.inf, short_thresholds(low, high))
        seen_left = ranked.missing_first[column] & ~only_presence
        missing_left[node] = np.where(missing[node] > 0, seen_left, heavier_left[cuts])
        turned = node[np.isnan(low)]  # "present" is always the left side
        left[turned], right[turned] = right[turned], left[turned]

        sets = (splits.column >= ranked.numbers.count).nonzero()[0]
        node, n_levels = at[sets], ranked.categories.bins[splits.column[sets] - ranked.numbers.count]
        goes_left = (splits.sides == LEFT) | ((splits.sides == ABSENT) & heavier_left[sets].repeat(n_levels))
        ends = n_levels.cumsum()
        missing_left[node], unseen_left[node] = goes_left[ends - 1], heavier_left[sets]
        left_categories = dict(zip(node.tolist(), _sets(goes_left, ends - n_levels, ends - 2), strict=True))

    arrays = (feature, threshold, left, right, missing_left, unseen_left, nodes.value.T)
    counted = Counts(nodes.sizes, np.ascontiguousarray(nodes.totals.T), missing)
    return Grown(Tree(*arrays, left_categories, counts=counted), nodes.impurity, nodes.weight)


def _numbered(splits: Splits, per_level: Ints) -> tuple[Ints, Ints]:
    """Gives the k-th split the children 2k + 1 and 2k + 2. Returns where each node was grown, and each split's node."""
    level_starts, size = starts_of(np.append(1, 2 * per_level)), 2 * len(splits.node) + 1
    smaller, left = spans(level_starts[1:], per_level), np.arange(1, size, 2)
    number, grown_as = np.zeros((2, size), np.intp)
    number[smaller] = left + splits.right_is_smaller
    number[smaller + per_level.repeat(per_level)] = left + ~splits.right_is_smaller
    grown_as[number] = np.arange(size)
    return grown_as, number[splits.node + level_starts[:-1].repeat(per_level)]


def _sets(members: Bools, starts: Ints, ends: Ints) -> list[frozenset[int]]:
    @cache  # deep trees make the same few sets over and over
    def positions(pattern: bytes) -> frozenset[int]:
        return frozenset(np.frombuffer(pattern, bool).nonzero()[0].tolist())

    patterns = members.tobytes()
    return [positions(patterns[start:end]) for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]

"""CART, a whole level at a time: Python loops over levels, never over thresholds."""

import itertools
from typing import Any

import numpy as np

from tree2code.ir import Bools, Floats, Ints
from tree2code.ir.limits import LIMITS
from tree2code.progress import progress
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.cart.assembling import ABSENT, LEFT, RIGHT, Splits, assemble
from tree2code.training.cart.category_splits import CategorySearch, Sets
from tree2code.training.cart.criteria import Judge
from tree2code.training.cart.frontier import Frontier, Level, Nodes
from tree2code.training.cart.numeric_splits import NumericSearch
from tree2code.training.cart.ranking import Mapper, Ranked, mapper
from tree2code.training.cart.runs import spans, starts_of
from tree2code.training.cart.settings import Grown, Growth
from tree2code.training.cart.sorted_cuts import Cuts
from tree2code.training.cart.targets import Target

_PAST_ALL_PLACES = 2**31 - 1


def grow(data: Dataset, ranked: Ranked, growth: Growth, rows: Ints | None = None) -> Grown:
    """The tree on the given rows (in ascending order), or on all of them."""
    rows = np.arange(ranked.n_rows) if rows is None else rows
    if data.weights is not None:
        rows = rows[data.weights[rows] > 0]
    total_weight = len(rows) if data.weights is None else float(data.weights.take(rows).sum())
    with mapper(growth.n_jobs) as run:
        return _Grower(data, ranked, growth, total_weight, run).grow(rows)


class _Grower:
    def __init__(self, data: Dataset, ranked: Ranked, growth: Growth, total_weight: float, run: Mapper) -> None:
        self._ranked, self._growth = ranked, growth
        judge = Judge(growth, len(data.classes), total_weight, data.weights is not None)
        self._target = Target(data, growth, judge.impurity, total_weight)
        self._numbers = NumericSearch(ranked, judge, growth.monotonic, run)
        self._categories = CategorySearch(ranked, judge, run)
        self._has_gaps = ranked.missing_place.max() >= 0

    def grow(self, rows: Ints) -> Grown:
        growth = self._growth
        fewest_rows = max(growth.min_samples_split, 2 * growth.min_samples_leaf)
        deepest = LIMITS["levels of depth"] if growth.max_depth is None else growth.max_depth
        bounds = None if growth.monotonic is None else np.array([[-np.inf], [np.inf]])
        level, parents = self._target.describe(rows, np.array([len(rows)])), None
        nodes: list[Nodes] = [level.nodes]
        splits: list[Splits] = []
        for depth in progress(itertools.count(), "Growing"):
            opened = (level.mixed & (level.nodes.sizes >= fewest_rows)).nonzero()[0]
            if depth == deepest or not len(opened):
                break
            opened = opened.take((-level.nodes.sizes.take(opened)).argsort(kind="stable"))
            frontier, unit = self._target.frontier(level, opened, bounds)
            is_split, cuts, sets = self._choose(frontier, level, opened, parents, unit)
            if not len(parents := is_split.nonzero()[0]):
                break
            made, goes_right = self._apply(frontier, opened, parents, cuts, sets)
            level = self._children(frontier, is_split, parents, made, goes_right)
            if bounds is not None and growth.monotonic is not None:
                directions = np.take(growth.monotonic, self._ranked.feature[made.column])
                bounds = _narrow(bounds[:, made.node], np.where(made.right_is_smaller, -directions, directions), level)
            nodes.append(level.nodes)
            splits.append(made)
        return assemble(self._ranked, nodes, splits)

    def _choose(
        self, frontier: Frontier, level: Level, opened: Ints, parents: Ints | None, unit: Any
    ) -> tuple[Bools, Cuts, Sets | None]:
        """Which nodes are split, and how. Where a set wins, the cut has its column."""
        ranked, nodes = self._ranked, len(opened)
        if ranked.numbers.count:
            gain, column, place = self._numbers.best_cuts(frontier, level, opened, parents)
        else:
            gain, column, place = np.zeros(nodes), np.zeros(nodes, np.intp), np.zeros(nodes, np.intp)
        is_split, sets = gain > 0, None
        if ranked.categories.count:
            sets = self._categories.best_sets(frontier, level, opened, parents, unit)
            rival = sets.column + ranked.numbers.count
            head_start = np.copysign(frontier.rounding, ranked.feature.take(column) - ranked.feature.take(rival))
            by_set = (sets.merit > 0) & (sets.merit + head_start * is_split > gain)
            is_split, column = is_split | by_set, np.where(by_set, rival, column * is_split)
            sets = sets._replace(merit=sets.merit * by_set) if by_set.any() else None
        return is_split, Cuts(gain, column, np.where(is_split, place, _PAST_ALL_PLACES)), sets

    def _apply(
        self, frontier: Frontier, opened: Ints, parents: Ints, cuts: Cuts, sets: Sets | None
    ) -> tuple[Splits, Bools]:
        """What the tree needs to know of the splits, and the side that each row takes."""
        ranked, sizes, starts = self._ranked, frontier.sizes, frontier.starts
        cells = (cuts.column * ranked.n_rows).repeat(sizes)
        cells += frontier.rows
        places = ranked.places.ravel().take(cells)
        # How far each row lies past the cut, above its number. Unsigned, the nearest on the left is the highest.
        past = places - (cuts.place.astype(np.int64) + 1).repeat(sizes)
        goes_right = past >= 0
        past <<= 32
        past |= frontier.rows
        nearest = [pick.reduceat(past.view(np.uint64), starts).take(parents) for pick in (np.maximum, np.minimum)]
        sides = np.zeros(0, np.int8) if sets is None else self._apply_sets(frontier, sets, places, goes_right)
        gaps = np.zeros(len(parents), np.intp)
        if self._has_gaps:
            missing = places == ranked.missing_place.take(cuts.column).astype(np.int32).repeat(sizes)
            gaps = np.add.reduceat(missing, starts, dtype=np.int32).take(parents)
        right = np.add.reduceat(goes_right, starts, dtype=np.int32).take(parents)
        low_row, high_row = (each.astype(np.int32) for each in nearest)
        column, smaller = cuts.column.take(parents), 2 * right < sizes.take(parents)
        return Splits(opened.take(parents), column, low_row, high_row, gaps, right, smaller, sides), goes_right

    def _apply_sets(self, frontier: Frontier, sets: Sets, places: Ints, goes_right: Bools) -> Ints:
        """Mends `goes_right` in the nodes where a set has merit. Returns the side of every level in each."""
        chosen = sets.merit > 0
        levels = self._ranked.categories.bins.take(sets.column) * chosen
        first_level = starts_of(levels)
        sides = np.full(first_level[-1] + levels[-1], ABSENT, np.int8)
        kept = chosen.take(sets.node).nonzero()[0]
        sides[(first_level.take(sets.node) + sets.level).take(kept)] = np.where(sets.left.take(kept), LEFT, RIGHT)
        sizes = frontier.sizes[chosen]
        positions = spans(frontier.starts[chosen], sizes)
        goes_right[positions] = sides.take(first_level[chosen].repeat(sizes) + places.take(positions)) == RIGHT
        return sides

    def _children(self, frontier: Frontier, is_split: Bools, parents: Ints, made: Splits, goes_right: Bools) -> Level:
        small_side = np.ones(len(is_split), bool)  # no row goes right in a node that is not split
        small_side[parents] = made.right_is_smaller
        in_smaller = goes_right == small_side.repeat(frontier.sizes)
        in_larger = ~in_smaller if len(parents) == len(is_split) else is_split.repeat(frontier.sizes) > in_smaller
        rows = frontier.rows.take(np.concatenate([in_smaller.nonzero()[0], in_larger.nonzero()[0]]))
        sizes = frontier.sizes.take(parents)
        smaller = np.minimum(made.right_rows, sizes - made.right_rows)
        return self._target.describe(rows, np.concatenate([smaller, sizes - smaller]))


def _narrow(bounds: Floats, directions: Ints, children: Level) -> Floats:
    """The children's bounds: under a constrained split, each keeps to its own side of their middle.

    A direction of 1 puts the larger child above. Also clips the children's values to the bounds.
    """
    values = children.nodes.value
    bounds, means = np.tile(bounds, 2), values[-1]
    middle = np.clip(np.tile((means.reshape(2, -1) / 2).sum(axis=0), 2), *bounds)
    side = np.concatenate([-directions, directions])
    bounds = np.array([np.where(side > 0, middle, bounds[0]), np.where(side < 0, middle, bounds[1])])
    outside = (means < bounds[0]) | (means > bounds[1])
    np.clip(means, *bounds, out=means)
    values[:-1, outside] = 1 - values[-1:, outside]  # the first of two classes has the rest
    return bounds

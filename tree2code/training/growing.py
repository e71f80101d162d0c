"""CART, a whole level at a time: Python loops over levels, never over nodes or thresholds."""

import itertools
from collections import defaultdict
from typing import Any

import numpy as np

from tree2code.ir import LEAF, Bools, Counts, Floats, Ints, Tree
from tree2code.ir.limits import LIMITS
from tree2code.progress import progress
from tree2code.tables.dataset import Dataset
from tree2code.training.category_splits import Sets, best_sets
from tree2code.training.criteria import Judge
from tree2code.training.frontier import Frontier
from tree2code.training.numeric_splits import NumericSearch
from tree2code.training.ranking import Mapper, Ranked, mapper
from tree2code.training.settings import Grown, Growth
from tree2code.training.targets import Level, Target
from tree2code.training.thresholds import short_thresholds


def grow(data: Dataset, ranked: Ranked, growth: Growth, rows: Ints | None = None) -> Grown:
    """The tree on the given rows (in ascending order), or on all of them."""
    rows = np.arange(ranked.n_rows) if rows is None else rows
    if data.weights is not None:
        rows = rows[data.weights[rows] > 0]
    with mapper(growth.n_jobs) as run:
        return _Grower(data, ranked, growth, rows, run).grow()


class _Grower:
    def __init__(self, data: Dataset, ranked: Ranked, growth: Growth, rows: Ints, run: Mapper) -> None:
        self._ranked, self._growth, self._rows, self._run = ranked, growth, rows, run
        total_weight = len(rows) if data.weights is None else float(data.weights.take(rows).sum())
        self._judge = Judge(growth, len(data.classes), total_weight, data.weights is not None)
        self._target = Target(data, growth, self._judge.impurity, total_weight)
        self._numeric = NumericSearch(ranked, self._judge, growth.monotonic)
        self._levels: list[Level] = []
        self._splits: list[Ints] = []  # node numbers. The k-th split has children 2k + 1 and 2k + 2
        self._cuts: defaultdict[str, list[Any]] = defaultdict(list)
        self._sets: defaultdict[str, list[Any]] = defaultdict(list)

    def grow(self) -> Grown:
        growth, rows = self._growth, self._rows
        node, nodes, first = np.zeros(len(rows), np.intp), 1, 0
        bounds = None if growth.monotonic is None else np.array([[-np.inf], [np.inf]])
        directions = np.zeros(0)
        fewest_rows = max(growth.min_samples_split, 2 * growth.min_samples_leaf)
        deepest = LIMITS["levels of depth"] if growth.max_depth is None else growth.max_depth
        for depth in progress(itertools.count(), "Growing"):
            level = self._target.describe(rows, node, nodes)
            self._levels.append(level)
            if bounds is not None and depth:
                bounds = _narrow(bounds, directions, level.value)
            opened = (level.mixed & (level.sizes >= fewest_rows)).nonzero()[0]
            if depth == deepest or not len(opened):
                break
            opened = opened[np.argsort(-level.sizes.take(opened), kind="stable")]
            rows = _group_rows(rows, node, opened, level.sizes)
            frontier, unit = self._target.frontier(level, opened, rows, bounds)
            feature, goes_right = self._split(frontier, level, opened, unit, first)
            is_split = feature != LEAF
            if not is_split.any():
                break
            self._splits.append(first + opened[is_split])
            node = (2 * is_split.cumsum() - 2).take(frontier.node) + goes_right
            if not is_split.all():
                continuing = is_split.take(frontier.node)
                rows, node = rows[continuing], node[continuing]
            if bounds is not None and growth.monotonic is not None:
                bounds, directions = bounds[:, opened[is_split]], np.take(growth.monotonic, feature[is_split])
            first, nodes = first + nodes, 2 * len(self._splits[-1])
        return self._assemble()

    def _split(self, frontier: Frontier, level: Level, opened: Ints, unit: Floats, first: int) -> tuple[Ints, Bools]:
        """Chooses and records each node's split. Returns its input, or LEAF, and each row's side."""
        ranked, nodes = self._ranked, len(opened)
        feature, gain, goes_right = np.full(nodes, LEAF), np.zeros(nodes), np.zeros(len(frontier.rows), bool)
        if ranked.n_columns:
            found = self._run(self._numeric.best_cuts, self._numeric.batches(frontier))
            gain, place, places = (np.concatenate(part) for part in zip(*found, strict=True))
            column = place // ranked.stride
            feature = np.where(gain > 0, ranked.feature.take(column), LEAF)
            goes_right = places > place.take(frontier.node)
        by_cut = feature != LEAF
        if len(ranked.categorical):
            row_weight = level.weight.take(opened) / (frontier.sizes - 1)
            chance = self._judge.impurity.chance(level.impurity.take(opened)) * row_weight * unit
            sets = best_sets(ranked, self._judge, frontier, chance)
            rival = ranked.categorical.take(sets.column)
            by_set = (sets.merit > gain) | ((sets.merit == gain) & (rival < feature))
            feature, by_cut = np.where(by_set, rival, feature), by_cut & ~by_set
            if by_set.any():
                self._split_by_sets(frontier, sets, by_set, first + opened, goes_right)
        if by_cut.any():
            self._record_cuts(frontier, places, goes_right, column, by_cut, first + opened)
        return feature, goes_right

    def _record_cuts(
        self, frontier: Frontier, places: Ints, goes_right: Bools, column: Ints, chosen: Bools, numbers: Ints
    ) -> None:
        starts = frontier.starts
        missing = self._ranked.missing_place.take(column)
        gaps = np.zeros(len(starts), np.intp)
        if missing.max() >= 0:
            gaps = np.add.reduceat(places == missing.take(frontier.node), starts, dtype=np.intp)
        fields = {
            "node": numbers,
            "column": column,
            "low": np.maximum.reduceat(places * ~goes_right, starts),
            "high": np.minimum.reduceat(np.where(goes_right, places, places.max()), starts),
            "gaps": gaps,
        }
        for name, values in fields.items():
            self._cuts[name].append(values[chosen])

    def _split_by_sets(self, frontier: Frontier, sets: Sets, chosen: Bools, numbers: Ints, goes_right: Bools) -> None:
        """Records the chosen nodes' sets, and sets `goes_right` for their rows."""
        ranked, width = self._ranked, self._ranked.level_starts[-1]
        positions = chosen.take(frontier.node).nonzero()[0]
        node = frontier.node.take(positions)
        level = ranked.levels.ravel().take(
            frontier.rows.take(positions) * len(ranked.categorical) + sets.column.take(node)
        )
        goes_right[positions] = np.isin(node * width + level, (sets.node * width + sets.level)[~sets.left])
        gaps = np.bincount(
            node[level == ranked.level_starts.take(sets.column + 1).take(node) - 1], minlength=len(chosen)
        )
        self._sets["node"].append(numbers[chosen])
        self._sets["column"].append(sets.column[chosen])
        self._sets["gaps"].append(gaps[chosen])
        kept = chosen.take(sets.node)
        self._sets["level_node"].append(numbers.take(sets.node[kept]))
        self._sets["level"].append(sets.level[kept])
        self._sets["level_left"].append(sets.left[kept])

    def _assemble(self) -> Grown:
        def joined(name: str) -> Any:
            return np.concatenate([getattr(level, name) for level in self._levels])

        weight, sizes, totals = joined("weight"), joined("sizes"), joined("totals")
        size, splits = len(weight), np.concatenate([np.zeros(0, np.intp), *self._splits])
        feature, left, right = np.full((3, size), LEAF)
        left[splits] = np.arange(1, size, 2)
        right[splits] = left[splits] + 1
        # A value that no training row had at this node joins the heavier side.
        heavier_left = (weight[left] > weight[right]) & (left != LEAF)
        threshold, missing_left, unseen_left = np.zeros(size), heavier_left.copy(), np.zeros(size, bool)
        missing = np.zeros(size, np.int64)

        if self._cuts:
            cuts = {name: np.concatenate(parts) for name, parts in self._cuts.items()}
            nodes, missing_first = cuts["node"], self._ranked.missing_first[cuts["column"]]
            low, high = self._ranked.value_at(cuts["low"]), self._ranked.value_at(cuts["high"])
            only_presence = np.isnan(low) | np.isnan(high)
            feature[nodes], missing[nodes] = self._ranked.feature[cuts["column"]], cuts["gaps"]
            threshold[nodes] = np.where(only_presence, np.inf, short_thresholds(low, high))
            missing_left[nodes] = np.where(cuts["gaps"] > 0, missing_first & ~only_presence, heavier_left[nodes])
            turned = nodes[np.isnan(low)]  # "present" is always the left side
            left[turned], right[turned] = right[turned], left[turned]

        left_categories: dict[int, frozenset[int]] = {}
        if self._sets:
            sets = {name: np.concatenate(parts) for name, parts in self._sets.items()}
            nodes = sets["node"]
            feature[nodes], missing[nodes] = self._ranked.categorical[sets["column"]], sets["gaps"]
            unseen_left[nodes] = heavier_left[nodes]
            left_categories, missing_left[nodes] = self._left_sets(sets, heavier_left)

        arrays = (feature, threshold, left, right, missing_left, unseen_left, joined("value"))
        return Grown(Tree(*arrays, left_categories, counts=Counts(sizes, totals, missing)), joined("impurity"), weight)

    def _left_sets(self, sets: dict[str, Any], heavier_left: Bools) -> tuple[dict[int, frozenset[int]], list[bool]]:
        """The categories that go left at each categorical split, and whether missing does."""
        lighter = sets["level_left"] != heavier_left[sets["level_node"]]
        levels, owners = sets["level"][lighter], sets["level_node"][lighter]
        starts, counts = (
            self._ranked.level_starts,
            np.bincount(owners, minlength=len(heavier_left))[sets["node"]],
        )
        positions = (levels - starts[sets["column"]].repeat(counts)).tolist()
        known = [frozenset(range(size - 2)) for size in np.diff(starts).tolist()]
        members, missing_left = {}, []
        splits = (sets["node"], sets["column"], counts, counts.cumsum(), heavier_left[sets["node"]])
        for node, column, count, end, others_left in zip(*(each.tolist() for each in splits), strict=True):
            listed = positions[end - count : end]
            members[node] = known[column].difference(listed) if others_left else known[column].intersection(listed)
            missing_left.append((listed[-1] > len(known[column])) != others_left)
        return members, missing_left


def _group_rows(rows: Ints, node: Ints, opened: Ints, sizes: Ints) -> Ints:
    """The rows of the opened nodes, grouped in that order, and ascending in each."""
    if len(sizes) == 1:
        return rows
    slot = np.full(len(sizes), len(opened), np.uint16 if len(opened) < 2**16 else np.intp)
    slot[opened] = np.arange(len(opened))
    return rows.take(slot.take(node).argsort(kind="stable")[: sizes.take(opened).sum()])


def _narrow(bounds: Floats, directions: Floats, values: Floats) -> Floats:
    """The children's bounds: under a constrained split, each keeps to its own side of their middle.

    Also clips the children's values to them.
    """
    bounds, means = bounds.repeat(2, axis=1), values[:, -1]
    middle = np.clip((means[::2] / 2 + means[1::2] / 2).repeat(2), *bounds)
    side = np.outer(directions, [-1, 1]).ravel()
    bounds = np.array([np.where(side > 0, middle, bounds[0]), np.where(side < 0, middle, bounds[1])])
    outside = (means < bounds[0]) | (means > bounds[1])
    np.clip(means, *bounds, out=means)
    values[outside, :-1] = 1 - values[outside, -1:]  # the first of two classes has the rest
    return bounds

"""The best set of categories, for many nodes at once. Missing counts as one more category.

With two classes or a numeric target, the best set is a prefix of the categories in order of their
mean. With more classes, every set is tried up to ten categories; past ten, each class's share
gives an order, and the best prefix of any of them wins.
"""

from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from tree2code.ir import Bools, Floats, Ints
from tree2code.training.cart.criteria import Judge
from tree2code.training.cart.frontier import CELLS_IN_CACHE, Frontier, Level, Sums
from tree2code.training.cart.histograms import Tally, over_groups
from tree2code.training.cart.ranking import Mapper, Ranked
from tree2code.training.cart.runs import run_starts, running_sums, sorting_order

MOST_LEVELS_ENUMERATED = 10
MOST_LEVELS_UNCHARGED = 10
_MOST_BINS_PER_CELL = 32  # past this, sorting the cells is quicker than a table


class Sets(NamedTuple):
    """Each node's best column, and how that parts the levels which have rows in the node."""

    merit: Floats  # the gain, less what a column of that many levels gains by chance
    column: Ints
    node: Ints  # this and the next two have an entry for each such level, by node
    level: Ints
    left: Bools


class _Groups(NamedTuple):
    """The levels that have rows, in groups of one node and column."""

    group: Ints
    node: Ints
    starts: Ints
    columns: int

    @property
    def sizes(self) -> Ints:
        return np.bincount(self.group)


class CategorySearch:
    def __init__(self, ranked: Ranked, judge: Judge, run: Mapper) -> None:
        self._columns, self._judge, self._run = ranked.categories, judge, run
        self._tally = Tally(ranked.categories, run)
        self._charged = ranked.categories.bins - 2 > MOST_LEVELS_UNCHARGED

    def best_sets(self, frontier: Frontier, level: Level, opened: Ints, parents: Ints | None, unit: Any) -> Sets:
        columns, chance = self._columns, None
        if self._charged.any():  # each node's expected gain from one more level of noise
            row_weight = level.nodes.weight.take(opened) / (frontier.sizes - 1)
            chance = self._judge.impurity.chance(level.nodes.impurity.take(opened)) * row_weight * unit
        bins, cells = columns.width * max(1, frontier.n_classes), frontier.sizes * columns.count
        worth_keeping = frontier.only_counts and bins * len(opened) < len(frontier.rows) * columns.count
        if worth_keeping and (parents is None or self._tally.is_kept):
            self._tally.count_level(level, opened, parents)
        else:
            self._tally.forget()
        costs = np.minimum(cells * _MOST_BINS_PER_CELL, bins)
        found = list(self._run(partial(self._search, chance), frontier.parts(0, costs, 4 * CELLS_IN_CACHE)))
        return found[0] if len(found) == 1 else Sets(*map(np.concatenate, zip(*found, strict=True)))

    def _search(self, chance: Floats | None, part: Frontier) -> Sets:
        columns, nodes = self._columns, len(part.sizes)
        occupied, cells = self._tally_levels(part)
        node = occupied // columns.width
        bins = occupied - node * columns.width
        column = columns.column_of_bin.take(bins)
        group = node * columns.count + column
        groups = _Groups(group, node, run_starts(group), columns.count)
        gain, left = self._best_in_each(part, cells, groups)

        merit = gain = gain.reshape(nodes, -1) * (gain.reshape(nodes, -1) > part.least_gain[:, None])
        if chance is not None:
            # A column of many levels can always be split well in hindsight, so it pays for each level that
            # it has in the node. Even so it keeps a trace of merit, for nodes that nothing else can split.
            free_levels = np.maximum(groups.sizes.reshape(nodes, -1) - 2, 0) * self._charged
            merit = np.maximum(gain - free_levels * chance[part.first :][:nodes, None], gain * 1e-9)
        highest = merit.ravel().take(merit.argmax(1) + np.arange(0, merit.size, columns.count))
        best = ((merit >= (highest - part.rounding)[:, None]) & (merit > 0)).argmax(1)
        chosen = (column == best.take(node)).nonzero()[0]
        level = bins.take(chosen) - columns.first_bins.take(column.take(chosen))
        return Sets(highest, best, node.take(chosen) + part.first, level, left.take(chosen))

    def _tally_levels(self, part: Frontier) -> tuple[Ints, Sums]:
        """The levels that have rows, as `node * width + bin` in ascending order, and their sums."""
        columns = self._columns
        bins = len(part.sizes) * columns.width * max(1, part.n_classes)
        if bins > _MOST_BINS_PER_CELL * len(part.rows) * columns.count and not self._tally.is_kept:
            occupied, tables = self._tally.sparse_tables(part)
            return occupied, tables.sums()
        tables = self._tally.tables(part).flat()
        occupied = (over_groups(tables.weight) > 0).nonzero()[0]
        return occupied, tables.at(occupied).sums()

    def _best_in_each(self, part: Frontier, cells: Sums, groups: _Groups) -> tuple[Floats, Bools]:
        """Each group's gain, and which of its levels go left."""
        if len(cells.amounts) == 1:
            return self._best_prefixes(part, cells, groups, cells.amounts[0])
        gain, left, sizes = np.zeros(len(groups.starts)), np.zeros(len(groups.node), bool), groups.sizes
        for amounts in cells.amounts if sizes.max() > MOST_LEVELS_ENUMERATED else ():
            found, members = self._best_prefixes(part, cells, groups, amounts)
            left = np.where((found > gain).take(groups.group), members, left)
            gain = np.maximum(gain, found)
        cells = cells.map(np.float64)
        for count in range(2, MOST_LEVELS_ENUMERATED + 1):
            subsets, chosen = _subsets(count), np.flatnonzero(sizes == count)
            step = max(1, CELLS_IN_CACHE // subsets.shape[1])
            for start in range(0, len(chosen), step):
                some = chosen[start : start + step]
                levels = groups.starts[some, None] + np.arange(count)
                sums = cells.at(levels).map(partial(np.dot, b=subsets))
                gains = self._judge.gains(sums, part, some[:, None] // groups.columns)
                gain[some], left[levels] = gains.max(axis=1), subsets.T[gains.argmax(axis=1)]
        return gain, left

    def _best_prefixes(self, part: Frontier, cells: Sums, groups: _Groups, amounts: Ints) -> tuple[Floats, Bools]:
        order, _ = sorting_order(-amounts / cells.weight, groups.group)

        def running(steps: Ints, totals: Floats) -> Ints:
            return running_sums(
                steps, groups.starts[1:], totals.astype(steps.dtype).repeat(groups.columns, -1)[..., :-1]
            )

        gains = self._judge.gains(cells.at(order).map(running, part.totals), part, groups.node)
        best = np.zeros(len(groups.starts))
        np.maximum.at(best, groups.group, gains)
        winners, last = (gains >= best.take(groups.group)).nonzero()[0], np.full(len(best), len(order))
        np.minimum.at(last, groups.group.take(winners), winners)
        left = np.empty(len(order), bool)
        left[order] = np.arange(len(order)) <= last.take(groups.group)
        return best, left


@cache
def _subsets(count: int) -> Floats:
    """(count, subsets): every way to part `count` things in two."""
    return ((np.arange(1, 2 ** (count - 1)) >> np.arange(count)[:, None]) & 1).astype(np.float64)

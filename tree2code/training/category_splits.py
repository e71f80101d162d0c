"""The best set of categories, for many nodes at once. Missing counts as one more category.

With two classes or a numeric target, the best set is a prefix of the categories in order of their
mean. With more classes, every set is tried up to ten categories; past ten, each class's share
gives an order, and the best prefix of any of them wins.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from tree2code.ir import Bools, Floats, Ints
from tree2code.training.criteria import Judge
from tree2code.training.frontier import CELLS_IN_CACHE, Frontier, Sums, Tally, run_starts, running_sums
from tree2code.training.ranking import Ranked

MOST_LEVELS_ENUMERATED = 10
MOST_LEVELS_UNCHARGED = 10


@dataclass(frozen=True, eq=False)
class Sets:
    """Each node's best column, and how that parts the levels which have rows in the node."""

    merit: Floats  # the gain, less what a column of that many levels gains by chance
    column: Ints
    node: Ints  # this and the next two have an entry for each such level, by node
    level: Ints
    left: Bools


def best_sets(ranked: Ranked, judge: Judge, frontier: Frontier, chance: Floats) -> Sets:
    """`chance` is each node's expected gain from one more level of noise."""
    nodes, columns, width = len(frontier.sizes), len(ranked.categorical), int(ranked.level_starts[-1])
    occupied, cells = _tally_levels(ranked, frontier)
    node, level = np.divmod(occupied, width)
    column = ranked.level_starts.searchsorted(level, "right") - 1
    groups = _Groups(node * columns + column, columns)
    gain: Floats = np.zeros(nodes * columns)
    left: Bools = np.zeros(len(occupied), bool)
    many_classes = len(cells.amounts) > 1
    if not many_classes or groups.sizes.max() > MOST_LEVELS_ENUMERATED:
        for amounts in cells.amounts:
            found, members = _best_prefixes(judge, frontier, cells, groups, -amounts / cells.weight)
            left = np.where((found > gain).take(groups.of_cell), members, left)
            gain = np.maximum(gain, found)
    for count in range(2, MOST_LEVELS_ENUMERATED + 1) if many_classes else ():
        _enumerate(judge, frontier, cells, groups, count, gain, left)

    # A column of many levels can always be split well in hindsight, so it pays for each level that
    # it has in the node. Even so it keeps a trace of merit, for nodes that nothing else can split.
    charged = np.diff(ranked.level_starts) - 2 > MOST_LEVELS_UNCHARGED
    gain = gain.reshape(nodes, columns)
    gain *= gain > frontier.least_gain[:, None]
    free_levels = np.maximum(groups.sizes.reshape(nodes, columns) - 2, 0)
    merit = np.maximum(gain - charged * free_levels * chance[:, None], gain * 1e-9)
    best, each = merit.argmax(axis=1), np.arange(nodes)
    chosen = (column == best.take(node)).nonzero()[0]
    return Sets(merit[each, best], best, node.take(chosen), level.take(chosen), left.take(chosen))


class _Groups:
    """The cells of one node in one column."""

    def __init__(self, of_cell: Ints, columns: int) -> None:
        self.of_cell, self.columns = of_cell, columns
        self.starts = run_starts(of_cell)
        self.sizes = np.diff(self.starts, append=len(of_cell))


def _tally_levels(ranked: Ranked, frontier: Frontier) -> tuple[Ints, Sums]:
    """The cells that have rows, as `node * levels + level` in ascending order, and their sums."""
    width, levels = int(ranked.level_starts[-1]), ranked.levels
    if (size := len(frontier.sizes) * width) * frontier.n_groups > 16 * len(frontier.rows) * levels.shape[1]:
        keys = levels.take(frontier.rows, axis=0) + (frontier.node * width)[:, None]
        occupied, positions = np.unique(keys, return_inverse=True)
        tally = Tally(frontier, len(occupied))
        tally.add(slice(None), positions.reshape(keys.shape), 0)
        return occupied, tally.sums()[0]
    tally = Tally(frontier, size)
    for rows in frontier.chunks(levels.shape[1]) if size < CELLS_IN_CACHE // 4 else [slice(None)]:
        tally.add(rows, levels.take(frontier.rows[rows], axis=0), frontier.node[rows] * width)
    sums = tally.sums()[0]
    occupied = (sums.weight > 0).nonzero()[0]
    return occupied, sums.at(occupied)


def _best_prefixes(
    judge: Judge, frontier: Frontier, cells: Sums, groups: _Groups, means: Floats
) -> tuple[Floats, Bools]:
    order, starts = np.lexsort((means, groups.of_cell)), groups.starts

    def running(steps: Floats) -> Floats:
        steps[..., starts[1:]] -= np.add.reduceat(steps, starts, axis=-1)[..., :-1]
        return running_sums(steps)

    gains = judge.gains(cells.at(order).map(running), frontier, groups.of_cell // groups.columns)
    best, positions = np.maximum.reduceat(gains, starts), np.arange(len(order))
    last = np.minimum.reduceat(np.where(gains == best.take(groups.of_cell), positions, len(order)), starts)
    left = np.empty(len(order), bool)
    left[order] = positions <= last.take(groups.of_cell)
    return best, left


def _enumerate(
    judge: Judge, frontier: Frontier, cells: Sums, groups: _Groups, count: int, gain: Floats, left: Bools
) -> None:
    """Overwrites `gain` and `left` for the groups that have `count` cells."""
    subsets, chosen = _subsets(count), np.flatnonzero(groups.sizes == count)
    step = max(1, CELLS_IN_CACHE // subsets.shape[1])
    for start in range(0, len(chosen), step):
        some = chosen[start : start + step]
        members = groups.starts[some, None] + np.arange(count)
        sums = cells.at(members).map(lambda each: each @ subsets)
        gains = judge.gains(sums, frontier, some[:, None] // groups.columns)
        gain[some], left[members] = gains.max(axis=1), subsets.T[gains.argmax(axis=1)]


@cache
def _subsets(count: int) -> Floats:
    """(count, subsets): every way to part `count` things in two."""
    return ((np.arange(1, 2 ** (count - 1)) >> np.arange(count)[:, None]) & 1).astype(np.float64)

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
from tree2code.training.frontier import CELLS_IN_CACHE, Frontier, Sums, Tally, run_starts
from tree2code.training.ranking import Ranked

MOST_LEVELS_ENUMERATED = 10
MOST_LEVELS_UNCHARGED = 10


@dataclass(frozen=True, eq=False)
class Sets:
    """Each node's best column, and the side of each cell: a level that has rows in a node."""

    gain: Floats
    merit: Floats  # the gain, less what a column of that many levels gains by chance
    column: Ints
    cell_node: Ints
    cell_column: Ints
    cell_level: Ints  # from 0 in each column
    cell_left: Bools
    cell_of_row: Ints  # (rows, columns)


def best_sets(ranked: Ranked, judge: Judge, frontier: Frontier, chance: Floats) -> Sets:
    """`chance` is each node's expected gain from one more level of noise."""
    nodes, columns, width = len(frontier.sizes), len(ranked.categorical), int(ranked.level_starts[-1])
    keys = ranked.levels.take(frontier.rows, axis=0) + (frontier.node * width)[:, None]
    occupied, cell_of_row = _compact(keys, nodes * width)
    tally = Tally(frontier, len(occupied))
    tally.add(slice(None), cell_of_row, np.zeros(1, np.intp))
    cells = tally.sums()[0]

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
    level -= ranked.level_starts[column]
    return Sets(gain[each, best], merit[each, best], best, node, column, level, left, cell_of_row)


class _Groups:
    """The cells of one node in one column."""

    def __init__(self, of_cell: Ints, columns: int) -> None:
        self.of_cell, self.columns = of_cell, columns
        self.starts = run_starts(of_cell)
        self.sizes = np.diff(self.starts, append=len(of_cell))


def _compact(keys: Ints, size: int) -> tuple[Ints, Ints]:
    """The distinct keys in order, and each key's position among them."""
    if size > 16 * keys.size:
        distinct, positions = np.unique(keys, return_inverse=True)
        return distinct, positions.reshape(keys.shape)
    seen = np.zeros(size, bool)
    seen[keys] = True
    distinct = seen.nonzero()[0]
    position = np.empty(size, np.intp)
    position[distinct] = np.arange(len(distinct))
    return distinct, position.take(keys)


def _best_prefixes(
    judge: Judge, frontier: Frontier, cells: Sums, groups: _Groups, means: Floats
) -> tuple[Floats, Bools]:
    order, starts = np.lexsort((means, groups.of_cell)), groups.starts

    def running(steps: Floats) -> Floats:
        steps[..., starts[1:]] -= np.add.reduceat(steps, starts, axis=-1)[..., :-1]
        return steps.cumsum(axis=-1)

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

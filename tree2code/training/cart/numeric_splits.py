"""The best cut on a numeric input for each node of a frontier, by whichever search costs that node less."""

import numpy as np

from tree2code.ir import Ints
from tree2code.training.cart.binned_cuts import BinnedSearch
from tree2code.training.cart.criteria import Judge
from tree2code.training.cart.frontier import CELLS_IN_CACHE, Frontier, Level
from tree2code.training.cart.histograms import Tally
from tree2code.training.cart.ranking import Mapper, Ranked
from tree2code.training.cart.sorted_cuts import Cuts, best_by_sorting

# What a bin costs a node, where sorting a cell of two classes costs 2
_PLAIN_BIN, _MIXED_BIN = 3, 8
_SORTED_AT_ONCE = 2 * CELLS_IN_CACHE
_MOST_CLASSES_TO_BOUND = 24  # with more, the ceilings rule out too few bins
_LEAST_COST_TO_BIN = 60_000  # below this, a level costs its number of NumPy calls


class NumericSearch:
    def __init__(self, ranked: Ranked, judge: Judge, monotonic: tuple[int, ...] | None, run: Mapper) -> None:
        self._columns, self._judge, self._run = ranked.numbers, judge, run
        self._directions = None if monotonic is None else np.array(monotonic)[ranked.feature[: ranked.numbers.count]]
        self._binned, self._tally = BinnedSearch(ranked.numbers, judge, self._directions), Tally(ranked.numbers, run)

    def best_cuts(self, frontier: Frontier, level: Level, opened: Ints, parents: Ints | None) -> Cuts:
        """A node without a cut worth making has a gain of 0."""
        columns, amounts = self._columns, len(frontier.totals.amounts)
        plain_bins = columns.width - len(columns.mixed)
        binning = (_PLAIN_BIN * plain_bins + _MIXED_BIN * len(columns.mixed)) * (1 + amounts) / 2
        if len(columns.mixed) and frontier.only_counts and amounts > _MOST_CLASSES_TO_BOUND:
            binning = np.inf
        sorting = frontier.sizes * (columns.count * _cell_cost(frontier))
        large = int(np.count_nonzero(sorting > binning))
        if large and sorting[:large].sum() < _LEAST_COST_TO_BIN:
            large = 0
        found: list[Cuts] = []
        if large:
            if frontier.only_counts:
                self._tally.count_level(level, opened[:large], parents)
            costs = np.full(large, columns.width * amounts)
            found += self._run(self._by_binning, frontier.parts(0, costs, CELLS_IN_CACHE))
        found += self._run(self._by_sorting, frontier.parts(large, sorting[large:], _SORTED_AT_ONCE))
        gain, column, place = found[0] if len(found) == 1 else map(np.concatenate, zip(*found, strict=True))
        return Cuts(gain * (gain > frontier.least_gain), column, place)

    def _by_binning(self, part: Frontier) -> Cuts:
        return self._binned.best_cuts(part, self._tally.tables(part, by_height=len(self._columns.mixed) > 0))

    def _by_sorting(self, part: Frontier) -> Cuts:
        at_once = max(1, 2 * _SORTED_AT_ONCE // (len(part.rows) * _cell_cost(part)))
        return best_by_sorting(part, self._columns, self._judge, self._directions, at_once)


def _cell_cost(frontier: Frontier) -> int:
    """Of sorting. It is the same for any number of classes, unless they are weighted."""
    amounts = len(frontier.totals.amounts)
    return (2 if frontier.only_counts else 3 * amounts) + (amounts > 1)

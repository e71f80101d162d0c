"""The best cut of each large node. Exact: no cut that could win is skipped.

Count the rows into bins and try the cuts between bins. Then sort only the few bins in which a better cut could lie.
A *spot* puts the cuts of all nodes and columns in one order: `(node * width + bin) << shift`, plus the
place's bits below the shift.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from tree2code.ir import Bools, Floats, Ints
from tree2code.training.cart.criteria import Judge
from tree2code.training.cart.frontier import CELLS_IN_CACHE, Frontier, Sums
from tree2code.training.cart.histograms import Tables
from tree2code.training.cart.ranking import Columns
from tree2code.training.cart.runs import run_starts, running_sums
from tree2code.training.cart.sorted_cuts import Cuts


class BinnedSearch:
    def __init__(self, columns: Columns, judge: Judge, directions: Ints | None) -> None:
        self._columns, self._judge = columns, judge
        self._direction = None if directions is None else directions.take(columns.column_of_bin)

    def best_cuts(self, frontier: Frontier, tables: Tables) -> Cuts:
        columns, nodes = self._columns, np.arange(len(frontier.sizes))
        restarts = columns.first_bins[1:]
        through = tables.sums().map(
            lambda steps, total: running_sums(steps, restarts, total[..., None].astype(steps.dtype)), frontier.totals
        )
        gains = self._judge.gains(through, frontier, nodes[:, None], self._direction)
        best = np.maximum.reduce(gains, 1)
        first = (gains >= (best - frontier.rounding)[:, None]).argmax(1)
        spot = ((nodes * columns.width + first + 1) << columns.shift) - 1
        if len(columns.mixed):
            for found in self._cells_in(frontier, self._promising(frontier, tables, through, best)):
                for positions, spots in self._in_order(frontier, *found):
                    best, spot = self._refined(frontier, tables, through, positions, spots, best, spot)
        spot -= (nodes * columns.width) << columns.shift
        column = columns.column_of_bin.take(spot >> columns.shift)
        spot -= columns.first_bins.take(column) << columns.shift
        return Cuts(best, column, spot >> (columns.shift - columns.shifts.take(column)))

    def _promising(self, frontier: Frontier, tables: Tables, through: Sums, best: Floats) -> Bools:
        """(nodes, mixed bins): where a cut inside the bin could gain as much as the best between bins."""
        mixed = self._columns.mixed
        if len(mixed) < self._columns.width:
            tables, through = tables.at(mixed), through.at(mixed)
        inside = tables.sums()
        to_beat = np.maximum(best - frontier.rounding, frontier.least_gain) * (1 - 1e-9)
        ceilings = self._judge.impurity.ceiling(through, inside, tables.high(), frontier)
        return np.asarray((ceilings >= to_beat[:, None]) & (inside.weight > 1))

    def _cells_in(self, frontier: Frontier, promising: Bools) -> Iterator[tuple[Ints, Ints]]:
        """The row positions and spots of the cells in those bins, a cacheful at a time."""
        columns, shift = self._columns, self._columns.shift
        node, bins = np.divmod(promising.ravel().nonzero()[0], len(columns.mixed))
        if not len(node):
            return
        bins = columns.mixed.take(bins)
        wanted = np.zeros(len(promising) * columns.width, bool)
        wanted[node * columns.width + bins] = True
        column = columns.column_of_bin.take(bins)
        pairs = run_starts(node * columns.count + column)
        node, column = node.take(pairs), column.take(pairs)
        first_bins, sizes = node * columns.width + columns.first_bins.take(column), frontier.sizes.take(node)
        # A lot is some columns of one node.
        lots = run_starts(node * columns.count + column // np.maximum(CELLS_IN_CACHE // sizes, 1))
        per_lot = (lots, np.append(lots[1:], len(node)), frontier.starts.take(node.take(lots)), sizes.take(lots))
        column_starts = (column * columns.by_column.shape[1])[:, None]
        positions, spots, found = [], [], 0
        for first, last, start, size in zip(*(each.tolist() for each in per_lot), strict=True):
            places = columns.by_column.take(column_starts[first:last] + frontier.rows[start : start + size])
            hits = wanted.take((places >> shift) + first_bins[first:last, None]).ravel().nonzero()[0]
            pair = hits // size
            positions.append(hits - pair * size + start)
            spots.append(places.take(hits) + (first_bins[first:last] << shift).take(pair))
            found += len(hits)
            if found > CELLS_IN_CACHE or last == len(node):
                yield np.concatenate(positions), np.concatenate(spots)
                positions, spots, found = [], [], 0

    def _in_order(self, frontier: Frontier, positions: Ints, spots: Ints) -> Iterator[tuple[Ints, Ints]]:
        """The cells by spot, in lots of whole bins whose sums fit the cache."""
        position_bits, room = len(frontier.rows).bit_length(), 2 * CELLS_IN_CACHE // len(frontier.totals.amounts)
        spots <<= position_bits
        spots |= positions
        spots.sort()
        positions = spots & ((1 << position_bits) - 1)
        spots >>= position_bits
        bin_starts = spots.searchsorted(spots[::room] >> self._columns.shift << self._columns.shift)
        for start, end in pairwise([*dict.fromkeys(bin_starts.tolist()), len(spots)]):
            yield positions[start:end], spots[start:end]

    def _refined(
        self, frontier: Frontier, tables: Tables, through: Sums, positions: Ints, spots: Ints, best: Floats, spot: Ints
    ) -> tuple[Floats, Ints]:
        """Each node's best gain and spot, once the cuts at those cells have been tried too."""
        columns = self._columns
        bins = spots >> columns.shift
        node, starts = bins // columns.width, run_starts(bins)

        def running(steps: Any, at_end: Ints, inside: Ints) -> Ints:
            dropped = inside - at_end  # each bin resumes from the sum before it
            dropped[..., 1:] += at_end[..., :-1]
            return running_sums(steps, starts, dropped)

        ones = np.ones(len(spots), np.int64)
        weight = ones if frontier.weight is None else frontier.weight.take(positions)
        steps = Sums(weight, frontier.row_amounts(positions), None if through.rows is None else ones)
        own = bins.take(starts)
        at_end = through.map(lambda sums: sums.reshape(*sums.shape[:-2], -1).take(own, -1))
        left = steps.map(running, at_end, tables.flat().at(own).sums())
        direction = None if self._direction is None else self._direction.take(bins - node * columns.width)
        gains = self._judge.gains(left, frontier, node, direction)
        gains[:-1] *= spots[1:] != spots[:-1]

        higher = best.copy()
        np.maximum.at(higher, node, gains)
        enough = higher - frontier.rounding
        winners = (gains >= enough.take(node)).nonzero()[0]
        spot = np.where(best >= enough, spot, spots[-1])
        np.minimum.at(spot, node.take(winners), spots.take(winners))
        return higher, spot

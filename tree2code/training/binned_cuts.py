"""The best cut of each large node. Exact: no cut that could win is skipped.

Count the rows into bins and try the cuts between bins. Then sort only the few bins in which a better cut could lie.
A *spot* puts the cuts of all nodes and columns in one order: `(node * width + bin) << shift`, plus the
place's bits below the shift.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tree2code.ir import Bools, Floats, Ints
from tree2code.training.criteria import Judge
from tree2code.training.frontier import CELLS_IN_CACHE, Frontier, Sums
from tree2code.training.ranking import Columns
from tree2code.training.runs import run_starts, running_sums
from tree2code.training.sorted_cuts import Cuts
from tree2code.training.tally import Tables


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
            for positions, spots in self._cells_in(frontier, self._promising(frontier, tables, through, best)):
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
        total = frontier.totals.map(lambda sums: sums[..., None])
        to_beat = np.maximum(best - frontier.rounding, frontier.least_gain) * (1 - 1e-9)
        ceilings = self._judge.impurity.ceiling(through, inside, tables.high(), total)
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
        first_bins, starts = node * columns.width + columns.first_bins.take(column), frontier.starts.take(node)
        per_pair = (column, first_bins, starts, starts + frontier.sizes.take(node))
        positions, places, counts, done, found = [], [], [], 0, 0
        for at, (own, first_bin, start, end) in enumerate(zip(*(each.tolist() for each in per_pair), strict=True), 1):
            cells = columns.by_column[own].take(frontier.rows[start:end])
            positions.append(wanted[first_bin:].take(cells >> shift).nonzero()[0])
            places.append(cells.take(positions[-1]))
            counts.append(len(positions[-1]))
            found += counts[-1]
            if found > CELLS_IN_CACHE or at == len(pairs):
                sizes = np.array(counts)
                yield (
                    np.concatenate(positions) + starts[done:at].repeat(sizes),
                    np.concatenate(places) + (first_bins[done:at] << shift).repeat(sizes),
                )
                positions, places, counts, done, found = [], [], [], at, 0

    def _refined(
        self, frontier: Frontier, tables: Tables, through: Sums, positions: Ints, spots: Ints, best: Floats, spot: Ints
    ) -> tuple[Floats, Ints]:
        """Each node's best gain and spot, once the cuts at those cells have been tried too."""
        columns, position_bits = self._columns, len(frontier.rows).bit_length()
        spots <<= position_bits
        spots |= positions
        spots.sort()
        positions = spots & ((1 << position_bits) - 1)
        spots >>= position_bits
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

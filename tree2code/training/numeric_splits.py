"""The best cut on a numeric input, for many nodes at once. Exact: no cut that could win is skipped.

Small nodes sort their rows and try every cut. Large nodes count their rows into bins, try the
cuts between bins, and then sort only the few bins in which a better cut could lie.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tree2code.ir import Bools, Floats, Ints
from tree2code.training.criteria import Judge
from tree2code.training.frontier import CELLS_IN_CACHE, Frontier, Sums, Tally, run_starts, running_sums
from tree2code.training.ranking import FEWEST_BIN_BITS, Ranked

_MOST_ROWS_TO_SORT = 100
_FEWEST_CELLS_TO_BIN = 24_000  # below this, a level costs its number of NumPy calls


class Cuts(NamedTuple):
    """Per node: rows at or below `place` go left. Of equal gains, the lowest place wins."""

    gain: Floats
    place: Ints


class NumericSearch:
    def __init__(self, ranked: Ranked, judge: Judge, monotonic: tuple[int, ...] | None) -> None:
        self._ranked, self._judge = ranked, judge
        self._direction = None if monotonic is None else np.array(monotonic)[ranked.feature]
        self._place_bits = (ranked.n_columns * ranked.stride).bit_length()
        self._mixed_bins: dict[int, Bools] = {}

    def batches(self, frontier: Frontier) -> Iterator[tuple[Frontier, int | None]]:
        """Runs of nodes that fit the processor's cache, each with the shift that bins it, if any."""
        columns, sizes = self._ranked.n_columns, frontier.sizes
        ends = sizes.cumsum()
        first = 0
        while first < len(sizes):
            size, start = int(sizes[first]), int(ends[first] - sizes[first])
            shift = None
            if size > _MOST_ROWS_TO_SORT and (ends[-1] - start) * columns >= _FEWEST_CELLS_TO_BIN:
                bin_bits = max(FEWEST_BIN_BITS, (size.bit_length() + 3) // 2)
                shift = max(self._ranked.finest_shift, self._ranked.rank_bits - bin_bits)
            room = CELLS_IN_CACHE * (1 if shift is None else 4) // (columns * math.isqrt(frontier.n_groups))
            last = max(first + 1, int(ends.searchsorted(start + room, "right")))
            if shift is not None:
                last = min(
                    last,
                    first + int(np.count_nonzero(sizes[first:last] > max(size // 8, _MOST_ROWS_TO_SORT))),
                )
            whole = first == 0 and last == len(sizes)
            yield frontier if whole else frontier.part(first, last, slice(start, ends[last - 1])), shift
            first = last

    def best_cuts(self, batch: tuple[Frontier, int | None]) -> tuple[Floats, Ints, Ints]:
        """Each node's gain and place, and each row's place in that column, read while it is in the cache."""
        (frontier, shift), ranked = batch, self._ranked
        gain, place = self._by_sorting(frontier) if shift is None else self._by_binning(frontier, shift)
        usable = gain > frontier.least_gain
        gain, place = gain * usable, place * usable
        cells = frontier.rows * ranked.n_columns + (place // ranked.stride).take(frontier.node)
        return gain, place, ranked.places.ravel().take(cells)

    def _by_sorting(self, frontier: Frontier) -> Cuts:
        size, starts = len(frontier.rows), frontier.starts
        places = self._ranked.places.take(frontier.rows, axis=0).T
        keys, order = self._sort(frontier.node, places, np.arange(size), size)

        def running(each: Ints, totals: Floats) -> Floats:
            steps = each.take(order, axis=-1)
            steps[..., starts[1:]] -= totals[..., None, :-1].astype(np.int64)  # the sum restarts at each node
            return running_sums(steps)

        rows = np.arange(1.0, size + 1) - starts.take(frontier.node)
        totals = frontier.totals
        left = Sums(
            rows if frontier.weight is None else running(frontier.weight.astype(np.int64), totals.weight),
            running(frontier.row_amounts(), totals.amounts),
            None if totals.rows is None else rows,
        )
        direction = None if self._direction is None else self._direction[:, None]
        gains = self._judge.gains(left, frontier, frontier.node, direction)
        gains[:, :-1] *= keys[:, 1:] != keys[:, :-1]
        best = np.maximum.reduceat(gains.max(axis=0), starts)
        winners = (gains == np.where(best > 0, best, -1).take(frontier.node)).ravel().nonzero()[0]
        return Cuts(best, self._lowest_places(keys.ravel().take(winners), len(best)))

    def _by_binning(self, frontier: Frontier, shift: int) -> Cuts:
        ranked, nodes = self._ranked, len(frontier.sizes)
        shape = (nodes, ranked.n_columns, ranked.stride >> shift)
        width = shape[1] * shape[2]
        tally = Tally(frontier, nodes * width)
        chunks = []
        for rows in frontier.chunks(ranked.n_columns):
            places = ranked.places.take(frontier.rows[rows], axis=0)
            index = tally.add(rows, places >> shift, frontier.node[rows] * width)
            chunks.append((rows, places, index if nodes > 1 else None))
        inside, high = (sums.map(lambda a: a.reshape(*a.shape[:-1], *shape)) for sums in tally.sums())
        through = inside.map(running_sums)

        node = np.arange(nodes)[:, None, None]
        direction = None if self._direction is None else self._direction[:, None]
        gains = self._judge.gains(through, frontier, node, direction).reshape(nodes, width)
        best_bin = gains.argmax(axis=1)
        cuts = Cuts(gains[np.arange(nodes), best_bin], ((best_bin + 1) << shift) - 1)

        if shift not in self._mixed_bins:
            self._mixed_bins[shift] = ranked.mixed_bins(shift)
        ceilings = self._judge.impurity.ceiling(through, inside, high, frontier.totals.at(node))
        to_beat = np.maximum(cuts.gain, frontier.least_gain) * (1 - 1e-9)
        promising = (ceilings >= to_beat[node]) & (inside.weight > 1) & self._mixed_bins[shift]
        if not promising.any():
            return cuts
        positions, places = self._cells_in(promising, chunks, shift, frontier.n_groups)
        flat = (sums.map(lambda a: a.reshape(*a.shape[:-3], -1)) for sums in (through, inside))
        return self._refine(frontier, cuts, positions, places, shift, *flat)

    def _cells_in(
        self, bins: Bools, chunks: list[tuple[slice, Ints, Ints | None]], shift: int, n_groups: int
    ) -> tuple[Ints, Ints]:
        """The row positions and places of the cells that lie in the given bins."""
        columns = np.flatnonzero(bins.any(axis=(0, 2)))
        wanted = np.tile(bins.ravel(), n_groups if len(bins) > 1 else 1)
        positions, found = [], []
        for rows, places, index in chunks:
            if index is None:  # one large node, in which few columns are still in the running
                places = places.take(columns, axis=1) if 2 * len(columns) < places.shape[1] else places
                index = places.ravel() >> shift
            hits = wanted.take(index).nonzero()[0]
            positions.append(hits // places.shape[1] + rows.start)
            found.append(places.ravel().take(hits))
        return np.concatenate(positions), np.concatenate(found)

    def _refine(
        self,
        frontier: Frontier,
        cuts: Cuts,
        positions: Ints,
        places: Ints,
        shift: int,
        through: Sums,
        inside: Sums,
    ) -> Cuts:
        keys, order = self._sort(frontier.node.take(positions), places, positions, len(frontier.rows))
        node, places = keys >> self._place_bits, keys & ((1 << self._place_bits) - 1)
        cell = node * (len(inside.weight) // len(frontier.sizes)) + (places >> shift)
        starts = run_starts(cell)

        def running(steps: Any, at_end: Floats, within: Floats) -> Floats:
            jumps = at_end - within  # each bin resumes from the sum before it
            jumps[..., 1:] -= at_end[..., :-1]
            steps[..., starts] += jumps.astype(np.int64)
            return running_sums(steps)

        weight = np.ones(len(order)) if frontier.weight is None else frontier.weight.take(order)
        amounts: Any = frontier.row_amounts(order)
        steps = Sums(weight, amounts, None if inside.rows is None else np.ones(len(order)))
        left = steps.map(running, through.at(cell[starts]), inside.at(cell[starts]))
        direction = None if self._direction is None else self._direction.take(places // self._ranked.stride)
        gains = self._judge.gains(left, frontier, node, direction)
        gains[:-1] *= keys[1:] != keys[:-1]

        best, firsts = cuts.gain.copy(), run_starts(node)
        best[node[firsts]] = np.maximum(best[node[firsts]], np.maximum.reduceat(gains, firsts))
        place = self._lowest_places(keys[gains == best.take(node)], len(best))
        return Cuts(best, np.where(best > cuts.gain, place, np.minimum(place, cuts.place)))

    def _sort(self, node: Ints, places: Ints, positions: Ints, n_rows: int) -> tuple[Ints, Ints]:
        """Sorts along the last axis. Returns keys that hold node and place, and the rows' positions."""
        position_bits = n_rows.bit_length()
        keys = np.left_shift(places, position_bits, dtype=np.int64, order="C")
        keys |= (node << (self._place_bits + position_bits)) | positions
        keys.sort(axis=-1)
        order = keys & ((1 << position_bits) - 1)
        keys >>= position_bits
        return keys, order

    def _lowest_places(self, keys: Ints, nodes: int) -> Ints:
        mask = (1 << self._place_bits) - 1
        lowest = np.full(nodes, mask)
        np.minimum.at(lowest, keys >> self._place_bits, keys & mask)
        return lowest

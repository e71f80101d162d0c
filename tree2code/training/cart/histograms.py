"""Sums by node and bin, where each row lies in one bin of each column."""

from typing import Any, NamedTuple

import numpy as np

from tree2code.ir import Ints
from tree2code.training.cart.frontier import CELLS_IN_CACHE, Frontier, Level, Sums, batches
from tree2code.training.cart.ranking import Columns, Mapper

_CELLS_AT_ONCE = 32_000  # fewer than elsewhere, to leave the nearest cache to the tables


class Tables(NamedTuple):
    """Whole numbers by group, on the first axis. A group is a class, or else the rows below or above the mean."""

    weight: Ints
    amount: Ints | None  # regression only
    rows: Ints | None  # as in Sums

    def at(self, index: Ints) -> "Tables":
        return Tables(*(None if table is None else table.take(index, -1) for table in self))  # type: ignore[arg-type]

    def flat(self) -> "Tables":
        return Tables(*(None if table is None else table.reshape(len(table), -1) for table in self))  # type: ignore[arg-type]

    def sums(self) -> Sums:
        if self.amount is not None:
            amounts = over_groups(self.amount)[None]
        else:
            amounts = self.weight[int(len(self.weight) == 2) :].copy()
        return Sums(over_groups(self.weight), amounts, None if self.rows is None else over_groups(self.rows))

    def high(self) -> Sums:
        """The part of the sums that comes from rows which lie above the node's mean."""
        weight = self.weight[int(len(self.weight) == 2) :]
        return Sums(weight, weight if self.amount is None else self.amount[1:])


def over_groups(table: Ints) -> Ints:
    return np.asarray(table[0] + table[1] if len(table) == 2 else np.add.reduce(table, dtype=table.dtype))


class Tally:
    """Plain counts are kept from level to level: a split's larger child is its parent less the smaller one."""

    def __init__(self, columns: Columns, run: Mapper) -> None:
        self._columns, self._run = columns, run
        self._counts: Ints | None = None
        self._slots = np.zeros(0, np.intp)  # of the frontier's nodes, in the counts

    def count_level(self, level: Level, opened: Ints, parents: Ints | None) -> None:
        """Counts those nodes. `parents` says where the level's splits were in the last frontier that was counted."""
        sizes, classes = level.nodes.sizes, len(level.nodes.totals)
        if parents is None:
            pairs, slots = 1, opened
        else:
            larger, pair = np.divmod(opened, len(parents))
            pairs = int(pair.max()) + 1
            slots = pair + larger * pairs
        counts = np.zeros((classes, pairs * (1 + (parents is not None)), self._columns.width), np.int32)

        def count(batch: tuple[int, int]) -> None:
            first, last = batch
            rows = slice(level.starts[first], level.starts[last - 1] + sizes[last - 1])
            self._add([(counts, None)], level.rows[rows], level.y[rows], sizes[first:last], first)

        list(self._run(count, batches(sizes[:pairs], 16 * CELLS_IN_CACHE // self._columns.count)))
        if parents is not None and self._counts is not None:
            for own, before in zip(counts, self._counts, strict=True):
                before.take(self._slots.take(parents[:pairs]), 0, own[pairs:], "clip")
                own[pairs:] -= own[:pairs]
        self._counts, self._slots = counts, slots

    def forget(self) -> None:
        self._counts = None

    @property
    def is_kept(self) -> bool:
        return self._counts is not None

    def tables(self, part: Frontier, by_height: bool = False) -> Tables:
        """(groups, nodes, bins). A regression has one group unless `by_height`."""
        if self._counts is not None:
            return Tables(self._counts.take(self._slots[part.first :][: len(part.sizes)], 1), None, None)
        group, tables, sums = _empty_tables(part, by_height, (len(part.sizes), self._columns.width))
        self._add(sums, part.rows, group, part.sizes, 0)
        return tables

    def sparse_tables(self, part: Frontier) -> tuple[Ints, Tables]:
        """For nodes with far fewer cells than bins: `node * width + bin` where that has rows, and those sums."""
        columns = self._columns
        keys = columns.by_row.take(part.rows, 0) + columns.first_bins + (part.node * columns.width)[:, None]
        occupied, index = np.unique(keys.ravel(), return_inverse=True)
        group, tables, sums = _empty_tables(part, False, (len(occupied),))
        if group is not None:
            index += (group * len(occupied)).repeat(columns.count)
        _add_at(sums, index, slice(None), columns.count)
        return occupied, tables

    def _add(
        self, sums: list[tuple[Ints, Ints | None]], rows: Ints, group: Ints | None, sizes: Ints, first: int
    ) -> None:
        """Adds each row's value, or 1, to each table, in which the nodes start at `first`."""
        columns, (groups, nodes, width) = self._columns, sums[0][0].shape
        lines = np.arange(groups)[:, None] * nodes + np.arange(first, first + len(sizes))
        index_type = np.int32 if groups * nodes * width < 2**31 else np.int64
        offsets = (lines.reshape(-1, 1) * width + columns.first_bins).astype(index_type)
        line = np.arange(len(sizes)).repeat(sizes)
        if group is not None:
            line += group * len(sizes)
        step = max(1, _CELLS_AT_ONCE // columns.count)
        shifts = np.tile(columns.shifts, (min(step, len(rows)), 1)) if columns.shift else None
        for start in range(0, len(rows), step):
            chunk = slice(start, start + step)
            bins = columns.by_row.take(rows[chunk], 0)
            if shifts is not None:
                bins >>= shifts[: len(bins)]
            index = offsets.take(line[chunk], 0)
            index += bins
            _add_at(sums, index.ravel().astype(np.intp, copy=False), chunk, columns.count)


def _empty_tables(part: Frontier, by_height: bool, shape: tuple[int, ...]) -> tuple[Any, Tables, list[Any]]:
    """Each row's group, the tables, and each of those with what a row adds to it."""
    group, groups = (part.y, part.n_classes) if part.n_classes else (None, 1)
    if by_height and group is None:
        mean = (part.totals.amounts[0] / part.totals.weight).repeat(part.sizes)
        group, groups = part.y > (mean if part.weight is None else mean * part.weight), 2
    needed = (True, not part.n_classes, part.totals.rows is not None)
    tables: Any = [np.zeros((groups, *shape), np.int64) if is_needed else None for is_needed in needed]
    sums = [pair for pair in zip(tables, (part.weight, part.y, None), strict=True) if pair[0] is not None]
    return group, Tables(*tables), sums


def _add_at(sums: list[tuple[Ints, Ints | None]], index: Ints, rows: slice, columns: int) -> None:
    for table, values in sums:
        np.add.at(table.ravel(), index, table.dtype.type(1) if values is None else values[rows].repeat(columns))

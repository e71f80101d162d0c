"""The nodes that are still to be split, with their rows, and sums over those rows.

Weights and targets are scaled to whole numbers, node by node, so that every sum is exact in
float64. The order of additions then cannot matter: equal splits tie exactly, on every run.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tree2code.ir import Floats, Ints

CELLS_IN_CACHE = 40_000


class Sums(NamedTuple):
    """Sums over sets of rows. The arrays broadcast together, behind the first axis of `amounts`."""

    weight: Floats
    amounts: Floats  # the weighted target; the second class's weight; or each of many classes' weights
    rows: Floats | None = None  # only where a limit needs them and `weight` does not count them

    def map(self, change: Callable[..., Any], *others: "Sums") -> "Sums":
        rows = None if self.rows is None else change(self.rows, *(other.rows for other in others))
        weight = change(self.weight, *(other.weight for other in others))
        return Sums(weight, change(self.amounts, *(other.amounts for other in others)), rows)

    def at(self, index: Ints) -> "Sums":
        return self.map(lambda sums: sums.take(index, axis=-1))


@dataclass(frozen=True, eq=False)
class Frontier:
    """Nodes from the largest to the smallest. Per-row arrays are grouped by node."""

    # Per node
    sizes: Ints
    totals: Sums
    least_gain: Floats  # a split must gain more than this
    weight_scale: Floats  # scaled weight per unit of true weight
    mean_bounds: Floats | None  # (2, nodes): the means that monotone constraints leave to the children
    # Per row
    rows: Ints
    node: Ints
    group: Ints  # the class; in regression, 1 above the node's mean and 0 otherwise
    weight: Floats | None
    amount: Floats | None  # regression only
    n_groups: int

    @property
    def starts(self) -> Ints:
        return np.asarray(self.sizes.cumsum() - self.sizes)

    def part(self, first: int, last: int, rows: slice) -> "Frontier":
        nodes = slice(first, last)
        return Frontier(
            self.sizes[nodes],
            self.totals.map(lambda sums: sums[..., nodes]),
            self.least_gain[nodes],
            self.weight_scale[nodes],
            None if self.mean_bounds is None else self.mean_bounds[:, nodes],
            self.rows[rows],
            self.node[rows] - first,
            self.group[rows],
            None if self.weight is None else self.weight[rows],
            None if self.amount is None else self.amount[rows],
            self.n_groups,
        )

    def row_amounts(self, positions: Ints | slice = slice(None)) -> Ints:
        """(amounts, rows): what single rows add to `Sums.amounts`."""
        if self.amount is not None:
            return self.amount[None, positions].astype(np.int64)
        group = self.group[positions]
        members: Ints = group[None] if self.n_groups == 2 else group == np.arange(self.n_groups)[:, None]
        return np.multiply(members, 1 if self.weight is None else self.weight[positions].astype(np.int64))

    def chunks(self, width: int) -> Iterator[slice]:
        step = max(1, 2 * CELLS_IN_CACHE // width)
        return (slice(start, start + step) for start in range(0, len(self.rows), step))


class Tally:
    """Sums by cell, where each row lies in one cell of each column."""

    def __init__(self, frontier: Frontier, cells: int) -> None:
        self._frontier, self._cells = frontier, cells
        self._per_row = {"weight": frontier.weight}
        self._per_row |= {} if frontier.amount is None else {"amount": frontier.amount}
        self._per_row |= {} if frontier.totals.rows is None else {"rows": None}
        self._tables: dict[str, Any] = {}

    def add(self, rows: slice, cells: Ints, first_cell: Ints | int) -> Ints:
        """Counts the rows into `first_cell + cells`, and returns those cells, offset by group."""
        frontier, columns = self._frontier, cells.shape[1]
        index: Ints = (frontier.group[rows] * self._cells + first_cell).repeat(columns)
        index += cells.ravel()
        for name, values in self._per_row.items():
            each = None if values is None else values[rows].repeat(columns)
            counted = np.bincount(index, each, frontier.n_groups * self._cells)
            self._tables[name] = self._tables[name] + counted if name in self._tables else counted
        return index

    def sums(self) -> tuple[Sums, Sums]:
        """The sums, and the part of them that comes from rows which lie above the node's mean."""
        tables = {name: table.reshape(-1, self._cells) for name, table in self._tables.items()}
        weights = tables["weight"].astype(np.float64, copy=False)
        rows = tables["rows"].sum(axis=0, dtype=np.float64) if "rows" in tables else None
        weight, high = (weights[0] + weights[1], weights[1:]) if len(weights) == 2 else (weights.sum(axis=0), weights)
        if "amount" not in tables:
            return Sums(weight, high, rows), Sums(high, high)
        amounts = tables["amount"]
        return Sums(weight, amounts[:1] + amounts[1:], rows), Sums(high, amounts[1:])


def running_sums(steps: Any) -> Floats:
    """Along the last axis. NumPy accumulates integers seven times as fast as floats."""
    whole = steps.astype(np.int64, copy=False)
    return np.add.accumulate(whole, axis=-1, out=whole).astype(np.float64)


def run_starts(labels: Ints) -> Ints:
    """Where each run of equal labels begins."""
    opens = np.ones(len(labels), bool)
    np.not_equal(labels[1:], labels[:-1], out=opens[1:])
    return opens.nonzero()[0]

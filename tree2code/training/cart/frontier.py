"""The nodes of one level with their rows, and those among them that are still to be split.

Weights and targets are scaled to whole numbers, node by node, so that every sum is exact. The
order of additions then cannot matter, and a tree is the same on every run.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tree2code.ir import Bools, Floats, Ints
from tree2code.training.cart.runs import starts_of

CELLS_IN_CACHE = 128_000


class Sums(NamedTuple):
    """Sums over sets of rows. The arrays broadcast together, behind the first axis of `amounts`."""

    weight: Any
    amounts: Any  # the weighted target; the second class's weight; or each of many classes' weights
    rows: Any = None  # only where a limit needs them and `weight` does not count them

    def map(self, change: Callable[..., Any], *others: "Sums") -> "Sums":
        weights, amounts, rows = zip(self, *others, strict=True)
        return Sums(change(*weights), change(*amounts), None if self.rows is None else change(*rows))

    def at(self, index: Ints) -> "Sums":
        weight, amounts, rows = self
        return Sums(weight.take(index, -1), amounts.take(index, -1), None if rows is None else rows.take(index, -1))


class Nodes(NamedTuple):
    """What the tree keeps of each node. The last axis runs over nodes."""

    sizes: Ints
    totals: Floats  # as in Counts
    weight: Floats
    value: Floats
    impurity: Floats


@dataclass(eq=False, slots=True)
class Level:
    """The smaller child of each split, and then the larger ones in the same order."""

    nodes: Nodes
    starts: Ints
    mixed: Bools  # more than one target value
    # Per row, grouped by node and ascending in each
    rows: Ints
    y: Any
    weights: Floats | None


@dataclass(eq=False, slots=True)
class Frontier:
    """Nodes from the largest to the smallest."""

    first: int  # where these start, if they are a part of the level's frontier
    # Per node
    sizes: Ints
    starts: Ints
    totals: Sums
    least_gain: Floats  # a split must gain more than this
    rounding: Floats  # gains that are this close are equal
    least_weight: Floats | None  # of a child
    mean_bounds: Floats | None  # (2, nodes): the means that monotone constraints leave to the children
    # Per row, grouped by node
    rows: Ints
    y: Ints  # the class, or in regression the weighted target
    weight: Ints | None
    n_classes: int

    @property
    def only_counts(self) -> bool:
        """Whether rows differ in nothing but their class."""
        return self.weight is None and self.n_classes > 0

    @property
    def node(self) -> Ints:
        return np.arange(len(self.sizes)).repeat(self.sizes)

    def part(self, first: int, last: int) -> "Frontier":
        if last - first == len(self.sizes):
            return self
        nodes, start = slice(first, last), self.starts[first]
        rows = slice(start, self.starts[last - 1] + self.sizes[last - 1])
        return Frontier(
            first,
            self.sizes[nodes],
            self.starts[nodes] - start,
            self.totals.map(lambda sums: sums[..., nodes]),
            self.least_gain[nodes],
            self.rounding[nodes],
            None if self.least_weight is None else self.least_weight[nodes],
            None if self.mean_bounds is None else self.mean_bounds[:, nodes],
            self.rows[rows],
            self.y[rows],
            None if self.weight is None else self.weight[rows],
            self.n_classes,
        )

    def parts(self, first: int, costs: Ints, room: int) -> Iterator["Frontier"]:
        """The nodes that `costs` are for, from `first` on, in runs that fit the room."""
        return (self.part(first + start, first + end) for start, end in batches(costs, room))

    def row_amounts(self, positions: Ints | slice = slice(None)) -> Ints:
        """(amounts, rows): what single rows add to `Sums.amounts`."""
        y = self.y[positions]
        if not self.n_classes:
            return y[None]
        members: Ints = y[None] if self.n_classes == 2 else y == np.arange(self.n_classes)[:, None]
        return np.multiply(members, 1 if self.weight is None else self.weight[positions])


def batches(costs: Ints, room: int) -> Iterator[tuple[int, int]]:
    """Runs of items that cost at most `room` together, or of one item."""
    before, start = starts_of(costs), 0
    while start < len(costs):
        fits = before[-1] + costs[-1] - before[start] <= room
        end = len(costs) if fits else max(start + 1, int(before.searchsorted(before[start] + room, "right")) - 1)
        yield start, end
        start = end

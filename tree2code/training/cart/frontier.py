"""The data that the trainer holds about one level of a growing tree.

A `Level` has all the nodes at one depth, with their rows and their true statistics. Its `Frontier` has only the
nodes that may still be split, with weights and targets scaled to integers for the search.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Bools, Floats, Ints
from tree2code.training.cart.runs import batch_ranges

CELLS_IN_CACHE = 128_000  # about how many array elements a step can work on and stay in the processor's cache

# The side that a category or a special code takes at a split. It is absent if none of the node's rows had it.
ABSENT, LEFT, RIGHT = 0, 1, 2


class Sums(NamedTuple):
    """The sums that a gain is computed from, for many sets of rows at once, such as the left sides of many splits.

    `targets` has one more axis than the others, in front. It runs over:

        regression      one entry: the sum of weight * target
        two classes     one entry: the weight of the second class
        more classes    the weight of each class
    """

    weight: Any  # without row weights, this is the number of rows
    targets: Any
    n_rows: Any = None  # kept only if rows are weighted and `min_samples_leaf` needs their number

    def map(self, function: Callable[..., Any], *others: "Sums") -> "Sums":
        """Apply a function to each of the arrays. The matching arrays of `others` are its further arguments."""
        weights, targets, n_rows = zip(self, *others, strict=True)
        return Sums(function(*weights), function(*targets), None if self.n_rows is None else function(*n_rows))

    def take(self, indices: Ints) -> "Sums":
        """Return the sums at these indices of the last axis."""
        weight, targets, n_rows = self
        return Sums(
            weight.take(indices, -1), targets.take(indices, -1), None if n_rows is None else n_rows.take(indices, -1)
        )


def class_targets(class_weights: NDArray[Any]) -> NDArray[Any]:
    """Return `Sums.targets` for these weights by class. Of two classes, the first is implied and is left out."""
    return class_weights[1:] if len(class_weights) == 2 else class_weights


class NodeStats(NamedTuple):
    """The statistics that the finished tree keeps for its nodes. The last axis of each array runs over nodes."""

    sizes: Ints  # numbers of rows
    totals: Floats  # unweighted: the rows of each class, or the sum of the target
    weight: Floats
    value: Floats  # weighted: the share of each class, or the mean of the target
    impurity: Floats


@dataclass(eq=False, slots=True)
class Level:
    """The nodes at one depth of the tree, with their rows.

    The smaller child of every split comes first, and then the larger children in the same order. So with n
    splits in the level above, nodes i and n + i are siblings.
    """

    nodes: NodeStats
    starts: Ints  # per node: where its rows start in the arrays below
    is_impure: Bools  # per node: whether its rows have more than one target value
    # Per row, grouped by node, and in the table's order within a node
    rows: Ints  # positions in the table
    y: Any
    weights: Floats | None


@dataclass(eq=False, slots=True)
class Frontier:
    """The nodes of a level that may be split, from the largest to the smallest, or a batch of those.

    Weights, targets, gains and means are all in the scaled units of their node.
    """

    first_node: int  # where a batch starts in the whole frontier
    # Per node
    sizes: Ints
    starts: Ints
    totals: Sums
    min_gain: Floats  # a split must gain more than this
    tie_tolerance: Floats  # gains that are this close count as equal
    min_child_weight: Floats | None
    mean_bounds: Floats | None  # (2, nodes): the lowest and highest mean that monotone constraints allow a child
    # Per row, grouped by node
    rows: Ints  # positions in the table
    y: Ints  # the class, or in regression weight * target
    weights: Ints | None
    n_classes: int  # 0 in regression

    @property
    def is_unweighted_classification(self) -> bool:
        """Whether rows differ in nothing but their class, so that every sum is a count of rows."""
        return self.weights is None and self.n_classes > 0

    @property
    def n_targets(self) -> int:
        """The length of the first axis of `Sums.targets`."""
        return len(self.totals.targets)

    def node_of_rows(self) -> Ints:
        """Return the node that each row is in."""
        return np.arange(len(self.sizes)).repeat(self.sizes)

    def row_targets(self, positions: Ints | slice = slice(None)) -> Ints:
        """Return what the row at each position adds to `Sums.targets`, as an array of (targets, rows)."""
        y = self.y[positions]
        if not self.n_classes:
            return y[None]
        indicators: Ints = y[None] if self.n_classes == 2 else y == np.arange(self.n_classes)[:, None]
        return np.multiply(indicators, 1 if self.weights is None else self.weights[positions])

    def batches(self, first_node: int, costs: Ints, budget: int) -> Iterator["Frontier"]:
        """Yield nodes in batches that cost at most the budget. `costs` lists the nodes wanted, from `first_node` on."""
        for start, end in batch_ranges(costs, budget):
            yield self._batch(first_node + start, first_node + end)

    def _batch(self, first_node: int, end_node: int) -> "Frontier":
        if end_node - first_node == len(self.sizes):
            return self
        nodes = slice(first_node, end_node)
        first_row = self.starts[first_node]
        rows = slice(first_row, self.starts[end_node - 1] + self.sizes[end_node - 1])
        return Frontier(
            first_node=first_node,
            sizes=self.sizes[nodes],
            starts=self.starts[nodes] - first_row,
            totals=self.totals.map(lambda sums: sums[..., nodes]),
            min_gain=self.min_gain[nodes],
            tie_tolerance=self.tie_tolerance[nodes],
            min_child_weight=None if self.min_child_weight is None else self.min_child_weight[nodes],
            mean_bounds=None if self.mean_bounds is None else self.mean_bounds[:, nodes],
            rows=self.rows[rows],
            y=self.y[rows],
            weights=None if self.weights is None else self.weights[rows],
            n_classes=self.n_classes,
        )

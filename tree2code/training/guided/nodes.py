"""The nodes that the search explores. Each knows its best few splits, and remembers the children that they gave."""

import itertools
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tree2code.ir import Bools, Feature, Floats, Ints
from tree2code.ir.regions import Condition, Interval, Members, Region, anything, overlap
from tree2code.training.cart.settings import GrowthSettings
from tree2code.training.guided.bins import BinnedTable
from tree2code.training.guided.cuts import Cuts, Lineups, histograms

_COLUMNS_TO_TRY = 6
_COLUMNS_WITH_MORE_CUTS = 3
_MORE_CUTS = 2
_DISTANCE_BETWEEN_CUTS = 0.08  # as a share of the node's weight
# A node keeps the children of its best split. It forgets those of another once that has gone unused for as long as
# it took to make this many cells of four bytes.
_MAX_CELLS_TO_REMEMBER = 40_000_000
_CELLS_OF_TWO_BARE_NODES = 600  # without their rows and histograms
_ROWS_FOR_A_GLANCE = 200  # these nearly always show that a node has more than one outcome
_NEGLIGIBLE_GAIN = 1e-9  # as a share of the targets' whole squared error


class RowValues(NamedTuple):
    """What the search knows of each row of the table. All but the first have a row for each output."""

    weights: Floats
    outcomes: Floats
    estimates: Floats  # the teacher's
    targets: Floats  # the estimates, on the scale on which splits are ranked


class Candidate(NamedTuple):
    """One of a node's cuts, and how much it lowers the squared error of the targets."""

    gain: float
    column: int
    is_left: bytes  # a Boolean for each bin, as bytes so that a candidate can be a key


@dataclass(eq=False, repr=False)
class Node:
    """Some rows, and the conditions that lead to them."""

    number: int  # in the order of making
    rows: Ints
    depth: int
    region: Region
    summary: Floats  # the rows' weight, their mean outcomes, and the teacher's mean estimates
    rate: float  # its mean of the first outcome, which directions put in order
    is_pure: bool  # all its rows have the same outcome
    is_explored: bool = False  # its best cut has been looked for
    best: Candidate | None = None  # None if it cannot be split
    histograms: Floats = field(init=False)  # set together with `best`
    candidates: list[Candidate] | None = None  # worked out on first use
    divisions: dict[Candidate, "_Division"] = field(default_factory=dict)  # those that are remembered


class Split(NamedTuple):
    """A node, its test, and its two children."""

    node: Node
    feature_index: int
    goes_left: Condition
    n_missing: int
    left: Node
    right: Node


# A split without its node. If a node kept its splits, the cycle would delay freeing its rows.
_Division = tuple[int, Condition, int, Node, Node]


class NodeMaker:
    """Makes the root of some rows, and the splits of any node, within the limits of the settings."""

    def __init__(
        self, features: Sequence[Feature], table: BinnedTable, values: RowValues, settings: GrowthSettings, rows: Ints
    ) -> None:
        self._any_value = [anything(feature) for feature in features]
        self._numbers = itertools.count()
        self._cells_made = 0
        self._last_used: OrderedDict[tuple[Node, Candidate], int] = OrderedDict()  # in cells made, the oldest first
        self._table = table
        self._bins_by_column = np.ascontiguousarray(table.bins.T)
        self._settings = settings
        self._lineups = Lineups.of(table, np.arange(len(table.feature_indices)))
        self._outcomes = values.outcomes
        self._n_targets = len(values.targets)
        weights = values.weights
        self._to_summarise = np.vstack([weights, weights * values.outcomes, weights * values.estimates])
        self._min_weight = settings.min_weight_fraction_leaf * weights[rows].sum()
        self._min_gain = _NEGLIGIBLE_GAIN * (weights * values.targets**2).take(rows, axis=1).sum()

        # Every further sum costs a pass over the rows, so each is there only if a limit needs it.
        to_sum = [weights, *(weights * values.targets)]
        self._directions = None
        if settings.monotonic:
            self._directions = np.take(settings.monotonic, table.feature_indices[self._lineups.column])[:, None]
            self._outcome_sum = len(to_sum)
            to_sum.append(weights * values.outcomes[0])
        self._row_count = 0
        if (weights != 1).any():
            self._row_count = len(to_sum)
            to_sum.append(np.ones(len(weights)))
        self._to_sum = np.array(to_sum)

        self.root = self._node(rows.astype(np.int32), 0, {})
        self._find_best_cuts([self.root], self._histograms(rows))

    def candidates(self, node: Node) -> list[Candidate]:
        """Return the best cut of each leading column, and a few other cuts of the very best columns, best first."""
        if node.candidates is None:
            cuts, [gains] = self._allowed_cuts(node.histograms[:, None])
            best_lineups: dict[int, int] = {}  # by column
            for lineup in np.argsort(-gains.max(axis=1), kind="stable").tolist():
                best_lineups.setdefault(int(self._lineups.column[lineup]), lineup)
            found = []
            for place, lineup in enumerate(list(best_lineups.values())[:_COLUMNS_TO_TRY]):
                how_many = 1 + _MORE_CUTS if place < _COLUMNS_WITH_MORE_CUTS else 1
                found += self._distinct_cuts(cuts, gains[lineup], lineup, how_many)
            node.candidates = sorted(found, key=lambda candidate: -candidate.gain)
        return node.candidates

    def split(self, node: Node, candidate: Candidate) -> Split:
        """Return the split that a candidate makes of the node. Its children have no cuts until it is explored."""
        division = node.divisions.get(candidate)
        if division is None:
            division = node.divisions[candidate] = self._divide(node, candidate)
            self._cells_made += len(node.rows) + _CELLS_OF_TWO_BARE_NODES
            self._forget_unused()
        if candidate != node.best:
            self._last_used[node, candidate] = self._cells_made
            self._last_used.move_to_end((node, candidate))
        return Split(node, *division)

    def explore(self, split: Split) -> None:
        """Give a split's children their best cuts. That is most of its cost, and a refused split does without."""
        if split.left.is_explored:
            return
        split.left.is_explored = split.right.is_explored = True
        smaller, larger = sorted([split.left, split.right], key=lambda child: len(child.rows))
        if self._may_split(smaller) or self._may_split(larger):
            counted = self._histograms(smaller.rows)
            sums = np.concatenate([counted, split.node.histograms[:, None] - counted], axis=1)
            self._find_best_cuts([smaller, larger], sums)
            self._cells_made += 2 * sums.size

    def _forget_unused(self) -> None:
        while self._last_used:
            (node, candidate), last_used = next(iter(self._last_used.items()))
            if self._cells_made - last_used < _MAX_CELLS_TO_REMEMBER:
                return
            del self._last_used[node, candidate]
            del node.divisions[candidate]

    def _distinct_cuts(self, cuts: Cuts, gains: Floats, lineup: int, how_many: int) -> list[Candidate]:
        """Return the best cuts of one node's lineup, of which no two divide the rows nearly alike."""
        left_shares = cuts.left[0, 0, lineup] / cuts.total[0].item()
        found: list[Candidate] = []
        while len(found) < how_many and gains.max() > self._min_gain:
            cut = int(gains.argmax())
            found.append(self._candidate(cuts, 0, lineup, cut, gains[cut]))
            gains = np.where(np.abs(left_shares - left_shares[cut]) < _DISTANCE_BETWEEN_CUTS, 0.0, gains)
        return found

    def _candidate(self, cuts: Cuts, position: int, lineup: int, cut: int, gain: float) -> Candidate:
        is_left = cuts.bins_on_left(position, lineup, cut)
        return Candidate(float(gain), int(self._lineups.column[lineup]), is_left.tobytes())

    def _divide(self, node: Node, candidate: Candidate) -> _Division:
        table = self._table
        column = candidate.column
        bin_rows = node.histograms[self._row_count, column]
        is_left = self._bins_on_left(node, candidate)
        row_goes_left = is_left.take(self._bins_by_column[column].take(node.rows))

        feature_index = int(table.feature_indices[column])
        goes_left = table.condition(column, is_left, bin_rows > 0)
        any_value = self._any_value[feature_index]
        so_far = node.region.get(feature_index, any_value)
        left_part, right_part = overlap(so_far, goes_left), overlap(so_far, _opposite(goes_left, any_value))
        depth = node.depth + 1
        left = self._node(node.rows.compress(row_goes_left), depth, {**node.region, feature_index: left_part})
        right = self._node(node.rows.compress(~row_goes_left), depth, {**node.region, feature_index: right_part})
        return feature_index, goes_left, int(bin_rows[table.missing_bin(column)]), left, right

    def _bins_on_left(self, node: Node, candidate: Candidate) -> Bools:
        """Return which bins go left. A category, code or missing value that no row has goes to the heavier side."""
        column = candidate.column
        is_left = np.frombuffer(candidate.is_left, bool).copy()
        is_empty = node.histograms[self._row_count, column] == 0
        if not self._table.is_categorical[column]:
            amounts = slice(self._table.first_extra)
            if not (is_left & ~is_empty)[amounts].any():  # a threshold can send all amounts left, but not right
                is_left = ~is_left
            is_empty[amounts] = False
        is_left[is_empty] = 2 * node.histograms[0, column, is_left].sum() > node.summary[0]
        return is_left

    def _node(self, rows: Ints, depth: int, region: Region) -> Node:
        summary = self._to_summarise.take(rows, axis=1).sum(axis=1)
        summary[1:] /= summary[0]
        is_pure = self._have_one_outcome(rows[:_ROWS_FOR_A_GLANCE]) and self._have_one_outcome(rows)
        return Node(next(self._numbers), rows, depth, region, summary, float(summary[1]), is_pure)

    def _have_one_outcome(self, rows: Ints) -> bool:
        outcomes = self._outcomes.take(rows, axis=1)
        return bool((outcomes == outcomes[:, :1]).all())

    def _histograms(self, rows: Ints) -> Floats:
        return histograms(self._table.bins.take(rows, axis=0), self._table.n_bins, self._to_sum.take(rows, axis=1))

    def _may_split(self, node: Node) -> bool:
        settings = self._settings
        has_enough_rows = len(node.rows) >= max(settings.min_samples_split, 2 * settings.min_samples_leaf)
        return has_enough_rows and node.depth != settings.max_depth and not node.is_pure

    def _find_best_cuts(self, nodes: list[Node], sums: Floats) -> None:
        """Give each node that may be split its best cut."""
        cuts, gains = self._allowed_cuts(sums)
        for position, node in enumerate(nodes):
            lineup, cut = divmod(int(gains[position].argmax()), gains.shape[-1])
            gain = gains[position, lineup, cut]
            if gain > self._min_gain and self._may_split(node):
                node.histograms = sums[:, position]
                node.best = self._candidate(cuts, position, lineup, cut, gain)

    def _allowed_cuts(self, sums: Floats) -> tuple[Cuts, Floats]:
        """Return the cuts of some nodes' histograms, and their gains, which are 0 where the settings forbid a cut."""
        cuts = Cuts(sums, self._n_targets, self._lineups)
        left, right = cuts.left, cuts.right
        is_allowed = np.minimum(left[self._row_count], right[self._row_count]) >= self._settings.min_samples_leaf
        if self._min_weight:
            is_allowed &= np.minimum(left[0], right[0]) >= self._min_weight
        if self._directions is not None:
            rise = right[self._outcome_sum] * left[0] - left[self._outcome_sum] * right[0]
            is_in_order = self._directions * rise >= 0
            is_in_order[..., -1] = True  # the last cut keeps all amounts together
            is_allowed &= is_in_order
        return cuts, np.where(is_allowed, cuts.gains(), 0.0)


def _opposite(goes_left: Condition, any_value: Condition) -> Condition:
    """Return the condition of the rows that go right."""
    if isinstance(goes_left, Interval):
        return Interval(above=goes_left.at_most, missing=not goes_left.missing, exceptions=goes_left.exceptions)
    assert isinstance(any_value, Members)
    return Members(any_value.positions - goes_left.positions, not goes_left.unseen, not goes_left.missing)

"""Scores the cuts of columns with special codes. A cut gets the gain of its best assignment of the codes.

Trying every assignment at every cut would multiply the work, so an upper bound rules most cuts out first. Dividing
rows further never lowers a gain. So no assignment gains more than this split into many parts would:

    | amounts up to the cut | amounts above it | code -7 | code -8 | missing |

Its gain is that of the cut among the amounts alone, plus the gain of parting the amounts and all the codes from one
another. The second term is the same for every cut of a node's column.

A cut after the node's last amount leaves all the amounts on the left, and so only sets codes apart.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from tree2code.ir import Bools, Floats, Ints
from tree2code.training.cart.code_assignments import assigned_sums, count_assignments, extreme_sums
from tree2code.training.cart.frontier import CELLS_IN_CACHE, Frontier, Sums
from tree2code.training.cart.split_scoring import BOUND_MARGIN, CutScorer, SplitScorer

# The cuts whose bound is at least this share of their node's highest are tried first. Their gains rule out others.
_SHARE_TRIED_FIRST = 0.85
_ROUNDING_IN_TOLERANCES = 100  # how far rounding may take a bound below a gain, in units of the tolerance for ties


class CodedCuts(NamedTuple):
    """Some cuts, with all that their gains depend on. The last axis of each array runs over the cuts."""

    nodes: Ints
    left: Sums  # of the rows up to the cut
    amounts: Sums  # of all the node's amounts
    codes: Sums  # (codes, cuts)
    directions: Ints | None


def assignment_gains(cuts: CodedCuts, scorer: SplitScorer, frontier: Frontier) -> Floats:
    """Return the gain of each cut under each assignment of the codes: (assignments, cuts)."""
    parts_amounts = cuts.left.weight < cuts.amounts.weight
    left_amounts = cuts.left.map(partial(np.where, parts_amounts), cuts.amounts)
    left = assigned_sums(cuts.codes).map(lambda codes, amounts: codes + amounts[..., None, :], left_amounts)
    # A split that keeps the amounts together cannot break their direction.
    directions = None if cuts.directions is None else np.where(parts_amounts, cuts.directions, 0)
    return scorer.gains(left, frontier, cuts.nodes, directions)


class CodedCutScorer(CutScorer):
    """Scores the cuts of one batch of nodes. A cut that is certain not to be its node's best may get a gain of 0.

    `codes` has the sums of each code: (codes, nodes, columns). Inside, nodes and columns share one axis of *runs*.
    """

    assigns_codes = True

    def __init__(self, scorer: SplitScorer, frontier: Frontier, directions: Ints | None, codes: Sums) -> None:
        super().__init__(scorer, frontier, directions)
        n_codes, n_nodes, self._n_columns = codes.weight.shape
        self._codes = codes.map(lambda sums: sums.reshape(*sums.shape[:-2], -1).astype(np.float64))
        cells_per_cut = count_assignments(n_codes, frontier.n_targets) * frontier.n_targets
        self._cuts_at_once = max(1, CELLS_IN_CACHE // cells_per_cut)
        self._best_gains = np.zeros(n_nodes)

        # Take the codes out of each node one after another, and add up the gains. What remains is the amounts.
        remaining = frontier.totals.map(lambda sums: sums.repeat(self._n_columns, -1))
        self._gain_of_parting = np.zeros(n_nodes * self._n_columns)
        for slot in range(n_codes):
            code = self._codes.map(lambda sums, slot=slot: sums[..., slot, :])
            self._gain_of_parting += scorer.criterion.gain(code, _never_empty(remaining))
            remaining = remaining.map(np.subtract, code)
        self._amounts = remaining

    def gains(self, left: Sums, nodes: Ints, columns: Ints, is_cut: Bools | None) -> Floats:
        runs = nodes * self._n_columns + columns
        left = left.map(lambda sums: np.broadcast_to(sums, np.broadcast_shapes(sums.shape, runs.shape)))
        amounts = Sums(self._amounts.weight, self._amounts.targets).take(runs)
        bounds = self.criterion.gain(left, _never_empty(amounts))
        bounds *= left.weight < amounts.weight  # further on, `left` has codes in it
        bounds += self._gain_of_parting.take(runs)
        if is_cut is not None:
            bounds *= is_cut

        highest_bounds = _highest_by_node(bounds, nodes, len(self._best_gains))
        gains = np.zeros(bounds.shape)
        for least_bounds in (_SHARE_TRIED_FIRST * highest_bounds, 0.0):
            cuts = np.flatnonzero(bounds > np.maximum(least_bounds, self._gains_to_match()).take(nodes))
            for start in range(0, len(cuts), self._cuts_at_once):
                self._try_cuts(cuts[start : start + self._cuts_at_once], left, runs, gains)
            bounds.flat[cuts] = 0  # so that they are not tried again
        return gains

    def gain_upper_bounds(self, cumulative: Sums, in_bin: Sums, above_mean: Sums, columns: Ints) -> Floats:
        n_nodes = len(self._best_gains)
        runs = np.arange(n_nodes)[:, None] * self._n_columns + columns
        extremes = extreme_sums(Sums(self._codes.weight, self._codes.targets))
        bounds = np.zeros(runs.shape)
        for weights, targets in zip(extremes.weight, extremes.targets.swapaxes(0, 1), strict=True):
            with_codes = Sums(weights, targets).take(runs).map(np.add, cumulative)
            np.maximum(bounds, super().gain_upper_bounds(with_codes, in_bin, above_mean, columns), out=bounds)
        return bounds

    def _try_cuts(self, cuts: Ints, left: Sums, runs: Ints, gains: Floats) -> None:
        """Fill in the gains of the cuts at these positions of the flattened arrays."""
        index = np.unravel_index(cuts, gains.shape)
        chosen = left.map(lambda sums: sums[(..., *index)])
        cut_runs = runs[index]
        nodes, columns = np.divmod(cut_runs, self._n_columns)
        directions = None if self._directions is None else self._directions.take(columns)
        coded_cuts = CodedCuts(nodes, chosen, self._amounts.take(cut_runs), self._codes.take(cut_runs), directions)
        cut_gains = assignment_gains(coded_cuts, self.split_scorer, self._frontier).max(axis=0)
        gains[index] = cut_gains
        np.maximum.at(self._best_gains, nodes, cut_gains)

    def _gains_to_match(self) -> Floats:
        """Return the bound that a cut must exceed to have a chance, in each node."""
        frontier = self._frontier
        best_gains = self._best_gains - _ROUNDING_IN_TOLERANCES * frontier.tie_tolerance
        return np.asarray(np.maximum(best_gains, frontier.min_gain) * (1 - BOUND_MARGIN))


def _highest_by_node(values: Floats, nodes: Ints, n_nodes: int) -> Floats:
    """Return the highest of each node's values, or 0. `nodes` broadcasts to the shape of the values."""
    nodes = np.array(nodes, ndmin=values.ndim)
    axes_within_nodes = tuple(axis for axis, length in enumerate(nodes.shape) if length == 1)
    highest = np.zeros(n_nodes)
    np.maximum.at(highest, nodes.ravel(), values.max(axis=axes_within_nodes).ravel())
    return highest


def _never_empty(total: Sums) -> Sums:
    """Return sums that a gain can be divided by. Where there are no rows, that gain comes out as 0."""
    return total._replace(weight=np.maximum(total.weight, 1))

"""The outcomes and weights of the compared rows, and the figures of any part of them.

A part is given as the share of each row that is in it. That is 0 or 1, except for rows that tie at a cut-off.
"""

from dataclasses import dataclass

import numpy as np

from tree2code.analysis.metrics import area_under_curve
from tree2code.ir import Bools, Floats, Ints
from tree2code.reports.changes.results import Counts, SwapSet


@dataclass(frozen=True, eq=False)
class Outcomes:
    """Whether each row's outcome is known, whether it is the bad one, and the row's weight."""

    is_known: Bools
    is_bad: Bools
    weights: Floats

    def share(self, part: Floats | Bools) -> float:
        """Return a part's share of all the rows."""
        return float(np.average(part, weights=self.weights))

    def bad_rate(self, part: Floats | Bools) -> float | None:
        """Return the bad rate of a part, or None if none of its outcomes is known."""
        counted = part * self.is_known * self.weights
        return float(np.average(self.is_bad, weights=counted)) if counted.any() else None

    def counts(self, part: Floats | Bools) -> Counts:
        """Return the counts of a part."""
        weights = part * self.weights
        sums = (weights.sum(), weights[self.is_known].sum(), weights[self.is_bad].sum())
        return Counts(round(float(part.sum())), *map(float, sums))

    def counts_by_pair(self, first: Ints, second: Ints) -> dict[tuple[int, int], Counts]:
        """Return the counts for each pair of numbers that some row has. Neither number is negative."""
        width = int(second.max(initial=0)) + 1
        pairs, groups = np.unique(first.astype(np.int64) * width + second, return_inverse=True)
        amounts = (None, self.weights, self.weights * self.is_known, self.weights * self.is_bad)
        sums = zip(*(np.bincount(groups, amount).tolist() for amount in amounts), strict=True)
        return {divmod(pair, width): Counts(*of_pair) for pair, of_pair in zip(pairs.tolist(), sums, strict=True)}

    def auc(self, probabilities: Floats) -> float | None:
        """Return the AUC, or None unless the rows have both outcomes."""
        if self.bad_rate(self.is_known) in (None, 0, 1):
            return None
        known = self.is_known
        return area_under_curve(probabilities[known], self.is_bad[known], self.weights[known])

    def swap_set(self, approved_by_one: Floats | Bools, approved_by_other: Floats | Bools) -> SwapSet:
        """Return the rows that one model approves and the other does not."""
        part = approved_by_one * (1.0 - approved_by_other)
        return SwapSet(round(float(part.sum())), self.bad_rate(part))

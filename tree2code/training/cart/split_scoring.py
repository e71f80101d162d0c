"""Scores candidate splits: each gets its criterion's gain, or 0 if the settings forbid it."""

import numpy as np

from tree2code.ir import Bools, Floats, Ints
from tree2code.training.cart.criteria import EntropyCriterion, SplitCriterion, VarianceCriterion
from tree2code.training.cart.frontier import Frontier, Sums
from tree2code.training.cart.settings import GrowthSettings

BOUND_MARGIN = 1e-9  # relative: a bound that falls short by less than this may do so only by rounding


class SplitScorer:
    """Applies one tree's criterion, its limits on the size of a child, and its monotone constraints."""

    def __init__(self, settings: GrowthSettings, n_classes: int, total_weight: float, is_weighted: bool) -> None:
        self.criterion: SplitCriterion
        if settings.criterion == "entropy":
            self.criterion = EntropyCriterion(None if is_weighted else int(total_weight))
        else:
            self.criterion = VarianceCriterion(n_classes)
        self._min_child_rows = settings.min_samples_leaf

    def gains(self, left: Sums, frontier: Frontier, nodes: Ints, directions: Ints | None = None) -> Floats:
        """Return the gain of each candidate split, from the sums of its left child.

        `nodes` gives each candidate's node in the frontier, and `directions` the monotone constraint on its feature.
        """
        total = frontier.totals.take(nodes)
        if left.targets.ndim > total.targets.ndim:  # the candidates have an axis for columns too
            total = total._replace(targets=total.targets[:, None])
        gains = self.criterion.gain(left, total)
        self.forbid_small_children(gains, left, frontier, nodes)
        if frontier.mean_bounds is not None and directions is not None:
            gains *= _is_monotone(left, total, frontier.mean_bounds.take(nodes, axis=1), directions)
        return gains

    def forbid_small_children(self, gains: Floats, left: Sums, frontier: Frontier, nodes: Ints) -> None:
        """Set a gain to 0 where its split would leave a child too few rows, or too little weight."""
        min_rows = self._min_child_rows
        if min_rows > 1:
            left_rows = left.weight if left.n_rows is None else left.n_rows
            gains *= (left_rows >= min_rows) & (left_rows <= frontier.sizes.take(nodes) - min_rows)
        if frontier.min_child_weight is not None:
            min_weight = frontier.min_child_weight.take(nodes)
            gains *= (left.weight >= min_weight) & (frontier.totals.weight.take(nodes) - left.weight >= min_weight)


class CutScorer:
    """Scores the cuts of numeric columns in one batch of nodes. `directions` gives each column's constraint."""

    assigns_codes = False  # if it does, it needs every class's sums, and each cut costs it much more

    def __init__(self, scorer: SplitScorer, frontier: Frontier, directions: Ints | None) -> None:
        self.criterion = scorer.criterion
        self.split_scorer = scorer
        self._frontier = frontier
        self._directions = directions

    def gains(self, left: Sums, nodes: Ints, columns: Ints, is_cut: Bools | None) -> Floats:
        """Return the gain at each place in the columns, from the sums up to it. It is 0 where no cut can be made.

        The arguments broadcast to one shape.
        """
        directions = None if self._directions is None else self._directions.take(columns)
        gains = self.split_scorer.gains(left, self._frontier, nodes, directions)
        if is_cut is not None:
            gains *= is_cut
        return gains

    def gain_upper_bounds(self, cumulative: Sums, in_bin: Sums, above_mean: Sums, columns: Ints) -> Floats:
        """Return `SplitCriterion.gain_upper_bound` for bins that lie in these columns."""
        return self.criterion.gain_upper_bound(cumulative, in_bin, above_mean, self._frontier)


def _is_monotone(left: Sums, total: Sums, mean_bounds: Floats, directions: Ints) -> Bools:
    """Return whether each split's children have means in the right order, and within the node's bounds.

    A split on an unconstrained feature always passes, as in scikit-learn. Its children's values are clipped later.
    """
    low, high = mean_bounds
    left_mean = left.targets[0] / np.maximum(left.weight, 1)
    right_mean = (total.targets[0] - left.targets[0]) / np.maximum(total.weight - left.weight, 1)
    is_within_bounds = (np.minimum(left_mean, right_mean) >= low) & (np.maximum(left_mean, right_mean) <= high)
    is_in_order = directions * (right_mean - left_mean) >= 0
    return np.asarray((directions == 0) | (is_within_bounds & is_in_order))

"""What a split gains, and the most that any cut inside a bin could gain.

A gain is the fall in weight times impurity, in the frontier's scaled units.
"""

from typing import Protocol

import numpy as np

from tree2code.ir import Floats, Ints
from tree2code.training.frontier import Frontier, Sums
from tree2code.training.settings import Growth


class Impurity(Protocol):
    def of_shares(self, shares: Floats) -> Floats:
        """The impurity of each row of class shares."""

    def gain(self, left: Sums, total: Sums) -> Floats: ...

    def ceiling(self, through: Sums, inside: Sums, high: Sums, total: Sums) -> Floats:
        """No cut inside a bin gains more. `through` sums up to the bin's end, and `high` is as in Tally."""

    def chance(self, impurity: Floats) -> Floats:
        """What one more level of a column of pure noise is expected to gain, per unit of row weight."""


class Squares:
    """Variance, and Gini: the summed variance of the class indicators."""

    def __init__(self, n_classes: int) -> None:
        self._two_classes = n_classes == 2  # one indicator stands for both, and so counts twice

    def of_shares(self, shares: Floats) -> Floats:
        return np.asarray((shares * (1 - shares)).sum(axis=1))

    def gain(self, left: Sums, total: Sums) -> Floats:
        excess = left.amounts * total.weight
        excess -= total.amounts * left.weight
        excess *= excess
        squares: Floats = excess[0] if len(excess) == 1 else excess.sum(axis=0)
        squares /= self._spread(left.weight, total.weight) * (total.weight / (1 + self._two_classes))
        return squares

    def ceiling(self, through: Sums, inside: Sums, high: Sums, total: Sums) -> Floats:
        # The left side's excess over the mean peaks if the bin's high rows come first, and dips if last.
        mean = total.amounts / total.weight
        before_weight = through.weight - inside.weight
        rise = high.amounts - mean * high.weight
        peak = through.amounts - inside.amounts - mean * before_weight + rise
        dip = through.amounts - mean * through.weight - rise
        if self._two_classes:  # the gain is convex, so those two orders are the extremes
            first = peak[0] ** 2 / self._spread(before_weight + high.weight[0], total.weight)
            last = dip[0] ** 2 / self._spread(through.weight - high.weight[0], total.weight)
            return np.asarray(np.maximum(first, last) * (2 * total.weight))
        narrowest = np.minimum(
            self._spread(before_weight + 1, total.weight), self._spread(through.weight - 1, total.weight)
        )
        return np.asarray((np.maximum(peak, -dip) ** 2).sum(axis=0) * total.weight / narrowest)

    def chance(self, impurity: Floats) -> Floats:
        return impurity

    @staticmethod
    def _spread(left_weight: Floats, weight: Floats) -> Floats:
        return np.maximum(left_weight * (weight - left_weight), 1.0)


class Entropy:
    """In bits. Where weights are counts of at most `rows`, the logarithms come from a table."""

    def __init__(self, rows: int | None) -> None:
        self._table = None if rows is None else _x_log_x(np.arange(rows + 1.0))

    def of_shares(self, shares: Floats) -> Floats:
        return np.asarray(0.0 - (shares * np.log2(np.where(shares > 0, shares, 1))).sum(axis=1))

    def gain(self, left: Sums, total: Sums) -> Floats:
        whole = _by_class(total)
        sides = sum(self._both_sides(part, all_) for part, all_ in zip(_by_class(left), whole, strict=True))
        return np.asarray(sides - self._both_sides(left.weight, total.weight) + self._parent(total))

    def ceiling(self, through: Sums, inside: Sums, high: Sums, total: Sums) -> Floats:
        # The gain is a convex term per class, less a convex term in the weight. Under the last
        # one's tangent the classes come apart, and each is at its most at one end of the bin.
        middle = np.minimum(np.maximum(through.weight - np.floor(inside.weight / 2), 1), total.weight - 1)
        slope = np.log2(middle / (total.weight - middle))
        ceiling: Floats = self._parent(total) - self._both_sides(middle, total.weight) + slope * middle
        for end, within, all_ in zip(_by_class(through), _by_class(inside), _by_class(total), strict=True):
            start = end - within
            ceiling += np.maximum(
                self._both_sides(start, all_) - slope * start, self._both_sides(end, all_) - slope * end
            )
        return ceiling + 1e-13 * total.weight  # room for the rounding of the logarithms

    def chance(self, impurity: Floats) -> Floats:
        return impurity.clip(0.5 / np.log(2))

    def _x_log_x(self, weight: Floats) -> Floats:
        return _x_log_x(weight) if self._table is None else self._table.take(weight.astype(np.intp))

    def _both_sides(self, left: Floats, total: Floats) -> Floats:
        return self._x_log_x(left) + self._x_log_x(total - left)

    def _parent(self, total: Sums) -> Floats:
        return np.asarray(self._x_log_x(total.weight) - sum(map(self._x_log_x, _by_class(total))))


def _by_class(sums: Sums) -> list[Floats]:
    return list(sums.amounts) if len(sums.amounts) > 1 else [sums.weight - sums.amounts[0], sums.amounts[0]]


def _x_log_x(weight: Floats) -> Floats:
    logs: Floats = np.log2(np.maximum(weight, 0.25))
    logs *= weight
    return logs


class Judge:
    """Scores splits, with 0 for those that the settings forbid."""

    def __init__(self, growth: Growth, n_classes: int, total_weight: float, weighted: bool) -> None:
        self._least_weight = growth.min_weight_fraction_leaf * total_weight
        self.impurity: Impurity = (
            Entropy(None if weighted else int(total_weight)) if growth.criterion == "entropy" else Squares(n_classes)
        )
        self._least_rows = growth.min_samples_leaf

    def gains(self, left: Sums, frontier: Frontier, node: Ints, direction: Ints | None = None) -> Floats:
        """`node` says whose split each is, and `direction` is its input's monotone constraint."""
        total = frontier.totals.at(node)
        if extra_axes := left.amounts.ndim - total.amounts.ndim:
            total = total._replace(amounts=total.amounts[(slice(None), *[None] * extra_axes)])
        gains = self.impurity.gain(left, total)
        if self._least_rows > 1:
            rows = left.weight if left.rows is None else left.rows
            gains *= (rows >= self._least_rows) & (rows <= frontier.sizes.take(node) - self._least_rows)
        if self._least_weight:
            least = (self._least_weight * frontier.weight_scale).take(node)
            gains *= (left.weight >= least) & (total.weight - left.weight >= least)
        if frontier.mean_bounds is not None and direction is not None:
            # Splits on other inputs may overstep the bounds, as in scikit-learn: their values are clipped.
            low, high = frontier.mean_bounds.take(node, axis=1)
            left_mean = left.amounts[0] / np.maximum(left.weight, 1)
            right_mean = (total.amounts[0] - left.amounts[0]) / np.maximum(total.weight - left.weight, 1)
            within = (np.minimum(left_mean, right_mean) >= low) & (np.maximum(left_mean, right_mean) <= high)
            gains *= (direction == 0) | (within & (direction * (right_mean - left_mean) >= 0))
        return gains

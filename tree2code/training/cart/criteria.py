"""What a split gains, and the most that any cut inside a bin could gain.

A gain is the fall in weight times impurity, in the frontier's scaled units.
"""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Floats, Ints
from tree2code.training.cart.frontier import Frontier, Sums
from tree2code.training.cart.settings import Growth


class Impurity(Protocol):
    def of_shares(self, shares: Floats) -> Floats:
        """The impurity of each column of class shares."""

    def gain(self, left: Sums, total: Sums) -> Floats: ...

    def ceiling(self, through: Sums, inside: Sums, high: Sums, frontier: Frontier) -> Floats:
        """No cut inside a bin gains more. `through` sums up to the bin's end, and `high` is as in Tables."""

    def changes(self, before: Ints, total: Ints) -> Ints:
        """Whole numbers to sum for each unweighted row that goes left, after `before` of the `total` in its class."""

    def gain_of_changes(self, sums: Ints, rows: Floats, totals: Sums, node: Ints) -> Floats:
        """The gain with that many rows on the left, from the sums of their `changes`."""

    def chance(self, impurity: Floats) -> Floats:
        """What one more level of a column of pure noise is expected to gain, per unit of row weight."""


class Squares:
    """Variance, and Gini: the summed variance of the class indicators."""

    def __init__(self, n_classes: int) -> None:
        self._two_classes = n_classes == 2  # one indicator stands for both, and so counts twice

    def of_shares(self, shares: Floats) -> Floats:
        return np.asarray(np.add.reduce(shares * (1 - shares)))

    def gain(self, left: Sums, total: Sums) -> Floats:
        excess = left.amounts - total.amounts / total.weight * left.weight
        excess *= excess
        squares: Floats = excess[0] if len(excess) == 1 else excess.sum(axis=0)
        spread = self._spread(left.weight, total.weight)
        squares *= np.divide(total.weight * (1 + self._two_classes), spread, out=spread)
        return squares

    def ceiling(self, through: Sums, inside: Sums, high: Sums, frontier: Frontier) -> Floats:
        total = frontier.totals.map(lambda sums: sums[..., None])
        # The left side's excess over the mean peaks if the bin's high rows come first, and dips if last.
        if self._two_classes:  # the gain is convex, so those two orders are the extremes
            first = Sums(through.weight - (inside.weight - high.weight[0]), through.amounts)
            last = Sums(through.weight - high.weight[0], through.amounts - high.amounts)
            return np.maximum(self.gain(first, total), self.gain(last, total))
        mean = total.amounts / total.weight
        before_weight = through.weight - inside.weight
        peak = through.amounts - inside.amounts + high.amounts - mean * (before_weight + high.weight)
        depth = mean * (through.weight - high.weight) - (through.amounts - high.amounts)
        squares = np.add.reduce(np.square(np.maximum(peak, depth, out=peak), out=peak))
        narrowest = np.minimum(
            self._spread(before_weight + 1, total.weight), self._spread(through.weight - 1, total.weight)
        )
        # At a column's ends that spread is tiny, but so is the excess: at most the lighter side times the reach.
        return np.asarray(np.minimum(squares * total.weight / narrowest, 2 * _reach(frontier) * np.sqrt(squares)))

    def changes(self, before: Ints, total: Ints) -> Ints:
        return np.array([2 * before + 1, total])  # in the sums over the classes of left * left and left * total

    def gain_of_changes(self, sums: Ints, rows: Floats, totals: Sums, node: Ints) -> Floats:
        size = totals.weight.take(node)
        share = rows / size
        squares = sums[1] * (-2 * share)
        squares += sums[0]
        squares += share * share * np.add.reduce(totals.amounts**2).take(node)
        squares *= size / self._spread(rows, size)
        return np.asarray(squares)

    def chance(self, impurity: Floats) -> Floats:
        return impurity

    @staticmethod
    def _spread(left_weight: Floats, weight: Floats) -> Floats:
        """A true split has at least `weight - 1`. The floor keeps rounding from giving an empty side a gain."""
        spread = weight - left_weight
        spread *= left_weight
        return np.maximum(spread, weight / 2, out=spread)


class Entropy:
    """In bits. Where weights are counts of at most `rows`, the logarithms come from a table."""

    def __init__(self, rows: int | None) -> None:
        self._table = None if rows is None else _x_log_x(np.arange(rows + 1.0))

    def of_shares(self, shares: Floats) -> Floats:
        return np.asarray(0.0 - np.add.reduce(shares * np.log2(shares + (shares == 0))))

    def gain(self, left: Sums, total: Sums) -> Floats:
        if self._table is not None:
            left, total = (Sums(sums.weight.astype(np.intp), sums.amounts.astype(np.intp)) for sums in (left, total))
        gains, *others = (self._both_sides(*pair) for pair in zip(_by_class(left), _by_class(total), strict=True))
        for other in others:
            gains += other
        gains += self._parent(total) - self._both_sides(left.weight, total.weight)
        return gains

    def changes(self, before: Ints, total: Ints) -> Ints:
        after, until = (
            np.rint(self._both_sides(count, total) * _whole_scale(len(total))) for count in (before + 1, before)
        )
        return np.asarray(after.astype(np.int64) - until.astype(np.int64))[None]

    def gain_of_changes(self, sums: Ints, rows: Floats, totals: Sums, node: Ints) -> Floats:
        size = totals.weight.take(node)
        gains: Floats = sums[0] * (1 / _whole_scale(len(rows)))
        gains += self._x_log_x(size) - self._both_sides(rows, size)
        return gains

    def ceiling(self, through: Sums, inside: Sums, high: Sums, frontier: Frontier) -> Floats:
        total = frontier.totals.map(lambda sums: sums[..., None])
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
        return np.asarray(ceiling + 1e-13 * total.weight)  # room for the rounding of the logarithms

    def chance(self, impurity: Floats) -> Floats:
        return impurity.clip(0.5 / np.log(2))

    def _x_log_x(self, weight: NDArray[Any]) -> Floats:
        return _x_log_x(weight) if self._table is None else self._table.take(weight.astype(np.intp, copy=False))

    def _both_sides(self, left: NDArray[Any], total: NDArray[Any]) -> Floats:
        terms = self._x_log_x(left)
        terms += self._x_log_x(total - left)
        return terms

    def _parent(self, total: Sums) -> Floats:
        return np.asarray(self._x_log_x(total.weight) - sum(map(self._x_log_x, _by_class(total))))


def _reach(frontier: Frontier) -> Floats:
    """(nodes, 1): how far a row's target can lie from its node's mean."""
    if frontier.n_classes:
        return np.full((1, 1), np.sqrt(2))
    y = frontier.y if frontier.weight is None else frontier.y / frontier.weight
    mean = frontier.totals.amounts[0] / frontier.totals.weight
    lowest, highest = (pick.reduceat(y, frontier.starts) for pick in (np.minimum, np.maximum))
    return np.asarray(np.maximum(highest - mean, mean - lowest)[:, None])


def _whole_scale(rows: int) -> float:
    """A power of two by which x log x stays within 64-bit integers, up to that many rows."""
    return float(2 ** (57 - rows.bit_length()))


def _by_class(sums: Sums) -> list[Floats]:
    return list(sums.amounts) if len(sums.amounts) > 1 else [sums.weight - sums.amounts[0], sums.amounts[0]]


def _x_log_x(weight: Floats) -> Floats:
    logs: Floats = np.log2(np.maximum(weight, 0.25))
    logs *= weight
    return logs


class Judge:
    """Scores splits, with 0 for those that the settings forbid."""

    def __init__(self, growth: Growth, n_classes: int, total_weight: float, weighted: bool) -> None:
        self.impurity: Impurity = (
            Entropy(None if weighted else int(total_weight)) if growth.criterion == "entropy" else Squares(n_classes)
        )
        self._least_rows = growth.min_samples_leaf

    def gains(self, left: Sums, frontier: Frontier, node: Ints, direction: Ints | None = None) -> Floats:
        """`node` says whose split each is, and `direction` is its input's monotone constraint."""
        total = frontier.totals.at(node)
        if extra_axes := left.amounts.ndim - total.amounts.ndim:
            total = total._replace(amounts=total.amounts[(slice(None), *[None] * extra_axes)])
        gains = self.allowed(self.impurity.gain(left, total), left, frontier, node)
        if frontier.mean_bounds is not None and direction is not None:
            # Splits on other inputs may overstep the bounds, as in scikit-learn: their values are clipped.
            low, high = frontier.mean_bounds.take(node, axis=1)
            left_mean = left.amounts[0] / np.maximum(left.weight, 1)
            right_mean = (total.amounts[0] - left.amounts[0]) / np.maximum(total.weight - left.weight, 1)
            within = (np.minimum(left_mean, right_mean) >= low) & (np.maximum(left_mean, right_mean) <= high)
            gains *= (direction == 0) | (within & (direction * (right_mean - left_mean) >= 0))
        return gains

    def allowed(self, gains: Floats, left: Sums, frontier: Frontier, node: Ints) -> Floats:
        """Clears the gains of splits that leave a child too few rows, or too little weight."""
        if self._least_rows > 1:
            rows = left.weight if left.rows is None else left.rows
            gains *= (rows >= self._least_rows) & (rows <= frontier.sizes.take(node) - self._least_rows)
        if frontier.least_weight is not None:
            least = frontier.least_weight.take(node)
            gains *= (left.weight >= least) & (frontier.totals.weight.take(node) - left.weight >= least)
        return gains

"""The split criteria: variance, Gini and entropy.

The gain of a split is the fall in weight times impurity, from the node to its two children. A criterion computes
it from the sums of the left child and of the node, in the node's scaled units.

A criterion also gives an upper bound on the gain of any cut inside a histogram bin. The bound uses only the sums
of the bin, and holds in whatever order the bin's rows lie. It lets the search skip most bins and still be exact.
"""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Floats, Ints
from tree2code.training.cart.frontier import Frontier, Sums

_LOG_ROUNDING = 1e-13  # per unit of weight: added to an entropy bound, to cover the rounding of its logarithms


class SplitCriterion(Protocol):
    """A measure of impurity, in each of the forms that the split search needs."""

    def impurity(self, shares: Floats) -> Floats:
        """Return the impurity of each node, from class shares of shape (classes, nodes)."""

    def gain(self, left: Sums, total: Sums) -> Floats:
        """Return the gain of each split, from the sums of its left child and of its node."""

    def gain_upper_bound(self, cumulative: Sums, in_bin: Sums, above_mean: Sums, frontier: Frontier) -> Floats:
        """Return a bound for each node and bin, such that no cut inside the bin is better than it.

        `in_bin` sums the bin's rows, and `cumulative` sums the column up to and including the bin. `above_mean`
        sums the bin's rows whose target is above the node's mean. A bound may ignore the cuts at the bin's two
        edges, which the search tries anyway.
        """

    def row_increments(self, class_rows_left: Ints, class_rows: Ints) -> Ints:
        """Return the integers that each unweighted row adds to a few running sums, when it moves to the left child.

        Of the `class_rows` in the row's class, `class_rows_left` have moved before it. With these sums, the time
        for a gain does not grow with the number of classes.
        """

    def gain_from_increments(self, sums: Ints, rows_left: Floats, totals: Sums, nodes: Ints) -> Floats:
        """Return the gain of each split, from the running sums of `row_increments` over its left child."""

    def noise_gain(self, impurity: Floats) -> Floats:
        """Return the gain expected from one more category of a random feature, in nodes whose rows each weigh 1."""


class VarianceCriterion:
    """Variance for regression, and Gini impurity, which is the summed variance of the classes' 0/1 indicators.

    The *excess* of a split is how far the left child's target sum lies above what it would be at the node's mean:

        excess = left_sum - mean * left_weight
        gain   = excess**2 * total_weight / (left_weight * right_weight)
    """

    def __init__(self, n_classes: int) -> None:
        self._has_two_classes = n_classes == 2
        self._gain_factor = 2 if n_classes == 2 else 1  # the second class's indicator stands for both

    def impurity(self, shares: Floats) -> Floats:
        return np.asarray(np.add.reduce(shares * (1 - shares)))

    def gain(self, left: Sums, total: Sums) -> Floats:
        excess = left.targets - total.targets / total.weight * left.weight
        excess *= excess
        gains: Floats = excess[0] if len(excess) == 1 else excess.sum(axis=0)
        product = _weight_product(left.weight, total.weight)
        gains *= np.divide(total.weight * self._gain_factor, product, out=product)
        return gains

    def gain_upper_bound(self, cumulative: Sums, in_bin: Sums, above_mean: Sums, frontier: Frontier) -> Floats:
        total = frontier.totals.map(lambda sums: sums[..., None])
        if self._has_two_classes:
            # The gain is convex in the weights of the two classes on the left. So the best that a cut inside
            # the bin could do is to take all of the bin's rows of one class, and none of the other.
            first_class_weight = in_bin.weight - above_mean.weight[0]
            with_second_class = Sums(cumulative.weight - first_class_weight, cumulative.targets)
            with_first_class = Sums(cumulative.weight - above_mean.weight[0], cumulative.targets - above_mean.targets)
            return np.maximum(self.gain(with_second_class, total), self.gain(with_first_class, total))

        # The excess is highest if a cut takes just the bin's rows above the mean, and lowest if it takes the others.
        mean = total.targets / total.weight
        weight_before = cumulative.weight - in_bin.weight
        excess = cumulative.targets - in_bin.targets + above_mean.targets - mean * (weight_before + above_mean.weight)
        deficit = mean * (cumulative.weight - above_mean.weight) - (cumulative.targets - above_mean.targets)
        np.maximum(excess, deficit, out=excess)
        squared_excess = np.add.reduce(np.square(excess, out=excess))
        # The product of the children's weights is smallest at one of the bin's two ends.
        smallest_product = np.minimum(
            _weight_product(weight_before + 1, total.weight), _weight_product(cumulative.weight - 1, total.weight)
        )
        bound = squared_excess * total.weight / smallest_product
        # In a column's first and last bin that product is tiny, and the bound is useless. But the excess is at
        # most the lighter child's weight times the largest deviation from the mean, which gives a second bound.
        bound_at_ends = 2 * _largest_deviation(frontier) * np.sqrt(squared_excess)
        return np.asarray(np.minimum(bound, bound_at_ends))

    def row_increments(self, class_rows_left: Ints, class_rows: Ints) -> Ints:
        # These add up to sum(left**2) and sum(left * total), where left and total are the rows of each class.
        return np.array([2 * class_rows_left + 1, class_rows])

    def gain_from_increments(self, sums: Ints, rows_left: Floats, totals: Sums, nodes: Ints) -> Floats:
        # The squared excess is sum((left - share * total)**2), multiplied out.
        left_squared, left_times_total = sums
        node_rows = totals.weight.take(nodes)
        share = rows_left / node_rows
        gains = left_times_total * (-2 * share)
        gains += left_squared
        gains += share * share * np.add.reduce(totals.targets**2).take(nodes)
        gains *= node_rows / _weight_product(rows_left, node_rows)
        return np.asarray(gains)

    def noise_gain(self, impurity: Floats) -> Floats:
        return impurity


def _weight_product(left_weight: Floats, total_weight: Floats) -> Floats:
    """Return the left child's weight times the right child's, but at least half of the total weight.

    A real split has at least `total_weight - 1`. The floor applies only where a child is empty, and there it keeps
    a rounding error in the excess from turning into a gain.
    """
    product = total_weight - left_weight
    product *= left_weight
    return np.maximum(product, total_weight / 2, out=product)


def _largest_deviation(frontier: Frontier) -> Floats:
    """Return how far a row's target can lie from its node's mean, in a shape that broadcasts to (nodes, bins)."""
    if frontier.n_classes:
        return np.full((1, 1), np.sqrt(2))  # the distance between the indicators of two classes
    y = frontier.y if frontier.weights is None else frontier.y / frontier.weights
    mean = frontier.totals.targets[0] / frontier.totals.weight
    lowest = np.minimum.reduceat(y, frontier.starts)
    highest = np.maximum.reduceat(y, frontier.starts)
    return np.asarray(np.maximum(highest - mean, mean - lowest)[:, None])


class EntropyCriterion:
    """Entropy, in bits.

    Write f(x) = x * log2(x), and let a weight's *split term* be f(its part on the left) + f(its part on the right).
    A node's weight times its entropy is f(its weight) - sum(f(each class's weight)), and

        gain = the node's weight times entropy + sum(each class's split term) - the whole weight's split term

    Without row weights, pass the number of rows. Every weight is then a count, and f comes from a table.
    """

    def __init__(self, n_unweighted_rows: int | None) -> None:
        self._table = None if n_unweighted_rows is None else _compute_x_log_x(np.arange(n_unweighted_rows + 1.0))

    def impurity(self, shares: Floats) -> Floats:
        logs = np.log2(shares + (shares == 0))  # a share of 0 takes the logarithm of 1
        return np.asarray(0.0 - np.add.reduce(shares * logs))  # a plain minus would give a pure node -0.0

    def gain(self, left: Sums, total: Sums) -> Floats:
        if self._table is not None:
            left = Sums(left.weight.astype(np.intp), left.targets.astype(np.intp))
            total = Sums(total.weight.astype(np.intp), total.targets.astype(np.intp))
        class_terms = map(self._split_term, _class_weights(left), _class_weights(total))
        gains = next(class_terms)
        for term in class_terms:
            gains += term
        gains += self._weighted_entropy(total) - self._split_term(left.weight, total.weight)
        return gains

    def gain_upper_bound(self, cumulative: Sums, in_bin: Sums, above_mean: Sums, frontier: Frontier) -> Floats:
        # The whole weight's split term is convex and is subtracted, so its tangent at the middle of the bin can only
        # raise the gain. The tangent is linear in the classes' weights. That leaves a separate convex function for
        # each class, which is highest where the cut takes either none or all of the bin's rows of that class.
        total = frontier.totals.map(lambda sums: sums[..., None])
        middle = np.minimum(np.maximum(cumulative.weight - np.floor(in_bin.weight / 2), 1), total.weight - 1)
        slope = np.log2(middle / (total.weight - middle))
        bound: Floats = self._weighted_entropy(total) - self._split_term(middle, total.weight) + slope * middle
        by_class = zip(_class_weights(cumulative), _class_weights(in_bin), _class_weights(total), strict=True)
        for with_all, class_in_bin, class_total in by_class:
            with_none = with_all - class_in_bin
            bound += np.maximum(
                self._split_term(with_none, class_total) - slope * with_none,
                self._split_term(with_all, class_total) - slope * with_all,
            )
        return np.asarray(bound + _LOG_ROUNDING * total.weight)

    def row_increments(self, class_rows_left: Ints, class_rows: Ints) -> Ints:
        # The increment is the change in the split term of the row's class, in fixed point so that the sums are exact.
        scale = _fixed_point_scale(len(class_rows))
        after = np.rint(self._split_term(class_rows_left + 1, class_rows) * scale)
        before = np.rint(self._split_term(class_rows_left, class_rows) * scale)
        return np.asarray(after.astype(np.int64) - before.astype(np.int64))[None]

    def gain_from_increments(self, sums: Ints, rows_left: Floats, totals: Sums, nodes: Ints) -> Floats:
        node_rows = totals.weight.take(nodes)
        gains: Floats = sums[0] * (1 / _fixed_point_scale(len(rows_left)))
        gains += self._x_log_x(node_rows) - self._split_term(rows_left, node_rows)
        return gains

    def noise_gain(self, impurity: Floats) -> Floats:
        return impurity.clip(0.5 / np.log(2))  # at least what the G-test expects of one degree of freedom

    def _x_log_x(self, weight: NDArray[Any]) -> Floats:
        if self._table is None:
            return _compute_x_log_x(weight)
        return self._table.take(weight.astype(np.intp, copy=False))

    def _split_term(self, left: NDArray[Any], total: NDArray[Any]) -> Floats:
        term = self._x_log_x(left)
        term += self._x_log_x(total - left)
        return term

    def _weighted_entropy(self, total: Sums) -> Floats:
        return np.asarray(self._x_log_x(total.weight) - sum(map(self._x_log_x, _class_weights(total))))


def _fixed_point_scale(n_rows: int) -> float:
    """Return a power of two by which x * log2(x) still fits a 64-bit integer, for any x up to `n_rows`."""
    return float(2 ** (57 - n_rows.bit_length()))


def _class_weights(sums: Sums) -> list[Floats]:
    """Return the weight of every class, including the first of two, which `Sums` leaves out."""
    if len(sums.targets) > 1:
        return list(sums.targets)
    second_class = sums.targets[0]
    return [sums.weight - second_class, second_class]


def _compute_x_log_x(weight: Floats) -> Floats:
    result: Floats = np.log2(np.maximum(weight, 0.25))  # weights are integers, so this floor only avoids log(0)
    result *= weight
    return result

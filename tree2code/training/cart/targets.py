"""Computes the statistics of each level's nodes, and scales their weights and targets to integers.

A sum of floats depends on the order of its terms. The split search adds up the same rows in many orders (by bin, by
rank, by batch), and with floats the winner of a tie would depend on which it used. So each node's weights are
multiplied by a power of two that brings their total just under 2**51, and are rounded to integers. A regression
target is centred on the node's mean, multiplied by its weight, and scaled in the same way.

Every sum in the search is then exact, both as an int64 and as a float64. Each node has its own scale, so a small
node keeps as many digits as the root. Gains come out in the node's scaled units, and its limits are scaled to match.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Floats, Ints
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.cart.criteria import SplitCriterion
from tree2code.training.cart.frontier import Frontier, Level, NodeStats, Sums, class_targets
from tree2code.training.cart.runs import run_positions, starts_of
from tree2code.training.cart.settings import GrowthSettings

# Both are relative to the size of the gains that a node can have.
_NEGLIGIBLE_GAIN = 1e-12
_TIE_TOLERANCE = 1e-13
_TOTAL_BITS = 51
_MAX_SCALE_BITS = 500  # keeps the square of a scale finite

_sum_runs = np.add.reduceat


class _ScaledWeights(NamedTuple):
    original: Floats | None  # per row
    scaled: Ints | None  # per row
    scale: Any  # per node, or 1.0 without weights
    totals: Floats  # per node, scaled


class _ScaledTargets(NamedTuple):
    y: Ints  # per row
    # Per node
    totals: Floats  # as `Sums.targets`
    gain_scale: Any  # a true gain times this is the scaled gain
    gain_size: Floats  # roughly the largest scaled gain that a split could have
    mean_bounds: Floats | None


class LevelBuilder:
    """Builds each level of one tree from its rows, and the frontier of that level."""

    def __init__(self, data: Dataset, settings: GrowthSettings, criterion: SplitCriterion, total_weight: float) -> None:
        self._y: NDArray[Any] = data.target
        self._weights = data.weights
        self._n_classes = len(data.classes)
        self._criterion = criterion
        self._limits_leaf_size = settings.min_samples_leaf > 1
        # A gain that falls short of the limit only by rounding is enough.
        self._min_gain = settings.min_impurity_decrease * total_weight * (1 - _NEGLIGIBLE_GAIN)
        self._min_child_weight = settings.min_weight_fraction_leaf * total_weight

    def level(self, rows: Ints, sizes: Ints) -> Level:
        """Return the level whose nodes have these sizes, and hold these rows in this order."""
        y = self._y.take(rows)
        starts = starts_of(sizes)
        weights = None if self._weights is None else self._weights.take(rows)
        node_weights = sizes.astype(np.float64) if weights is None else _sum_runs(weights, starts)
        if self._n_classes:
            counts = self._sum_by_class(y, None, sizes, starts)
            class_weights = counts if weights is None else self._sum_by_class(y, weights, sizes, starts)
            shares = class_weights / node_weights
            nodes = NodeStats(sizes, counts, node_weights, shares, self._criterion.impurity(shares))
            is_impure = np.maximum.reduce(counts) < sizes
        else:
            mean, variance = _mean_and_variance(y, weights, sizes, starts, node_weights)
            nodes = NodeStats(sizes, _sum_runs(y, starts)[None], node_weights, mean[None], variance)
            is_impure = variance > 0
        return Level(nodes, starts, is_impure, rows, y, weights)

    def frontier(self, level: Level, open_nodes: Ints, mean_bounds: Floats | None) -> tuple[Frontier, Any]:
        """Return the frontier of these nodes of the level, and the factor by which each one's gains are scaled.

        `mean_bounds` has the bounds of monotone constraints, for every node of the level.
        """
        sizes = level.nodes.sizes.take(open_nodes)
        starts = starts_of(sizes)
        positions = run_positions(level.starts.take(open_nodes), sizes)
        y = level.y.take(positions)
        if mean_bounds is not None:
            mean_bounds = mean_bounds.take(open_nodes, axis=1)

        node_weights = level.nodes.weight.take(open_nodes)
        if level.weights is None:
            weights = _ScaledWeights(None, None, 1.0, node_weights)
        else:
            weights = _scale_weights(level.weights.take(positions), node_weights, sizes, starts)

        if not self._n_classes:
            targets = _scale_regression_targets(y, weights, level.nodes, open_nodes, starts, mean_bounds)
        else:
            if weights.scaled is None:
                class_weights = level.nodes.totals.take(open_nodes, 1)
            else:
                class_weights = self._sum_by_class(y, weights.scaled, sizes, starts)
            targets = _ScaledTargets(y, class_targets(class_weights), weights.scale, weights.totals, mean_bounds)

        min_gain = targets.gain_size * _NEGLIGIBLE_GAIN
        if self._min_gain:
            min_gain = np.maximum(self._min_gain * targets.gain_scale, min_gain)
        min_child_weight = None
        if self._min_child_weight:
            min_child_weight = np.full(len(open_nodes), self._min_child_weight) * weights.scale
        needs_row_counts = self._limits_leaf_size and weights.scaled is not None
        frontier = Frontier(
            first_node=0,
            sizes=sizes,
            starts=starts,
            totals=Sums(weights.totals, targets.totals, sizes.astype(np.float64) if needs_row_counts else None),
            min_gain=min_gain,
            tie_tolerance=targets.gain_size * _TIE_TOLERANCE,
            min_child_weight=min_child_weight,
            mean_bounds=targets.mean_bounds,
            rows=level.rows.take(positions),
            y=targets.y,
            weights=weights.scaled,
            n_classes=self._n_classes,
        )
        return frontier, targets.gain_scale

    def _sum_by_class(self, y: Ints, weights: NDArray[Any] | None, sizes: Ints, starts: Ints) -> Floats:
        """Return the weight, or else the number, of the rows of each class in each node: (classes, nodes)."""
        if self._n_classes == 2 and weights is None:
            second_class = _sum_runs(y, starts)
            return np.array([sizes - second_class, second_class], np.float64)
        class_and_node = y * len(sizes) + np.arange(len(sizes)).repeat(sizes)
        sums = np.bincount(class_and_node, weights, self._n_classes * len(sizes))
        return sums.reshape(self._n_classes, -1).astype(np.float64, copy=False)


def _mean_and_variance(
    y: Floats, weights: Floats | None, sizes: Ints, starts: Ints, node_weights: Floats
) -> tuple[Floats, Floats]:
    def node_means(values: Floats) -> Floats:
        weighted = values if weights is None else values * weights
        return np.asarray(_sum_runs(weighted, starts) / node_weights)

    # Measuring each node from one of its own values loses no digits, and gives a pure node a variance of exactly 0.
    origin = y.take(starts)
    deviations = y - origin.repeat(sizes)
    mean_offset = node_means(deviations)
    deviations -= mean_offset.repeat(sizes)
    deviations *= deviations
    return origin + mean_offset, node_means(deviations)


def _scale_weights(weights: Floats, node_weights: Floats, sizes: Ints, starts: Ints) -> _ScaledWeights:
    """Scale the rows' weights to integers. No row gets less than 1, so that every row counts."""
    scale = _integer_scale(node_weights)
    scaled = np.maximum(np.rint(weights * scale.repeat(sizes)), 1).astype(np.int64)
    return _ScaledWeights(weights, scaled, scale, _sum_runs(scaled, starts).astype(np.float64))


def _scale_regression_targets(
    y: Floats, weights: _ScaledWeights, nodes: NodeStats, open_nodes: Ints, starts: Ints, mean_bounds: Floats | None
) -> _ScaledTargets:
    """Centre, weight and scale the targets to integers. This overwrites `y`."""
    sizes = nodes.sizes.take(open_nodes)
    means = nodes.value[0].take(open_nodes)
    y -= means.repeat(sizes)
    if weights.original is not None:
        y *= weights.original
    target_scale = _integer_scale(_sum_runs(abs(y), starts))
    y *= target_scale.repeat(sizes)
    scaled = np.rint(y, out=y).astype(np.int64)
    totals = _sum_runs(scaled, starts)[None].astype(np.float64)

    # A mean is a sum of targets over a weight, and a gain is the square of such a sum over a weight.
    mean_scale = target_scale / weights.scale
    gain_scale = mean_scale * target_scale
    gain_size = (nodes.impurity * nodes.weight).take(open_nodes) * gain_scale
    if mean_bounds is not None:
        mean_bounds = (mean_bounds - means) * mean_scale
    return _ScaledTargets(scaled, totals, gain_scale, gain_size, mean_bounds)


def _integer_scale(totals: Floats) -> Floats:
    """Return the power of two that brings each total just under 2**51."""
    _, exponents = np.frexp(totals)
    return np.asarray(np.ldexp(1.0, np.minimum(_TOTAL_BITS - exponents, _MAX_SCALE_BITS)))

"""What the target looks like in each node of a level, and the frontier that is left to split."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Floats, Ints
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.cart.criteria import Impurity
from tree2code.training.cart.frontier import Frontier, Level, Nodes, Sums
from tree2code.training.cart.runs import spans, starts_of
from tree2code.training.cart.settings import Growth

# As shares of a node's scale: a gain below the first is no gain, and two within the second are equal.
_NO_GAIN, _ROUNDING = 1e-12, 1e-13
_sum_runs = np.add.reduceat


class Target:
    def __init__(self, data: Dataset, growth: Growth, impurity: Impurity, total_weight: float) -> None:
        self._y: NDArray[Any] = data.target
        self._weights, self._n_classes = data.weights, len(data.classes)
        self._growth, self._impurity = growth, impurity
        self._total_weight = total_weight

    def describe(self, rows: Ints, sizes: Ints) -> Level:
        """The level whose nodes have those sizes, and hold `rows` in that order."""
        y, starts = self._y.take(rows), starts_of(sizes)
        weights = None if self._weights is None else self._weights.take(rows)
        weight = sizes.astype(np.float64) if weights is None else _sum_runs(weights, starts)
        if self._n_classes:
            counts = self._by_class(y, None, sizes, starts)
            shares = (counts if weights is None else self._by_class(y, weights, sizes, starts)) / weight
            nodes = Nodes(sizes, counts, weight, shares, self._impurity.of_shares(shares))
            return Level(nodes, starts, np.maximum.reduce(counts) < sizes, rows, y, weights)

        def mean(each: Floats) -> Floats:
            return np.asarray(_sum_runs(each if weights is None else each * weights, starts) / weight)

        origin = y.take(starts)  # measured from one of its own values, a node loses no digits
        offsets = y - origin.repeat(sizes)
        shift = mean(offsets)
        offsets -= shift.repeat(sizes)
        offsets *= offsets
        variance = mean(offsets)
        nodes = Nodes(sizes, _sum_runs(y, starts)[None], weight, (origin + shift)[None], variance)
        return Level(nodes, starts, variance > 0, rows, y, weights)

    def _by_class(self, y: Ints, weights: NDArray[Any] | None, sizes: Ints, starts: Ints) -> Floats:
        """(classes, nodes): the sums of the weights, or of rows."""
        if self._n_classes == 2 and weights is None:
            second = _sum_runs(y, starts)
            return np.array([sizes - second, second], np.float64)
        cell = y * len(sizes) + np.arange(len(sizes)).repeat(sizes)
        sums = np.bincount(cell, weights, self._n_classes * len(sizes))
        return sums.reshape(self._n_classes, -1).astype(np.float64, copy=False)

    def frontier(self, level: Level, opened: Ints, bounds: Floats | None) -> tuple[Frontier, Any]:
        """The nodes `opened` of the level, in that order, and how many scaled units of gain make a true one."""
        nodes, growth = level.nodes, self._growth
        sizes, total_weight = nodes.sizes.take(opened), nodes.weight.take(opened)
        starts, positions = starts_of(sizes), spans(level.starts.take(opened), sizes)
        y, weight, counted = level.y.take(positions), None, None
        weight_scale: Any = 1.0
        if level.weights is not None:
            true_weight, weight_scale = level.weights.take(positions), _scale_to_whole(total_weight)
            weight = np.maximum(np.rint(true_weight * weight_scale.repeat(sizes)), 1).astype(np.int64)
            counted = sizes.astype(np.float64) if growth.min_samples_leaf > 1 else None
            total_weight = _sum_runs(weight, starts).astype(np.float64)

        if self._n_classes:
            by_class = nodes.totals.take(opened, 1) if weight is None else self._by_class(y, weight, sizes, starts)
            amounts, unit, scale = by_class[int(self._n_classes == 2) :], weight_scale, total_weight
        else:
            origin = nodes.value[0].take(opened)
            y -= origin.repeat(sizes)
            if weight is not None:
                y *= true_weight
            amount_scale = _scale_to_whole(_sum_runs(abs(y), starts))
            y *= amount_scale.repeat(sizes)
            y = np.rint(y, out=y).astype(np.int64)
            amounts = _sum_runs(y, starts)[None].astype(np.float64)
            unit = amount_scale / weight_scale * amount_scale
            scale = (nodes.impurity * nodes.weight).take(opened) * unit
        if bounds is not None:
            bounds = bounds.take(opened, axis=1)
            bounds = bounds if self._n_classes else (bounds - origin) * (amount_scale / weight_scale)

        least_gain, least_weight = scale * _NO_GAIN, None
        if asked := growth.min_impurity_decrease * self._total_weight * (1 - _NO_GAIN):
            least_gain = np.maximum(asked * unit, least_gain)
        if asked := growth.min_weight_fraction_leaf * self._total_weight:
            least_weight = np.full(len(opened), asked) * weight_scale
        per_node = (Sums(total_weight, amounts, counted), least_gain, scale * _ROUNDING, least_weight, bounds)
        return Frontier(0, sizes, starts, *per_node, level.rows.take(positions), y, weight, self._n_classes), unit


def _scale_to_whole(totals: Floats) -> Floats:
    """The power of two that brings each total just under 2**51."""
    return np.asarray(np.ldexp(1.0, np.minimum(51 - np.frexp(totals)[1], 500)))

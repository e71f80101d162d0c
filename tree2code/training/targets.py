"""What the target looks like in each node of a level, and the frontier that is left to split."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Bools, Floats, Ints
from tree2code.tables.dataset import Dataset
from tree2code.training.criteria import Impurity
from tree2code.training.frontier import Frontier, Sums
from tree2code.training.settings import Growth

_ROUNDING_NOISE = 1e-12  # a gain below this share of the node's scale is no gain


@dataclass(frozen=True, eq=False)
class Level:
    """One entry per node."""

    sizes: Ints
    totals: Floats  # as in Counts
    weight: Floats
    value: Floats
    impurity: Floats
    mixed: Bools  # more than one target value
    origin: Floats  # regression: one of the node's own values, from which the others are measured


class Target:
    def __init__(self, data: Dataset, growth: Growth, impurity: Impurity, total_weight: float) -> None:
        self._y: NDArray[Any] = data.target
        self._weights, self._n_classes = data.weights, len(data.classes)
        self._growth, self._impurity = growth, impurity
        self._total_weight = total_weight

    def describe(self, rows: Ints, node: Ints, nodes: int) -> Level:
        y = self._y.take(rows)
        weights = None if self._weights is None else self._weights.take(rows)
        if classes := self._n_classes:
            cell = node * classes + y
            counts = np.bincount(cell, minlength=nodes * classes).reshape(nodes, classes)
            totals = by_class = counts.astype(np.float64)
            if weights is not None:
                by_class = _sums(cell, weights, nodes * classes).reshape(nodes, classes)
            sizes, weight = counts.sum(axis=1), by_class.sum(axis=1)
            shares = by_class / weight[:, None]
            impurity = self._impurity.of_shares(shares)
            return Level(sizes, totals, weight, shares, impurity, counts.max(axis=1) < sizes, np.zeros(nodes))

        def total(each: Floats) -> Floats:
            return _sums(node, each if weights is None else each * weights, nodes)

        sizes = np.bincount(node, minlength=nodes)
        weight = _sums(node, weights, nodes)
        origin = np.empty(nodes)
        origin[node] = y
        offsets = y - origin.take(node)
        shift = total(offsets) / weight
        offsets -= shift.take(node)
        variance = total(offsets * offsets) / weight
        totals = _sums(node, y, nodes)
        return Level(sizes, totals[:, None], weight, (origin + shift)[:, None], variance, variance > 0, origin)

    def frontier(self, level: Level, opened: Ints, rows: Ints, bounds: Floats | None) -> tuple[Frontier, Floats]:
        """The nodes `opened` of the level, whose `rows` are grouped in that order.

        Also returns how many scaled units of gain make a true one, in each.
        """
        sizes, growth = level.sizes.take(opened), self._growth
        node, starts = np.arange(len(opened)).repeat(sizes), sizes.cumsum() - sizes
        y, weight, counted = self._y.take(rows), None, None
        total_weight, weight_scale = sizes.astype(np.float64), np.ones(len(opened))
        if self._weights is not None:
            true_weight = self._weights.take(rows)
            weight_scale = _scale_to_whole(level.weight.take(opened))
            weight = np.maximum(np.rint(true_weight * weight_scale.take(node)), 1)
            counted = total_weight if growth.min_samples_leaf > 1 else None
            total_weight = np.add.reduceat(weight, starts)

        origin, amount, amount_scale = level.origin.take(opened), None, weight_scale
        if classes := self._n_classes:
            group, noise = y, total_weight
            by_class = level.totals.take(opened, axis=0).T
            if weight is not None:
                by_class = _sums(y * len(opened) + node, weight, classes * len(opened)).reshape(classes, -1)
            amounts = by_class[int(classes == 2) :]
            unit = weight_scale
        else:
            amount = (y - origin.take(node)) * (1 if weight is None else true_weight)
            amount_scale = _scale_to_whole(np.add.reduceat(abs(amount), starts))
            amount = np.rint(amount * amount_scale.take(node))
            amounts = np.add.reduceat(amount, starts)[None]
            group = amount > (amounts[0] / total_weight).take(node) * (1 if weight is None else weight)
            unit = amount_scale / weight_scale * amount_scale
            noise = (level.impurity * level.weight).take(opened) * unit

        asked = growth.min_impurity_decrease * self._total_weight * (1 - _ROUNDING_NOISE) * unit
        least_gain = np.maximum(asked, noise * _ROUNDING_NOISE)
        if bounds is not None:
            bounds = (bounds.take(opened, axis=1) - origin) * (amount_scale / weight_scale)
        totals = Sums(total_weight, amounts, counted)
        return Frontier(
            sizes, totals, least_gain, weight_scale, bounds, rows, node, group, weight, amount, classes or 2
        ), unit


def _scale_to_whole(totals: Floats) -> Floats:
    """The power of two that brings each total just under 2**51."""
    return np.asarray(np.ldexp(1.0, np.minimum(51 - np.frexp(totals)[1], 500)))


def _sums(bins: Ints, weights: Floats | None, size: int) -> Floats:
    return np.bincount(bins, weights, size).astype(np.float64, copy=False)

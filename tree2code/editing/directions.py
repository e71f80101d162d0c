"""Finds the pairs of leaves that a model's directions put in order, and pools those that are out of order."""

from typing import NamedTuple

import numpy as np

from tree2code.analysis.directions import ordered_leaves
from tree2code.ir import Bools, Floats, Ints, Model

_SIGN_OF_DIRECTION = {"up": 1, "down": -1}


class OrderedPairs(NamedTuple):
    """Pairs of leaves, in each of which the direction of an input forbids the first to have the higher output."""

    lower: Ints
    higher: Ints
    feature: Ints
    column: int  # of a leaf's values: the one that the directions are about

    def excess(self, values: Floats) -> Floats:
        """Return how far each pair is out of order. A pair that is in order has 0 or less."""
        return np.asarray(values[self.lower, self.column] - values[self.higher, self.column])

    def subset(self, kept: Bools) -> "OrderedPairs":
        """Return the pairs for which `kept` is true."""
        return OrderedPairs(self.lower[kept], self.higher[kept], self.feature[kept], self.column)


def declared_directions(model: Model) -> dict[int, int]:
    """Return 1 for each input that may only raise the output, and -1 for each that may only lower it, by position.

    The output is the positive class's probability, or a regression's value. As in training, `--monotone` overrules
    the policy.
    """
    if len(model.classes) > 2:
        return {}
    directions = {}
    for feature_index, feature in enumerate(model.features):
        direction = model.policy.for_input(feature.name).direction if model.policy else None
        if direction and not feature.is_categorical:
            directions[feature_index] = _SIGN_OF_DIRECTION[direction]
    settings = model.provenance.settings
    if settings and settings.monotonic:
        for feature_index, sign in enumerate(settings.monotonic):
            if sign:
                directions[feature_index] = -sign if model.positive == 0 else sign  # these are of the second class
    return directions


def ordered_pairs(model: Model) -> OrderedPairs:
    """Return every pair of leaves that a declared direction puts in order."""
    found = []
    for feature_index, sign in declared_directions(model).items():
        for low_leaf, high_leaf in ordered_leaves(model, feature_index):
            lower, higher = (low_leaf, high_leaf) if sign > 0 else (high_leaf, low_leaf)
            found.append((lower, higher, feature_index))
    lower_leaves, higher_leaves, features = np.array(found, np.intp).reshape(-1, 3).T
    return OrderedPairs(lower_leaves, higher_leaves, features, model.positive or 0)


def pool(values: Floats, weights: Floats, firmness: Ints, pairs: OrderedPairs) -> Floats:
    """Return the nodes' values with every pair in order.

    The pair that is furthest out of order joins one pool, whose leaves share their weighted mean, and so on until
    none is left. Only a pool's firmest leaves count towards that mean, so a thin rule cannot move a large one.
    """
    pooled = values.copy()
    pool_of_node = np.arange(len(values))
    while len(pairs.lower):
        excess = pairs.excess(pooled)
        worst = excess.argmax()
        if excess[worst] <= 0:
            break
        is_member = np.isin(pool_of_node, pool_of_node[[pairs.lower[worst], pairs.higher[worst]]])
        pool_of_node[is_member] = pool_of_node[pairs.lower[worst]]
        counted = np.flatnonzero(is_member & (firmness == firmness[is_member].max()))
        pooled[is_member] = _weighted_mean(values[counted], weights[counted])
    return pooled


def _weighted_mean(values: Floats, weights: Floats) -> Floats:
    if (values == values[0]).all():  # rounding must not move a value that nothing else bears on
        return np.asarray(values[0])
    return np.asarray(np.average(values, axis=0, weights=weights if weights.any() else None))

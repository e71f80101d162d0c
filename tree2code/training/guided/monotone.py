"""Checks that real rates respect the directions of the inputs.

CART keeps a direction by moving its leaves' values. The guided search leaves every rate as it was counted, and
refuses any split that would put two leaves out of order. Two leaves are compared if a row can move from one to the
other by a change in the amount of one input. A special code or a missing value is no amount, so it is free.
"""

from collections.abc import Sequence
from itertools import chain, combinations, product

from tree2code.ir.regions import Interval, overlap
from tree2code.training.guided.nodes import Node

_CLOSE = 1e-12  # rates that are this close, relative to their size, may come out in either order


def keeps_directions(directions: Sequence[int] | None, new_leaves: list[Node], other_leaves: list[Node]) -> bool:
    """Return whether some new leaves are in order with each other, and with the rest of the tree's leaves."""
    if not directions:
        return True
    pairs = chain(combinations(new_leaves, 2), product(new_leaves, other_leaves))
    return all(_are_in_order(directions, one, other) for one, other in pairs)


def _are_in_order(directions: Sequence[int], one: Node, other: Node) -> bool:
    if other.number not in one.is_in_order_with:
        one.is_in_order_with[other.number] = _compare(directions, one, other)
    return one.is_in_order_with[other.number]


def _compare(directions: Sequence[int], one: Node, other: Node) -> bool:
    differing = []
    for feature_index in one.region.keys() & other.region.keys():
        shared = overlap(one.region[feature_index], other.region[feature_index])
        if not shared.has_values and not shared.missing:
            differing.append(feature_index)
    if len(differing) != 1 or not directions[differing[0]]:
        return True
    [feature_index] = differing
    first, second = one.region[feature_index], other.region[feature_index]
    assert isinstance(first, Interval) and isinstance(second, Interval)
    if not (first.has_range and second.has_range):
        return True

    lower, higher = (one, other) if first.at_most < second.at_most else (other, one)
    rise = directions[feature_index] * (higher.summary[1] - lower.summary[1])
    if abs(rise) <= _CLOSE * abs(higher.summary[1]):
        return one.is_pure and other.is_pure
    return bool(rise > 0)

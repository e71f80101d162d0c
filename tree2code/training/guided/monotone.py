"""Checks that real rates respect the directions of the inputs.

CART keeps a direction by moving its leaves' values. The guided search leaves every rate as it was counted, and
refuses any split that would put two leaves out of order. Two leaves are *neighbours*, and are compared, if a row can
move from one to the other by a change in the amount of one input that has a direction. A special code or a missing
value is no amount, so it is free.
"""

from collections.abc import Iterator, Mapping, Sequence

from tree2code.ir.regions import Condition, Interval, Members, overlap
from tree2code.training.guided.nodes import Node, Split

_CLOSE = 1e-12  # rates that are this close, relative to their size, may come out in either order


class Directions:
    """The direction of each input, or 0, for the trees that hang from one root.

    A tree is given as `splits`, which has the split of each node that is not a leaf.
    """

    def __init__(self, signs: Sequence[int], root: Node) -> None:
        self._signs = signs
        self._root = root

    def allow_leaf(self, leaf: Node, splits: Mapping[Node, Split]) -> bool:
        """Return whether one of a tree's leaves is in order with the others."""
        return all(self._are_in_order(leaf, other, along) for other, along in self._neighbours(leaf, splits))

    def allow_split(self, split: Split, splits: Mapping[Node, Split]) -> bool:
        """Return whether a split of one of a tree's leaves keeps its children in order with all the leaves."""
        tested = split.feature_index
        if self._signs[tested] and not self._are_in_order(split.left, split.right, tested):
            return False
        # Besides its sibling, a child can only have neighbours that its parent had.
        for other, along in self._neighbours(split.node, splits):
            for child in (split.left, split.right):
                if self._are_in_order(child, other, along):
                    continue
                if tested == along or _meet(other.region.get(tested), child.region[tested]):
                    return False
        return True

    def _neighbours(self, leaf: Node, splits: Mapping[Node, Split]) -> Iterator[tuple[Node, int]]:
        """Yield each leaf that is apart from this one in just one input, which has a direction, with that input.

        A branch is not entered if it is apart in any other way, so most of a large tree is never looked at.
        """
        to_visit: list[tuple[Node, int | None]] = [(self._root, None)]
        while to_visit:
            node, along = to_visit.pop()
            split = splits.get(node)
            if split is None:
                if along is not None:
                    yield node, along
                continue
            tested = split.feature_index
            own_condition = leaf.region.get(tested)
            for child in (split.left, split.right):
                if tested == along or _meet(own_condition, child.region[tested]):
                    to_visit.append((child, along))
                elif along is None and self._signs[tested]:
                    to_visit.append((child, tested))

    def _are_in_order(self, one: Node, other: Node, along: int) -> bool:
        first, second = one.region[along], other.region[along]
        assert isinstance(first, Interval) and isinstance(second, Interval)
        lower, higher = (one, other) if first.at_most < second.at_most else (other, one)
        rise = self._signs[along] * (higher.rate - lower.rate)
        is_in_order = one.is_pure and other.is_pure if abs(rise) <= _CLOSE * abs(higher.rate) else rise > 0
        return is_in_order or not (first.has_range and second.has_range)


def _meet(one: Condition | None, other: Condition) -> bool:
    """Return whether some value, or a missing one, meets both conditions. None admits anything."""
    if one is None or one is other or (one.missing and other.missing):
        return True
    if isinstance(one, Members):
        assert isinstance(other, Members)
        return (one.unseen and other.unseen) or not one.positions.isdisjoint(other.positions)
    assert isinstance(other, Interval)
    if one.exceptions or other.exceptions:
        return overlap(one, other).has_values
    at_most = min(one.at_most, other.at_most)
    return (one.above is None or one.above < at_most) and (other.above is None or other.above < at_most)

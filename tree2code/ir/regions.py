"""The conditions that lead to each node, merged to one per input."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tree2code.ir.arrays import Bools, Floats
from tree2code.ir.features import Feature
from tree2code.ir.tree import LEAF, Tree


@dataclass(frozen=True, slots=True)
class Interval:
    """Numbers with `above < x <= at_most`, and perhaps missing. `above` is None without a lower bound."""

    above: float | None = None
    at_most: float = np.inf
    missing: bool = True

    @property
    def has_values(self) -> bool:
        return self.above is None or self.above < self.at_most

    def split(self, tree: Tree, node: int) -> tuple["Interval", "Interval"]:
        return self.cut(float(tree.threshold[node]), bool(tree.missing_left[node]))

    def cut(self, threshold: float, missing_left: bool) -> tuple["Interval", "Interval"]:
        above = threshold if self.above is None else max(self.above, threshold)
        return (
            Interval(self.above, min(self.at_most, threshold), self.missing and missing_left),
            Interval(above, self.at_most, self.missing and not missing_left),
        )


@dataclass(frozen=True, slots=True)
class Members:
    """Categories by position, and perhaps unseen ones, and perhaps missing."""

    positions: frozenset[int]
    unseen: bool = True
    missing: bool = True

    @property
    def has_values(self) -> bool:
        return bool(self.positions) or self.unseen

    def split(self, tree: Tree, node: int) -> tuple["Members", "Members"]:
        members = tree.left_categories[node]
        unseen_left, missing_left = bool(tree.unseen_left[node]), bool(tree.missing_left[node])
        return (
            Members(self.positions & members, self.unseen and unseen_left, self.missing and missing_left),
            Members(self.positions - members, self.unseen and not unseen_left, self.missing and not missing_left),
        )


Condition = Interval | Members
Region = Mapping[int, Condition]  # by input position, in the order that the path first tests them


def anything(feature: Feature) -> Condition:
    return Members(frozenset(range(len(feature.categories)))) if feature.is_categorical else Interval()


def is_empty(region: Region) -> bool:
    return not all(condition.has_values or condition.missing for condition in region.values())


def admits_a_value(feature: Feature, condition: Condition) -> bool:
    """Whether some value that the input does not count as missing meets the condition."""
    if isinstance(condition, Members) or not condition.has_values:
        return condition.has_values
    least = -math.inf if condition.above is None else math.nextafter(condition.above, math.inf)
    gap = feature.missing_between
    return not (gap and gap[0] <= least and condition.at_most <= gap[1])


def overlap(one: Condition, other: Condition) -> Condition:
    """What two conditions on one input both admit."""
    missing = one.missing and other.missing
    if isinstance(one, Members) and isinstance(other, Members):
        return Members(one.positions & other.positions, one.unseen and other.unseen, missing)
    assert isinstance(one, Interval) and isinstance(other, Interval)
    above = max((bound for bound in (one.above, other.above) if bound is not None), default=None)
    return Interval(above, min(one.at_most, other.at_most), missing)


def intersection(region: Region, other: Region) -> Region:
    return {**region, **{at: overlap(region.get(at, new), new) for at, new in other.items()}}


def meets(condition: Condition, feature: Feature, prepared: Floats) -> Bools:
    if isinstance(condition, Members):
        inside = np.isin(prepared, [*condition.positions, *[len(feature.categories)] * condition.unseen])
    else:
        inside = (prepared <= condition.at_most) & (condition.above is None or prepared > condition.above)
    return np.asarray(inside | (np.isnan(prepared) & condition.missing))


def regions(features: Sequence[Feature], tree: Tree, within: Region | None = None) -> Iterator[tuple[int, Region]]:
    """Every node with its region: a parent first, then its left side, then its right.

    Given `within`, only the nodes that share some of that region, each with the part that it shares.
    """
    tested, left, right = tree.feature.tolist(), tree.left.tolist(), tree.right.tolist()
    unconstrained = {at: anything(features[at]) for at in set(tested) - {LEAF}}
    pending: list[tuple[int, Region]] = [(0, within or {})]
    while pending:
        node, region = pending.pop()
        yield node, region
        if (at := tested[node]) != LEAF:
            goes_left, goes_right = (region.get(at) or unconstrained[at]).split(tree, node)
            for child, part in ((right[node], goes_right), (left[node], goes_left)):
                if within is None or part.has_values or part.missing:
                    pending.append((child, {**region, at: part}))


def exactly(code: float) -> Interval:
    return Interval(math.nextafter(code, -math.inf), code, missing=False)

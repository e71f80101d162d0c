"""Regions: the conditions that lead to a node, merged to one for each input.

The path `debt > 20`, `job in {Office, Sales}`, `debt <= 40` has the region

    {debt: Interval(above=20, at_most=40, ...), job: Members({Office, Sales}, ...)}

Each condition also says whether a missing value meets it. An input that the path does not test is left out.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tree2code.ir.arrays import Bools, Floats
from tree2code.ir.features import Feature
from tree2code.ir.tree import LEAF, Tree


@dataclass(frozen=True, slots=True)
class Interval:
    """A condition on a number: `above < x <= at_most`, and perhaps missing. `above` is None without a lower bound.

    `exceptions` are special codes for which the bounds do not hold: one inside them is left out, and one outside is
    taken in. So `Interval(at_most=600, exceptions={-9, 999})` admits 999, and all up to 600 but -9.
    """

    above: float | None = None
    at_most: float = np.inf
    missing: bool = True
    exceptions: frozenset[float] = frozenset()

    @property
    def has_range(self) -> bool:
        """Whether any number within the bounds meets the condition."""
        if self.above is None:
            return True
        if self.at_most in self.exceptions:  # the bounds may hold nothing else, as those of `exactly` do
            return math.nextafter(self.above, math.inf) < self.at_most
        return self.above < self.at_most

    @property
    def has_values(self) -> bool:
        """Whether any number meets the condition."""
        return self.has_range or any(map(self.admits, self.exceptions))

    def admits(self, number: float) -> bool:
        """Return whether a number meets the condition."""
        is_within_bounds = (self.above is None or number > self.above) and number <= self.at_most
        return is_within_bounds != (number in self.exceptions)

    @property
    def only_number(self) -> float | None:
        """The number that alone meets the condition, if there is just one. A missing value may meet it too."""
        admitted = list(filter(self.admits, self.exceptions))
        if self.has_range:
            if self.above is None or math.nextafter(self.above, math.inf) != self.at_most:
                return None
            admitted.append(self.at_most)
        return admitted[0] if len(admitted) == 1 else None

    def with_codes(self, is_admitted: Mapping[float, bool]) -> "Interval":
        """Return the condition with the same bounds, and with the exceptions that admit these codes or do not."""
        changed = {code for code, admitted in is_admitted.items() if admitted != self.admits(code)}
        return Interval(self.above, self.at_most, self.missing, self.exceptions ^ changed)

    def split(self, tree: Tree, node: int) -> tuple["Interval", "Interval"]:
        """Return the parts that go left and right at a split."""
        exceptions = tree.exceptions.get(node, frozenset())
        return self.cut(float(tree.threshold[node]), bool(tree.missing_left[node]), exceptions)

    def cut(
        self, threshold: float, missing_left: bool, exceptions: frozenset[float] = frozenset()
    ) -> tuple["Interval", "Interval"]:
        """Return the part up to a threshold, and the part above it. The `exceptions` go to the other part."""
        above = threshold if self.above is None else max(self.above, threshold)
        left = Interval(self.above, min(self.at_most, threshold), self.missing and missing_left)
        right = Interval(above, self.at_most, self.missing and not missing_left)
        if not exceptions and not self.exceptions:
            return left, right
        goes_left = {code: (code <= threshold) != (code in exceptions) for code in exceptions | self.exceptions}
        return (
            left.with_codes({code: self.admits(code) and is_left for code, is_left in goes_left.items()}),
            right.with_codes({code: self.admits(code) and not is_left for code, is_left in goes_left.items()}),
        )


@dataclass(frozen=True, slots=True)
class Members:
    """A condition on a category: those at some positions, and perhaps unseen ones, and perhaps missing."""

    positions: frozenset[int]
    unseen: bool = True
    missing: bool = True

    @property
    def has_values(self) -> bool:
        """Whether any category, known or unseen, meets the condition."""
        return bool(self.positions) or self.unseen

    def split(self, tree: Tree, node: int) -> tuple["Members", "Members"]:
        """Return the parts that go left and right at a split."""
        members = tree.left_categories[node]
        unseen_left, missing_left = bool(tree.unseen_left[node]), bool(tree.missing_left[node])
        return (
            Members(self.positions & members, self.unseen and unseen_left, self.missing and missing_left),
            Members(self.positions - members, self.unseen and not unseen_left, self.missing and not missing_left),
        )


Condition = Interval | Members
Region = Mapping[int, Condition]  # by input position, in the order that the path first tests them


def anything(feature: Feature) -> Condition:
    """Return the condition that every value of an input meets."""
    return Members(frozenset(range(len(feature.categories)))) if feature.is_categorical else Interval()


def is_empty(region: Region) -> bool:
    """Return whether the region has a condition that nothing meets."""
    return not all(condition.has_values or condition.missing for condition in region.values())


def admits_a_value(feature: Feature, condition: Condition) -> bool:
    """Return whether some value that the input does not count as missing meets the condition."""
    if isinstance(condition, Members) or not condition.has_values:
        return condition.has_values
    if feature.missing_values and condition.only_number in feature.missing_values:
        return False
    if feature.missing_between is None or any(map(condition.admits, condition.exceptions)):
        return True
    lowest_missing, highest_missing = feature.missing_between
    least = -math.inf if condition.above is None else math.nextafter(condition.above, math.inf)
    return least < lowest_missing or condition.at_most > highest_missing


def overlap(one: Condition, other: Condition) -> Condition:
    """Return what two conditions on one input both admit."""
    missing = one.missing and other.missing
    if isinstance(one, Members) and isinstance(other, Members):
        return Members(one.positions & other.positions, one.unseen and other.unseen, missing)
    assert isinstance(one, Interval) and isinstance(other, Interval)
    above = max((bound for bound in (one.above, other.above) if bound is not None), default=None)
    both = Interval(above, min(one.at_most, other.at_most), missing)
    if not one.exceptions and not other.exceptions:
        return both
    codes = one.exceptions | other.exceptions
    return both.with_codes({code: one.admits(code) and other.admits(code) for code in codes})


def intersection(region: Region, other: Region) -> Region:
    """Return the region of the rows that lie in both."""
    both = dict(region)
    for feature_index, condition in other.items():
        both[feature_index] = overlap(region.get(feature_index, condition), condition)
    return both


def meets(condition: Condition, feature: Feature, prepared: Floats) -> Bools:
    """Return which values meet the condition. They are as `Feature.prepare` gives them."""
    if isinstance(condition, Members):
        positions = list(condition.positions)
        if condition.unseen:
            positions.append(len(feature.categories))
        inside = np.isin(prepared, positions)
    else:
        inside = prepared <= condition.at_most
        if condition.above is not None:
            inside &= prepared > condition.above
        if condition.exceptions:
            inside ^= np.isin(prepared, list(condition.exceptions))
    return np.asarray(inside | (np.isnan(prepared) & condition.missing))


def regions(features: Sequence[Feature], tree: Tree, within: Region | None = None) -> Iterator[tuple[int, Region]]:
    """Yield every node with its region: a parent first, then its left side, then its right.

    Given `within`, yield only the nodes that share some of that region, each with the part that it shares.
    """
    tested, left, right = tree.feature.tolist(), tree.left.tolist(), tree.right.tolist()
    any_value = {index: anything(features[index]) for index in set(tested) - {LEAF}}
    pending: list[tuple[int, Region]] = [(0, within or {})]
    while pending:
        node, region = pending.pop()
        yield node, region
        index = tested[node]
        if index != LEAF:
            goes_left, goes_right = region.get(index, any_value[index]).split(tree, node)
            for child, part in ((right[node], goes_right), (left[node], goes_left)):
                if within is None or part.has_values or part.missing:
                    pending.append((child, {**region, index: part}))


def exactly(code: float) -> Interval:
    """Return the condition that only this one number meets."""
    return Interval(math.nextafter(code, -math.inf), code, missing=False)

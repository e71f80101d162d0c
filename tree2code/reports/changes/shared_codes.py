"""Reconciles the special codes, and the numbers that count as missing, of two versions of an input.

Say that -9 is missing to the old model, and a code or an amount to the new. On the shared input it is a special code,
and each of the old tree's splits sends that code the way that it sends a missing value.
"""

from collections.abc import Sequence
from dataclasses import replace

from tree2code.ir import Feature, Tree
from tree2code.ir.regions import Interval


def can_share_codes(first: Feature, second: Feature) -> bool:
    """Return whether one input can stand for both, given the numbers that each counts as missing."""
    if _missing_range(first) != _missing_range(second):
        return differ_only_in_fractions(first, second)
    return first.kind == "number" or _missing_numbers(first) == _missing_numbers(second)


def differ_only_in_fractions(first: Feature, second: Feature) -> bool:
    """Return whether one input lists just the whole numbers of the other's range, as -9, -8 and -7 for -9 to -7.

    A format 1 file holds such a range where a model that is trained with the same options has the list.
    """
    ranged, listed = (first, second) if _missing_range(first) else (second, first)
    bounds = _missing_range(ranged)
    if bounds is None or ranged.missing_values or listed.missing_between or not listed.missing_values:
        return False
    low, high = bounds
    unbroken = tuple(low + step for step in range(len(listed.missing_values)))
    return listed.missing_values == unbroken and unbroken[-1] == high


def with_shared_codes(feature: Feature, other: Feature) -> Feature:
    """Return the feature with the special codes of both, and a code for each number that only one finds missing."""
    codes = {*feature.special_codes, *other.special_codes}
    if _missing_range(feature) == _missing_range(other):
        numbers, other_numbers = _missing_numbers(feature), _missing_numbers(other)
        codes |= numbers ^ other_numbers
        missing_values = tuple(sorted(numbers & other_numbers))
        feature = replace(feature, missing_between=_missing_range(feature), missing_values=missing_values)
    return replace(feature, special_codes=tuple(sorted(codes)))


def shared_exceptions(
    features: Sequence[Feature], tree: Tree, shared_features: Sequence[Feature]
) -> dict[int, frozenset[float]]:
    """Return a tree's exceptions on the shared inputs. `shared_features` has the one for each of its own `features`."""
    exceptions = dict(tree.exceptions)
    for node in tree.splits.tolist():
        index = tree.feature[node]
        if codes := list(filter(features[index].counts_as_missing, shared_features[index].special_codes)):
            goes_left, _ = Interval().split(tree, node)
            exceptions[node] = goes_left.with_codes(dict.fromkeys(codes, goes_left.missing)).exceptions
    return exceptions


def _missing_range(feature: Feature) -> tuple[float, float] | None:
    """Return the range that counts as missing, unless it holds only one number."""
    bounds = feature.missing_between
    return bounds if bounds and bounds[0] < bounds[1] else None


def _missing_numbers(feature: Feature) -> set[float]:
    """Return the single numbers that count as missing."""
    if feature.missing_between and not _missing_range(feature):
        return {*feature.missing_values, feature.missing_between[0]}
    return set(feature.missing_values)

"""The four tests that generated code makes on an input. Each picks out one side of a split.

`missing_passes` says what a missing value must do. It is None where earlier tests have shown that the input is
present, so that a language may write whichever form is plainest.
"""

import math
from typing import Literal, NamedTuple

from tree2code.ir import Feature
from tree2code.ir.regions import Members

Operator = Literal["<", "<=", ">", ">="]

OPPOSITE: dict[Operator, Operator] = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}


class ThresholdTest(NamedTuple):
    """Passes a number or a date for which `x operator threshold` holds, but for some special codes."""

    input_index: int
    operator: Operator
    threshold: float
    missing_passes: bool | None
    excluded: tuple[float, ...] = ()  # codes that fail although the comparison holds
    included: tuple[float, ...] = ()  # codes that pass although it does not


class SpecialCodeTest(NamedTuple):
    """Passes the listed special codes or, if it is negated, every other number."""

    input_index: int
    codes: tuple[float, ...]
    is_negated: bool
    missing_passes: bool | None


class CategoryTest(NamedTuple):
    """Passes the listed categories or, if it is negated, all the others, unseen ones included."""

    input_index: int
    positions: tuple[int, ...]  # among the input's categories
    is_negated: bool
    missing_passes: bool | None

    @property
    def lists_missing(self) -> bool:
        """Whether a missing value must go the way of the listed categories."""
        return self.missing_passes is not None and self.missing_passes != self.is_negated


class MissingTest(NamedTuple):
    """Passes only missing values, or only the others."""

    input_index: int
    missing_passes: bool


SplitTest = ThresholdTest | SpecialCodeTest | CategoryTest | MissingTest


def category_test(input_index: int, feature: Feature, side: Members, is_present: bool = False) -> SplitTest:
    """Return the test for one side of a categorical split. `is_present` says that the input cannot be missing."""
    listed = side.positions
    if side.unseen:
        listed = frozenset(range(len(feature.categories))) - listed
    if not listed and side.missing != side.unseen:
        return MissingTest(input_index, side.missing)
    return CategoryTest(input_index, tuple(sorted(listed)), side.unseen, None if is_present else side.missing)


def threshold_test(
    input_index: int,
    threshold: float,
    is_left: bool,
    takes_missing: bool,
    is_present: bool,
    exceptions: tuple[float, ...] = (),
) -> SplitTest:
    """Return the test for one side of a numeric split. `is_present` says that the input cannot be missing."""
    missing_passes = None if is_present else takes_missing
    if threshold == math.inf and exceptions:
        return SpecialCodeTest(input_index, exceptions, is_left, missing_passes)
    if threshold == math.inf and is_left != takes_missing:  # every number goes left, and only missing values right
        return MissingTest(input_index, takes_missing)
    excluded = included = exceptions
    if exceptions:
        excluded = tuple(code for code in exceptions if (code <= threshold) == is_left)
        included = tuple(code for code in exceptions if code not in excluded)
    operator, threshold = plain_comparison("<=" if is_left else ">", threshold)
    return ThresholdTest(input_index, operator, threshold, missing_passes, excluded, included)


def plain_comparison(operator: Literal["<=", ">"], threshold: float) -> tuple[Operator, float]:
    """Return an equal comparison that is easier to read, if there is one: `< 3.0` for `<= 2.9999999999999996`.

    That also avoids the float just below zero, which some processes and databases take for zero.
    """
    following = math.nextafter(threshold, math.inf) + 0.0  # adding zero turns -0.0 into 0.0
    if following.is_integer() and math.isfinite(threshold) and not threshold.is_integer():
        return ("<" if operator == "<=" else ">="), following
    return operator, threshold

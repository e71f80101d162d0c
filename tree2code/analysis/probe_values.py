"""Chooses the encoded values that are worth trying on one feature."""

import math
from collections.abc import Iterable
from datetime import date

import numpy as np

from tree2code.analysis.user_values import spellings
from tree2code.ir import UNSEEN, Feature
from tree2code.ir.regions import Condition, Interval, Members
from tree2code.ir.values import date_to_days

# The range of dates that every SQL engine can hold
FIRST_DAY = date_to_days(date(1000, 1, 1))
LAST_DAY = date_to_days(date.max)
HUGE = 1e30  # a threshold beyond this stands for infinity, and says nothing about a feature's usual values


class ProbeValues:
    """The values worth trying on one feature.

    `special_values` are worth trying at every split: missing, the numbers that count as missing, the special codes,
    the neighbours of both, every category, and values that are no category.
    """

    def __init__(self, feature: Feature, special_codes: Iterable[float] = ()) -> None:
        self._feature = feature
        values = [
            math.nan,
            *_missing_edges(feature),
            *_with_neighbours(special_codes),
            *_category_values(feature),
        ]
        # Each value is repeated once for each of its spellings, which `user_values` then gives out by turns.
        self.special_values = [value for value in values for _ in spellings(feature, value)]

        # For a categorical feature: the position of the category that each value counts as, and a value for each
        self._position_of_value: dict[float, int] = {}
        self._value_of_position: dict[int, float] = {}
        if feature.is_categorical:
            for value, position in zip(values, feature.prepare(np.array(values)).tolist(), strict=True):
                if not math.isnan(position):
                    self._position_of_value[value] = int(position)
                    self._value_of_position.setdefault(int(position), value)

    def around(self, threshold: float) -> list[float]:
        """Return the nearest value on each side of a threshold. A categorical feature has none."""
        if self._feature.is_categorical:
            return []
        if self._feature.kind == "date":
            day = _whole_day(threshold)
            return [day, day + 1]
        if math.isinf(threshold):
            return [threshold, math.nextafter(threshold, 0.0), 0.0]
        return [threshold, math.nextafter(threshold, math.inf)]

    def restrict(self, values: list[float], condition: Condition) -> list[float]:
        """Return those of the values that meet the condition. If none does, return some other value that does."""
        meeting = [value for value in values if self._meets(value, condition)]
        if meeting:
            return meeting
        other = self.value_meeting(condition)
        return [] if other is None else [other]

    def value_meeting(self, condition: Condition) -> float | None:
        """Return a value that meets the condition, well clear of its edges if possible, or None if there is none."""
        if isinstance(condition, Members):
            return self._category_meeting(condition)
        middle = _middle(condition)
        if self._feature.kind == "date":
            middle = _whole_day(middle)
        if self._meets(middle, condition) and not self._feature.counts_as_missing(middle):
            return middle
        low = -math.inf if condition.above is None else condition.above
        candidates = [*self.around(condition.at_most), *self.around(low), *reversed(self.special_values)]
        return next((value for value in candidates if self._meets(value, condition)), None)

    def _category_meeting(self, condition: Members) -> float | None:
        for position in condition.positions:
            if position in self._value_of_position:
                return self._value_of_position[position]
        unseen_position = len(self._feature.categories)
        if condition.unseen and unseen_position in self._value_of_position:
            return self._value_of_position[unseen_position]
        return math.nan if condition.missing else None

    def _meets(self, value: float, condition: Condition) -> bool:
        if math.isnan(value) or self._feature.counts_as_missing(value):
            return condition.missing
        if isinstance(condition, Members):
            position = self._position_of_value[value]
            return position in condition.positions or (position == len(self._feature.categories) and condition.unseen)
        return condition.admits(value)


def _missing_edges(feature: Feature) -> list[float]:
    """Return the values on both sides of each value that counts as missing, and of both ends of such a range."""
    if feature.kind == "date":
        days = [day + step for day in feature.missing_values for step in (-1, 0, 1)]
        if feature.missing_between:
            first, last = feature.missing_between
            days += [first - 1, first, last, last + 1]
        return [day for day in days if FIRST_DAY <= day <= LAST_DAY]
    # What lies beside a category's number is one more unseen category, and so needs no probe of its own.
    numbers = list(feature.missing_values) if feature.is_categorical else _with_neighbours(feature.missing_values)
    if feature.missing_between:
        low, high = feature.missing_between
        numbers += [math.nextafter(low, -math.inf), low, high, math.nextafter(high, math.inf)]
    return numbers


def _with_neighbours(numbers: Iterable[float]) -> list[float]:
    """Return each number, the float on either side of it, and the numbers one more and one less."""
    values: list[float] = []
    for number in numbers:
        values += [number - 1, math.nextafter(number, -math.inf), number, math.nextafter(number, math.inf), number + 1]
    return [value for value in dict.fromkeys(values) if math.isfinite(value)]


def _category_values(feature: Feature) -> list[float]:
    """Return every category, an unseen one, and for numeric codes the values that show how a code is rounded."""
    if not feature.is_categorical:
        return []
    codes = feature.codes.tolist()
    if feature.kind == "category":
        return [*codes, UNSEEN]
    largest = max(codes, default=0.0)
    unseen = largest + max(1.0, abs(largest))
    near_zero = [-1.0, -0.5, -1e-50, 0.5]
    near_largest = [largest + 0.75, largest - 1e-12, largest - 1e-3]
    past_int32 = 2.0**31
    return [*codes, unseen, *near_zero, *near_largest, past_int32]


def _middle(interval: Interval) -> float:
    """Return the midpoint of an interval, or if it is open at one end, a value some way inside the other end."""
    low, high = interval.above, interval.at_most
    if low is None or low < -HUGE:
        return 0.0 if high > HUGE else high - max(1.0, abs(high) / 8)
    if high > HUGE:
        return low + max(1.0, abs(low) / 8)
    return low / 2 + high / 2


def _whole_day(value: float) -> float:
    """Round down to a day, within the range in which both it and the next day are valid dates."""
    return float(math.floor(min(max(value, FIRST_DAY), LAST_DAY - 1)))

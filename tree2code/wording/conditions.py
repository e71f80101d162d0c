"""Words a condition on one input, in English that admits exactly the values that the condition does.

    is more than 2.5 and at most 10 (not missing)
    is from 1 to 3, or missing                        an input of whole numbers
    is on or before 2024-03-31 (not missing)
    is "Office" or any new value, or missing
    is not blank
    is at most 600, or "No record", or code -7 (not missing)
    is "No record" or code -7, or missing             special codes, and no amount

A range never holds a special code: the phrase names each one that it admits.
Every phrase says whether a missing value meets it. No threshold is rounded.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import date

from tree2code.ir import Feature, Model
from tree2code.ir.policy import Policy, special_codes_of
from tree2code.ir.regions import Condition, Interval, Members, admits_a_value
from tree2code.ir.values import date_to_days, days_to_date
from tree2code.wording.words import band, bounds, input_name, listing, literal, quoted, special_code, threshold

IMPOSSIBLE = "is impossible"
_ANY_PRESENT_VALUE = "not blank"
_ANY_AMOUNT = "any ordinary value"
_FIRST_DAY = date_to_days(date.min)
_LAST_DAY = date_to_days(date.max)


def condition_in_words(model: Model, feature_index: int, condition: Condition) -> str:
    """Return the input's name and the condition's phrase, with the labels and special codes of the model's policy."""
    phrase = condition_phrase(model.features[feature_index], condition, policy=model.policy)
    return f"{input_name(model, feature_index)} {phrase}"


def if_lines(conditions: Sequence[str]) -> list[str]:
    """Return one or more worded conditions as lines, of which the first starts with "If" and the others with "and"."""
    first, *others = conditions
    return [f"If {first}", *[f"and {condition}" for condition in others]]


def condition_phrase(
    feature: Feature, condition: Condition, is_assumed: bool = False, policy: Policy | None = None
) -> str:
    """Return what follows the input's name, such as "is at most 3.5, or missing".

    `is_assumed` says that no training row showed where a missing value goes.
    """
    special_codes = special_codes_of(policy, feature)
    if special_codes and isinstance(condition, Interval) and not condition.missing:
        code = condition.only_number
        if code is not None and (meaning := special_codes.get(code)):
            return f"is exactly {threshold(code)}, which means {quoted(meaning)}"

    values = _values_phrase(feature, condition, special_codes)
    if condition.missing:
        phrase = "is missing" if values is None else f"is {values}, or missing"
        return f"{phrase} (assumed)" if is_assumed else phrase
    if values is None:
        return IMPOSSIBLE
    if values == _ANY_PRESENT_VALUE:
        return f"is {values}"
    return f"is {values} (not missing)"


def range_phrase(feature: Feature, above: float | None, at_most: float | None) -> str:
    """Return a band of amounts in brief, for a table: "from 1 to 3" or "over 2.5 to 4". An open end is None."""
    if above is None and at_most is None:
        return _ANY_AMOUNT
    interval = Interval(above, math.inf if at_most is None else at_most)
    phrase = _interval_phrase(feature, interval)
    is_in_whole_numbers = feature.whole and _has_exact_whole_phrase(interval, lowest_whole(feature))
    if phrase and (is_in_whole_numbers or feature.kind == "date"):
        return phrase
    return band(*(None if end is None else threshold(end) for end in (above, at_most)))


def lowest_whole(feature: Feature) -> float | None:
    """Return the lowest value seen, if it is a whole number.

    The sheet says that anything lower counts as this number, so that a phrase can read "0" and not "0 or less".
    """
    if feature.seen_range is None:
        return None
    lowest = float(feature.seen_range[0])
    return lowest if lowest.is_integer() else None


def _values_phrase(feature: Feature, condition: Condition, special_codes: Mapping[float, str | None]) -> str | None:
    """Return the phrase for the values, other than missing, that meet the condition, or None if none does."""
    if isinstance(condition, Members):
        return _categories_phrase(feature, condition)
    if not special_codes:
        return _interval_phrase(feature, condition)

    names = [special_code(code, special_codes) for code in special_codes if condition.admits(code)]
    amounts = None
    if condition.has_range and condition.only_number not in special_codes:
        amounts = _interval_phrase(feature, replace(condition, exceptions=frozenset()), special_codes)
    if amounts is None:
        return listing(names, "or") or None
    if amounts == _ANY_PRESENT_VALUE:
        if len(names) == len(special_codes):
            return amounts
        amounts = _ANY_AMOUNT
    return ", or ".join([amounts, *names])


def _categories_phrase(feature: Feature, members: Members) -> str | None:
    if members.unseen and len(members.positions) == len(feature.categories):
        return _ANY_PRESENT_VALUE
    values = [literal(feature.categories[position]) for position in sorted(members.positions)]
    if members.unseen:
        values.append("any new value")
    return listing(values, "or") if values else None


def _interval_phrase(feature: Feature, interval: Interval, special_codes: Collection[float] = ()) -> str | None:
    if not admits_a_value(feature, interval):
        return None
    above, at_most = interval.above, interval.at_most
    if feature.kind == "date":
        return _dates_phrase(-math.inf if above is None else above, at_most)
    if above is None and at_most == math.inf:
        return _ANY_PRESENT_VALUE
    if feature.whole:
        lowest = lowest_whole(feature)
        if _has_exact_whole_phrase(interval, lowest) and not _ends_at_a_code(interval, special_codes):
            return _whole_numbers_phrase(above, at_most, lowest)
    return bounds(None if above is None else threshold(above), None if at_most == math.inf else threshold(at_most))


def _dates_phrase(above: float, at_most: float) -> str | None:
    is_within_one_day = above // 1 == at_most // 1  # and so holds no whole day
    if at_most < _FIRST_DAY or above >= _LAST_DAY or is_within_one_day:
        return None
    ends = []
    if above >= _FIRST_DAY:
        ends.append(f"after {days_to_date(above)}")
    if at_most < _LAST_DAY:
        ends.append(f"on or before {days_to_date(at_most)}")
    return " and ".join(ends) if ends else _ANY_PRESENT_VALUE


def _has_exact_whole_phrase(interval: Interval, lowest: float | None) -> bool:
    """Return whether a phrase in whole numbers would be exact for fractions too, which count as the nearest one.

    That needs each bound to lie halfway between two whole numbers, and above the lowest value.
    """
    ends = [bound for bound in (interval.above, interval.at_most) if bound is not None and bound != math.inf]
    return all(abs(bound) % 1 == 0.5 and (lowest is None or bound > lowest) for bound in ends)


def _ends_at_a_code(interval: Interval, special_codes: Collection[float]) -> bool:
    """Return whether a phrase in whole numbers would show a special code as an end of its range, as "-7 or less"."""
    starts_at_one = interval.above is not None and interval.above + 0.5 in special_codes
    return starts_at_one or interval.at_most - 0.5 in special_codes


def _whole_numbers_phrase(above: float | None, at_most: float, lowest: float | None) -> str:
    last = at_most - 0.5
    if above is None:
        return threshold(last) if last == lowest else f"{threshold(last)} or less"
    first = above + 0.5
    if at_most == math.inf:
        return f"{threshold(first)} or more"
    return threshold(first) if first == last else f"from {threshold(first)} to {threshold(last)}"

"""One condition on one input, in English that admits exactly the values that the condition does."""

import math
from datetime import date
from itertools import compress

import numpy as np

from tree2code.ir import Feature, Model
from tree2code.ir.policy import Policy
from tree2code.ir.regions import Condition, Interval, Members, admits_a_value, exactly, meets
from tree2code.ir.values import date_to_days, days_to_date
from tree2code.wording.words import input_name, listing, literal, number, quoted

IMPOSSIBLE = "is impossible"
_PRESENT = "not blank"
_FIRST_DAY, _LAST_DAY = date_to_days(date.min), date_to_days(date.max)


def condition_in_words(model: Model, at: int, condition: Condition) -> str:
    """The input's name and its phrase, as the model's policy words them."""
    return f"{input_name(model, at)} {condition_phrase(model.features[at], condition, policy=model.policy)}"


def condition_phrase(
    feature: Feature, condition: Condition, assumed: bool = False, policy: Policy | None = None
) -> str:
    """What follows the input's name, such as "is at most 3.5, or missing".

    `assumed` says that no training row showed where a missing value goes.
    """
    codes = policy.of(feature.name).special if policy and feature.kind == "number" else {}
    for code, meaning in codes.items():
        if condition == exactly(code):
            return f"is exactly {number(code)}, which means {quoted(meaning)}"
    values = _members(feature, condition) if isinstance(condition, Members) else _interval(feature, condition)
    if isinstance(condition, Interval) and values not in (None, _PRESENT) and codes:
        inside = meets(condition, feature, np.array(list(codes)))
        values = f"{values}" + "".join(f", or {quoted(meaning)}" for meaning in compress(codes.values(), inside))
    if condition.missing:
        return ("is missing" if values is None else f"is {values}, or missing") + " (assumed)" * assumed
    if values is None:
        return IMPOSSIBLE
    return f"is {_PRESENT}" if values == _PRESENT else f"is {values} (not missing)"


def lowest_whole(feature: Feature) -> float | None:
    """The number that smaller ones count as in whole-number phrases, so that "0 or less" can read "0"."""
    lowest = float(feature.seen_range[0]) if feature.seen_range else math.nan
    return lowest if lowest.is_integer() else None


def _members(feature: Feature, members: Members) -> str | None:
    if members.unseen and len(members.positions) == len(feature.categories):
        return _PRESENT
    listed = [literal(feature.categories[at]) for at in sorted(members.positions)]
    return listing(listed + ["any new value"] * members.unseen, "or") or None


def _interval(feature: Feature, interval: Interval) -> str | None:
    """None where no value is inside."""
    above, at_most = interval.above, interval.at_most
    if not admits_a_value(feature, interval):
        return None
    if feature.kind == "date":
        return _dates(-math.inf if above is None else above, at_most)
    if above is None and at_most == math.inf:
        return _PRESENT
    if feature.whole and (whole := _whole_numbers(above, at_most, lowest_whole(feature))):
        return whole
    bounds = [] if above is None else [f"more than {number(above)}"]
    return " and ".join(bounds if at_most == math.inf else [*bounds, f"at most {number(at_most)}"])


def _dates(above: float, at_most: float) -> str | None:
    if at_most < _FIRST_DAY or above >= _LAST_DAY or above // 1 == at_most // 1:
        return None
    bounds = [f"after {days_to_date(above)}"] if above >= _FIRST_DAY else []
    bounds += [f"on or before {days_to_date(at_most)}"] if at_most < _LAST_DAY else []
    return " and ".join(bounds) or _PRESENT


def _whole_numbers(above: float | None, at_most: float, lowest: float | None) -> str | None:
    """None unless the phrase is exact for fractions too: each bound is a half, above the lowest number."""
    bounds = [bound for bound in (above, at_most) if bound is not None and bound != math.inf]
    if not all(abs(bound) % 1 == 0.5 and (lowest is None or bound > lowest) for bound in bounds):
        return None
    if above is None:
        return number(at_most - 0.5) + ("" if at_most - 0.5 == lowest else " or less")
    first, last = number(above + 0.5), number(at_most - 0.5)
    if at_most == math.inf:
        return f"{first} or more"
    return first if first == last else f"from {first} to {last}"

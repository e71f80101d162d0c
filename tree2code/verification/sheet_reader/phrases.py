"""Works out which values the phrase of a condition admits. The phrase is what follows "is" on the sheet:

    more than 2.5 and at most 10 (not missing)
    from 1 to 3, or missing
    on or before 2024-03-31, or missing (assumed)
    "Office", "Sales" or any new value (not missing)
    missing

A phrase that has no meaning for its input raises ValueError.
"""

import math
import re
from typing import NamedTuple

import numpy as np

from tree2code.ir import Ints, Label
from tree2code.verification.sheet_reader.inputs import EMPTY_RANGE, SheetInput, day_number
from tree2code.verification.sheet_reader.lines import (
    DATE,
    LITERAL,
    NUMBER,
    TEXT,
    list_pattern,
    read_literals,
    read_number,
    read_text,
    regex,
)
from tree2code.verification.sheet_reader.rule_index import CategoryConditions, InputConditions, NumericConditions

_ANY_PRESENT_VALUE = "not blank"
_NEW_VALUE = "any new value"
_WHOLE = r"-?[0-9]{1,16}"

_MISSING_ENDING = r"(?:(.+)( \(not missing\))|(?:(.+), or )?missing(?: \(assumed\))?)"
_NUMBER_RANGE = rf"more than ({NUMBER})(?: and at most ({NUMBER}))?|at most ({NUMBER})"
_DATE_RANGE = rf"after ({DATE})(?: and on or before ({DATE}))?|on or before ({DATE})"
_WHOLE_RANGE = rf"({_WHOLE})(?: or (less|more))?|from ({_WHOLE}) to ({_WHOLE})"
_CATEGORY_LIST = list_pattern(f"(?:{LITERAL}|{_NEW_VALUE}$)", "or")
_SPECIAL_CODE = rf"exactly ({NUMBER}), which means ({TEXT})"
_RANGE_AND_SPECIAL_CODES = rf'([^"]+?)((?:, or {TEXT})*)'


class Admitted(NamedTuple):
    """The values that one phrase admits."""

    # For a number or a date, the least and the greatest. Otherwise a flag for each category, and one for new values.
    values: tuple[float, ...]
    missing: bool


def parse_phrase(declared: SheetInput, phrase: str) -> Admitted:
    """Return the values of this input that the phrase admits."""
    if phrase == _ANY_PRESENT_VALUE:
        return Admitted(_parse_values(declared, phrase), missing=False)
    if special := regex(_SPECIAL_CODE).fullmatch(phrase):
        code = read_number(special[1])
        if declared.special_codes.get(code) != read_text(special[2]):
            raise ValueError(phrase)
        return Admitted((code, code), missing=False)

    without_missing, says_not_missing, with_missing = _match(_MISSING_ENDING, phrase).groups()
    values_phrase = without_missing if says_not_missing else with_missing
    if declared.special_codes and values_phrase:
        return Admitted(_parse_range_and_special_codes(declared, values_phrase), missing=not says_not_missing)
    return Admitted(_parse_values(declared, values_phrase), missing=not says_not_missing)


def tabulate_conditions(declared: SheetInput, phrases: list[Admitted], phrase_of_rule: Ints) -> InputConditions:
    """Return what every rule admits of one input.

    `phrase_of_rule` counts the phrases from 1. It has 0 for a rule that does not mention the input.
    """
    anything = Admitted(_parse_values(declared, _ANY_PRESENT_VALUE), missing=True)
    table = np.array([(*phrase.values, phrase.missing) for phrase in [anything, *phrases]])
    if declared.categories is not None:
        return CategoryConditions(table, phrase_of_rule)
    least, greatest, admits_missing = table.T
    return NumericConditions(least[phrase_of_rule], greatest[phrase_of_rule], admits_missing[phrase_of_rule] > 0)


def _parse_values(declared: SheetInput, phrase: str | None) -> tuple[float, ...]:
    """Return `Admitted.values` for a phrase without its ending. None stands for no value at all."""
    if declared.categories is not None:
        return _parse_category_list(declared.categories, phrase)
    if phrase is None:
        return EMPTY_RANGE
    if phrase == _ANY_PRESENT_VALUE:
        return -math.inf, math.inf
    if declared.kind == "date":
        return _parse_date_range(phrase)
    if number_range := regex(_NUMBER_RANGE).fullmatch(phrase):
        above, at_most, only_at_most = number_range.groups()
        if only_at_most:
            return -math.inf, read_number(only_at_most)
        greatest = read_number(at_most) if at_most else math.inf
        return math.nextafter(read_number(above), math.inf), greatest
    if declared.rounds_fractions:
        return _parse_whole_range(phrase, declared.lowest)
    raise ValueError(phrase)


def _parse_range_and_special_codes(declared: SheetInput, phrase: str) -> tuple[float, float]:
    """Parse a phrase such as `at most 3, or "no record"`.

    Generated code compares a special code like any other number. So the phrase must name the meanings of exactly
    those codes that lie in its range.
    """
    range_phrase, named_meanings = _match(_RANGE_AND_SPECIAL_CODES, phrase).groups()
    least, greatest = _parse_values(declared, range_phrase)
    meanings_in_range = [meaning for code, meaning in declared.special_codes.items() if least <= code <= greatest]
    if read_literals(named_meanings) != meanings_in_range:
        raise ValueError(phrase)
    return least, greatest


def _parse_date_range(phrase: str) -> tuple[float, float]:
    after, until, only_until = _match(_DATE_RANGE, phrase).groups()
    if only_until:
        return -math.inf, day_number(only_until)
    last_day = day_number(until) if until else math.inf
    return day_number(after) + 1, last_day


def _parse_whole_range(phrase: str, lowest: float) -> tuple[float, float]:
    """Return the range of the numbers that round to the whole numbers of the phrase. A half rounds down."""
    number, open_side, start, end = _match(_WHOLE_RANGE, phrase).groups()
    if number:
        first = -math.inf if open_side == "less" else float(number)
        last = math.inf if open_side == "more" else float(number)
    else:
        first, last = float(start), float(end)
    if last < lowest:
        return EMPTY_RANGE
    least = -math.inf if first <= lowest else math.nextafter(first - 0.5, math.inf)
    return least, last + 0.5


def _parse_category_list(positions: dict[Label, int], phrase: str | None) -> tuple[bool, ...]:
    n_flags = len(positions) + 1
    if phrase == _ANY_PRESENT_VALUE:
        return (True,) * n_flags
    flags = [False] * n_flags
    if phrase is not None:
        if not regex(_CATEGORY_LIST).fullmatch(phrase):
            raise ValueError(phrase)
        flags[-1] = phrase.endswith(_NEW_VALUE)
        for category in read_literals(phrase):
            if category not in positions:
                raise ValueError(category)
            flags[positions[category]] = True
    return tuple(flags)


def _match(pattern: str, phrase: str) -> re.Match[str]:
    if match := regex(pattern).fullmatch(phrase):
        return match
    raise ValueError(phrase)

"""Works out which values the phrase of a condition admits. The phrase is what follows "is" on the sheet:

    more than 2.5 and at most 10 (not missing)
    from 1 to 3, or missing
    on or before 2024-03-31, or missing (assumed)
    "Office", "Sales" or any new value (not missing)
    at most 600, or "No record", or code -7 (not missing)
    missing

A special code is in no range: only "not blank", or its own name, admits it.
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
    WHOLE,
    list_pattern,
    read_literals,
    read_number,
    read_text,
    regex,
)
from tree2code.verification.sheet_reader.rule_index import CategoryConditions, InputConditions, NumericConditions

_ANY_PRESENT_VALUE = "not blank"
_ANY_ORDINARY_VALUE = "any ordinary value"
_NEW_VALUE = "any new value"

_MISSING_ENDING = r"(?:(.+)( \(not missing\))|(?:(.+), or )?missing(?: \(assumed\))?)"
_NUMBER_RANGE = rf"more than ({NUMBER})(?: and at most ({NUMBER}))?|at most ({NUMBER})"
_DATE_RANGE = rf"after ({DATE})(?: and on or before ({DATE}))?|on or before ({DATE})"
_WHOLE_RANGE = rf"({WHOLE})(?: or (less|more))?|from ({WHOLE}) to ({WHOLE})"
_CATEGORY_LIST = list_pattern(f"(?:{LITERAL}|{_NEW_VALUE}$)", "or")
_SPECIAL_CODE = rf"exactly ({NUMBER}), which means ({TEXT})"
_CODE_NAME = rf"(?:{TEXT}(?: \(code {NUMBER}\))?|code {NUMBER})"
_CODE_LIST = list_pattern(_CODE_NAME, "or")
_RANGE_AND_SPECIAL_CODES = rf'([^",]+)((?:, or {_CODE_NAME})*)'


class Admitted(NamedTuple):
    """The values that one phrase admits."""

    # For a number or a date, the least and the greatest. Otherwise a flag for each category, and one for new values.
    values: tuple[float, ...]
    missing: bool
    special_codes: frozenset[float] = frozenset()


def parse_phrase(declared: SheetInput, phrase: str) -> Admitted:
    """Return the values of this input that the phrase admits."""
    if phrase == _ANY_PRESENT_VALUE:
        return _any_present_value(declared, missing=False)
    if special := regex(_SPECIAL_CODE).fullmatch(phrase):
        code = read_number(special[1])
        if declared.special_codes.get(code) != read_text(special[2]):
            raise ValueError(phrase)
        return Admitted(EMPTY_RANGE, missing=False, special_codes=frozenset([code]))

    without_missing, says_not_missing, with_missing = _match(_MISSING_ENDING, phrase).groups()
    values_phrase = without_missing if says_not_missing else with_missing
    missing = not says_not_missing
    if values_phrase == _ANY_PRESENT_VALUE:
        return _any_present_value(declared, missing)
    if declared.special_codes and values_phrase:
        values, special_codes = _parse_range_and_special_codes(declared, values_phrase)
        return Admitted(values, missing, special_codes)
    return Admitted(_parse_values(declared, values_phrase), missing)


def tabulate_conditions(declared: SheetInput, phrases: list[Admitted], phrase_of_rule: Ints) -> InputConditions:
    """Return what every rule admits of one input.

    `phrase_of_rule` counts the phrases from 1. It has 0 for a rule that does not mention the input.
    """
    phrases = [_any_present_value(declared, missing=True), *phrases]
    table = np.array([(*phrase.values, phrase.missing) for phrase in phrases])
    if declared.categories is not None:
        return CategoryConditions(table, phrase_of_rule)
    least, greatest, admits_missing = table[phrase_of_rule].T
    codes = list(declared.special_codes)
    admits_code = np.array([[code in phrase.special_codes for code in codes] for phrase in phrases], bool)
    return NumericConditions(least, greatest, admits_missing > 0, np.array(codes), admits_code[phrase_of_rule])


def _any_present_value(declared: SheetInput, missing: bool) -> Admitted:
    return Admitted(_parse_values(declared, _ANY_PRESENT_VALUE), missing, frozenset(declared.special_codes))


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


def _parse_range_and_special_codes(declared: SheetInput, phrase: str) -> tuple[tuple[float, ...], frozenset[float]]:
    """Parse a phrase such as `at most 3, or "no record"` or `code -8 or code -9`, into its range and its codes."""
    if regex(_CODE_LIST).fullmatch(phrase):
        return EMPTY_RANGE, _parse_special_codes(declared, phrase)
    range_phrase, names = _match(_RANGE_AND_SPECIAL_CODES, phrase).groups()
    values = (-math.inf, math.inf) if range_phrase == _ANY_ORDINARY_VALUE else _parse_values(declared, range_phrase)
    return values, _parse_special_codes(declared, names)


def _parse_special_codes(declared: SheetInput, names: str) -> frozenset[float]:
    """Return the codes that a text names. Each name must fit one declared code, and no other."""
    codes = set()
    for name in regex(_CODE_NAME).findall(names):
        meaning, number = _match(rf"({TEXT})?(?: ?\(?code ({NUMBER})\)?)?", name).groups()
        stated_meaning = read_text(meaning) if meaning else None
        fitting = [code for code, code_meaning in declared.special_codes.items() if code_meaning == stated_meaning]
        if number:
            fitting = [code for code in fitting if code == read_number(number)]
        if len(fitting) != 1:
            raise ValueError(name)
        codes.update(fitting)
    return frozenset(codes)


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

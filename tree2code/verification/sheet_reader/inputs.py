"""Parses what a rule sheet declares about one input:

    Input: Job
        Type: a category, given as text
        Values: "Manager", "Office" and "Sales"
        Matching: text must be the same, letter for letter
        Counts as missing: a blank, "?" and "NA"

The declaration says how a cell is read, which cells.py follows, and what the phrases of conditions can mean,
which phrases.py follows.
"""

import math
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

from tree2code.ir import Label
from tree2code.verification.sheet_reader.lines import (
    DATE,
    NAME,
    NUMBER,
    TEXT,
    LineCursor,
    list_pattern,
    read_literals,
    read_number,
    read_text,
    regex,
)

EMPTY_RANGE = (math.inf, -math.inf)

_KINDS = {
    "a number": "number",
    "a whole number": "number",
    "a date": "date",
    "a category, given as text": "category",
    "a category, given as a number": "code",
}
_LOOSE_MATCHING = "spaces at either end are ignored, and so is letter case unless it tells two values apart"
_STRICT_MATCHING = "text must be the same, letter for letter"
_MISSING_MARKS = list_pattern(f"(?:a blank|{TEXT})", "and")
_SPECIAL_CODE = f"    Special: ({NUMBER}) (?:means ({TEXT})|is a code), and is no part of any rule's range"


@dataclass
class SheetInput:
    """One input, as the sheet declares it. A category is known by its position in the line "Values"."""

    column_name: str
    kind: str  # "number", "date", "category" or "code"
    categories: dict[Label, int] | None = None  # each one's position

    # How a cell is read
    is_loose: bool = False  # whether spaces at either end and letter case are ignored
    spellings: dict[Label, float] = field(default_factory=dict)  # a position for each other text, or NaN for missing
    caseless_missing_marks: set[str] = field(default_factory=set)
    matches_numbers: bool = False  # whether "7.0" matches the category "7"
    number_spellings: dict[float, float] = field(default_factory=dict)  # a position for each number that has a line
    missing_range: tuple[float, float] = EMPTY_RANGE  # dates are ordinals
    missing_values: list[float] = field(default_factory=list)
    code_rounding: Literal["truncate", "float32 floor"] | None = None

    # What the phrases of conditions mean
    rounds_fractions: bool = False  # whether "is 3" covers the numbers that round to 3
    lowest: float = -math.inf  # any lower number counts as this
    special_codes: dict[float, str | None] = field(default_factory=dict)  # the meaning of each that has one


def parse_input(lines: LineCursor, column_name: str, earlier: Mapping[str, SheetInput]) -> SheetInput:
    """Parse the lines that declare one input, from its type on. They may refer to an earlier input."""
    type_name = lines.take(f"    Type: ({'|'.join(_KINDS)})", "the input's type")[1]
    declared = SheetInput(column_name, _KINDS[type_name])
    if declared.kind == "category":
        declared.categories = _parse_categories(lines, TEXT)
    elif declared.kind == "code":
        declared.categories = _parse_categories(lines, NUMBER)
    lines.take_if(f"    Seen in the data: from (?:{DATE}|{NUMBER}) to (?:{DATE}|{NUMBER})")
    _parse_matching(lines, declared)
    _parse_shared_missing_texts(lines, declared, earlier)
    _parse_missing(lines, declared)
    _parse_rounding(lines, declared)
    lines.skip_all("    Note: .+")
    _parse_special_codes(lines, declared)
    lines.skip_all("    Note: .+")
    return declared


def caseless(text: str) -> str:
    """Return a form of the text that is the same in any letter case, and with accents joined or apart."""
    return unicodedata.normalize("NFC", text.upper().lower())


def day_number(text: str) -> int:
    """Return the ordinal of a date such as 2024-03-31. Raise ValueError if there is no such date."""
    return date.fromisoformat(text).toordinal()


def _parse_categories(lines: LineCursor, value_pattern: str) -> dict[Label, int]:
    values = read_literals(lines.take(f"    Values: (none|{list_pattern(value_pattern, 'and')})", "its values")[1])
    positions = {value: position for position, value in enumerate(values)}
    if len(positions) < len(values):
        raise lines.error("repeats a value")
    return positions


def _parse_matching(lines: LineCursor, declared: SheetInput) -> None:
    def position_of(quoted: str) -> int:
        category = read_text(quoted)
        if declared.categories is None or category not in declared.categories:
            raise lines.error("names a value that is not listed")
        return declared.categories[category]

    if declared.kind == "category":
        matching = lines.take(f"    Matching: ({_LOOSE_MATCHING}|{_STRICT_MATCHING})", "how text is matched")[1]
        declared.is_loose = matching == _LOOSE_MATCHING
    while spelling := lines.take_if(f"    Spelling: ({TEXT}) counts as ({TEXT})"):
        declared.spellings[read_text(spelling[1])] = position_of(spelling[2])
    declared.matches_numbers = bool(lines.take_if("    Numbers: match by their value, however they are written"))
    while spelling := lines.take_if(f"    Spelling: the number ({NUMBER}) counts as ({TEXT})"):
        declared.number_spellings[read_number(spelling[1])] = position_of(spelling[2])


def _parse_shared_missing_texts(lines: LineCursor, declared: SheetInput, earlier: Mapping[str, SheetInput]) -> None:
    if line := lines.take_if(f"    Counts as missing: the same texts as for ({NAME})"):
        other = earlier.get(read_text(line[1]))
        if other is None:
            raise lines.error("names no earlier input")
        declared.caseless_missing_marks.update(other.caseless_missing_marks)
        declared.spellings.update({text: math.nan for text, means in other.spellings.items() if math.isnan(means)})


def _parse_missing(lines: LineCursor, declared: SheetInput) -> None:
    while line := lines.take_if(f"    Counts as missing: ({_MISSING_MARKS})(, in any letter case)?"):
        listed_marks, in_any_case = line.groups()
        marks = [str(mark) for mark in read_literals(listed_marks)]
        if in_any_case:
            declared.caseless_missing_marks.update(map(caseless, marks))
        else:
            declared.spellings.update(dict.fromkeys(marks, math.nan))
    if line := lines.take_if(f"    Counts as missing: any number from ({NUMBER}) to ({NUMBER})"):
        declared.missing_range = (read_number(line[1]), read_number(line[2]))
    elif line := lines.take_if(f"    Counts as missing: any date from ({DATE}) to ({DATE})"):
        declared.missing_range = (_read_date(lines, line[1]), _read_date(lines, line[2]))
    if declared.kind == "date":
        if line := lines.take_if(f"    Counts as missing: the dates? ({list_pattern(DATE, 'and')})"):
            declared.missing_values = [_read_date(lines, text) for text in regex(DATE).findall(line[1])]
    elif line := lines.take_if(f"    Counts as missing: the numbers? ({list_pattern(NUMBER, 'and')})"):
        declared.missing_values = [read_number(text) for text in regex(NUMBER).findall(line[1])]


def _read_date(lines: LineCursor, text: str) -> int:
    try:
        return day_number(text)
    except ValueError:
        raise lines.error("has a date that does not exist") from None


def _parse_special_codes(lines: LineCursor, declared: SheetInput) -> None:
    while line := lines.take_if(_SPECIAL_CODE):
        code = read_number(line[1])
        if code in declared.special_codes or declared.kind != "number":
            raise lines.error("repeats a special code, or gives one to an input that is not a number")
        declared.special_codes[code] = read_text(line[2]) if line[2] else None


def _parse_rounding(lines: LineCursor, declared: SheetInput) -> None:
    if lines.take_if("    Rounding: a fraction is dropped"):
        declared.code_rounding = "truncate"
    elif lines.take_if("    Rounding: a number is narrowed to 32-bit floating point, then rounded down"):
        declared.code_rounding = "float32 floor"
    if lines.take_if("    Fractions: count as the nearest whole number, and a half rounds down"):
        declared.rounds_fractions = True
        if lowest := lines.take_if(rf"    Lowest: (?:anything|any ordinary value) below ({NUMBER}) counts as \1"):
            declared.lowest = read_number(lowest[1])

"""An input as a rule sheet declares it: how to read its values, and what its phrases admit.

This is written from the English alone. It must not use the code that words or walks a tree.
"""

import math
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Floats, Label
from tree2code.verification.sheet_reader.lines import (
    LITERAL,
    NUMBER,
    TEXT,
    Lines,
    pattern,
    read_literals,
    read_name,
    read_number,
    series,
)
from tree2code.verification.sheet_reader.rule_index import Choices, Column, Ranges

_KINDS = {
    "a number": "number",
    "a whole number": "number",
    "a date": "date",
    "a category, given as text": "category",
    "a category, given as a number": "code",
}
_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
_WHOLE = r"-?[0-9]{1,16}"
_ANY_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_SPACES = " \t\r\n\xa0\u200b\u3000\ufeff"
_LOOSE = "spaces at either end are ignored, and so is letter case unless it tells two values apart"
_STRICT = "text must be the same, letter for letter"
_PRESENT = "not blank"
_NEW = "any new value"
_ENDING = r"(?:(.+)( \(not missing\))|(?:(.+), or )?missing(?: \(assumed\))?)"
_BOUNDS = rf"more than ({NUMBER})(?: and at most ({NUMBER}))?|at most ({NUMBER})"
_DATES = rf"after ({_DATE})(?: and on or before ({_DATE}))?|on or before ({_DATE})"
_WHOLES = rf"({_WHOLE})(?: or (less|more))?|from ({_WHOLE}) to ({_WHOLE})"
_MEMBERS = series(f"(?:{LITERAL}|{_NEW}$)", "or")
_EVERYTHING, _NOTHING = (-math.inf, math.inf), (math.inf, -math.inf)

# What one phrase admits, then whether it admits missing. Numbers: the least and the greatest.
# Categories: a flag for each, and one for new values.
Admitted = tuple[float, ...]


@dataclass
class SheetInput:
    column_name: str
    kind: str
    categories: dict[Label, int] | None = None  # each one's place in the list
    spellings: dict[Label, float] = field(default_factory=dict)  # a place, or NaN for missing
    is_loose: bool = False  # spaces at either end and letter case do not matter
    marks_in_any_case: set[str] = field(default_factory=set)
    by_value: dict[float, float] = field(default_factory=dict)  # the place of each category that is a number
    gap: tuple[float, float] = _NOTHING
    rounding: str | None = None
    rounds_fractions: bool = False
    lowest: float = -math.inf
    special: dict[float, str] = field(default_factory=dict)

    def read(self, values: NDArray[np.object_]) -> Floats:
        """Users' values as numbers, days or places in the list, where a new value is last. NaN is missing."""
        known = self.categories or {}
        if self.kind == "category":
            places = {value: self._place(value) for value in set(values.tolist())}
            return np.array([places[value] for value in values.tolist()], np.float64)
        if self.kind == "date":
            values = np.array([self._day(value) for value in values.tolist()], object)
        elif str in set(map(type, values)):
            values = np.array([None if self._is_mark(text) else text.strip(_SPACES) for text in values], object)
        numbers = values.astype(np.float64)
        numbers[(self.gap[0] <= numbers) & (numbers <= self.gap[1])] = math.nan
        if self.categories is None:
            return numbers
        if self.rounding == "dropped":
            numbers = np.trunc(numbers)
        elif self.rounding == "down":
            with np.errstate(over="ignore"):
                numbers = np.floor(numbers.astype(np.float32))
        distinct, which = np.unique(numbers, return_inverse=True)
        found = [known.get(each, len(known)) if each == each else each for each in distinct.tolist()]
        return np.array(found, np.float64)[which]

    def _is_mark(self, text: str | None) -> bool:
        if text is None or not (trimmed := text.strip(_SPACES)):
            return True
        key = trimmed if self.is_loose or self.kind != "category" else text
        return math.isnan(self.spellings.get(key, 0)) or _caseless(key) in self.marks_in_any_case

    def _day(self, value: date | str | None) -> int | None:
        if isinstance(value, date):
            return value.toordinal()
        return None if self._is_mark(value) else date.fromisoformat(str(value).strip(_SPACES)[:10]).toordinal()

    def _place(self, text: str | None) -> float:
        if text is None:
            return math.nan
        text = text.strip(_SPACES) if self.is_loose else text
        if text in self._listed:
            return self._listed[text]
        if self.is_loose and len(alike := self._listed_in_any_case.get(_caseless(text), ())) == 1:
            return next(iter(alike))
        if self._is_mark(text):
            return math.nan
        new = len(self.categories or ())
        return self.by_value.get(float(text), new) if pattern(_ANY_NUMBER).fullmatch(text) else new

    @cached_property
    def _listed(self) -> dict[str, float]:
        listed = {str(text): place for text, place in {**self.spellings, **(self.categories or {})}.items()}
        return {text.strip(_SPACES): place for text, place in listed.items()} | listed if self.is_loose else listed

    @cached_property
    def _listed_in_any_case(self) -> dict[str, set[float]]:
        places = defaultdict(set)
        for text, place in self._listed.items():
            if not math.isnan(place):
                places[_caseless(text)].add(place)
        return places

    def match_numbers_by_value(self) -> None:
        """Of several texts with one value, such as "007" and "7", the plainest takes the other ways of writing it."""
        listed = dict.fromkeys(self.marks_in_any_case, math.nan) | self._listed
        numbers = sorted(filter(pattern(_ANY_NUMBER).fullmatch, listed), key=len, reverse=True)
        self.by_value |= {float(text): listed[text] for text in numbers}

    def admits(self, phrase: str) -> Admitted:
        """The meaning of what follows "is". Raises ValueError where it has none."""
        if phrase == _PRESENT:
            return (*self._values(phrase), False)
        if code := pattern(rf"exactly ({NUMBER}), which means ({TEXT})").fullmatch(phrase):
            number = read_number(code[1])
            if self.special.get(number) != read_name(code[2]):
                raise ValueError(phrase)
            return number, number, False
        ending = _match(_ENDING, phrase)
        values = ending[1] or ending[3]
        if not self.special or not values:
            return (*self._values(values), not ending[2])
        # A code is a number to the code that scores it, so the meanings named must be those of the codes in range.
        values, named = _match(rf'([^"]+?)((?:, or {TEXT})*)', values).groups()
        least, greatest = self._values(values)
        if read_literals(named) != [meaning for code, meaning in self.special.items() if least <= code <= greatest]:
            raise ValueError(phrase)
        return least, greatest, not ending[2]

    def column(self, admitted: list[Admitted], chosen: NDArray[np.int32]) -> Column:
        """What each rule admits. `chosen` counts into `admitted` from 1, and 0 admits anything."""
        table = np.array([(*self._values(_PRESENT), True), *admitted])
        if self.categories is not None:
            return Choices(table, chosen)
        return Ranges(table[chosen, 0], table[chosen, 1], table[chosen, 2] > 0)

    def _values(self, phrase: str | None) -> tuple[float, ...]:
        if self.categories is not None:
            return self._members(phrase, self.categories)
        if phrase is None or phrase == _PRESENT:
            return _EVERYTHING if phrase else _NOTHING
        if self.kind == "date":
            after, until, only_until = _match(_DATES, phrase).groups()
            until = until or only_until
            first = date.fromisoformat(after).toordinal() + 1 if after else -math.inf
            return first, date.fromisoformat(until).toordinal() if until else math.inf
        if bounds := pattern(_BOUNDS).fullmatch(phrase):
            above, at_most = bounds[1], bounds[2] or bounds[3]
            least = math.nextafter(read_number(above), math.inf) if above else -math.inf
            return least, read_number(at_most) if at_most else math.inf
        if not self.rounds_fractions:
            raise ValueError(phrase)
        only, side, start, end = _match(_WHOLES, phrase).groups()
        first = -math.inf if side == "less" else float(only or start)
        last = math.inf if side == "more" else float(only or end)
        if last < self.lowest:
            return _NOTHING
        return -math.inf if first <= self.lowest else math.nextafter(first - 0.5, math.inf), last + 0.5

    def _members(self, phrase: str | None, known: dict[Label, int]) -> tuple[bool, ...]:
        flags = [phrase == _PRESENT] * (len(known) + 1)
        if phrase and phrase != _PRESENT:
            flags[-1] = _match(_MEMBERS, phrase)[0].endswith(_NEW)
            for member in read_literals(phrase):
                if member not in known:
                    raise ValueError(member)
                flags[known[member]] = True
        return tuple(flags)


def _caseless(text: str) -> str:
    return unicodedata.normalize("NFC", text.upper().lower())


def _match(form: str, phrase: str) -> re.Match[str]:
    if found := pattern(form).fullmatch(phrase):
        return found
    raise ValueError(phrase)


def _listed_place(parsed: SheetInput, quoted: str, lines: Lines) -> int:
    if (place := (parsed.categories or {}).get(read_name(quoted))) is None:
        raise lines.fault("names a value that is not listed")
    return place


def parse_input(lines: Lines, column: str) -> SheetInput:
    """The lines under one input's name."""
    parsed = SheetInput(column, _KINDS[lines.take(f"    Type: ({'|'.join(_KINDS)})", "the input's type")[1]])
    if item := {"category": TEXT, "code": NUMBER}.get(parsed.kind):
        listed = read_literals(lines.take(f"    Values: (none|{series(item, 'and')})", "its values")[1])
        parsed.categories = {value: place for place, value in enumerate(listed)}
        if len(parsed.categories) < len(listed):
            raise lines.fault("repeats a value")
    lines.take_if(f"    Seen in the data: from (?:{_DATE}|{NUMBER}) to (?:{_DATE}|{NUMBER})")
    if parsed.kind == "category":
        parsed.is_loose = bool(lines.take(f"    Matching: (?:({_LOOSE})|{_STRICT})", "how text is matched")[1])
    while spelling := lines.take_if(f"    Spelling: ({TEXT}) counts as ({TEXT})"):
        parsed.spellings[read_name(spelling[1])] = _listed_place(parsed, spelling[2], lines)
    by_value = lines.take_if("    Numbers: match by their value, however they are written")
    while spelling := lines.take_if(f"    Spelling: the number ({NUMBER}) counts as ({TEXT})"):
        parsed.by_value[read_number(spelling[1])] = _listed_place(parsed, spelling[2], lines)
    while marks := lines.take_if(
        f"    Counts as missing: ({series(f'(?:a blank|{TEXT})', 'and')})(, in any letter case)?"
    ):
        texts = [str(text) for text in read_literals(marks[1])]
        if marks[2]:
            parsed.marks_in_any_case |= set(map(_caseless, texts))
        else:
            parsed.spellings |= dict.fromkeys(texts, math.nan)
    if by_value:
        parsed.match_numbers_by_value()
    if gap := lines.take_if(f"    Counts as missing: any number from ({NUMBER}) to ({NUMBER})"):
        parsed.gap = read_number(gap[1]), read_number(gap[2])
    elif gap := lines.take_if(f"    Counts as missing: any date from ({_DATE}) to ({_DATE})"):
        parsed.gap = date.fromisoformat(gap[1]).toordinal(), date.fromisoformat(gap[2]).toordinal()
    if lines.take_if("    Rounding: a fraction is dropped"):
        parsed.rounding = "dropped"
    elif lines.take_if("    Rounding: a number is narrowed to 32-bit floating point, then rounded down"):
        parsed.rounding = "down"
    if lines.take_if("    Fractions: count as the nearest whole number, and a half rounds down"):
        parsed.rounds_fractions = True
        if lowest := lines.take_if(rf"    Lowest: anything below ({NUMBER}) counts as \1"):
            parsed.lowest = read_number(lowest[1])
    lines.skip_all("    Note: .+")
    while special := lines.take_if(f"    Special: ({NUMBER}) means ({TEXT}), and is no part of any rule's range"):
        parsed.special[read_number(special[1])] = read_name(special[2])
    lines.skip_all("    Note: .+")
    return parsed

"""What a cell means. The Python reader, every backend and the rule sheet follow this one description.

A category input reads text in these steps, and the first that applies decides:

    1. Take the padding off, if `trims`.
    2. Look the text up in `exact`.
    3. Look it up in `any_case`, with A to Z made lower case.
    4. Text that is only padding is missing.
    5. If it is a plain number, look its value up in `numbers`. So is a cell that holds a number or a Boolean.
    6. It is an unseen category.

Any other input takes steps 1 to 3, which find the marks for a missing value. The rest must be a plain number, or
a date such as 2024-03-31. Generated code raises an error on any other text. The Python reader goes on to read
notation, such as $1,234.50 and 31/03/2024.
"""

import re
import string
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import isnan, nan
from typing import TypeVar

PADDING = " \t\n\r\N{NO-BREAK SPACE}\N{IDEOGRAPHIC SPACE}\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}"
PLAIN_NUMBER = re.compile(r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
# 94.761 may be 94761. Generated code refuses such text for an input whose `point_may_group_thousands`.
POINT_OR_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}")

_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
# These mean missing in any letter case, unless the input has such a category.
GAP_MARKS = ("", "?", "na", "n/a", "<na>", "nan", "nat", "null", "\\n", *_SPREADSHEET_ERRORS)
# Among numbers or dates these do too. Among categories they may be real.
NUMBER_GAP_MARKS = (*GAP_MARKS, "-", "--", ".", "n.a.", "\N{EN DASH}", "\N{EM DASH}")
# A model that was fitted in Python never met these texts, because pandas reads them as gaps.
PANDAS_GAP_MARKS = ("", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "-NaN", "-nan", "NULL", "null", "None", "#N/A", "#NA")

_LOWER_CASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_BOOLEAN_WORDS = {0.0: ("false", "f", "no", "n"), 1.0: ("true", "t", "yes", "y")}
_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


def trim(text: str) -> str:
    return text.strip(PADDING)


def ascii_lower(text: str) -> str:
    """The text with A to Z in lower case. Languages and databases disagree about the other letters."""
    return text.lower() if text.isascii() else text.translate(_LOWER_CASE)


def is_number_gap(text: str) -> bool:
    """Whether a trimmed text is one of the usual marks for a missing number or date."""
    return ascii_lower(text) in NUMBER_GAP_MARKS


@dataclass(frozen=True)
class Reading:
    """The look-ups of one input. Each gives a category's position, or NaN for missing."""

    trims: bool
    exact: Mapping[str, float]
    any_case: Mapping[str, float] = field(default_factory=dict)
    numbers: Mapping[float, float] = field(default_factory=dict)

    @cached_property
    def numbers_of(self) -> Mapping[float, list[float]]:
        """The numbers that stand for each category's position."""
        return keys_by_value(self.numbers)

    def look_up(self, text: str) -> float | None:
        """The meaning of a text by steps 1 to 5, or None if they give it none."""
        key = trim(text) if self.trims else text
        if key in self.exact:
            return self.exact[key]
        if (lowered := ascii_lower(key)) in self.any_case:
            return self.any_case[lowered]
        if not trim(key):
            return nan
        if self.numbers and PLAIN_NUMBER.fullmatch(key):
            return self.numbers.get(float(key))
        return None


def keys_by_value(table: Mapping[_Key, _Value]) -> dict[_Value, list[_Key]]:
    keys: dict[_Value, list[_Key]] = {}
    for key, value in table.items():
        keys.setdefault(value, []).append(key)
    return keys


def gaps_in(table: Mapping[_Key, float]) -> list[_Key]:
    """The keys of a look-up that mean missing."""
    return [key for key, meaning in table.items() if isnan(meaning)]


def known_in(table: Mapping[_Key, float]) -> dict[_Key, int]:
    """The keys of a look-up that mean a category, each with its position."""
    return {key: int(meaning) for key, meaning in table.items() if not isnan(meaning)}


def number_reading(own_marks: Iterable[str], loose: bool) -> Reading:
    """The reading of a number, a code or a date."""
    marks = [*NUMBER_GAP_MARKS, *(ascii_lower(trim(mark)) for mark in own_marks)]
    any_case = dict.fromkeys(marks, nan)
    from_pandas = () if loose else PANDAS_GAP_MARKS
    return Reading(True, {mark: nan for mark in from_pandas if ascii_lower(mark) not in any_case}, any_case)


def exact_category_reading(known: Mapping[str, float]) -> Reading:
    """The reading of categories that match as they do in the Python libraries. `known` gives each text's meaning."""
    exact = {**known, **{mark: nan for mark in PANDAS_GAP_MARKS if mark not in known}}
    return Reading(False, exact, numbers=_by_number(known))


def loose_category_reading(known: Mapping[str, float]) -> Reading:
    """The reading of categories that match as they did in a training file: trimmed, and in any letter case."""
    trimmed = {trim(text): meaning for text, meaning in reversed(list(known.items()))}
    variants = ((ascii_lower(form), meaning) for text, meaning in trimmed.items() for form in _forms(text))
    matching = _unambiguous(variants)
    any_case = dict.fromkeys(GAP_MARKS, nan) | matching
    exact = {text: meaning for text, meaning in trimmed.items() if ascii_lower(text) not in matching}
    # Beside the name Nan, NaN is still a gap.
    exact |= {mark: nan for mark in ("NaN", "NaT") if mark not in trimmed and not isnan(any_case[mark.lower()])}
    return Reading(True, dict(sorted(exact.items())), dict(sorted(any_case.items())), _by_number(trimmed))


def _forms(text: str) -> set[str]:
    """The text as other programs store it: in each letter case, and with accents joined or apart."""
    if text.isascii():
        return {text}
    cases = (text, text.lower(), text.upper(), text.title())
    return {text} | {unicodedata.normalize(form, each) for each in cases for form in ("NFC", "NFD")}


def _by_number(known: Mapping[str, float]) -> dict[float, float]:
    """What a program that typed the column has made of the texts: 7 of "007", 1.0 of "1", and true of "yes"."""
    numbers = {text: float(text) for text in known if PLAIN_NUMBER.fullmatch(text) and abs(float(text)) < 2**53}
    words = {text: value for value, listed in _BOOLEAN_WORDS.items() for text in known if text.lower() in listed}
    if len(set(words.values())) < 2:  # a lone F or N is more likely a sex or a region
        words = {text: value for text, value in words.items() if len(text) > 1}
    found = _unambiguous((value, known[text]) for text, value in words.items() if value not in numbers.values())
    found |= _unambiguous((value, known[text]) for text, value in numbers.items())
    # Of "7" and "007", the number 7 is the first.
    found |= {value: known[text] for text, value in numbers.items() if text == repr(value).removesuffix(".0")}
    return dict(sorted(found.items()))


def _unambiguous(pairs: Iterable[tuple[_Key, float]]) -> dict[_Key, float]:
    """The keys that have only one meaning."""
    meanings: defaultdict[_Key, set[float]] = defaultdict(set)
    for key, meaning in pairs:
        meanings[key].add(nan if isnan(meaning) else meaning)  # a set holds the one NaN object once
    return {key: found.pop() for key, found in meanings.items() if len(found) == 1}

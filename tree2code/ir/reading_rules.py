"""The rules that say what a cell's text means. The Python reader, every backend and the rule sheet follow them.

Each feature has three look-up tables. A category's text goes through these steps, and the first that applies decides:

    1. Take the padding off, if `trims`.
    2. Look the text up in `exact`.
    3. Look it up in `any_case`, with A to Z made lower case.
    4. Text that is only padding is missing.
    5. If it is a plain number, look its value up in `numbers`. So is a cell that holds a number or a Boolean.
    6. It is an unseen category.

Take a feature that was trained from a file, with the categories "007" and "Sales". Then " SALES" is Sales by step 3,
"n/a" is missing by step 3, "7.0" is 007 by step 5, and "Pilot" is unseen.

Any other feature takes steps 1 to 3, which find the marks for a missing value. The rest must be a plain number, or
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
# 94.761 may mean 94761. Generated code refuses such text for a feature whose `point_may_group_thousands`.
POINT_OR_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}\.[0-9]{3}")

_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!")
# These texts mean a missing value in any letter case, unless the feature has such a category.
MISSING_MARKS = ("", "?", "na", "n/a", "<na>", "nan", "nat", "null", "\\n", *_SPREADSHEET_ERRORS)
# Among numbers or dates, some more do. Among categories those may be real values.
NUMBER_MISSING_MARKS = (*MISSING_MARKS, "-", "--", ".", "n.a.", "\N{EN DASH}", "\N{EM DASH}")
# pandas reads these as missing, so a model that was fitted in Python never met them as text.
_PANDAS_MARKS = ("", "NA", "N/A", "n/a", "<NA>", "NaN", "nan", "-NaN", "-nan", "NULL", "null", "None", "#N/A", "#NA")

_LOWER_CASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_BOOLEAN_WORDS = {"false": 0.0, "f": 0.0, "no": 0.0, "n": 0.0, "true": 1.0, "t": 1.0, "yes": 1.0, "y": 1.0}
_Key = TypeVar("_Key")
_Value = TypeVar("_Value")


def trim(text: str) -> str:
    """Return the text without the padding at either end."""
    return text.strip(PADDING)


def ascii_lower(text: str) -> str:
    """Return the text with A to Z in lower case. Languages and databases disagree about the other letters."""
    return text.lower() if text.isascii() else text.translate(_LOWER_CASE)


def is_missing_number(text: str) -> bool:
    """Return whether a trimmed text is one of the usual marks for a missing number or date."""
    return ascii_lower(text) in NUMBER_MISSING_MARKS


@dataclass(frozen=True)
class ReadingRules:
    """The look-up tables of one feature. Each gives a code: a category's position, or NaN for a missing value."""

    trims: bool
    exact: Mapping[str, float]
    any_case: Mapping[str, float] = field(default_factory=dict)  # its keys are in lower case
    numbers: Mapping[float, float] = field(default_factory=dict)

    @cached_property
    def numbers_of(self) -> Mapping[float, list[float]]:
        """The inverse of `numbers`: for each code, the numbers that stand for it."""
        return keys_by_value(self.numbers)

    def look_up(self, text: str) -> float | None:
        """Return the code of a text by steps 1 to 5, or None if they give it none."""
        key = trim(text) if self.trims else text
        if key in self.exact:
            return self.exact[key]
        lowered = ascii_lower(key)
        if lowered in self.any_case:
            return self.any_case[lowered]
        if not trim(key):
            return nan
        if self.numbers and PLAIN_NUMBER.fullmatch(key):
            return self.numbers.get(float(key))
        return None


def keys_by_value(table: Mapping[_Key, _Value]) -> dict[_Value, list[_Key]]:
    """Invert a mapping: return the keys that have each value."""
    keys: dict[_Value, list[_Key]] = {}
    for key, value in table.items():
        keys.setdefault(value, []).append(key)
    return keys


def missing_keys(table: Mapping[_Key, float]) -> list[_Key]:
    """Return the keys of a look-up table that mean a missing value."""
    return [key for key, code in table.items() if isnan(code)]


def category_keys(table: Mapping[_Key, float]) -> dict[_Key, int]:
    """Return the keys of a look-up table that mean a category, each with the category's position."""
    return {key: int(code) for key, code in table.items() if not isnan(code)}


def number_reading(user_marks: Iterable[str], loose: bool) -> ReadingRules:
    """Return the rules for a number, a code or a date, whose tables hold only the marks for a missing value.

    `loose` is true for a feature that was trained from a file. Any other also takes pandas' marks.
    """
    marks = [*NUMBER_MISSING_MARKS, *(ascii_lower(trim(mark)) for mark in user_marks)]
    any_case = dict.fromkeys(marks, nan)
    exact = {} if loose else {mark: nan for mark in _PANDAS_MARKS if ascii_lower(mark) not in any_case}
    return ReadingRules(trims=True, exact=exact, any_case=any_case)


def exact_category_reading(code_of_text: Mapping[str, float]) -> ReadingRules:
    """Return the rules for categories that match exactly, as they do in the Python libraries."""
    exact = dict(code_of_text)
    for mark in _PANDAS_MARKS:
        exact.setdefault(mark, nan)
    return ReadingRules(trims=False, exact=exact, numbers=_codes_by_number(code_of_text))


def loose_category_reading(code_of_text: Mapping[str, float]) -> ReadingRules:
    """Return the rules for categories that match as they did in a training file: trimmed, and in any letter case.

    Texts that only their case tells apart, such as the grades a and A, match exactly.
    """
    # In reverse, so that the first of several texts that trim alike is the one to stay.
    trimmed = {trim(text): code for text, code in reversed(list(code_of_text.items()))}
    caseless = _unambiguous(
        (ascii_lower(variant), code) for text, code in trimmed.items() for variant in _unicode_variants(text)
    )
    any_case = dict.fromkeys(MISSING_MARKS, nan) | caseless
    exact = {text: code for text, code in trimmed.items() if ascii_lower(text) not in caseless}
    # If the name Nan or Nat is a category, NaN and NaT are still missing values.
    for mark in ("NaN", "NaT"):
        if mark not in trimmed and not isnan(any_case[mark.lower()]):
            exact[mark] = nan
    return ReadingRules(
        trims=True,
        exact=dict(sorted(exact.items())),
        any_case=dict(sorted(any_case.items())),
        numbers=_codes_by_number(trimmed),
    )


def _unicode_variants(text: str) -> set[str]:
    """Return the text as other programs may store it: in each letter case, and with accents joined or apart.

    Generated code folds only A to Z, so the variants of any other letter must be listed.
    """
    if text.isascii():
        return {text}
    cases = (text, text.lower(), text.upper(), text.title())
    return {text} | {unicodedata.normalize(form, cased) for cased in cases for form in ("NFC", "NFD")}


def _codes_by_number(code_of_text: Mapping[str, float]) -> dict[float, float]:
    """Return the code of each number that a text becomes when another program types the column.

    Such a program makes 7 of "007", 1.0 of "1", and true, which is 1, of "yes".
    """
    numbers = {text: float(text) for text in code_of_text if PLAIN_NUMBER.fullmatch(text) and abs(float(text)) < 2**53}
    booleans = {text: _BOOLEAN_WORDS[text.lower()] for text in code_of_text if text.lower() in _BOOLEAN_WORDS}
    if len(set(booleans.values())) < 2:  # a lone F or N is more likely a sex or a region
        booleans = {text: value for text, value in booleans.items() if len(text) > 1}
    booleans = {text: value for text, value in booleans.items() if value not in numbers.values()}

    codes = _unambiguous((value, code_of_text[text]) for text, value in (booleans | numbers).items())
    # If both "7" and "007" are categories, the number 7 is the one that it prints as.
    for text, value in numbers.items():
        if text == repr(value).removesuffix(".0"):
            codes[value] = code_of_text[text]
    return dict(sorted(codes.items()))


def _unambiguous(pairs: Iterable[tuple[_Key, float]]) -> dict[_Key, float]:
    """Return pairs of a key and a code as a dict, without the keys that come with more than one code."""
    codes_of_key: defaultdict[_Key, set[float]] = defaultdict(set)
    for key, code in pairs:
        codes_of_key[key].add(nan if isnan(code) else code)  # a set holds the one NaN object once
    return {key: codes.pop() for key, codes in codes_of_key.items() if len(codes) == 1}

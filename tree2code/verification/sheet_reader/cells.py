"""Reads users' values in the way that a rule sheet's declaration of their input says to.

The result is what the sheet's conditions test: a number, a date's ordinal, or a category's position. A new value
has the position after the last category, and a missing value is NaN.
"""

import math
from collections import defaultdict
from datetime import date

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Floats
from tree2code.verification.sheet_reader.inputs import SheetInput, caseless, day_number
from tree2code.verification.sheet_reader.lines import regex

_ANY_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_SPACES = " \t\r\n\xa0\u200b\u3000\ufeff"
_DATE_LENGTH = len("2024-03-31")


class SheetCellReader:
    """Reads the values of one input."""

    def __init__(self, declared: SheetInput) -> None:
        self._declared = declared
        self._categories = {} if declared.categories is None else declared.categories
        self._new_position = len(self._categories)

        # Every text that the sheet lists, with its position or NaN
        listed = {str(text): position for text, position in {**declared.spellings, **self._categories}.items()}
        if declared.is_loose:
            listed = {text.strip(_SPACES): position for text, position in listed.items()} | listed
        self._position_of_text = listed

        self._positions_of_caseless_text: defaultdict[str, set[float]] = defaultdict(set)
        if declared.is_loose:
            for text, position in listed.items():
                if not math.isnan(position):
                    self._positions_of_caseless_text[caseless(text)].add(position)

        self._position_of_number = dict(declared.number_spellings)
        if declared.matches_numbers:
            meanings = dict.fromkeys(declared.caseless_missing_marks, math.nan) | listed
            # Of several texts with one value, such as "007" and "7", the shortest is put in last, and wins.
            for text in sorted(filter(regex(_ANY_NUMBER).fullmatch, meanings), key=len, reverse=True):
                self._position_of_number[float(text)] = meanings[text]

    def read(self, values: NDArray[np.object_]) -> Floats:
        """Read a column of Python values or of text. Raise ValueError for text that the sheet gives no meaning."""
        declared = self._declared
        if declared.kind == "category":
            texts = values.tolist()
            positions = {text: self._text_position(text) for text in set(texts)}
            return np.array([positions[text] for text in texts], np.float64)

        if declared.kind == "date":
            values = np.array([self._day(value) for value in values.tolist()], object)
        elif str in set(map(type, values)):
            values = np.array([None if self._is_missing(text) else text.strip(_SPACES) for text in values], object)
        numbers = values.astype(np.float64)
        low, high = declared.missing_range
        numbers[(low <= numbers) & (numbers <= high)] = math.nan
        numbers[np.isin(numbers, declared.missing_values)] = math.nan
        return self._code_positions(numbers) if declared.kind == "code" else numbers

    def _is_missing(self, text: str | None) -> bool:
        if text is None:
            return True
        trimmed = text.strip(_SPACES)
        if not trimmed:
            return True
        declared = self._declared
        is_strict = declared.kind == "category" and not declared.is_loose
        key = text if is_strict else trimmed
        return math.isnan(declared.spellings.get(key, 0)) or caseless(key) in declared.caseless_missing_marks

    def _day(self, value: date | str | None) -> int | None:
        if isinstance(value, date):
            return value.toordinal()
        if value is None or self._is_missing(value):
            return None
        return day_number(value.strip(_SPACES)[:_DATE_LENGTH])  # a time of day may follow

    def _text_position(self, text: str | None) -> float:
        if text is None:
            return math.nan
        if self._declared.is_loose:
            text = text.strip(_SPACES)
        if text in self._position_of_text:
            return self._position_of_text[text]
        positions = self._positions_of_caseless_text.get(caseless(text), set())
        if len(positions) == 1:  # with more, letter case tells two values apart
            [position] = positions
            return position
        if self._is_missing(text):
            return math.nan
        if regex(_ANY_NUMBER).fullmatch(text):
            return self._position_of_number.get(float(text), self._new_position)
        return self._new_position

    def _code_positions(self, numbers: Floats) -> Floats:
        if self._declared.code_rounding == "truncate":
            numbers = np.trunc(numbers)
        elif self._declared.code_rounding == "float32 floor":
            with np.errstate(over="ignore"):
                numbers = np.floor(numbers.astype(np.float32))
        codes, code_of_row = np.unique(numbers, return_inverse=True)
        positions = np.array([self._categories.get(code, self._new_position) for code in codes.tolist()], np.float64)
        positions[np.isnan(codes)] = math.nan
        return positions[code_of_row]

"""Decodes encoded rows into values as users hold them, or into the text of a file.

One encoded value can often be written in several ways. A missing category may be None, "NA" or "?". Rows that have
the same value take turns at those ways, so that a batch tests all of them.
"""

import math
from collections.abc import Callable
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Feature, Floats
from tree2code.ir.reading_rules import PADDING, POINT_OR_THOUSANDS, missing_keys
from tree2code.ir.values import days_to_date


def user_values(feature: Feature, encoded: Floats) -> NDArray[np.object_]:
    """Return a column as Python values: floats, dates or text. A missing number is None and NaN by turns."""
    if feature.kind == "category":
        return _take_turns(encoded, lambda value: spellings(feature, value))
    if feature.kind == "date":
        days, day_of_row = np.unique(encoded, return_inverse=True)
        dates = [None if math.isnan(day) else days_to_date(day) for day in days]
        return np.array(dates, object)[day_of_row]
    values = encoded.astype(object)
    values[np.flatnonzero(np.isnan(encoded))[::2]] = None
    return values


def spellings(feature: Feature, value: float) -> list[Any]:
    """Return the Python values that a user may pass for one encoded value."""
    if feature.kind != "category":
        return [None, np.nan] if math.isnan(value) else [value]
    if math.isnan(value):
        return [None, *feature.spellings_of.get(None, ())]
    if _is_known_category(feature, value):
        category = feature.categories[int(value)]
        return [category, *feature.spellings_of.get(str(category), ())]
    return _unseen_texts(feature)


def text_cells(feature: Feature, encoded: Floats) -> NDArray[np.object_]:
    """Return a column as the cells of a text file."""
    return _take_turns(encoded, lambda value: texts_of(feature, value))


def texts_of(feature: Feature, value: float) -> list[str | None]:
    """Return texts that mean one encoded value: with padding, in other letter cases, with a time of day, and so on."""
    if math.isnan(value):
        return [None, *_missing_texts(feature)]
    if feature.kind == "category":
        return [*_category_texts(feature, value)]
    if feature.kind == "date":
        day = days_to_date(value).isoformat()
        return [day, f" {day}\t", f"{day} 23:59:59", f"{day}T00:00:00"]
    number = _number_text(value)
    return [number, f" {number}\N{NO-BREAK SPACE}"]


def _is_known_category(feature: Feature, value: float) -> bool:
    return 0 <= value < len(feature.categories) and value == int(value)


def _unseen_texts(feature: Feature) -> list[str]:
    """Return texts that are no category of the feature, but that a careless comparison could take for one."""
    first = str(feature.categories[0]) if feature.categories else "a"
    near_misses = ["(unseen)", first.swapcase(), first + " ", first + "s"]
    unseen = [text for text in near_misses if feature.reading.look_up(text) is None]
    if unseen:
        return unseen
    return ["".join(feature.code_of_text) + "?"]  # longer than every known text


def _missing_texts(feature: Feature) -> list[str]:
    reading = feature.reading
    marks = [
        *missing_keys(reading.exact),
        *missing_keys(reading.any_case),
        *map(_number_text, missing_keys(reading.numbers)),
        " ",
    ]
    meanings = {text: reading.look_up(text) for text in _variants(marks)}
    return [text for text, meaning in meanings.items() if meaning is not None and math.isnan(meaning)]


def _category_texts(feature: Feature, value: float) -> list[str]:
    reading = feature.reading
    texts = [*spellings(feature, value), *map(_number_text, reading.numbers_of.get(value, ()))]
    meaning = value if _is_known_category(feature, value) else None
    return [text for text in _variants(texts) if reading.look_up(text) == meaning]


def _variants(texts: list[str]) -> list[str]:
    """Return the texts as they are, in upper case, in lower case and padded, without repeats."""
    padded = [f"{space}{text}{space}" for text, space in zip(texts, cycle(PADDING), strict=False)]
    return list(dict.fromkeys([*texts, *map(str.upper, texts), *map(str.lower, texts), *padded]))


def _number_text(number: float) -> str:
    """Return the number as unambiguous text. 94.761 could be read as 94761, so it is written 94.7610."""
    text = repr(number)
    return f"{text}0" if POINT_OR_THOUSANDS.fullmatch(text) else text


def _take_turns(encoded: Floats, forms_of: Callable[[float], list[Any]]) -> NDArray[np.object_]:
    """Replace each value by one of its forms. The rows that have a value cycle through its forms, in order."""
    column = np.empty(len(encoded), object)
    order = np.argsort(encoded, kind="stable")
    values, starts = np.unique(encoded[order], return_index=True)
    for value, rows in zip(values.tolist(), np.split(order, starts[1:]), strict=False):
        column[rows] = np.resize(np.array(forms_of(value), object), len(rows))
    return column

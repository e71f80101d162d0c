"""Encoded rows turned back into values as users hold them, for the files that take those."""

from collections.abc import Callable
from itertools import cycle
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Feature, Floats
from tree2code.ir.reading_rules import PADDING, POINT_OR_THOUSANDS, gaps_in
from tree2code.ir.values import date_of


def user_values(feature: Feature, encoded: Floats) -> NDArray[np.object_]:
    """Floats, dates or text. Rows with one value take turns at its spellings.

    So a missing number is None and NaN by turns, and a missing category None and its marks.
    """
    values = encoded.astype(object)
    if feature.kind == "date":
        days, positions = np.unique(encoded, return_inverse=True)
        values = np.array([date_of(day) if day == day else None for day in days], object)[positions]
    elif feature.kind == "category":
        values = _by_turns(encoded, lambda code: spellings(feature, code))
    else:
        values[np.flatnonzero(np.isnan(encoded))[::2]] = None
    return values


def spellings(feature: Feature, code: float) -> list[Any]:
    """The ways in which a user may write one encoded value."""
    if feature.kind != "category":
        return [None, np.nan] if code != code else [code]
    if code != code:
        return [None, *feature.spellings_of.get(None, ())]
    if 0 <= code < len(feature.categories) and code == int(code):
        category = feature.categories[int(code)]
        return [category, *feature.spellings_of.get(str(category), ())]
    # Unseen text that a loose comparison would take for a known category.
    first = str(feature.categories[0]) if feature.categories else "a"
    near_misses = ["(unseen)", first.swapcase(), first + " ", first + "s"]
    unseen = [text for text in near_misses if feature.reading.look_up(text) is None]
    return unseen or ["".join(feature.code_of_text) + "?"]


def text_cells(feature: Feature, encoded: Floats) -> NDArray[np.object_]:
    """Each value as text in a file. Rows with one value take turns at the ways in which people write it."""
    return _by_turns(encoded, lambda value: texts_of(feature, value))


def texts_of(feature: Feature, value: float) -> list[str | None]:
    """The texts that mean one encoded value: padded, in each letter case, as every mark for missing, and so on."""
    reading = feature.reading
    if value != value:
        texts = [*gaps_in(reading.exact), *gaps_in(reading.any_case), *map(_decimal, gaps_in(reading.numbers)), " "]
    elif feature.kind == "category":
        texts = [*spellings(feature, value), *map(_decimal, reading.numbers_of.get(value, ()))]
    elif feature.kind == "date":
        day = date_of(value).isoformat()
        return [day, f" {day}\t", f"{day} 23:59:59", f"{day}T00:00:00"]
    else:
        return [_decimal(value), f" {_decimal(value)}\N{NO-BREAK SPACE}"]
    padded = [f"{space}{text}{space}" for text, space in zip(texts, cycle(PADDING), strict=False)]
    candidates = dict.fromkeys([*texts, *map(str.upper, texts), *map(str.lower, texts), *padded])
    if value != value:
        return [None, *(text for text in candidates if (code := reading.look_up(text)) is not None and code != code)]
    wanted = value if 0 <= value < len(feature.categories) and value == int(value) else None
    return [text for text in candidates if reading.look_up(text) == wanted]


def _decimal(number: float) -> str:
    """The number as text. A fourth decimal tells 94.761 from a spelling of 94761."""
    text = repr(number)
    return f"{text}0" if POINT_OR_THOUSANDS.fullmatch(text) else text


def _by_turns(encoded: Floats, forms_of: Callable[[float], list[Any]]) -> NDArray[np.object_]:
    values = np.empty(len(encoded), object)
    order = np.argsort(encoded, kind="stable")
    codes, starts = np.unique(encoded[order], return_index=True)
    for code, rows in zip(codes.tolist(), np.split(order, starts[1:]), strict=False):
        values[rows] = np.resize(np.array(forms_of(code), object), len(rows))
    return values

"""A user's rows as the float64 matrix that a model scores. The features decide; nothing is guessed."""

import re
from collections.abc import Callable, Sequence
from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir.arrays import Floats
from tree2code.ir.columns import Column, Levels, as_matrix, column_at, find_inputs, frame_names
from tree2code.ir.features import UNSEEN, Feature

_DECIMAL = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")
_BOOLEAN_WORDS = {1.0: ("true", "t", "yes", "y"), 0.0: ("false", "f", "no", "n")}
_EPOCH = date(1970, 1, 1).toordinal()


def encode(features: Sequence[Feature], table: Any, named: bool = True) -> Floats:
    names = frame_names(table)
    if names is not None:
        positions = find_inputs([feature.name for feature in features], names, named)
    else:
        table = as_matrix(table)
        if table.shape[1] != len(features):
            raise Tree2CodeError(
                f"The model takes {len(features)} inputs, and the rows have {table.shape[1]}. "
                "Pass them in the model's order, or pass a frame."
            )
        if table.dtype.kind in "biuf" and takes_encoded_arrays(features):
            return np.asarray(table, np.float64)  # already encoded, as for generated C
        positions = list(range(len(features)))
    columns = [encode_column(f, column_at(table, at)) for f, at in zip(features, positions, strict=True)]
    if len({len(column) for column in columns}) > 1:
        raise Tree2CodeError("The columns have different lengths. Give each a value per row.")
    return np.array(columns).T


def encode_column(feature: Feature, column: Column) -> Floats:
    if not isinstance(column, Levels):
        if column.dtype.kind == "M" and feature.kind == "date":
            return np.where(np.isnat(column), np.nan, column.astype("datetime64[D]").astype(np.float64))
        if column.dtype.kind != "M" and feature.kind in ("number", "code"):
            return np.asarray(column, np.float64)
        values, positions = np.unique(column, return_inverse=True)
        present = values[values == values]  # NaN and NaT sort last
        cells = list(present) if column.dtype.kind == "M" else present.tolist()
        column = Levels(cells, np.where(positions < len(present), positions, -1))
    read = _reader(feature)
    encoded = np.full(len(column.values) + 1, np.nan)
    for at, value in enumerate(column.values):
        try:
            encoded[at] = read(value)
        except (TypeError, ValueError, OverflowError):
            row = int(np.argmax(column.positions == at)) + 1
            expected = "a date such as 2024-03-31" if feature.kind == "date" else "a number"
            raise Tree2CodeError(
                f"Column {feature.name!r} holds {value!r} in row {row}. Give {expected}, or leave it missing."
            ) from None
    return encoded[column.positions]


def category_text(value: Any) -> str:
    """A cell as category text. 3 and 3.0 are both "3", since a gap turns integers into floats."""
    if isinstance(value, float | np.floating | Decimal) and float(value).is_integer():
        return str(int(value))
    return str(value)


def texts_of_numbers(feature: Feature) -> dict[float, str]:
    """What a database or a frame that typed the column has made of known texts: 7 of "007", 1 of "yes"."""
    known = feature.code_of_text
    texts: dict[float, list[str]] = {}
    for text in known:
        if _DECIMAL.fullmatch(text) and abs(float(text)) < 2**53:
            texts.setdefault(float(text), []).append(text)
    for value, words in _BOOLEAN_WORDS.items():
        texts.setdefault(value, [text for text in known if text.lower() in words])
    found = {}
    for value, candidates in texts.items():
        if category_text(value) in known:
            candidates = [] if value.is_integer() else [category_text(value)]
        elif value in _BOOLEAN_WORDS and str(bool(value)) in candidates:
            candidates = [str(bool(value))]
        if len({repr(known[text]) for text in candidates}) == 1:
            found[value] = candidates[0]
    return found


def days_of(value: Any) -> float:
    """A date, a timestamp or ISO text as days since 1970-01-01. The time of day is dropped."""
    text = str(value)
    if text[4:5] != "-":
        raise ValueError(text)
    return float(date.fromisoformat(text[:10]).toordinal() - _EPOCH)


def date_of(days: float) -> date:
    return date.fromordinal(_EPOCH + int(np.floor(days)))


def _reader(feature: Feature) -> Callable[[Any], float]:
    known = feature.code_of_text
    if feature.kind == "category":
        typed: dict[Any, str] = dict(texts_of_numbers(feature).items())
        return lambda value: known.get(typed.get(value) or category_text(value), UNSEEN)

    def read(value: Any) -> float:
        if isinstance(value, str) and (value in known or not value.strip()):
            return np.nan
        if feature.kind == "date":
            return days_of(value)
        if not isinstance(value, str | Real | Decimal | np.bool_):
            raise TypeError(value)
        return float(value)

    return read


def takes_encoded_arrays(features: Sequence[Feature]) -> bool:
    """False if 2 in a numeric array could be the category "2" as well as the third category.

    Then it is taken as the text, and not as a code.
    """
    texts = (pair for feature in features for pair in feature.code_of_text.items())
    return not any(code == code and text.isdecimal() and float(text) != code for text, code in texts)

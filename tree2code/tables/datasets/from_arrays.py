"""Building a Dataset from arrays and frames in memory.

Unlike a file's, these columns have types, so nothing is guessed: numbers are numbers, dates are dates, and text is a
category exactly as it is written. "12" and " Sales" stay as they are.
"""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir import Feature, Floats, Ints, Label
from tree2code.ir.limits import check_limit
from tree2code.ir.values import category_text
from tree2code.tables.cells.float32 import widen
from tree2code.tables.column_names import find_columns
from tree2code.tables.datasets.categories import boolean_spellings
from tree2code.tables.datasets.dataset import Dataset
from tree2code.tables.datasets.target import sort_classes
from tree2code.tables.datasets.training_ranges import code_feature, with_training_ranges
from tree2code.tables.encoding import encode_column
from tree2code.tables.frames import Levels, PlainColumn, as_column, as_matrix, check_same_length, column_at, frame_names


def dataset_from_memory(
    X: Any, y: Any, *, classify: bool, weights: Any = None, categorical: Sequence[str | int] = ()
) -> Dataset:
    """Return the Dataset of a frame or an array X and its target y.

    `categorical` has the names or positions of columns whose numbers are codes. An array's columns are called x0, x1
    and so on.
    """
    names = frame_names(X)
    named = names is not None
    if names is None:
        X = as_matrix(X)
        names = [f"x{position}" for position in range(X.shape[1])]
    find_columns(names, names)  # refuses a name that repeats
    if not names:
        raise Tree2CodeError("X has no columns. Give it at least one.")
    features, encoded = _encode_inputs(X, names, _find_positions(categorical, names))

    target, classes = _read_classes(as_column(y)) if classify else (_read_finite_numbers("y", y), ())
    if weights is not None:
        weights = _read_finite_numbers("The weights", weights)
        if (weights < 0).any():
            raise Tree2CodeError("A weight is negative. Give numbers of 0 or more.")
    n_rows = len(encoded)
    if n_rows == 0 or len(target) != n_rows or (weights is not None and len(weights) != n_rows):
        raise Tree2CodeError(f"X has {n_rows:,} rows. Give at least one, and a target and weight for each.")
    target_name = getattr(y, "name", None)
    return Dataset(
        features=with_training_ranges(features, encoded),
        encoded=encoded,
        target=target,
        classes=classes,
        target_name=target_name if isinstance(target_name, str) and target_name else None,
        weights=weights,
        named=named,
    )


def _find_positions(columns: Sequence[str | int], names: Sequence[str]) -> set[int]:
    """Return the positions of columns that are given by name or by position."""
    positions = set(find_columns([column for column in columns if isinstance(column, str)], names))
    for column in columns:
        if not isinstance(column, str):
            if not 0 <= column < len(names):
                raise Tree2CodeError(f"X has no column {column}. Give positions from 0 to {len(names) - 1}.")
            positions.add(column)
    return positions


def _encode_inputs(X: Any, names: Sequence[str], categorical: set[int]) -> tuple[list[Feature], Floats]:
    """Return a feature for each column of X, and the encoded rows."""
    categorical = set(categorical)
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        features = [Feature(name, float32_as_written=True) for name in names]
        encoded = widen(features, X)
    else:
        columns = [column_at(X, position) for position in range(len(names))]
        check_same_length(columns)
        features = [
            replace(_infer_feature(name, column), float32_as_written=True)
            for name, column in zip(names, columns, strict=True)
        ]
        encoded = np.array(list(map(encode_column, features, columns))).T
        for position, column in enumerate(columns):
            if isinstance(column, Levels) and column.has_categorical_type:
                categorical.add(position)
    for position in categorical:
        if features[position].kind == "number":
            features[position] = code_feature(features[position], encoded[:, position])
    return features, encoded


def _infer_feature(name: str, column: PlainColumn) -> Feature:
    """Return the feature that fits the type of a column, or of all of its cells."""
    if not isinstance(column, Levels):
        return Feature(name, "date" if column.dtype.kind == "M" else "number")
    values = column.values
    if values and all(isinstance(value, bool | np.bool_) for value in values):
        return Feature(name, "category", ("False", "True"), boolean_spellings("False", "True"))
    if all(isinstance(value, Real | Decimal) for value in values):
        return Feature(name)
    if all(isinstance(value, date | np.datetime64) for value in values):
        return Feature(name, "date")
    if any(isinstance(value, complex) for value in values):
        raise Tree2CodeError(f"Column {name!r} holds complex numbers. Give real ones.")
    return Feature(name, "category", tuple(sorted(set(map(category_text, values)))))


def _read_finite_numbers(subject: str, series: Any) -> Floats:
    values = encode_column(Feature(subject), as_column(series))
    is_finite = np.isfinite(values)
    if not is_finite.all():
        raise Tree2CodeError(f"{subject}: row {is_finite.argmin() + 1} is NaN or infinity. Give a finite number.")
    return values


def _read_classes(column: PlainColumn) -> tuple[Ints, tuple[Label, ...]]:
    """Return each row's class index, and the sorted classes."""
    if not isinstance(column, Levels):
        distinct = np.unique(column)
        positions = np.searchsorted(distinct, column)
        column = Levels(distinct.tolist(), np.where(np.isnan(column), -1, positions))
    is_missing = column.positions < 0
    if is_missing.any():
        raise Tree2CodeError(f"y: row {is_missing.argmax() + 1} is NaN or missing. Give each row a class.")
    labels = [label.item() if isinstance(label, np.generic) else label for label in column.values]
    are_texts = all(isinstance(label, str) for label in labels)
    are_numbers = all(isinstance(label, int | float) for label in labels)
    if not (are_texts or are_numbers):
        raise Tree2CodeError("Unknown label type in y. Give classes that are all text or all numbers.")
    check_limit("y", len(labels), "classes")
    return sort_classes(labels, column.positions)

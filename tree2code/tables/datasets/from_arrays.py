"""Arrays and frames as a Dataset. Their types decide, and text is taken exactly as it is."""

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
from tree2code.tables.cells.float32 import widened
from tree2code.tables.datasets.categories import boolean_spellings
from tree2code.tables.datasets.dataset import Dataset
from tree2code.tables.datasets.training_ranges import as_codes, summarised
from tree2code.tables.encoding import encode_column
from tree2code.tables.frames import Column, Levels, as_column, as_matrix, column_at, find_columns, frame_names


def dataset_from_memory(
    X: Any, y: Any, *, classify: bool, weights: Any = None, categorical: Sequence[str | int] = ()
) -> Dataset:
    """`categorical` holds names or positions."""
    given = frame_names(X)
    if given is None:
        X = as_matrix(X)
    names = [f"x{at}" for at in range(X.shape[1])] if given is None else given
    find_columns(names, names)  # refuses a name that repeats
    if not names:
        raise Tree2CodeError("X has no columns. Give it at least one.")
    chosen = set(find_columns([c for c in categorical if isinstance(c, str)], names))
    for at in (c for c in categorical if not isinstance(c, str)):
        if not 0 <= at < len(names):
            raise Tree2CodeError(f"X has no column {at}. Give positions from 0 to {len(names) - 1}.")
        chosen.add(at)

    if given is None and X.dtype.kind in "biuf":
        features = [Feature(name, float32_as_written=True) for name in names]
        encoded = widened(features, X)
    else:
        columns = [column_at(X, at) for at in range(len(names))]
        if len({len(column) for column in columns}) > 1:
            raise Tree2CodeError("The columns have different lengths. Give each a value per row.")
        typed = (_feature(name, column) for name, column in zip(names, columns, strict=True))
        features = [replace(feature, float32_as_written=True) for feature in typed]
        chosen |= {at for at, column in enumerate(columns) if isinstance(column, Levels) and column.declared}
        encoded = np.array([encode_column(*pair) for pair in zip(features, columns, strict=True)]).T
    for at in chosen:
        if features[at].kind == "number":
            features[at] = as_codes(features[at], encoded[:, at])

    target, classes = _classes(as_column(y)) if classify else (_numbers("y", y), ())
    if weights is not None and ((weights := _numbers("The weights", weights)) < 0).any():
        raise Tree2CodeError("A weight is negative. Give numbers of 0 or more.")
    if not len(encoded) or any(len(other) != len(encoded) for other in (target, weights) if other is not None):
        raise Tree2CodeError(f"X has {len(encoded):,} rows. Give at least one, and a target and weight for each.")
    name = getattr(y, "name", None)
    target_name = name if isinstance(name, str) and name else None
    return Dataset(summarised(features, encoded), encoded, target, classes, target_name, weights, given is not None)


def _feature(name: str, column: Column) -> Feature:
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


def _numbers(subject: str, given: Any) -> Floats:
    values = encode_column(Feature(subject), as_column(given))
    if not (finite := np.isfinite(values)).all():
        raise Tree2CodeError(f"{subject}: row {finite.argmin() + 1} is NaN or infinity. Give a finite number.")
    return values


def _classes(column: Column) -> tuple[Ints, tuple[Label, ...]]:
    if not isinstance(column, Levels):
        distinct = np.unique(column)
        positions = np.searchsorted(distinct, column)
        column = Levels(distinct.tolist(), np.where(column == column, positions, -1))
    if (absent := column.positions < 0).any():
        raise Tree2CodeError(f"y: row {absent.argmax() + 1} is NaN or missing. Give each row a class.")
    labels = [label.item() if isinstance(label, np.generic) else label for label in column.values]
    if not any(all(isinstance(label, kind) for label in labels) for kind in (str, int | float)):
        raise Tree2CodeError("Unknown label type in y. Give classes that are all text or all numbers.")
    check_limit("y", len(labels), "classes")
    order = sorted(range(len(labels)), key=labels.__getitem__)
    return np.argsort(order)[column.positions], tuple(labels[at] for at in order)

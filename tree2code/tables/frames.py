"""Frames and arrays as plain columns, whichever library they come from."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.errors import Tree2CodeError, nearest_hint
from tree2code.ir.arrays import Ints


@dataclass(frozen=True, eq=False)
class Levels:
    """A column as its distinct values and each row's position among them; -1 is missing."""

    values: Sequence[Any]
    positions: Ints
    declared: bool = False  # the source's own type says that these are categories

    @classmethod
    def of_texts(cls, column: Sequence[str]) -> "Levels":
        texts = list(dict.fromkeys(column))
        position_of = dict(zip(texts, range(len(texts)), strict=True))
        return cls(texts, np.fromiter(map(position_of.get, column), np.intp, len(column)))

    def __len__(self) -> int:
        return len(self.positions)


# An array holds numbers (NaN for missing) or datetime64 (NaT). Everything else is Levels.
Column = NDArray[Any] | Levels


def frame_names(table: Any) -> list[str] | None:
    """The column names of a pandas, polars or Arrow frame, or of a dict of columns. None for an array."""
    if isinstance(table, dict):
        return [str(name) for name in table]
    names = getattr(table, "column_names", None) if not hasattr(table, "iloc") else None
    names = getattr(table, "columns", None) if names is None else names
    return None if names is None else [str(name) for name in names]


def is_sparse(table: Any) -> bool:
    return hasattr(table, "tocoo")


def as_matrix(table: Any) -> NDArray[Any]:
    """Rows that are not a frame, as a two-dimensional array."""
    if is_sparse(table):
        raise Tree2CodeError(
            "A sparse matrix does not say whether an absent entry is 0 or missing. Pass a dense array."
        )
    try:
        matrix = np.asarray(table)
    except ValueError as error:
        raise Tree2CodeError("The rows have different lengths. Give each a value per input.") from error
    if matrix.dtype.kind in "US" and not isinstance(table, np.ndarray):
        matrix = np.array(table, dtype=object)  # else the numbers beside the text become text too
    if matrix.ndim != 2:
        raise Tree2CodeError(f"Expected rows and columns, not shape {matrix.shape}. For one row, pass [row].")
    return matrix


def column_at(table: Any, at: int) -> Column:
    if isinstance(table, np.ndarray):
        return as_column(table[:, at])
    if isinstance(table, dict):
        return as_column(list(table.values())[at])
    if hasattr(table, "iloc"):
        return as_column(table.iloc[:, at])
    return as_column(table.column(at) if hasattr(table, "column_names") else table.to_series(at))


def as_column(series: Any) -> Column:
    """One column of any library, or a list."""
    if isinstance(series, Levels):
        return series
    dtype: Any = getattr(series, "dtype", getattr(series, "type", None))
    declared = str(dtype).lower().startswith(("category", "categorical", "enum", "dictionary"))
    if hasattr(series, "factorize"):  # pandas
        if not declared and dtype.kind in "iuf":
            if isinstance(dtype, np.dtype):
                return np.asarray(series)
            is_float32 = dtype.kind == "f" and getattr(dtype, "itemsize", None) == 4
            return np.asarray(series.to_numpy(np.float32 if is_float32 else np.float64, na_value=np.nan))
        if not (isinstance(dtype, np.dtype) and dtype.kind == "M"):
            positions, values = series.factorize()
            return Levels(values.tolist(), positions, declared)
    array = np.asarray(series)
    if array.ndim != 1:
        raise Tree2CodeError(f"Expected one column, not shape {array.shape}.")
    if array.dtype.kind in "iufM" and not declared and "tz=" not in str(dtype) and not _zoned(dtype):
        return array
    if isinstance(series, list | tuple):
        return _factorize(series, declared)
    cells = series.to_pylist() if hasattr(series, "to_pylist") else getattr(series, "to_list", array.tolist)()
    return _factorize(cells, declared)


def _zoned(dtype: Any) -> bool:
    # As datetime64 a zoned time would become UTC, and could land on another day.
    return getattr(dtype, "time_zone", None) is not None


def is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _factorize(cells: Sequence[Any], declared: bool) -> Levels:
    position_of: defaultdict[Any, int] = defaultdict(count().__next__)
    try:
        positions = np.fromiter(map(position_of.__getitem__, cells), np.intp, len(cells))
    except TypeError as error:
        raise Tree2CodeError(f"A cell must be a number, text or a date ({error}).") from error
    present = np.array([not is_missing(value) for value in position_of], bool)
    renumbered = np.where(present, np.cumsum(present) - 1, -1)
    values = [value for value, keep in zip(position_of, present, strict=True) if keep]
    return Levels(values, renumbered[positions], declared)


def find_columns(wanted: Sequence[str], names: Sequence[str], holder: str = "The data") -> list[int]:
    """Where each wanted column is. An exact name wins; else case, padding and `_` for a space are free."""
    exact: defaultdict[str, list[int]] = defaultdict(list)
    loose: defaultdict[str, list[int]] = defaultdict(list)
    claimed = set(wanted)
    for at, name in enumerate(names):
        exact[name].append(at)
        if name not in claimed:
            loose[loose_name(name)].append(at)
    found = []
    for name in wanted:
        matches = exact.get(name) or loose.get(loose_name(name))
        if not matches:
            others = [other for other in names if other not in claimed] or names
            raise Tree2CodeError(f"{holder} has no column {name!r}. {nearest_hint(name, others)}")
        if len(matches) > 1:
            raise Tree2CodeError(f"{holder} has {len(matches)} columns called {name!r}. Rename all but one.")
        found.append(matches[0])
    return found


def loose_name(name: str) -> str:
    return "_".join(name.casefold().replace("_", " ").split())


def find_inputs(inputs: Sequence[str], names: Sequence[str], named: bool, holder: str = "The data") -> list[int]:
    """As `find_columns`, but made-up input names match a table of the same width by position."""
    if not named and len(names) == len(inputs) and not {*map(loose_name, inputs)} & {*map(loose_name, names)}:
        return list(range(len(names)))
    return find_columns(inputs, names, holder)

"""Taking plain columns out of frames and arrays, whichever library they come from.

pandas, polars and Arrow are recognised by their attributes, so that none of them need be installed. Each column
comes out in one of two forms:

    [1.5, None, 3.0] as a column of floats    the array [1.5, nan, 3.0]
    ["Sales", None, "Office", "Sales"]        Levels(values=["Sales", "Office"], positions=[0, -1, 1, 0])
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import count
from numbers import Number
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.errors import Tree2CodeError
from tree2code.ir.arrays import Ints

# How the names of the categorical types of pandas, polars and Arrow begin.
_CATEGORICAL_TYPES = ("category", "categorical", "enum", "dictionary")
_DURATION_TYPES = ("timedelta", "duration")
_LARGEST_EXACT_INTEGER = 2**53  # in a float64


class UnusableCells(Tree2CodeError):
    """A column holds something other than numbers, text or dates. `reason` continues "it ..."."""

    def __init__(self, reason: str, name: str | None = None) -> None:
        subject = "A column" if name is None else f"Column {name!r}"
        super().__init__(f"{subject} {reason}.")
        self.reason = reason


_NESTED = "holds lists, records or other objects, and a cell must be a number, text or a date"
_DURATIONS = "holds durations, which have no one unit. Give them as numbers, such as days"


@dataclass(frozen=True, eq=False)
class Levels:
    """A factorized column: its distinct values, and each row's position among them. Position -1 is missing."""

    values: Sequence[Any]
    positions: Ints
    has_categorical_type: bool = False  # in the frame that it came from

    @classmethod
    def from_texts(cls, column: Sequence[str]) -> "Levels":
        """Factorize a column of text. No text counts as missing here."""
        texts = list(dict.fromkeys(column))
        position_of = dict(zip(texts, range(len(texts)), strict=True))
        return cls(texts, np.fromiter(map(position_of.get, column), np.intp, len(column)))

    def __len__(self) -> int:
        return len(self.positions)


# An array holds numbers, with NaN for missing, or datetime64, with NaT. Any other column is Levels.
PlainColumn = NDArray[Any] | Levels


def frame_names(table: Any) -> list[str] | None:
    """Return the column names of a pandas, polars or Arrow frame, or of a dict of columns. An array gives None."""
    if isinstance(table, dict):
        return [str(name) for name in table]
    if _is_arrow(table):
        return [str(name) for name in table.column_names]
    if (_is_pandas(table) and hasattr(table, "columns")) or _is_polars(table):
        return [str(name) for name in table.columns]
    if hasattr(type(table), "columns"):  # such as a lazy frame, or a query
        raise Tree2CodeError(
            f"A {type(table).__name__} does not hold its rows. Fetch them into a pandas, polars or Arrow frame."
        )
    return None


def is_sparse(table: Any) -> bool:
    """Return whether the table is one of SciPy's sparse matrices."""
    return hasattr(table, "tocoo")


def is_missing(value: Any) -> bool:
    """Return whether a cell is None, pandas' NA, or a NaN or NaT of any library."""
    if value is None or type(value).__name__ == "NAType":
        return True
    return bool(value != value)  # the one test that the NaN and NaT of every type pass


def as_matrix(table: Any) -> NDArray[Any]:
    """Return an array or a list of rows as a two-dimensional array."""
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


def column_at(table: Any, position: int) -> PlainColumn:
    """Return one column of a frame, of a dict of columns or of a two-dimensional array."""
    if isinstance(table, np.ndarray):
        series = table[:, position]
    elif isinstance(table, dict):
        series = list(table.values())[position]
    elif _is_pandas(table):
        series = table.iloc[:, position]
    elif _is_arrow(table):
        series = table.column(position)
    else:
        series = table.to_series(position)
    try:
        return as_column(series)
    except UnusableCells as error:
        names = frame_names(table)
        raise UnusableCells(error.reason, names[position] if names else f"x{position}") from None


def check_same_length(columns: Sequence[PlainColumn]) -> None:
    """Raise an error unless the columns have one length. Those of a dict may not."""
    if len({len(column) for column in columns}) > 1:
        raise Tree2CodeError("The columns have different lengths. Give each a value per row.")


def as_column(series: Any) -> PlainColumn:
    """Return a list, an array, or a column of pandas, polars or Arrow as a plain column."""
    if isinstance(series, Levels):
        return series
    dtype: Any = getattr(series, "dtype", getattr(series, "type", None))
    type_name = str(dtype).lower()
    if type_name.startswith(_DURATION_TYPES):
        raise UnusableCells(_DURATIONS)
    if type_name.startswith("extension<pandas."):  # Arrow would give the numbers that pandas counts periods by
        raise UnusableCells("holds pandas' periods or intervals. Give them as text or as dates")
    is_categorical = type_name.startswith(_CATEGORICAL_TYPES)
    if hasattr(series, "factorize"):  # pandas
        return _pandas_column(series, is_categorical)

    try:
        array = np.asarray(series)
    except ValueError as error:
        raise UnusableCells(_NESTED) from error
    if array.ndim == 0:
        raise UnusableCells("is a single value. Give a list with a value for each row")
    if array.ndim > 1:
        raise UnusableCells(_NESTED)
    # As datetime64, a time with a zone would become UTC, and could land on another day.
    is_plain = array.dtype.kind in "iufM" and not is_categorical and not _has_time_zone(dtype)
    is_of_integers = dtype is None or type_name.startswith(("int", "uint"))  # a list may be
    if is_plain and not (is_of_integers and _may_have_rounded(array)):
        return array
    if isinstance(series, list | tuple):
        cells = series
    elif hasattr(series, "to_pylist"):  # Arrow
        cells = series.to_pylist()
    elif hasattr(series, "to_list"):  # polars
        cells = series.to_list()
    else:
        cells = array.tolist()
    return _factorize(cells, is_categorical)


def _is_pandas(table: Any) -> bool:
    return hasattr(table, "iloc")


def _is_arrow(table: Any) -> bool:
    return hasattr(table, "column_names") and not _is_pandas(table)  # in pandas, that could be a column


def _is_polars(table: Any) -> bool:
    return hasattr(type(table), "to_series") and hasattr(type(table), "columns")


def _pandas_column(series: Any, is_categorical: bool) -> PlainColumn:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "iufM":
        return np.asarray(series)
    if not is_categorical and dtype.kind in "iuf":  # a nullable type, such as Int64
        is_float32 = dtype.kind == "f" and getattr(dtype, "itemsize", None) == 4
        array = np.asarray(series.to_numpy(np.float32 if is_float32 else np.float64, na_value=np.nan))
        if dtype.kind == "f" or not _may_have_rounded(array):
            return array
    try:
        positions, distinct = series.factorize()
    except (TypeError, NotImplementedError) as error:  # the second is from a column that Arrow stores
        raise UnusableCells(_NESTED) from error
    values = distinct.tolist()
    if hasattr(dtype, "categories") and dtype.categories.dtype == np.float32:
        values = list(np.array(values, np.float32))  # as Python's floats they have gained digits
    if dtype == np.dtype(object) and _may_hide_booleans(values, series):
        return _factorize(series.tolist(), is_categorical)
    _refuse_durations(values)
    return Levels(values, positions, is_categorical)


def _may_have_rounded(array: NDArray[Any]) -> bool:
    """Return whether integers, which a gap has turned into these floats, may have lost their last digits."""
    return array.dtype.kind == "f" and bool((np.abs(array) >= _LARGEST_EXACT_INTEGER).any())


def _may_hide_booleans(distinct: Iterable[Any], cells: Iterable[Any]) -> bool:
    """Return whether the cells mix True and False with numbers. Python takes True and 1 for one value."""
    if not any(isinstance(value, int | float | np.number | np.bool_) and value in (0, 1) for value in distinct):
        return False
    types = set(map(type, cells))
    return bool(types & {bool, np.bool_}) and any(issubclass(kind, Number) for kind in types - {bool})


def _refuse_durations(distinct: Sequence[Any]) -> None:
    if distinct and isinstance(distinct[0], timedelta | np.timedelta64):
        raise UnusableCells(_DURATIONS)


def _has_time_zone(dtype: Any) -> bool:
    """Return whether this is a type of Arrow or of polars for times with a zone."""
    return "tz=" in str(dtype) or getattr(dtype, "time_zone", None) is not None


def _factorize(cells: Sequence[Any], is_categorical: bool) -> Levels:
    try:
        distinct, positions = _number_distinct(cells)
    except TypeError as error:
        raise UnusableCells(_NESTED) from error
    if _may_hide_booleans(distinct, cells) or any(getattr(value, "tzinfo", None) for value in distinct[:2]):
        keys, positions = _number_distinct([(cell, _tiebreak(cell)) for cell in cells])
        distinct = [cell for cell, _ in keys]
    is_present = np.array([not is_missing(value) for value in distinct], bool)
    new_positions = np.where(is_present, np.cumsum(is_present) - 1, -1)
    values = [value for value, keep in zip(distinct, is_present, strict=True) if keep]
    _refuse_durations(values)
    return Levels(values, new_positions[positions], is_categorical)


def _tiebreak(cell: Any) -> int:
    """Tell apart the values that Python takes for equal: True and 1, and 01:30 before and after the clocks go back."""
    return isinstance(cell, bool | np.bool_) or getattr(cell, "fold", 0)


def _number_distinct(cells: Sequence[Any]) -> tuple[list[Any], Ints]:
    """Return the distinct cells in the order in which they are met, and each cell's position among them."""
    position_of: defaultdict[Any, int] = defaultdict(count().__next__)
    positions = np.fromiter(map(position_of.__getitem__, cells), np.intp, len(cells))
    return list(position_of), positions

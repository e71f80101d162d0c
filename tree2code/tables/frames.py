"""Taking plain columns out of frames and arrays, whichever library they come from.

pandas, polars and Arrow are recognised by their attributes, so that none of them need be installed. Each column
comes out in one of two forms:

    [1.5, None, 3.0] as a column of floats    the array [1.5, nan, 3.0]
    ["Sales", None, "Office", "Sales"]        Levels(values=["Sales", "Office"], positions=[0, -1, 1, 0])
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.errors import Tree2CodeError
from tree2code.ir.arrays import Ints

# How the names of the categorical types of pandas, polars and Arrow begin.
_CATEGORICAL_TYPES = ("category", "categorical", "enum", "dictionary")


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
    names = None
    if not _is_pandas(table):  # where `column_names` could be a column
        names = getattr(table, "column_names", None)
    if names is None:
        names = getattr(table, "columns", None)
    return None if names is None else [str(name) for name in names]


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
        return as_column(table[:, position])
    if isinstance(table, dict):
        return as_column(list(table.values())[position])
    if _is_pandas(table):
        return as_column(table.iloc[:, position])
    if hasattr(table, "column_names"):  # Arrow
        return as_column(table.column(position))
    return as_column(table.to_series(position))  # polars


def check_same_length(columns: Sequence[PlainColumn]) -> None:
    """Raise an error unless the columns have one length. Those of a dict may not."""
    if len({len(column) for column in columns}) > 1:
        raise Tree2CodeError("The columns have different lengths. Give each a value per row.")


def as_column(series: Any) -> PlainColumn:
    """Return a list, an array, or a column of pandas, polars or Arrow as a plain column."""
    if isinstance(series, Levels):
        return series
    dtype: Any = getattr(series, "dtype", getattr(series, "type", None))
    is_categorical = str(dtype).lower().startswith(_CATEGORICAL_TYPES)
    if hasattr(series, "factorize"):  # pandas
        return _pandas_column(series, is_categorical)

    try:
        array = np.asarray(series)
    except ValueError as error:
        raise _bad_cell_error("the column holds lists") from error
    if array.ndim != 1:
        raise Tree2CodeError(f"Expected one column, not shape {array.shape}.")
    # As datetime64, a time with a zone would become UTC, and could land on another day.
    if array.dtype.kind in "iufM" and not is_categorical and not _has_time_zone(dtype):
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


def _pandas_column(series: Any, is_categorical: bool) -> PlainColumn:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "iufM":
        return np.asarray(series)
    if not is_categorical and dtype.kind in "iuf":  # a nullable type, such as Int64
        is_float32 = dtype.kind == "f" and getattr(dtype, "itemsize", None) == 4
        return np.asarray(series.to_numpy(np.float32 if is_float32 else np.float64, na_value=np.nan))
    try:
        positions, values = series.factorize()
    except (TypeError, NotImplementedError) as error:  # the second is from a column that Arrow stores
        raise _bad_cell_error(error) from error
    return Levels(values.tolist(), positions, is_categorical)


def _has_time_zone(dtype: Any) -> bool:
    """Return whether this is a type of Arrow or of polars for times with a zone."""
    return "tz=" in str(dtype) or getattr(dtype, "time_zone", None) is not None


def _factorize(cells: Sequence[Any], is_categorical: bool) -> Levels:
    position_of: defaultdict[Any, int] = defaultdict(count().__next__)  # numbers each new value as it is met
    try:
        positions = np.fromiter(map(position_of.__getitem__, cells), np.intp, len(cells))
    except TypeError as error:
        raise _bad_cell_error(error) from error
    is_present = np.array([not is_missing(value) for value in position_of], bool)
    new_positions = np.where(is_present, np.cumsum(is_present) - 1, -1)
    values = [value for value, keep in zip(position_of, is_present, strict=True) if keep]
    return Levels(values, new_positions[positions], is_categorical)


def _bad_cell_error(cause: object) -> Tree2CodeError:
    return Tree2CodeError(f"A cell must be a number, text or a date ({cause}).")

"""A pandas, polars or Arrow frame as a Table, so that it is read as a file of the same cells would be."""

import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.ir.values import category_text
from tree2code.tables.cells.number_notation import is_number, table_decimal
from tree2code.tables.frames import Levels, PlainColumn, UnusableCells, check_same_length, column_at, frame_names
from tree2code.tables.source import Source
from tree2code.tables.table import SAMPLE_ROWS, UNREAD, EmptyRows, NumberColumns, Rows, StoredType, Table


def open_frame(source: Source) -> Table:
    """Return the frame that the source holds, as a Table."""
    names = frame_names(source.frame) or []
    columns: dict[int, PlainColumn] = {}
    types: dict[int, StoredType] = {}
    unusable: dict[int, str] = {}
    sample: list[Sequence[str]] = [() for _ in names]
    for position in range(len(names)):
        try:
            column = columns[position] = column_at(source.frame, position)
        except UnusableCells as error:  # it matters only if the column is read
            unusable[position] = error.reason
            continue
        sample[position] = _as_texts(_first_rows(column)).tolist()
        if stored_type := _stored_type(column):
            types[position] = stored_type
    check_same_length(list(columns.values()))
    return FrameTable(
        source=source,
        names=names,
        sample=sample,
        types=types,
        unusable=unusable,
        with_points={position for position, stored_type in types.items() if stored_type in ("number", "float32")},
        categorical={position for position, column in columns.items() if _is_declared_categorical(column)},
        columns=columns,
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class FrameTable(Table):
    """A table that is in memory already. All of its rows come as one batch."""

    columns: Mapping[int, PlainColumn]  # all but the unusable ones

    def read(self, texts: Collection[int], numbers: NumberColumns) -> dict[int, NDArray[Any]]:
        read = {position: _as_texts(self._column(position)) for position in texts}
        for position in numbers:
            column = self._column(position)
            if not self.stores_numbers(position):
                read[position] = np.full(len(column), UNREAD)  # so that the caller asks for its text
            elif isinstance(column, Levels):
                read[position] = np.array([*map(float, column.values), np.nan])[column.positions]
            else:
                read[position] = column.astype(np.float32 if column.dtype == np.float32 else np.float64)
        return read

    def stream(
        self, texts: Sequence[int], numbers: NumberColumns, size: int, empty_rows: EmptyRows = "skip"
    ) -> Iterator[Rows]:
        columns = {position: self._column(position) for position in [*texts, *numbers]}
        count = max(map(len, columns.values()), default=0)
        yield Rows(
            numbers=np.arange(1, count + 1),
            texts={position: _as_texts(columns[position]).tolist() for position in texts},
            are_empty=np.zeros(count, bool),
            frame_columns=columns,
        )

    @cached_property
    def decimal(self) -> str | None:
        return table_decimal(self._text_samples)

    @cached_property
    def usual_decimal(self) -> str | None:
        """A point, unless some number has a comma: the frame does not show what kind of file it came from."""
        has_comma = any("," in text and is_number(text) for sample in self._text_samples for text in set(sample))
        return None if has_comma else "."

    @property
    def _text_samples(self) -> list[Sequence[str]]:
        return [sample for position, sample in enumerate(self.sample) if position not in self.with_points]

    def _column(self, position: int) -> PlainColumn:
        if position in self.unusable:
            raise UnusableCells(self.unusable[position], self.names[position])
        return self.columns[position]


def _stored_type(column: PlainColumn) -> StoredType | None:
    """Return the column's type, or None if it is to be read from its text."""
    if not isinstance(column, Levels):
        if column.dtype.kind == "M":
            return None
        return "float32" if column.dtype == np.float32 else "number"
    if column.has_categorical_type or not column.values:
        return None
    if all(isinstance(value, bool | np.bool_) for value in column.values):
        return "boolean"
    return "number" if all(map(_is_amount, column.values)) else None


def _is_amount(value: Any) -> bool:
    return isinstance(value, float | Decimal) or (isinstance(value, int) and abs(value) <= sys.float_info.max)


def _is_declared_categorical(column: PlainColumn) -> bool:
    return isinstance(column, Levels) and column.has_categorical_type


def _first_rows(column: PlainColumn) -> PlainColumn:
    if not isinstance(column, Levels):
        return column[:SAMPLE_ROWS]
    used, positions = np.unique(column.positions[:SAMPLE_ROWS], return_inverse=True)
    return Levels([column.values[position] if position >= 0 else "" for position in used.tolist()], positions)


def _as_texts(column: PlainColumn) -> NDArray[Any]:
    """Return the cells as a file would spell them. A missing cell is empty."""
    if isinstance(column, Levels):
        return np.array([*map(category_text, column.values), ""], object)[column.positions]
    distinct, positions = np.unique(column, return_inverse=True)
    if column.dtype.kind == "M":
        seconds = distinct.astype("datetime64[s]")
        are_whole_seconds = (seconds == distinct)[~np.isnat(distinct)].all()
        in_iso = np.datetime_as_string(seconds if are_whole_seconds else distinct)
        texts = np.array([text.replace("T", " ") for text in in_iso.tolist()], object)
    else:
        values = list(distinct) if column.dtype == np.float32 else distinct.tolist()  # `tolist` would add digits
        texts = np.array([*map(category_text, values)], object)
    texts[np.isnan(distinct)] = ""
    return np.asarray(texts[positions])

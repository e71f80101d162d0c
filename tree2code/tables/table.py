"""An open table, whether a file or a frame: its names, its first rows, and its cells as text or as numbers."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Bools, Ints
from tree2code.tables.cells.number_notation import table_decimal
from tree2code.tables.frames import Levels, PlainColumn
from tree2code.tables.source import Source

SAMPLE_ROWS = 1000
UNREAD = -1.2345678987654321e-300  # stands for a cell that is not a plain number

EmptyRows = Literal["skip", "keep", "keep above data"]  # what becomes of rows whose cells are all empty
StoredType = Literal["number", "float32", "boolean"]
NumberColumns = Mapping[int, Collection[str]]  # the columns to read as numbers, each with its marks for missing


def is_unread(values: NDArray[Any]) -> Bools:
    """Return which values are UNREAD. They are compared as doubles, since UNREAD is zero as a 32-bit float."""
    return np.asarray(values.astype(np.float64, copy=False) == UNREAD)


@dataclass(frozen=True, eq=False)
class Rows:
    """A batch of a table's rows. Columns are keyed by their position in the table."""

    numbers: Ints  # of the rows, from 1
    texts: Mapping[int, Sequence[str]]
    are_empty: Bools  # which rows hold nothing at all
    values: Mapping[int, NDArray[Any]] = field(default_factory=dict)  # the columns that were read as numbers
    value_texts: Sequence[Any] | NDArray[Any] = ()  # for a row with an UNREAD value: the texts of all its values
    frame_columns: Mapping[int, PlainColumn] = field(default_factory=dict)  # as a frame holds them

    def cells(self, column: int) -> PlainColumn:
        """Return a column that was not read as numbers: a frame's own values, or else the texts."""
        if column in self.frame_columns:
            return self.frame_columns[column]
        return Levels.from_texts(self.texts[column])

    def unread(self, column: int) -> tuple[Ints, list[str]]:
        """Return the positions at which a column's values are UNREAD, and the texts of the cells there."""
        positions = np.flatnonzero(is_unread(self.values[column]))
        place = list(self.values).index(column)
        return positions, [self.value_texts[row][place] for row in positions.tolist()]


@dataclass(frozen=True, eq=False, kw_only=True)
class Table(ABC):
    """What the readers for training and for scoring need of a table. A column is known by its position."""

    source: Source
    names: list[str]
    sample: list[Sequence[str]]  # the first cells of each column
    named: bool = True  # False if there is no header, and the names are made up
    notices: tuple[str, ...] = ()
    separator: str | None = None
    types: Mapping[int, StoredType] = field(default_factory=dict)  # where the format declares them
    padding: str = ""  # a space that follows every separator, and so is no part of a cell
    file: Path | None = None  # as it was given, or its copy if it came through a pipe
    with_points: Collection[int] = ()  # the columns whose text is our own spelling of stored numbers
    unusable: Mapping[int, str] = field(default_factory=dict)  # why a column cannot be read; continues "it ..."
    categorical: Collection[int] = ()  # the columns whose type says that they are categories
    # Finds the columns that a workbook shows as percentages. That takes a second reading, so it waits until asked.
    find_percentages: Callable[[], Collection[int]] = frozenset

    @abstractmethod
    def read(self, texts: Collection[int], numbers: NumberColumns) -> dict[int, NDArray[Any]]:
        """Return whole columns, some as text and some as numbers. A cell that is not a plain number is UNREAD."""

    @abstractmethod
    def stream(
        self, texts: Sequence[int], numbers: NumberColumns, size: int, empty_rows: EmptyRows = "skip"
    ) -> Iterator[Rows]:
        """Yield the rows in batches, of `size` if they must be read from disk. There is at least one, maybe empty."""

    def stores_numbers(self, column: int) -> bool:
        """Return whether the column holds numbers by its type, so that there is no text to parse."""
        return self.types.get(column) in ("number", "float32")

    @cached_property
    def percent_columns(self) -> Collection[int]:
        """The columns that a workbook shows as percentages."""
        return self.find_percentages()

    @cached_property
    def sha256(self) -> str | None:
        """The hash of the file's bytes. Ask for it while the table is open."""
        if self.file is None:
            return None
        with self.file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    @cached_property
    def decimal(self) -> str | None:
        """The decimal mark that the table's own numbers show."""
        if self.separator is None:  # stored numbers are spelled by us, with a point
            return "."
        return table_decimal(self.sample)

    @property
    def usual_decimal(self) -> str | None:
        """The decimal mark to assume where nothing shows it. Semicolons often go with commas, so they have none."""
        return None if self.separator == ";" else "."

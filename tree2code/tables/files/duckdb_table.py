"""A file as a Table. DuckDB reads the cells, and casts those that are plain numbers."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tree2code.errors import Tree2CodeError
from tree2code.tables.table import UNREAD, EmptyRows, NumberColumns, Rows, Table

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

DATA, BLANK_LINE, EMPTY_CELLS, RAGGED = range(4)  # the states of a row
_STATE = "f0"  # NumPy's name for the first field of a fetched row
_UNREAD_SQL = f"'{UNREAD!r}'::DOUBLE"


def sql_text(text: object) -> str:
    """Return a SQL string literal. Binding a parameter instead would make DuckDB import pandas."""
    return "'" + str(text).replace("'", "''") + "'"


@dataclass(frozen=True, eq=False, kw_only=True)
class DuckDBTable(Table):
    """A table whose rows come from a DuckDB query."""

    connection: "DuckDBPyConnection"
    relation: str  # SQL for rows whose columns are c0, c1, ...
    state: str = str(DATA)  # SQL for a row's state

    def read(self, texts: Collection[int], numbers: NumberColumns) -> dict[int, NDArray[Any]]:
        selected = {column: self._as_text(column) for column in texts}
        selected |= {column: self._as_number(column, marks) for column, marks in numbers.items()}
        states, *fetched = self.connection.sql(self._select(selected.values())).fetchnumpy().values()
        counts = np.isin(states, (DATA, RAGGED))
        self._refuse_ragged(np.asarray(states)[counts], rows_before=0)
        rows = slice(None) if counts.all() else counts
        return {
            column: self._in_stored_type(column, np.asarray(cells)[rows])
            for column, cells in zip(selected, fetched, strict=True)
        }

    def stream(
        self, texts: Sequence[int], numbers: NumberColumns, size: int, empty_rows: EmptyRows = "skip"
    ) -> Iterator[Rows]:
        casts = [self._as_number(column, marks) for column, marks in numbers.items()]
        # Making text of every number would take most of the time, so only the rows that need it get that.
        any_unread = " OR ".join(f"r{position} = {_UNREAD_SQL}" for position in range(1, len(casts) + 1)) or "false"
        value_texts = f"CASE WHEN {any_unread} THEN [{', '.join(map(self._as_text, numbers))}] END"
        result = self.connection.execute(self._select([*casts, *map(self._as_text, texts), value_texts]))

        # One conversion of whole rows is far quicker than turning them into columns first.
        field_types = [np.int8, *(np.float64 for _ in casts), *(object for _ in texts), object]
        row_type = np.dtype([("", field_type) for field_type in field_types])
        fetched = (np.array(batch, row_type) for batch in iter(partial(result.fetchmany, size), []))
        batches = filter(len, _without_skipped_rows(fetched, empty_rows))
        first_batch = next(batches, np.empty(0, row_type))

        rows_before = 0
        for batch in chain([first_batch], batches):
            self._refuse_ragged(batch[_STATE], rows_before)
            _, *fields, last_field = (batch[name] for name in row_type.names or ())
            number_fields = zip(numbers, fields[: len(casts)], strict=True)
            text_fields = zip(texts, fields[len(casts) :], strict=True)
            yield Rows(
                numbers=np.arange(rows_before + 1, rows_before + 1 + len(batch)),
                texts={column: cells.tolist() for column, cells in text_fields},
                are_empty=batch[_STATE] == EMPTY_CELLS,
                values={column: self._in_stored_type(column, cells.copy()) for column, cells in number_fields},
                value_texts=last_field,
            )
            rows_before += len(batch)

    def _in_stored_type(self, column: int, cells: NDArray[Any]) -> NDArray[Any]:
        is_float32 = self.types.get(column) == "float32" and cells.dtype != object
        return cells.astype(np.float32) if is_float32 else cells

    def _select(self, expressions: Collection[str]) -> str:
        """Return a query for each row's state, as r0, and the expressions, as r1, r2, ..."""
        listed = ", ".join(f"{sql} AS r{position}" for position, sql in enumerate([self.state, *expressions]))
        return f"SELECT {listed} FROM {self.relation}"

    def _refuse_ragged(self, states: NDArray[Any], rows_before: int) -> None:
        ragged = np.flatnonzero(states == RAGGED)
        if len(ragged):
            raise Tree2CodeError(
                f"{self.source.name}: row {rows_before + ragged[0] + 1} does not have {len(self.names)} cells. "
                "Correct or remove it, or pass --separator."
            )

    def _as_text(self, column: int) -> str:
        return f"coalesce(c{column}::VARCHAR, '')"

    def _as_number(self, column: int, marks: Collection[str]) -> str:
        if self.stores_numbers(column):
            return f"coalesce(c{column}::DOUBLE, 'nan'::DOUBLE)"
        is_missing = f"{self._as_text(column)} IN ({', '.join(map(sql_text, marks))})"
        otherwise = f"CASE WHEN {is_missing} THEN 'nan'::DOUBLE ELSE {_UNREAD_SQL} END"
        return f"coalesce(TRY_CAST(c{column} AS DOUBLE), {otherwise})"


def _without_skipped_rows(batches: Iterable[NDArray[Any]], empty_rows: EmptyRows) -> Iterator[NDArray[Any]]:
    """Yield the batches without blank lines, and without the rows of empty cells that are to be skipped."""
    skipped_states = (BLANK_LINE, EMPTY_CELLS) if empty_rows == "skip" else (BLANK_LINE,)
    trailing: list[NDArray[Any]] = []  # empty rows that no data has followed yet
    for batch in batches:
        is_skipped = np.isin(batch[_STATE], skipped_states)
        rows = batch[~is_skipped] if is_skipped.any() else batch
        filled = np.flatnonzero(rows[_STATE] != EMPTY_CELLS)
        end_of_data = int(filled[-1]) + 1 if len(filled) else 0
        if end_of_data:
            yield from trailing
            yield rows[:end_of_data]
            trailing = []
        if end_of_data < len(rows):
            trailing.append(rows[end_of_data:])
    if empty_rows == "keep":
        yield from trailing

"""An open table of any format: its names, its first rows, and its cells as text or as plain numbers."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tree2code.errors import Tree2CodeError
from tree2code.ir import Bools
from tree2code.tables.numbers import table_decimal
from tree2code.tables.source import Source

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

SAMPLE_ROWS = 1000
UNREAD = -1.2345678987654321e-300  # stands for a cell that is not a plain number
DATA, BLANK, RAGGED = range(3)


def sql_text(text: object) -> str:
    # Binding a parameter instead would make DuckDB import pandas.
    return "'" + str(text).replace("'", "''") + "'"


@dataclass(frozen=True, eq=False)
class Table:
    source: Source
    connection: "DuckDBPyConnection"
    relation: str  # SQL for rows whose columns are c0, c1, ...
    names: list[str]
    sample: list[Sequence[str]]  # the start of each column
    named: bool = True
    notices: tuple[str, ...] = ()
    separator: str | None = None
    state: str = str(DATA)  # SQL for a row's DATA, BLANK or RAGGED
    types: Mapping[int, str] = field(default_factory=dict)  # declared: "number", "boolean" or "nested"
    padding: str = ""  # a space that follows every separator, and so is no part of a cell

    @cached_property
    def decimal(self) -> str | None:
        """The decimal mark that the file's own numbers show."""
        if self.separator is None:  # stored numbers are spelled by us, with a point
            return "."
        return table_decimal(self.sample)

    @property
    def usual_decimal(self) -> str | None:
        """Semicolons often go with decimal commas, so beside them nothing is assumed."""
        return None if self.separator == ";" else "."

    def read(self, texts: Collection[int], numbers: Mapping[int, Collection[str]]) -> dict[int, NDArray[Any]]:
        """Whole columns in one pass. `numbers` gives each column's missing marks; other text is UNREAD."""
        selected = {at: self._text(at) for at in texts}
        selected |= {at: self._number(at, marks) for at, marks in numbers.items()}
        states, *columns = self.connection.sql(self._select(selected.values())).fetchnumpy().values()
        keep = self._data_rows(np.asarray(states), 0)
        rows = slice(None) if keep.all() else keep
        return {at: np.asarray(column)[rows] for at, column in zip(selected, columns, strict=True)}

    def stream(self, texts: Sequence[int], size: int) -> Iterator[Sequence[Sequence[str]]]:
        """The same columns as text, some rows at a time."""
        result = self.connection.execute(self._select([self._text(at) for at in texts]))
        done = 0
        while rows := result.fetchmany(size):
            keep = self._data_rows(np.array([row[0] for row in rows]), done)
            if rows := [row for row, kept in zip(rows, keep.tolist(), strict=True) if kept]:
                done += len(rows)
                yield list(zip(*rows, strict=True))[1:]

    def _select(self, columns: Collection[str]) -> str:
        listed = ", ".join(f"{sql} AS r{at}" for at, sql in enumerate([self.state, *columns]))
        return f"SELECT {listed} FROM {self.relation}"

    def _data_rows(self, states: NDArray[Any], before: int) -> Bools:
        keep: Bools = states != BLANK
        if len(ragged := np.flatnonzero(states[keep] == RAGGED)):
            raise Tree2CodeError(
                f"{self.source.name}: row {before + ragged[0] + 1} does not have {len(self.names)} cells. "
                "Correct or remove it, or pass --separator."
            )
        return keep

    def _text(self, at: int) -> str:
        return f"coalesce(c{at}::VARCHAR, '')"

    def _number(self, at: int, marks: Collection[str]) -> str:
        if self.types.get(at) == "number":
            return f"coalesce(c{at}::DOUBLE, 'nan'::DOUBLE)"
        gap = f"{self._text(at)} IN ({', '.join(map(sql_text, marks))})"
        otherwise = f"CASE WHEN {gap} THEN 'nan'::DOUBLE ELSE '{UNREAD!r}'::DOUBLE END"
        return f"coalesce(TRY_CAST(c{at} AS DOUBLE), {otherwise})"

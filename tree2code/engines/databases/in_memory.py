"""SQLite and DuckDB as private in-memory databases, in which a generated script can be run whole.

The script may have been edited, so neither database lets it open a file.
"""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tree2code.backends.sql.dialects import DIALECTS
from tree2code.backends.sql.names import folded
from tree2code.ir.features import Kind
from tree2code.tables.frames import Levels, as_column

# The columns of a table, by name: the kind of each, and its values as users hold them (floats, dates, text or None).
QueryColumns = Mapping[str, tuple[Kind, NDArray[np.object_]]]
# The columns that a query returns, by name, in the table's row order. NULL is None.
QueryResult = dict[str, NDArray[Any]]
# The name of a table or a view in its parts, such as ("risk", "loans").
QualifiedName = Sequence[str]

# A function in our SQLite that returns its arguments as the bytes of doubles, so that one value can hold several.
PACK_FUNCTION = "tree2code_pack"

_NONE = np.array(None, object)


class Engine(Protocol):
    """An in-memory database. It is created from the names that will be used in it, and makes their schemas."""

    version: str
    error: type[Exception]  # what its methods raise on bad SQL

    def load(self, table: QualifiedName, columns: QueryColumns) -> None:
        """Make the table hold these columns and rows, and no others."""

    def run_script(self, script: str) -> None:
        """Run one or more statements."""

    def query(self, query: str) -> QueryResult:
        """Return the columns that a query selects."""

    def close(self) -> None:
        """Discard the database."""


class SQLite:
    """The Engine for SQLite. It has no type for dates, so they are stored as ISO text."""

    version = sqlite3.sqlite_version
    error: type[Exception] = sqlite3.Error
    _quote = DIALECTS["sqlite"].name

    def __init__(self, names: Sequence[QualifiedName]) -> None:
        self._connection = sqlite3.connect(":memory:")
        self._table_definitions: dict[str, str] = {}
        schemas = {folded(name[0]) for name in names if len(name) > 1}
        for schema in schemas - {b"main", b"temp"}:
            self._connection.execute("ATTACH ':memory:' AS ?", [schema.decode()])
        self._connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # so the script can open no file
        self._connection.create_function(PACK_FUNCTION, -1, lambda *numbers: np.array(numbers, np.float64).tobytes())

    def load(self, table: QualifiedName, columns: QueryColumns) -> None:
        """Make the table hold these columns and rows, and no others."""
        table_name = self._quote(*table)
        definition = ", ".join(
            f"{self._quote(name)} {'REAL' if kind in ('number', 'code') else 'TEXT'}"
            for name, (kind, _) in columns.items()
        )
        # The table is kept if it can be, since a change of schema would have the view planned again.
        if self._table_definitions.get(table_name) != definition:
            self.run_script(f"DROP TABLE IF EXISTS {table_name}; CREATE TABLE {table_name} ({definition})")
            self._table_definitions[table_name] = definition
        stored = [_iso_dates(values) if kind == "date" else values.tolist() for kind, values in columns.values()]
        placeholders = ", ".join("?" * len(stored))
        with self._connection as transaction:
            transaction.execute(f"DELETE FROM {table_name}")
            transaction.executemany(f"INSERT INTO {table_name} VALUES ({placeholders})", zip(*stored, strict=True))

    def run_script(self, script: str) -> None:
        """Run one or more statements."""
        self._connection.executescript(script)

    def query(self, query: str) -> QueryResult:
        """Return the columns that a query selects."""
        cursor = self._connection.execute(query)
        names = [column[0] for column in cursor.description]
        rows = np.array(cursor.fetchall(), object).reshape(-1, len(names))
        return dict(zip(names, rows.T, strict=True))

    def close(self) -> None:
        """Discard the database."""
        self._connection.close()


def _iso_dates(days: NDArray[np.object_]) -> list[str | None]:
    return [None if day is None else date.isoformat(day) for day in days]


class DuckDB:
    """The Engine for DuckDB."""

    error: type[Exception]
    _quote = DIALECTS["duckdb"].name

    def __init__(self, names: Sequence[QualifiedName]) -> None:
        import duckdb

        self.version = duckdb.__version__
        self.error = duckdb.Error
        self._connection = duckdb.connect(
            config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        )
        statements = [f"ATTACH IF NOT EXISTS ':memory:' AS {self._quote(name[0])}" for name in names if len(name) > 2]
        statements += [f"CREATE SCHEMA IF NOT EXISTS {self._quote(*name[:-1])}" for name in names if len(name) > 1]
        statements += [
            "SET enable_progress_bar = false",
            "SET temp_directory = ''",
            "SET enable_external_access = false",
            "SET lock_configuration = true",
        ]
        self.run_script("; ".join(statements))

    def load(self, table: QualifiedName, columns: QueryColumns) -> None:
        """Make the table hold these columns and rows, and no others.

        DuckDB scans arrays of numbers in place, which is far faster than inserting rows. So a column of text or dates
        goes over as an array of positions, and as one parameter that lists its distinct values in hexadecimal.
        """
        arrays: dict[str, NDArray[Any]] = {}
        parameters = []
        selected = []
        for index, (name, (kind, values)) in enumerate(columns.items()):
            if kind in ("number", "code"):
                # The scan reads NaN as NULL, so a second array tells the two apart.
                arrays[f"v{index}"] = values.astype(np.float64)
                arrays[f"null{index}"] = np.equal(values, _NONE)
                expression = f"CASE WHEN NOT null{index} THEN coalesce(v{index}, 'NaN') END"
            else:
                levels = as_column(values)
                assert isinstance(levels, Levels)
                arrays[f"v{index}"] = levels.positions + 1  # lists count from 1, and 0 is NULL
                parameters.append("".join(f"{str(value).encode().hex()}," for value in levels.values))
                expression = f"decode(unhex(string_split(${len(parameters)}, ',')[nullif(v{index}, 0)]))"
                if kind == "date":
                    expression = f"CAST({expression} AS DATE)"
            selected.append(f"{expression} AS {self._quote(name)}")
        self._connection.register("tree2code arrays", arrays)
        self._connection.execute(
            f'CREATE OR REPLACE TABLE {self._quote(*table)} AS SELECT {", ".join(selected)} FROM "tree2code arrays"',
            parameters,
        )

    def run_script(self, script: str) -> None:
        """Run one or more statements."""
        self._connection.execute(script)

    def query(self, query: str) -> QueryResult:
        """Return the columns that a query selects."""
        columns = self._connection.execute(query).fetchnumpy()
        # A column with a NULL comes as a masked array, whose `tolist` gives None for it.
        return {
            name: np.array(values.tolist(), object) if np.ma.is_masked(values) else np.asarray(values)
            for name, values in columns.items()
        }

    def close(self) -> None:
        """Discard the database."""
        self._connection.close()


IN_MEMORY_ENGINES: dict[str, Callable[[Sequence[QualifiedName]], Engine]] = {"sqlite": SQLite, "duckdb": DuckDB}

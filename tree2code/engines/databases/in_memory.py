"""Real SQL engines, each in a private in-memory database, behind the few calls that the runner makes."""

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

Cells = Mapping[str, tuple[Kind, NDArray[np.object_]]]  # users' values, by column name

Result = dict[str, NDArray[Any]]  # by column name, in the table's row order; NULL is None
PACK = "tree2code_pack"  # a function in our SQLite: the bytes of its arguments, as doubles


class Engine(Protocol):
    version: str
    error: type[Exception]

    def load(self, table: Sequence[str], cells: Cells) -> None:
        """Make the table hold these columns and rows, and no others."""

    def run_script(self, script: str) -> None: ...

    def query(self, query: str) -> Result: ...

    def close(self) -> None: ...


class SQLite:
    """Takes the qualified names that will be used, and makes their schemas."""

    version = sqlite3.sqlite_version
    error: type[Exception] = sqlite3.Error
    _name = DIALECTS["sqlite"].name

    def __init__(self, names: Sequence[Sequence[str]]) -> None:
        self._connection = sqlite3.connect(":memory:")
        self._definitions: dict[str, str] = {}
        for schema in {folded(name[0]) for name in names if len(name) > 1} - {b"main", b"temp"}:
            self._connection.execute("ATTACH ':memory:' AS ?", [schema.decode()])
        self._connection.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)  # so the script can open no file
        self._connection.create_function(PACK, -1, lambda *numbers: np.array(numbers, np.float64).tobytes())

    def load(self, table: Sequence[str], cells: Cells) -> None:
        name = self._name(*table)
        definition = ", ".join(
            f"{self._name(column)} {'REAL' if kind in ('number', 'code') else 'TEXT'}"
            for column, (kind, _) in cells.items()
        )
        # A change of schema would have the view planned again.
        if self._definitions.get(name) != definition:
            self.run_script(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} ({definition})")
            self._definitions[name] = definition
        columns = [
            [day and date.isoformat(day) for day in values] if kind == "date" else values.tolist()
            for kind, values in cells.values()
        ]
        with self._connection as transaction:
            transaction.execute(f"DELETE FROM {name}")
            marks = ", ".join("?" * len(columns))
            transaction.executemany(f"INSERT INTO {name} VALUES ({marks})", zip(*columns, strict=True))

    def run_script(self, script: str) -> None:
        self._connection.executescript(script)

    def query(self, query: str) -> Result:
        cursor = self._connection.execute(query)
        names = [column[0] for column in cursor.description]
        return dict(zip(names, np.array(cursor.fetchall(), object).reshape(-1, len(names)).T, strict=True))

    def close(self) -> None:
        self._connection.close()


class DuckDB:
    error: type[Exception]
    _name = DIALECTS["duckdb"].name

    def __init__(self, names: Sequence[Sequence[str]]) -> None:
        import duckdb

        self.version, self.error = duckdb.__version__, duckdb.Error
        self._connection = duckdb.connect(
            config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        )
        schemas = "".join(
            [f"ATTACH IF NOT EXISTS ':memory:' AS {self._name(n[0])};" for n in names if len(n) > 2]
            + [f"CREATE SCHEMA IF NOT EXISTS {self._name(*n[:-1])};" for n in names if len(n) > 1]
        )
        self.run_script(
            f"{schemas} SET enable_progress_bar = false; SET temp_directory = '';"
            "SET enable_external_access = false; SET lock_configuration = true"
        )

    def load(self, table: Sequence[str], cells: Cells) -> None:
        """DuckDB scans numeric arrays in place. Text goes over as its distinct values and positions."""
        arrays: dict[str, NDArray[Any]] = {}
        selected, lists = [], []
        for at, (column, (kind, values)) in enumerate(cells.items()):
            if kind in ("number", "code"):
                arrays[f"v{at}"], arrays[f"null{at}"] = values.astype(np.float64), np.equal(values, _NONE)
                value = f"CASE WHEN NOT null{at} THEN coalesce(v{at}, 'NaN') END"  # the scan reads NaN as NULL
            else:
                levels = as_column(values)
                assert isinstance(levels, Levels)
                arrays[f"v{at}"] = levels.positions + 1
                lists.append("".join(f"{str(level).encode().hex()}," for level in levels.values))
                value = f"decode(unhex(string_split(${len(lists)}, ',')[nullif(v{at}, 0)]))"
                value = f"CAST({value} AS DATE)" if kind == "date" else value
            selected.append(f"{value} AS {self._name(column)}")
        self._connection.register("tree2code arrays", arrays)
        self._connection.execute(
            f'CREATE OR REPLACE TABLE {self._name(*table)} AS SELECT {", ".join(selected)} FROM "tree2code arrays"',
            lists,
        )

    def run_script(self, script: str) -> None:
        self._connection.execute(script)

    def query(self, query: str) -> Result:
        columns = self._connection.execute(query).fetchnumpy()
        return {
            name: np.array(values.tolist(), object) if np.ma.is_masked(values) else np.asarray(values)
            for name, values in columns.items()
        }

    def close(self) -> None:
        self._connection.close()


_NONE = np.array(None, object)

ENGINES: dict[str, Callable[[Sequence[Sequence[str]]], Engine]] = {"sqlite": SQLite, "duckdb": DuckDB}

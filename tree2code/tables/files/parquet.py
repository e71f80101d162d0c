"""A Parquet file as a Table."""

import base64
import glob
import re
import shutil
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tree2code.tables.files.delimited import TableOpener
from tree2code.tables.files.duckdb_table import DuckDBTable, sql_text
from tree2code.tables.files.header import Row
from tree2code.tables.table import SAMPLE_ROWS, StoredType, Table

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def open_parquet(opener: TableOpener, path: Path) -> Table:
    """Return the file as a Table whose columns keep their stored types."""
    connection = opener.connection
    quoted_path = sql_text(shutil.copyfile(path, opener.folder / "body"))
    file = f"read_parquet({quoted_path}, hive_partitioning=false)"
    described = connection.execute(f"DESCRIBE FROM {file}").fetchall()
    types: dict[int, StoredType] = {}
    unusable: dict[int, str] = {}
    selected, decimals = [], set()
    for position, (_, declared, *_) in enumerate(described):
        column = f"#{position + 1}"
        if declared.endswith("]") or declared.startswith(("STRUCT", "MAP", "UNION", "BLOB", "VARIANT")):
            unusable[position] = "holds lists, records or bytes"
        elif declared == "BOOLEAN":
            types[position] = "boolean"
        elif re.fullmatch(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|DOUBLE|FLOAT", declared):
            types[position] = "float32" if declared == "FLOAT" else "number"
        elif declared.startswith("DECIMAL"):
            column += "::VARCHAR"  # the direct cast to DOUBLE is not correctly rounded
            decimals.add(position)
        elif "TIME ZONE" in declared:
            connection.execute("SET TimeZone = 'UTC'")
            column = _in_its_zone(column, _time_zones(connection, quoted_path).get(position))
        selected.append(f"{column} AS c{position}")
    relation = f"(SELECT {', '.join(selected)} FROM {file})"
    head = connection.execute(f"SELECT coalesce(COLUMNS(*)::VARCHAR, '') FROM {relation} LIMIT {SAMPLE_ROWS}")
    rows = head.fetchall()
    sample: list[Row] = [[row[position] for row in rows] for position in range(len(selected))]
    return DuckDBTable(
        source=opener.source,
        names=[row[0] for row in described],
        sample=sample,
        types=types,
        unusable=unusable,
        with_points=decimals,
        connection=connection,
        relation=relation,
    )


def parquet_dtypes(path: Path) -> dict[str, np.dtype[Any]] | None:
    """Return the NumPy type of each column by its name, or None if the file is not Parquet or cannot be read."""
    import duckdb

    try:
        with duckdb.connect() as connection:
            columns = connection.read_parquet(glob.escape(str(path.resolve()))).limit(0).fetchnumpy()
    except duckdb.Error:
        return None
    return {name: column.dtype for name, column in columns.items()}


def _time_zones(connection: "DuckDBPyConnection", file: str) -> dict[int, str]:
    """Return the time zone of each column. Parquet stores UTC, and its writers note the zone in an Arrow schema."""
    import nanoarrow

    noted = connection.execute(f"SELECT value FROM parquet_kv_metadata({file}) WHERE key = 'ARROW:schema'").fetchone()
    if noted is None:
        return {}
    fields = nanoarrow.ArrayStream.from_readable(base64.b64decode(noted[0])).schema.fields
    return {position: field.timezone for position, field in enumerate(fields) if field.type == nanoarrow.Type.TIMESTAMP}


def _in_its_zone(column: str, zone: str | None) -> str:
    """Return SQL for the local time, whose day is the one that a frame of this file shows."""
    if not zone:
        return column
    if re.fullmatch(r"[+-][0-9]{2}:[0-9]{2}", zone):
        return f"({column}::TIMESTAMP {zone[0]} INTERVAL '{zone[1:]}:00')"
    return f"timezone({sql_text(zone)}, {column})"

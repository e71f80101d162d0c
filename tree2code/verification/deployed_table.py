"""Checking that the columns of a user's database table have the names and the types that the view needs."""

import re
from collections.abc import Iterator

import numpy as np

from tree2code.backends.sql.dialects import dialect_named
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.names import Names, folded
from tree2code.engines.databases.servers import Server
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.tables.cells.float32 import LARGEST_EXACT_INTEGER

_LARGEST_FLOAT32 = 1e38  # roughly, and on the safe side


class TableSchema:
    """The declared type of each column of a table, in lower case. A table that does not exist has no columns."""

    def __init__(self, server: Server, table: tuple[str, ...]) -> None:
        self.dialect_name = server.dialect
        self.types = _fetch_types(server, table)

    def type_of(self, column: str) -> str | None:
        """Return a column's type, or None if there is no such column. Only PostgreSQL heeds the case of its name."""
        if column in self.types or self.dialect_name == "postgresql":
            return self.types.get(column)
        return {folded(name): sql_type for name, sql_type in self.types.items()}.get(folded(column))

    def is_float32(self, column: str) -> bool:
        """Return whether a column holds 32-bit floats. SQLite's REAL has 64 bits."""
        return self.dialect_name != "sqlite" and (self.type_of(column) or "").startswith(("real", "float"))


def _fetch_types(server: Server, table: tuple[str, ...]) -> dict[str, str]:
    dialect = dialect_named(server.dialect)
    table_name = dialect.name(*table)
    if server.dialect == "postgresql":
        query = (
            "SELECT attname, format_type(atttypid, NULL) FROM pg_attribute "
            f"WHERE attrelid = to_regclass({dialect.text(table_name)}) AND attnum > 0 AND NOT attisdropped"
        )
    elif server.dialect == "sqlite":
        query = f"SELECT name, type FROM pragma_table_info({dialect.text(table[-1])})"
    else:
        query = f"DESCRIBE {table_name}"
    try:
        names, sql_types, *_ = server.query(query).values()
    except Tree2CodeError:  # there is no such table
        return {}
    return {str(name): str(sql_type).lower() for name, sql_type in zip(names, sql_types, strict=True)}


def find_schema_problems(model: Model, names: Names, schema: TableSchema) -> Iterator[str]:
    """Yield a message for each column that the view would not find, would misread, or would hide with an output."""
    for index in model.used_features:
        if problem := _input_problem(model, index, names.inputs[index], schema):
            yield problem
    if not names.key and not dialect_named(schema.dialect_name).allows_twin_columns:
        for output in names.outputs:
            if schema.type_of(output) is not None:
                yield f"the column {output!r} has the name of an output. Compile with --prefix or --key."


def _input_problem(model: Model, feature_index: int, column: str, schema: TableSchema) -> str | None:
    kind = model.features[feature_index].kind
    sql_type = schema.type_of(column)
    if sql_type is None:
        has_lower_case = column.lower() in schema.types
        remedy = "Compile with --case lower." if has_lower_case else "Add it, or rename the one that is meant."
        return f"there is no column {column!r}. {remedy}"
    if kind == "number" and schema.is_float32(column):
        value = _misplaced_in_float32(model, feature_index, dialect_named(schema.dialect_name))
        if value is not None:
            return f"{column!r} has 32 bits, which put {value} across a threshold. Make it a double."
    if schema.dialect_name == "mysql" and re.search(r"binary|blob|^json", sql_type.partition("(")[0]):
        return f"{column!r} is of type {sql_type}, which the view cannot tell from numbers. Make it text or a number."

    holds_times = sql_type.startswith(("date", "time"))
    holds_text = not sql_type or "char" in sql_type or "text" in sql_type  # a column of SQLite may have no type
    fits = (holds_times or holds_text) if kind == "date" else not holds_times
    if not fits:
        return f"{column!r} is of type {sql_type}, and the model takes it as a {kind}. Change its type."
    return None


def _misplaced_in_float32(model: Model, feature_index: int, dialect: Dialect) -> str | None:
    """Return a number that crosses one of the feature's thresholds when it is stored in 32 bits, if there is one.

    4.4 is stored as 4.400000095367432, and so fails `x <= 4.4`. For a feature with `float32_as_written` the view
    restores such a number, but only if the engine prints enough of its digits.
    """
    feature = model.features[feature_index]
    thresholds = np.unique(np.concatenate([tree.threshold[tree.feature == feature_index] for tree in model.every_tree]))
    for threshold in thresholds[np.abs(thresholds) < _LARGEST_FLOAT32].tolist():
        stored = np.float32(threshold)
        written = float(str(stored))
        printed = float(f"{written:.{dialect.cells.float32_digits}g}")
        is_restored = feature.float32_as_written and abs(written) < LARGEST_EXACT_INTEGER and printed == written
        if not is_restored and (written <= threshold) != (float(stored) <= threshold):
            return str(stored)
    return None

"""Writing rows into a query as literals, so that it runs without a table or the right to create one.

Engines accept one of three forms, which `Dialect.rows` names:

    values      (SELECT * FROM (VALUES (1.5, 'a'), (2.5, 'b')) AS literal (x, job))
    union       (SELECT * FROM (SELECT 1.5 AS x, 'a' AS job UNION ALL SELECT 2.5, 'b') AS part_0)
    function    values('x Nullable(Float64), job Nullable(String)', (1.5, 'a'), (2.5, 'b'))
"""

from collections.abc import Iterable, Sequence
from datetime import date
from math import isnan
from typing import Any

import numpy as np

from tree2code.analysis.user_values import user_values
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.names import Names
from tree2code.engines.databases.in_memory import QueryColumns
from tree2code.ir import Bools, Floats, Model
from tree2code.ir.features import Kind
from tree2code.ir.values import date_to_days

# The dates that every engine can hold. ClickHouse's are the fewest.
_FIRST_STORABLE_DAY = date_to_days(date(1900, 1, 1))
_LAST_STORABLE_DAY = date_to_days(date(2299, 12, 31))
_ROWS_PER_UNION = 400  # SQLite allows at most 500


def input_columns(model: Model, names: Names, rows: Floats, feature_indices: Iterable[int]) -> QueryColumns:
    """Return some features of encoded rows as the columns that a user's table would have."""
    columns = {}
    for index in feature_indices:
        feature = model.features[index]
        columns[names.inputs[index]] = (feature.kind, user_values(feature, rows[:, index]))
    return columns


def storable_rows(model: Model, dialect: Dialect, rows: Floats) -> Bools:
    """Return which encoded rows the engine can store: those without a far-off date, or an infinity that it lacks."""
    is_storable = np.ones(len(rows), bool)
    for index in model.used_features:
        values = rows[:, index]
        if model.features[index].kind == "date":
            is_storable &= ~((values < _FIRST_STORABLE_DAY) | (values > _LAST_STORABLE_DAY))
        elif not dialect.has_infinity:
            is_storable &= ~np.isinf(values)
    return is_storable


def literal_table(dialect: Dialect, columns: QueryColumns) -> str:
    """Return SQL for a table with these columns. The caller must give it an alias."""
    names = [dialect.name(name) for name in columns]
    sql_types = [_sql_type(dialect, kind) for kind, _ in columns.values()]
    literals = [
        [_literal(dialect, value, sql_type) for value in values]
        for (_, values), sql_type in zip(columns.values(), sql_types, strict=True)
    ]
    rows = list(zip(*literals, strict=True))
    if dialect.rows == "union":
        return _union_table(names, rows)
    tuples = ",\n".join(f"({', '.join(row)})" for row in rows)
    if dialect.rows == "function":
        structure = ", ".join(f"{name} {sql_type}" for name, sql_type in zip(names, sql_types, strict=True))
        return f"values({dialect.text(structure)},\n{tuples})"
    # Without the fence, a single row would be folded into constants, and a CASE would fail in arms that it never takes.
    return f"(SELECT * FROM (VALUES\n{tuples}) AS literal ({', '.join(names)}) {dialect.fence})"


def _union_table(names: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    parts = []
    for start in range(0, len(rows), _ROWS_PER_UNION):
        first_row, *other_rows = rows[start : start + _ROWS_PER_UNION]
        named_row = [f"{literal} AS {name}" for literal, name in zip(first_row, names, strict=True)]
        union = "\nUNION ALL ".join(f"SELECT {', '.join(row)}" for row in (named_row, *other_rows))
        parts.append(f"SELECT * FROM ({union}) AS part_{start}")
    return "(" + "\nUNION ALL ".join(parts) + ")"


def _sql_type(dialect: Dialect, kind: Kind) -> str:
    double_type, text_type, date_type = dialect.types
    return {"number": double_type, "code": double_type, "category": text_type, "date": date_type}[kind]


def _literal(dialect: Dialect, value: Any, sql_type: str) -> str:
    """Return SQL for one value. NULL, NaN and a date need a cast, unless the table function declares the types."""
    needs_cast = dialect.rows != "function"
    is_nan = isinstance(value, float) and isnan(value)
    if value is None or (is_nan and not dialect.has_infinity):  # an engine without infinities has no NaN either
        return f"CAST(NULL AS {sql_type})" if needs_cast else "NULL"
    if is_nan and sql_type == "REAL":  # SQLite stores NaN as NULL
        return "NULL"
    if is_nan:
        return f"CAST('NaN' AS {sql_type})" if needs_cast else "nan"
    if isinstance(value, date):
        return f"CAST('{value}' AS {sql_type})" if needs_cast else f"'{value}'"
    return dialect.label(value)

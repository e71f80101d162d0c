"""Rows written into a query, so that it runs on any engine without a table or the right to make one."""

from collections.abc import Iterable
from datetime import date
from typing import Any

import numpy as np

from tree2code.analysis.user_values import user_values
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.names import Names
from tree2code.engines.databases.in_memory import Cells
from tree2code.ir import Bools, Floats, Model
from tree2code.ir.values import days_of

_DAYS_ALL_HOLD = days_of(date(1900, 1, 1)), days_of(date(2299, 12, 31))  # ClickHouse's are the fewest
_TERMS_PER_UNION = 400


def input_cells(model: Model, names: Names, rows: Floats, inputs: Iterable[int]) -> Cells:
    return {names.inputs[at]: (model.features[at].kind, user_values(model.features[at], rows[:, at])) for at in inputs}


def can_hold(model: Model, dialect: Dialect, rows: Floats) -> Bools:
    held = np.ones(len(rows), bool)
    for at in model.used_features:
        if model.features[at].kind == "date":
            held &= ~((rows[:, at] < _DAYS_ALL_HOLD[0]) | (rows[:, at] > _DAYS_ALL_HOLD[1]))
        elif not dialect.has_infinity:
            held &= ~np.isinf(rows[:, at])
    return held


def literal_table(dialect: Dialect, cells: Cells) -> str:
    """SQL for a table of the cells, which needs an alias."""
    names = [dialect.name(name) for name in cells]
    types = [dialect.types[{"category": 1, "date": 2}.get(kind, 0)] for kind, _ in cells.values()]
    columns = [
        [_literal(dialect, value, kind) for value in values]
        for (_, values), kind in zip(cells.values(), types, strict=True)
    ]
    rows = [list(row) for row in zip(*columns, strict=True)]
    if dialect.rows == "function":
        structure = dialect.text(", ".join(map(" ".join, zip(names, types, strict=True))))
        return f"values({structure},\n" + ",\n".join(f"({', '.join(row)})" for row in rows) + ")"
    if dialect.rows == "values":  # unfenced, a single row would become constants, and untaken arms would fail
        listed = ",\n".join(f"({', '.join(row)})" for row in rows)
        return f"(SELECT * FROM (VALUES\n{listed}) AS literal ({', '.join(names)}) {dialect.fence})"
    unions = []
    for start in range(0, len(rows), _TERMS_PER_UNION):
        first, *rest = rows[start : start + _TERMS_PER_UNION]
        selects = [", ".join(map(" AS ".join, zip(first, names, strict=True))), *map(", ".join, rest)]
        unions.append("SELECT * FROM (SELECT " + "\nUNION ALL SELECT ".join(selects) + f") AS part_{start}")
    return "(" + "\nUNION ALL ".join(unions) + ")"


def _literal(dialect: Dialect, value: Any, kind: str) -> str:
    typed = dialect.rows != "function"  # else the columns' types are given apart
    if value is None or (value != value and not dialect.has_infinity):
        return f"CAST(NULL AS {kind})" if typed else "NULL"
    if value != value or isinstance(value, date):
        return (
            f"CAST('{'NaN' if value != value else value}' AS {kind})"
            if typed and kind != "REAL"
            else _bare(value, dialect)
        )
    return dialect.label(value)


def _bare(value: Any, dialect: Dialect) -> str:
    return f"'{value}'" if value == value else "nan" if dialect.rows == "function" else "NULL"

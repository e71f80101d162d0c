"""Checks the view that a database really has, on its table's real rows, and the table's column types."""

import re
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from tree2code.backends import Options
from tree2code.backends.options import CASES
from tree2code.backends.sql.dialects import dialect_named
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.names import Names, folded, names_for
from tree2code.engines.databases.servers import Server, connect
from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Model
from tree2code.progress import progress
from tree2code.tables.encoding import encode_column
from tree2code.tables.frames import as_column
from tree2code.verification.comparison import compare, reference_answers
from tree2code.verification.report import Outcome, Report
from tree2code.verification.runners.sql import answers_from
from tree2code.verification.training_range import RangeCheck
from tree2code.verification.trial import keep_score


def check_database(model: Model, options: Options, url: str, report: Report, check_view: bool) -> None:
    """Adds to the report. Without `check_view`, a table that is not there is no finding."""
    with closing(connect(url)) as server:
        dialect = dialect_named(server.dialect)
        names = names_for(model, options, dialect)
        types = _column_types(server, names)
        faults = list(_faults(model, server, names, types)) if types else []
        if check_view:
            outcome = Outcome(f"view {'.'.join(names.view)}", server.engine)
            report.outcomes.append(outcome)
            ranges = RangeCheck(model)
            try:
                _compare_view(model, server, names, types, outcome, ranges)
            except Tree2CodeError as error:
                outcome.failure = str(error)
            faults += ranges.faults(names.inputs)
        report.findings += [f"In {dialect.name(*names.table)}, {fault}" for fault in faults]


def has_column(server: Server, model: Model, options: Options, column: str) -> bool:
    types = _column_types(server, names_for(model, replace(options, prefix="_"), dialect_named(server.dialect)))
    return _type_of(CASES[options.case](column), types, server) is not None


def _column_types(server: Server, names: Names) -> dict[str, str]:
    dialect = dialect_named(server.dialect)
    table = dialect.name(*names.table)
    query = {
        "postgresql": "SELECT attname, format_type(atttypid, NULL) FROM pg_attribute "
        f"WHERE attrelid = to_regclass({dialect.text(table)}) AND attnum > 0 AND NOT attisdropped",
        "sqlite": f"SELECT name, type FROM pragma_table_info({dialect.text(names.table[-1])})",
    }.get(server.dialect, f"DESCRIBE {table}")
    try:
        columns, types, *_ = server.query(query).values()
    except Tree2CodeError:  # there is no such table
        return {}
    return {str(name): str(kind).lower() for name, kind in zip(columns, types, strict=True)}


def _type_of(name: str, types: dict[str, str], server: Server) -> str | None:
    ignoring_case = {} if server.dialect == "postgresql" else {folded(each): kind for each, kind in types.items()}
    return types.get(name, ignoring_case.get(folded(name)))


def _is_float32(kind: str, server: Server) -> bool:
    return server.dialect != "sqlite" and bool(re.match(r"real|float", kind))


def _faults(model: Model, server: Server, names: Names, types: dict[str, str]) -> Iterator[str]:
    dialect = dialect_named(server.dialect)
    for at in model.used_features:
        name, feature = names.inputs[at], model.features[at]
        kind = _type_of(name, types, server)
        is_temporal = bool(re.match(r"date|time", kind or ""))
        if kind is None:
            remedy = (
                "Compile with --case lower." if name.lower() in types else "Add it, or rename the one that is meant."
            )
            yield f"there is no column {name!r}. {remedy}"
        elif _is_float32(kind, server) and (value := _misplaced_in_float32(model, at, dialect)):
            yield f"{name!r} has 32 bits, which put {value} across a threshold. Make it a double."
        elif server.dialect == "mysql" and re.search(r"binary|blob|^json", kind.partition("(")[0]):
            yield f"{name!r} is of type {kind}, which the view cannot tell from numbers. Make it text or a number."
        elif is_temporal != (feature.kind == "date") and (is_temporal or not re.search(r"char|text|^$", kind)):
            yield f"{name!r} is of type {kind}, and the model takes it as a {feature.kind}. Change its type."
    for name in names.outputs if not names.key and not dialect.allows_twin_columns else ():
        if _type_of(name, types, server) is not None:
            yield f"the column {name!r} has the name of an output. Compile with --prefix or --key."


def _misplaced_in_float32(model: Model, at: int, dialect: Dialect) -> str | None:
    """A number that changes sides of one of the input's thresholds when it is stored in 32 bits."""
    feature = model.features[at]
    if feature.kind != "number":
        return None
    thresholds = np.unique(np.concatenate([tree.threshold[tree.feature == at] for tree in model.every_tree]))
    for threshold in thresholds[np.abs(thresholds) < 1e38].tolist():
        stored = np.float32(threshold)
        written = float(str(stored))
        is_short = abs(written) < 2**24 and float(f"{written:.{dialect.cells.float32_digits}g}") == written
        is_restored = feature.float32_as_written and is_short
        if not is_restored and (written <= threshold) != (float(stored) <= threshold):
            return str(stored)
    return None


def _compare_view(
    model: Model, server: Server, names: Names, types: dict[str, str], outcome: Outcome, ranges: RangeCheck
) -> None:
    dialect = dialect_named(server.dialect)
    source = f"{dialect.name(*names.view)} AS v"
    if names.key:
        matches = " AND ".join(f"v.{dialect.name(key)} = t.{dialect.name(key)}" for key in names.key)
        source += f" JOIN {dialect.name(*names.table)} AS t ON {matches}"
    cells, narrow = [], set()
    for at in model.used_features:
        cell = f"{'t' if names.key else 'v'}.{dialect.name(names.inputs[at])}"
        kind = _type_of(names.inputs[at], types, server) or ""
        # Drivers shorten a 32-bit float, and keep the padding of CHAR(n), where the engine does neither.
        if _is_float32(kind, server):
            cell = f"CAST({cell} AS {dialect.types[0]})"
            narrow.add(at)
        elif kind == "character":
            cell = f"CAST({cell} AS {dialect.types[1]})"
        cells.append(cell)
    selected = [*cells, *(f"v.{dialect.name(output)}" for output in names.outputs)]
    query = f"SELECT {', '.join(f'{each} AS c{at}' for at, each in enumerate(selected))} FROM {source}"
    for batch in progress(server.batches(query), "Checking the view"):
        columns = list(batch.values())
        rows: Floats = np.full((len(columns[-1]), len(model.features)), np.nan)
        for at, column in zip(model.used_features, columns, strict=False):
            values = column.astype(np.float32) if at in narrow else column.tolist()
            rows[:, at] = encode_column(model.features[at], as_column(values))
        ranges.add(rows)
        if len(rows):
            got = answers_from(model, names, dict(zip(names.outputs, columns[len(cells) :], strict=True)))
            comparisons = list(compare(model, reference_answers(model, rows), got))
            keep_score(model, outcome, rows, comparisons, lambda _: ("A row of the table", None))

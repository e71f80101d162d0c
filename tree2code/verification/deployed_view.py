"""Checking the view that is deployed in a user's database, on the real rows of its table.

One query fetches each row's inputs beside the view's outputs. The model scores those inputs in Python, and the two
answers are compared. This finds a view that is stale or was edited, and an engine that reads a column differently.
"""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.backends import Options
from tree2code.backends.options import CASES
from tree2code.backends.sql.dialects import dialect_named
from tree2code.backends.sql.names import Names, names_for
from tree2code.engines.databases.servers import Server, connect
from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Model
from tree2code.progress import progress
from tree2code.tables.encoding import encode_column
from tree2code.tables.frames import as_column
from tree2code.verification.comparison import compare, reference_answers
from tree2code.verification.deployed_table import TableSchema, find_schema_problems
from tree2code.verification.report import Report, RunnerResult
from tree2code.verification.runners.sql import answers_from
from tree2code.verification.training_range import RangeCheck
from tree2code.verification.trial import record_comparisons


def check_database(model: Model, options: Options, url: str, report: Report, check_view: bool) -> None:
    """Check the table's column types and, with `check_view`, the deployed view. Add the results to the report.

    Without `check_view`, a table that does not exist is no finding.
    """
    with closing(connect(url)) as server:
        dialect = dialect_named(server.dialect)
        names = names_for(model, options, dialect)
        schema = TableSchema(server, names.table)
        problems = list(find_schema_problems(model, names, schema)) if schema.types else []
        if check_view:
            outcome = RunnerResult(f"view {'.'.join(names.view)}", server.engine)
            report.outcomes.append(outcome)
            range_check = RangeCheck(model)
            try:
                _compare_view(model, server, names, schema, outcome, range_check)
            except Tree2CodeError as error:
                outcome.failure = str(error)
            problems += range_check.problems(names.inputs)
        report.findings += [f"In {dialect.name(*names.table)}, {problem}" for problem in problems]


def has_column(server: Server, model: Model, options: Options, column: str) -> bool:
    """Return whether the table that the model's SQL reads has this column."""
    # Only the table's name is needed. The prefix keeps the outputs' names from clashing with anything.
    names = names_for(model, replace(options, prefix="_"), dialect_named(server.dialect))
    return TableSchema(server, names.table).type_of(CASES[options.case](column)) is not None


def _compare_view(
    model: Model, server: Server, names: Names, schema: TableSchema, outcome: RunnerResult, range_check: RangeCheck
) -> None:
    """Compare the view's outputs with the model's on every row, and count the rows in `outcome` and `range_check`."""
    n_inputs = len(model.used_features)
    float32_features = {index for index in model.used_features if schema.is_float32(names.inputs[index])}
    for batch in progress(server.batches(_inputs_and_outputs_query(model, names, schema)), "Checking the view"):
        columns = list(batch.values())
        rows = _encode_inputs(model, columns[:n_inputs], len(columns[-1]), float32_features)
        range_check.add(rows)
        if len(rows):
            view_answers = answers_from(model, names, dict(zip(names.outputs, columns[n_inputs:], strict=True)))
            comparisons = list(compare(model, reference_answers(model, rows), view_answers))
            record_comparisons(model, outcome, rows, comparisons, lambda _: ("A row of the table", None))


def _inputs_and_outputs_query(model: Model, names: Names, schema: TableSchema) -> str:
    """Return a query for the inputs in use, and then the view's outputs."""
    dialect = dialect_named(schema.dialect_name)
    double_type, text_type, _ = dialect.types
    source = f"{dialect.name(*names.view)} AS v"
    input_alias = "v"
    if names.key:  # the view then has only the key and the outputs, so the inputs come from the table
        same_key = " AND ".join(f"v.{dialect.name(key)} = t.{dialect.name(key)}" for key in names.key)
        source += f" JOIN {dialect.name(*names.table)} AS t ON {same_key}"
        input_alias = "t"

    selected = []
    for index in model.used_features:
        column = names.inputs[index]
        expression = f"{input_alias}.{dialect.name(column)}"
        # Drivers shorten a 32-bit float, and keep the padding of CHAR(n), where the engine does neither.
        if schema.is_float32(column):
            expression = f"CAST({expression} AS {double_type})"
        elif schema.type_of(column) == "character":
            expression = f"CAST({expression} AS {text_type})"
        selected.append(expression)
    selected += [f"v.{dialect.name(output)}" for output in names.outputs]
    aliased = ", ".join(f"{expression} AS c{position}" for position, expression in enumerate(selected))
    return f"SELECT {aliased} FROM {source}"


def _encode_inputs(model: Model, columns: Sequence[NDArray[Any]], n_rows: int, float32_features: set[int]) -> Floats:
    """Return the encoded rows, given a fetched column for each input in use. The other inputs are NaN."""
    rows = np.full((n_rows, len(model.features)), np.nan)
    for index, column in zip(model.used_features, columns, strict=True):
        values = column.astype(np.float32) if index in float32_features else column.tolist()
        rows[:, index] = encode_column(model.features[index], as_column(values))
    return rows

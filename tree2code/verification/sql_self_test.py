"""Writing a read-only query with which a user can verify a model's SQL on an engine that we cannot reach.

The query holds probe rows as literals, each with the answers that the model gives. It scores them with the generated
SQL, and returns those whose answers differ. In outline:

    SELECT * FROM (<the scoring query, over the literal rows>)
    WHERE NOT (prediction = expected_prediction AND rule_id = expected_rule_id)

So an empty result means that the SQL is right on that engine.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil
from typing import NamedTuple

import numpy as np

from tree2code.analysis.probes import Prober
from tree2code.analysis.text_probes import TextProber, TextRows
from tree2code.backends import Options
from tree2code.backends.rendering import render, summary
from tree2code.backends.sql import files
from tree2code.backends.sql.building import QueryBuilder
from tree2code.backends.sql.column_fit import TEXT_KINDS
from tree2code.backends.sql.dbt import dbt_node
from tree2code.backends.sql.deciding import RANKED_OUTPUTS
from tree2code.backends.sql.dialects import dialect_named
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.names import Names, names_for
from tree2code.backends.sql.output_types import output_type
from tree2code.backends.sql.script import LONG_SCRIPT, script_options, unindented
from tree2code.engines.databases.in_memory import QueryColumns
from tree2code.ir import Bools, Floats, Model
from tree2code.ir.outputs import output_names
from tree2code.tables.scoring.output_columns import ScoredRows
from tree2code.verification.absent_engines import self_test_name
from tree2code.verification.comparison import ULPS_AFTER_EXP
from tree2code.verification.decision_cases import rows_beside_edges
from tree2code.verification.runners.sql_rows import input_columns, literal_table, storable_rows, with_types
from tree2code.verification.runners.stored_values import StoredValues

_MOST_CELLS = 25_000  # about 600 kB of SQL, which keeps a query under the warehouses' 1 MB
_BYTES_PER_CELL = 36  # on the safe side
_FEWEST_ROWS = 10  # however many columns they have
_LONGEST_NAME = 63  # bytes, which every engine can hold
_ROWS_PER_TEXT_ROW = 5
_LONGEST_QUERY_TO_COPY = 100_000  # characters


class _TestQuery(NamedTuple):
    """One copy of the scoring query, over rows that also hold their expected answers."""

    query: str
    agreements: list[str]  # for each output, SQL that tests whether it is as expected


class _ProbeSample(NamedTuple):
    """The rows that a self-test is made from."""

    rows: Floats  # encoded, and on both sides of the splits
    n_derived: int  # the number of such rows, of which `rows` may be a sample
    text_rows: TextRows | None  # rows that are written as people write them


def self_test_files(model: Model, options: Options, dialects: Sequence[str]) -> dict[str, str]:
    """Return the self-test for each of some of the options' dialects, by file name."""
    dbt_models = files(model, options) if options.form == "dbt" else {}
    tests = {}
    for name in dialects:
        test = _write_self_test(model, options, dialect_named(name))
        if dbt_models:
            node = dbt_node(model, options, name)
            test = node.test_text(test, dbt_models[node.model_file])
        tests[self_test_name(model, options, name)] = test
    return tests


def _write_self_test(model: Model, options: Options, dialect: Dialect) -> str:
    names = _test_names(model, options, dialect)
    query_size = len(_query_text(model, dialect, names, "t"))
    most_cells = _MOST_CELLS
    if dialect.limits.script_bytes:
        most_cells = min(most_cells, (dialect.limits.script_bytes - query_size) // _BYTES_PER_CELL)
    most_rows = max(_FEWEST_ROWS, most_cells // (len(model.used_features) + 2 * len(names.outputs)))
    stored = StoredValues(model, names.columns)
    sample = _sample_probes(model, dialect, names, most_rows)
    rows = stored.nearest(sample.rows)
    parts = [_test_query(model, dialect, names, rows, input_columns(model, names, rows, model.used_features))]

    # A column has one type, so rows of text need a copy of the query to themselves.
    n_text_rows = 0
    reads_text = not names.columns or any(column.kind in TEXT_KINDS for column in names.columns.values())
    if sample.text_rows and reads_text and query_size <= _LONGEST_QUERY_TO_COPY:
        storable = np.flatnonzero(storable_rows(model, dialect, names, sample.text_rows.rows))
        chosen = np.random.default_rng(0).permutation(storable)[: most_rows // _ROWS_PER_TEXT_ROW]
        n_text_rows = len(chosen)
        if n_text_rows:
            rows = stored.nearest(sample.text_rows.rows[chosen])
            texts = {index: cells[chosen] for index, cells in sample.text_rows.cells.items()}
            parts.append(_test_query(model, dialect, names, rows, input_columns(model, names, rows, texts, texts)))

    expected_outputs = [f"expected_{output}" for output in names.outputs]
    return render(
        "verification/self_test.sql.j2",
        summary=summary(model),
        dialect=dialect,
        parts=parts,
        inputs=[dialect.name(names.inputs[index]) for index in model.used_features],
        answers=[dialect.name(output) for output in (*expected_outputs, *names.outputs)],
        is_long=options.form != "dbt" and sum(len(part.query) for part in parts) > LONG_SCRIPT,
        rows=len(sample.rows),
        derived=sample.n_derived,
        spelled=n_text_rows,
    )


def _test_names(model: Model, options: Options, dialect: Dialect) -> Names:
    """Return the names of a query with the model's usual outputs, and any others that the script has.

    An ensemble's decision and reasons make it far longer, so it has those only if the script does.
    """
    in_script = output_names(model, script_options(model, options).outputs)
    usual = [name for name in output_names(model) if model.is_single_tree or name not in RANKED_OUTPUTS]
    outputs = tuple(name for name in (*usual, *in_script) if name != "model_id")
    names = names_for(model, replace(options, key=(), outputs=outputs, prefix="tree2code_"), dialect)
    fitting = [
        name if len(f"expected_{name}".encode()) <= _LONGEST_NAME else f"tree2code_{position}"
        for position, name in enumerate(names.outputs, 1)
    ]
    return replace(names, outputs=tuple(fitting))


def _sample_probes(model: Model, dialect: Dialect, names: Names, most_rows: int) -> _ProbeSample:
    """Return a seeded sample of the probes. The trees share `most_rows`, and so do a policy's trees."""
    rng = np.random.default_rng(0)
    text_prober = TextProber(model)
    samples = []
    n_derived = 0
    probed_models = [model]
    if model.decisions:
        probed_models.append(Model(model.features, trees=model.decisions.trees, base=(0.0,)))
    for probed_model in probed_models:
        prober = Prober(probed_model)
        most_per_tree = ceil(most_rows / len(probed_model.trees))
        for tree_index, tree in enumerate(probed_model.trees):
            batches = list(prober.at_splits(tree_index))
            for probes in batches:
                text_prober.add(probes.rows, probes.nodes, tree.feature)
            rows = np.concatenate([probes.rows for probes in batches])
            rows = rows[storable_rows(model, dialect, names, rows)]
            samples.append(rows if len(rows) <= most_per_tree else rng.permutation(rows)[:most_per_tree])
            n_derived += len(rows)
    if not model.is_single_tree and (model.decisions or model.curve):
        rows = rows_beside_edges(model, np.concatenate(samples))
        samples.append(rows)
        n_derived += len(rows)
    return _ProbeSample(np.concatenate(samples), n_derived, text_prober.text_rows())


def _test_query(model: Model, dialect: Dialect, names: Names, rows: Floats, inputs: QueryColumns) -> _TestQuery:
    """Return the scoring query over some rows. `rows` has them encoded, and `inputs` as the query is to read them."""
    if dialect.cells.ignores_trailing_spaces:
        is_kept = ~_trailing_space_matters(model, names, inputs, len(rows))
        rows = rows[is_kept]
        inputs = {name: (kind, values[is_kept]) for name, (kind, values) in inputs.items()}

    columns = dict(inputs)
    agreements = []
    scored = ScoredRows(model, rows)
    for column, output in zip(names.outputs, names.chosen, strict=True):
        agreements.append(_agreement_sql(model, dialect, output, column))
        values, value_type = scored.column(output), output_type(model, output)
        if value_type == "boolean":
            values = values.astype(int)
        columns[f"expected_{column}"] = ("category" if value_type == "text" else "number", values.astype(object))
    table = with_types(dialect, names, columns, literal_table(dialect, columns))
    return _TestQuery(_query_text(model, dialect, names, table, tuple(columns)), agreements)


def _query_text(model: Model, dialect: Dialect, names: Names, table: str, columns: tuple[str, ...] = ()) -> str:
    """Return the scoring query on a table, which returns these of its columns."""
    query = QueryBuilder(model, dialect, names).whole()
    text = replace(query, names=replace(names, returned=columns)).text(table)
    return unindented(text, names) if len(text) > _LONGEST_QUERY_TO_COPY else text


def _agreement_sql(model: Model, dialect: Dialect, output: str, column: str) -> str:
    """Return SQL that tests whether an output, which the query gives as `column`, is as expected."""
    actual, expected = dialect.name(column), dialect.name(f"expected_{column}")
    value_type = output_type(model, output)
    both_null = f"({actual} IS NULL AND {expected} IS NULL)"
    if value_type == "text":
        return f"({dialect.cells.text.format(x=actual)} = {dialect.cells.text.format(x=expected)} OR {both_null})"
    if output == "override_id":
        return f"({actual} = {expected} OR {both_null})"
    if value_type == "boolean":  # the expected column holds 1 and 0
        _, true = dialect.booleans
        return f"CASE WHEN {actual} = {true} THEN 1 ELSE 0 END = {expected}"
    is_linked = output in model.probability_columns if model.classes else output == "prediction"
    if model.uses_exp and is_linked:
        tolerance = dialect.double(ULPS_AFTER_EXP * float(np.finfo(np.float64).eps))
        scale = "1" if model.classes else f"abs({expected})"
        return f"abs({actual} - {expected}) <= {tolerance} * {scale}"
    return f"{actual} = {expected}"


def _trailing_space_matters(model: Model, names: Names, inputs: QueryColumns, n_rows: int) -> Bools:
    """Return which rows have a text that ends in a space, in an input whose categories match exactly."""
    matters = np.zeros(n_rows, bool)
    for index in model.used_features:
        if not model.features[index].reading.trims:
            _, texts = inputs[names.inputs[index]]
            matters |= [text is not None and text.endswith(" ") for text in texts]
    return matters

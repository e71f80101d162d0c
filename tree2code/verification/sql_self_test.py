"""A read-only query that checks a model's SQL on an engine which we cannot reach."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tree2code.analysis.probes import Prober
from tree2code.analysis.text_probes import TextProber, TextRows
from tree2code.backends import Options, options_from
from tree2code.backends.rendering import render, summary
from tree2code.backends.sql import LONG_SCRIPT, file_name, query
from tree2code.backends.sql.dialects import dialect_named
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.names import Names, names_for
from tree2code.engines.databases.in_memory import Cells
from tree2code.ir import Bools, Floats, Model
from tree2code.verification.comparison import ULPS_AFTER_EXP, reference_answers
from tree2code.verification.runners.sql_rows import can_hold, input_cells, literal_table

_MOST_CELLS = 25_000  # about 600 kB of SQL, which keeps a query under the warehouses' 1 MB
_LONGEST_QUERY_TO_COPY = 100_000  # characters


class _Part(NamedTuple):
    query: str  # scores rows that hold their expected answers too
    agreements: list[str]  # a test for each output


def self_test(model: Model, **options: Any) -> str:
    """A query that holds derived rows and their expected answers, and returns the rows that differ."""
    return next(iter(self_test_files(model, options_from(**options)).values()))


def self_test_files(model: Model, options: Options) -> dict[str, str]:
    return {
        file_name(options, name).removesuffix("sql") + "test.sql": _self_test(model, options, name)
        for name in options.dialects
    }


def _self_test(model: Model, options: Options, dialect_name: str) -> str:
    dialect = dialect_named(dialect_name)
    names = names_for(model, replace(options, key=(), prefix="tree2code_"), dialect)
    most = max(10, _MOST_CELLS // (len(model.used_features) + 2 * len(names.outputs)))
    rows, derived, written = _derived_rows(model, dialect, most)
    parts = [_part(model, dialect, names, rows, input_cells(model, names, rows, model.used_features))]
    # A column has one type, so rows of text need a copy of the query to themselves.
    spelled = 0
    if written and len(query(model, dialect, names, "t")) <= _LONGEST_QUERY_TO_COPY:
        held = np.flatnonzero(can_hold(model, dialect, written.rows))
        held = np.random.default_rng(0).permutation(held)[: most // 5]
        texts: Cells = {names.inputs[at]: ("category", cells[held]) for at, cells in written.cells.items()}
        if spelled := len(held):
            parts.append(_part(model, dialect, names, written.rows[held], texts))
    inputs = [dialect.name(names.inputs[at]) for at in model.used_features]
    return render(
        "verification/self_test.sql.j2",
        summary=summary(model),
        dialect=dialect,
        parts=parts,
        inputs=inputs,
        answers=[dialect.name(prefix + output) for prefix in ("expected_", "") for output in names.outputs],
        is_long=sum(len(part.query) for part in parts) > LONG_SCRIPT,
        rows=len(rows),
        derived=derived,
        spelled=spelled,
    )


def _derived_rows(model: Model, dialect: Dialect, most: int) -> tuple[Floats, int, TextRows | None]:
    """A sample of the rows at the splits, the number of those rows, and rows written as people write them."""
    rng, prober, text_prober = np.random.default_rng(0), Prober(model), TextProber(model)
    share = -(-most // len(model.trees))
    sources = [(prober, at, tree, share) for at, tree in enumerate(model.trees)]
    if model.decider:
        sources.append((Prober(model.decider), 0, model.decider.only_tree, most))
    kept, derived = [], 0
    for source, at, tree, limit in sources:
        batches = list(source.at_splits(at))
        for probes in batches:
            text_prober.add(probes.rows, probes.nodes, tree.feature)
        rows = np.concatenate([probes.rows for probes in batches])
        rows = rows[can_hold(model, dialect, rows)]
        kept.append(rows if len(rows) <= limit else rng.permutation(rows)[:limit])
        derived += len(rows)
    return np.concatenate(kept), derived, text_prober.batch()


def _part(model: Model, dialect: Dialect, names: Names, rows: Floats, inputs: Cells) -> _Part:
    if dialect.ignores_trailing_spaces:
        kept = ~_ends_in_space(model, names, inputs, len(rows))
        rows, inputs = rows[kept], {name: (kind, cells[kept]) for name, (kind, cells) in inputs.items()}
    expected = reference_answers(model, rows)
    answers = [expected.outputs[0] if expected.classes is None else np.array(model.classes, object)[expected.classes]]
    answers += [expected.outputs[at] for at in names.probabilities.values()]
    answers += [] if expected.rule_ids is None else [expected.rule_ids]
    answers += expected.texts.values()

    cells, agreements = dict(inputs), []
    for output, values in zip(names.outputs, answers, strict=True):
        is_text = isinstance(values[0], str | None)
        is_flag = isinstance(values[0], bool)
        cells[f"expected_{output}"] = (
            "category" if is_text else "number",
            (values * 1 if is_flag else values).astype(object),
        )
        got, wanted = dialect.name(output), dialect.name(f"expected_{output}")
        if is_text:
            equal = f"{dialect.cells.text.format(x=got)} = {dialect.cells.text.format(x=wanted)}"
            agreements.append(f"({equal} OR ({got} IS NULL AND {wanted} IS NULL))")
        elif is_flag:
            agreements.append(f"CASE WHEN {got} = {dialect.booleans[1]} THEN 1 ELSE 0 END = {wanted}")
        elif model.link.uses_exp and values.dtype == np.float64:
            size = "1" if model.classes else f"abs({wanted})"
            agreements.append(f"abs({got} - {wanted}) <= {dialect.double(ULPS_AFTER_EXP * 2.0**-52)} * {size}")
        else:
            agreements.append(f"{got} = {wanted}")
    # With its columns listed, the query has no hidden output to look for, which would name the table again.
    body = query(model, dialect, replace(names, key=tuple(cells)), literal_table(dialect, cells)).rstrip()
    return _Part(body, agreements)


def _ends_in_space(model: Model, names: Names, inputs: Cells, count: int) -> Bools:
    """The rows in which a space at the end of a category's text matters to the model."""
    found = np.zeros(count, bool)
    for at in model.used_features:
        if not model.features[at].reading.trims:
            found |= [text is not None and text.endswith(" ") for text in inputs[names.inputs[at]][1]]
    return found

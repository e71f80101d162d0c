"""A read-only query that checks a model's SQL on an engine which we cannot reach."""

from dataclasses import replace
from typing import Any

import numpy as np

from tree2code.backends import Options, options_from
from tree2code.backends.rendering import render, summary
from tree2code.backends.sql import LONG_SCRIPT, file_name, query
from tree2code.backends.sql.dialects import dialect_named
from tree2code.backends.sql.names import names_for
from tree2code.ir import Model
from tree2code.verification.comparison import ULPS_AFTER_EXP, reference_answers
from tree2code.verification.probes import Prober
from tree2code.verification.sql_rows import can_hold, input_cells, literal_table

_MOST_CELLS = 25_000  # about 600 kB of SQL, which keeps a query under the warehouses' 1 MB


def self_test(model: Model, **options: Any) -> str:
    """A query that holds derived rows and their expected answers, and returns the rows that differ."""
    return next(iter(self_test_files(model, options_from(**options)).values()))


def self_test_files(model: Model, options: Options) -> dict[str, str]:
    return {
        file_name(options, name).removesuffix("sql") + "test.sql": _self_test(model, options, name)
        for name in options.dialects
    }


def _self_test(model: Model, options: Options, dialect_name: str) -> str:
    dialect, prober = dialect_named(dialect_name), Prober(model)
    names = names_for(model, replace(options, key=(), prefix="tree2code_"), dialect)
    most = max(10, _MOST_CELLS // (len(model.used_features) + 2 * len(names.outputs)))
    rng, kept, derived = np.random.default_rng(0), [], 0
    for at in range(len(model.trees)):
        rows = np.concatenate([probes.rows for probes in prober.at_splits(at)])
        rows = rows[can_hold(model, dialect, rows)]
        share = -(-most // len(model.trees))
        kept.append(rows if len(rows) <= share else rng.permutation(rows)[:share])
        derived += len(rows)
    for probes in Prober(model.decider).at_splits(0) if model.decider else ():
        kept.append(rng.permutation(probes.rows[can_hold(model, dialect, probes.rows)])[:most])
        derived += len(probes.rows)
    rows = np.concatenate(kept)
    expected = reference_answers(model, rows)
    answers = [expected.outputs[0] if expected.classes is None else np.array(model.classes, object)[expected.classes]]
    answers += [expected.outputs[at] for at in names.probabilities.values()]
    answers += [] if expected.rule_ids is None else [expected.rule_ids]
    answers += expected.texts.values()

    cells, agreements = dict(input_cells(model, names, rows, model.used_features)), []
    for output, values in zip(names.outputs, answers, strict=True):
        is_text = isinstance(values[0], str | None)
        is_flag = isinstance(values[0], bool)
        cells[f"expected_{output}"] = (
            "category" if is_text else "number",
            (values * 1 if is_flag else values).astype(object),
        )
        got, wanted = dialect.name(output), dialect.name(f"expected_{output}")
        if is_text:
            equal = f"{dialect.exact_text.format(x=got)} = {dialect.exact_text.format(x=wanted)}"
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
    return render(
        "sql.self_test.j2",
        summary=summary(model),
        dialect=dialect,
        query=body,
        is_long=len(body) > LONG_SCRIPT,
        agreements=agreements,
        rows=len(rows),
        derived=derived,
    )

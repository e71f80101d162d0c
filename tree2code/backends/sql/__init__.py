"""SQL that gives a table's rows, each with the model's answers."""

import re
from typing import Any

from tree2code.backends.options import Options
from tree2code.backends.rendering import render, summary
from tree2code.backends.sql.dialects import canonical, dialect_named
from tree2code.backends.sql.expression import expression
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.names import Names, names_for
from tree2code.backends.sql.reading import CellReader
from tree2code.backends.sql.scores import (
    by_rule,
    link_steps,
    outcome_answers,
    pick_class,
    rule_answers,
    rule_step,
    sum_steps,
)
from tree2code.backends.sql.steps import Column, Step
from tree2code.backends.sql.trees import TreeWriter
from tree2code.errors import Tree2CodeError, nearest_hint
from tree2code.ir import Model

LONG_SCRIPT = 50_000  # characters
_TABLE_IN_DBT = "\0"  # stands in until users' text has been escaped; nothing else can hold it


def emit(model: Model, options: Options) -> str:
    if not options.dialects:
        raise Tree2CodeError("No SQL dialect was chosen. Name one, such as sqlite.")
    return _script(model, options, options.dialects[0])


def files(model: Model, options: Options) -> dict[str, str]:
    return {file_name(options, name): _script(model, options, name) for name in options.dialects}


def file_name(options: Options, dialect: str) -> str:
    return f"{options.name}.{canonical(dialect)}.sql"


def output_position(names: Names, options: Options) -> int:
    """Which output an expression gives."""
    outputs = [name[len(options.prefix) :].lower() for name in names.outputs]
    if options.output.lower() not in outputs:
        raise Tree2CodeError(f"The model has no output {options.output!r}. {nearest_hint(options.output, outputs)}")
    return outputs.index(options.output.lower())


def table_reference(dialect: Dialect, names: Names) -> str:
    return dialect.name(*(names.table if dialect.views_cross_schemas else names.table[-1:]))


def query(model: Model, dialect: Dialect, names: Names, table: str) -> str:
    """The SELECT over `table`, which is SQL."""
    reader = CellReader.for_query(dialect)
    cells = {at: f"t.{dialect.name(names.inputs[at])}" for at in model.used_features}
    writer = TreeWriter(model, dialect, reader.read_all(model, cells))
    if model.is_single_tree:
        scoring = [rule_step(model, dialect, writer)]
    else:
        _check_limit(dialect, len(model.classes), dialect.max_ensemble_classes, "ensemble classes")
        scoring = [*sum_steps(model, dialect, writer), *link_steps(model, dialect, names)]
    steps = [*reader.steps, *scoring]
    _check_limit(dialect, _most_columns(steps, dialect), dialect.max_columns, "working columns")
    if dialect.apply == "JSON_TABLE":
        _check_limit(dialect, len(steps) + 1, 61, "joined tables")
    return render(
        f"sql/{dialect.layout}.sql.j2",
        dialect=dialect,
        table=table,
        own="t." + (", t.".join(map(dialect.name, names.key)) or "*"),
        keyed=bool(names.key),
        outputs_first=names.table_has_output and not names.key,
        outputs=[dialect.name(name) for name in names.outputs],
        single=model.is_single_tree,
        cells=cells.values(),
        steps=steps,
        scoring=scoring,
        **(_joined if dialect.layout == "joined" else _answers)(model, dialect, names, steps),
    )


def _most_columns(steps: list[Step], dialect: Dialect) -> int:
    """That any one step holds."""
    counts = [0]
    for step in steps:
        keeps = dialect.layout == "carried" or step.keeps_earlier
        counts.append(len(step.columns) + (counts[-1] if keeps else 0))
    return max(counts)


def _script(model: Model, options: Options, dialect_name: str) -> str:
    dialect = dialect_named(dialect_name)
    names = names_for(model, options, dialect)
    if len({isinstance(label, str) for label in model.classes}) > 1:
        raise Tree2CodeError("The classes mix text and numbers, and a SQL column cannot. Use one kind.")
    table = table_reference(dialect, names)
    if options.form == "expression":
        body = expression(model, dialect, names, output_position(names, options))
    else:
        source = _TABLE_IN_DBT if options.form == "dbt" else table
        body = query(model, dialect, names, source if options.form == "select" else dialect.read_only.format(x=source))
    _check_limit(dialect, len(body.encode()), dialect.max_bytes, "bytes of SQL")
    text = render(
        "sql/script.sql.j2",
        summary=summary(model),
        dialect=dialect,
        form=options.form,
        body=body.rstrip(),
        is_long=len(body) > LONG_SCRIPT,
        view=dialect.name(*names.view),
        table=table,
        names=names,
        output=options.output,
        positive=[model.classes[at] for at in [model.positive] if at is not None],
        inputs=[dialect.name(names.inputs[at]) for at in model.used_features],
        reshape=_reshape_postgresql(model, dialect, names, body) if dialect.script == "postgresql" else None,
    )
    return _for_dbt(text, names) if options.form == "dbt" else text


def _check_limit(dialect: Dialect, count: int, limit: int | None, unit: str) -> None:
    if limit and count > limit:
        raise Tree2CodeError(
            f"The model needs {count:,} {unit}, and {dialect.title} allows {limit:,}. "
            "Use a smaller model, or another --dialect."
        )


def _answers(model: Model, dialect: Dialect, names: Names, steps: list[Step]) -> dict[str, Any]:
    if model.is_single_tree:
        rule = steps[-1].columns[0].name
        answers = [by_rule(literals, rule, dialect) for literals in rule_answers(model, dialect, names)]
        answers.append([f"CAST({rule} AS SIGNED)" if dialect.apply == "JSON_TABLE" else rule])
        outcome = steps[-1].columns[-1].name
        answers += [by_rule(literals, outcome, dialect, "outcome") for literals in outcome_answers(model, dialect)]
    else:
        labels = [dialect.label(label) for label in model.classes]
        answers = [[pick_class(model, dialect, labels)]] if labels else []
        answers += [[column.name] for column in steps[-1].columns]
    return {"answers": [Column(dialect.name(name), lines) for name, lines in zip(names.outputs, answers, strict=True)]}


def _joined(model: Model, dialect: Dialect, names: Names, steps: list[Step]) -> dict[str, Any]:
    """The subquery hands over one value: a rule's number, or an ensemble's answers in an array."""
    if model.is_single_tree:
        rules = list(zip(*rule_answers(model, dialect, names), strict=True))
        outcomes = list(zip(*outcome_answers(model, dialect), strict=True))
        return {"rules": rules, "outcomes": outcomes, "n_texts": len(names.texts)}
    labels = [dialect.label(label) for label in model.classes]
    winner = pick_class(model, dialect, [str(at) for at in range(len(labels))]) if labels else None
    return {"labels": labels, "winner": winner}


def _reshape_postgresql(model: Model, dialect: Dialect, names: Names, body: str) -> dict[str, str]:
    """What the script needs to tell whether the view's columns change, which OR REPLACE cannot do."""
    view, table = dialect.text(dialect.name(*names.view)), dialect.text(dialect.name(*names.table))
    label = dialect.label(model.classes[0] if model.classes else 0.0)
    facts = {
        "view": view,
        "table": table,
        "listed": ", ".join(map(dialect.text, (*names.key, *names.outputs))),
        "prediction": dialect.text(names.prediction),
        "example": f"{label}::text" if label.endswith("'") else label,
    }
    tag = "$tree2code$"
    while any(tag in text for text in (body, *facts.values())):
        tag = tag[:-1] + "_$"
    return facts | {"tag": tag}


def _for_dbt(text: str, names: Names) -> str:
    *schema, table = names.table
    reference = f"source({schema[-1]!r}, {table!r})" if schema else f"ref({table!r})"
    escaped = re.sub(r"\{(?=[{%#])", "{{ '{' }}", text).replace(_TABLE_IN_DBT, f"{{{{ {reference} }}}}")
    return "{{ config(materialized='view') }}\n" + escaped

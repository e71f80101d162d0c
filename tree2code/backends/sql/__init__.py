"""A script that creates a view: a table's rows, each with the model's answers."""

from typing import Any

from tree2code.backends.options import Options
from tree2code.backends.rendering import render, summary
from tree2code.backends.sql.dialects import Dialect, dialect_named
from tree2code.backends.sql.inputs import input_steps
from tree2code.backends.sql.names import Names, names_for
from tree2code.backends.sql.scores import link_steps, pick_class, rule_answers, rule_step, sum_steps
from tree2code.backends.sql.steps import Column, Step
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model


def emit(model: Model, options: Options) -> str:
    if not options.dialects:
        raise Tree2CodeError("No SQL dialect was chosen. Name one, such as sqlite.")
    return _script(model, options, dialect_named(options.dialects[0]))


def files(model: Model, options: Options) -> dict[str, str]:
    return {
        file_name(options, name): _script(model, options, dialect_named(name)) for name in options.dialects
    }


def file_name(options: Options, dialect: str) -> str:
    return f"{options.name}.{dialect}.sql"


def _script(model: Model, options: Options, dialect: Dialect) -> str:
    names = names_for(model, options, dialect)
    steps = input_steps(model, dialect)
    if model.is_single_tree:
        steps.append(rule_step(model, dialect))
    else:
        steps += sum_steps(model, dialect) + link_steps(model, dialect, names)
    _check_limits(model, dialect, steps)
    shape, layout = ("carried", _carried) if dialect.carries_columns else ("joined", _joined)
    return render(
        f"sql.{shape}.j2",
        summary=summary(model),
        dialect=dialect,
        view=dialect.name(*names.view),
        table=dialect.name(*(names.table if dialect.views_cross_schemas else names.table[-1:])),
        key=[dialect.name(name) for name in names.key],
        outputs=[dialect.name(name) for name in names.outputs],
        positive=[model.classes[at] for at in [model.positive] if at is not None],
        single=model.is_single_tree,
        **layout(model, dialect, names, steps),
    )


def _check_limits(model: Model, dialect: Dialect, steps: list[Step]) -> None:
    if len({isinstance(label, str) for label in model.classes}) > 1:
        raise Tree2CodeError("The classes mix text and numbers, and a SQL column cannot. Use one kind.")
    for count, limit, unit in (
        (0 if model.is_single_tree else len(model.classes), dialect.max_ensemble_classes, "ensemble classes"),
        (sum(len(step.columns) for step in steps), dialect.max_columns, "working columns"),
    ):
        if limit and count > limit:
            raise Tree2CodeError(
                f"The model needs {count:,} {unit}, and {dialect.title} allows {limit:,}. "
                "Choose another --dialect."
            )


def _carried(model: Model, dialect: Dialect, names: Names, steps: list[Step]) -> dict[str, Any]:
    """The last step names the outputs. Standing first, they win over the table's columns of those names."""
    if model.is_single_tree:
        rule = steps[-1].columns[0].name
        answers = [_lookup(literals, rule) for literals in rule_answers(model, dialect, names)] + [[rule]]
    else:
        labels = [dialect.label(label) for label in model.classes]
        answers = [[pick_class(model, dialect, labels)]] if labels else []
        answers += [[column.name] for column in steps[-1].columns]
    columns = [Column(dialect.name(name), lines) for name, lines in zip(names.outputs, answers, strict=True)]
    return {"steps": [*steps, Step("outputs", columns)]}


def _lookup(literals: list[str], rule: str) -> list[str]:
    last = len(literals)
    lines = [f"  {literal}{',' * (at < last)}  -- rule {at}" for at, literal in enumerate(literals, 1)]
    return ["[", *lines, f"][{rule}]"]


def _joined(model: Model, dialect: Dialect, names: Names, steps: list[Step]) -> dict[str, Any]:
    """The subquery hands over one value: a rule's number, or an ensemble's answers in an array."""
    context: dict[str, Any] = {"steps": steps, "outputs_first": names.table_has_output and not names.key}
    if model.is_single_tree:
        return context | {"rules": zip(*rule_answers(model, dialect, names), strict=True)}
    labels = [dialect.label(label) for label in model.classes]
    winner = pick_class(model, dialect, [str(at) for at in range(len(labels))]) if labels else None
    return context | {"labels": labels, "winner": winner}

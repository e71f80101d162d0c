"""One output as a single expression, to paste into a query."""

from tree2code.backends.rendering import render
from tree2code.backends.sql.facts import Dialect, LambdaStep
from tree2code.backends.sql.names import Names
from tree2code.backends.sql.reading import CellReader
from tree2code.backends.sql.scores import divided, linked, own_tree, pick_class, sum_terms
from tree2code.backends.sql.steps import Step
from tree2code.backends.sql.trees import TreeWriter
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model

_LEVELS_OF_A_READING = 4  # of CASE


def expression(model: Model, dialect: Dialect, names: Names, output: int) -> str:
    """`output` is a position in `names.outputs`."""
    holder = dialect.expression_steps
    reader = CellReader(dialect, holder if holder == "none" or isinstance(holder, LambdaStep) else "beside")
    inputs = reader.read_all(model, {at: _alone(names.inputs[at], dialect) for at in model.used_features})
    writer = TreeWriter(model, dialect, inputs, _LEVELS_OF_A_READING if holder == "none" else 0)
    if model.is_single_tree:
        value = "\n".join(own_tree(model, dialect, names, writer, output))
    else:
        value = _of_ensemble(model, dialect, writer, output)
    if isinstance(holder, LambdaStep):
        for step in reversed(reader.steps):
            value = _with_lambda(step, value, holder)
    elif reader.steps:
        value = render("sql/expression.sql.j2", dialect=dialect, value=value, steps=reader.steps)
    return value


def _alone(name: str, dialect: Dialect) -> str:
    """A column's name, where the table has no alias."""
    quoted = dialect.name(name)
    return dialect.quoted_alone(name) if dialect.quoted_alone else quoted


def _with_lambda(step: Step, body: str, syntax: LambdaStep) -> str:
    columns = []
    for column in step.columns:
        marker = f"-- {column.marker}\n    " if column.marker else ""
        columns.append(marker + syntax.column.format(name=column.name, value="\n    ".join(column.lines)))
    return syntax.phrase.format(
        step=f"tree2code_{step.name}",
        names=", ".join(column.name for column in step.columns),
        columns=f"\n    -- {step.purpose}\n    " + ",\n    ".join(columns) + "\n",
        body=f"\n{body}\n",
    )


def _of_ensemble(model: Model, dialect: Dialect, writer: TreeWriter, output: int) -> str:
    terms = sum_terms(model, dialect, writer)
    if (longest := max(map(len, terms))) > dialect.max_terms or model.n_outputs > 2:
        cause = f"{longest:,} trees" if longest > dialect.max_terms else "an ensemble of more than two classes"
        raise Tree2CodeError(f"One {dialect.title} expression cannot hold {cause}. Use --form view or select.")
    raw = [
        divided(
            model,
            dialect,
            "\n".join([f"({dialect.double(float(base))}", *(x for term in own for x in term), ")"]),
        )
        for base, own in zip(model.base, terms, strict=True)
    ]
    if model.classes and output == 0:
        return pick_class(model, dialect, [dialect.label(label) for label in model.classes], raw)
    if model.link.name == "softmax":
        raise Tree2CodeError("One expression cannot hold a softmax. Use --form view or select.")
    wanted = model.positive or 0
    if model.n_scores < model.n_outputs:
        return ("" if wanted else "1 - ") + linked(model, dialect, f"({raw[0]})")
    return linked(model, dialect, f"({raw[wanted]})")

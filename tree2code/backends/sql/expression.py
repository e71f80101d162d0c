"""Writes one output as a single expression, to paste into a query."""

from tree2code.backends.lowering import program_of
from tree2code.backends.program import Program, TreeSum
from tree2code.backends.rendering import render
from tree2code.backends.sql.conditions import ConditionWriter
from tree2code.backends.sql.facts import Dialect, LambdaStep
from tree2code.backends.sql.names import Names
from tree2code.backends.sql.reading import CellReader
from tree2code.backends.sql.rules import answer_tables, output_tree
from tree2code.backends.sql.steps import QueryStep
from tree2code.backends.sql.sums import divide, fits_one_expression, inline_output, pick_class, sum_terms
from tree2code.backends.sql.trees import TreeWriter
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model

_LEVELS_OF_A_READING = 4  # of CASE


def expression(model: Model, dialect: Dialect, names: Names, output_position: int) -> str:
    """Return the expression for one of `names.outputs`."""
    program, holder = program_of(model), dialect.expression_steps
    reader = CellReader(dialect, holder if holder == "none" or isinstance(holder, LambdaStep) else "beside")
    cells = {input.index: _column_without_alias(names.inputs[input.index], dialect) for input in program.used_inputs}
    conditions = ConditionWriter(model, dialect, reader.read_all(model, cells))
    writer = TreeWriter(conditions, dialect, _LEVELS_OF_A_READING if holder == "none" else 0)
    if program.rules:
        tables = answer_tables(program, program.rules, dialect, names)
        value = "\n".join(output_tree(tables, output_position, writer))
    else:
        assert program.sum
        value = _ensemble_output(program, program.sum, dialect, writer, output_position)
    if isinstance(holder, LambdaStep):
        for step in reversed(reader.steps):
            value = _with_lambda(step, value, holder)
    elif reader.steps:
        value = render("sql/expression.sql.j2", dialect=dialect, value=value, steps=reader.steps)
    return value


def _column_without_alias(name: str, dialect: Dialect) -> str:
    quoted = dialect.name(name)  # which refuses a name that the engine cannot hold
    return dialect.quoted_alone(name) if dialect.quoted_alone else quoted


def _with_lambda(step: QueryStep, body: str, syntax: LambdaStep) -> str:
    """Return the body, inside a lambda that gives it the step's columns."""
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


def _ensemble_output(
    program: Program, tree_sum: TreeSum, dialect: Dialect, writer: TreeWriter, output_position: int
) -> str:
    terms = sum_terms(tree_sum, dialect, writer)
    longest = max(map(len, terms))
    if longest > dialect.max_terms or program.n_outputs > 2:
        cause = f"{longest:,} trees" if longest > dialect.max_terms else "an ensemble of more than two classes"
        raise Tree2CodeError(f"One {dialect.title} expression cannot hold {cause}. Use --form view or select.")
    raw = []
    for base, score_terms in zip(tree_sum.base, terms, strict=True):
        added = "\n".join(line for term in score_terms for line in term)
        raw.append(divide(f"({dialect.double(base)}\n{added}\n)", tree_sum, dialect))

    classes = program.classes
    if classes and output_position == 0:
        return pick_class(classes, [dialect.label(label) for label in classes.labels], raw, dialect)
    if not fits_one_expression(program.link):
        raise Tree2CodeError(f"One expression cannot hold a {program.link.name}. Use --form view or select.")
    output_index = classes.positive if classes and classes.positive is not None else 0
    return inline_output(program.link, output_index, [f"({score})" for score in raw], dialect)

"""Writes one output as a single expression, to paste into a query."""

from collections.abc import Mapping, Sequence

from tree2code.backends.formulas import Banded
from tree2code.backends.lowering import program_of
from tree2code.backends.program import Program
from tree2code.backends.rendering import render
from tree2code.backends.sql.cases import Result, Value, one_line
from tree2code.backends.sql.conditions import ConditionWriter
from tree2code.backends.sql.deciding import RANKED_OUTPUTS, by_override
from tree2code.backends.sql.facts import Dialect, Lambda
from tree2code.backends.sql.inputs import Inputs
from tree2code.backends.sql.links import (
    SCALE_OUTPUTS,
    fits_one_expression,
    inline_output,
    pick_class,
    scale_formula,
    scale_output,
)
from tree2code.backends.sql.names import Names
from tree2code.backends.sql.output_types import output_lines, output_type
from tree2code.backends.sql.rules import TreeOutputs
from tree2code.backends.sql.steps import StepColumn, WorkingNames
from tree2code.backends.sql.sums import Sum
from tree2code.backends.sql.tree_terms import TreeTerms
from tree2code.backends.sql.trees import TreeWriter
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.ir.document import model_id
from tree2code.ir.outputs import BASE_COLUMN, contribution_columns, is_contribution_column, is_leaf_column, leaf_columns

_LEVELS_OF_A_READING = 4  # of CASE
_LEVELS_OF_A_BINDING = 2
_USE_A_QUERY = "Use --form view or select."


def expression(model: Model, dialect: Dialect, names: Names) -> str:
    """Return the expression for the one output that the names have."""
    if len(names.chosen) > 1:
        raise Tree2CodeError(f"An expression gives one column. Name one of those, such as {names.chosen[0]}.")
    (output,) = names.chosen
    if dialect.binding is None:
        return _without_binding(model, dialect, names, output)

    inputs = Inputs(model, dialect, names, "", dialect.cells.padding)
    working = WorkingNames(dialect, names.known_columns)
    clean_names = {index: working.new(f"clean_{names.inputs[index]}") for index in inputs.changed}
    values = {index: dialect.name(names.inputs[index]) for index in model.used_features}
    values |= {index: _reference(name, dialect) for index, name in clean_names.items()}
    if _is_banded(model, output):
        body = _by_band(model, dialect, values, output, working.new("model_raw_score"))
    else:
        body = _scoring(model, dialect, values, output, levels_taken=0)
    return _bound(inputs.columns(clean_names), body, dialect)


def _without_binding(model: Model, dialect: Dialect, names: Names, output: str) -> str:
    """Return the expression for a dialect that cannot name a value in one, so that each test reads its input again."""
    if _is_banded(model, output):
        raise Tree2CodeError(f"One {dialect.title} expression cannot hold this model's {output}. {_USE_A_QUERY}")
    inputs = Inputs(model, dialect, names, "", dialect.cells.padding)
    values = {index: dialect.name(names.inputs[index]) for index in model.used_features}
    values |= {index: f"({one_line(inputs.readings[index].value)})" for index in inputs.changed}
    return _scoring(model, dialect, values, output, _LEVELS_OF_A_READING)


def _is_banded(model: Model, output: str) -> bool:
    """Return whether an ensemble's output is looked up by the band that its raw score lies in."""
    program = program_of(model, [output])
    if program.rules:
        return False
    if output in ("score", "grade"):
        return isinstance(scale_formula(program, output), Banded)
    has_bands = any(isinstance(formula, Banded) for formula in program.link.variables.values())
    return has_bands and output in model.probability_columns


def _by_band(model: Model, dialect: Dialect, values: Mapping[int, str], output: str, name: str) -> str:
    """Return a banded output. Each edge is compared with the raw score, so that is computed once and given a name."""
    program = program_of(model, [output])
    raw_score = _scoring(model, dialect, values, "raw_score", _LEVELS_OF_A_BINDING)
    band = _from_raw_scores(model, program, dialect, [_reference(name, dialect)] * program.n_scores, output)
    column = StepColumn(name, [raw_score], comment="The raw score")
    return _bound([column], _text(model, dialect, output, band), dialect)


def _reference(name: str, dialect: Dialect) -> str:
    """Return how the body of an expression refers to a column that `_bound` gives it."""
    return dialect.binding.reference.format(name=name) if isinstance(dialect.binding, Lambda) else name


def _bound(columns: Sequence[StepColumn], body: str, dialect: Dialect) -> str:
    """Return the body, with the columns at hand."""
    if not columns:
        return body
    if isinstance(dialect.binding, Lambda):
        return _with_lambda(columns, body, dialect.binding)
    return render("sql/expression.sql.j2", dialect=dialect, body=body, columns=columns).rstrip()


def _scoring(model: Model, dialect: Dialect, values: Mapping[int, str], output: str, levels_taken: int) -> str:
    program = program_of(model, [output])
    writer = TreeWriter(ConditionWriter(model, dialect, values), dialect.limits.case_nesting - levels_taken)
    if program.rules:
        return _text(model, dialect, output, TreeOutputs(model, program, dialect, writer).by_tests(output))
    return _text(model, dialect, output, _ensemble_output(model, program, dialect, writer, output))


def _text(model: Model, dialect: Dialect, output: str, value: Value) -> str:
    return "\n".join(output_lines(value, output_type(model, output), dialect))


def _with_lambda(columns: Sequence[StepColumn], body: str, syntax: Lambda) -> str:
    """Return the body, inside a lambda that gives it the columns."""
    items = []
    for column in columns:
        value = syntax.column.format(name=column.name, value="\n  ".join(column.lines))
        items.append(f"-- {column.comment}\n  {value}")
    return syntax.phrase.format(
        names=", ".join(column.name for column in columns),
        columns="\n  " + ",\n  ".join(items) + "\n",
        body=f"\n{body}\n",
    )


def _ensemble_output(model: Model, program: Program, dialect: Dialect, writer: TreeWriter, output: str) -> Value:
    if output in RANKED_OUTPUTS:
        raise Tree2CodeError(f"One expression cannot hold an ensemble's {output}, which takes steps. {_USE_A_QUERY}")
    if output == "model_id":
        return Result(dialect.text(model_id(model)))
    if output == "override_id" and program.deciding:
        return by_override(program.deciding, writer, lambda outcome: outcome.override)
    if output == BASE_COLUMN and program.contributions:
        return Result(dialect.double(program.contributions.base))
    terms = TreeTerms(model, program, dialect, writer, leaf_names={})
    if is_leaf_column(output):
        return terms.leaf(leaf_columns(model)[output])
    if is_contribution_column(output):
        return Result(_whole_sum(terms.contribution_sum(contribution_columns(model)[output]), dialect))
    raw = [_whole_sum(raw_sum, dialect) for raw_sum in terms.raw_sums()]
    if program.n_outputs > 2:
        raise Tree2CodeError(
            f"One {dialect.title} expression cannot hold an ensemble of more than two classes. {_USE_A_QUERY}"
        )
    return _from_raw_scores(model, program, dialect, raw, output)


def _whole_sum(total: Sum, dialect: Dialect) -> str:
    if len(total.terms) > dialect.limits.terms:
        raise Tree2CodeError(f"One {dialect.title} expression cannot hold {len(total.terms):,} trees. {_USE_A_QUERY}")
    return "(" + "\n".join(total.whole(dialect)) + ")"


def _from_raw_scores(model: Model, program: Program, dialect: Dialect, raw: Sequence[str], output: str) -> Value:
    classes = program.classes
    if output in SCALE_OUTPUTS:
        return scale_output(program, output, raw, dialect)
    if classes and output == "prediction":
        return Result(one_line(pick_class(classes, [dialect.label(label) for label in classes.labels], raw, dialect)))
    if not fits_one_expression(program.link):
        raise Tree2CodeError(f"One expression cannot hold a {program.link.name}. {_USE_A_QUERY}")
    return Result(inline_output(program.link, model.probability_columns.get(output, 0), raw, dialect))

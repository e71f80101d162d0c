"""The SQL type of each output."""

from tree2code.backends.sql.cases import NULL, Result, Value, lines_of
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.steps import ValueType
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.ir.outputs import output_kind


def output_type(model: Model, output: str) -> ValueType:
    """Return the type of an output's column."""
    kind, classes = output_kind(model, output), model.classes
    if kind != "label":
        return kind
    if all(isinstance(label, str) for label in classes):
        return "text"
    if any(isinstance(label, str) for label in classes):
        raise Tree2CodeError("The classes mix text and numbers, and a SQL column cannot. Use one kind.")
    if all(isinstance(label, bool) for label in classes):
        return "boolean"
    return "double" if any(isinstance(label, float) for label in classes) else "integer"


def output_lines(value: Value, value_type: ValueType, dialect: Dialect) -> list[str]:
    """Return the lines of an output. One that is always NULL is cast, so that its column still has a type."""
    return lines_of(Result(f"CAST(NULL AS {getattr(dialect.types, value_type)})") if value == NULL else value)

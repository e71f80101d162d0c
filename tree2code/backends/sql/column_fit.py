"""Whether a table's column has a type from which the SQL can score an input exactly."""

import math

import numpy as np

from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.input_use import InputUse
from tree2code.backends.table_columns import TableColumn
from tree2code.ir import Feature
from tree2code.tables.cells.float32 import LARGEST_EXACT_INTEGER

TEXT_KINDS = ("text", "padded text", "any")
DAY_KINDS = ("date", "timestamp")
_FEW_DOUBLES = 1e-15
_LARGEST_FLOAT32 = 1e38  # roughly, and on the safe side


def misfit(feature: Feature, use: InputUse, column: TableColumn, dialect: Dialect) -> str | None:
    """Return why a column would be scored wrongly as this input, and the remedy. None means that it fits."""
    if column.kind in TEXT_KINDS:
        return None
    described = f"{column.name!r} is of type {column.declared}"
    if column.kind == "other" or (column.kind in DAY_KINDS) != (feature.kind == "date"):
        return f"{described}, and the model takes it as a {feature.kind}. Change its type."
    if feature.kind == "category":
        numbers = feature.reading.numbers
        can_match = {0, 1} & set(numbers) if column.kind == "boolean" else numbers or has_long_numbers(feature)
        example = f", such as {feature.categories[0]!r}" if feature.categories else ""
        return None if can_match else f"{described}, which holds none of the model's categories{example}. Make it text."
    if column.kind == "float32":
        for value, boundary in crossing_float32(feature, use).items():
            if _stays_misplaced(value, boundary, feature, dialect):
                return f"{column.name!r} has 32 bits, which put {value} across a threshold. Load it again as a double."
    return None


def crossing_float32(feature: Feature, use: InputUse) -> dict[float, float]:
    """Return the numbers that storing in 32 bits moves across a boundary or off a code, each with that boundary.

    4.4 is stored as 4.400000095367432, and so fails `x <= 4.4`.
    """
    always_tests_equality = feature.is_categorical or feature.missing_between is not None
    crossing = {}
    for boundary in use.boundaries[np.abs(use.boundaries) < _LARGEST_FLOAT32].tolist():
        stored = np.float32(boundary)
        written, widened = float(str(stored)), float(stored)
        tests_equality = always_tests_equality or boundary in use.singled_out
        moves_off = tests_equality and (written == boundary) != (widened == boundary)
        if moves_off or (written <= boundary) != (widened <= boundary):
            crossing[written] = boundary
    return crossing


def _stays_misplaced(value: float, boundary: float, feature: Feature, dialect: Dialect) -> bool:
    if feature.float32_as_written:  # the reading restores the number, if the engine prints enough of its digits
        printed = float(f"{value:.{dialect.cells.float32_digits}g}")
        return printed != value or abs(value) >= LARGEST_EXACT_INTEGER
    # A model that was fitted on 32-bit floats expects them widened. One with a boundary at a short decimal was not.
    return math.isclose(value, boundary, rel_tol=_FEW_DOUBLES)


def has_long_numbers(feature: Feature) -> bool:
    """Return whether some category is a whole number that no double can hold, and so must match by its digits."""
    return any(known.isdecimal() and float(known) >= 2**53 for known in feature.code_of_text)

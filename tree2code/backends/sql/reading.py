"""Turns a table's cells into clean inputs, as ir/reading_rules.py describes them.

A clean input is a number, a date or a category's name, with NULL for missing. Each input gets one expression, which
does only what its column's type calls for:

    smallint            nothing
    double precision    nullif(t.x, 'NaN')
    text                finds the marks for a missing value, parses a number, or else raises an error
    not known           asks for the type, and goes on as one of those

categories.py reads categories.
"""

import math
from typing import NamedTuple

import numpy as np

from tree2code.backends.sql.cases import BREAK, NULL, Arm, Case, Result, Value, case_of, one_line
from tree2code.backends.sql.categories import MOST_NAMES_RESPELLED, read_category
from tree2code.backends.sql.cells import Cell
from tree2code.backends.sql.column_fit import TEXT_KINDS, crossing_float32
from tree2code.backends.sql.facts import FIRST_DAY, LAST_DAY, Dialect
from tree2code.backends.sql.input_use import InputUse
from tree2code.backends.sql.literals import EXACT_DIGITS
from tree2code.backends.sql.steps import ValueType
from tree2code.ir import Feature
from tree2code.tables.cells.float32 import LARGEST_EXACT_INTEGER
from tree2code.wording import words

_FROM_TEXT = "Text must be {wanted}, or a mark such as N/A for a missing value"


class Reading(NamedTuple):
    """How one input is read."""

    value: Value
    type: ValueType
    explanation: str
    # Whether it may raise an error, or is too long to be copied into each test on the input.
    must_run_once: bool = False


def read(feature: Feature, use: InputUse, cell: Cell) -> Reading:
    """Return the reading of an input. If the cell needs none, its value is the cell itself."""
    if feature.kind == "category":
        is_long = len(feature.categories) > MOST_NAMES_RESPELLED
        return Reading(read_category(feature, use, cell), "text", _category_explanation(feature, use, cell), is_long)
    reading = _date(feature, cell) if feature.kind == "date" else _number(feature, use, cell)
    remarks = [reading.explanation] if reading.explanation else []
    if feature.missing_between:
        remarks.append("The model takes one range of values for missing")
    if feature.missing_values:
        values = [words.number_or_date(feature, value) for value in feature.missing_values]
        remarks.append(f"The model takes {words.listing(values, 'and')} for missing")
    if _rounds(feature, cell):
        remarks.append("A code is made whole, as the model's library does it")
    return reading._replace(explanation=". ".join(remarks))


def _category_explanation(feature: Feature, use: InputUse, cell: Cell) -> str:
    if cell.kind not in TEXT_KINDS:
        return "The category that each value stands for"
    matching = "Padding and letter case do not count" if feature.reading.trims else "Matched exactly"
    return f"{matching}. A blank, or a mark such as N/A, is missing" if use.parts_missing_from_unseen else matching


def _number(feature: Feature, use: InputUse, cell: Cell) -> Reading:
    if cell.kind not in TEXT_KINDS:
        return _typed_number(feature, use, cell)
    syntax, wanted = cell.dialect.cells, "a plain number"
    if feature.point_may_group_thousands:
        wanted += " in which the point cannot mark thousands"

    def from_text(text: str) -> Case:
        is_plain = syntax.is_plain_number.format(x=text)
        if feature.point_may_group_thousands:
            is_plain += f" {BREAK}AND NOT ({syntax.is_point_or_thousands.format(x=text)})"
        parsed = Arm(is_plain, _prepared(feature, syntax.parse_number.format(x=text), cell))
        return _or_error(_with_missing_marks(parsed, feature, text, cell), typed, feature, cell, wanted, "double")

    typed = []
    if cell.kind == "any":
        arms = cell.number_arms(feature.float32_as_written, use.is_flag)
        typed = [Arm(arm.when, _prepared(feature, one_line(arm.then), cell)) for arm in arms]
    value = case_of(typed, cell.with_text(cell.trimmed_text, from_text))
    return Reading(value, "double", _FROM_TEXT.format(wanted="a plain number"), must_run_once=True)


def _typed_number(feature: Feature, use: InputUse, cell: Cell) -> Reading:
    syntax = cell.dialect.cells
    number = cell.sql if _compares_as_stored(feature, use, cell) else cell.double
    remarks = [] if number == cell.sql else ["As a number" if cell.kind == "boolean" else "As a double"]
    as_written = cell.kind == "float32" and feature.float32_as_written
    if as_written and syntax.printed_float32 and crossing_float32(feature, use):
        printed = cell.spelled(syntax.printed_float32)
        if syntax.prints_float32:
            printed = one_line(Case([Arm(cell.spelled(syntax.prints_float32), Result(printed))], Result(number)))
        number, remarks = printed, ["A 32-bit float is the number that it prints as"]
    clean = cell.without_nan(number)
    if clean != number:
        remarks.append("NaN is missing")
    return Reading(_prepared(feature, clean, cell), "double", ". ".join(remarks))


def _compares_as_stored(feature: Feature, use: InputUse, cell: Cell) -> bool:
    """Return whether comparing the cell with a boundary, in the cell's own type, is comparing two doubles.

    That is so for a whole number and for a decimal of few digits, since each of those is its own double.
    """
    if _rounds(feature, cell) or np.any(np.abs(use.boundaries) >= 10.0**EXACT_DIGITS):
        return False
    if cell.kind == "decimal" and cell.column and not cell.dialect.cells.decimal_to_double:
        return cell.column.precision is not None and cell.column.precision <= EXACT_DIGITS
    return cell.kind == "integer"


def _date(feature: Feature, cell: Cell) -> Reading:
    syntax = cell.dialect.cells
    value_type: ValueType = "date" if syntax.date_literal.startswith("DATE") else "text"
    if cell.kind not in TEXT_KINDS:
        day = cell.spelled(syntax.from_date if cell.kind == "date" else syntax.from_timestamp)
        return Reading(_prepared(feature, day, cell), value_type, "" if day == cell.sql else "Only the day counts")

    def from_text(text: str) -> Case:
        parsed = Arm(syntax.is_iso_date.format(x=text), _prepared(feature, syntax.parse_date.format(x=text), cell))
        return _or_error(
            _with_missing_marks(parsed, feature, text, cell), typed, feature, cell, "an ISO date", value_type
        )

    typed = []
    if cell.kind == "any" and syntax.is_date:
        typed = [Arm(cell.spelled(syntax.is_date), _prepared(feature, cell.spelled(syntax.from_timestamp), cell))]
    text = cell.trimmed(cell.spelled(syntax.date_text)) if syntax.date_text else cell.trimmed_text
    value = case_of(typed, cell.with_text(text, from_text))
    return Reading(value, value_type, _FROM_TEXT.format(wanted="an ISO date"), must_run_once=True)


def _with_missing_marks(parsed: Arm, feature: Feature, text: str, cell: Cell) -> list[Arm]:
    """Return the arm that parses a text, and the one for missing values. That is first if a mark could be parsed."""
    rules = feature.reading
    tests = [f"{cell.sql} IS NULL", cell.is_among(cell.lowered(text), rules.any_case)]
    if rules.exact:
        tests.append(cell.is_among(text, rules.exact))
    missing = Arm(f" {BREAK}OR ".join(tests), NULL)
    return [missing, parsed] if feature.spellings else [parsed, missing]


def _or_error(
    arms: list[Arm], earlier_arms: list[Arm], feature: Feature, cell: Cell, wanted: str, value_type: ValueType
) -> Case:
    """Return a CASE of the arms, which raises an error that names the column if none applies."""
    dialect = cell.dialect
    error = dialect.cells.fail.format(
        message=dialect.text(f"Column {feature.name} holds a value that is not {wanted}: "),
        x=cell.sql,
        type=getattr(dialect.types, value_type),
        fine=f" {BREAK}OR ".join(arm.when for arm in (*earlier_arms, *arms)),
    )
    return Case(arms, Result(error))


def _rounds(feature: Feature, cell: Cell) -> bool:
    """Return whether a code's rounding can change which code a cell is."""
    if feature.rounding is None:
        return False
    return cell.kind != "integer" or bool(np.any(np.abs(feature.codes) >= LARGEST_EXACT_INTEGER))


def _prepared(feature: Feature, x: str, cell: Cell) -> Value:
    """Return the number or date `x`, after the values that count as missing and a code's rounding."""
    dialect = cell.dialect
    arms = []
    if feature.missing_between:
        low, high = _missing_range(feature, dialect)
        arms.append(Arm(f"{x} {BREAK}BETWEEN {low} AND {high}", NULL))
    if feature.missing_values:
        arms.append(Arm(_is_missing_value(feature, x, dialect), NULL))
    if not _rounds(feature, cell):
        return case_of(arms, Result(x))
    if feature.rounding == "toward_zero":
        arms.append(Arm(f"abs({x}) > {dialect.compared(2.0**53)}", Result(x)))
        rounded = dialect.truncate.format(x=x)
    else:
        # Veltkamp's split rounds to the 24 bits of a float32, on engines that have no such type.
        spread = f"{x} * {dialect.double(2.0**29 + 1)}"
        arms.append(Arm(f"abs({x}) <= {dialect.compared(2.0**-150)}", Result("0")))
        arms.append(Arm(f"abs({x}) > {dialect.compared(1e39)}", Result(x)))
        rounded = f"floor({spread} {BREAK}- ({spread} {BREAK}- {x}))"
    return Case(arms, Result(f"{rounded} + 0"))  # which turns -0 into 0: some engines' IN tells them apart


def _is_missing_value(feature: Feature, x: str, dialect: Dialect) -> str:
    if feature.kind == "date":
        return dialect.among(x, [dialect.day(day) for day in feature.missing_values])
    return dialect.among_numbers(x, feature.missing_values)


def _missing_range(feature: Feature, dialect: Dialect) -> tuple[str, str]:
    assert feature.missing_between
    low, high = map(float, feature.missing_between)
    if feature.kind == "date":
        return dialect.day(math.ceil(max(low, FIRST_DAY))), dialect.day(min(high, LAST_DAY))
    return dialect.compared(low), dialect.compared(high)

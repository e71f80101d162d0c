"""The steps that turn a table's cells into clean inputs, as ir/reading_rules.py describes them.

    text      a cell's text, without its padding
    numbers   a cell's number, for an input that goes on to round it or to look it up
    inputs    a double, a date or a category's name, with NULL for missing; or else an error that names the column

Scoring sees only the last.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from tree2code.backends.rendering import comment
from tree2code.backends.sql.categories import CategoryCell, look_up
from tree2code.backends.sql.facts import FIRST_DAY, LAST_DAY, Dialect, LambdaStep
from tree2code.backends.sql.steps import BREAK, Arm, QueryStep, StepColumn, case, one_line, wrapped
from tree2code.ir import Feature, Model
from tree2code.ir.reading_rules import NUMBER_MISSING_MARKS

_PURPOSES = {
    "text": "Reading: each cell's text, without the padding around it.",
    "numbers": "Reading: the number that a cell holds or spells.",
    "inputs": "Reading: each input as a clean value, or NULL if it is missing.",
}
_KINDS = {"number": "a number", "code": "a code", "date": "a date", "category": "a category"}
_FLOAT32_ERROR = 1e-7  # how far from a round number a threshold that was a 32-bit float may lie


class _InputColumn(NamedTuple):
    """An input, and the table's column that holds it."""

    input_index: int
    feature: Feature
    column: str  # as SQL


class CellReader:
    """Gathers the steps, one input at a time.

    `holder` says how the SQL holds them. Steps "beside" the table can all see its row, and of "carried" steps only
    the first can. With "none" there are no steps, and an input is its whole expression.
    """

    def __init__(self, dialect: Dialect, holder: Literal["carried", "beside", "none"] | LambdaStep = "beside") -> None:
        self._dialect, self._syntax, self._holder = dialect, dialect.cells, holder
        self._columns: dict[str, list[StepColumn]] = {name: [] for name in _PURPOSES}

    @classmethod
    def for_query(cls, dialect: Dialect) -> "CellReader":
        """Return the reader for a whole query in this dialect."""
        return cls(dialect, "carried" if dialect.layout == "carried" else "beside")

    @property
    def steps(self) -> list[QueryStep]:
        """The steps that have columns so far."""
        return [
            QueryStep(name, columns, _PURPOSES[name], keeps_earlier=name != "inputs")
            for name, columns in self._columns.items()
            if columns
        ]

    def read_all(self, model: Model, cells: Mapping[int, str]) -> dict[int, str]:
        """Return SQL for each clean input, given SQL for its column. Both are by the input's index."""
        booleans = flags(model)
        return {
            index: self.read(index, model.features[index], cell, index in booleans) for index, cell in cells.items()
        }

    def read(self, input_index: int, feature: Feature, column: str, may_be_boolean: bool = False) -> str:
        """Return SQL for the clean input, given SQL for its column."""
        source = _InputColumn(input_index, feature, column)
        if feature.kind == "category":
            return self._add("inputs", "", source, self._category(source))
        lines = self._date(source) if feature.kind == "date" else self._number(source, may_be_boolean)
        if feature.missing_between or feature.rounding:
            lines = self._prepared(feature, self._add("numbers", "value", source, lines))
        return self._add("inputs", "", source, lines)

    def _cell(self, source: _InputColumn) -> str:
        """Return SQL for the cell as it is, in a step after the first."""
        return self._add("text", "cell", source, [source.column]) if self._holder == "carried" else source.column

    def _add(self, step: str, role: str, source: _InputColumn, lines: Sequence[str]) -> str:
        """Add a column to a step, and return the SQL that refers to it."""
        if self._holder == "none":
            return f"({one_line(lines)})"
        index, feature, _ = source
        if role:
            name = self._dialect.own_name("?", f"{role} {feature.name}", index)
        else:
            name = input_name(index, feature, self._dialect)
        markers = {
            "numbers": f"input {index + 1}, value: {comment(feature.name)}",
            "inputs": f"input {index + 1}: {comment(feature.name)}, {_KINDS[feature.kind]}",
        }
        is_text = step == "text" or feature.kind == "date" or (step == "inputs" and feature.kind == "category")
        self._columns[step].append(StepColumn(name, lines, markers.get(step, ""), is_text))
        if isinstance(self._holder, LambdaStep):
            return self._holder.reference.format(step=f"tree2code_{step}", name=name)
        return name

    def _number(self, source: _InputColumn, may_be_boolean: bool) -> list[str]:
        syntax, feature, cell = self._syntax, source.feature, self._cell(source)
        text = self._text(source, unless=syntax.is_number)
        arms = [
            *self._typed_number(feature, cell, f"{text} IS NULL", may_be_boolean),
            *self._missing_marks(feature, text),
        ]
        is_plain, wanted = syntax.is_plain_number.format(x=text), "a plain number"
        if feature.point_may_group_thousands:
            is_plain += f" {BREAK}AND NOT ({syntax.is_point_or_thousands.format(x=text)})"
            wanted += ", or in which the point may mark thousands"
        arms.append((is_plain, syntax.parse_number.format(x=text)))
        return self._or_error(arms, feature, cell, wanted, self._dialect.types.double)

    def _date(self, source: _InputColumn) -> list[str]:
        syntax, types, feature, cell = self._syntax, self._dialect.types, source.feature, self._cell(source)
        text = self._text(source, unless=syntax.is_date)
        typed = (f"{text} IS NULL", f"CAST({cell} AS DATE)" if syntax.is_date else "NULL")
        arms = [
            typed,
            *self._missing_marks(feature, text),
            (syntax.is_iso_date.format(x=text), syntax.parse_date.format(x=text)),
        ]
        return self._or_error(arms, feature, cell, "an ISO date", types.date if syntax.is_date else types.text)

    def _category(self, source: _InputColumn) -> list[str]:
        syntax, feature, reading = self._syntax, source.feature, source.feature.reading
        lowered = ""
        if reading.any_case:
            lowered = self._add("text", "lower", source, [self._category_text(source, in_lower_case=True)])
        text = lowered
        if reading.exact or not lowered:
            text = self._add("text", "text", source, [self._category_text(source)])
        if not reading.numbers:
            return look_up(feature, CategoryCell(f"{text} IS NULL", text, lowered, ""), self._dialect)

        cell = self._cell(source)
        is_number, is_plain = syntax.is_number.format(x=cell), syntax.is_plain_number.format(x=text)
        if syntax.has_small_exponent:  # a code such as 12E456 is unseen, not an error
            is_plain += f" {BREAK}AND {syntax.has_small_exponent.format(x=text)}"
        typed = self._typed_number(feature, cell, is_number, may_be_boolean=True)
        lines = case([*typed, (is_plain, syntax.parse_number.format(x=text))], "NULL")
        number = self._add("numbers", "value", source, lines)
        is_absent = f"{number} IS NULL AND ({cell} IS NULL OR {is_number})"
        return look_up(feature, CategoryCell(is_absent, text, lowered, number), self._dialect)

    def _category_text(self, source: _InputColumn, in_lower_case: bool = False) -> str:
        syntax, column, reading = self._syntax, source.column, source.feature.reading
        text = self._trimmed(column) if reading.trims else syntax.text.format(x=column)
        if in_lower_case:  # before trimming, since a phrase may repeat its operand
            lowered = syntax.ascii_lower.format(x=syntax.text.format(x=column))
            text = syntax.trimmed.format(x=lowered, text=lowered)
        if syntax.pads_characters and not reading.trims:
            unpadded = [self._dialect.text(known) for known in reading.exact if not known.endswith(" ")]
            is_padded = f"typeof({column}) LIKE 'string%' AND {self._dialect.among(column, unpadded)}"
            text = f"if({is_padded}, rtrim({text}), {text})"
        # A number goes by its value, not by how the engine prints it. But no double can hold a very long one.
        has_long_numbers = any(known.isdecimal() and float(known) >= 2**53 for known in source.feature.code_of_text)
        if reading.numbers and not has_long_numbers:
            return f"CASE WHEN NOT ({syntax.is_number.format(x=column)}) THEN {text} END"
        return text

    def _text(self, source: _InputColumn, unless: str | None) -> str:
        """Return SQL for the trimmed text of a number or a date. It is NULL where the column's own type will do."""
        text = self._trimmed(source.column)
        if unless:
            text = f"CASE WHEN NOT ({unless.format(x=source.column)}) THEN {text} END"
        return self._add("text", "text", source, [text])

    def _trimmed(self, column: str) -> str:
        return self._syntax.trimmed.format(x=column, text=self._syntax.text.format(x=column))

    def _typed_number(self, feature: Feature, cell: str, is_number: str, may_be_boolean: bool) -> list[Arm]:
        """Return the arms that read a cell whose column holds numbers."""
        syntax = self._syntax
        if may_be_boolean and syntax.any_number:
            return [(is_number, syntax.any_number.format(x=cell))]
        arms = [(is_number, syntax.number.format(x=cell))]
        if feature.float32_as_written and syntax.float32:
            when, then = (phrase.format(x=cell, is_number=is_number) for phrase in syntax.float32)
            arms.insert(0, (when, then))
        return arms

    def _missing_marks(self, feature: Feature, text: str) -> list[Arm]:
        def literal(mark: str) -> str:
            is_ours = mark in NUMBER_MISSING_MARKS and not mark.isascii()
            return self._syntax.mark(mark) if is_ours and self._syntax.mark else self._dialect.text(mark)

        lowered = self._syntax.ascii_lower.format(x=text)
        arms = []
        for operand, marks in ((text, feature.reading.exact), (lowered, feature.reading.any_case)):
            if marks:
                arms.append((self._dialect.among(operand, wrapped(map(literal, marks))), "NULL"))
        return arms

    def _or_error(self, arms: list[Arm], feature: Feature, cell: str, wanted: str, sql_type: str) -> list[str]:
        """Return a CASE of the arms, which raises an error that names the column if none applies."""
        message = self._dialect.text(f"Column {feature.name} holds a value that is not {wanted}: ")
        fine = " OR ".join(when for when, _ in arms)
        return case(arms, self._syntax.fail.format(message=message, x=cell, type=sql_type, fine=fine))

    def _prepared(self, feature: Feature, x: str) -> list[str]:
        """Return a CASE that applies, to the number `x`, the range that counts as missing and a code's rounding."""
        dialect, value = self._dialect, x
        arms: list[Arm] = []
        if feature.missing_between:
            low, high = map(float, feature.missing_between)
            if feature.kind == "date":
                ends = dialect.day(math.ceil(max(low, FIRST_DAY))), dialect.day(min(high, LAST_DAY))
            else:
                ends = dialect.compared(low), dialect.compared(high)
            arms.append((f"{x} BETWEEN {ends[0]} AND {ends[1]}", "NULL"))
        if feature.rounding == "toward_zero":
            arms.append((f"abs({x}) > {dialect.double(2.0**53)}", x))
            value = dialect.truncate.format(x=x)
        elif feature.rounding == "float32_down":
            # Veltkamp's split rounds to the 24 bits of a float32, on engines that have no such type.
            spread = f"{x} * {dialect.double(2.0**29 + 1)}"
            arms += [(f"abs({x}) <= {dialect.double(2.0**-150)}", "0"), (f"abs({x}) > {dialect.double(1e39)}", x)]
            value = f"floor({spread} - ({spread} - {x}))"
        return case(arms, value)


def input_name(input_index: int, feature: Feature, dialect: Dialect) -> str:
    """Return the name of a clean input's column."""
    return dialect.own_name("@", feature.name, input_index)


def flags(model: Model) -> set[int]:
    """Return the numeric inputs that a table may hold as Booleans.

    Those are the inputs that were only ever 0 or 1, and those that are split only where the libraries part 0 from 1:
    at 0, at 0.5, or just under 1.
    """
    tested = np.concatenate([tree.feature for tree in model.every_tree])
    thresholds = np.concatenate([tree.threshold for tree in model.every_tree])
    nearest_half = np.round(2 * thresholds.clip(0, 1)) / 2
    parts_zero_from_one = (np.abs(thresholds - nearest_half) < _FLOAT32_ERROR) & (thresholds < 1)
    split_elsewhere = set(tested[~parts_zero_from_one & (thresholds < math.inf)].tolist())
    numbers = {index for index in model.used_features if model.features[index].kind == "number"}
    binary = {index for index, feature in enumerate(model.features) if feature.whole and feature.seen_range == (0, 1)}
    return (numbers - split_elsewhere) | binary

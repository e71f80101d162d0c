"""The reading step of a query: each input that needs it, as one commented expression."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from tree2code.backends.rendering import comment
from tree2code.backends.sql.cases import Result, lines_of, one_line
from tree2code.backends.sql.cells import Cell
from tree2code.backends.sql.column_fit import misfit
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.input_use import input_uses
from tree2code.backends.sql.names import Names
from tree2code.backends.sql.reading import Reading, read
from tree2code.backends.sql.steps import StepColumn
from tree2code.backends.table_columns import TableColumn
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model

_DOUBLE = TableColumn("", "double", "double")


class Inputs:
    """The readings of a model's inputs. `qualifier` stands before each column's name, and `padding` is SQL."""

    def __init__(self, model: Model, dialect: Dialect, names: Names, qualifier: str, padding: str) -> None:
        self._model, self._names = model, names
        self._uses = input_uses(model)
        self._cells = {}
        for index, use in self._uses.items():
            column = names.columns.get(index)
            if column and (problem := misfit(model.features[index], use, column, dialect)):
                raise Tree2CodeError(f"In {dialect.name(*names.table)}, {problem}")
            self._cells[index] = Cell(qualifier + dialect.name(names.inputs[index]), column, dialect, padding)
        self.readings = {
            index: read(model.features[index], use, self._cells[index]) for index, use in self._uses.items()
        }

    @property
    def changed(self) -> list[int]:
        """The inputs whose reading does something."""
        return [index for index, reading in self.readings.items() if reading.value != Result(self._cells[index].sql)]

    @property
    def copied_size(self) -> int:
        """How many characters the readings of categories would come to, if each split had its own copy."""
        texts = [index for index, reading in self.readings.items() if reading.type == "text"]
        return sum(self._uses[index].n_splits * len(one_line(self.readings[index].value)) for index in texts)

    def columns(self, clean_names: Mapping[int, str]) -> list[StepColumn]:
        """Return a column for each input that has a clean name."""
        return [self._column(index, name, self.readings[index]) for index, name in clean_names.items()]

    def columns_on_doubles(self, clean_names: Mapping[int, str], indexes: Iterable[int]) -> list[StepColumn]:
        """Return the columns of some inputs, for a table that holds each number of unknown type as a double.

        Those are much quicker to plan.
        """
        columns = []
        for index in indexes:
            feature, cell, reading = self._model.features[index], self._cells[index], self.readings[index]
            if feature.kind == "number" and cell.kind == "any" and not feature.has_missing_numbers:
                reading = read(feature, self._uses[index], replace(cell, column=_DOUBLE))
            if index in clean_names:
                columns.append(self._column(index, clean_names[index], reading))
        return columns

    def _column(self, index: int, name: str, reading: Reading) -> StepColumn:
        lines = lines_of(reading.value)
        explanation = reading.explanation
        if len(lines) > 1:  # the column's own name is then far below
            explanation = f"{comment(self._names.inputs[index])}: {explanation[:1].lower()}{explanation[1:]}."
        return StepColumn(name, lines, reading.type, explanation)

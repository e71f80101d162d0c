"""Reading the target and the weights of a file that a model scores."""

from collections.abc import Mapping, Sequence

import numpy as np

from tree2code.errors import Tree2CodeError, nearest_hint
from tree2code.ir import Floats, Label, Model
from tree2code.ir.reading_rules import is_missing_number, trim
from tree2code.ir.values import category_text
from tree2code.tables.cells.column_reader import BAD_CELL_REMEDY
from tree2code.tables.cells.number_notation import number_value, read_numbers
from tree2code.tables.cells.text_column import TextColumn
from tree2code.tables.datasets.categories import boolean_spellings, loose_text
from tree2code.tables.datasets.column_types import choose_decimal
from tree2code.tables.datasets.missing_marks import MissingMarks
from tree2code.tables.datasets.target import check_weights
from tree2code.tables.table import Rows, Table


class UnknownClassError(Tree2CodeError):
    """A cell of the target is none of the model's classes."""


def read_weights(table: Table, position: int, rows: Rows, outcomes: Floats | None) -> Floats:
    """Return the weight of each row in a batch.

    A row whose outcome is NaN may lack a weight, since training leaves such a row out. It then gets 0.
    """
    weights = _read_amounts(table, position, rows)
    if outcomes is not None:
        weights[np.isnan(outcomes) & np.isnan(weights)] = 0
    check_weights(weights, table, position, rows.numbers)
    return weights


def read_target(table: Table, model: Model, position: int, rows: Rows) -> Floats:
    """Return the class index, or the regression value, of each row in a batch. A row that has none gets NaN.

    A class need not be spelled as in training: "BAD" matches "bad", "1.0" matches 1, and "true" matches "yes".
    """
    if not model.classes:
        return _read_amounts(table, position, rows)
    cells = _text_column(table, position, rows)
    marks = MissingMarks(table.source.missing)
    exact = {category_text(label): float(index) for index, label in enumerate(model.classes)}
    loose = {loose_text(label): index for label, index in exact.items()} | _boolean_class_indices(model.classes)

    index_of_text = {}
    for text in cells.count_texts(lambda text: text not in exact and marks.among_categories(text)):
        index = exact[text] if text in exact else _match_loosely(text, loose)
        if index is not None:
            index_of_text[text] = index
        elif not is_missing_number(text):
            error = cells.cell_error(text, f"which is not one of the model's classes. {_class_remedy(model, text)}")
            raise UnknownClassError(str(error))
    return cells.spread(index_of_text)


def _class_remedy(model: Model, text: str) -> str:
    known = nearest_hint(text, map(category_text, model.classes))
    if model.classes != tuple(range(len(model.classes))) or not text.isalpha():
        return f"{known} {BAD_CELL_REMEDY}"
    return f"{known} If the labels were numbered to fit the model, write those numbers in the column."


def _boolean_class_indices(classes: Sequence[Label]) -> dict[str, float]:
    """Return the class index of every spelling of false and of true, if the classes are a false and a true."""
    truth_of_text = boolean_spellings("is false", "is true")
    truths = [truth_of_text.get(category_text(label)) for label in classes]
    if len(truths) != 2 or set(truths) != {"is false", "is true"}:
        return {}
    return {text: float(truths.index(truth)) for text, truth in truth_of_text.items()}


def _match_loosely(text: str, index_of_text: Mapping[str, float]) -> float | None:
    """Return the class index of a text in any case and spacing, or else of the number that it spells."""
    if loose_text(text) in index_of_text:
        return index_of_text[loose_text(text)]
    value = number_value(text)
    return None if value is None else index_of_text.get(category_text(value))


def _read_amounts(table: Table, position: int, rows: Rows) -> Floats:
    """Read a column of numbers that is no input of the model, and so may have any unit."""
    cells = _text_column(table, position, rows)
    marks = MissingMarks(table.source.missing)
    texts = cells.count_texts(lambda text: is_missing_number(text) or marks.is_user_mark(text))
    decimal = choose_decimal(table, map(trim, table.sample[position]))
    value_of_text, _ = read_numbers(cells, texts, decimal, BAD_CELL_REMEDY)
    return cells.spread(value_of_text)


def _text_column(table: Table, position: int, rows: Rows) -> TextColumn:
    return TextColumn.from_texts(table.source.name, table.names[position], rows.texts[position], rows.numbers)

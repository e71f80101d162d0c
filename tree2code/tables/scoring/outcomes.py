"""The target and the weights of a file that a model scores."""

import numpy as np

from tree2code.ir import Floats, Model
from tree2code.ir.reading_rules import is_number_gap, trim
from tree2code.ir.values import category_text
from tree2code.tables.cells.number_notation import evident_decimal, parse_number, read_numbers
from tree2code.tables.cells.text_column import Cells
from tree2code.tables.datasets.categories import boolean_spellings, loose_text
from tree2code.tables.datasets.from_table import check_weights
from tree2code.tables.datasets.missing_marks import Gaps
from tree2code.tables.table import Rows, Table

_REMEDY = "Correct it, or leave the cell empty."


def _cells(table: Table, at: int, rows: Rows) -> Cells:
    return Cells.of(table.source.name, table.names[at], rows.texts[at], rows.numbers)


def _amounts(table: Table, at: int, rows: Rows) -> Floats:
    """A column of numbers that is no input, in whatever unit the file has."""
    cells, gaps = _cells(table, at, rows), Gaps(table.source.missing)
    texts = cells.present(lambda text: is_number_gap(text) or gaps.is_own(text))
    decimal = table.source.decimal or evident_decimal(map(trim, table.sample[at])) or table.decimal
    return cells.spread(read_numbers(cells, texts, decimal or table.usual_decimal, _REMEDY)[0])


def read_weights(table: Table, at: int, rows: Rows, outcomes: Floats | None) -> Floats:
    """A row without an outcome needs no weight, since training leaves it out."""
    weights = _amounts(table, at, rows)
    if outcomes is not None:
        weights[np.isnan(outcomes) & np.isnan(weights)] = 0
    check_weights(weights, table, at, rows.numbers)
    return weights


def read_target(table: Table, model: Model, at: int, rows: Rows) -> Floats:
    """Each row's class index or value, and NaN where it has none."""
    if not model.classes:
        return _amounts(table, at, rows)
    cells = _cells(table, at, rows)
    labels = [category_text(label) for label in model.classes]
    exact = {label: float(index) for index, label in enumerate(labels)}
    loose = {loose_text(label): index for label, index in exact.items()}
    truth = boolean_spellings("", " ")
    if len(labels) == 2 and {truth.get(label) for label in labels} == {"", " "}:
        loose |= {text: exact[label] for label in labels for text in truth if truth[text] == truth[label]}
    index_of = {}
    gaps = Gaps(table.source.missing)
    for text in cells.present(lambda text: text not in exact and gaps.among_categories(text)):
        number = parse_number(text, ".") or parse_number(text, ",")
        forms = [loose_text(text), *([category_text(number[0])] if number else [])]
        index = exact.get(text, next((loose[form] for form in forms if form in loose), None))
        if index is not None:
            index_of[text] = index
        elif not is_number_gap(text):
            raise cells.fault(text, f"which is not one of the model's classes. {_REMEDY}")
    return cells.spread(index_of)

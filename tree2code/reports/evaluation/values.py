"""Divides a table's rows by the values of the column that `--by` names. Dates go by month."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from tree2code.analysis.ranking import rows_by_group
from tree2code.errors import Tree2CodeError
from tree2code.ir import Ints
from tree2code.ir.reading_rules import is_missing_number, trim
from tree2code.ir.validation import BLANK_VALUE
from tree2code.ir.values import days_to_date
from tree2code.tables import Source
from tree2code.tables.cells.date_notation import find_pattern, is_date, read_dates
from tree2code.tables.cells.number_notation import number_value
from tree2code.tables.cells.text_column import TextColumn
from tree2code.tables.datasets.categories import loose_text
from tree2code.tables.datasets.missing_marks import MissingMarks

MAX_VALUES = 120  # ten years of months
_MAX_SPELLINGS = 20  # of one value, such as in other case or padding. Far more texts than that are refused unread
_MONTH_LENGTH = len("2025-01")


def rows_by_value(cells: Sequence[str], column: str, source: Source) -> dict[str, Ints]:
    """Return the positions of the rows that have each value, in the values' order. Blank cells come last."""
    texts = [trim(cell) for cell in cells]
    marks = MissingMarks(source.missing)
    counts = Counter(texts)
    present = [text for text, _ in counts.most_common() if text and not marks.is_user_mark(text)]
    label_of_text = _months(texts, present, column, source) or _merged_spellings(present, column)
    labels = list(dict.fromkeys(label_of_text.values()))
    _refuse_too_many(len(labels), MAX_VALUES, column)
    labels = list(dict.fromkeys([*labels, BLANK_VALUE]))
    position = {label: index for index, label in enumerate(labels)}
    position_of_text = {text: position[label_of_text.get(text, BLANK_VALUE)] for text in counts}
    groups = rows_by_group(np.array([position_of_text[text] for text in texts]))
    return {labels[index]: rows for index, rows in groups.items()}


def _months(texts: list[str], present: Sequence[str], column: str, source: Source) -> Mapping[str, str]:
    """Return the month of each text, from the earliest on, or nothing unless all are dates or mean a missing one."""
    dates = [text for text in present if not is_missing_number(text)]
    if not dates or not all(is_date(text, source.date_format) for text in dates):
        return {}
    first_row = 1 + int(source.header and source.path is not None)
    cells = TextColumn.from_texts(source.name, column, texts, np.arange(len(texts)) + first_row)
    days = read_dates(cells, dates, find_pattern(cells, dates, source.date_format), remedy="")
    return {text: days_to_date(days[text]).isoformat()[:_MONTH_LENGTH] for text in sorted(days, key=days.__getitem__)}


def _merged_spellings(commonest_first: Sequence[str], column: str) -> Mapping[str, str]:
    """Return the commonest spelling of each text's value. Numbers are in order of size, and words alphabetical."""
    _refuse_too_many(len(commonest_first), MAX_VALUES * _MAX_SPELLINGS, column)
    numbers = {text: number_value(text) for text in commonest_first if not is_missing_number(text)}
    value_of_text: dict[str, tuple[float, str]]
    if None in numbers.values():
        value_of_text = {text: (0.0, loose_text(text)) for text in commonest_first}
    else:
        value_of_text = {text: (number or 0.0, "") for text, number in numbers.items()}
    spelling_of_value: dict[tuple[float, str], str] = {}
    in_order = sorted(value_of_text, key=value_of_text.__getitem__)
    return {text: spelling_of_value.setdefault(value_of_text[text], text) for text in in_order}


def _refuse_too_many(count: int, limit: int, column: str) -> None:
    if count > limit:
        raise Tree2CodeError(
            f"{column!r} has over {MAX_VALUES} values or months. Give --by a column that has fewer, such as the year."
        )

"""Finding the rows that come after a date, a month or a number, for `--holdout-after COLUMN=VALUE`.

    VALUE         the column holds         the later rows are those
    2024-06-30    dates                    from 1 July 2024
    2024-06       dates or months          from 1 July 2024
    2023          dates or months          from 1 January 2024
    2023          numbers                  above 2023

`HoldoutAfter` records the last day or number that is not later, and how the column was written.
"""

import calendar
import re
from collections.abc import Collection
from datetime import date

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir import Bools, Floats
from tree2code.ir.metadata import HoldoutAfter
from tree2code.ir.reading_rules import PLAIN_NUMBER, trim
from tree2code.ir.values import category_text, date_to_days, days_to_date
from tree2code.tables.cells.date_notation import SERIAL, find_pattern, is_date, read_dates, read_serial_dates
from tree2code.tables.cells.number_notation import evident_decimal, is_number, parse_number, read_numbers
from tree2code.tables.cells.text_column import TextColumn
from tree2code.tables.datasets.column_types import choose_decimal
from tree2code.tables.datasets.missing_marks import MissingMarks
from tree2code.tables.source import Source
from tree2code.tables.table import Table

_REMEDY = "--holdout-after needs a date or a number in every row. Correct it, or remove the row."
_TEXTS_TO_SCREEN = 20
_YEAR = r"(?:19|20)[0-9]{2}"
_TIME_OF_DAY = re.compile(r"[T ]([0-9]{1,2}:[0-9:.]+)")
# Spellings of a period that an input's reader would take for text or for a number, each with its `strptime` pattern.
_MONTHS = {
    "%Y-%m": re.compile(rf"{_YEAR}-[0-9]{{1,2}}"),
    "%Y/%m": re.compile(rf"{_YEAR}/[0-9]{{1,2}}"),
    "%m/%Y": re.compile(rf"[0-9]{{1,2}}/{_YEAR}"),
    "%m-%Y": re.compile(rf"[0-9]{{1,2}}-{_YEAR}"),
    "%m.%Y": re.compile(rf"(?:0[1-9]|1[0-2])\.{_YEAR}"),
}
_DIGITS_ONLY = {
    "%Y%m%d": re.compile(rf"{_YEAR}[0-9]{{4}}"),
    "%Y%m": re.compile(rf"{_YEAR}[0-9]{{2}}"),
    "%Y": re.compile(_YEAR),
}


def choose_boundary(cells: TextColumn, value: str, table: Table) -> tuple[HoldoutAfter, Bools]:
    """Return the boundary that the user's VALUE names in a training table, and which rows come after it."""
    source = table.source
    value = trim(value)
    texts = _filled_texts(cells, source)
    has_dates = any(_is_date_or_month(text, source) for text in texts[:_TEXTS_TO_SCREEN])
    if is_number(value) and not has_dates:
        decimal = choose_decimal(table, texts)
        positions = _read_numbers(cells, texts, decimal)
        last = _number_in(value, decimal or ".")
        boundary = HoldoutAfter(cells.name, category_text(last), is_date=False, notation=decimal)
    else:
        positions, pattern = _read_days(cells, texts, source, None)
        last = _last_day_of(value, source, pattern, (positions.min(), positions.max()))
        boundary = HoldoutAfter(cells.name, str(days_to_date(last)), is_date=True, notation=pattern)
    is_later = positions > last
    _refuse_empty_side(source, boundary, positions, is_later)
    return boundary, is_later


def find_later_rows(cells: TextColumn, boundary: HoldoutAfter, source: Source) -> Bools:
    """Return which rows come after the boundary that a model records. The table may have been saved in another form."""
    texts = _filled_texts(cells, source)
    if boundary.is_date:
        return _read_days(cells, texts, source, boundary.notation)[0] > date_to_days(boundary.value)
    decimal = source.decimal or evident_decimal(texts) or boundary.notation
    return _read_numbers(cells, texts, decimal) > float(boundary.value)


def _filled_texts(cells: TextColumn, source: Source) -> list[str]:
    """Return the column's distinct texts. A cell that is blank, or marked as missing, is an error."""
    marks = MissingMarks(source.missing)
    for text in cells.trimmed:
        if marks.among_dates(text):
            raise cells.cell_error(text, f"which is a missing value. {_REMEDY}")
    return list(dict.fromkeys(cells.trimmed))


def _is_date_or_month(text: str, source: Source) -> bool:
    return is_date(text, source.date_format) or any(shape.fullmatch(text) for shape in _MONTHS.values())


def _read_numbers(cells: TextColumn, texts: Collection[str], decimal: str | None) -> Floats:
    return cells.spread(read_numbers(cells, texts, decimal, _REMEDY)[0])


def _number_in(value: str, decimal: str) -> float:
    """Return a number as a command line writes it, or else as the column does."""
    if PLAIN_NUMBER.fullmatch(value):
        return float(value)
    number = parse_number(value, decimal)
    if number is None:
        raise Tree2CodeError(f"--holdout-after cannot read the number {value!r}. Write it like 1234.5.")
    return number[0]


def _read_days(cells: TextColumn, texts: list[str], source: Source, known: str | None) -> tuple[Floats, str]:
    """Return each row's day, which for a month is its first, and the pattern in which the column is written."""
    pattern = None if is_date(texts[0], source.date_format) else _pattern_of_period(texts[0])
    if pattern is None:
        serial_days = read_serial_dates(texts, SERIAL, None)
        if len(serial_days) == len(texts):
            return cells.spread(serial_days), SERIAL
        pattern = find_pattern(cells, texts, source.date_format, known)
    return cells.spread(read_dates(cells, texts, pattern, _REMEDY)), pattern


def _pattern_of_period(text: str) -> str | None:
    return next((pattern for pattern, shape in (_MONTHS | _DIGITS_ONLY).items() if shape.fullmatch(text)), None)


def _last_day_of(value: str, source: Source, column_pattern: str, column_range: tuple[float, float]) -> float:
    """Return the day that VALUE names, or the last day of its month or year. 03/04/2024 is read as the column is."""
    if (time := _TIME_OF_DAY.search(value)) and time[1].strip("0:."):
        raise Tree2CodeError(f"--holdout-after divides the rows by whole days. Leave the time out of {value!r}.")
    cell = TextColumn.from_texts("", "", [value], np.ones(1, np.intp))
    try:
        pattern = _pattern_of_period(value) or find_pattern(cell, [value], source.date_format, column_pattern)
        day = days_to_date(read_dates(cell, [value], pattern, "", column_range)[value])
    except Tree2CodeError:
        raise Tree2CodeError(
            f"--holdout-after cannot read {value!r} as one date. Write a day like 2024-06-30, or a month like 2024-06."
        ) from None
    if pattern == "%Y":
        day = date(day.year, 12, 31)
    elif "%d" not in pattern:
        day = day.replace(day=calendar.monthrange(day.year, day.month)[1])
    return date_to_days(day)


def _refuse_empty_side(source: Source, boundary: HoldoutAfter, positions: Floats, is_later: Bools) -> None:
    if is_later.any() and not is_later.all():
        return
    ends = [positions.min(), positions.max()]
    first, last = (days_to_date(end) if boundary.is_date else category_text(end) for end in ends)
    which, outcome = ("every", "none is left to train on") if is_later.any() else ("no", "there is no holdout")
    raise Tree2CodeError(
        f"{source.name}: {boundary.column!r} is after {boundary.value} in {which} row, so {outcome}. "
        f"It runs from {first} to {last}. Give --holdout-after a value in between."
    )

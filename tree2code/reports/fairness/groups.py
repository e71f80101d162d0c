"""Reads `--protected`, and puts each row in a group.

option            cells                        groups
sex               F, " f", M, n/a              F, M, (blank)
marriage          1, 1.0, 2                    1, 2
age:62            35, "61,5", 70               under 62, 62 or more
born:1965-01-01   31/03/1950, 01/12/1990       before 1965-01-01, 1965-01-01 or later
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Ints
from tree2code.ir.fairness import BLANK_GROUP
from tree2code.ir.reading_rules import trim
from tree2code.ir.values import days_to_date
from tree2code.tables import Source
from tree2code.tables.cells.date_notation import SERIAL, find_pattern, is_date, read_dates, read_serial_dates
from tree2code.tables.cells.number_notation import evident_decimal, is_number, number_value, parse_number, read_numbers
from tree2code.tables.cells.text_column import TextColumn, quote_cell
from tree2code.tables.datasets.categories import loose_text
from tree2code.tables.datasets.missing_marks import MissingMarks
from tree2code.tables.frames import Levels
from tree2code.wording import words

MOST_GROUPS = 60  # enough for the states of a country
MOST_NUMBERED_GROUPS = 20  # more numbers or dates than this are amounts, such as ages, and not codes
_FEW_GROUPS = 5  # so many are groups however few the rows are
_REMEDY = "Correct it, leave the cell empty, or pass --missing with that text."


@dataclass(frozen=True)
class Protected:
    """A protected column, and perhaps a number or a date that divides it into two groups."""

    column: str
    value: str | None = None


class Grouping(NamedTuple):
    """The names of a column's groups, and the position of each row's among them. Every group has a row."""

    names: list[str]
    of_row: Ints


def parse_protected(texts: str | Iterable[str] | None) -> list[Protected]:
    """Return what each `COLUMN` or `COLUMN:VALUE` asks for, once.

    What follows the last colon is a VALUE only if it is a number, a date or nothing. So "applicant:sex" is a column,
    and the column "Q:1" is written "Q:1:".
    """
    listed = [texts] if isinstance(texts, str) else texts or ()
    return list(dict.fromkeys(_parse_one(str(text)) for text in listed))


def _parse_one(text: str) -> Protected:
    column, colon, value = text.rpartition(":")
    value = trim(value)
    has_value = bool(colon) and (not value or is_number(value) or is_date(value, None))
    protected = Protected(trim(column), value or None) if has_value else Protected(text)
    if not trim(protected.column):
        raise Tree2CodeError(f"--protected takes COLUMN or COLUMN:VALUE, such as sex or age:62, not {text!r}.")
    return protected


class _UnnumberedCells(TextColumn):
    """A column whose errors name no row, since its rows may be only a part of their table."""

    def cell_error(self, text: str, problem: str) -> Tree2CodeError:
        return Tree2CodeError(f"{self.file}: the protected column {self.name!r} holds {quote_cell(text)}, {problem}")


def group_rows(protected: Protected, texts: Sequence[str], source: Source, codes: Collection[float] = ()) -> Grouping:
    """Return the group of each cell. `codes` are numbers that are no amounts, and so lie on neither side of a VALUE."""
    levels = Levels.from_texts(texts)
    cells = _UnnumberedCells(source.name, protected.column, levels.values, levels.positions, np.arange(len(texts)))
    marks = MissingMarks([*source.missing, BLANK_GROUP])
    if protected.value is None:
        return _group_by_value(cells, marks, source)
    if is_number(protected.value):
        values, divider = _read_numbers(cells, protected.value, marks, source)
        values[np.isin(values, [*codes, *_marked_numbers(marks)])] = np.nan
        names = [f"under {words.number(divider)}", f"{words.number(divider)} or more"]
    else:
        values, divider = _read_days(cells, protected.value, marks, source)
        names = [f"before {days_to_date(divider)}", f"{days_to_date(divider)} or later"]
    return _grouping(names, np.where(np.isnan(values), np.nan, values >= divider))


def _grouping(names: Sequence[str], positions: Floats) -> Grouping:
    """Return the groups that have rows. A position that is NaN puts a row in the blank group."""
    all_names = [*names, BLANK_GROUP]
    present, of_row = np.unique(np.nan_to_num(positions, nan=len(names)).astype(np.intp), return_inverse=True)
    return Grouping([all_names[position] for position in present.tolist()], of_row)


def _marked_numbers(marks: MissingMarks) -> list[float]:
    return [number for number in map(number_value, marks.user_marks) if number is not None]


def _group_by_value(cells: TextColumn, marks: MissingMarks, source: Source) -> Grouping:
    counts = cells.count_texts(marks.among_numbers)
    are_amounts = all(is_number(text) or is_date(text, source.date_format) for text in counts)
    if not are_amounts:
        counts = cells.count_texts(marks.among_categories)
    name_of_text = _group_names(counts, marks, source)
    names = sorted(set(name_of_text.values()))
    _refuse_if_too_many(cells, len(names), sum(counts.values()), are_amounts)
    position_of_name = {name: float(position) for position, name in enumerate(names)}
    return _grouping(names, cells.spread({text: position_of_name[name] for text, name in name_of_text.items()}))


def _group_names(counts: Mapping[str, int], marks: MissingMarks, source: Source) -> dict[str, str]:
    """Return the name of each text's group: its number, or else the commonest of its variants in case and spacing."""
    decimal = source.decimal or evident_decimal(counts) or "."
    marked_numbers = _marked_numbers(marks)
    usual_spelling: dict[str, str] = {}
    name_of_text = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        number, unit = parse_number(text, decimal) or (None, "")
        if number is None or unit:
            name_of_text[text] = usual_spelling.setdefault(loose_text(text), text)
        elif number not in marked_numbers:
            name_of_text[text] = words.number(number)
    return name_of_text


def _refuse_if_too_many(cells: TextColumn, n_groups: int, n_rows: int, are_amounts: bool) -> None:
    """Refuse a column whose groups would be single people, or too many to read."""
    most = MOST_NUMBERED_GROUPS if are_amounts else MOST_GROUPS
    if n_groups <= min(most, max(_FEW_GROUPS, n_rows // 2)):
        return
    divide = f"with --protected {cells.name}:VALUE, which gives two groups: under VALUE, and from it"
    remedy = f"Divide it {divide}."
    if not are_amounts:
        remedy = f"Merge them into fewer groups. Only numbers or dates can be divided {divide}."
    raise Tree2CodeError(
        f"{cells.file}: the protected column {cells.name!r} has {n_groups:,} different values in {n_rows:,} rows, "
        f"which is too many to compare as groups. {remedy}"
    )


def _read_numbers(cells: TextColumn, divider: str, marks: MissingMarks, source: Source) -> tuple[Floats, float]:
    """Return the number in each cell, and the one that divides them."""
    texts = cells.count_texts(marks.among_numbers)
    if texts and not any(map(is_number, texts)):
        example = next(iter(texts))
        if is_date(example, source.date_format):
            raise cells.cell_error(example, f"a date. Divide it at a date, as in {cells.name}:1965-01-01.")
        raise cells.cell_error(example, f"which is not a number. For its own groups, pass --protected {cells.name}.")
    decimal = source.decimal or evident_decimal(texts) or "."
    number_of_text, _ = read_numbers(cells, texts, decimal, _REMEDY)
    as_in_column = parse_number(divider, decimal)
    number = as_in_column[0] if as_in_column else number_value(divider)
    if number is None or not math.isfinite(number):
        raise Tree2CodeError(f"--protected cannot divide {cells.name!r} at {divider!r}. Give a finite number.")
    return cells.spread(number_of_text), number


def _read_days(cells: TextColumn, divider: str, marks: MissingMarks, source: Source) -> tuple[Floats, float]:
    """Return the day in each cell, and the one that divides them."""
    texts = cells.count_texts(marks.among_dates)
    serials = read_serial_dates(texts, SERIAL, None)
    written = [text for text in texts if text not in serials]
    pattern = find_pattern(cells, written, source.date_format)
    days = cells.spread(serials | read_dates(cells, written, pattern, _REMEDY))

    option = _DividingDate(None, cells.name, [divider], np.zeros(1, np.intp), np.zeros(1, np.intp))
    return days, read_dates(option, [divider], find_pattern(option, [divider], pattern), "")[divider]


class _DividingDate(TextColumn):
    """The VALUE of the option, as a column of one cell that the readers of dates can take."""

    def cell_error(self, text: str, problem: str) -> Tree2CodeError:
        return Tree2CodeError(f"--protected {self.name}:{text} could mean two dates. Write it like 1965-03-31.")

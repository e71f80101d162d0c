"""Finding the header of a table, the row where its data starts, and a last row of totals.

An export from a spreadsheet often has more than names and data:

    Loans, March 2024                a title: it fills few of the columns
    job       amount    term         the header
              EUR       months       a row of labels: words above the columns of numbers
    Sales     1100      36           the first row of data
    Office    1300      60
    Total     2400                   a row of totals

The header is the row that holds the most names that the caller expects. If none holds any, it is the first row that
fills most columns, unless that row looks like data.
"""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tree2code.ir.reading_rules import is_missing_number, trim
from tree2code.tables.cells.number_notation import is_number
from tree2code.tables.column_names import loose_name

Row = Sequence[str]

ROWS_TO_EXAMINE = 200
_MOST_ROWS_ABOVE_DATA = 40
_ROWS_TO_TYPE_COLUMNS = 20
_TOTAL = re.compile(r"((grand |sub)?totals?|totale|totaal|sum|summe|gesamt|итого|合计|合計) ?:?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    """The names of a table's columns, and the row where its data starts."""

    names: list[str]
    first_data_row: int
    named: bool  # False if there is no header, so that the names are column_1, column_2 and so on
    notices: tuple[str, ...]


def find_layout(head: Sequence[Row], wanted: Collection[str], has_header: bool) -> Layout:
    """Return the layout of a table, given its first rows, of which at least one is not blank.

    `wanted` has the names of columns that the caller expects. `has_header` is False if the user says there is none.
    """
    finder = _HeaderFinder([_trim_row(row) for row in head[:ROWS_TO_EXAMINE]])
    header_index = finder.find_header(wanted) if has_header else None
    notices = []
    if header_index is not None:
        header = finder.rows[header_index]
        first_data_row = header_index + 1
        while first_data_row < _MOST_ROWS_ABOVE_DATA and finder.is_label_row(first_data_row):
            first_data_row += 1
    elif has_header:
        header = []
        first_data_row = finder.first_full_row
        notices.append("The first row is data, so the columns are called column_1, column_2 and so on.")
    else:
        header = []
        first_data_row = 0

    n_titles = sum(any(row) for index, row in enumerate(finder.rows[:first_data_row]) if index != header_index)
    if n_titles:
        notices.append(f"Skipped {n_titles} {'row' if n_titles == 1 else 'rows'} of titles above the data.")
    names = _column_names(header or [""] * finder.width, head[first_data_row:])
    return Layout(names, first_data_row, named=header_index is not None, notices=tuple(notices))


def is_total_row(last_row: Row, first_rows: Sequence[Row]) -> bool:
    """Return whether a table's last row holds totals.

    Such a row opens with a word for total that no other row has in that column, and holds only numbers besides.
    """
    filled = [(position, text) for position, text in enumerate(_trim_row(last_row)) if not is_missing_number(text)]
    if len(filled) < 2:
        return False
    (position, word), *others = filled
    if not _TOTAL.fullmatch(word) or not all(is_number(text) for _, text in others):
        return False
    other_rows = (row for row in first_rows if row != last_row and position < len(row))
    return all(trim(row[position]) != word for row in other_rows)


def column_cells(rows: Sequence[Row], position: int) -> list[str]:
    """Return the cells of one column, from those rows that are long enough to have one."""
    return [row[position] for row in rows if position < len(row)]


def _column_names(header: Row, data: Sequence[Row]) -> list[str]:
    """Return the header with a made-up name for each empty cell. Those at its end count only above some data."""
    width = _filled_width(header)
    if width < len(header):
        data_width = max((_filled_width(_trim_row(row)) for row in data), default=0)
        width = max(width, data_width)
    return [name or f"column_{position + 1}" for position, name in enumerate(header[:width])]


def _trim_row(row: Row) -> list[str]:
    return [trim(cell) for cell in row]


def _filled_width(row: Row) -> int:
    """Return the length of a row without the empty cells at its end."""
    return max((position + 1 for position, cell in enumerate(row) if cell), default=0)


class _HeaderFinder:
    """Tells a header from titles, labels and data, by comparing the first rows with those further down."""

    def __init__(self, rows: list[list[str]]) -> None:
        self.rows = rows  # trimmed
        filled_rows = [row for row in rows if any(row)]
        data_rows = filled_rows[len(filled_rows) // 2 :]  # the lower half is taken to be data
        width_counts = Counter(map(len, data_rows))
        self.width = max(width_counts, key=lambda width: (width_counts[width], width))
        # For each column, how often each text occurs in it.
        self._text_counts = [Counter(column_cells(filled_rows, position)) for position in range(self.width)]

        self._numeric_columns = set()
        n_columns_in_use = 0
        for position in range(self.width):
            cells = column_cells(data_rows[-_ROWS_TO_TYPE_COLUMNS:], position)
            texts = [cell for cell in cells if not is_missing_number(cell)]
            if texts:
                n_columns_in_use += 1
            if sum(map(is_number, texts)) > len(texts) / 2:
                self._numeric_columns.add(position)

        # A full row fills more than half of the columns in use, which a title does not.
        self._full_rows = [index for index, row in enumerate(rows) if sum(map(bool, row)) > n_columns_in_use / 2]
        self.first_full_row = self._full_rows[0] if self._full_rows else rows.index(filled_rows[0])

    def find_header(self, wanted: Collection[str]) -> int | None:
        """Return the index of the header, or None if the table starts with data."""
        wanted_names = set(map(loose_name, wanted))
        n_matches = {
            index: sum(loose_name(cell) in wanted_names for cell in self.rows[index])
            for index in self._full_rows
            if self._may_be_header(index, wanted_names)
        }
        if any(n_matches.values()):
            return max(n_matches, key=lambda index: (n_matches[index], self._count_distinct_texts(index)))
        if self._looks_like_data(self.rows[self.first_full_row]):
            return None
        # Of several rows of words, the one with the most distinct texts holds the names.
        last = self.first_full_row
        while self.is_label_row(last + 1):
            last += 1
        return max(range(self.first_full_row, last + 1), key=self._count_distinct_texts)

    def is_label_row(self, index: int) -> bool:
        """Return whether a row holds further names or units: words above numbers, and nothing that the data repeats."""
        if index + 1 >= len(self.rows) or any(map(is_number, self.rows[index])):
            return False
        words = self._present_cells(self.rows[index])
        if len(self._numeric_columns.intersection(words)) < 2:
            return False
        return all(self._text_counts[position][word] <= 2 for position, word in words.items())

    def _may_be_header(self, index: int, wanted_names: Collection[str]) -> bool:
        """Return whether a full row could be the header. A row of data may hold a wanted name as a category."""
        if index >= _MOST_ROWS_ABOVE_DATA:
            return False
        if index == self.first_full_row:
            return True
        row = self.rows[index]
        for cell, counts in zip(row, self._text_counts, strict=False):
            if loose_name(cell) in wanted_names and counts[cell] > 1:
                return False
        return not any(is_number(cell) for position, cell in enumerate(row) if position in self._numeric_columns)

    def _looks_like_data(self, row: Row) -> bool:
        """Return whether the row has numbers in the columns of numbers, and otherwise texts that mostly recur."""
        if len(row) > 2 and list(row) == [str(position) for position in range(len(row))]:
            return False  # 0, 1, 2 is how pandas names the columns of an array
        cells = self._present_cells(row)
        if not cells:
            return False
        recurs = []
        for position, cell in cells.items():
            if position not in self._numeric_columns:
                recurs.append(self._text_counts[position][cell] > 1)
            elif not is_number(cell):
                return False
        return sum(recurs) >= len(recurs) / 2

    def _present_cells(self, row: Row) -> dict[int, str]:
        """Return the row's cells that are not missing values, by position."""
        return {position: cell for position, cell in enumerate(row[: self.width]) if not is_missing_number(cell)}

    def _count_distinct_texts(self, index: int) -> int:
        return len(set(self.rows[index]) - {""})

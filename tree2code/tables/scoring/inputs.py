"""Reading one input's column of a file that a model scores.

A column of plain numbers is cast by DuckDB, and only the cells that it cannot cast come to Python as text. Any other
column comes as text. Either way a ColumnReader gives the encoded values.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from tree2code.ir import Feature, Floats
from tree2code.ir.reading_rules import is_missing_number
from tree2code.ir.values import category_text
from tree2code.tables.cells.column_reader import ColumnReader, FileStyle
from tree2code.tables.cells.number_notation import is_currency, is_number
from tree2code.tables.cells.text_column import quote_cell
from tree2code.tables.datasets.categories import loose_text
from tree2code.tables.frames import Levels
from tree2code.tables.table import Rows, Table

_MOST_UNSEEN_TEXTS_COUNTED = 100


class InputReader:
    """A reader of one input's column, batch after batch, which also counts the categories that the model never saw."""

    def __init__(self, table: Table, position: int, feature: Feature) -> None:
        self.position = position
        self._table = table
        self._feature = feature
        self._reader = ColumnReader(feature, _file_style(table, position), table.sample[position])
        self._n_unseen_rows = 0
        self._unseen_counts: Counter[str] = Counter()
        self._near_miss: tuple[str, str] | None = None  # an unseen text, and the category that it resembles

    @property
    def is_plain(self) -> bool:
        """Whether the column holds plain numbers, which DuckDB's own cast reads rightly."""
        if self._table.stores_numbers(self.position):
            return self._reader.is_numeric
        if self._feature.kind != "number" or self._reader.decimal != ".":
            return False
        if any(map(is_number, self._feature.spellings)):  # the cast would take such a mark for its value
            return False
        return not self._reader.trained_unit or is_currency(self._reader.trained_unit)

    @property
    def marks(self) -> list[str]:
        """The marks for a missing value among the column's first cells, which DuckDB can turn into NaN itself."""
        marks = (cell for cell in set(self._table.sample[self.position]) if is_missing_number(cell))
        return sorted({"", *marks})

    def read(self, rows: Rows) -> Floats:
        """Return the column's encoded values in one batch of rows."""
        if self.position in rows.values:
            encoded = self._read_cast_numbers(rows)
        else:
            encoded = self._reader.read(rows.cells(self.position), rows.numbers)
        if self._feature.is_categorical:
            is_unseen = self._feature.prepare(encoded) == len(self._feature.categories)
            cells = rows.texts.get(self.position, encoded)
            self._count_unseen([category_text(cells[row]) for row in np.flatnonzero(is_unseen).tolist()])
        return encoded

    def notices(self) -> Iterator[str]:
        """Yield what the user should know about the rows that were read so far."""
        subject = f"Column {self._feature.name!r}"
        if self._reader.lacks_percent_signs:
            yield f"{subject} had percent signs in training and has none here. 12 is read as 12%."
        if self._n_unseen_rows:
            examples = ", ".join(quote_cell(text) for text, _ in self._unseen_counts.most_common(3))
            rows = row_count_text(self._n_unseen_rows)
            yield f"{subject} has a category that the model never saw in {rows}, such as {examples}."
        if self._near_miss:
            text, category = self._near_miss
            yield f"{subject} holds {text!r}, which differs from {category!r} only in case or spaces."

    def _read_cast_numbers(self, rows: Rows) -> Floats:
        """Read the numbers that DuckDB has cast, and then the texts that it could not."""
        uncast_rows, uncast_texts = rows.unread(self.position)
        numbers = rows.values[self.position]
        numbers[uncast_rows] = np.nan
        encoded = self._reader.read(numbers)
        if uncast_texts:
            encoded[uncast_rows] = self._reader.read(Levels.from_texts(uncast_texts), rows.numbers[uncast_rows])
        return encoded

    def _count_unseen(self, texts: list[str]) -> None:
        self._n_unseen_rows += len(texts)
        for text, count in Counter(texts).items():
            if text in self._unseen_counts or len(self._unseen_counts) < _MOST_UNSEEN_TEXTS_COUNTED:
                self._unseen_counts[text] += count
            if self._near_miss is None:
                category = self._category_of_loose_text.get(loose_text(text))
                if category is not None:
                    self._near_miss = (text, category)

    @cached_property
    def _category_of_loose_text(self) -> dict[str, str]:
        return {loose_text(text): text for text in self._feature.categories if isinstance(text, str)}


def _file_style(table: Table, position: int) -> FileStyle:
    source = table.source
    return FileStyle(
        file=source.name,
        column=table.names[position],
        known_decimal="." if position in table.with_points else source.decimal,
        shown_decimal=table.decimal if table.separator else None,
        usual_decimal=table.usual_decimal,
        date_format=source.date_format,
        missing=source.missing,
        padding=table.padding,
        has_percent_cells=lambda: position in table.percent_columns,
    )


def row_count_text(count: int) -> str:
    """Return a number of rows in words: "1 row" or "1,200 rows"."""
    return "1 row" if count == 1 else f"{count:,} rows"

"""One input of a file that a model scores."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from tree2code.ir import Feature, Floats
from tree2code.ir.reading_rules import is_number_gap
from tree2code.ir.values import category_text
from tree2code.tables.cells.column_reader import ColumnReader, FileStyle
from tree2code.tables.cells.number_notation import is_currency, is_number
from tree2code.tables.datasets.categories import loose_text
from tree2code.tables.frames import Levels
from tree2code.tables.table import Rows, Table


class InputColumn:
    """Reads one input of a file, batch after batch, and counts what the model never saw."""

    def __init__(self, table: Table, at: int, feature: Feature) -> None:
        self.at, self._table, self._feature = at, table, feature
        self._reader = ColumnReader(feature, _style(table, at), table.sample[at])
        self._unseen_rows = 0
        self._unseen: Counter[str] = Counter()  # the first few
        self._near_miss: tuple[str, str] | None = None

    @property
    def is_plain(self) -> bool:
        """Whether DuckDB's own cast reads its numbers rightly."""
        if self._table.stores_numbers(self.at):
            return self._reader.is_numeric
        marks_are_words = not any(map(is_number, self._feature.spellings))
        has_no_scale = not self._reader.unit or is_currency(self._reader.unit)
        return self._feature.kind == "number" and self._reader.decimal == "." and marks_are_words and has_no_scale

    @property
    def marks(self) -> list[str]:
        """The file's first marks for missing, which DuckDB can settle without handing them over as text."""
        marks = (cell for cell in set(self._table.sample[self.at]) if is_number_gap(cell))
        return sorted({"", *marks})

    def read(self, rows: Rows) -> Floats:
        if self.at in rows.values:
            positions, cells = rows.unread(self.at)
            rows.values[self.at][positions] = np.nan
            encoded = self._reader.read(rows.values[self.at])
            if cells:
                encoded[positions] = self._reader.read(Levels.of_texts(cells), rows.numbers[positions])
        else:
            encoded = self._reader.read(rows.cells(self.at), rows.numbers)
        if self._feature.is_categorical:
            unseen = np.flatnonzero(self._feature.prepare(encoded) == len(self._feature.categories)).tolist()
            written = rows.texts.get(self.at, encoded)
            self._count_unseen([category_text(written[row]) for row in unseen])
        return encoded

    def _count_unseen(self, texts: list[str]) -> None:
        self._unseen_rows += len(texts)
        for text, rows in Counter(texts).items():
            if text in self._unseen or len(self._unseen) < 100:
                self._unseen[text] += rows
            if self._near_miss is None and (similar := self._similar.get(loose_text(text))) is not None:
                self._near_miss = text, similar

    @cached_property
    def _similar(self) -> dict[str, str]:
        return {loose_text(text): text for text in self._feature.categories if isinstance(text, str)}

    def notices(self) -> Iterator[str]:
        subject = f"Column {self._feature.name!r}"
        if self._reader.lacks_percent_signs:
            yield f"{subject} had percent signs in training and has none here. 12 is read as 12%."
        if self._unseen_rows:
            examples = ", ".join(repr(text[:60]) for text, _ in self._unseen.most_common(3))
            rows = counted_rows(self._unseen_rows)
            yield f"{subject} has a category that the model never saw in {rows}, such as {examples}."
        if self._near_miss:
            text, similar = self._near_miss
            yield f"{subject} holds {text!r}, which differs from {similar!r} only in case or spaces."


def _style(table: Table, at: int) -> FileStyle:
    source = table.source
    return FileStyle(
        source.name,
        table.names[at],
        "." if at in table.with_points else source.decimal,
        table.decimal if table.separator else None,
        table.usual_decimal,
        source.date_format,
        source.missing,
        table.padding,
        has_percent_cells=lambda: at in table.percent_columns,
    )


def counted_rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"

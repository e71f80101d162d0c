"""Which row names the columns, where the data starts, and whether the last row is a total."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tree2code.ir.reading_rules import is_number_gap, trim
from tree2code.tables.cells.number_notation import is_number
from tree2code.tables.frames import loose_name

Row = Sequence[str]

_TOP = 40  # the header is among this many rows
_TOTAL = re.compile(r"((grand |sub)?totals?|totale|totaal|sum|summe|gesamt|итого|合计|合計) ?:?", re.IGNORECASE)


@dataclass(frozen=True)
class Layout:
    names: list[str]
    start: int  # the first row of data
    named: bool
    notices: tuple[str, ...]


def find_layout(head: Sequence[Row], wanted: Collection[str], has_header: bool) -> Layout:
    """From a table's first rows, of which one at least is not blank. `wanted` are the names expected."""
    top = _Top([[trim(cell) for cell in row] for row in head[:200]])
    header = top.header(wanted) if has_header else None
    notices = []
    if header is None:
        names: Row = []
        start = top.first_wide if has_header else 0
        if has_header:
            notices.append("The first row is data, so the columns are called column_1, column_2 and so on.")
    else:
        names, start = top.rows[header], header + 1
        while start < _TOP and top.is_labels(start):
            start += 1
    if skipped := sum(map(any, top.rows[:start])) - (header is not None):
        notices.append(f"Skipped {skipped} {'row' if skipped == 1 else 'rows'} of titles above the data.")
    width = _reach(names) if header is not None else top.width
    if len(names) > width or header is None:  # columns without a name count only if they hold something
        used = max((_reach([trim(cell) for cell in row]) for row in head[start:]), default=0)
        width = max(_reach(names), min(used, len(names) or top.width))
    names = [(names[at] if at < len(names) else "") or f"column_{at + 1}" for at in range(width)]
    return Layout(names, start, header is not None, tuple(notices))


def is_total(last: Row, above: Sequence[Row]) -> bool:
    """It opens with a word for total that is no category of its column, and holds only numbers besides."""
    filled = [(at, trim(cell)) for at, cell in enumerate(last) if not is_number_gap(trim(cell))]
    if len(filled) < 2 or not _TOTAL.fullmatch(filled[0][1]):
        return False
    at, word = filled[0]
    return all(is_number(text) for _, text in filled[1:]) and not any(
        row != last and at < len(row) and trim(row[at]) == word for row in above
    )


def _reach(row: Row) -> int:
    return max((at + 1 for at, cell in enumerate(row) if cell), default=0)


class _Top:
    def __init__(self, rows: list[list[str]]) -> None:
        self.rows = rows
        filled = [row for row in rows if any(row)]
        lower = filled[len(filled) // 2 :]
        widths = Counter(map(len, lower))
        self.width = max(widths, key=lambda width: (widths[width], width))
        self.columns = [Counter(row[at] for row in filled if at < len(row)) for at in range(self.width)]
        self.numeric = set()
        used = 0
        for at in range(self.width):
            texts = [row[at] for row in lower[-20:] if at < len(row) and not is_number_gap(row[at])]
            used += bool(texts)
            if sum(map(is_number, texts)) * 2 > len(texts):
                self.numeric.add(at)
        self.wide = [at for at, row in enumerate(rows) if sum(map(bool, row)) * 2 > used]
        self.first_wide = self.wide[0] if self.wide else rows.index(filled[0])

    def header(self, wanted: Collection[str]) -> int | None:
        sought = set(map(loose_name, wanted))
        matches = {
            at: sum(loose_name(cell) in sought for cell in row)
            for at, row in enumerate(self.rows[:_TOP])
            if at in self.wide and not self._repeats(row, sought) and (at == self.first_wide or not self._numbers(row))
        }
        if any(matches.values()):
            return max(matches, key=lambda at: (matches[at], len(set(self.rows[at]) - {""})))
        if self._is_data(self.rows[self.first_wide]):
            return None
        last = self.first_wide
        while self.is_labels(last + 1):
            last += 1
        return max(range(self.first_wide, last + 1), key=lambda at: len(set(self.rows[at]) - {""}))

    def is_labels(self, at: int) -> bool:
        """A second row of names or units: words above numbers, and nothing that the data repeats."""
        if at + 1 >= len(self.rows) or any(map(is_number, row := self.rows[at])):
            return False
        words = [column for column, cell in enumerate(row[: self.width]) if not is_number_gap(cell)]
        above_numbers = len(self.numeric.intersection(words))
        return above_numbers >= 2 and all(self.columns[column][row[column]] <= 2 for column in words)

    def _numbers(self, row: Row) -> int:
        return sum(is_number(cell) for at, cell in enumerate(row) if at in self.numeric)

    def _repeats(self, row: Row, sought: Collection[str]) -> bool:
        return row is not self.rows[self.first_wide] and any(
            loose_name(cell) in sought and column[cell] > 1 for cell, column in zip(row, self.columns, strict=False)
        )

    def _is_data(self, row: Row) -> bool:
        filled = [(at, cell) for at, cell in enumerate(row[: self.width]) if not is_number_gap(cell)]
        if len(row) > 2 and list(row) == [str(at) for at in range(len(row))]:  # as pandas names an array's
            return False
        if not all(is_number(cell) for at, cell in filled if at in self.numeric):
            return False
        repeated = [self.columns[at][cell] > 1 for at, cell in filled if at not in self.numeric]
        return bool(filled) and sum(repeated) * 2 >= len(repeated) and (any(repeated) or not repeated)

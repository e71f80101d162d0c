"""Delimited text and sheets as a Table. DuckDB reads a private UTF-8 copy that holds only the data rows."""

import codecs
import csv
import io
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING

from tree2code.errors import Tree2CodeError
from tree2code.ir.reading_rules import trim
from tree2code.tables.files.duckdb_table import BLANK_LINE, DATA, EMPTY_CELLS, RAGGED, DuckDBTable, sql_text
from tree2code.tables.files.header import Layout, Row, find_layout, is_total
from tree2code.tables.source import Source
from tree2code.tables.table import SAMPLE_ROWS, Table

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_CHUNK = 2**20


@dataclass(frozen=True)
class Reader:
    source: Source
    wanted: Collection[str]
    connection: "DuckDBPyConnection"
    folder: Path

    def text(self, path: Path) -> Table:
        with path.open("rb") as stream:
            start = stream.read(4096)
        try:
            return self._decoded(path, self._encoding(start) if b"\0" in start[:64] else "utf-8-sig")
        except UnicodeDecodeError as error:
            around = error.object[max(0, error.start - _CHUNK) // 4 * 4 :]
            lines = [line for line in around.splitlines() if not line.isascii()]
            return self._decoded(path, self._encoding(start if b"\0" in start[:64] else b"\n".join(lines)))

    def rows(self, rows: Iterator[Row], separator: str | None) -> Table:
        """From rows that are already split."""
        head = list(islice(rows, SAMPLE_ROWS))
        layout = self._layout(head)
        body = self.folder / "body"
        with body.open("w", encoding="utf-8", newline="") as stream:
            writer = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_ALL)
            # A blank row counts only if data follows it. In a single column, a blank line is one.
            blanks, width = 0, len(layout.names)
            for row in chain(head[layout.start :], rows):
                if any(map(trim, row)):
                    writer.writerows([*[[""] * width] * blanks, row])
                    blanks = 0
                elif width == 1 or len(row) > 1:
                    blanks += 1
        return self._table(body, head, layout, ",", separator, quoted=True)

    def _encoding(self, sample: bytes) -> str:
        import chardet

        if (encoding := chardet.detect(sample)["encoding"]) is None:
            raise Tree2CodeError(f"{self.source.name} is not text. Give CSV, TSV, Parquet or a workbook.")
        return codecs.lookup(encoding).name

    def _decoded(self, path: Path, encoding: str) -> Table:
        with path.open(encoding=encoding) as stream:
            lines = list(islice(stream, SAMPLE_ROWS))
            if lines:
                lines[0] = lines[0].removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}")
            declared = lines.pop(0)[4] if lines and lines[0].startswith("sep=") and len(lines[0]) == 6 else None
            separator = self.source.delimiter or declared or self._separator(lines)
            if separator == " ":  # columns may be aligned with several
                return self.rows(_split(map(str.strip, chain(lines, stream)), " "), separator)
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            ends = [(row, reader.line_num) for row in reader]
            head: list[Row] = [row for row, _ in ends]
            layout = self._layout(head)
            if len(layout.names) == 1:
                return self.rows(_split(chain(lines, stream), separator), separator)
            body = self.folder / "body"
            quoted = False
            with body.open("w", encoding="utf-8", newline="") as copy:
                first_line = ends[layout.start - 1][1] if layout.start else 0
                for chunk in chain(lines[first_line:], iter(lambda: stream.read(_CHUNK), "")):
                    quoted = quoted or '"' in chunk
                    copy.write(chunk)
        table = self._table(body, head, layout, separator, separator, quoted)
        filled = [line for line in lines[first_line:] if line.strip()]
        spaced = all(line.count(separator + " ") >= len(layout.names) - 1 for line in filled)
        return replace(table, padding=" " if spaced else "")

    def _separator(self, lines: list[str]) -> str:
        import duckdb

        # The later lines, since titles mislead.
        filled = [line for line in lines[:100] if line.strip()]
        later = filled[len(filled) // 2 :] if len(filled) > 40 else filled
        # DuckDB 1.2 takes decimal commas for separators, even where only another mark gives even rows.
        if len(even := [mark for mark in ",;\t|" if _gives_even_rows(later, mark)]) == 1:
            return even[0]
        sample = self.folder / "sample"
        sample.write_bytes("".join(later).encode())
        options = "header=false, all_varchar=true, ignore_errors=true, strict_mode=false, quote='\"', comment=''"
        with suppress(duckdb.InvalidInputException):
            found = self.connection.execute(f"SELECT Delimiter FROM sniff_csv({sql_text(sample)}, {options})")
            return str(found.fetchall()[0][0])
        raise Tree2CodeError(f"{self.source.name} is empty or has no evident separator. Pass --separator.")

    def _layout(self, head: list[Row]) -> Layout:
        if not any(trim(cell) for row in head[:200] for cell in row):
            raise Tree2CodeError(f"{self.source.name} is empty. Give a table with names and rows of data.")
        return find_layout(head, self.wanted, self.source.header)

    def _table(
        self, body: Path, head: list[Row], layout: Layout, delimiter: str, separator: str | None, quoted: bool
    ) -> Table:
        width = len(layout.names)
        rows, notices = head[layout.start :], layout.notices
        if total := _cut_total(body, delimiter, rows):
            rows = [row for row in rows if row != total]
            notices += ("Skipped the last row, which holds totals.",)
        sample: list[Row] = [[row[at] for row in rows if at < len(row)] for at in range(width)]
        # Only absent cells are NULL, and spare columns catch extra ones, so no cell is lost unnoticed.
        spare = max([width, *map(len, rows)]) + 1
        columns = ", ".join(f"c{at}: 'VARCHAR'" for at in range(spare))
        relation = (
            f"read_csv({sql_text(body)}, auto_detect=false, header=false, columns={{{columns}}}, "
            f"delim={sql_text(delimiter)}, quote='\"', escape='\"', new_line='\\n', nullstr='\n', "
            f"allow_quoted_nulls=false, null_padding=true, parallel={not quoted}, hive_partitioning=false)"
        )
        blank = "false" if width == 1 else _empty(range(spare))
        whole = f"c{width - 1} IS NOT NULL AND {_empty(range(width, spare))}"
        empty = f"CASE WHEN c1 IS NULL THEN {BLANK_LINE} ELSE {EMPTY_CELLS} END"
        state = f"(CASE WHEN {blank} THEN {empty} WHEN {whole} THEN {DATA} ELSE {RAGGED} END)::TINYINT"
        return DuckDBTable(
            source=self.source,
            names=layout.names,
            sample=sample,
            named=layout.named,
            notices=notices,
            separator=separator,
            connection=self.connection,
            relation=relation,
            state=state,
        )


def _gives_even_rows(lines: list[str], separator: str) -> bool:
    widths = {len(row) for row in csv.reader(lines, delimiter=separator)}
    return len(widths) == 1 and min(widths) > 1


def _split(lines: Iterable[str], separator: str) -> Iterator[Row]:
    return csv.reader(lines, delimiter=separator, skipinitialspace=separator == " ")


def _empty(columns: range) -> str:
    """SQL for: these cells hold at most spaces. The first test is cheap, and settles nearly every row."""
    joined = ", ".join(f"c{at}" for at in columns)
    first = f"c{columns[0]}"
    return f"(CASE WHEN {first} >= '!' THEN false ELSE trim(concat({joined}), ' \t\x1a') = '' END)"


def _cut_total(body: Path, delimiter: str, above: list[Row]) -> Row | None:
    """Take a last row of totals off the file, and return it."""
    with body.open("r+b") as stream:
        start = stream.seek(max(0, stream.seek(0, io.SEEK_END) - 2**16))
        tail = stream.read()
        begins = tail.rfind(b"\n", 0, len(tail.rstrip(b' \t\n"' + delimiter.encode()))) + 1
        line = tail[begins:].partition(b"\n")[0].decode(errors="replace")
        last = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        if not begins or not is_total(last, above):
            return None
        stream.truncate(start + begins)
        return last

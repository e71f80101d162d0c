"""Opening delimited text, or the rows of a sheet, as a Table.

Python reads the start of the file to find the encoding, the separator and the header. It then copies the rows of data
to a private UTF-8 file, the body, which DuckDB reads quickly and without guessing anything:

    the file                    the body
    Loans, March 2024
    amount;job
    1100;Sales                  1100;Sales
    1300;Office                 1300;Office
    Total;2400
"""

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
from tree2code.tables.files.header import ROWS_TO_EXAMINE, Layout, Row, column_cells, find_layout, is_total_row
from tree2code.tables.source import Source
from tree2code.tables.table import SAMPLE_ROWS, Table

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_CHUNK = 2**20  # characters that are copied at a time
_HEAD_BYTES = 4096  # read to tell UTF-16 and UTF-32 from the other encodings
_TAIL_BYTES = 2**16  # read to find the last row
_USUAL_SEPARATORS = ",;\t|"
_LINES_TO_FIND_SEPARATOR = 100
_MOST_TITLE_LINES = 20


@dataclass(frozen=True)
class TableOpener:
    """What is needed to open one file as a Table, with the methods that open text and rows."""

    source: Source
    wanted: Collection[str]  # names of columns that the caller expects, which help to find the header
    connection: "DuckDBPyConnection"
    folder: Path  # for temporary files

    def open_text(self, path: Path) -> Table:
        """Open a file of delimited text, in any encoding. UTF-8 is tried first, since detecting another is slow."""
        with path.open("rb") as stream:
            start = stream.read(_HEAD_BYTES)
        has_wide_characters = b"\0" in start[:64]  # as in UTF-16 and UTF-32
        try:
            return self._open_encoded(path, self._detect_encoding(start) if has_wide_characters else "utf-8-sig")
        except UnicodeDecodeError as error:
            evidence = start if has_wide_characters else _non_ascii_lines(error)
            return self._open_encoded(path, self._detect_encoding(evidence))

    def open_rows(self, rows: Iterator[Row], separator: str | None) -> Table:
        """Open rows that are already split into cells. `separator` is the file's, or None for a workbook."""
        head = list(islice(rows, SAMPLE_ROWS))
        layout = self._find_layout(head)
        width = len(layout.names)
        with self._body.open("w", encoding="utf-8", newline="") as body:
            writer = csv.writer(body, lineterminator="\n", quoting=csv.QUOTE_ALL)
            waiting_empty_rows = 0  # they are written only if data follows them
            for row in chain(head[layout.first_data_row :], rows):
                if any(map(trim, row)):
                    if waiting_empty_rows:
                        writer.writerows([[""] * width] * waiting_empty_rows)
                        waiting_empty_rows = 0
                    writer.writerow(row)
                elif width == 1 or len(row) > 1:  # a blank line is a row only in a table of one column
                    waiting_empty_rows += 1
        return self._open_body(head, layout, body_separator=",", file_separator=separator, has_quotes=True)

    @property
    def _body(self) -> Path:
        return self.folder / "body"

    def _detect_encoding(self, sample: bytes) -> str:
        import chardet

        encoding = chardet.detect(sample)["encoding"]
        if encoding is None:
            raise Tree2CodeError(f"{self.source.name} is not text. Give CSV, TSV, Parquet or a workbook.")
        return codecs.lookup(encoding).name

    def _open_encoded(self, path: Path, encoding: str) -> Table:
        """Open a file of delimited text whose encoding is known."""
        with path.open(encoding=encoding) as stream:
            lines = list(islice(stream, SAMPLE_ROWS))
            if lines:
                lines[0] = lines[0].removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}")  # a byte order mark
            declared_separator = _pop_declared_separator(lines)
            separator = self.source.delimiter or declared_separator or self._detect_separator(lines)
            if separator == " ":  # columns may be aligned with several spaces
                stripped = map(str.strip, chain(lines, stream))
                return self.open_rows(csv.reader(stripped, delimiter=" ", skipinitialspace=True), separator)

            head, first_line_of_row = _split_head(lines, separator)
            layout = self._find_layout(head)
            if len(layout.names) == 1:  # its blank lines are missing values, and DuckDB would skip them
                return self.open_rows(csv.reader(chain(lines, stream), delimiter=separator), separator)
            data_lines = lines[first_line_of_row[layout.first_data_row] :]
            has_quotes = self._write_body(chain(data_lines, iter(lambda: stream.read(_CHUNK), "")))

        table = self._open_body(head, layout, body_separator=separator, file_separator=separator, has_quotes=has_quotes)
        n_separators = len(layout.names) - 1
        is_padded = all(line.count(separator + " ") >= n_separators for line in data_lines if line.strip())
        return replace(table, padding=" " if is_padded else "")

    def _write_body(self, chunks: Iterable[str]) -> bool:
        """Write the text to the body, and return whether it holds a quote."""
        has_quotes = False
        with self._body.open("w", encoding="utf-8", newline="") as body:
            for chunk in chunks:
                has_quotes = has_quotes or '"' in chunk
                body.write(chunk)
        return has_quotes

    def _detect_separator(self, lines: list[str]) -> str:
        """Return the one usual separator that gives every line as many cells, or else DuckDB's guess."""
        import duckdb

        sample = [line for line in lines[:_LINES_TO_FIND_SEPARATOR] if line.strip()]
        if len(sample) > 2 * _MOST_TITLE_LINES:  # titles mislead, so take the later half
            sample = sample[len(sample) // 2 :]
        # This comes first, since DuckDB 1.2 takes decimal commas for separators even where the rows are then uneven.
        fitting = [separator for separator in _USUAL_SEPARATORS if _gives_even_rows(sample, separator)]
        if len(fitting) == 1:
            return fitting[0]
        sample_file = self.folder / "sample"
        sample_file.write_bytes("".join(sample).encode())
        options = "header=false, all_varchar=true, ignore_errors=true, strict_mode=false, quote='\"', comment=''"
        with suppress(duckdb.InvalidInputException):
            result = self.connection.execute(f"SELECT Delimiter FROM sniff_csv({sql_text(sample_file)}, {options})")
            return str(result.fetchall()[0][0])
        raise Tree2CodeError(f"{self.source.name} is empty or has no evident separator. Pass --separator.")

    def _find_layout(self, head: list[Row]) -> Layout:
        if not any(trim(cell) for row in head[:ROWS_TO_EXAMINE] for cell in row):
            raise Tree2CodeError(f"{self.source.name} is empty. Give a table with names and rows of data.")
        return find_layout(head, self.wanted, self.source.header)

    def _open_body(
        self, head: list[Row], layout: Layout, *, body_separator: str, file_separator: str | None, has_quotes: bool
    ) -> Table:
        """Return the Table that reads the body. `head` has the file's first rows, titles and header included."""
        width = len(layout.names)
        rows = head[layout.first_data_row :]
        notices = layout.notices
        if total_row := _remove_total_row(self._body, body_separator, rows):
            rows = [row for row in rows if row != total_row]
            notices += ("Skipped the last row, which holds totals.",)
        sample: list[Row] = [column_cells(rows, position) for position in range(width)]
        # Spare columns catch the cells that a row has too many, so that none is lost unnoticed.
        width_with_spares = max([width, *map(len, rows)]) + 1
        return DuckDBTable(
            source=self.source,
            connection=self.connection,
            relation=_read_csv_sql(self._body, body_separator, width_with_spares, has_quotes),
            names=layout.names,
            sample=sample,
            named=layout.named,
            notices=notices,
            separator=file_separator,
            state=_row_state_sql(width, width_with_spares),
        )


def _non_ascii_lines(error: UnicodeDecodeError) -> bytes:
    """Return the lines around a decoding error that are not ASCII. Only they can show what the encoding is."""
    start = max(0, error.start - _CHUNK) // 4 * 4  # where a character of any width can begin
    return b"\n".join(line for line in error.object[start:].splitlines() if not line.isascii())


def _pop_declared_separator(lines: list[str]) -> str | None:
    """Remove a first line such as "sep=;", which is meant for Excel, and return its separator."""
    if lines and lines[0].startswith("sep=") and len(lines[0]) == len("sep=;\n"):
        return lines.pop(0)[len("sep=")]
    return None


def _split_head(lines: list[str], separator: str) -> tuple[list[Row], list[int]]:
    """Return the rows in these lines, and the index of the line on which each begins: a cell may span several."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: list[Row] = []
    first_lines = [0]
    for row in reader:
        rows.append(row)
        first_lines.append(reader.line_num)
    return rows, first_lines


def _gives_even_rows(lines: list[str], separator: str) -> bool:
    widths = {len(row) for row in csv.reader(lines, delimiter=separator)}
    return len(widths) == 1 and min(widths) > 1


def _remove_total_row(body: Path, separator: str, first_rows: list[Row]) -> Row | None:
    """Cut the last row off the body and return it, if it holds totals."""
    with body.open("r+b") as stream:
        size = stream.seek(0, io.SEEK_END)
        tail_start = stream.seek(max(0, size - _TAIL_BYTES))
        tail = stream.read()
        end_of_data = len(tail.rstrip(b' \t\n"' + separator.encode()))  # empty rows may follow
        line_start = tail.rfind(b"\n", 0, end_of_data) + 1
        line = tail[line_start:].partition(b"\n")[0].decode(errors="replace")
        last_row = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        if line_start == 0 or not is_total_row(last_row, first_rows):
            return None
        stream.truncate(tail_start + line_start)
        return last_row


def _read_csv_sql(body: Path, separator: str, width: int, has_quotes: bool) -> str:
    """Return SQL that reads the body as the text columns c0, c1 and so on.

    An empty cell is '', and only a cell that its row lacks is NULL. A quoted cell may span lines, and DuckDB cannot
    pad short rows in parallel then.
    """
    columns = ", ".join(f"c{position}: 'VARCHAR'" for position in range(width))
    return (
        f"read_csv({sql_text(body)}, auto_detect=false, header=false, columns={{{columns}}}, "
        f"delim={sql_text(separator)}, quote='\"', escape='\"', new_line='\\n', nullstr='\n', "
        f"allow_quoted_nulls=false, null_padding=true, parallel={not has_quotes}, hive_partitioning=false)"
    )


def _row_state_sql(width: int, width_with_spares: int) -> str:
    """Return SQL that tells whether a row is DATA, a BLANK_LINE, all EMPTY_CELLS, or RAGGED."""
    is_empty = "false" if width == 1 else _are_empty_sql(range(width_with_spares))
    empty_state = f"CASE WHEN c1 IS NULL THEN {BLANK_LINE} ELSE {EMPTY_CELLS} END"
    has_right_width = f"c{width - 1} IS NOT NULL AND {_are_empty_sql(range(width, width_with_spares))}"
    return f"(CASE WHEN {is_empty} THEN {empty_state} WHEN {has_right_width} THEN {DATA} ELSE {RAGGED} END)::TINYINT"


def _are_empty_sql(positions: range) -> str:
    """Return SQL that tests whether these cells hold nothing but spaces, tabs and the end-of-file mark of DOS.

    The first comparison is cheap, and settles nearly every row.
    """
    cells = ", ".join(f"c{position}" for position in positions)
    return f"(CASE WHEN c{positions[0]} >= '!' THEN false ELSE trim(concat({cells}), ' \t\x1a') = '' END)"

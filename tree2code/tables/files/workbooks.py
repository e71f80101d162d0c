"""Opening a sheet of a workbook as a Table.

calamine reads the cells, which are then written out as text and opened as a delimited file's rows are. It does not
read formats, so openpyxl is asked, only when it matters, which columns show their 0.12 as 12%.
"""

import re
import warnings
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from zipfile import BadZipFile

from tree2code.errors import Tree2CodeError, nearest_hint
from tree2code.ir.values import category_text
from tree2code.tables.cells.number_notation import is_number
from tree2code.tables.column_names import loose_name
from tree2code.tables.files.delimited import TableOpener
from tree2code.tables.source import Source
from tree2code.tables.table import SAMPLE_ROWS, Table

if TYPE_CHECKING:
    from python_calamine import CalamineSheet, CalamineWorkbook

_ROWS_TO_FIND_NAMES = 20


def open_workbook(opener: TableOpener, path: Path) -> Table:
    """Open the sheet that the user names, or else the one whose header has the most of the wanted columns."""
    from python_calamine import CalamineError, CalamineWorkbook

    source = opener.source
    try:
        with path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        sheet = _choose_sheet(book, source, opener.wanted)
        rows = [] if sheet is None else sheet.to_python()
    except CalamineError as error:
        raise Tree2CodeError(f"{source.name} is not a workbook that can be read ({error}). Save it again.") from None
    table = opener.open_rows(([_cell_text(cell) for cell in row] for row in rows), None)
    assert sheet is not None  # a table without rows has been refused

    # Stored numbers are written out with a decimal point. Those that were typed as text may have either mark.
    with_points = set(range(len(table.names))) - _columns_with_numbers_as_text(rows)
    first_column = sheet.start[1] if sheet.start else 0
    find_percentages = partial(_find_percent_columns, path, sheet.name, first_column)
    return replace(table, with_points=with_points, find_percentages=find_percentages)


def _choose_sheet(book: "CalamineWorkbook", source: Source, wanted: Collection[str]) -> "CalamineSheet | None":
    """Return the sheet to read, or None if it is empty."""
    names = book.sheet_names
    if source.sheet is not None:
        names = [name for name in names if loose_name(name) == loose_name(source.sheet)]
        if not names:
            hint = nearest_hint(source.sheet, book.sheet_names)
            raise Tree2CodeError(f"{source.name} has no sheet {source.sheet!r}. {hint}")
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
    sheets = [sheet for sheet in sheets if sheet.height]
    if len(sheets) > 1:
        matches = [_count_wanted_names(sheet.to_python(nrows=_ROWS_TO_FIND_NAMES), wanted) for sheet in sheets]
        sheets = [sheet for sheet, count in zip(sheets, matches, strict=True) if count == max(matches)]
    if len(sheets) > 1:
        listed = ", ".join(repr(sheet.name) for sheet in sheets)
        raise Tree2CodeError(f"{source.name} has the sheets {listed}. Pass --sheet.")
    return sheets[0] if sheets else None


def _count_wanted_names(rows: Sequence[Sequence[object]], wanted: Collection[str]) -> int:
    """Return how many of the wanted names a sheet has in its first two rows below any titles.

    A sheet that describes the columns names them too, but each in a row of its own, further down.
    """
    filled_rows = [[cell for cell in row if cell != ""] for row in rows]
    width = max(map(len, filled_rows), default=0)
    full_rows = [row for row in filled_rows if len(row) > width / 2]
    names = {loose_name(str(cell)) for row in full_rows[:2] for cell in row}
    return len(names.intersection(map(loose_name, wanted)))


def _cell_text(cell: object) -> str:
    return category_text(cell).replace("\r\n", "\n")


def _columns_with_numbers_as_text(rows: Sequence[Sequence[object]]) -> set[int]:
    texts: set[tuple[int, str]] = set()
    for row in rows:
        for position, cell in enumerate(row):
            if isinstance(cell, str):
                texts.add((position, cell))
    return {position for position, text in texts if is_number(text.strip())}


def _find_percent_columns(path: Path, sheet_name: str, first_column: int) -> set[int]:
    """Return the columns whose numbers are formatted as percentages. Only the formats of .xlsx files can be read."""
    import openpyxl

    # openpyxl warns of each feature of a workbook that it leaves out.
    with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):
        try:
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        except (BadZipFile, KeyError, OSError):
            return set()
        positions = set()
        for row in book[sheet_name].iter_rows(max_row=SAMPLE_ROWS):
            for cell in row:
                if isinstance(cell.value, int | float) and _is_percent_format(cell.number_format):
                    positions.add(cell.column - 1 - first_column)
        return positions


def _is_percent_format(number_format: str) -> bool:
    """Return whether a format shows 0.12 as 12%. A percent sign that is quoted or escaped is only text."""
    return "%" in re.sub(r'"[^"]*"|\\.', "", number_format)

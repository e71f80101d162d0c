"""A workbook's sheet as a Table."""

import re
import warnings
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from zipfile import BadZipFile

from tree2code.errors import Tree2CodeError, nearest_hint
from tree2code.ir.values import category_text
from tree2code.tables.cells.number_notation import is_number
from tree2code.tables.files.delimited import Reader
from tree2code.tables.frames import loose_name
from tree2code.tables.table import SAMPLE_ROWS, Table


def open_workbook(reader: Reader, path: Path) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    source = reader.source
    try:
        with path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        names = book.sheet_names
        if source.sheet is not None:
            names = [name for name in names if loose_name(name) == loose_name(source.sheet)]
            if not names:
                hint = nearest_hint(source.sheet, book.sheet_names)
                raise Tree2CodeError(f"{source.name} has no sheet {source.sheet!r}. {hint}")
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in names}
        sheets = {name: sheet for name, sheet in sheets.items() if sheet.height}
        if len(sheets) > 1:
            sought = set(map(loose_name, reader.wanted))
            found = {name: _names_found(sheet.to_python(nrows=20), sought) for name, sheet in sheets.items()}
            sheets = {name: sheet for name, sheet in sheets.items() if found[name] == max(found.values())}
        if len(sheets) > 1:
            raise Tree2CodeError(f"{source.name} has the sheets {', '.join(map(repr, sheets))}. Pass --sheet.")
        rows = [row for sheet in sheets.values() for row in sheet.to_python()]
    except CalamineError as error:
        raise Tree2CodeError(f"{source.name} is not a workbook that can be read ({error}). Save it again.") from None
    table = reader.rows(([_cell_text(cell) for cell in row] for row in rows), None)
    [(name, sheet)] = sheets.items()
    first_column = sheet.start[1] if sheet.start else 0
    texts = {(at, cell) for row in rows for at, cell in enumerate(row) if isinstance(cell, str)}
    stored = set(range(len(table.names))) - {at for at, text in texts if is_number(text.strip())}
    return replace(table, with_points=stored, find_percentages=partial(_percent_columns, path, name, first_column))


def _percent_columns(path: Path, sheet: str, first_column: int) -> set[int]:
    """The columns whose numbers are formatted as percentages. Only the formats of .xlsx files can be read."""
    import openpyxl

    with path.open("rb") as stream, warnings.catch_warnings(action="ignore"):  # of features that it leaves out
        try:
            book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        except (BadZipFile, KeyError, OSError):
            return set()
        rows = book[sheet].iter_rows(max_row=SAMPLE_ROWS)
        numbers = (cell for row in rows for cell in row if isinstance(cell.value, int | float))
        return {cell.column - 1 - first_column for cell in numbers if _scales_by_100(cell.number_format)}


def _scales_by_100(number_format: str) -> bool:
    """A percent sign does, unless it is quoted or escaped."""
    return "%" in re.sub(r'"[^"]*"|\\.', "", number_format)


def _names_found(rows: Collection[Collection[object]], sought: set[str]) -> int:
    """A sheet that describes the columns names them too, but in rows of its own, further down."""
    filled = [[cell for cell in row if cell != ""] for row in rows]
    width = max(map(len, filled), default=0)
    wide = [row for row in filled if len(row) * 2 > width]
    return len(sought & {loose_name(str(cell)) for row in wide[:2] for cell in row})


def _cell_text(cell: object) -> str:
    return category_text(cell).replace("\r\n", "\n")

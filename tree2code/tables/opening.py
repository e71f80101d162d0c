"""Opens a Source as a Table.

A file's first bytes say what format it has. DuckDB only ever sees file names that we made up, in a private folder.
"""

import csv
import gzip
import re
import shutil
import sys
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from tree2code.errors import Tree2CodeError
from tree2code.tables.files.delimited import TableOpener
from tree2code.tables.files.parquet import open_parquet
from tree2code.tables.files.workbooks import open_workbook
from tree2code.tables.frame_table import open_frame
from tree2code.tables.source import STANDARD_INPUT, Source
from tree2code.tables.table import Table

_OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
# How the files start.
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET = b"PAR1"
_GZIP = b"\x1f\x8b"


@contextmanager
def open_table(source: Source, wanted: Collection[str]) -> Iterator[Table]:
    """Open a file or a frame. `wanted` are column names that help to find a file's header and sheet."""
    if source.path is None:
        yield open_frame(source)
        return
    import duckdb

    with (
        TemporaryDirectory(prefix="tree2code-") as folder,
        duckdb.connect(config={**_OFFLINE, "temp_directory": folder}) as connection,
    ):
        connection.execute("SET enable_progress_bar = false")
        try:
            yield _open(TableOpener(source, wanted, connection, Path(folder)), source.path)
        except duckdb.Error as error:
            raise Tree2CodeError(f"{source.name} cannot be read: {_cause(str(error), folder)}") from None


def _open(opener: TableOpener, path: str) -> Table:
    source = opener.source
    try:
        file = _on_disk(path, opener.folder)
        return replace(_open_by_format(opener, _unpacked(file, opener.folder)), file=file)
    except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError, csv.Error) as error:
        raise Tree2CodeError(f"{source.name} is damaged ({error}). Save it again as UTF-8 CSV.") from None
    except OSError as error:
        raise Tree2CodeError(f"{source.name} cannot be read: {error.strerror}.") from None


def _open_by_format(opener: TableOpener, path: Path) -> Table:
    if _magic_number(path) in _WORKBOOKS:
        return open_workbook(opener, path)
    if opener.source.sheet is not None:
        raise Tree2CodeError(f"{opener.source.name} is not a workbook. Leave out --sheet.")
    return open_parquet(opener, path) if _magic_number(path) == _PARQUET else opener.open_text(path)


def _cause(message: str, folder: str) -> str:
    """Reword DuckDB's message, without the private folder that it names."""
    if line := re.search(r"CSV Error on Line: (\d+)", message):
        return f"row {line[1]} has too many cells or a stray quote. Correct it, or pass --separator."
    return f"{message.splitlines()[0].replace(folder, '').rstrip('.')}. Save it again."


def _magic_number(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(4)


def _on_disk(path: str, folder: Path) -> Path:
    """Return a file that can be read twice: the given one, or a copy of what comes through a pipe."""
    if path != STANDARD_INPUT and Path(path).is_file():
        return Path(path)
    with (folder / "piped").open("wb") as copy:
        if path == STANDARD_INPUT:
            shutil.copyfileobj(sys.stdin.buffer, copy)
        else:
            with Path(path).open("rb") as pipe:
                shutil.copyfileobj(pipe, copy)
    return folder / "piped"


def _unpacked(path: Path, folder: Path) -> Path:
    if not _magic_number(path).startswith(_GZIP):
        return path
    with gzip.open(path) as packed, (folder / "unpacked").open("wb") as copy:
        shutil.copyfileobj(packed, copy)
    return folder / "unpacked"

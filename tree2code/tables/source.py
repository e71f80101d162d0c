"""Where a table is, and what the user says about how it is written."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tree2code.errors import Tree2CodeError

STANDARD_INPUT = "-"
_SEPARATOR_WORDS = {"space": " ", "tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass(frozen=True, eq=False)
class Source:
    """A table that has not been opened yet: a file at `path`, or else a `frame`."""

    path: str | None = None
    sheet: str | None = None
    separator: str | None = None
    header: bool = True
    decimal: str | None = None
    date_format: str | None = None  # as for `strptime`
    missing: tuple[str, ...] = ()  # more texts, or numbers, that mean a missing value
    frame: Any = None  # of pandas, polars or Arrow, or a dict of columns

    def __post_init__(self) -> None:
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n\0'):
            raise Tree2CodeError(f"--separator takes one character, space or tab, not {self.separator!r}.")
        if self.decimal not in (None, ".", ","):
            raise Tree2CodeError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.date_format is not None and "%y" not in self.date_format.lower():
            raise Tree2CodeError(f"--date-format takes a pattern such as %d/%m/%Y, not {self.date_format!r}.")
        if self.path is None and (self.sheet or self.separator or not self.header):
            raise Tree2CodeError("--sheet, --separator and --no-header are for files. Leave them out for a frame.")

    @property
    def delimiter(self) -> str | None:
        """The separator as a character."""
        if self.separator is None:
            return None
        return _SEPARATOR_WORDS.get(self.separator.lower(), self.separator)

    @property
    def name(self) -> str:
        """What messages call the table."""
        if self.path is None:
            return "The frame"
        return "Standard input" if self.path == STANDARD_INPUT else self.path

    @property
    def stem(self) -> str | None:
        """The file's name without its folder and its endings. It is the default name of the table in SQL."""
        if self.path is None or self.path == STANDARD_INPUT:
            return None
        path = Path(self.path)
        return Path(path.stem).stem if path.suffix.lower() == ".gz" else path.stem

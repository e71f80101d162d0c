"""A part of a sheet or a report that is read and not scored."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Section:
    title: str
    paragraphs: Sequence[str] = ()
    table: Sequence[Sequence[str]] = ()  # the first row names the columns

    @property
    def aligned(self) -> list[str]:
        """The table as lines of plain text."""
        widths = [max(map(len, column)) for column in zip(*self.table, strict=True)]
        return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in self.table]

    @property
    def body(self) -> str:
        """The paragraphs and then the table, as plain text."""
        table = ["", *self.aligned] if self.table else []
        return "\n".join([*self.paragraphs, *table])

"""The pieces that the rule sheet and the reports are made of, before they are laid out as text, HTML or Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass

Fact = tuple[str, str]  # a label and its text, which are printed as "Label: text"


@dataclass(frozen=True)
class Section:
    """A title, some paragraphs and perhaps a table. The verifier scores no rows by what a section says."""

    title: str
    paragraphs: Sequence[str] = ()
    table: Sequence[Sequence[str]] = ()  # the first row names the columns

    @property
    def table_lines(self) -> list[str]:
        """The table as lines of plain text, with its columns aligned."""
        widths = [max(map(len, column)) for column in zip(*self.table, strict=True)]
        return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in self.table]

    @property
    def body(self) -> str:
        """The paragraphs and then the table, as plain text."""
        lines = list(self.paragraphs)
        if self.table:
            lines += ["", *self.table_lines]
        return "\n".join(lines)

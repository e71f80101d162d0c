"""The pieces that the rule sheet and the reports are made of, before they are laid out as text, HTML or Markdown."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

_WIDEST_COLUMN = 100  # a longer cell runs on, and does not pad every other line

Fact = tuple[str, str]  # a label and its text, which are printed as "Label: text"


@dataclass(frozen=True)
class Section:
    """A title, some paragraphs, perhaps a table, and then any subsections."""

    title: str
    paragraphs: Sequence[str] = ()
    table: Sequence[Sequence[str]] = ()  # the first row names the columns. A cell may have several lines
    subsections: Sequence["Section"] = ()
    bars: Sequence[float] = ()  # in HTML, a bar beside each row of the table, of a length from -1 to 1

    @property
    def table_lines(self) -> list[str]:
        """The table as lines of plain text, with its columns aligned."""
        lines = [line for row in self.table for line in zip_longest(*(cell.split("\n") for cell in row), fillvalue="")]
        widths = [min(max(map(printed_width, column)), _WIDEST_COLUMN) for column in zip(*lines, strict=True)]
        return ["  ".join(map(_padded, line, widths)).rstrip() for line in lines]

    @property
    def body(self) -> str:
        """All but the title, as plain text."""
        blocks = ["\n".join(self.paragraphs), "\n".join(self.table_lines), *(part.text for part in self.subsections)]
        return "\n\n".join(block for block in blocks if block)

    @property
    def text(self) -> str:
        """The title and the body, as plain text."""
        return "\n".join(part for part in (self.title, self.body) if part)

    def texts(self) -> Iterator[str]:
        """Yield every title, paragraph and cell."""
        yield self.title
        yield from self.paragraphs
        for row in self.table:
            yield from row
        for part in self.subsections:
            yield from part.texts()


def printed_width(text: str) -> int:
    """Return how many columns of a terminal a line takes. A Chinese or Japanese character takes two."""
    if text.isascii():
        return len(text)
    return len(text) + sum(unicodedata.east_asian_width(character) in "WF" for character in text)


def _padded(text: str, width: int) -> str:
    return text + " " * (width - printed_width(text))

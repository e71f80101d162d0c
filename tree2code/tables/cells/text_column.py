"""A column of text, stored as its distinct texts and each row's position among them.

A column repeats few texts many times, so each text is parsed once and its value is then spread over the rows:

    cells        "12"  " 7"  "NA"  "12"
    texts        ["12", " 7", "NA"]
    positions    [0, 1, 2, 0]

    count_texts(is_missing)           {"12": 2, "7": 1}
    spread({"12": 12.0, "7": 7.0})    [12.0, 7.0, nan, 12.0]
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir.arrays import Bools, Floats, Ints
from tree2code.ir.reading_rules import trim
from tree2code.tables.frames import Levels

_LONGEST_QUOTE = 60  # characters of a cell that a message shows


def quote_cell(text: str) -> str:
    """Return a cell's text as a message shows it: in quotes, and cut short if it is long."""
    return repr(text[:_LONGEST_QUOTE])


@dataclass(frozen=True, eq=False)
class TextColumn:
    """The cells of one column of text, and where they came from, so that an error can name the file and the row."""

    file: str | None  # None for a frame
    name: str
    texts: Sequence[str]  # as written
    positions: Ints  # for each row, the index of its text
    row_numbers: Ints  # for each row, the number by which messages call it

    @classmethod
    def from_texts(cls, file: str, name: str, column: Sequence[str], row_numbers: Ints) -> "TextColumn":
        """Build the column from the text of each row."""
        levels = Levels.from_texts(column)
        return cls(file, name, levels.values, levels.positions, row_numbers)

    @cached_property
    def trimmed(self) -> list[str]:
        """Each of `texts`, without its padding."""
        return [trim(text) for text in self.texts]

    @cached_property
    def _row_counts(self) -> list[int]:
        return np.bincount(self.positions, minlength=len(self.texts)).tolist()  # type: ignore[no-any-return]

    def count_texts(self, is_missing: Callable[[str], bool]) -> dict[str, int]:
        """Return how many rows hold each trimmed text, leaving out the texts that mean a missing value."""
        counts: dict[str, int] = {}
        for text, count in zip(self.trimmed, self._row_counts, strict=True):
            if count and not is_missing(text):
                counts[text] = counts.get(text, 0) + count
        return counts

    def spread(self, value_of_text: dict[str, float]) -> Floats:
        """Return each row's value, given the value of each trimmed text. A text that has none gives NaN."""
        values = np.array([value_of_text.get(text, np.nan) for text in self.trimmed], np.float64)
        return values[self.positions]

    def cell_error(self, text: str, problem: str) -> Tree2CodeError:
        """Return an error that names the first row with this trimmed text. `problem` completes the sentence."""
        is_match: Bools = np.array([other == text for other in self.trimmed])
        row_number = self.row_numbers[np.argmax(is_match[self.positions])]
        subject = f"{self.file}: column" if self.file else "Column"
        return Tree2CodeError(f"{subject} {self.name!r} holds {quote_cell(text)} in row {row_number}, {problem}")

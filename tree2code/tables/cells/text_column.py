"""A column of text as its distinct cells, so that typing and reading look at each text once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir.arrays import Bools, Floats, Ints
from tree2code.ir.reading_rules import trim
from tree2code.tables.frames import Levels


@dataclass(frozen=True, eq=False)
class Cells:
    file: str | None
    name: str
    texts: Sequence[str]  # as written
    positions: Ints  # each row's text
    rows: Ints  # each row's number in the file

    @classmethod
    def of(cls, file: str, name: str, column: Sequence[str], rows: Ints) -> "Cells":
        levels = Levels.of_texts(column)
        return cls(file, name, levels.values, levels.positions, rows)

    @cached_property
    def trimmed(self) -> list[str]:
        return [trim(text) for text in self.texts]

    @cached_property
    def counts(self) -> list[int]:
        return np.bincount(self.positions, minlength=len(self.texts)).tolist()  # type: ignore[no-any-return]

    def present(self, is_gap: Callable[[str], bool]) -> dict[str, int]:
        """The rows that hold each trimmed text, apart from missing marks."""
        rows: dict[str, int] = {}
        for text, count in zip(self.trimmed, self.counts, strict=True):
            if count and not is_gap(text):
                rows[text] = rows.get(text, 0) + count
        return rows

    def spread(self, value_of: dict[str, float]) -> Floats:
        """Each row's value, from that of its trimmed text. Any other text is missing."""
        return np.array([value_of.get(text, np.nan) for text in self.trimmed], np.float64)[self.positions]

    def fault(self, text: str, problem: str) -> Tree2CodeError:
        holds: Bools = np.array([other == text for other in self.trimmed])
        row = self.rows[np.argmax(holds[self.positions])]
        subject = f"{self.file}: column" if self.file else "Column"
        return Tree2CodeError(f"{subject} {self.name!r} holds {text[:60]!r} in row {row}, {problem}")

"""A column of a file as its distinct texts, so that typing looks at each text once."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir import Bools, Floats, Ints

MISSING_MARKS = frozenset(
    ("", "?", "NA", "N/A", "n/a", "N/a", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null", "Null", "\\N")
) | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
# Among numbers or dates these mean missing too. Among categories they may be real.
NUMBER_MARKS = MISSING_MARKS | {"-", "--", ".", "na", "n.a.", "N.A.", "\N{EN DASH}", "\N{EM DASH}"}


def trim(text: str) -> str:
    return text.strip().strip("\0\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}").strip()


@dataclass(frozen=True, eq=False)
class Cells:
    holder: str
    name: str
    texts: Sequence[str]  # as written
    positions: Ints  # each row's text
    rows: Ints  # each row's number in the file

    @classmethod
    def of(cls, holder: str, name: str, column: Sequence[str], rows: Ints) -> "Cells":
        texts = list(dict.fromkeys(column))
        position_of = dict(zip(texts, range(len(texts)), strict=True))
        return cls(holder, name, texts, np.fromiter(map(position_of.get, column), np.intp, len(column)), rows)

    @cached_property
    def trimmed(self) -> list[str]:
        return [trim(text) for text in self.texts]

    @cached_property
    def counts(self) -> list[int]:
        return np.bincount(self.positions, minlength=len(self.texts)).tolist()  # type: ignore[no-any-return]

    def present(self, marks: Collection[str]) -> dict[str, int]:
        """The rows that hold each trimmed text, apart from missing marks."""
        rows: dict[str, int] = {}
        for text, count in zip(self.trimmed, self.counts, strict=True):
            if text not in marks:
                rows[text] = rows.get(text, 0) + count
        return rows

    def gaps(self, marks: Collection[str]) -> dict[str, str | None]:
        """The missing marks as written, for `Feature.spellings`."""
        return {raw: None for raw, text in zip(self.texts, self.trimmed, strict=True) if text in marks}

    def spread(self, value_of: dict[str, float]) -> Floats:
        """Each row's value, from that of its trimmed text. Any other text is missing."""
        return np.array([value_of.get(text, np.nan) for text in self.trimmed], np.float64)[self.positions]

    def fault(self, text: str, problem: str) -> Tree2CodeError:
        holds: Bools = np.array([other == text for other in self.trimmed])
        row = self.rows[np.argmax(holds[self.positions])]
        return Tree2CodeError(f"{self.holder}: column {self.name!r} holds {text[:60]!r} in row {row}, {problem}")

"""A query is a chain of steps, each of which adds columns to those of the last."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

Arm = tuple[str, str]  # of a CASE: what follows WHEN, and what follows THEN

BREAK = "\0"  # where `case` starts a new line. A name may hold a real line break, and nothing can hold this
_WIDTH = 110
_ARM_KEYWORDS_WIDTH = 15
_WIDTH_BEFORE_A_LIST = 40  # a guess at what stands before the first item
_CONTINUATION_WIDTH = 10


class StepColumn(NamedTuple):
    """A value that a step computes."""

    name: str  # quoted
    lines: Sequence[str]  # its expression
    marker: str = ""  # a comment above it. The verifier finds the column by what comes before any colon
    is_text: bool = False


class QueryStep(NamedTuple):
    """Columns that depend only on those of earlier steps."""

    name: str
    columns: Sequence[StepColumn]
    purpose: str = ""  # a comment
    keeps_earlier: bool = True  # whether later steps use the columns of earlier ones


def case(arms: Iterable[Arm], otherwise: str) -> list[str]:
    """Return the lines of a CASE. A long arm takes several."""
    lines = ["CASE"]
    for when, then in arms:
        if len(when) + len(then) < _WIDTH - _ARM_KEYWORDS_WIDTH and BREAK not in when + then:
            lines.append(f"  WHEN {when} THEN {then}")
        else:
            lines += [*_split_at_breaks(f"  WHEN {when}"), *_split_at_breaks(f"    THEN {then}")]
    return [*lines, f"  ELSE {otherwise.replace(BREAK, '')}", "END"]


def _split_at_breaks(line: str) -> list[str]:
    first, *rest = (part.rstrip(" ") for part in line.split(BREAK))
    return [first, *(f"      {part}" for part in rest)]


def wrapped(items: Iterable[str]) -> list[str]:
    """Return the items of a list, with a line break before each one that would make its line too long."""
    broken: list[str] = []
    width = _WIDTH_BEFORE_A_LIST
    for item in items:
        width += len(item) + 2
        if width > _WIDTH and broken:
            broken.append(BREAK + item)
            width = _CONTINUATION_WIDTH + len(item)
        else:
            broken.append(item)
    return broken


def around(phrase: str, lines: Sequence[str], **operands: str) -> list[str]:
    """Return the phrase, with several lines in the place of its `{items}`."""
    opening, _, closing = phrase.partition("{items}")
    return [opening.format(**operands), *lines, closing.format(**operands)]


def one_line(lines: Sequence[str]) -> str:
    """Return lines that hold no comment as one."""
    return " ".join(line.strip() for line in lines)

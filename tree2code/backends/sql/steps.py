"""A query is a chain of steps, each of which adds columns to those of the last."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tree2code.backends.sql.facts import Arm


class Column(NamedTuple):
    name: str  # quoted
    lines: Sequence[str]  # its expression
    marker: str = ""  # a comment above it, by which the verifier finds it
    is_text: bool = False


class Step(NamedTuple):
    name: str
    columns: Sequence[Column]


def case(arms: Iterable[Arm], otherwise: str) -> list[str]:
    lines = ["CASE"]
    for when, then in arms:
        fits = len(when) + len(then) < 90
        lines += [f"  WHEN {when} THEN {then}"] if fits else [f"  WHEN {when}", f"    THEN {then}"]
    return [*lines, f"  ELSE {otherwise}", "END"]


def around(phrase: str, lines: Sequence[str], **operands: str) -> list[str]:
    """The phrase, with several lines in the place of its `{items}`."""
    opening, _, closing = phrase.partition("{items}")
    return [opening.format(**operands), *lines, closing.format(**operands)]


def one_line(lines: Sequence[str]) -> str:
    return " ".join(line.strip() for line in lines)

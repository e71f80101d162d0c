"""A view is a chain of steps, each of which adds columns to the last one's.

A column of ours starts with a mark, which keeps it apart from the table's and from the others:
`?` an input as read, `@` an input as the trees test it, `#` a result.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tree2code.backends.sql.dialects import Arm


class Column(NamedTuple):
    name: str  # quoted
    lines: Sequence[str]  # its expression
    marker: str = ""  # a comment above it, by which the verifier finds it


class Step(NamedTuple):
    name: str
    columns: Sequence[Column]


def case(arms: Iterable[Arm], otherwise: str) -> list[str]:
    lines = ["CASE"]
    for when, then in arms:
        fits = len(when) + len(then) < 90
        lines += [f"  WHEN {when} THEN {then}"] if fits else [f"  WHEN {when}", f"    THEN {then}"]
    return [*lines, f"  ELSE {otherwise}", "END"]

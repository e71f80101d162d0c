"""Constants that are looked up: by the number of a leaf, or by the band that a score lies in."""

from collections.abc import Sequence
from math import ceil
from typing import Any

from tree2code.backends.sql.cases import BREAK, Arm, Result, Value, case_of
from tree2code.backends.sql.facts import Dialect
from tree2code.ir.score_scales import Bands

# An engine tries the arms of a CASE one by one, so a longer one is split into ranges.
_MOST_BANDS_IN_A_CASE = 12
_MOST_LEAVES_IN_A_CASE = 32


def by_leaf(leaf: str, numbers: Sequence[float], dialect: Dialect) -> Value:
    """Return a term of a sum: the first number for leaf 1, the second for leaf 2, and so on."""
    if len(numbers) == 1:
        return Result(dialect.double(numbers[0]))
    if dialect.number_list:
        items = f", {BREAK}".join(map(dialect.number_list.item, numbers))
        return Result(dialect.number_list.phrase.format(items=items, x=leaf))
    n_cases = ceil(len(numbers) / _MOST_LEAVES_IN_A_CASE)
    per_case = ceil(len(numbers) / n_cases)
    arms = [f"WHEN {number} THEN {dialect.double(value)}" for number, value in enumerate(numbers, 1)]
    starts = range(0, len(arms), per_case)
    cases = [Result(f"CASE {leaf} " + f" {BREAK}".join(arms[start : start + per_case]) + " END") for start in starts]
    return _by_range(leaf, [str(start) for start in starts[1:]], cases)


def by_band(score: str, bands: Bands[Any], dialect: Dialect) -> Value:
    """Return the value of the band that a score lies in."""
    results = [Result(dialect.label(value)) for value in bands.values]
    return _by_range(score, [dialect.compared(edge) for edge in bands.edges], results)


def _by_range(operand: str, edges: Sequence[str], values: Sequence[Value]) -> Value:
    """Return the first value whose edge the operand does not exceed. The last value has no edge."""
    while len(values) > _MOST_BANDS_IN_A_CASE:
        size = _MOST_BANDS_IN_A_CASE
        starts = range(0, len(values), size)
        values = [_by_range(operand, edges[start : start + size - 1], values[start : start + size]) for start in starts]
        edges = edges[size - 1 :: size]
    arms = [Arm(f"{operand} <= {edge}", value) for edge, value in zip(edges, values[:-1], strict=True)]
    return case_of(arms, values[-1])

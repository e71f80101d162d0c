"""One side of one split, as a SQL condition."""

import math
from collections.abc import Mapping
from datetime import date
from functools import cache
from typing import Literal

from tree2code.backends.branches import listed_for
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.inputs import Operand
from tree2code.ir import Feature, Model
from tree2code.ir.encoding import date_of, days_of
from tree2code.ir.regions import Condition, Interval, Members

_SHORT_LIST = 4

Known = Literal["nothing", "tested", "present"]  # of an input, from the splits above


class ConditionWriter:
    def __init__(self, model: Model, dialect: Dialect, operands: Mapping[int, Operand]) -> None:
        self._features, self._dialect, self._operands = model.features, dialect, operands
        self._double = cache(dialect.double)
        self._literals = {at: _literals(model.features[at], dialect) for at in operands}

    def write(self, at: int, condition: Condition, known: Known = "nothing", new_line: str = " ") -> str:
        operand, missing = self._operands[at], condition.missing and known != "present"
        if isinstance(condition, Interval):
            above = condition.above is not None
            edge = condition.at_most if condition.above is None else condition.above
            is_constant = edge == math.inf or (edge == -math.inf and not self._dialect.has_infinity)
            if is_constant and not operand.refusal:
                values: str | bool = above != (edge > 0)
            elif missing and operand.in_place and self._dialect.not_true:
                # `OR x IS NULL` would compute the input again.
                return self._dialect.not_true.format(x=self._comparison(at, not above, edge, known, new_line))
            else:
                values = self._comparison(at, above, edge, known, new_line)
        else:
            values = self._membership(at, condition)
        if values is True:
            return "1 = 1" if missing else f"{operand.value} IS NOT NULL"
        if values is False:
            return f"{operand.value} IS NULL" if missing else "1 = 0"
        return f"{values} OR {operand.value} IS NULL" if missing else values

    def _comparison(self, at: int, above: bool, edge: float, known: Known, new_line: str) -> str:
        """It never holds for a missing value."""
        operand, way, operator = self._operands[at], self._dialect.shortcut, ">" if above else "<="
        literal = self._double(edge)
        if way and operand.raw and way.is_exact_at(edge):
            phrase = way.above if above and known != "present" else f"{{x}} {operator} {{edge}}"
            if way.first_tests and known == "nothing":
                phrase = way.first_tests[above].replace("\n", new_line)
            if phrase:
                return phrase.format(x=operand.raw, edge=way.edge.format(x=literal), refusal=operand.refusal)
        test = f"{operand.value} {operator} {literal}"
        if self._features[at].kind == "date" and days_of(date.min) <= edge <= days_of(date.max):
            return f"{test} /* {date_of(edge)} */"
        return test

    def _membership(self, at: int, members: Members) -> str | bool:
        """The test for values that are present, or its answer if that is the same for all."""
        literals, x = self._literals[at], self._operands[at].value
        positions, with_marks = listed_for(members, self._features[at])
        listed = [literal for position in positions + [-1] * with_marks for literal in literals[position]]
        if not listed:
            return members.unseen
        items = ", ".join(listed)
        if self._dialect.position_in_list and len(listed) > _SHORT_LIST:
            position = self._dialect.position_in_list.format(x=x, items=items)
            return f"{position} IS NULL AND {x} IS NOT NULL" if members.unseen else f"{position} IS NOT NULL"
        return f"{x} {'NOT IN' if members.unseen else 'IN'} ({items})"


def _literals(feature: Feature, dialect: Dialect) -> list[list[str]]:
    """Every spelling of each category, and last the marks for missing."""
    spelled = {c: [dialect.label(c if isinstance(c, str) else float(c))] for c in feature.categories}
    marks: list[str] = []
    for text, same in sorted(feature.spellings.items()) if feature.kind == "category" else ():
        (marks if same is None else spelled[same]).append(dialect.text(text))
    return [*spelled.values(), marks]

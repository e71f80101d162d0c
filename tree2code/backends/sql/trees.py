"""One tree as a CASE expression over the prepared inputs, in which a missing value is NULL."""

import math
from collections.abc import Iterable, Mapping
from datetime import date
from functools import cache

from tree2code.backends.branches import listed_for
from tree2code.backends.ladder import ladder
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.inputs import Operand
from tree2code.ir import LEAF, Model, Tree
from tree2code.ir.encoding import date_of, days_of
from tree2code.ir.regions import Condition, Interval, Members

_SHORT_LIST = 4

Outline = list[tuple[str, int]]  # each line, and the leaf whose value ends it (or LEAF for none)


class TreeWriter:
    def __init__(self, model: Model, dialect: Dialect, operands: Mapping[int, Operand]) -> None:
        self._features, self._dialect = model.features, dialect
        # Inputs that are read in place bring CASEs of their own.
        self._deepest = dialect.max_case_nesting - 1 - 4 * any(each.in_place for each in operands.values())
        self._double = cache(dialect.double)
        self._inputs = operands
        self._literals = {
            at: [dialect.label(c if isinstance(c, str) else float(c)) for c in model.features[at].categories]
            for at in model.used_features
        }

    def outline(self, tree: Tree, settled: Iterable[int] = ()) -> Outline:
        """Below the deepest CASE that the engine allows, an arm joins its path's tests with AND."""
        deepest = self._deepest
        lines: Outline = []
        path: list[str] = []  # the tests passed since the deepest CASE; "" for an ELSE
        for step in ladder(self._features, tree, settled):
            level = min(step.depth, deepest)
            indent = "    " * level
            if step.kind == "leaf":
                if step.depth > deepest:
                    tests = [test for test in path[: step.depth - deepest] if test]
                    joined = " AND ".join(f"({test})" if len(tests) > 1 else test for test in tests)
                    lines.append((indent + (f"  WHEN {joined} THEN " if tests else "  ELSE "), step.node))
                else:
                    lines.append((lines.pop()[0] + " " if lines else "", step.node))
                continue
            if step.kind in ("if", "end") and step.depth <= deepest:
                lines.append((indent + ("CASE" if step.kind == "if" else "END"), LEAF))
            if step.kind != "end":
                test = self._test(step.feature, step.condition) if step.condition else ""
                if step.depth < deepest:
                    lines.append((indent + (f"  WHEN {test} THEN" if test else "  ELSE"), LEAF))
                else:
                    path[step.depth - deepest :] = [test]
        return lines

    def _test(self, at: int, condition: Condition) -> str:
        x = self._inputs[at].value
        if isinstance(condition, Interval) and condition.missing and self._reads_once(at, condition):
            other_side = Interval(condition.at_most) if condition.above is None else Interval(None, condition.above)
            return f"({self._bound(at, other_side)}) IS NOT TRUE"
        values = self._bound(at, condition) if isinstance(condition, Interval) else self._set(at, condition)
        if values is True:
            return "1 = 1" if condition.missing else f"{x} IS NOT NULL"
        if values is False:
            return f"{x} IS NULL" if condition.missing else "1 = 0"
        return f"{values} OR {x} IS NULL" if condition.missing else values

    def _reads_once(self, at: int, interval: Interval) -> bool:
        """Whether to negate the other side's test, where `OR x IS NULL` would compute the input again."""
        edge = interval.at_most if interval.above is None else interval.above
        return self._inputs[at].in_place and math.isfinite(edge) and self._dialect.booleans[1] == "TRUE"

    def _bound(self, at: int, interval: Interval) -> str | bool:
        """The test for values that are present, or its answer if that is the same for all."""
        operator, edge = ("<=", interval.at_most) if interval.above is None else (">", interval.above)
        if edge == math.inf or (edge == -math.inf and not self._dialect.has_infinity):
            return (operator == "<=") == (edge > 0)
        x = self._inputs[at].for_at_most if operator == "<=" else self._inputs[at].value
        test = f"{x} {operator} {self._double(edge)}"
        if self._features[at].kind == "date" and days_of(date.min) <= edge <= days_of(date.max):
            return f"{test} /* {date_of(edge)} */"
        return test

    def _set(self, at: int, members: Members) -> str | bool:
        literals, x = self._literals[at], self._inputs[at].value
        listed, _ = listed_for(members, self._features[at])
        if not listed:
            return members.unseen
        items = ", ".join(literals[position] for position in listed)
        if self._dialect.position_in_list and len(listed) > _SHORT_LIST:
            position = self._dialect.position_in_list.format(x=x, items=items)
            return f"{position} IS NULL AND {x} IS NOT NULL" if members.unseen else f"{position} IS NOT NULL"
        return f"{x} {'NOT IN' if members.unseen else 'IN'} ({items})"


def filled(outline: Outline, leaf_text: Mapping[int, str]) -> list[str]:
    return [line if leaf == LEAF else line + leaf_text[leaf] for line, leaf in outline]

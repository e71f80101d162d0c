"""Writes a tree as a CASE expression.

Engines limit how deeply a CASE may nest. Below the deepest level, each leaf gets an arm that joins its tests with AND:

    CASE
      WHEN a THEN
        CASE
          WHEN (b) AND (c) THEN 1
          WHEN b THEN 2
          ELSE 3
        END
      ELSE 4
    END
"""

from collections.abc import Mapping
from typing import NamedTuple

from tree2code.backends.program import ProgramTree
from tree2code.backends.sql.conditions import ConditionWriter
from tree2code.backends.sql.facts import Dialect

_MOST_LEVELS_FOR_SPEED = 8  # leaving a nested CASE costs each of its rows a jump or a copy


class Outline(NamedTuple):
    """The lines of a tree's CASE, without the values of its leaves."""

    lines: list[str]
    leaf_lines: dict[int, int]  # for each leaf, the line that its value ends

    def fill(self, leaf_texts: Mapping[int, str]) -> list[str]:
        """Return the lines, with each leaf's text in its place."""
        lines = self.lines.copy()
        for leaf, line in self.leaf_lines.items():
            lines[line] += leaf_texts[leaf]
        return lines


class TreeWriter:
    """Writes trees in one dialect. `levels_taken` is how many levels of CASE the inputs' own SQL may need."""

    def __init__(self, conditions: ConditionWriter, dialect: Dialect, levels_taken: int = 0) -> None:
        self._conditions = conditions
        self._deepest = dialect.max_case_nesting - 1 - levels_taken

    def outline(self, tree: ProgramTree) -> Outline:
        """Return the tree's CASE, to be filled with the values of its leaves."""
        deepest = self._deepest
        lines: list[str] = []
        leaf_lines = {}
        path: list[str] = []  # the tests passed since the deepest CASE; "" for an ELSE
        for step in tree.steps(room=min(deepest + 1, _MOST_LEVELS_FOR_SPEED)):
            indent = "    " * min(step.depth, deepest)
            if step.kind == "leaf":
                if step.depth > deepest:
                    lines.append(f"{indent}{_arm(_all_of(path[: step.depth - deepest]))} ")
                elif lines:
                    lines[-1] += " "
                else:
                    lines.append("")
                leaf_lines[step.node] = len(lines) - 1
            elif step.kind == "end":
                if step.depth <= deepest:
                    lines.append(f"{indent}END")
            else:
                if step.kind == "if" and step.depth <= deepest:
                    lines.append(f"{indent}CASE")
                test = self._conditions.write_test(step.test) if step.test else ""
                if step.depth < deepest:
                    lines.append(indent + _arm(test))
                else:
                    path[step.depth - deepest :] = [test]
        return Outline(lines, leaf_lines)


def _arm(test: str) -> str:
    return f"  WHEN {test} THEN" if test else "  ELSE"


def _all_of(path: list[str]) -> str:
    tests = [test for test in path if test]
    if len(tests) == 1:
        return tests[0]
    return " AND ".join(f"({test})" for test in tests)

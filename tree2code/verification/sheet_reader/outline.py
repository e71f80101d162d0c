"""Parses the outline of a single tree, and follows it as the sheet tells its reader to.

    All rows                                  3,000
    · Debt ratio is at most 43 (not missing)  2,400  R1  4.1%
    · Debt ratio is more than 43, or missing  600
    · · Arrears is 0, or missing              450    R2  28.0%
    · · Arrears is 1 or more (not missing)    150    R3  61.3%

A line that names no rule is followed by its two branches, each with all that is under it. That fixes the tree's shape.
"""

from collections.abc import Mapping

import numpy as np

from tree2code.ir import Bools, Floats, Ints
from tree2code.verification.sheet_reader.conditions import ConditionParser
from tree2code.verification.sheet_reader.inputs import SheetInput
from tree2code.verification.sheet_reader.lines import PROSE, TEXT, LineCursor
from tree2code.verification.sheet_reader.rule_index import NO_RULE

_FIGURES = r"(?:  +[0-9,]+)?(?:  +R(?P<rule>[0-9]{1,9})\b.*)? *"
_ROOT = rf"  All rows{_FIGURES}"
_BRANCH = rf'  (?:· )*(?:\(level [0-9,]+\) )?(?P<condition>(?:{TEXT}|[^" ]| (?! ))++){_FIGURES}'
_SPLIT = -2  # in the place of a rule


class SheetOutline:
    """The lines of the section THE TREE. Each is known by its position, and the first is "All rows"."""

    def __init__(self, lines: LineCursor, inputs: Mapping[str, SheetInput]) -> None:
        lines.open_section("THE TREE")
        while not (line := lines.take_if(_ROOT)):
            lines.take(PROSE, "the top of the tree")
        parser = ConditionParser(lines, inputs)
        rules: list[int] = []
        branches: list[list[int]] = []
        input_names: list[str | None] = [None]
        lacking_a_branch: list[int] = []
        while True:
            position = len(rules)
            rules.append(int(line["rule"]) - 1 if line["rule"] else _SPLIT)
            branches.append([])
            if not line["rule"]:
                lacking_a_branch += [position, position]
            if not lacking_a_branch:
                break
            line = lines.take(_BRANCH, "a branch of the tree")
            branches[lacking_a_branch.pop()].append(position + 1)
            is_impossible = line["condition"].endswith(" is impossible")  # such a line has no input, and fits no row
            input_names.append(None if is_impossible else parser.add_condition(position + 1, line["condition"]))

        self._rules = np.array(rules)
        self._branches = np.array([of_line or [0, 0] for of_line in branches])
        self._conditions = parser.tabulate(len(rules))
        number_of_input: dict[str | None, int] = {name: number for number, name in enumerate(self._conditions)}
        self._input_numbers = np.array([number_of_input.get(name, -1) for name in input_names])

    def find(self, values: Mapping[str, Floats], n_rows: int) -> Ints:
        """Return the rule that each row is led to. It is NO_RULE if at some step both branches fit, or neither."""
        found = np.full(n_rows, NO_RULE)
        rows = np.arange(n_rows)
        positions = np.zeros(n_rows, np.intp)
        while len(rows):
            is_at_a_split = self._rules[positions] == _SPLIT
            found[rows[~is_at_a_split]] = self._rules[positions[~is_at_a_split]]
            rows, (first, second) = rows[is_at_a_split], self._branches[positions[is_at_a_split]].T
            fits_first = self._fit(values, rows, first)
            fits_one = fits_first != self._fit(values, rows, second)
            rows, positions = rows[fits_one], np.where(fits_first, first, second)[fits_one]
        return found

    def _fit(self, values: Mapping[str, Floats], rows: Ints, positions: Ints) -> Bools:
        """Return whether each row meets the condition on the line that is given for it."""
        fits = np.zeros(len(rows), bool)
        input_numbers = self._input_numbers[positions]
        for number, (name, conditions) in enumerate(self._conditions.items()):
            asked = np.flatnonzero(input_numbers == number)
            if len(asked):
                fits[asked] = conditions.admit(positions[asked], values[name][rows[asked]])
        return fits

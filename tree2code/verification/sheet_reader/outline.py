"""Parses the outline of a single tree, and follows it as the sheet tells its reader to.

    1  All rows                                          3,000
    2  · Debt ratio is at most 43 (not missing)  line 3  2,400  R1  4.1%   "APPROVE"
    3  · Debt ratio is more than 43, or missing          600
    4  · · Arrears is 0, or missing              line 5  450    R2  28.0%  "APPROVE"
    5  · · Arrears is 1 or more (not missing)            150    R3  61.3%  "DECLINE", but 12 rows get "REFER"

A line that names no rule is followed by its two branches, each with all that is under it. That fixes the tree's shape.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tree2code.ir import Bools, Floats, Ints
from tree2code.verification.sheet_reader.conditions import ConditionParser
from tree2code.verification.sheet_reader.inputs import SheetInput
from tree2code.verification.sheet_reader.lines import TEXT, LineCursor, read_text
from tree2code.verification.sheet_reader.rule_index import NO_RULE

_CONDITION = rf'(?:· )*(?P<condition>(?:{TEXT}|[^" ]| (?! ))++)'
_LEAF = (
    rf"R(?P<rule>[0-9]{{1,9}}) +(?P<output>{TEXT}|(?:under |over |minus )?\S+)(?: +(?P<decision>{TEXT})(?:, but .+)?)?"
)
_LINE = rf"  (?P<number>[0-9]+)  +{_CONDITION}(?:  +line (?P<if_not>[0-9]+))?(?:  +[0-9,]+)?(?:  +{_LEAF})? *"
_SPLIT = -2  # in the place of a rule


class OutlineLeaf(NamedTuple):
    """What the outline says of a rule, in brief."""

    rule: int  # from 0
    output: str
    decision: str | None


class SheetOutline:
    """The lines of the section THE TREE. Each is known by its position, and the first is "All rows"."""

    def __init__(self, lines: LineCursor, inputs: Mapping[str, SheetInput]) -> None:
        lines.open_section("THE TREE")
        lines.skip_all(r"  Line .+|  [-| ]+")  # the names of the columns, and Markdown's line under them
        parser = ConditionParser(lines, inputs)
        self.leaves: list[OutlineLeaf] = []
        rules: list[int] = []
        branches: list[list[int]] = []
        input_names: list[str | None] = []
        if_nots: list[str | None] = []
        lacking_a_branch: list[int] = []
        while lacking_a_branch or not rules:
            position = len(rules)
            line = lines.take(_LINE, "a line of the tree")
            if line["number"] != str(position + 1) or (line["condition"] == "All rows") != (position == 0):
                raise lines.error(f"should be line {position + 1} of the tree")
            # A line that is impossible has no input, and so fits no row.
            has_input = position > 0 and not line["condition"].endswith(" is impossible")
            input_names.append(parser.add_condition(position, line["condition"]) if has_input else None)
            if_nots.append(line["if_not"])
            branches.append([])
            if lacking_a_branch:
                siblings = branches[lacking_a_branch.pop()]
                if siblings and (if_nots[siblings[0]], line["if_not"]) != (line["number"], None):
                    raise lines.error(f'is not where "If not" leads from line {siblings[0] + 1} of the tree')
                siblings.append(position)
            if line["rule"]:
                decision = read_text(line["decision"]) if line["decision"] else None
                self.leaves.append(OutlineLeaf(int(line["rule"]) - 1, line["output"], decision))
            else:
                lacking_a_branch += [position, position]
            rules.append(self.leaves[-1].rule if line["rule"] else _SPLIT)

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

"""Parses an ensemble's section REASON WORDINGS, and picks the wordings of each row's leading factors.

F1  the group "history"
    Usual: "Accounts are in arrears" (code "A1") if Arrears is 1 or more (not missing)
    Neutral: "Arrears is in a range of higher risk" (code "A1") if Arrears is 0 (not missing)
    Referral: "Arrears is missing" if Arrears is missing
    Usual: "Type of branch" for every other value of Branch
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from tree2code.ir import Floats, Ints
from tree2code.verification.sheet_reader.conditions import ConditionParser
from tree2code.verification.sheet_reader.inputs import SheetInput
from tree2code.verification.sheet_reader.lines import NAME, TEXT, LineCursor, read_text, regex
from tree2code.verification.sheet_reader.rule_index import NO_RULE, RuleIndex

NO_REASON = -1
_KINDS = ("Neutral", "Usual", "Special", "Referral")  # in a group, the later kind wins
_WORDING = (
    rf"    (?P<kind>{'|'.join(_KINDS)}): (?P<text>{TEXT})(?: \(code (?P<code>{TEXT})\))? "
    rf"(?:if (?P<condition>(?P<tested>{NAME}) is .+)|for every other value of (?P<other>{NAME}))"
)


class SheetWording(NamedTuple):
    """One line of the section."""

    kind: str
    text: str
    code: str | None


# What a value gets if no line is for it, or several are. It is no wording that a model has.
_UNWORDED = SheetWording("Usual", "", None)


class _InputWordings(NamedTuple):
    """Which wording each value of one input gets. A wording is known by its position in the whole section."""

    name: str
    conditions: RuleIndex
    positions: list[int]  # for each of the conditions, and last for any other value


class SheetFactors:
    """The factors that a row's reasons are chosen among, in the order in which the sheet lists them."""

    def __init__(self, lines: LineCursor, inputs: Mapping[str, SheetInput]) -> None:
        """Parse the section, from its first factor on."""
        self.wordings = [_UNWORDED]
        self._factors: list[list[_InputWordings]] = []
        while heading := lines.take_if(f"F{len(self._factors) + 1}  (?:the group {TEXT}|({NAME}))"):
            members = [self._parse_input(lines, inputs)]
            while lines.next_line.startswith("    "):
                members.append(self._parse_input(lines, inputs))
            if heading[1] and [member.name for member in members] != [read_text(heading[1])]:
                raise lines.error("is not about the input that its factor is named for")
            self._factors.append(members)

    def _parse_input(self, lines: LineCursor, inputs: Mapping[str, SheetInput]) -> _InputWordings:
        """Parse the lines that follow, for as long as they are about one input."""
        conditions = ConditionParser(lines, inputs)
        positions: list[int] = []
        of_other_values = 0
        name = None
        while name is None or name == _input_of(lines.next_line):
            name = _input_of(lines.next_line)
            line = lines.take(_WORDING, "a wording")
            if name not in inputs or (line["other"] and of_other_values):
                raise lines.error("is not about a listed input, or repeats its other values")
            if line["other"]:
                of_other_values = len(self.wordings)
            else:
                conditions.add_condition(len(positions), line["condition"])
                positions.append(len(self.wordings))
            code = read_text(line["code"]) if line["code"] else None
            self.wordings.append(SheetWording(line["kind"], read_text(line["text"]), code))
        index = conditions.build_index(len(positions), list(range(len(positions))))
        return _InputWordings(name, index, [*positions, of_other_values])

    def leading_wordings(
        self, values: Mapping[str, Floats], raising: Mapping[str, Floats], n_rows: int, most: int, least: float
    ) -> Ints:
        """Return the wordings of the `most` factors that raise each row's risk most, and by more than `least`.

        `raising` has how much each input raises it. Where a row has fewer such factors, the rest are NO_REASON.
        """
        totals = np.zeros((len(self._factors) + 1, n_rows))  # the last is no factor, so that there is always one
        wordings = np.full(totals.shape, NO_REASON)
        for factor, members in enumerate(self._factors):
            for member in members:
                totals[factor] += raising[member.name]
            wordings[factor] = self._factor_wordings(members, values, raising, n_rows)
        chosen = np.full((n_rows, most), NO_REASON)
        rows = np.arange(n_rows)
        for place in range(most):
            highest = totals.argmax(axis=0)  # the first of those that tie
            chosen[:, place] = np.where(totals[highest, rows] > least, wordings[highest, rows], NO_REASON)
            totals[highest, rows] = -np.inf
        return chosen

    def _factor_wordings(
        self, members: list[_InputWordings], values: Mapping[str, Floats], raising: Mapping[str, Floats], n_rows: int
    ) -> Ints:
        best = np.zeros(n_rows, np.intp)
        best_ranks = np.full(n_rows, -1)
        best_amounts = np.zeros(n_rows)
        for member in members:
            lines = member.conditions.find(values, n_rows) if len(member.positions) > 1 else np.full(n_rows, NO_RULE)
            ranks = np.array([_KINDS.index(self.wordings[position].kind) for position in member.positions])[lines]
            amounts = raising[member.name]
            is_better = (amounts > 0) & ((ranks > best_ranks) | ((ranks == best_ranks) & (amounts > best_amounts)))
            best[is_better] = np.array(member.positions)[lines[is_better]]
            best_ranks[is_better] = ranks[is_better]
            best_amounts[is_better] = amounts[is_better]
        return best


def _input_of(line: str) -> str | None:
    """Return the name of the input that a line gives a wording for, or None if it is no such line."""
    match = regex(_WORDING).fullmatch(line)
    return read_text(match["tested"] or match["other"]) if match else None

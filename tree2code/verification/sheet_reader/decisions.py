"""Parses the decisions and reasons on a rule sheet, and applies them to rows.

The first policy rule that a row meets decides it. Any other row gets the decision of its rule. A decision may have
exceptions, each of which replaces the whole decision or rewords one reason:

    Decision: "DECLINE"
    Reason 1: "Debts are high for the income"
    Instead, decide "REFER" with the one reason "The job is not stated" if Job is missing
    Instead, reason 1 is "The debt ratio is not stated" if Debt ratio is missing
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Floats, Ints
from tree2code.ir.decisions import MAX_REASONS, OUTCOME_COLUMNS
from tree2code.verification.sheet_reader.conditions import parse_single_condition, take_single_rule
from tree2code.verification.sheet_reader.inputs import SheetInput
from tree2code.verification.sheet_reader.lines import TEXT, LineCursor, read_text, regex
from tree2code.verification.sheet_reader.rule_index import NO_RULE, RuleIndex

_POINTS = r"[+-][0-9]+\.[0-9] points"
_EXCEPTION = rf"    Instead, (?:decide ({TEXT}) with the one reason|reason ([1-4]) is) ({TEXT}) if (.+)"


class _Replacement(NamedTuple):
    """An exception that gives another decision, with one reason."""

    condition: RuleIndex
    decision: str
    reason: str


class _Rewording(NamedTuple):
    """An exception that changes the words of one reason."""

    condition: RuleIndex
    reason_number: int  # from 1
    reason: str


class SheetDecision(NamedTuple):
    """What one rule or policy rule decides."""

    decision: str
    reasons: list[str]
    codes: list[str | None]  # of the reasons, however they are reworded
    exceptions: list[_Replacement | _Rewording]
    points: list[float]  # of those reasons that state theirs


class SheetOverride(NamedTuple):
    """A policy rule, which decides the rows that meet its conditions whatever their rule is."""

    number: int
    conditions: RuleIndex
    decision: SheetDecision


def parse_overrides(lines: LineCursor, inputs: Mapping[str, SheetInput]) -> list[SheetOverride]:
    """Parse the section POLICY RULES, if the sheet has one."""
    if not lines.open_section_if_there("POLICY RULES"):
        return []
    overrides = []
    number = 0
    while lines.take_if(f"P{number + 1}"):
        number += 1
        if lines.take_if(r"    No row can meet this policy rule\."):
            continue
        conditions = take_single_rule(lines, inputs)
        quoted_decision = lines.take(f"    then decide ({TEXT})", "a condition, or the decision")[1]
        overrides.append(SheetOverride(number, conditions, parse_decision(lines, inputs, quoted_decision)))
        lines.skip_all("    Note: .+")
    return overrides


def parse_decision(lines: LineCursor, inputs: Mapping[str, SheetInput], quoted_decision: str) -> SheetDecision:
    """Parse the reasons and the exceptions that follow a decision's line."""
    reasons = []
    codes = []
    points = []
    for number in range(1, MAX_REASONS + 1):
        line = lines.take_if(rf"    Reason {number}: ({TEXT})(?: \((?:code ({TEXT})(?:, {_POINTS})?|{_POINTS})\))?")
        if line is None:
            break
        reasons.append(read_text(line[1]))
        codes.append(read_text(line[2]) if line[2] else None)
        if stated := regex(rf"({_POINTS})\)$").search(line[0]):
            points.append(float(stated[1].removesuffix(" points")))

    exceptions: list[_Replacement | _Rewording] = []
    while line := lines.take_if(_EXCEPTION):
        other_decision, reason_number, reason, condition_text = line.groups()
        if other_decision and any(isinstance(exception, _Rewording) for exception in exceptions):
            raise lines.error("should come before the lines that reword a reason")
        condition = parse_single_condition(lines, inputs, condition_text)
        if other_decision:
            exceptions.append(_Replacement(condition, read_text(other_decision), read_text(reason)))
        else:
            exceptions.append(_Rewording(condition, int(reason_number), read_text(reason)))
    return SheetDecision(read_text(quoted_decision), reasons, codes, exceptions, points)


class OutcomeTable:
    """Each row's decision, reasons, reason codes and policy rule, as they are filled in.

    Whatever comes first on the sheet wins. So policy rules and exceptions are applied in reverse, and overwrite.
    """

    def __init__(self, values: Mapping[str, Floats], n_rows: int) -> None:
        self._values = values
        self._decisions = np.full(n_rows, None, object)
        self._reasons = np.full((n_rows, MAX_REASONS), None, object)
        self._codes = np.full((n_rows, MAX_REASONS), None, object)
        self._overrides = np.full(n_rows, None, object)

    def write(self, rows: Ints, decision: str, reasons: Sequence[str] = (), codes: Sequence[str | None] = ()) -> None:
        """Give some rows a decision, with these reasons and no others."""
        self._decisions[rows] = decision
        self._reasons[rows] = [*reasons, *[None] * (MAX_REASONS - len(reasons))]
        self._codes[rows] = [*codes, *[None] * (MAX_REASONS - len(codes))]

    def apply_rules(self, rule_decisions: Mapping[int, SheetDecision], rules: Ints) -> None:
        """Give each row the decision of its rule."""
        for rule in np.unique(rules).tolist():
            if rule in rule_decisions:
                self._apply(np.flatnonzero(rules == rule), rule_decisions[rule])

    def columns_after(self, overrides: Sequence[SheetOverride]) -> dict[str, NDArray[Any]]:
        """Apply the policy rules, and return the output columns."""
        for override in reversed(overrides):
            rows = self._rows_meeting(override.conditions, np.arange(len(self._decisions)))
            self._apply(rows, override.decision)
            self._overrides[rows] = override.number
        columns = [self._decisions, *self._reasons.T, *self._codes.T, self._overrides]
        return dict(zip(OUTCOME_COLUMNS, columns, strict=True))

    def _apply(self, rows: Ints, decision: SheetDecision) -> None:
        self.write(rows, decision.decision, decision.reasons, decision.codes)
        for exception in reversed(decision.exceptions):
            excepted_rows = self._rows_meeting(exception.condition, rows)
            if isinstance(exception, _Replacement):
                self.write(excepted_rows, exception.decision, [exception.reason])
            else:
                self._reasons[excepted_rows, exception.reason_number - 1] = exception.reason

    def _rows_meeting(self, conditions: RuleIndex, rows: Ints) -> Ints:
        row_values = {name: self._values[name][rows] for name in conditions.inputs}
        return np.asarray(rows[conditions.find(row_values, len(rows)) != NO_RULE])

"""Parses the decisions and reasons on a rule sheet, and applies them to rows.

The first policy rule that a row meets decides it. Any other row gets the decision of its rule. A decision may have
exceptions, each of which replaces the whole decision or rewords one reason:

    Decision: "DECLINE"
    Reason 1: "Debts are high for the income"
    Instead, decide "REFER" with the one reason "The job is not stated" if Job is missing
    Instead, reason 1 is "The debt ratio is not stated" if Debt ratio is missing
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Floats, Ints
from tree2code.ir.decisions import DECISION_COLUMNS
from tree2code.verification.sheet_reader.conditions import parse_single_condition, take_single_rule
from tree2code.verification.sheet_reader.inputs import SheetInput
from tree2code.verification.sheet_reader.lines import TEXT, LineCursor, read_text
from tree2code.verification.sheet_reader.rule_index import NO_RULE, RuleIndex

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
    exceptions: list[_Replacement | _Rewording]


class SheetOverride(NamedTuple):
    """A policy rule, which decides the rows that meet its conditions whatever their rule is."""

    conditions: RuleIndex
    decision: SheetDecision


def parse_overrides(lines: LineCursor, inputs: Mapping[str, SheetInput]) -> list[SheetOverride]:
    """Parse the section POLICY RULES, if it comes next."""
    if not lines.take_if("POLICY RULES"):
        return []
    lines.skip_all("Note: .+")
    overrides = []
    number = 1
    while lines.take_if(f"P{number}"):
        number += 1
        if lines.take_if(r"    No row can meet this policy rule\."):
            continue
        conditions = take_single_rule(lines, inputs)
        quoted_decision = lines.take(f"    then decide ({TEXT})", "a condition, or the decision")[1]
        overrides.append(SheetOverride(conditions, parse_decision(lines, inputs, quoted_decision)))
        lines.skip_all("    Note: .+")
    return overrides


def parse_decision(lines: LineCursor, inputs: Mapping[str, SheetInput], quoted_decision: str) -> SheetDecision:
    """Parse the reasons and the exceptions that follow a decision's line."""
    reasons = []
    for number in range(1, len(DECISION_COLUMNS)):
        line = lines.take_if(rf"    Reason {number}: ({TEXT})(?: \(.+ points\))?")
        if line is None:
            break
        reasons.append(read_text(line[1]))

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
    return SheetDecision(read_text(quoted_decision), reasons, exceptions)


def decide(
    overrides: list[SheetOverride],
    rule_decisions: Mapping[int, SheetDecision],
    rules: Ints,
    values: Mapping[str, Floats],
) -> dict[str, NDArray[Any]]:
    """Return the columns for the decision and the reasons, given each row's rule and the values of its inputs.

    Whatever comes first on the sheet wins. So policy rules and exceptions are applied in reverse, and overwrite.
    """
    table = np.full((len(rules), len(DECISION_COLUMNS)), None, object)

    def rows_meeting(conditions: RuleIndex, rows: Ints) -> Ints:
        row_values = {name: values[name][rows] for name in conditions.inputs}
        return np.asarray(rows[conditions.find(row_values, len(rows)) != NO_RULE])

    def write(rows: Ints, decision: str, reasons: list[str]) -> None:
        no_reasons = [None] * (len(DECISION_COLUMNS) - 1 - len(reasons))
        table[rows] = [decision, *reasons, *no_reasons]

    def apply(rows: Ints, sheet_decision: SheetDecision) -> None:
        write(rows, sheet_decision.decision, sheet_decision.reasons)
        for exception in reversed(sheet_decision.exceptions):
            excepted_rows = rows_meeting(exception.condition, rows)
            if isinstance(exception, _Replacement):
                write(excepted_rows, exception.decision, [exception.reason])
            else:
                table[excepted_rows, exception.reason_number] = exception.reason

    for rule in np.unique(rules).tolist():
        if rule in rule_decisions:
            apply(np.flatnonzero(rules == rule), rule_decisions[rule])
    for override in reversed(overrides):
        apply(rows_meeting(override.conditions, np.arange(len(rules))), override.decision)
    return dict(zip(DECISION_COLUMNS, table.T, strict=True))

"""Parses the conditions of a sheet's rules, and collects them into an index of the rules:

    If Accounts in arrears is 0, or missing
    and Job is "Office" (not missing)

Each condition is an input's name, "is", and a phrase. A rule may have only one condition on each input.
"""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from tree2code.verification.sheet_reader.inputs import SheetInput
from tree2code.verification.sheet_reader.lines import NAME, LineCursor, read_text, regex
from tree2code.verification.sheet_reader.phrases import Admitted, parse_phrase, tabulate_conditions
from tree2code.verification.sheet_reader.rule_index import InputConditions, RuleIndex

FIRST_CONDITION = "    If "
_FURTHER_CONDITION = "    and "
_CONDITION = rf"({NAME}) is (.+)"


class ConditionParser:
    """Collects the conditions of one list of rules. Many rules repeat a condition, so each text is parsed once."""

    def __init__(self, lines: LineCursor, inputs: Mapping[str, SheetInput]) -> None:
        self._lines = lines
        self._inputs = inputs
        self._parsed: dict[str, tuple[str, int]] = {}  # for each condition's text, its input and its phrase's number
        # For each input: its distinct phrases, and the number, from 1, of the phrase in each rule that has one
        self._phrases: defaultdict[str, list[Admitted]] = defaultdict(list)
        self._phrase_of_rule: defaultdict[str, dict[int, int]] = defaultdict(dict)

    def take_conditions(self, rule: int) -> None:
        """Take the lines that start with "If" and "and", as the conditions of this rule."""
        lines = self._lines
        prefix = FIRST_CONDITION
        while lines.next_line.startswith(prefix):
            condition = lines.next_line.removeprefix(prefix)
            lines.advance()
            self.add_condition(rule, condition)
            prefix = _FURTHER_CONDITION

    def add_condition(self, rule: int, condition: str) -> str:
        """Add one condition to a rule, and return its input's name. It must come from the line that was taken last."""
        if condition not in self._parsed:
            self._parsed[condition] = self._parse(condition)
        name, phrase_number = self._parsed[condition]
        phrase_of_rule = self._phrase_of_rule[name]
        if rule in phrase_of_rule:
            raise self._lines.error("repeats an input")
        phrase_of_rule[rule] = phrase_number
        return name

    def build_index(self, n_rules: int, reachable_rules: list[int]) -> RuleIndex:
        """Return an index of those rules that some row can reach."""
        return RuleIndex(np.array(reachable_rules, np.intp), self.tabulate(n_rules))

    def tabulate(self, n_rules: int) -> dict[str, InputConditions]:
        """Return what every rule admits of each input that has a condition."""
        conditions = {}
        for name, phrase_of_rule in self._phrase_of_rule.items():
            phrase_numbers = np.zeros(n_rules, np.int32)
            phrase_numbers[list(phrase_of_rule)] = list(phrase_of_rule.values())
            conditions[name] = tabulate_conditions(self._inputs[name], self._phrases[name], phrase_numbers)
        return conditions

    def _parse(self, condition: str) -> tuple[str, int]:
        match = regex(_CONDITION).fullmatch(condition)
        if match is None or read_text(match[1]) not in self._inputs:
            raise self._lines.error("is not a condition on a listed input")
        name = read_text(match[1])
        try:
            self._phrases[name].append(parse_phrase(self._inputs[name], match[2]))
        except ValueError:
            raise self._lines.error("is not a condition that its input can have") from None
        return name, len(self._phrases[name])


def take_single_rule(lines: LineCursor, inputs: Mapping[str, SheetInput]) -> RuleIndex:
    """Take the lines that start with "If" and "and", and return an index that has them as its only rule."""
    parser = ConditionParser(lines, inputs)
    parser.take_conditions(0)
    return parser.build_index(1, [0])


def parse_single_condition(lines: LineCursor, inputs: Mapping[str, SheetInput], condition: str) -> RuleIndex:
    """Return an index whose only rule is this condition, which comes from the line that was taken last."""
    parser = ConditionParser(lines, inputs)
    parser.add_condition(0, condition)
    return parser.build_index(1, [0])

"""Parses the rules on a sheet: those of its single tree, or of each tree of an ensemble that lists them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tree2code.ir import Floats, Ints
from tree2code.verification.sheet_reader.classes import AMOUNTS, AMOUNTS_BY_CLASS, SheetClasses, is_by_class
from tree2code.verification.sheet_reader.conditions import FIRST_CONDITION, ConditionParser
from tree2code.verification.sheet_reader.decisions import SheetDecision, parse_decision
from tree2code.verification.sheet_reader.ensemble import EnsembleSteps
from tree2code.verification.sheet_reader.inputs import SheetInput
from tree2code.verification.sheet_reader.lines import (
    LITERAL,
    NAME,
    NUMBER,
    TEXT,
    WHOLE,
    LineCursor,
    read_number,
    read_text,
)
from tree2code.verification.sheet_reader.rule_index import RuleIndex

_NO_CLASS = -1

_ROW_COUNT = r"[0-9,]+ rows?"
_PERCENTAGE = r"[0-9]+\.[0-9]%"
_MEAN = rf"the mean of .+ in {_ROW_COUNT} is about {NUMBER}"
_RATE = rf".+ in [0-9,]+ of {_ROW_COUNT} \({_PERCENTAGE}(?:; 95% interval {_PERCENTAGE} to {_PERCENTAGE})?\)"
_RULE_REMARK = rf"    (?:Training|Calibration|Sample|Holdout|Refresh): (?:{_ROW_COUNT}|{_MEAN}|{_RATE})|    Note: .+"


@dataclass(frozen=True, eq=False)
class SheetTree:
    """The rules of one tree.

    The arrays have an entry for each rule, and then one that matches no answer. NO_RULE, which is -1, picks that one.
    """

    index: RuleIndex
    values: Floats  # (rules, width): a single tree's outputs, or what an ensemble's tree adds to the raw scores
    score_indices: list[int]  # the output or raw score that each column of `values` is for
    predicted_classes: Ints  # only a single tree with classes has these


class _RuleAnswer(NamedTuple):
    predicted_class: int
    values: list[float]
    score_indices: list[int]


class RuleParser:
    """Parses the rules of every tree. A rule reads like this:

    R1  key 6c503fec604e
        If Job is "Office" (not missing)
        then predict that defaulted is 0
        Probability: 0.98 for class 0; 0.02 for class 1
        Decision: "APPROVE"
        Training: defaulted is 1 in 10 of 500 rows (2.0%)
    """

    def __init__(
        self,
        lines: LineCursor,
        target: str,
        classes: SheetClasses,
        inputs: dict[str, SheetInput],
        ensemble: EnsembleSteps | None,
    ) -> None:
        self._lines = lines
        self._target = target
        self._classes = classes
        self._inputs = inputs
        self._ensemble = ensemble
        self.decisions: dict[int, SheetDecision] = {}
        self.scales: dict[str, dict[int, int | str]] = {"score": {}, "grade": {}}

    def parse_trees(self) -> list[SheetTree]:
        """Parse each tree. There are none if an ensemble's rules are not listed."""
        if self._ensemble is None:
            return [self._parse_tree()]
        trees: list[SheetTree] = []
        if not self._lines.next_line.startswith("TREE"):
            return trees
        for number in range(1, self._ensemble.n_trees + 1):
            heading = self._lines.take("TREE ([0-9]{1,9})", f"a rule, or the heading TREE {number}")
            if int(heading[1]) != number:
                raise self._lines.error(f"should be the heading TREE {number}")
            trees.append(self._parse_tree())
        return trees

    def _parse_tree(self) -> SheetTree:
        lines = self._lines
        conditions = ConditionParser(lines, self._inputs)
        reachable_rules: list[int] = []
        answers: list[_RuleAnswer] = []
        while not answers or (lines.next_line.startswith("R") and lines.next_line != "REASONS"):
            rule = len(answers)
            heading = lines.take("R([0-9]{1,9})  key [0-9a-f]{12}", "a rule's number and key")
            if int(heading[1]) != rule + 1:
                raise lines.error(f"should start rule {rule + 1}")

            has_conditions = lines.next_line.startswith(FIRST_CONDITION)
            if has_conditions:
                conditions.take_conditions(rule)
            if has_conditions or lines.take_if("    This rule always applies:"):
                reachable_rules.append(rule)
            else:
                lines.take("    No row can reach this rule, which would", "a condition")

            answer = self._parse_answer("    then " if has_conditions else "    ")
            if answers and answer.score_indices != answers[0].score_indices:
                raise lines.error("names other classes than the rule before it")
            answers.append(answer)
            if self._ensemble is None:
                self._parse_policy_lines(rule)
            lines.skip_all(_RULE_REMARK)

        score_indices = answers[0].score_indices
        values = np.array([*(answer.values for answer in answers), [np.nan] * len(score_indices)])
        predicted_classes = np.array([*(answer.predicted_class for answer in answers), _NO_CLASS])
        return SheetTree(
            conditions.build_index(len(answers), reachable_rules), values, score_indices, predicted_classes
        )

    def _parse_policy_lines(self, rule: int) -> None:
        """Parse any score, grade and decision of a single tree's rule."""
        lines = self._lines
        if score := lines.take_if(f"    Score: ({WHOLE}) points"):
            self.scales["score"][rule] = int(score[1])
        if grade := lines.take_if(f"    Grade: ({TEXT})"):
            self.scales["grade"][rule] = read_text(grade[1])
        if lines.next_line.startswith("    Decision"):
            quoted_decision = lines.take(f"    Decision: ({TEXT})", "the decision")[1]
            self.decisions[rule] = parse_decision(lines, self._inputs, quoted_decision)

    def _parse_answer(self, prefix: str) -> _RuleAnswer:
        """Parse what a rule adds or predicts, from a line that starts with the prefix."""
        lines = self._lines
        classes = self._classes
        if self._ensemble is not None:
            amounts = lines.take(f"{prefix}add ({AMOUNTS})", "a condition, or what the rule adds")[1]
            has_several_scores = len(self._ensemble.base) > 1
            if is_by_class(amounts) != has_several_scores:
                raise lines.error("does not fit the scores")
            return _RuleAnswer(_NO_CLASS, *classes.read_amounts(amounts))

        pattern = f"{prefix}predict that ({NAME}) is ({LITERAL if classes.labels else NUMBER})"
        target, prediction = lines.take(pattern, "a condition, or the rule's prediction").groups()
        if target != self._target:
            raise lines.error("does not name the target")
        if not classes.labels:
            return _RuleAnswer(_NO_CLASS, [read_number(prediction)], [0])
        predicted_class = classes.index_of(prediction)
        amounts = lines.take(f"    Probability: ({AMOUNTS_BY_CLASS})", "the probabilities")[1]
        probabilities, class_indices = classes.read_amounts(amounts)
        if class_indices != classes.all_indices:
            raise lines.error("should give each class once, in order")
        return _RuleAnswer(predicted_class, probabilities, class_indices)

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
    PERCENTAGE,
    TEXT,
    WHOLE,
    LineCursor,
    is_rounded_from,
    read_number,
    read_percentage,
    read_text,
    regex,
)
from tree2code.verification.sheet_reader.rule_index import RuleIndex

_NO_CLASS = -1

_ROW_COUNT = r"[0-9,]+ rows?"
_PERCENTAGE = r"[0-9]+\.[0-9]%"
_ROUNDED = rf"-?[0-9]{{1,3}}(?:,[0-9]{{3}})+|{NUMBER}"
_SHARE_OF_CLASS = rf"({PERCENTAGE}) for class ({LITERAL})"
_MEAN = rf"the mean of .+ in {_ROW_COUNT} is about (?:{_ROUNDED})"
_RATE = rf".+ in [0-9,]+ of {_ROW_COUNT} \({_PERCENTAGE}(?:; 95% interval {_PERCENTAGE} to {_PERCENTAGE})?\)"
_SAMPLE = "(?:Training|Calibration|Sample|Holdout|Refresh)"
_RULE_REMARK = rf"    {_SAMPLE}: (?:{_ROW_COUNT}|{_MEAN}|{_RATE})|    (?:Note|Arithmetic): .+"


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
        Probability: 2.384% for class 1
        Decision: "APPROVE"
        Training: defaulted is 1 in 10 of 500 rows (2.0%)

    A single tree's outputs are those of the section EXACT OUTPUTS. Each rule must give the same to four digits.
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
        self._exact_outputs: list[list[float]] = []  # of each rule of a single tree
        self.decisions: dict[int, SheetDecision] = {}
        self.scales: dict[str, dict[int, int | str]] = {"score": {}, "grade": {}}

    def parse_trees(self) -> list[SheetTree]:
        """Parse each tree. There are none if an ensemble's rules are not listed."""
        if self._ensemble is None:
            self._exact_outputs = self._parse_exact_outputs()
        self._lines.open_section("RULES")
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

    def _parse_exact_outputs(self) -> list[list[float]]:
        lines, classes = self._lines, self._classes
        lines.open_section("EXACT OUTPUTS")
        outputs: list[list[float]] = []
        while not lines.is_at_heading:
            line = lines.take(f"R([0-9]{{1,9}}): ({AMOUNTS_BY_CLASS if classes.labels else NUMBER})", "a rule's output")
            values, class_indices = classes.read_amounts(line[2])
            if int(line[1]) != len(outputs) + 1 or class_indices != (classes.all_indices or [0]):
                raise lines.error(f"should give rule {len(outputs) + 1}, and each class once, in order")
            outputs.append(values)
        return outputs

    def _parse_tree(self) -> SheetTree:
        lines = self._lines
        conditions = ConditionParser(lines, self._inputs)
        reachable_rules: list[int] = []
        answers: list[_RuleAnswer] = []
        while not answers or (lines.next_line.startswith("R") and not lines.is_at_heading):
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

            answer = self._parse_answer(rule, "    then " if has_conditions else "    ")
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

    def _parse_answer(self, rule: int, prefix: str) -> _RuleAnswer:
        """Parse what a rule adds or predicts, from a line that starts with the prefix."""
        lines = self._lines
        classes = self._classes
        if self._ensemble is not None:
            amounts = lines.take(f"{prefix}add ({AMOUNTS})", "a condition, or what the rule adds")[1]
            has_several_scores = len(self._ensemble.base) > 1
            if is_by_class(amounts) != has_several_scores:
                raise lines.error("does not fit the scores")
            return _RuleAnswer(_NO_CLASS, *classes.read_amounts(amounts))

        predicted = f"({LITERAL})" if classes.labels else f"about ({_ROUNDED})"
        pattern = f"{prefix}predict that ({NAME}) is {predicted}"
        target, prediction = lines.take(pattern, "a condition, or the rule's prediction").groups()
        if target != self._target:
            raise lines.error("does not name the target")
        if rule >= len(self._exact_outputs):
            raise lines.error("is of a rule that has no exact output")
        exact = self._exact_outputs[rule]
        if classes.labels:
            predicted_class = classes.index_of(prediction)
            self._check_probabilities(exact)
            return _RuleAnswer(predicted_class, exact, classes.all_indices)
        if not is_rounded_from(read_number(prediction.replace(",", "")), exact[0], negligible=0):
            raise lines.error("does not give the rule's exact output to four digits")
        return _RuleAnswer(_NO_CLASS, exact, [0])

    def _check_probabilities(self, exact: list[float]) -> None:
        """Take the line of a rule's rounded probabilities, which must agree with its exact ones."""
        lines, classes = self._lines, self._classes
        line = lines.take(f"    Probability: {_SHARE_OF_CLASS}(?:; {_SHARE_OF_CLASS})*", "the probabilities")
        stated = [(classes.index_of(label), share) for share, label in regex(_SHARE_OF_CLASS).findall(line[0])]
        if [index for index, _ in stated] not in (classes.all_indices, [classes.positive]):
            raise lines.error("should give the positive class, or each class in order")
        if not all(is_rounded_from(read_percentage(share), exact[index]) for index, share in stated):
            raise lines.error("does not give the rule's exact probabilities to four digits")

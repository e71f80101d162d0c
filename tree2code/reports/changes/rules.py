"""Lists the rules that were added, removed and altered between two trees, in the words of the rule sheet.

Rules are matched first by their keys, which depend only on their conditions. A matched rule is altered if its result
differs. Those that are left are matched by their shape, so that a rule whose threshold has moved counts as altered,
and not as one removed and another added.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from tree2code.backends.sheet.rules import describe_rules
from tree2code.ir import Floats, Label, Model
from tree2code.ir.regions import Interval, Region, regions
from tree2code.policy.reasons import RuleDecision, rule_decision
from tree2code.reports.changes.answers import Answerer
from tree2code.reports.changes.classes import Lineup
from tree2code.reports.changes.results import RuleChanges, RulePair, RuleState
from tree2code.wording import words
from tree2code.wording.conditions import condition_in_words


class KeyedRule(NamedTuple):
    """A rule in words, and what it is compared by."""

    state: RuleState
    shape: Hashable  # which inputs it tests and from which sides, without the thresholds or the categories
    outputs: Floats  # in the order of the old model's classes
    decision: Hashable  # the meaning of its answer, with its reasons and their exceptions


KeyedRules = dict[str, KeyedRule]


def keyed_rules(was: Answerer, now: Answerer, lineup: Lineup) -> tuple[KeyedRules, KeyedRules]:
    """Return the rules of the old and of the new tree, each by its key."""
    in_old_order = list(lineup.new_of_old) or [0]
    return dict(_rules_of(was, sorted(in_old_order))), dict(_rules_of(now, in_old_order))


def compare_rules(old_rules: KeyedRules, new_rules: KeyedRules) -> RuleChanges:
    """Return the rules that differ between two single trees."""
    unmatched_by_shape: defaultdict[Hashable, list[RuleState]] = defaultdict(list)
    for key, rule in old_rules.items():
        if key not in new_rules:
            unmatched_by_shape[rule.shape].append(rule.state)
    pairs = []
    for key, rule in new_rules.items():
        if key not in old_rules:
            candidates = unmatched_by_shape.get(rule.shape)
            pairs.append(RulePair(candidates.pop(0) if candidates else None, rule.state))
        elif old_rules[key].decision != rule.decision or not np.array_equal(old_rules[key].outputs, rule.outputs):
            pairs.append(RulePair(old_rules[key].state, rule.state))
    removed = sorted((rule for rules in unmatched_by_shape.values() for rule in rules), key=lambda rule: rule.number)
    return RuleChanges(
        added=[_sentence(pair.new) for pair in pairs if pair.new and not pair.old],
        removed=[_sentence(rule) for rule in removed],
        altered=[_alteration(pair.old, pair.new) for pair in pairs if pair.old and pair.new],
        pairs=[*pairs, *(RulePair(rule, None) for rule in removed)],
    )


def _rules_of(answerer: Answerer, class_order: list[int]) -> Iterator[tuple[str, KeyedRule]]:
    model = answerer.model
    region_of = dict(regions(model.features, model.only_tree))
    outputs = model.outputs(model.node_scores)
    meanings = answerer.of_scores(model.node_scores)
    for rule in describe_rules(model):
        region = region_of[rule.node]
        meaning, reasons = meanings[rule.node], []
        reasons_identity: Hashable = ((), ())
        if model.policy and model.decisions and rule.reachable:
            decision = rule_decision(model, model.policy, rule.node, region)
            [meaning] = answerer.meanings([decision.decision])
            reasons = list(_reason_lines(model, decision))
            reasons_identity = _reasons_identity(model, decision)
        result = [*_answer_lines(answerer, meaning, outputs[rule.node]), *reasons]
        state = RuleState(rule.number, [f"{clause.name} {clause.phrase}" for clause in rule.clauses], result)
        shape = _shape(model, region)
        yield rule.key, KeyedRule(state, shape, outputs[rule.node, class_order], (meaning, reasons_identity))


def _answer_lines(answerer: Answerer, meaning: Label, outputs: Floats) -> list[str]:
    model = answerer.model
    if not model.classes:
        return [f"Predicts {words.rounded(outputs[0])}"]
    word = answerer.own_word(meaning)
    answer = words.name(str(word)) if answerer.gives_decisions else f"Predicts {words.literal(word)}"
    if answerer.bad_class is not None:
        return [f"{answer}, probability {words.percent(outputs[answerer.bad_class])}"]
    shares = zip(model.classes, outputs.tolist(), strict=True)
    return [answer, *(f"{words.literal(label)}: {words.percent(share)}" for label, share in shares)]


def _reason_lines(model: Model, decision: RuleDecision) -> Iterator[str]:
    for number, reason in enumerate(decision.reasons, 1):
        code = f" (code {words.quoted(reason.code)})" if reason.code else ""
        yield f"Reason {number}: {words.quoted(reason.wording)}{code}"
    for case in decision.special_cases:
        change = "refer with" if case.reason_index is None else f"reason {case.reason_index + 1} is"
        condition = condition_in_words(model, case.input, case.condition)
        yield f"Instead, {change} {words.quoted(case.wording)} if {condition}"


def _reasons_identity(model: Model, decision: RuleDecision) -> Hashable:
    """Return a rule's reasons and exceptions without their points, which move with every change to the other rules."""
    reasons = tuple((reason.wording, reason.code) for reason in decision.reasons)
    cases = tuple(
        (model.features[case.input].name, case.condition, case.wording, case.reason_index)
        for case in decision.special_cases
    )
    return reasons, cases


def _shape(model: Model, region: Region) -> Hashable:
    return frozenset(
        (model.features[index].name, condition.above is None, condition.at_most == np.inf)
        if isinstance(condition, Interval)
        else model.features[index].name
        for index, condition in region.items()
    )


def _sentence(rule: RuleState) -> str:
    conditions = f"If {'; and '.join(rule.conditions)}" if rule.conditions else "Always"
    return f"R{rule.number}: {conditions}: {'; '.join(rule.result)}"


def _alteration(old: RuleState, new: RuleState) -> str:
    if old.conditions == new.conditions:
        return f"{_sentence(new)}. It was R{old.number}, with the same conditions: {'; '.join(old.result)}"
    return f"{_sentence(new)}. It was {_sentence(old)}"

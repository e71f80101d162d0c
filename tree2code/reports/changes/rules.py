"""Lists the rules that were added, removed and altered between two trees, in the words of the rule sheet.

Rules are matched first by their keys, which depend only on their conditions. A matched rule is altered if its result
differs. Those that are left are matched by their shape, so that a rule whose threshold has moved counts as altered,
and not as one removed and another added.
"""

import re
from collections import defaultdict

from tree2code.backends.sheet.rules import Rule, describe_rules
from tree2code.ir import Model
from tree2code.reports.changes.results import RuleChanges

_RESULT_DETAILS = ("Probability", "Decision", "Reason", "Instead")  # a rule's other details are its evidence
_REASON_POINTS = re.compile(r" \([^()]*points\)")
_COMPARISON_WORDS = re.compile("more|most|less|from|after|before")


def compare_rules(old: Model, new: Model) -> RuleChanges:
    """Return the rules that differ between two single trees."""
    old_rules = {rule.key: rule for rule in describe_rules(old)}
    new_rules = {rule.key: rule for rule in describe_rules(new)}
    altered = [
        _describe_alteration(old_rules[key], rule)
        for key, rule in new_rules.items()
        if key in old_rules and _result(old_rules[key]) != _result(rule)
    ]

    unmatched_by_shape: defaultdict[tuple[str, ...], list[Rule]] = defaultdict(list)
    for key, rule in old_rules.items():
        if key not in new_rules:
            unmatched_by_shape[_shape(rule)].append(rule)
    added = []
    for key, rule in new_rules.items():
        if key in old_rules:
            continue
        candidates = unmatched_by_shape.get(_shape(rule))
        if candidates:
            altered.append(_describe_alteration(candidates.pop(0), rule))
        else:
            added.append(_describe_rule(rule))
    removed = [_describe_rule(rule) for rules in unmatched_by_shape.values() for rule in rules]
    return RuleChanges(added, removed, altered)


def _rule_text(rule: Rule) -> str:
    """Return a rule's conditions and its result on one line."""
    return "; ".join([" ".join(rule.statement), *_result_details(rule)])


def _result_details(rule: Rule) -> list[str]:
    return [line for line in rule.details if line.startswith(_RESULT_DETAILS)]


def _describe_rule(rule: Rule) -> str:
    return f"R{rule.number}: {_rule_text(rule)}"


def _describe_alteration(old: Rule, new: Rule) -> str:
    was = _describe_rule(old)
    if old.statement[:-1] == new.statement[:-1]:
        was = "; ".join([f"R{old.number}, with the same conditions: {old.outcome}", *_result_details(old)])
    return f"{_describe_rule(new)}. It was {was}"


def _result(rule: Rule) -> tuple[str, str]:
    """Return a rule's prediction, and its probabilities, decision and reasons. The reasons' points are left out."""
    _, _, details = _rule_text(rule).partition(rule.outcome)
    return rule.outcome, _REASON_POINTS.sub("", details)


def _shape(rule: Rule) -> tuple[str, ...]:
    """Return which inputs a rule tests and from which sides, without the thresholds or the categories."""
    return tuple(sorted(f"{clause.name} {_COMPARISON_WORDS.findall(clause.phrase)}" for clause in rule.clauses))

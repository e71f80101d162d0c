"""Lowers a policy into one more tree, so that no backend needs to know what an override or a referral is.

Each leaf of that tree is an outcome: a decision with its reasons. The tree asks the overrides in order, and then the
model's own splits. Where a rule has special cases, their questions take the place of its leaf:

    if arrears > 3.5:                    an override
        DECLINE "Too many arrears"
    elif debt_ratio <= 42.95:            the model's split
        APPROVE
    elif debt_ratio is missing:          a special case: the rule's reason would be false of these rows
        REFER "Debt ratio is missing"
    else:
        DECLINE "Debts are too high"

The questions are first joined into a graph, from the last to the first. It is not yet a tree: an override with two
tests leads on to the same next question from both. The graph is then copied out into a tree, which leaves out each
question that the answers above it have already settled.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from tree2code.errors import Tree2CodeError
from tree2code.ir.builder import ROOT, Place, TreeBuilder
from tree2code.ir.model import Model
from tree2code.ir.policy import Decisions, Outcome, Override, Policy
from tree2code.ir.regions import (
    Condition,
    Interval,
    Members,
    Region,
    anything,
    exactly,
    intersection,
    is_empty,
    regions,
)
from tree2code.ir.tree import LEAF
from tree2code.policy.overrides import override_region
from tree2code.policy.reasons import RuleDecision, declines_no_row, override_decision, rule_decision

_MAX_NODES = 200_000


@dataclass(frozen=True, eq=False)
class _Branch:
    """A question about one input, and what follows each answer."""

    feature_index: int
    condition: Condition  # one that a split can test: an Interval has no lower bound
    yes: "_Graph"
    no: "_Graph"


_Graph = _Branch | Outcome
_DecideRule = Callable[[Model, Policy, int, Region], RuleDecision]
_DecideOverride = Callable[[Model, Policy, Override], RuleDecision]


def lower_policy(
    model: Model,
    policy: Policy,
    decide_rule: _DecideRule = rule_decision,
    decide_override: _DecideOverride = override_decision,
) -> Decisions:
    """Return the tree that gives each row its decision and reasons under the policy.

    The two functions are replaced only to reproduce the decisions of an older file format.
    """
    graph = _ask_model(model, policy, decide_rule)
    for override in reversed(policy.overrides):
        overridden = _ask_special_cases(model, decide_override(model, policy, override), policy)
        graph = _ask_region(model, override_region(model, override), overridden, graph)
    return _expand_to_tree(model, graph)


def _ask_model(model: Model, policy: Policy, decide_rule: _DecideRule) -> _Graph:
    """Return the model's own splits, with each leaf replaced by its rule's decision."""
    tree = model.only_tree
    node_regions = dict(regions(model.features, tree))
    subgraphs: dict[int, _Graph | None] = {}  # None for a part of the tree that is left out
    for node in reversed(range(len(tree))):  # children before their parents
        feature_index = int(tree.feature[node])
        if feature_index != LEAF:
            goes_left, _ = anything(model.features[feature_index]).split(tree, node)
            left = subgraphs.pop(int(tree.left[node]))
            right = subgraphs.pop(int(tree.right[node]))
            if left is None or right is None:
                subgraphs[node] = right if left is None else left
            else:
                subgraphs[node] = _Branch(feature_index, goes_left, left, right)
        elif is_empty(node_regions[node]):  # a placeholder, which `_expand_to_tree` leaves out
            subgraphs[node] = Outcome(policy.decision.refer)
        elif declines_no_row(model, node, node_regions[node]):
            subgraphs[node] = None
        else:
            subgraphs[node] = _ask_special_cases(model, decide_rule(model, policy, node, node_regions[node]), policy)
    root = subgraphs[0]
    assert root is not None  # every row reaches some rule
    return root


def _ask_region(model: Model, region: Region, inside: _Graph, outside: _Graph) -> _Graph:
    """Return the questions that send a row to `inside` if it meets all of a region's conditions."""
    graph = inside
    for feature_index, condition in reversed(list(region.items())):
        graph = _ask(model, feature_index, condition, graph, outside)
    return graph


def _ask(model: Model, feature_index: int, condition: Condition, yes: _Graph, no: _Graph) -> _Graph:
    """Return the questions for a condition.

    A split can make an exception only of one of its input's own special codes. Any other is asked about first.
    """
    if isinstance(condition, Members):
        return _Branch(feature_index, condition, yes, no)
    own_codes = frozenset(model.features[feature_index].special_codes)
    if (code := condition.only_number) in own_codes:
        is_not_the_code = Interval(missing=not condition.missing, exceptions=frozenset([code]))
        return _Branch(feature_index, is_not_the_code, yes=no, no=yes)
    graph = _ask_interval(feature_index, replace(condition, exceptions=condition.exceptions & own_codes), yes, no)
    for code in sorted(condition.exceptions - own_codes):
        graph = _ask_interval(feature_index, exactly(code), yes if condition.admits(code) else no, graph)
    return graph


def _ask_interval(feature_index: int, interval: Interval, yes: _Graph, no: _Graph) -> _Branch:
    """Return the question for an interval. A split has one threshold, so an interval with a lower bound takes two."""
    if interval.above is None:
        return _Branch(feature_index, interval, yes, no)
    lower_bound = interval.above
    if interval.exceptions and not interval.has_range:  # it admits only codes, which one question can name
        lower_bound = math.inf
    is_refused = {code: not interval.admits(code) for code in interval.exceptions}
    is_too_low = Interval(at_most=lower_bound, missing=not interval.missing).with_codes(is_refused)
    # The exceptions that pass the first question must pass the second too.
    is_low_enough = Interval(at_most=interval.at_most).with_codes(dict.fromkeys(interval.exceptions, True))
    return _Branch(feature_index, is_too_low, yes=no, no=_Branch(feature_index, is_low_enough, yes, no))


def _ask_special_cases(model: Model, rule: RuleDecision, policy: Policy) -> _Graph:
    """Return the questions that refer a row, followed by those that word its reasons."""
    graph = _ask_wordings(model, rule, chosen=())
    for case in reversed(rule.referrals):
        referral = Outcome(policy.decision.refer, (case.wording,))
        graph = _ask(model, case.input, case.condition, referral, graph)
    return graph


def _ask_wordings(model: Model, rule: RuleDecision, chosen: tuple[str, ...]) -> _Graph:
    """Return the questions that choose the wording of each reason after those already chosen.

    It recurses once for each reason, and there are at most four.
    """
    reason_index = len(chosen)
    if reason_index == len(rule.reasons):
        return Outcome(rule.decision, chosen)
    graph = _ask_wordings(model, rule, (*chosen, rule.reasons[reason_index].wording))
    for case in reversed(rule.rewordings(reason_index)):
        reworded = _ask_wordings(model, rule, (*chosen, case.wording))
        graph = _ask(model, case.input, case.condition, reworded, graph)
    return graph


def _expand_to_tree(model: Model, graph: _Graph) -> Decisions:
    """Copy a graph out into a tree, without the questions that have only one possible answer where they are asked."""
    builder = TreeBuilder()
    index_of_outcome: dict[Outcome, int] = {}
    pending: list[tuple[_Graph, Region, Place]] = [(graph, {}, ROOT)]
    while pending:
        step, region, place = pending.pop()
        if isinstance(step, Outcome):
            outcome_index = index_of_outcome.setdefault(step, len(index_of_outcome))
            builder.add_leaf(place, [outcome_index])
        else:
            yes_region = intersection(region, {step.feature_index: step.condition})
            no_region = intersection(region, {step.feature_index: _opposite(model, step)})
            if is_empty(yes_region):
                pending.append((step.no, region, place))
            elif is_empty(no_region) or step.yes == step.no:
                pending.append((step.yes, region, place))
            else:
                left, right = builder.add_split(place, step.feature_index, step.condition)
                pending += [(step.no, no_region, right), (step.yes, yes_region, left)]
        if len(builder) > _MAX_NODES:
            raise Tree2CodeError("The overrides combine into too large a tree. Use fewer, or fewer tests in each.")
    return Decisions(builder.build(), tuple(index_of_outcome))


def _opposite(model: Model, branch: _Branch) -> Condition:
    """Return the condition of the rows whose answer at a branch is no."""
    condition = branch.condition
    if isinstance(condition, Interval):
        return Interval(above=condition.at_most, missing=not condition.missing, exceptions=condition.exceptions)
    everything = frozenset(range(len(model.features[branch.feature_index].categories)))
    return Members(everything - condition.positions, not condition.unseen, not condition.missing)


def check_overrides_are_reached(model: Model, policy: Policy) -> None:
    """Refuse an override all of whose rows are decided by earlier ones."""
    # The overrides are lowered alone, each with its number as its decision, to see which numbers are left in the tree.
    graph: _Graph = Outcome("the tree")
    for number, override in reversed(list(enumerate(policy.overrides, 1))):
        graph = _ask_region(model, override_region(model, override), Outcome(str(number)), graph)
    reached = {outcome.decision for outcome in _expand_to_tree(model, graph).outcomes}
    for number in range(1, len(policy.overrides) + 1):
        if str(number) not in reached:
            raise Tree2CodeError(
                f"No row can reach override {number}: earlier overrides decide every row that meets it. "
                "Move it above them, or delete it."
            )


def differing_outcomes(model: Model, one: Decisions, other: Decisions) -> set[tuple[Outcome, Outcome]]:
    """Return the pairs of unequal outcomes that two trees of decisions give to one and the same row."""
    pairs = set()
    for node, region in regions(model.features, one.tree, within={}):
        if one.tree.feature[node] == LEAF:
            outcome = one.outcomes[int(one.tree.value[node, 0])]
            for other_outcome in outcomes_within(model, other, region) - {outcome}:
                pairs.add((outcome, other_outcome))
    return pairs


def outcomes_within(model: Model, decisions: Decisions, region: Region) -> set[Outcome]:
    """Return the outcomes that rows of the region can have."""
    tree = decisions.tree
    leaves = (node for node, _ in regions(model.features, tree, within=region) if tree.feature[node] == LEAF)
    return {decisions.outcomes[int(tree.value[leaf, 0])] for leaf in leaves}

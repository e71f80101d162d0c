"""Lowers a policy into one more tree, so that no backend knows what an override or a referral is.

The tree asks the overrides in order, and then the model's own splits. Where a rule refers some of its rows, or words
a reason differently for them, those questions take the place of its leaf:

    arrears > 3.5?              an override
        DECLINE
    debt_ratio <= 42.95?        the model's split
        APPROVE
    debt_ratio is missing?      a declined rule has no true reason for these rows
        REFER
    DECLINE

The questions are first joined into a graph, in which several may lead to the same next question. The graph is then
copied out into a tree, without the questions that earlier answers have settled.
"""

from collections.abc import Callable
from dataclasses import dataclass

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
    intersection,
    is_empty,
    regions,
)
from tree2code.ir.tree import LEAF
from tree2code.policy.reasons import RuleDecision, override_decision, override_region, rule_decision

_MOST_NODES = 200_000


@dataclass(frozen=True, eq=False)
class _Question:
    """A test of one input, and what follows each answer."""

    feature_index: int
    condition: Condition  # one that a split can test: an Interval has no lower bound
    yes: "_Graph"
    no: "_Graph"


_Graph = _Question | Outcome


def lower(
    model: Model,
    policy: Policy,
    decide_rule: Callable[[Model, Policy, int, Region], RuleDecision] = rule_decision,
    override_decision: Callable[[Model, Policy, Override], RuleDecision] = override_decision,
) -> Decisions:
    """Return the tree that gives each row its decision and reasons under the policy."""
    tree = model.only_tree
    node_regions = dict(regions(model.features, tree))
    subgraphs: dict[int, _Graph] = {}
    for node in reversed(range(len(tree))):
        feature_index = int(tree.feature[node])
        if feature_index != LEAF:
            goes_left, _ = anything(model.features[feature_index]).split(tree, node)
            left = subgraphs.pop(int(tree.left[node]))
            right = subgraphs.pop(int(tree.right[node]))
            subgraphs[node] = _Question(feature_index, goes_left, left, right)
        elif is_empty(node_regions[node]):
            subgraphs[node] = Outcome(policy.decision.refer)
        else:
            subgraphs[node] = _ask_referrals(decide_rule(model, policy, node, node_regions[node]), policy)
    graph = subgraphs[0]
    for override in reversed(policy.overrides):
        overridden = _ask_referrals(override_decision(model, policy, override), policy)
        graph = _ask_region(override_region(model, override), overridden, graph)
    return _as_tree(model, graph)


def _ask_region(region: Region, inside: _Graph, outside: _Graph) -> _Graph:
    graph = inside
    for feature_index, condition in reversed([*region.items()]):
        graph = _ask(feature_index, condition, graph, outside)
    return graph


def _ask(feature_index: int, condition: Condition, yes: _Graph, no: _Graph) -> _Question:
    """Return the question for a condition. An interval with a lower bound takes two."""
    if isinstance(condition, Members) or condition.above is None:
        return _Question(feature_index, condition, yes, no)
    upper_bound = _Question(feature_index, Interval(None, condition.at_most), yes, no)
    too_low = Interval(None, condition.above, not condition.missing)
    return _Question(feature_index, too_low, no, upper_bound)


def _ask_referrals(ruled: RuleDecision, policy: Policy) -> _Graph:
    """Return the questions that refer a row, followed by those that word its reasons."""
    graph = _ask_wordings(ruled, ())
    for proviso in reversed(ruled.special_cases):
        if proviso.replaces is None:
            referral = Outcome(policy.decision.refer, (proviso.wording,))
            graph = _ask(proviso.input, proviso.condition, referral, graph)
    return graph


def _ask_wordings(ruled: RuleDecision, chosen: tuple[str, ...]) -> _Graph:
    """Return the questions that choose the wording of each reason after those already chosen.

    It recurses once for each reason, and there are at most four.
    """
    position = len(chosen)
    if position == len(ruled.reasons):
        return Outcome(ruled.decision, chosen)
    graph = _ask_wordings(ruled, (*chosen, ruled.reasons[position].wording))
    for proviso in reversed(ruled.special_cases):
        if proviso.replaces == position:
            reworded = _ask_wordings(ruled, (*chosen, proviso.wording))
            graph = _ask(proviso.input, proviso.condition, reworded, graph)
    return graph


def _as_tree(model: Model, graph: _Graph) -> Decisions:
    builder = TreeBuilder()
    positions: dict[Outcome, int] = {}
    pending: list[tuple[_Graph, Region, Place]] = [(graph, {}, ROOT)]
    while pending:
        item, region, place = pending.pop()
        if isinstance(item, Outcome):
            builder.add_leaf(place, [positions.setdefault(item, len(positions))])
        else:
            yes_region = intersection(region, {item.feature_index: item.condition})
            no_region = intersection(region, {item.feature_index: _opposite(model, item)})
            if is_empty(yes_region):
                pending.append((item.no, region, place))
            elif is_empty(no_region) or item.yes == item.no:
                pending.append((item.yes, region, place))
            else:
                left, right = builder.add_split(place, item.feature_index, item.condition)
                pending += [(item.no, no_region, right), (item.yes, yes_region, left)]
        if len(builder) > _MOST_NODES:
            raise Tree2CodeError("The overrides combine into too large a tree. Use fewer, or fewer tests in each.")
    return Decisions(builder.build(), tuple(positions))


def _opposite(model: Model, question: _Question) -> Condition:
    """Return the condition of the rows whose answer is no."""
    condition = question.condition
    if isinstance(condition, Interval):
        return Interval(above=condition.at_most, missing=not condition.missing)
    everything = frozenset(range(len(model.features[question.feature_index].categories)))
    return Members(everything - condition.positions, not condition.unseen, not condition.missing)


def check_overrides_are_reached(model: Model, policy: Policy) -> None:
    """Refuse an override all of whose rows are decided by earlier ones."""
    graph: _Graph = Outcome("the tree")
    for number, override in reversed([*enumerate(policy.overrides, 1)]):
        graph = _ask_region(override_region(model, override), Outcome(str(number)), graph)
    reached = {outcome.decision for outcome in _as_tree(model, graph).outcomes}
    for number in range(1, len(policy.overrides) + 1):
        if str(number) not in reached:
            raise Tree2CodeError(
                f"No row can reach override {number}: earlier overrides decide every row that meets it. "
                "Move it above them, or delete it."
            )


def differing_outcomes(model: Model, one: Decisions, other: Decisions) -> set[tuple[Outcome, Outcome]]:
    """Return the pairs of unequal outcomes that two lowerings give to one and the same row."""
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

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

An ensemble's tree has only the overrides. by_score.py lowers the rest.
"""

from collections.abc import Callable

from tree2code.errors import Tree2CodeError
from tree2code.ir.decisions import Decisions, Outcome
from tree2code.ir.model import Model
from tree2code.ir.policy import Override, Policy
from tree2code.ir.regions import Region, anything, is_empty, regions
from tree2code.ir.tree import LEAF
from tree2code.policy.overrides import override_region
from tree2code.policy.question_graph import Branch, Graph, ask, ask_region, expand_to_tree
from tree2code.policy.reasons import RuleDecision, declines_no_row, override_decision, rule_decision

_Graph = Graph[Outcome]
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
    graph = _ask_model(model, policy, decide_rule) if model.is_single_tree else Outcome(policy.decision.approve)
    for number, override in reversed(list(enumerate(policy.overrides, 1))):
        overridden = _ask_special_cases(model, decide_override(model, policy, override), policy, number)
        graph = ask_region(model, override_region(model, override), overridden, graph)
    return _as_decisions(model, graph)


def _as_decisions(model: Model, graph: _Graph) -> Decisions:
    positions: dict[Outcome, int] = {}
    tree = expand_to_tree(model, graph, positions)
    return Decisions(tree, tuple(positions))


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
                subgraphs[node] = Branch(feature_index, goes_left, left, right)
        elif is_empty(node_regions[node]):  # a placeholder, which `expand_to_tree` leaves out
            subgraphs[node] = Outcome(policy.decision.refer)
        elif declines_no_row(model, node, node_regions[node]):
            subgraphs[node] = None
        else:
            subgraphs[node] = _ask_special_cases(model, decide_rule(model, policy, node, node_regions[node]), policy)
    root = subgraphs[0]
    assert root is not None  # every row reaches some rule
    return root


def _ask_special_cases(model: Model, rule: RuleDecision, policy: Policy, override: int | None = None) -> _Graph:
    """Return the questions that refer a row, followed by those that word its reasons."""
    graph = _ask_wordings(model, rule, override, chosen=())
    for case in reversed(rule.referrals):
        referral = Outcome(policy.decision.refer, (case.wording,), override=override)
        graph = ask(model, case.input, case.condition, referral, graph)
    return graph


def _ask_wordings(model: Model, rule: RuleDecision, override: int | None, chosen: tuple[str, ...]) -> _Graph:
    """Return the questions that choose the wording of each reason after those already chosen.

    It recurses once for each reason, and there are at most four.
    """
    reason_index = len(chosen)
    if reason_index == len(rule.reasons):
        return Outcome(rule.decision, chosen, tuple(reason.code for reason in rule.reasons), override)
    graph = _ask_wordings(model, rule, override, (*chosen, rule.reasons[reason_index].wording))
    for case in reversed(rule.rewordings(reason_index)):
        reworded = _ask_wordings(model, rule, override, (*chosen, case.wording))
        graph = ask(model, case.input, case.condition, reworded, graph)
    return graph


def check_overrides_are_reached(model: Model, policy: Policy) -> None:
    """Refuse an override all of whose rows are decided by earlier ones."""
    # The overrides are lowered alone, each with its number as its decision, to see which numbers are left in the tree.
    graph: _Graph = Outcome("the tree")
    for number, override in reversed(list(enumerate(policy.overrides, 1))):
        graph = ask_region(model, override_region(model, override), Outcome(str(number)), graph)
    reached = {outcome.decision for outcome in _as_decisions(model, graph).outcomes}
    for number in range(1, len(policy.overrides) + 1):
        if str(number) not in reached:
            raise Tree2CodeError(
                f"No row can reach override {number}: earlier overrides decide every row that meets it. "
                "Move it above them, or delete it."
            )


def differing_outcomes(model: Model, one: Decisions, other: Decisions) -> set[tuple[Outcome, Outcome]]:
    """Return the pairs of outcomes, unequal in decision or reasons, that two trees give to one and the same row."""
    pairs = set()
    for node, region in regions(model.features, one.tree, within={}):
        if one.tree.feature[node] == LEAF:
            outcome = one.outcomes[int(one.tree.value[node, 0])]
            for other_outcome in outcomes_within(model, other, region):
                if other_outcome.columns != outcome.columns:
                    pairs.add((outcome, other_outcome))
    return pairs


def outcomes_within(model: Model, decisions: Decisions, region: Region) -> set[Outcome]:
    """Return the outcomes that rows of the region can have."""
    tree = decisions.tree
    leaves = (node for node, _ in regions(model.features, tree, within=region) if tree.feature[node] == LEAF)
    return {decisions.outcomes[int(tree.value[leaf, 0])] for leaf in leaves}

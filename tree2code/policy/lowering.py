"""Lowers a policy into one tree, so that no backend knows what an override or a referral is."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tree2code.errors import Tree2CodeError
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
from tree2code.ir.tree import LEAF, Tree
from tree2code.policy.reasons import Ruling, override_region, override_ruling, ruling

_MOST_NODES = 200_000


@dataclass(frozen=True, eq=False)
class _Ask:
    """Questions may share what follows them. They are copied out into a tree at the end."""

    input: int
    left: Condition  # one that a split can ask: an Interval has no lower bound
    yes: "_Ask | Outcome"
    no: "_Ask | Outcome"


def lower(
    model: Model,
    policy: Policy,
    rule_ruling: Callable[[Model, Policy, int, Region], Ruling] = ruling,
    override_ruling: Callable[[Model, Policy, Override], Ruling] = override_ruling,
) -> Decisions:
    """The overrides in order, then the tree, with each rule's provisos in place of its leaf."""
    tree, leaf_regions = model.only_tree, dict(regions(model.features, model.only_tree))
    made: dict[int, _Ask | Outcome] = {}
    for node in reversed(range(len(tree))):
        if (at := int(tree.feature[node])) != LEAF:
            left = anything(model.features[at]).split(tree, node)[0]
            made[node] = _Ask(at, left, made.pop(int(tree.left[node])), made.pop(int(tree.right[node])))
        elif is_empty(leaf_regions[node]):
            made[node] = Outcome(policy.decision.refer)
        else:
            made[node] = _with_provisos(rule_ruling(model, policy, node, leaf_regions[node]), policy)
    first = made[0]
    for override in reversed(policy.overrides):
        ruled = _with_provisos(override_ruling(model, policy, override), policy)
        first = _ask_all(override_region(model, override), ruled, first)
    return _as_tree(model, first)


def _ask_all(region: Region, inside: _Ask | Outcome, outside: _Ask | Outcome) -> _Ask | Outcome:
    first = inside
    for at, condition in reversed([*region.items()]):
        first = _ask(at, condition, first, outside)
    return first


def _ask(at: int, condition: Condition, yes: _Ask | Outcome, no: _Ask | Outcome) -> _Ask:
    if isinstance(condition, Members) or condition.above is None:
        return _Ask(at, condition, yes, no)
    upper = _Ask(at, Interval(None, condition.at_most), yes, no)
    return _Ask(at, Interval(None, condition.above, not condition.missing), no, upper)


def _with_provisos(ruled: Ruling, policy: Policy) -> _Ask | Outcome:
    first = _with_rewordings(ruled, ())
    for each in reversed(ruled.provisos):
        if each.replaces is None:
            first = _ask(each.input, each.condition, Outcome(policy.decision.refer, (each.wording,)), first)
    return first


def _with_rewordings(ruled: Ruling, chosen: tuple[str, ...]) -> _Ask | Outcome:
    """The questions that choose the wording of each reason after those already chosen. There are at most four."""
    place = len(chosen)
    if place == len(ruled.reasons):
        return Outcome(ruled.decision, chosen)
    first = _with_rewordings(ruled, (*chosen, ruled.reasons[place].wording))
    for each in reversed(ruled.provisos):
        if each.replaces == place:
            first = _ask(each.input, each.condition, _with_rewordings(ruled, (*chosen, each.wording)), first)
    return first


def _as_tree(model: Model, first: _Ask | Outcome) -> Decisions:
    nodes: list[list[float]] = []  # input, threshold, left, right, missing_left, unseen_left, value
    sets, outcomes = {}, dict[Outcome, int]()
    pending: list[tuple[_Ask | Outcome, Region, list[float], int]] = [(first, {}, [0], 0)]
    while pending:
        item, known, parent, slot = pending.pop()
        if isinstance(item, Outcome):
            node: list[float] = [LEAF, 0, LEAF, LEAF, 0, 0, outcomes.setdefault(item, len(outcomes))]
        else:
            left = item.left
            sides = [intersection(known, {item.input: side}) for side in (left, _rest(model, item.input, left))]
            branches = [
                (then, side) for then, side in zip((item.yes, item.no), sides, strict=True) if not is_empty(side)
            ]
            if len(branches) == 1 or item.yes == item.no:
                pending.append((branches[0][0], known, parent, slot))
                continue
            if isinstance(left, Members):
                node = [item.input, 0, 0, 0, left.missing, left.unseen, 0]
                sets[len(nodes)] = left.positions
            else:
                node = [item.input, left.at_most, 0, 0, left.missing, 0, 0]
            pending += [(*branches[1], node, 3), (*branches[0], node, 2)]
        parent[slot] = len(nodes)
        nodes.append(node)
        if len(nodes) > _MOST_NODES:
            raise Tree2CodeError("The overrides combine into too large a tree. Use fewer, or fewer tests in each.")
    feature, threshold, left_child, right_child, missing_left, unseen_left, value = np.array(nodes).T
    tree = Tree(feature, threshold, left_child, right_child, missing_left, unseen_left, value[:, None], sets)
    return Decisions(tree, tuple(outcomes))


def _rest(model: Model, at: int, left: Condition) -> Condition:
    if isinstance(left, Interval):
        return Interval(left.at_most, missing=not left.missing)
    everything = frozenset(range(len(model.features[at].categories)))
    return Members(everything - left.positions, not left.unseen, not left.missing)


def check_overrides_are_reached(model: Model, policy: Policy) -> None:
    """Refuses an override all of whose rows are decided by earlier ones."""
    first: _Ask | Outcome = Outcome("the tree")
    for number, override in reversed([*enumerate(policy.overrides, 1)]):
        first = _ask_all(override_region(model, override), Outcome(str(number)), first)
    reached = {outcome.decision for outcome in _as_tree(model, first).outcomes}
    for number in range(1, len(policy.overrides) + 1):
        if str(number) not in reached:
            raise Tree2CodeError(
                f"No row can reach override {number}: earlier overrides decide every row that meets it. "
                "Move it above them, or delete it."
            )


def differing_outcomes(model: Model, one: Decisions, other: Decisions) -> set[tuple[Outcome, Outcome]]:
    """The pairs of unequal outcomes that two lowerings give to one and the same row."""
    pairs = set()
    for leaf, region in regions(model.features, one.tree, within={}):
        if one.tree.feature[leaf] == LEAF:
            outcome = one.outcomes[int(one.tree.value[leaf, 0])]
            pairs |= {(outcome, each) for each in outcomes_within(model, other, region) if each != outcome}
    return pairs


def outcomes_within(model: Model, decisions: Decisions, region: Region) -> set[Outcome]:
    """The outcomes that rows of the region can have."""
    tree = decisions.tree
    leaves = (node for node, _ in regions(model.features, tree, within=region) if tree.feature[node] == LEAF)
    return {decisions.outcomes[int(tree.value[leaf, 0])] for leaf in leaves}

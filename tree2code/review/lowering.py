"""Lowers a policy into one tree, so that no backend knows what an override or a referral is."""

from dataclasses import dataclass

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.importers.imported import build_tree
from tree2code.ir import LEAF, Model
from tree2code.ir.policy import Decisions, Outcome, Policy
from tree2code.ir.reasons import Ruling, override_outcome, override_region, ruling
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

_MOST_NODES = 200_000


@dataclass(frozen=True, eq=False)
class _Ask:
    """Questions may share what follows them. They are copied out into a tree at the end."""

    input: int
    left: Condition  # one that a split can ask: an Interval has no lower bound
    yes: "_Ask | Outcome"
    no: "_Ask | Outcome"


def lower(model: Model, policy: Policy) -> Decisions:
    tree, leaf_regions = model.only_tree, dict(regions(model.features, model.only_tree))
    made: dict[int, _Ask | Outcome] = {}
    for node in reversed(range(len(tree))):
        if (at := int(tree.feature[node])) != LEAF:
            left = anything(model.features[at]).split(tree, node)[0]
            made[node] = _Ask(at, left, made.pop(int(tree.left[node])), made.pop(int(tree.right[node])))
        elif is_empty(leaf_regions[node]):
            made[node] = Outcome(policy.decision.refer)
        else:
            made[node] = _with_provisos(ruling(model, policy, node, leaf_regions[node]), policy)
    first = made[0]
    for override in reversed(policy.overrides):
        otherwise, first = first, override_outcome(policy, override)
        for at, condition in reversed([*override_region(model, override).items()]):
            first = _ask(at, condition, first, otherwise)
    return _as_tree(model, first)


def _ask(at: int, condition: Condition, yes: _Ask | Outcome, no: _Ask | Outcome) -> _Ask:
    if isinstance(condition, Members) or condition.above is None:
        return _Ask(at, condition, yes, no)
    upper = _Ask(at, Interval(None, condition.at_most), yes, no)
    return _Ask(at, Interval(None, condition.above, not condition.missing), no, upper)


def _with_provisos(ruled: Ruling, policy: Policy) -> _Ask | Outcome:
    rewordings = [each for each in ruled.provisos if each.replaces is not None]
    # An outcome for each combination of rewordings, of which the first that applies to a reason wins.
    layer: list[_Ask | Outcome] = []
    for chosen in range(2 ** len(rewordings)):
        applied = {
            each.replaces: each.wording for bit, each in reversed(list(enumerate(rewordings))) if chosen >> bit & 1
        }
        layer.append(Outcome(ruled.decision, tuple(applied.get(at, r.wording) for at, r in enumerate(ruled.reasons))))
    for each in rewordings:
        layer = [_ask(each.input, each.condition, yes, no) for no, yes in zip(layer[::2], layer[1::2], strict=True)]
    [first] = layer
    for each in reversed(ruled.provisos):
        if each.replaces is None:
            first = _ask(each.input, each.condition, Outcome(policy.decision.refer, (each.wording,)), first)
    return first


def _as_tree(model: Model, first: _Ask | Outcome) -> Decisions:
    nodes: list[list[float]] = []  # input, threshold, left, right, missing_left, value
    sets, outcomes = {}, dict[Outcome, int]()
    pending: list[tuple[_Ask | Outcome, Region, list[float], int]] = [(first, {}, [0], 0)]
    while pending:
        item, known, parent, slot = pending.pop()
        if isinstance(item, Outcome):
            node: list[float] = [LEAF, 0, LEAF, LEAF, 0, outcomes.setdefault(item, len(outcomes))]
        else:
            left = item.left
            sides = [intersection(known, {item.input: side}) for side in (left, _rest(model, item.input, left))]
            branches = [
                (then, side) for then, side in zip((item.yes, item.no), sides, strict=True) if not is_empty(side)
            ]
            if len(branches) == 1 or item.yes == item.no:
                pending.append((branches[0][0], known, parent, slot))
                continue
            node = [item.input, left.at_most if isinstance(left, Interval) else 0, 0, 0, left.missing, 0]
            if isinstance(left, Members):
                sets[len(nodes)] = left.positions, left.unseen
            pending += [(*branches[1], node, 3), (*branches[0], node, 2)]
        parent[slot] = len(nodes)
        nodes.append(node)
        if len(nodes) > _MOST_NODES:
            raise Tree2CodeError("The overrides combine into too large a tree. Use fewer, or fewer tests in each.")
    feature, threshold, left_child, right_child, missing_left, value = np.array(nodes).T
    return Decisions(
        build_tree(feature, threshold, left_child, right_child, missing_left, value, sets=sets),
        tuple(outcomes),
    )


def _rest(model: Model, at: int, left: Condition) -> Condition:
    if isinstance(left, Interval):
        return Interval(left.at_most, missing=not left.missing)
    everything = frozenset(range(len(model.features[at].categories)))
    return Members(everything - left.positions, not left.unseen, not left.missing)

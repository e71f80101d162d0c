"""A graph of questions about inputs, and the tree that it is copied out into.

Questions are joined from the last to the first. The graph is not yet a tree: a region with two conditions leads on to
the same next question from both. The copy leaves out each question that the answers above it have already settled.
"""

import math
from dataclasses import dataclass, replace
from typing import Generic, TypeAlias, TypeVar

from tree2code.errors import Tree2CodeError
from tree2code.ir import Model, Tree
from tree2code.ir.builder import ROOT, Place, TreeBuilder
from tree2code.ir.regions import Condition, Interval, Members, Region, exactly, intersection, is_empty

_MAX_NODES = 200_000
_Answer = TypeVar("_Answer")


@dataclass(frozen=True, eq=False)
class Branch(Generic[_Answer]):
    """A question about one input, and what follows each answer."""

    feature_index: int
    condition: Condition  # one that a split can test: an Interval has no lower bound
    yes: "Branch[_Answer] | _Answer"
    no: "Branch[_Answer] | _Answer"


Graph: TypeAlias = Branch[_Answer] | _Answer


def ask_region(model: Model, region: Region, inside: Graph[_Answer], outside: Graph[_Answer]) -> Graph[_Answer]:
    """Return the questions that send a row to `inside` if it meets all of a region's conditions."""
    graph = inside
    for feature_index, condition in reversed(list(region.items())):
        graph = ask(model, feature_index, condition, graph, outside)
    return graph


def ask(
    model: Model, feature_index: int, condition: Condition, yes: Graph[_Answer], no: Graph[_Answer]
) -> Graph[_Answer]:
    """Return the questions for a condition.

    A split can make an exception only of one of its input's own special codes. Any other is asked about first.
    """
    if isinstance(condition, Members):
        return Branch(feature_index, condition, yes, no)
    own_codes = frozenset(model.features[feature_index].special_codes)
    if (code := condition.only_number) in own_codes:
        is_not_the_code = Interval(missing=not condition.missing, exceptions=frozenset([code]))
        return Branch(feature_index, is_not_the_code, yes=no, no=yes)
    graph = _ask_interval(feature_index, replace(condition, exceptions=condition.exceptions & own_codes), yes, no)
    for code in sorted(condition.exceptions - own_codes):
        graph = _ask_interval(feature_index, exactly(code), yes if condition.admits(code) else no, graph)
    return graph


def _ask_interval(feature_index: int, interval: Interval, yes: Graph[_Answer], no: Graph[_Answer]) -> Branch[_Answer]:
    """Return the question for an interval. A split has one threshold, so an interval with a lower bound takes two."""
    if interval.above is None:
        return Branch(feature_index, interval, yes, no)
    lower_bound = interval.above
    if interval.exceptions and not interval.has_range:  # it admits only codes, which one question can name
        lower_bound = math.inf
    is_refused = {code: not interval.admits(code) for code in interval.exceptions}
    is_too_low = Interval(at_most=lower_bound, missing=not interval.missing).with_codes(is_refused)
    # The exceptions that pass the first question must pass the second too.
    is_low_enough = Interval(at_most=interval.at_most).with_codes(dict.fromkeys(interval.exceptions, True))
    return Branch(feature_index, is_too_low, yes=no, no=Branch(feature_index, is_low_enough, yes, no))


def expand_to_tree(model: Model, graph: Graph[_Answer], positions: dict[_Answer, int]) -> Tree:
    """Copy a graph out into a tree. A leaf's value is its answer's entry in `positions`, which gains any new one."""
    builder = TreeBuilder()
    pending: list[tuple[Graph[_Answer], Region, Place]] = [(graph, {}, ROOT)]
    while pending:
        step, region, place = pending.pop()
        if not isinstance(step, Branch):
            builder.add_leaf(place, [positions.setdefault(step, len(positions))])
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
    return builder.build()


def _opposite(model: Model, branch: Branch[_Answer]) -> Condition:
    """Return the condition of the rows whose answer at a branch is no."""
    condition = branch.condition
    if isinstance(condition, Interval):
        return Interval(above=condition.at_most, missing=not condition.missing, exceptions=condition.exceptions)
    everything = frozenset(range(len(model.features[branch.feature_index].categories)))
    return Members(everything - condition.positions, not condition.unseen, not condition.missing)

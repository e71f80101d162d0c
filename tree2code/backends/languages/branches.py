"""A tree as if/else statements in which every leaf returns. C and Python differ only in their words."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tree2code.backends.ladder import ladder
from tree2code.ir import Feature, Model
from tree2code.ir.regions import Condition, Interval, Members

# Compilers recurse on each else-if. As every arm returns, a long chain can start afresh instead.
_LONGEST_CHAIN = 50


class Line(NamedTuple):
    kind: str  # as in the ladder, or "restart": an `if` that follows a finished chain
    indent: str
    text: str  # a test, or a leaf's statement


def comparison_for(side: Interval) -> tuple[str, float] | None:
    """The operator and threshold that pick one side of a split, or None if only presence matters.

    Any comparison with NaN is false. So where the side takes missing values, this is the test for
    the other side, and the caller negates it.
    """
    operator = "<=" if (side.above is None) != side.missing else ">"
    threshold = side.at_most if side.above is None else side.above
    if (operator, threshold) == ("<=", math.inf):
        return None
    # The float just below a whole number is hard to read, and some processes take the one below zero for zero.
    following = math.nextafter(threshold, math.inf) + 0.0
    if math.isfinite(threshold) and following.is_integer() and not float(threshold).is_integer():
        return {"<=": "<", ">": ">="}[operator], following
    return operator, threshold


def listed_for(side: Members, feature: Feature) -> tuple[list[int], bool]:
    """The categories, and whether missing is, on the side that unseen values do not take."""
    others = set(range(len(feature.categories))) - side.positions if side.unseen else side.positions
    return sorted(others), side.missing != side.unseen


def branches(
    model: Model, tree: int, test: Callable[[int, Condition], str], leaf: Callable[[list[float], str], str]
) -> Iterator[Line]:
    """`leaf` takes the leaf's values and its rule number, which is "" in an ensemble.

    A single tree's values are its final raw scores. An ensemble's are what the tree adds.
    """
    single = model.is_single_tree
    values = (model.node_scores if single else model.trees[tree].value).tolist()
    for step in ladder(model.features, model.trees[tree]):
        indent = "    " * (step.depth + 1)
        if step.condition is not None:
            restart = step.arm and step.arm % _LONGEST_CHAIN == 0
            yield Line("restart" if restart else step.kind, indent, test(step.feature, step.condition))
        elif step.kind == "leaf":
            yield Line("leaf", indent, leaf(values[step.node], str(model.rule_numbers[step.node]) if single else ""))
        else:
            yield Line(step.kind, indent, "")

"""Describes a row on which a file and the model disagree, in the user's terms."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tree2code.analysis.user_values import user_values
from tree2code.ir import Floats, Model, Tree
from tree2code.verification.comparison import Comparison
from tree2code.verification.report import Mismatch

# Given a row's position in its batch, this says where the row came from, and which split it probes if it probes one.
DescribeOrigin = Callable[[int], tuple[str, str | None]]


def describe_mismatch(
    model: Model, rows: Floats, position: int, comparisons: list[Comparison], describe_origin: DescribeOrigin
) -> Mismatch:
    """Return the mismatch for the first output that is wrong in the row at this position."""
    comparison = next(comparison for comparison in comparisons if comparison.wrong[position])
    expected = _to_python(comparison.expected[position])
    got = _to_python(comparison.got[position])
    origin, split = describe_origin(position)
    if comparison.output == "rule_id" and 1 <= got <= model.rule_numbers.max():
        split = describe_split(model, model.only_tree, _last_common_split(model, expected, got))
    values = {}
    for feature_index in model.used_features:
        feature = model.features[feature_index]
        cell = rows[position : position + 1, feature_index]
        values[feature.name] = user_values(feature, cell)[0]
    return Mismatch(origin, values, split, comparison.output, expected, got)


def describe_split(model: Model, tree: Tree, node: int) -> str:
    """Return the test that sends a row left at a split, such as `income <= 42.5 or missing (node 3)`."""
    feature = model.features[tree.feature[node]]
    if feature.is_categorical:
        test = f"in {[feature.categories[position] for position in sorted(tree.left_categories[node])]}"
    else:
        threshold = float(tree.threshold[node])
        test = f"<= {threshold!r}"
        for code in sorted(tree.exceptions.get(node, ())):
            test += f" and not {code!r}" if code <= threshold else f" or {code!r}"
    if tree.missing_left[node]:
        test += " or missing"
    return f"{feature.name} {test} (node {node})"


def _last_common_split(model: Model, rule: int, other_rule: int) -> int:
    """Return the split at which the paths to two rules separate."""
    is_either_rule = np.isin(model.rule_numbers, [rule, other_rule])
    rules_below = model.only_tree.sum_below(is_either_rule.astype(np.float64))
    return int(np.flatnonzero(rules_below == 2)[-1])


def _to_python(value: Any) -> Any:
    return np.squeeze(value).tolist()

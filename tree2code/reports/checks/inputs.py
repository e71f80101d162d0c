"""Checks of what a model reads, and of how each input moves its output."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tree2code.analysis.directions import ELDERLY_AGE, amount_condition, apparent_directions, worst_reversal
from tree2code.analysis.sample import Sample
from tree2code.analysis.special_codes import amounts_in
from tree2code.ir import LEAF, Floats, Model, Tree
from tree2code.ir.metadata import Finding
from tree2code.ir.policy import Policy
from tree2code.ir.regions import Interval
from tree2code.reports.checks.findings import (
    age_fact,
    describe_move,
    direction_fact,
    four_digits,
    input_and_column,
    kind_of_rows,
    list_rules,
    output_text,
    with_remedy,
)
from tree2code.tables.column_names import loose_name
from tree2code.training.identifiers import find_identifiers
from tree2code.training.leaks import find_leaks
from tree2code.training.regrowing import as_dataset
from tree2code.wording import words

_MAX_RULES_FOR_DIRECTIONS = 500  # the search for a reversal compares pairs of rules
_UP, _DOWN = 1, -1


def check_banned_inputs(model: Model, policy: Policy | None) -> Iterator[Finding]:
    """Fail for each input that the model uses and the policy bans."""
    if policy is None:
        return
    banned = {loose_name(name) for name in policy.banned}
    for feature_index in model.used_features:
        name = model.features[feature_index].name
        if loose_name(name) in banned:
            yield Finding(
                "failure", "banned input", f"The model uses {input_and_column(model, name)}, which is banned."
            )


def check_identifiers_and_leaks(model: Model, sample: Sample) -> Iterator[Finding]:
    """Fail for each input that identifies rows, as an account number does, or that gives the target away."""
    data = as_dataset(model, sample, class_weights=False)
    readable = {feature.name for feature in model.features if feature.categories or not feature.is_categorical}
    in_rows = f"in the {kind_of_rows(model, sample)} rows"
    for name, reason in find_identifiers(data).items():
        if name in readable:
            fact = f"{input_and_column(model, name)} looks like an identifier {in_rows}: {reason}."
            yield with_remedy("failure", "identifier", fact, "Leave it out.")
    if sample.target is None:
        return
    for name, evidence in find_leaks(data).items():
        fact = f"{input_and_column(model, name)} may have been filled in after the outcome was known."
        fact += f" In a sample of the {kind_of_rows(model, sample)} rows, it {evidence}."
        yield with_remedy("failure", "leak", fact, "If it is not known at the time of the decision, leave it out.")


def check_directions(model: Model, sample: Sample, policy: Policy | None) -> Iterator[Finding]:
    """Look for two rows that differ in one input, and between which the output moves the wrong way.

    It fails if they break a direction that the policy declares, or if an age of 62 or more raises the output.
    It warns if they break a direction that is only plain in the data, or if the tree is too large to search.
    """
    if len(model.classes) > 2:
        return
    if len(model.only_tree.leaves) > _MAX_RULES_FOR_DIRECTIONS:
        message = (
            "The way that each input, age included, moves the result was not checked, "
            f"since the tree has over {_MAX_RULES_FOR_DIRECTIONS} rules."
        )
        yield Finding("warning", "direction", message)
        return
    if policy is None:
        policy = Policy()
    for expected in _expected_directions(model, sample, policy):
        yield from _check_direction(model, expected, _amounts(model, sample, policy, expected.feature_index))
    for feature_index, feature in enumerate(model.features):
        if policy.for_input(feature.name).is_age:
            yield from _check_age(model, feature_index, _amounts(model, sample, policy, feature_index))


def _amounts(model: Model, sample: Sample, policy: Policy, feature_index: int) -> Interval:
    """Return the condition that an input's amounts meet, and its special codes do not."""
    feature = model.features[feature_index]
    values = amounts_in(feature, sample.encoded[:, feature_index], policy)
    values = values[~np.isnan(values)]
    seen = (float(values.min()), float(values.max())) if len(values) else (-np.inf, np.inf)
    return amount_condition(feature, policy, seen)


class _ExpectedDirection(NamedTuple):
    """Which way the output should move as one input rises."""

    feature_index: int
    sign: int
    is_declared: bool  # by the policy, and not only apparent in the data


def _expected_directions(model: Model, sample: Sample, policy: Policy) -> Iterator[_ExpectedDirection]:
    """Yield the declared directions, and then those that the data shows for the other inputs."""
    input_policies = [policy.for_input(feature.name) for feature in model.features]
    for feature_index, input_policy in enumerate(input_policies):
        if input_policy.direction:
            sign = _UP if input_policy.direction == "up" else _DOWN
            yield _ExpectedDirection(feature_index, sign, is_declared=True)
    if sample.target is None:
        return
    outcomes = sample.target == model.positive if model.classes else sample.target
    signs = apparent_directions(model.features, sample.encoded, outcomes, sample.weights, policy)
    for feature_index, sign in signs.items():
        if not input_policies[feature_index].direction:
            yield _ExpectedDirection(feature_index, sign, is_declared=False)


def _check_direction(model: Model, expected: _ExpectedDirection, amounts: Interval) -> Iterator[Finding]:
    pair = worst_reversal(model, expected.feature_index, expected.sign, amounts=amounts)
    if pair is None:
        return
    fact = direction_fact(
        _describe_pair(model, expected.feature_index, pair, expected.sign), expected.sign, expected.is_declared
    )
    remedy = _describe_cure(model, expected.feature_index, pair)
    yield with_remedy("failure" if expected.is_declared else "warning", "direction", fact, remedy)


def _check_age(model: Model, feature_index: int, amounts: Interval) -> Iterator[Finding]:
    pair = worst_reversal(model, feature_index, _DOWN, beyond=np.nextafter(ELDERLY_AGE, 0), amounts=amounts)
    if pair is not None:
        fact = age_fact(_describe_pair(model, feature_index, pair, _DOWN))
        yield with_remedy("failure", "age", fact, _describe_cure(model, feature_index, pair))


def _describe_pair(model: Model, varied_index: int, pair: Floats, sign: int) -> str:
    """Return in words how the output moves against `sign` between two rows that differ in one input."""
    pair = _in_few_digits(model, pair)
    rules = model.rule_numbers[model.walker.leaves(pair)]
    outputs = model.outputs(model.raw_scores(pair))[:, model.positive or 0]
    amounts = [words.value(model, varied_index, amount) for amount in pair[:, varied_index]]
    in_rules = [f"{output_text(model, output)} (R{rule})" for output, rule in zip(outputs, rules, strict=True)]
    return describe_move(model, varied_index, amounts, in_rules, sign)


def _describe_cure(model: Model, varied_index: int, pair: Floats) -> str:
    """Return how to prevent the move between two rows, and the values of the other inputs that show it."""
    leaves = model.walker.leaves(pair)
    pair = _in_few_digits(model, pair)
    tree = model.only_tree
    is_on_either_path = tree.sum_below(np.isin(np.arange(len(tree)), leaves))
    tested = dict.fromkeys(tree.feature[is_on_either_path].tolist())
    shared_values = [
        f"{words.input_name(model, index)} {words.value(model, index, pair[0, index])}"
        for index in tested
        if index not in (varied_index, LEAF)
    ]
    cure = "To hold an input to one direction, train with --monotone."
    if not shared_values:
        return cure
    return f"{cure} To see this move, score two rows that both have {words.listing(shared_values, 'and')}."


def _in_few_digits(model: Model, pair: Floats) -> Floats:
    """Return the rows with each input's amounts rounded, unless that would take either to another rule."""
    leaves = model.walker.leaves(pair)
    for feature_index in model.used_features:
        rounded = pair.copy()
        rounded[:, feature_index] = [four_digits(model, feature_index, value) for value in pair[:, feature_index]]
        if (model.walker.leaves(rounded) == leaves).all():
            pair = rounded
    return pair


def check_missing_values(model: Model, sample: Sample) -> Iterator[Finding]:
    """Look for rules that test an input which most of their rows lack.

    It warns of an input if such rules hold at least 1% of the rows, by weight. It never fails.
    """
    tree = model.only_tree
    leaves = model.walker.leaves(sample.encoded)
    leaf_weights = np.bincount(leaves, sample.row_weights, len(tree))
    tested_above = _features_tested_above(tree)
    for feature_index in model.used_features:
        is_blank = np.isnan(model.features[feature_index].prepare(sample.encoded[:, feature_index]))
        blank_weights = np.bincount(leaves, sample.row_weights * is_blank, len(tree))
        mostly_blank = np.flatnonzero(2 * blank_weights > leaf_weights).tolist()
        reliant_leaves = [leaf for leaf in mostly_blank if feature_index in tested_above[leaf]]
        if leaf_weights[reliant_leaves].sum() >= leaf_weights.sum() / 100:
            is_inside = np.isin(leaves, reliant_leaves)
            message = (
                f"The model leans on a blank {words.input_name(model, feature_index)}: {is_blank[is_inside].sum():,} "
                f"of the {is_inside.sum():,} {kind_of_rows(model, sample)} rows in {list_rules(model, reliant_leaves)} "
                "lack it."
            )
            yield Finding("warning", "missing values", message)


def _features_tested_above(tree: Tree) -> list[set[int]]:
    """Return, for each node, the features that are tested on the path to it."""
    tested: list[set[int]] = [set() for _ in range(len(tree))]
    for node in tree.splits.tolist():
        tested[tree.left[node]] = tested[tree.right[node]] = tested[node] | {int(tree.feature[node])}
    return tested

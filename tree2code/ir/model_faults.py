"""Checks that the parts of a `Model` fit together. It may come from a damaged file, or from an edit in Python."""

from collections.abc import Sized
from typing import TYPE_CHECKING

import numpy as np

from tree2code.ir.tree import Tree

if TYPE_CHECKING:
    from tree2code.ir.model import Model


def find_fault(model: "Model") -> str | None:
    """Return the first thing that is wrong with a model, as the end of a sentence, or None."""
    for find in (_output_fault, _input_fault, _decision_fault):
        if fault := find(model):
            return fault
    return None


def _output_fault(model: "Model") -> str | None:
    has_two_classes = len(model.classes) == 2
    scores_only_second_class = has_two_classes and model.n_scores == 1 and model.cutoff is not None
    if model.n_scores != model.n_outputs and not scores_only_second_class:
        return "has raw scores that do not fit its classes"
    if not np.isfinite([*model.base, model.divisor]).all() or model.divisor <= 0:
        return "has a base or a divisor that cannot be used"
    if not model.trees or not all(0 <= tree.first_score <= model.n_scores - tree.width for tree in model.trees):
        return "has no trees, or a tree that adds to no raw score"
    label_types = {type(label) for label in model.classes}
    if not label_types <= {str, int, float, bool} or len(set(model.classes)) < len(model.classes):
        return "has class labels that repeat, or that are neither text nor numbers"
    valid_positives = (0, 1) if has_two_classes else (None,)
    if model.positive not in valid_positives:
        return "has a positive class that does not fit its classes"
    if curve := model.curve:
        indices_fit = curve.score in range(model.n_scores) and curve.class_index in (0, 1)
        if not (has_two_classes and indices_fit and model.cutoff) or model.is_single_tree:
            return "has a calibration that does not fit it"
    if cutoff := model.cutoff:
        indices_fit = cutoff.score in range(model.n_scores) and cutoff.above in (0, 1)
        if not (has_two_classes and indices_fit and np.isfinite(cutoff.threshold)):
            return "has a cut-off that does not fit its classes"
    return None


def _input_fault(model: "Model") -> str | None:
    features = model.features
    if not features or len({feature.name for feature in features}) < len(features):
        return "has no inputs, or two of the same name"
    is_categorical = np.array([feature.is_categorical for feature in features])
    for tree in model.every_tree:
        if tree.feature.max() >= len(features):
            return "splits on an input that it does not have"
        splits = tree.splits
        categorical_splits = splits[is_categorical[tree.feature[splits]]].tolist()
        if categorical_splits != list(tree.left_categories):
            return "has a split that does not fit the kind of its input"
        feature_indices = tree.feature[categorical_splits].tolist()
        for feature_index, positions in set(zip(feature_indices, tree.left_categories.values(), strict=True)):
            n_categories = len(features[feature_index].categories)
            if positions and not 0 <= min(positions) <= max(positions) < n_categories:
                return "splits on a category that it does not have"
        for node, codes in tree.exceptions.items():
            feature = features[tree.feature[node]]
            if not codes.issubset(feature.special_codes):
                return f"has an exception at node {node} that is not among the special codes of {feature.name!r}"
    return None


def _decision_fault(model: "Model") -> str | None:
    decisions = model.decisions
    if decisions is None:
        return None
    fault = "has decisions that do not fit it"
    by_score = decisions.by_score
    if not (model.policy and _names_one_of(decisions.tree, decisions.outcomes)):
        return fault
    if model.is_single_tree != (by_score is None):
        return fault
    if by_score:
        ranked_inputs = sorted(index for factor in by_score.factors for index in factor)
        are_worded = all(_names_one_of(tree, by_score.wordings) for tree in by_score.wording_trees.values())
        if ranked_inputs != sorted(by_score.wording_trees) or not are_worded:
            return fault
    return None


def _names_one_of(tree: Tree, answers: Sized) -> bool:
    """Return whether each value in a tree is a position among the answers."""
    return tree.width == 1 and bool(np.isin(tree.value, range(len(answers))).all())

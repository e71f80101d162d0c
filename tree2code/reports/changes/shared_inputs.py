"""Puts two trees on one list of inputs, so that a region means the same to both.

Two versions of a model may order their inputs differently, and know different categories. Inputs are matched by
name, and each gets the categories and special codes of both. That is sound only if no cell means one thing to one model
and another to the other, as "NA" does if it is a category to one and a missing value to the other.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from tree2code.errors import Tree2CodeError
from tree2code.ir import LEAF, Feature, Model, Tree
from tree2code.ir.policy import Policy
from tree2code.reports.changes.shared_codes import (
    can_share_codes,
    differ_only_in_fractions,
    shared_exceptions,
    with_shared_codes,
)

# What a text means to an input is one of its categories, or one of these.
_MISSING = object()
_UNKNOWN = object()


def with_shared_inputs(old: Model, new: Model) -> Model:
    """Return the new model with inputs that serve both trees: its own, and then those that only the old one uses.

    It is there to describe the inputs, and makes no decisions.
    """
    features = {feature.name: feature for feature in new.features}
    used_by_new = _used_by_name(new)
    for name, old_feature in _used_by_name(old).items():
        if name in used_by_new and _contradict(used_by_new[name], old_feature):
            raise Tree2CodeError(f"The two models read {name!r} differently, so their rules cannot be compared.")
        feature = used_by_new.get(name, old_feature)
        categories: Any = tuple(dict.fromkeys([*feature.categories, *old_feature.categories]))
        features[name] = replace(with_shared_codes(feature, old_feature), categories=categories)
    return replace(new, features=tuple(features.values()), policy=_with_all_labels(old, new), decisions=None)


def _with_all_labels(old: Model, new: Model) -> Policy | None:
    """Return the new model's policy, with the old one's words for the inputs that it does not describe."""
    if old.policy and new.policy:
        return structs.replace(new.policy, inputs=old.policy.inputs | new.policy.inputs)
    return new.policy or old.policy


def on_shared_inputs(model: Model, tree: Tree, shared: Model) -> Tree:
    """Return one of a model's trees, with its splits renumbered to the shared inputs and their categories.

    A category that the model does not know goes where its unseen categories do.
    """
    shared_indices = [shared.input_positions.get(feature.name, LEAF) for feature in model.features]
    tested = np.array([*shared_indices, LEAF])[tree.feature]  # LEAF is -1, so a leaf takes the last entry
    left_categories = {}
    for node, left_codes in tree.left_categories.items():
        categories = model.features[tree.feature[node]].categories
        goes_left = {category: code in left_codes for code, category in enumerate(categories)}
        left_categories[node] = frozenset(
            code
            for code, category in enumerate(shared.features[tested[node]].categories)
            if goes_left.get(category, tree.unseen_left[node])
        )
    exceptions = shared_exceptions(model.features, tree, [shared.features[index] for index in shared_indices])
    return replace(tree, feature=tested, left_categories=left_categories, exceptions=exceptions)


def inputs_read_differently(old: Model, new: Model) -> list[str]:
    """Return the inputs for which only one model accepts some spelling of a missing value, or of a shared category."""
    used_by_old = _used_by_name(old)
    names = []
    for name, new_feature in _used_by_name(new).items():
        if name not in used_by_old:
            continue
        old_feature = used_by_old[name]
        known_to_both = {_MISSING, *(set(new_feature.categories) & set(old_feature.categories))}
        disagreements = _disagreements(new_feature, old_feature)
        spells_otherwise = any(meanings & known_to_both for meanings in disagreements)
        if spells_otherwise or differ_only_in_fractions(new_feature, old_feature):
            names.append(name)
    return names


def _used_by_name(model: Model) -> dict[str, Feature]:
    return {model.features[index].name: model.features[index] for index in model.used_features}


def _contradict(first: Feature, second: Feature) -> bool:
    """Return whether some cell is one known value to the first input, and another to the second."""
    if first.kind != second.kind or first.rounding != second.rounding:
        return True
    if not can_share_codes(first, second):
        return True
    return any(_UNKNOWN not in meanings for meanings in _disagreements(first, second))


def _disagreements(first: Feature, second: Feature) -> list[set[object]]:
    """Return the two meanings of each text that the inputs read differently.

    It tries every text that either knows: as it is, padded with a space, and in the other letter case.
    """
    texts = set()
    for feature in (first, second):
        for text in (*feature.code_of_text, *feature.reading.exact, *feature.reading.any_case):
            texts.update([text, f" {text}", text.swapcase()])
    meanings_of_texts = ({_meaning(first, text), _meaning(second, text)} for text in texts)
    return [meanings for meanings in meanings_of_texts if len(meanings) == 2]


def _meaning(feature: Feature, text: str) -> object:
    code = feature.reading.look_up(text)
    if code is None:
        return _UNKNOWN
    return _MISSING if math.isnan(code) else feature.categories[int(code)]

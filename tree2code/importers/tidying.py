"""Shortening the thresholds of an imported model, so that 42.950000762939453 reads 42.95 on the rule sheet."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from tree2code.analysis.thresholds import short_thresholds
from tree2code.ir import Floats, Model, Tree
from tree2code.ir.regions import Interval
from tree2code.ir.seal import OUR_TRAINER

TIDIED = ", with tidied thresholds"  # ends the name of the source


def tidy_thresholds(model: Model, encoded: Floats) -> Model:
    """Return the model with each threshold moved to a short number between the rows' values on either side of it.

    None of these rows changes its leaf, but another row may. A special code keeps its side.
    """
    new_thresholds = [tree.threshold.copy() for tree in model.trees]
    for feature_index in model.used_features:
        feature = model.features[feature_index]
        if feature.is_categorical:
            continue
        column = encoded[:, feature_index]
        values = np.setdiff1d(column[~np.isnan(column)], feature.special_codes)
        for tree, thresholds in zip(model.trees, new_thresholds, strict=True):
            next_above = np.searchsorted(values, thresholds, side="right")
            is_movable = (tree.feature == feature_index) & (next_above > 0) & (next_above < len(values))
            next_above = next_above[is_movable]
            thresholds[is_movable] = short_thresholds(values[next_above - 1], values[next_above])

    pairs = list(zip(model.trees, new_thresholds, strict=True))
    if all(np.array_equal(tree.threshold, thresholds) for tree, thresholds in pairs):
        return model
    trees = tuple(_with_thresholds(model, tree, thresholds) for tree, thresholds in pairs)
    source = f"{model.provenance.source or OUR_TRAINER}{TIDIED}"
    return replace(model, trees=trees, provenance=structs.replace(model.provenance, source=source))


def _with_thresholds(model: Model, tree: Tree, thresholds: Floats) -> Tree:
    """Return the tree with other thresholds, and with the exceptions that send each special code the way it went."""
    exceptions = {}
    for node in tree.splits.tolist():
        if codes := model.features[tree.feature[node]].special_codes:
            went_left, _ = Interval().split(tree, node)
            goes_left = Interval(at_most=thresholds[node]).with_codes({code: went_left.admits(code) for code in codes})
            exceptions[node] = goes_left.exceptions
    return replace(tree, threshold=thresholds, exceptions=exceptions)

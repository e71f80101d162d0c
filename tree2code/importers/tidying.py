"""Shortening the thresholds of an imported model, so that 42.950000762939453 reads 42.95 on the rule sheet."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from tree2code.analysis.thresholds import short_thresholds
from tree2code.ir import Floats, Model
from tree2code.ir.seal import OUR_TRAINER

TIDIED = ", with tidied thresholds"  # ends the name of the source


def tidy_thresholds(model: Model, encoded: Floats) -> Model:
    """Return the model with each threshold moved to a short number between the rows' values on either side of it.

    None of these rows changes its leaf, but another row may.
    """
    new_thresholds = [tree.threshold.copy() for tree in model.trees]
    for feature_index in model.used_features:
        if model.features[feature_index].is_categorical:
            continue
        column = encoded[:, feature_index]
        values = np.unique(column[~np.isnan(column)])
        for tree, thresholds in zip(model.trees, new_thresholds, strict=True):
            next_above = np.searchsorted(values, thresholds, side="right")
            is_movable = (tree.feature == feature_index) & (next_above > 0) & (next_above < len(values))
            next_above = next_above[is_movable]
            thresholds[is_movable] = short_thresholds(values[next_above - 1], values[next_above])

    pairs = list(zip(model.trees, new_thresholds, strict=True))
    if all(np.array_equal(tree.threshold, thresholds) for tree, thresholds in pairs):
        return model
    trees = tuple(replace(tree, threshold=thresholds) for tree, thresholds in pairs)
    source = f"{model.provenance.source or OUR_TRAINER}{TIDIED}"
    return replace(model, trees=trees, provenance=structs.replace(model.provenance, source=source))

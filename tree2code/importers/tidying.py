"""Short thresholds for an imported model."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from tree2code.analysis.thresholds import short_thresholds
from tree2code.ir import Floats, Model
from tree2code.ir.seal import OUR_TRAINER


def tidy_thresholds(model: Model, encoded: Floats) -> Model:
    """Each threshold moves within the gap between the rows' values on either side of it, so no row moves."""
    thresholds = [tree.threshold.copy() for tree in model.trees]
    for at in (at for at in model.used_features if not model.features[at].is_categorical):
        values = np.unique(encoded[~np.isnan(encoded[:, at]), at])
        for tree, own in zip(model.trees, thresholds, strict=True):
            above = np.searchsorted(values, own, side="right")
            inner = (tree.feature == at) & (above > 0) & (above < len(values))
            own[inner] = short_thresholds(values[above[inner] - 1], values[above[inner]])
    if all(np.array_equal(tree.threshold, own) for tree, own in zip(model.trees, thresholds, strict=True)):
        return model
    trees = tuple(replace(tree, threshold=own) for tree, own in zip(model.trees, thresholds, strict=True))
    source = f"{model.provenance.source or OUR_TRAINER}, with tidied thresholds"
    return replace(model, trees=trees, provenance=structs.replace(model.provenance, source=source))

"""Recovers the table and the settings for growing a tree in the way that a model's own was grown.

Calibration, the checks and the explanation of a split grow such trees, on other rows or on some of the features.
"""

import numpy as np

from tree2code.analysis.sample import Sample
from tree2code.ir import Floats, Ints, Model
from tree2code.tables import Dataset
from tree2code.training.cart.settings import GrowthSettings
from tree2code.training.fitting import with_class_weights


def as_dataset(model: Model, sample: Sample, class_weights: bool = True) -> Dataset:
    """Return a sample as a table to grow on, with the model's class weights unless `class_weights` is false."""
    target: Floats | Ints = np.zeros(len(sample.encoded)) if sample.target is None else sample.target
    if model.classes:
        target = target.astype(np.intp)
    data = Dataset(model.features, sample.encoded, target, model.classes, weights=sample.weights)
    weighting = model.provenance.weighting
    return with_class_weights(data, weighting.class_weight) if class_weights and weighting else data


def growth_settings_of(model: Model) -> GrowthSettings:
    """Return the settings that the tree was grown with. If it records none, return the defaults at its depth."""
    settings = model.provenance.settings
    if settings is None:
        depth = int(model.only_tree.depths.max())
        return GrowthSettings(criterion="gini" if model.classes else "squared_error", max_depth=depth)
    return GrowthSettings(
        criterion=settings.criterion,
        max_depth=settings.max_depth,
        min_samples_split=settings.min_samples_split,
        min_samples_leaf=settings.min_samples_leaf,
        min_weight_fraction_leaf=settings.min_weight_fraction_leaf,
        min_impurity_decrease=settings.min_impurity_decrease,
        monotonic=settings.monotonic,
    )

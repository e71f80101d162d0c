"""What it takes to grow a tree again as a model's own was grown, on other rows or on some of the inputs."""

import numpy as np

from tree2code.analysis.sample import Sample
from tree2code.ir import Model
from tree2code.tables import Dataset
from tree2code.training.cart.settings import GrowthSettings
from tree2code.training.fitting import with_class_weights


def as_dataset(model: Model, sample: Sample, class_weights: bool = True) -> Dataset:
    """Rows to grow on, weighted as the model's own were, as far as its settings say."""
    target = np.zeros(len(sample.encoded)) if sample.target is None else sample.target
    indices = target.astype(np.intp) if model.classes else target
    data = Dataset(model.features, sample.encoded, indices, model.classes, weights=sample.weights)
    weighting = model.provenance.weighting
    return with_class_weights(data, weighting.class_weight) if class_weights and weighting else data


def growth_settings_of(model: Model) -> GrowthSettings:
    """Return the limits that the tree was grown with, or, if they are not known, usual ones at its depth."""
    settings = model.provenance.settings
    if settings is None:
        return GrowthSettings("gini" if model.classes else "squared_error", int(model.only_tree.depths.max()))
    return GrowthSettings(
        settings.criterion,
        settings.max_depth,
        settings.min_samples_split,
        settings.min_samples_leaf,
        settings.min_weight_fraction_leaf,
        settings.min_impurity_decrease,
        settings.monotonic,
    )

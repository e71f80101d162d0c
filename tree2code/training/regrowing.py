"""Recovers the table and the settings for growing a tree in the way that a model's own was grown.

Calibration, the checks and the explanation of a split grow such trees, on other rows or on some of the features.
"""

from dataclasses import replace

import numpy as np

from tree2code.analysis.groups import linked_groups
from tree2code.analysis.sample import Sample
from tree2code.ir import Floats, Ints, Model, Tree
from tree2code.ir.walker import Walker
from tree2code.tables import Dataset
from tree2code.training.cart.settings import GrownTree, GrowthSettings
from tree2code.training.fitting import with_class_weights
from tree2code.training.pruning import prune
from tree2code.training.searching import search_for


def as_dataset(model: Model, sample: Sample, class_weights: bool = True) -> Dataset:
    """Return a sample as a table to grow on, with the model's class weights unless `class_weights` is false."""
    target: Floats | Ints = np.zeros(len(sample.encoded)) if sample.target is None else sample.target
    if model.classes:
        target = target.astype(np.intp)
    data = Dataset(
        model.features, sample.encoded, target, model.classes, weights=sample.weights, group_ids=sample.group_ids
    )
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
        max_leaf_nodes=settings.max_leaf_nodes,
        search=settings.search,
        seed=settings.seed,
    )


def predict_out_of_fold(model: Model, sample: Sample) -> tuple[Ints, Floats]:
    """Predict each row by a tree that is grown as the model's was, without its fold. Return the rows, and the values.

    A large table runs only some of its folds, and so returns only some of its rows.
    """
    data = as_dataset(model, sample)
    predicted_rows, predictions = [], []
    for fold_rows, [grown] in search_for(data, growth_settings_of(model), groups=_groups_in(data)).fold_trees():
        tree = prune(grown, _alpha_of(model)).tree
        predicted_rows.append(fold_rows)
        predictions.append(tree.value[Walker(data.features, [tree]).leaves(data.encoded[fold_rows])])
    return np.concatenate(predicted_rows), np.concatenate(predictions)


def refits(model: Model, sample: Sample) -> list[Tree]:
    """Return trees that are grown and pruned as the model's was, each on another resample of the rows."""
    data = as_dataset(model, sample)
    search = search_for(data, growth_settings_of(model), groups=_groups_in(data))
    return [prune(grown, _alpha_of(model)).tree for grown in search.refits()]


def _groups_in(data: Dataset) -> Ints | None:
    return linked_groups(data.features, data.encoded, data.target, data.group_ids)


def _alpha_of(model: Model) -> float:
    return model.provenance.settings.ccp_alpha if model.provenance.settings else 0.0


def grow_like(model: Model, data: Dataset, rows: Ints, max_leaves: int | None = None, depth: int = 0) -> GrownTree:
    """Grow and prune a subtree on some of the table's rows, in the way that the model's own tree was.

    `max_leaves` takes the place of the model's rule budget. `depth` is that of the node where the subtree will hang.
    """
    settings = growth_settings_of(model)
    weights = data.row_weights()
    share = weights[rows].sum() / weights.sum()  # the limits that are shares of the whole table must be scaled
    settings = replace(
        settings,
        max_depth=None if settings.max_depth is None else max(0, settings.max_depth - depth),
        min_weight_fraction_leaf=settings.min_weight_fraction_leaf / share,
        min_impurity_decrease=settings.min_impurity_decrease / share,
        max_leaf_nodes=max_leaves or settings.max_leaf_nodes,
    )
    return prune(search_for(data, settings, rows, _groups_in(data)).tree(), _alpha_of(model) / share)

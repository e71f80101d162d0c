"""From a table and settings to a pruned model. The estimators and the commands both come through here."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np

from tree2code.analysis.labels import positive_class
from tree2code.errors import Tree2CodeError, nearest_hint
from tree2code.ir import Floats, Ints, Label, Model
from tree2code.ir.metadata import Provenance, Settings
from tree2code.ir.values import category_text
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.cart.growing import grow
from tree2code.training.cart.ranking import RankedTable
from tree2code.training.cart.settings import GrownTree, GrowthSettings
from tree2code.training.pruning import importances, prune
from tree2code.training.selection import cross_validate

Alpha = float | Literal["cv"]
ClassWeight = Mapping[Any, float] | Literal["balanced"] | None


def fit(
    data: Dataset,
    growth: GrowthSettings,
    ccp_alpha: Alpha = 0.0,
    *,
    rows: Ints | None = None,
    leaf_sizes: Sequence[int] = (),
    depths: Sequence[int | None] = (),
    positive: Label | None = None,
    seed: int = 0,
    groups: Ints | None = None,
) -> tuple[Model, GrownTree]:
    """Cross-validation picks among `leaf_sizes` and `depths` (ascending), which overrule `growth`.

    Its folds keep together the rows that have the same number in `groups`.
    """
    _check(data, growth)
    rows = np.arange(len(data.target)) if rows is None else rows
    if data.weights is not None and not len(rows := rows[data.weights[rows] > 0]):
        raise Tree2CodeError("All the weights are zero. Give at least one row a positive weight.")
    ranked = RankedTable(data, growth.n_jobs)
    selection = None
    leaf_sizes, depths = leaf_sizes or [growth.min_samples_leaf], depths or [growth.max_depth]
    alpha = None if ccp_alpha == "cv" else ccp_alpha
    growth = replace(growth, min_samples_leaf=leaf_sizes[0], max_depth=depths[-1])
    if len(rows) > 1 and (alpha is None or len(leaf_sizes) * len(depths) > 1):
        selection = cross_validate(data, ranked, rows, growth, leaf_sizes, depths, alpha, seed, groups)
        chosen = selection.chosen
        growth = replace(growth, min_samples_leaf=chosen.min_samples_leaf, max_depth=chosen.max_depth)
        alpha = chosen.ccp_alpha
    grown = prune(grow(data, ranked, growth, rows), alpha or 0.0)

    settings = Settings(
        growth.criterion,
        growth.max_depth,
        growth.min_samples_split,
        growth.min_samples_leaf,
        float(growth.min_weight_fraction_leaf),
        float(growth.min_impurity_decrease),
        growth.monotonic,
        float(alpha or 0),
        seed,
    )
    shares = zip(data.features, importances(grown, len(data.features)).tolist(), strict=True)
    shares_by_name = {feature.name: share for feature, share in shares if share}
    assert grown.tree.counts and grown.tree.counts.totals is not None
    model = Model(
        data.features,
        (grown.tree,),
        base=(0.0,) * grown.tree.width,
        classes=data.classes,
        positive=positive_class(data.classes, grown.tree.counts.totals[0].tolist(), positive),
        target=data.target_name,
        named=data.named,
        provenance=Provenance(settings=settings, selection=selection, importances=shares_by_name),
    )
    return model, grown


def with_class_weights(data: Dataset, class_weight: ClassWeight) -> Dataset:
    if class_weight is None:
        return data
    factors = class_factors(data, class_weight)[data.target.astype(np.intp)]
    return replace(data, weights=factors * (1 if data.weights is None else data.weights))


def class_factors(data: Dataset, class_weight: Mapping[Any, float] | Literal["balanced"]) -> Floats:
    """What the weights of each class's rows are multiplied by."""
    if not data.classes:
        raise Tree2CodeError("Class weights need a target with classes. Leave them out for regression.")
    if class_weight == "balanced":
        totals = np.bincount(data.target, data.weights, len(data.classes))
        return np.asarray(totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf))
    factors, texts = np.ones(len(data.classes)), [category_text(label) for label in data.classes]
    for label, factor in class_weight.items():
        if (text := category_text(label)) in texts:
            factors[texts.index(text)] = factor
        elif not set(texts) <= set(map(category_text, class_weight)):  # a fold may lack a class
            raise Tree2CodeError(f"The class weights name {text!r}, which is no class. {nearest_hint(text, texts)}")
    return factors


def _check(data: Dataset, growth: GrowthSettings) -> None:
    if data.weights is not None and not (np.isfinite(data.weights.sum()) and data.weights.min() >= 0):
        raise Tree2CodeError("A weight is negative, missing or infinite. Give each row a weight of 0 or more.")
    if not data.classes and not np.abs(data.target).max() < 1e100:
        raise Tree2CodeError("The target has a value that is missing, or 1e100 or more in size. Mend or rescale it.")
    if (growth.criterion == "squared_error") == bool(data.classes):
        fitting = "gini or entropy" if data.classes else "squared_error"
        raise Tree2CodeError(f"The criterion {growth.criterion} does not fit this target. Use {fitting}.")
    if growth.monotonic is not None:
        if len(data.classes) > 2:
            raise Tree2CodeError("Monotone constraints need two classes or a numeric target. Leave them out.")
        for feature, direction in zip(data.features, growth.monotonic, strict=True):
            if direction and feature.is_categorical:
                raise Tree2CodeError(f"{feature.name!r} holds categories, which have no order. Leave it unconstrained.")

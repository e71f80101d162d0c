"""Fits a pruned tree to a table. Both the estimators and the commands train through `fit`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from msgspec import structs

from tree2code.analysis.labels import positive_class
from tree2code.errors import Tree2CodeError, nearest_hint
from tree2code.ir import Floats, Ints, Label, Model
from tree2code.ir.limits import MAX_TARGET
from tree2code.ir.metadata import Provenance, Settings
from tree2code.ir.values import category_text
from tree2code.tables.column_names import find_columns
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.cart.settings import GrownTree, GrowthSettings
from tree2code.training.guided.search import MAX_GUIDED_RULES
from tree2code.training.pruning import importances, prune
from tree2code.training.searching import search_for
from tree2code.training.selection import cross_validate
from tree2code.training.sizes import measure_sizes

Alpha = float | Literal["cv"]  # "cv" chooses the pruning alpha by cross-validation
ClassWeight = Mapping[Any, float] | Literal["balanced"] | None


def fit(
    data: Dataset,
    settings: GrowthSettings,
    ccp_alpha: Alpha = 0.0,
    *,
    rows: Ints | None = None,
    class_weight: ClassWeight = None,
    leaf_sizes: Sequence[int] = (),
    depths: Sequence[int | None] = (),
    positive: Label | None = None,
    groups: Ints | None = None,
    compare_sizes: bool = False,
) -> tuple[Model, GrownTree]:
    """Grow and prune a tree on the given rows, or on all. Return it as a model, and with its nodes' impurities.

    If `leaf_sizes` or `depths` are given, in ascending order, cross-validation chooses among them in place of
    those in `settings`. Its folds keep together the rows that have the same number in `groups`.
    `compare_sizes` also measures, under a budget of rules, how well smaller and larger trees would do.
    """
    population = data
    data = with_class_weights(data, class_weight)
    _check_data(data)
    _check_settings(data, settings)
    _check_search(settings, ccp_alpha)
    rows = _rows_with_weight(data, rows)
    if not leaf_sizes:
        leaf_sizes = [settings.min_samples_leaf]
    if not depths:
        depths = [settings.max_depth]
    given_alpha = None if ccp_alpha == "cv" else ccp_alpha

    # A single row cannot be cross-validated. It gets the loosest of the limits, and no pruning unless that is given.
    settings = replace(settings, min_samples_leaf=leaf_sizes[0], max_depth=depths[-1])
    alpha = float(given_alpha) if given_alpha else 0.0
    selection = None
    has_choice = given_alpha is None or len(leaf_sizes) > 1 or len(depths) > 1
    if has_choice and len(rows) > 1:
        selection = cross_validate(data, rows, settings, leaf_sizes, depths, given_alpha, groups)
        chosen = selection.chosen
        settings = replace(settings, min_samples_leaf=chosen.min_samples_leaf, max_depth=chosen.max_depth)
        alpha = chosen.ccp_alpha
    search = search_for(data, settings, rows, groups)
    grown = prune(search.tree(), alpha)

    provenance = Provenance(
        settings=_settings_to_record(settings, alpha),
        selection=selection,
        importances=_importances_by_name(data, grown),
    )
    assert grown.tree.counts and grown.tree.counts.totals is not None
    model = Model(
        data.features,
        (grown.tree,),
        base=(0.0,) * grown.tree.width,
        classes=data.classes,
        positive=positive_class(data.classes, grown.tree.counts.totals[0].tolist(), positive),
        target=data.target_name,
        named=data.named,
        provenance=provenance,
    )
    if compare_sizes and settings.max_leaf_nodes and len(rows) > 1:
        provenance = structs.replace(provenance, size_curve=measure_sizes(model, search, population))
        model = replace(model, provenance=provenance)
    return model, grown


def with_class_weights(data: Dataset, class_weight: ClassWeight) -> Dataset:
    """Return the table with each row's weight multiplied by the factor for its class."""
    if class_weight is None:
        return data
    row_factors = class_factors(data, class_weight)[data.target.astype(np.intp)]
    return replace(data, weights=row_factors if data.weights is None else row_factors * data.weights)


def class_factors(data: Dataset, class_weight: Mapping[Any, float] | Literal["balanced"]) -> Floats:
    """Return the factor for each class. "balanced" gives the same total weight to every class that has any."""
    if not data.classes:
        raise Tree2CodeError("Class weights need a target with classes. Leave them out for regression.")
    if class_weight == "balanced":
        totals = np.bincount(data.target, data.weights, len(data.classes))
        equal_total = totals.sum() / np.count_nonzero(totals)
        return np.asarray(equal_total / np.where(totals > 0, totals, np.inf))

    class_texts = [category_text(label) for label in data.classes]
    # A fold of an outer cross-validation may lack a class. So an unknown label is an error only if it could be a
    # misspelling, because some class has no weight.
    names_every_class = set(class_texts) <= set(map(category_text, class_weight))
    factors = np.ones(len(data.classes))
    for label, factor in class_weight.items():
        text = category_text(label)
        if text in class_texts:
            factors[class_texts.index(text)] = factor
        elif not names_every_class:
            hint = nearest_hint(text, class_texts)
            raise Tree2CodeError(f"The class weights name {text!r}, which is no class. {hint}")
    return factors


def directions_by_feature(directions: Mapping[str, int], names: list[str]) -> list[int]:
    """Turn monotone constraints by column name into one for each of the columns, with 0 for those not named."""
    direction_of_index = dict(zip(find_columns(list(directions), names), directions.values(), strict=True))
    return [direction_of_index.get(index, 0) for index in range(len(names))]


def _check_data(data: Dataset) -> None:
    # Both tests are written so that NaN fails them.
    if data.weights is not None and not (np.isfinite(data.weights.sum()) and data.weights.min() >= 0):
        raise Tree2CodeError("A weight is negative, missing or infinite. Give each row a weight of 0 or more.")
    if not data.classes and not np.abs(data.target).max() < MAX_TARGET:
        raise Tree2CodeError("The target has a value that is missing, or 1e100 or more in size. Mend or rescale it.")


def _check_settings(data: Dataset, settings: GrowthSettings) -> None:
    suitable_criteria = ("gini", "entropy") if data.classes else ("squared_error",)
    if settings.criterion not in suitable_criteria:
        advice = " or ".join(suitable_criteria)
        raise Tree2CodeError(f"The criterion {settings.criterion} does not fit this target. Use {advice}.")
    if settings.monotonic is None:
        return
    if len(data.classes) > 2:
        raise Tree2CodeError("Monotone constraints need two classes or a numeric target. Leave them out.")
    for feature, direction in zip(data.features, settings.monotonic, strict=True):
        if direction and feature.is_categorical:
            raise Tree2CodeError(f"{feature.name!r} holds categories, which have no order. Leave it unconstrained.")


def _check_search(settings: GrowthSettings, ccp_alpha: Alpha) -> None:
    if settings.search != "guided":
        return
    if settings.max_leaf_nodes is None:
        raise Tree2CodeError("The guided search needs a budget of rules. Give one, or pass --search cart.")
    if settings.max_leaf_nodes > MAX_GUIDED_RULES:
        raise Tree2CodeError(f"The guided search finds up to {MAX_GUIDED_RULES} rules. For more, pass --search cart.")
    for option, value in (("--ccp-alpha", ccp_alpha), ("--min-impurity-decrease", settings.min_impurity_decrease)):
        if value:
            raise Tree2CodeError(f"{option} is for CART, and not the guided search. Drop it, or pass --search cart.")


def _rows_with_weight(data: Dataset, rows: Ints | None) -> Ints:
    """Return those of the rows, or of all rows, whose weight is above 0."""
    if rows is None:
        rows = np.arange(len(data.target))
    if data.weights is None:
        return rows
    rows = rows[data.weights[rows] > 0]
    if not len(rows):
        raise Tree2CodeError("All the weights are zero. Give at least one row a positive weight.")
    return rows


def _settings_to_record(settings: GrowthSettings, alpha: float) -> Settings:
    return Settings(
        criterion=settings.criterion,
        max_depth=settings.max_depth,
        min_samples_split=settings.min_samples_split,
        min_samples_leaf=settings.min_samples_leaf,
        min_weight_fraction_leaf=float(settings.min_weight_fraction_leaf),
        min_impurity_decrease=float(settings.min_impurity_decrease),
        monotonic=settings.monotonic,
        ccp_alpha=alpha,
        seed=settings.seed,
        max_leaf_nodes=settings.max_leaf_nodes,
        search=settings.search,
    )


def _importances_by_name(data: Dataset, grown: GrownTree) -> dict[str, float]:
    shares = importances(grown, len(data.features)).tolist()
    return {feature.name: share for feature, share in zip(data.features, shares, strict=True) if share}

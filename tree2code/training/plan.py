"""Trains a tree as the commands do.

1. Drop the identifier columns, and draw a holdout.
2. Fit a tree to the other rows, choosing by cross-validation whatever the plan leaves open.
3. Count the holdout's rows at each node, and record where the model came from.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from msgspec import structs

from tree2code.analysis.counting import count_rows
from tree2code.analysis.labels import positive_class
from tree2code.analysis.metrics import THIN_RULE_ROWS
from tree2code.errors import Tree2CodeError
from tree2code.ir import Label, Model
from tree2code.ir.metadata import Criterion, Search, Weighting
from tree2code.ir.values import category_text
from tree2code.tables.column_names import find_columns
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.cart.settings import GrowthSettings
from tree2code.training.fitting import Alpha, ClassWeight, class_factors, directions_by_feature, fit
from tree2code.training.guided.search import MAX_GUIDED_RULES
from tree2code.training.holdout import Division, data_origin, divide, division_notices
from tree2code.training.identifiers import find_identifiers
from tree2code.training.selection import DEPTHS, MIN_LEAF_SIZE, leaf_sizes_for


@dataclass(frozen=True)
class Plan:
    """The options of `tree2code train`. An option that is None is chosen from the data."""

    criterion: Criterion | None = None
    max_rules: int | None = None
    search: Search | None = None
    max_depth: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: Alpha | None = None
    class_weight: ClassWeight = None
    # By column: 1 if the prediction, or the positive class's probability, may only rise with it, and -1 only fall
    monotone: Mapping[str, int] = field(default_factory=dict)
    positive: Label | None = None
    keep: tuple[str, ...] = ()  # columns to learn from even if they look like identifiers
    holdout: float | None = None  # the share of the rows
    seed: int = 0
    n_jobs: int = 1


def split_holdout(data: Dataset, plan: Plan) -> Division:
    """Drop the identifier columns, with a notice for each, and divide the rows.

    The identifiers go first, because rows that differ only in those are copies.
    """
    return divide(_drop_identifiers(data, plan), plan.holdout, plan.seed)


def train(data: Dataset, plan: Plan, name: str | None = None, weight_column: str | None = None) -> Model:
    """Return a pruned tree with its counts and its provenance, ready for `derive`. `name` is the table's name."""
    split = split_holdout(data, plan)
    data = split.data
    model = _fit_training_rows(split, plan)
    tree = model.only_tree
    if split.is_held_out.any():
        holdout_counts = count_rows(model, data.encoded[split.is_held_out], data.target[split.is_held_out])
        tree = replace(tree, holdout=holdout_counts)

    origin = data_origin(split, name)
    notices = (*data.notices, *division_notices(split))
    weighting = _weighting(data, plan.class_weight, weight_column)
    provenance = structs.replace(model.provenance, data=origin, weighting=weighting, notices=notices)
    return replace(model, trees=(tree,), table_name=name, provenance=provenance)


def _drop_identifiers(data: Dataset, plan: Plan) -> Dataset:
    """Return the table without its identifiers, and with a notice for each. A column that the plan names is kept."""
    names = [feature.name for feature in data.features]
    named_in_plan = {names[index] for index in find_columns([*plan.keep, *plan.monotone], names)}
    reasons = {name: reason for name, reason in find_identifiers(data).items() if name not in named_in_plan}
    if not reasons:
        return data
    kept = [index for index, name in enumerate(names) if name not in reasons]
    if not kept:
        raise Tree2CodeError(f"Only identifiers are left to learn from. To use one, pass --keep {names[0]!r}.")
    notices = [f"Left out {name!r}: {reason}. Pass --keep to use it." for name, reason in reasons.items()]
    features = tuple(data.features[index] for index in kept)
    return replace(data, features=features, encoded=data.encoded[:, kept], notices=(*data.notices, *notices))


def _fit_training_rows(split: Division, plan: Plan) -> Model:
    data = split.data
    class_counts = np.bincount(data.target).tolist() if data.classes else None
    positive = positive_class(data.classes, class_counts, plan.positive)
    rows = np.flatnonzero(~split.is_held_out)

    default_criterion: Criterion = "entropy" if data.classes else "squared_error"
    leaf_sizes = leaf_sizes_for(len(rows))
    alpha: Alpha = "cv"
    if plan.max_rules:  # the budget takes the place of pruning
        leaf_sizes = (_leaf_size_for_budget(len(rows), plan.max_rules),)
        alpha = 0.0
    if plan.ccp_alpha is not None:
        alpha = plan.ccp_alpha
    settings = GrowthSettings(
        criterion=default_criterion if plan.criterion is None else plan.criterion,
        max_depth=plan.max_depth,
        min_samples_split=plan.min_samples_split,
        min_samples_leaf=leaf_sizes[0] if plan.min_samples_leaf is None else plan.min_samples_leaf,
        min_impurity_decrease=plan.min_impurity_decrease,
        monotonic=_monotone_directions(data, plan.monotone, positive),
        n_jobs=plan.n_jobs,
        max_leaf_nodes=plan.max_rules,
        search=plan.search or _default_search(plan),
        seed=plan.seed,
    )
    # A given alpha asks for one particular tree, so then nothing else is searched either.
    searches = alpha == "cv" and not plan.max_rules
    model, _ = fit(
        data,
        settings,
        alpha,
        rows=rows,
        class_weight=plan.class_weight,
        leaf_sizes=leaf_sizes if searches and plan.min_samples_leaf is None else (),
        depths=DEPTHS if searches and plan.max_depth is None else (),
        positive=None if positive is None else data.classes[positive],
        groups=split.groups,
        compare_sizes=True,
    )
    return model


def _default_search(plan: Plan) -> Search:
    return "guided" if plan.max_rules and plan.max_rules <= MAX_GUIDED_RULES else "cart"


def _leaf_size_for_budget(n_rows: int, max_rules: int) -> int:
    """Return the rows that a rule needs in order not to be thin, or fewer if the budget could not then be spent."""
    return max(MIN_LEAF_SIZE, min(THIN_RULE_ROWS, n_rows // (2 * max_rules)))


def _monotone_directions(data: Dataset, monotone: Mapping[str, int], positive: int | None) -> tuple[int, ...] | None:
    """Return a direction for every feature. The plan's are of the positive class, and the trainer's of the second."""
    if not monotone:
        return None
    directions = directions_by_feature(monotone, [feature.name for feature in data.features])
    if positive == 0:
        return tuple(-direction for direction in directions)
    return tuple(directions)


def _weighting(data: Dataset, class_weight: ClassWeight, weight_column: str | None) -> Weighting:
    if class_weight is None:
        return Weighting(column=weight_column)
    factors = tuple(class_factors(data, class_weight).tolist())
    if isinstance(class_weight, str):
        return Weighting(class_weight, factors, weight_column)
    weight_of_label = {category_text(label): float(weight) for label, weight in class_weight.items()}
    return Weighting(weight_of_label, factors, weight_column)

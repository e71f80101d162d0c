"""Training as the commands do it: screen the columns, hold rows out, select and fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from msgspec import structs

from tree2code.analysis.counting import count_rows, describe_data, unordered_hash
from tree2code.analysis.labels import positive_class
from tree2code.analysis.repeats import repeat_groups
from tree2code.analysis.sampling import draw_holdout
from tree2code.errors import Tree2CodeError
from tree2code.ir import Bools, Ints, Label, Model
from tree2code.ir.metadata import Criterion, Weighting
from tree2code.ir.values import category_text
from tree2code.tables.column_names import find_columns
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.cart.settings import GrowthSettings
from tree2code.training.fitting import Alpha, ClassWeight, class_factors, fit, with_class_weights
from tree2code.training.identifiers import find_identifiers
from tree2code.training.selection import DEPTHS, leaf_sizes_for

DEFAULT_HOLDOUT = 0.25
FEWEST_ROWS_TO_HOLD_OUT = 200
_SHARE_OF_REPEATS_TO_TELL = 0.01


@dataclass(frozen=True)
class Plan:
    """The options of `tree2code train`. What is None is chosen from the data."""

    criterion: Criterion | None = None
    max_depth: int | None = None
    min_samples_split: int = 2
    min_samples_leaf: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: Alpha = "cv"
    class_weight: ClassWeight = None
    monotone: Mapping[str, int] = field(default_factory=dict)  # 1: the positive class's probability only rises
    positive: Label | None = None
    keep: tuple[str, ...] = ()
    holdout: float | None = None
    seed: int = 0
    n_jobs: int = 1


class HoldoutSplit(NamedTuple):
    data: Dataset  # without its identifiers
    left_out: list[str]  # a notice for each of those
    groups: Ints | None  # as `repeat_groups` gives them
    fraction: float
    is_held_out: Bools


def split_holdout(data: Dataset, plan: Plan) -> HoldoutSplit:
    """Draws the holdout. Identifiers go first, since rows that differ only in those are copies."""
    data, left_out = _without_identifiers(data, plan)
    fraction = plan.holdout
    if fraction is None:
        fraction = DEFAULT_HOLDOUT if len(data.target) >= FEWEST_ROWS_TO_HOLD_OUT else 0.0
    groups = repeat_groups(data.features, data.encoded, data.target)
    held = draw_holdout(data.target, fraction, plan.seed, bool(data.classes), groups)
    return HoldoutSplit(data, left_out, groups, fraction, held)


def train(data: Dataset, plan: Plan, name: str | None = None, weight_column: str | None = None) -> Model:
    """Return a pruned tree with its counts and provenance, ready for `derive`. `name` is the table's."""
    data, left_out, groups, fraction, held = split_holdout(data, plan)
    positive = positive_class(data.classes, np.bincount(data.target).tolist() if data.classes else None, plan.positive)
    rows = np.flatnonzero(~held)
    if not len(rows):
        raise Tree2CodeError(f"A holdout of {fraction} leaves no rows to train on. Give a smaller --holdout.")

    # A given alpha asks for one particular tree, so nothing else is searched either.
    searching = plan.ccp_alpha == "cv"
    growth = GrowthSettings(
        plan.criterion or ("entropy" if data.classes else "squared_error"),
        plan.max_depth,
        plan.min_samples_split,
        plan.min_samples_leaf or leaf_sizes_for(len(rows))[0],
        min_impurity_decrease=plan.min_impurity_decrease,
        monotonic=_directions(data, plan.monotone, positive),
        n_jobs=plan.n_jobs,
    )
    model, _ = fit(
        with_class_weights(data, plan.class_weight),
        growth,
        plan.ccp_alpha,
        rows=rows,
        leaf_sizes=leaf_sizes_for(len(rows)) if searching and plan.min_samples_leaf is None else (),
        depths=DEPTHS if searching and plan.max_depth is None else (),
        positive=None if positive is None else data.classes[positive],
        seed=plan.seed,
        groups=groups,
    )

    notices = [*data.notices, *left_out]
    repeats = None
    if groups is not None:
        repeats = int(np.count_nonzero(groups != np.arange(len(groups))))
        if repeats >= _SHARE_OF_REPEATS_TO_TELL * len(groups):
            notices.append(
                f"{repeats:,} of {len(groups):,} rows repeat the inputs of an earlier row. "
                "Each stays on that row's side of the holdout and the folds."
            )
    origin = structs.replace(
        describe_data(name, data.encoded, data.target, data.file_sha256),
        unordered_sha256=unordered_hash(data.encoded, data.target),
        repeats=repeats,
        holdout=float(fraction),
    )
    weighting = _weighting(data, plan.class_weight, weight_column)
    provenance = structs.replace(model.provenance, data=origin, weighting=weighting, notices=tuple(notices))
    tree = model.only_tree
    if held.any():
        tree = replace(tree, holdout=count_rows(model, data.encoded[held], data.target[held]))
    return replace(model, trees=(tree,), table_name=name, provenance=provenance)


def _weighting(data: Dataset, class_weight: ClassWeight, column: str | None) -> Weighting:
    if class_weight is None:
        return Weighting(column=column)
    factors = tuple(class_factors(data, class_weight).tolist())
    if isinstance(class_weight, str):
        return Weighting(class_weight, factors, column)
    by_label = {category_text(label): float(weight) for label, weight in class_weight.items()}
    return Weighting(by_label, factors, column)


def _without_identifiers(data: Dataset, plan: Plan) -> tuple[Dataset, list[str]]:
    names = [feature.name for feature in data.features]
    wanted = {names[at] for at in find_columns([*plan.keep, *plan.monotone], names)}
    found = {name: reason for name, reason in find_identifiers(data).items() if name not in wanted}
    if not found:
        return data, []
    kept = [at for at, name in enumerate(names) if name not in found]
    if not kept:
        raise Tree2CodeError(f"Only identifiers are left to learn from. To use one, pass --keep {names[0]!r}.")
    notices = [f"Left out {name!r}: {reason}. Pass --keep to use it." for name, reason in found.items()]
    return replace(data, features=tuple(data.features[at] for at in kept), encoded=data.encoded[:, kept]), notices


def _directions(data: Dataset, monotone: Mapping[str, int], positive: int | None) -> tuple[int, ...] | None:
    if not monotone:
        return None
    columns = find_columns(list(monotone), [feature.name for feature in data.features])
    given = dict(zip(columns, monotone.values(), strict=True))
    return tuple(given.get(at, 0) * (-1 if positive == 0 else 1) for at in range(len(data.features)))

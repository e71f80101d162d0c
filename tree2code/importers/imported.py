"""What every importer returns, and the parts that they all build it from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from tree2code.errors import Tree2CodeError
from tree2code.ir import LEAF, Counts, Feature, Label, Model, Tree
from tree2code.ir.metadata import Provenance


@dataclass(frozen=True)
class Feed:
    """How the source takes a categorical input, so that the verifier can ask it."""

    originals: Sequence[Any]  # each of the feature's categories, as the source holds it
    missing: Any = np.nan
    as_pandas_category: bool = False


@dataclass(frozen=True)
class Imported:
    model: Model
    feeds: Mapping[int, Feed] = field(default_factory=dict)
    sums_in_float32: bool = False
    decision_function_is_raw: bool = True  # its `decision_function`, if it has one, gives the model's raw scores
    lacks_missing_value: bool = False  # it may have been fitted with a number for missing, and does not say


def refuse(what: str, way_out: str) -> NoReturn:
    raise Tree2CodeError(f"Cannot translate {what} exactly. {way_out}")


def with_absent_as_missing(imported: Imported) -> Imported:
    """The same, with every entry that a sparse matrix leaves out taken for missing."""
    features = tuple(replace(feature, absent_is_missing=True) for feature in imported.model.features)
    return replace(imported, model=replace(imported.model, features=features))


def plain_features(names: Sequence[Any] | None, count: int) -> list[Feature]:
    return [Feature(f"x{at}" if names is None else str(names[at])) for at in range(count)]


def plain_labels(classes: Any) -> tuple[Label, ...]:
    return tuple(label.item() if isinstance(label, np.generic) else label for label in classes)


def codes_up_to(used: set[int]) -> tuple[int, ...]:
    """The categories of an integer-coded input. A run from 0 is the fastest to look up."""
    return tuple(range(max(used, default=-1) + 1) if max(used, default=0) < 1024 else sorted(used))


def provenance_of(source: str, features: Sequence[Feature], gains: ArrayLike | None = None) -> Provenance:
    """Return an imported model's source and importances. `gains` has an entry per feature."""
    total = 0.0 if gains is None else np.sum(gains, dtype=np.float64)
    if not 0 < total < np.inf:
        return Provenance(source)
    shares = zip(features, (np.asarray(gains) / total).tolist(), strict=True)
    return Provenance(source, importances={feature.name: share for feature, share in shares if share > 0})


def build_tree(
    feature: ArrayLike,
    threshold: ArrayLike,
    left: ArrayLike,
    right: ArrayLike,
    missing_left: ArrayLike,
    value: ArrayLike,
    *,
    sets: Mapping[int, tuple[frozenset[int], bool]] | None = None,
    first_score: int = 0,
    counts: Counts | None = None,
) -> Tree:
    """A tree from nodes in any order, with the root first. A negative left child marks a leaf.

    Nodes that do not hang from the root are dropped. `sets` gives a categorical split's
    left categories, and whether unseen ones go left.
    """
    children = np.column_stack([np.asarray(left, np.intp), np.asarray(right, np.intp)])
    levels, size = [np.zeros(1, np.intp)], 1
    while len(levels[-1]):
        pairs = children[levels[-1]]
        levels.append(pairs[pairs[:, 0] >= 0].ravel())
        size += len(levels[-1])
        if size > len(children) or (levels[-1] <= 0).any():
            raise Tree2CodeError("A tree has nodes that form a cycle.")
    order = np.concatenate(levels)
    is_split = children[order, 0] >= 0
    first_child = np.where(is_split, 2 * is_split.cumsum() - 1, LEAF)
    thresholds = np.where(is_split, np.asarray(threshold, np.float64)[order], 0.0)
    unseen_left, left_categories = np.zeros(size, bool), {}
    for node, old in enumerate(order.tolist()) if sets else ():
        if sets and old in sets and is_split[node]:
            thresholds[node], (left_categories[node], unseen_left[node]) = 0.0, sets[old]
    if counts:
        counts = Counts(counts.rows[order], None if counts.totals is None else counts.totals[order])
    return Tree(
        np.where(is_split, np.asarray(feature, np.intp)[order], LEAF),
        thresholds,
        first_child,
        first_child + is_split,
        np.asarray(missing_left, bool)[order] & is_split,
        unseen_left,
        np.asarray(value, np.float64).reshape(len(children), -1)[order],
        left_categories,
        first_score,
        counts,
    )

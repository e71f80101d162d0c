"""The result that every importer returns, and the helpers that they share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from tree2code.errors import Tree2CodeError
from tree2code.ir import Feature, Label, Model
from tree2code.ir.metadata import Provenance

_LONGEST_RUN_OF_CODES = 1024


@dataclass(frozen=True, eq=False)
class SourceCategories:
    """The categories of one input as the source holds them: perhaps as numbers or Booleans, where ours are text."""

    originals: Sequence[Any]
    missing: Any = np.nan  # what stood for a missing value in fitting: NaN, None or an imputer's mark
    as_pandas_category: bool = False  # the source wants the column in that type


@dataclass(frozen=True)
class Imported:
    """A translated model, with what the verifier must know to compare it with its source."""

    model: Model
    source_categories: Mapping[int, SourceCategories] = field(default_factory=dict)  # by feature index
    sums_in_float32: bool = False  # as XGBoost does, so that its raw scores differ a little from ours
    decision_function_is_raw: bool = True  # its `decision_function`, if it has one, gives the model's raw scores
    lacks_missing_value: bool = False  # it may have been fitted with a number for missing, and does not say


def refuse(what: str, remedy: str) -> NoReturn:
    """Raise the error for a part of a model that has no exact translation."""
    raise Tree2CodeError(f"Cannot translate {what} exactly. {remedy}")


def not_fitted_error(class_name: str) -> Tree2CodeError:
    """Return the error for an estimator that was never fitted."""
    return Tree2CodeError(f"This {class_name} is not fitted. Call fit first.")


def with_absent_as_missing(imported: Imported) -> Imported:
    """Return the import with every feature taking an entry that a sparse matrix leaves out as missing."""
    features = tuple(replace(feature, absent_is_missing=True) for feature in imported.model.features)
    return replace(imported, model=replace(imported.model, features=features))


def numeric_features(names: Sequence[Any] | None, count: int) -> list[Feature]:
    """Return so many numeric features. Without `names`, they are called x0, x1 and so on."""
    return [Feature(f"x{index}" if names is None else str(names[index])) for index in range(count)]


def python_labels(classes: Any) -> tuple[Label, ...]:
    """Return class labels as Python's own types, and not NumPy's."""
    return tuple(label.item() if isinstance(label, np.generic) else label for label in classes)


def integer_categories(used_codes: set[int]) -> tuple[int, ...]:
    """Return the categories of an input with integer codes.

    Small codes are filled out to a run from 0, which generated code looks up fastest: {1, 3} gives 0, 1, 2, 3.
    """
    highest = max(used_codes, default=-1)
    return tuple(range(highest + 1)) if highest < _LONGEST_RUN_OF_CODES else tuple(sorted(used_codes))


def left_set(feature: Feature, codes: Sequence[int]) -> tuple[frozenset[int], bool]:
    """Return a split for `build_tree` that sends these integer codes left, and all others, even unseen ones, right."""
    return frozenset(feature.codes.searchsorted(codes).tolist()), False


def provenance_of(source: str, features: Sequence[Feature], gains: ArrayLike | None = None) -> Provenance:
    """Return an imported model's source and importances. `gains` has an entry per feature."""
    total = 0.0 if gains is None else np.sum(gains, dtype=np.float64)
    if not 0 < total < np.inf:
        return Provenance(source)
    shares = zip(features, (np.asarray(gains) / total).tolist(), strict=True)
    return Provenance(source, importances={feature.name: share for feature, share in shares if share > 0})

"""What every importer returns, and the parts that they all build it from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from tree2code.errors import Tree2CodeError
from tree2code.ir import Feature, Label, Model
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

"""Finding the categories behind the integer codes on which an XGBoost model splits.

A model that was fitted on a pandas frame splits on each category's position. From XGBoost 3.1 on it also holds the
categories themselves. For an older model the user must give them.
"""

import shlex
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from tree2code.caller import is_command
from tree2code.errors import Tree2CodeError
from tree2code.importers.hints import CategoriesByName
from tree2code.importers.imported import refuse
from tree2code.importers.pipelines.derived import ContinuousColumn, DerivedColumn, category_codes
from tree2code.ir import Feature, Model


def columns_from_encodings(encodings: Sequence[dict[str, Any]], features: Sequence[Feature]) -> list[DerivedColumn]:
    """Return how each feature derives from its raw input, by the categories that the model holds, if any."""
    columns: list[DerivedColumn] = []
    for index, feature in enumerate(features):
        categories = _decode_categories(encodings[index], feature.name) if index < len(encodings) else []
        if categories:
            columns.append(category_codes(index, categories, as_pandas_category=True))
        else:
            columns.append(ContinuousColumn(index))
    return columns


def columns_from_hints(model: Model, categories: CategoriesByName) -> list[DerivedColumn]:
    """Return how each feature derives from its raw input, by the categories that the user gives."""
    columns: list[DerivedColumn] = []
    for index, feature in enumerate(model.features):
        if not feature.is_categorical:
            columns.append(ContinuousColumn(index))
            continue
        given = list(categories.get(feature.name, ()))
        if given or index in model.used_features:
            _check_given_categories(feature, given)
        columns.append(category_codes(index, given, as_pandas_category=True))
    return columns


def _decode_categories(encoding: dict[str, Any], column: str) -> list[Any]:
    """Return one column's categories. Numbers are listed as they are, and texts as their bytes with offsets."""
    values: list[Any] = np.asarray(encoding.get("values", ())).tolist()
    offsets = np.asarray(encoding.get("offsets", ())).tolist()
    if offsets and not all(0 <= byte < 128 for byte in values):
        refuse(
            f"the categories of {column!r}, as XGBoost saves names outside ASCII corrupt,",
            "Rename them in ASCII, or use integer codes, and fit again.",
        )
    texts = [bytes(values[start:end]).decode() for start, end in pairwise(offsets)]
    return texts if texts else values


def _check_given_categories(feature: Feature, given: list[Any]) -> None:
    if not given:
        raise Tree2CodeError(
            f"This XGBoost model holds only the positions of the categories of {feature.name!r}. Give the categories "
            f"as pandas ordered them in fitting: {_how_to_give_categories(feature.name)}."
        )
    n_needed = int(max(feature.categories, default=0)) + 1
    n_distinct = len(set(given))
    if n_distinct < n_needed or n_distinct < len(given):
        raise Tree2CodeError(
            f"The model was fitted on {n_needed} or more categories of {feature.name!r}, and {n_distinct} "
            "different ones were given. Give each of them once, as pandas ordered them in fitting."
        )


def _how_to_give_categories(column: str) -> str:
    if is_command.get():
        return f"`import --categories {shlex.quote(f'{column}=A,B,C')}`"
    return f"`data=` with the training frame, or `categories={{{column!r}: [...]}}`"

"""Deciding what kind of feature a pipeline's raw input is, from the columns that are derived from it.

An input that is encoded is categorical, and one that is scaled or binned is a number. One that reaches the estimator
unchanged is whatever the estimator takes it for. An input that is used in two of these ways is refused.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any

import numpy as np

from tree2code.importers.boundaries import last_true
from tree2code.importers.imported import Imported, SourceCategories, refuse
from tree2code.importers.pipelines.derived import ContinuousColumn, DerivedColumn
from tree2code.ir import Feature, Ints
from tree2code.ir.values import category_text
from tree2code.tables.datasets.categories import boolean_spellings


@dataclass
class RawInput:
    """One input of the folded model."""

    feature: Feature
    source_categories: SourceCategories | None = None
    # For each encoded column of this input, by its index: where in that column's `outputs` to find each of the
    # feature's categories, then unseen, then missing. Two encoders may know different categories of one input.
    output_positions: dict[int, Ints] = field(default_factory=dict)


def describe_input(feature: Feature, columns: Mapping[int, DerivedColumn], inner: Imported) -> RawInput:
    """Return a raw input, given a plain numeric feature with its name, and its columns.

    `columns` is keyed by the index that each has among the features of `inner`, the imported estimator.
    """
    if not columns:  # it is dropped, so it may hold anything
        return RawInput(replace(feature, kind="category"), SourceCategories(()))
    sentinels = {column.sentinel for column in columns.values()}
    if len(sentinels) > 1:
        refuse(f"column {feature.name!r}, whose steps disagree on what is missing,", "Give them one `missing_values`.")
    sentinel = sentinels.pop()
    if isinstance(sentinel, Real):
        feature = replace(feature, missing_between=(float(sentinel), float(sentinel)))

    encoded: dict[int, SourceCategories] = {}
    used_as_codes: dict[int, ContinuousColumn] = {}  # the estimator itself splits these as categories
    is_used_as_number = False
    for index, column in columns.items():
        if isinstance(column, ContinuousColumn):
            if inner.model.features[index].is_categorical:
                used_as_codes[index] = column
            else:
                is_used_as_number = True
        elif isinstance(column.cases, SourceCategories):
            encoded[index] = column.cases
        elif len(column.cases):  # bins. Without any, it is an indicator of missing values, which suits every kind.
            is_used_as_number = True
    n_kinds = sum([bool(encoded), bool(used_as_codes), is_used_as_number])
    if n_kinds > 1 or len(used_as_codes) > 1 or any(column.steps for column in used_as_codes.values()):
        refuse(
            f"column {feature.name!r}, which is used both as numbers and as categories,", "Give each use a copy of it."
        )

    if encoded:
        return _describe_encoded_input(feature, encoded, sentinel)
    if used_as_codes:
        [index] = used_as_codes
        inner_feature = inner.model.features[index]
        missing_between = feature.missing_between or inner_feature.missing_between
        feature = replace(inner_feature, name=feature.name, missing_between=missing_between)
        return RawInput(feature, inner.source_categories.get(index))
    if len(columns) == 1 and sentinel is None:
        [(index, column)] = columns.items()
        feature = _with_raw_missing_range(feature, column, inner.model.features[index])
    return RawInput(feature)


def raw_range(column: ContinuousColumn, closed_range: tuple[float, float]) -> tuple[float, float]:
    """Return the raw values that the column takes into a range, as the bounds of `above < x <= at_most`."""
    low, high = closed_range
    bounds = np.array([np.nextafter(low, -np.inf), high])
    raw_bounds = last_true(lambda raw: column(raw) <= bounds, 2)
    above, at_most = np.nan_to_num(raw_bounds, nan=-np.inf, posinf=np.inf).tolist()
    return above, at_most


def _with_raw_missing_range(feature: Feature, column: DerivedColumn, inner_feature: Feature) -> Feature:
    """Return the feature with the raw values that the estimator takes for missing as its own `missing_between`.

    That is possible only if this is the input's one column, and no step fills its missing values.
    """
    if not isinstance(column, ContinuousColumn) or not inner_feature.missing_between or not np.isnan(column.missing):
        return feature
    above, at_most = raw_range(column, inner_feature.missing_between)
    if above < at_most:
        return replace(feature, missing_between=(float(np.nextafter(above, np.inf)), at_most))
    return feature


def _describe_encoded_input(feature: Feature, encoded: Mapping[int, SourceCategories], sentinel: Any) -> RawInput:
    """Return a categorical input, whose categories are all those that any of its encoders knows."""
    encodings = list(dict.fromkeys(encoded.values()))  # the columns of one encoder share theirs
    originals = list(dict.fromkeys(value for encoding in encodings for value in encoding.originals))
    if originals and all(isinstance(value, bool | np.bool_) for value in originals):
        originals = [False, True]
        spellings = boolean_spellings("False", "True")
        feature = replace(feature, kind="category", categories=("False", "True"), spellings=spellings)
    elif all(isinstance(value, Real) and abs(float(value)) < 2**53 for value in originals):
        codes = tuple(int(value) if value == int(value) else float(value) for value in originals)
        feature = replace(feature, kind="code", categories=codes)
    elif all(isinstance(value, str) for value in originals):
        spellings = {sentinel: None} if isinstance(sentinel, str) and sentinel not in originals else {}
        categories = tuple(map(category_text, originals))
        feature = replace(feature, kind="category", categories=categories, spellings=spellings)
    else:
        refuse(f"the categories of {feature.name!r}", "Make them all text, or all numbers below 2**53, and fit again.")

    positions_of = {encoding: _output_positions(originals, encoding) for encoding in encodings}
    missing = encodings[0].missing if sentinel is None else sentinel
    return RawInput(
        feature,
        SourceCategories(originals, missing, encodings[0].as_pandas_category),
        {index: positions_of[encoding] for index, encoding in encoded.items()},
    )


def _output_positions(categories: Sequence[Any], encoding: SourceCategories) -> Ints:
    """Return where an encoder's outputs have each category, then unseen, then missing, which is their last."""
    position_of = {value: position for position, value in enumerate(encoding.originals)}
    unseen = len(position_of)
    return np.array([*(position_of.get(value, unseen) for value in categories), unseen, -1])

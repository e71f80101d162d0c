"""Makes the user's own marks for a missing value part of an imported model, as training does for its trees."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir import Feature, Floats, Model
from tree2code.tables.cells.number_notation import marked_numbers
from tree2code.tables.datasets.missing_marks import Gaps


def with_gap_marks(model: Model, encoded: Floats, marks: Sequence[str]) -> Model:
    """`encoded` are rows that were read with these marks. The model then reads every later table as it read them."""
    columns = zip(model.features, encoded.T, strict=True)
    return replace(model, features=tuple(_marked(feature, values, Gaps(marks)) for feature, values in columns))


def _marked(feature: Feature, values: Floats, gaps: Gaps) -> Feature:
    texts = gaps.own if feature.kind == "category" else gaps.words
    added = {text: None for text in texts if text not in feature.code_of_text}
    feature = replace(feature, spellings={**feature.spellings, **added})
    if feature.kind == "category" or not (numbers := marked_numbers(gaps.own)):
        return feature
    ends = [*numbers, *(feature.missing_between or ())]
    low, high = min(ends), max(ends)
    if ((low < values) & (values < high) & ~np.isnan(feature.prepare(values))).any():
        raise Tree2CodeError(
            f"Column {feature.name!r} holds real values between {low:g} and {high:g}, which would both mean missing. "
            "An input can have one range of missing numbers: leave one out of --missing."
        )
    return replace(feature, missing_between=(low, high))

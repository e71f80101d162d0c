"""Makes the user's own marks for a missing value part of an imported model, as training does for its trees."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tree2code.analysis.special_codes import likely_codes
from tree2code.errors import Tree2CodeError
from tree2code.ir import Feature, Floats, Model
from tree2code.tables.cells.number_notation import numeric_marks
from tree2code.tables.datasets.missing_marks import MissingMarks


def with_gap_marks(model: Model, encoded: Floats, marks: Sequence[str]) -> Model:
    """`encoded` are rows that were read with these marks. The model then reads every later table as it read them."""
    columns = zip(model.features, encoded.T, strict=True)
    return replace(model, features=tuple(_marked(feature, values, MissingMarks(marks)) for feature, values in columns))


def _marked(feature: Feature, values: Floats, gaps: MissingMarks) -> Feature:
    texts = gaps.user_marks if feature.kind == "category" else gaps.user_words
    added = {text: None for text in texts if text not in feature.code_of_text}
    feature = replace(feature, spellings={**feature.spellings, **added})
    if feature.kind == "category" or not (numbers := numeric_marks(gaps.user_marks)):
        return feature
    ends = [*numbers, *(feature.missing_between or ())]
    low, high = min(ends), max(ends)
    if ((low < values) & (values < high) & ~np.isnan(feature.prepare(values))).any():
        raise Tree2CodeError(
            f"Column {feature.name!r} holds real values between {low:g} and {high:g}, which would both mean missing. "
            "An input can have one range of missing numbers: leave one out of --missing."
        )
    return replace(feature, missing_between=(low, high))


def codes_that_may_mean_missing(model: Model, encoded: Floats) -> Iterator[str]:
    """Yield a notice for each customary code in the rows that would change their scores if it meant missing."""
    numeric = [index for index in model.used_features if model.features[index].kind == "number"]
    for code in sorted({code for index in numeric for code in likely_codes(encoded[:, index])}):
        with_code = encoded[(encoded[:, numeric] == code).any(axis=1)]
        blanked = with_code.copy()
        blanked[:, numeric] = np.where(with_code[:, numeric] == code, np.nan, with_code[:, numeric])
        changed = int((model.raw_scores(blanked) != model.raw_scores(with_code)).any(axis=1).sum())
        if changed:
            yield (
                f"The rows hold {code}, which is scored as an amount: XGBoost did not save its `missing=` value. "
                f"If the model was fitted with missing={code}, the scores of {changed:,} of these rows are wrong, "
                f"and comparing with the file cannot show it. In that case pass --missing {code}."
            )

"""Making the user's marks for a missing value part of an imported model, as training does for its own trees."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tree2code.analysis.special_codes import likely_codes
from tree2code.errors import Tree2CodeError
from tree2code.ir import Feature, Floats, Model
from tree2code.tables.cells.number_notation import numeric_marks
from tree2code.tables.datasets.missing_marks import MissingMarks, any_between


def with_missing_marks(model: Model, encoded: Floats, user_marks: Sequence[str]) -> Model:
    """Return the model with the marks stored on its features, so that it reads later tables as it read `encoded`."""
    marks = MissingMarks(user_marks)
    columns = zip(model.features, encoded.T, strict=True)
    return replace(model, features=tuple(_add_marks(feature, values, marks) for feature, values in columns))


def _add_marks(feature: Feature, values: Floats, marks: MissingMarks) -> Feature:
    """Return the feature with the words as spellings of missing, and with its range of missing numbers widened."""
    texts = marks.user_marks if feature.kind == "category" else marks.user_words
    new_spellings = {text: None for text in texts if text not in feature.code_of_text}
    feature = replace(feature, spellings={**feature.spellings, **new_spellings})
    marked = numeric_marks(marks.user_marks)
    if feature.kind == "category" or not marked:
        return feature
    if feature.missing_between:
        marked += feature.missing_between
    low, high = min(marked), max(marked)
    if any_between(values[~np.isnan(feature.prepare(values))], marked):
        raise Tree2CodeError(
            f"Column {feature.name!r} holds real values between {low:g} and {high:g}, which would both mean missing. "
            "An input can have one range of missing numbers: leave one out of --missing."
        )
    return replace(feature, missing_between=(low, high))


def codes_that_may_mean_missing(model: Model, encoded: Floats) -> Iterator[str]:
    """Yield a notice for each customary code in the rows, such as -999, that would change scores if it were missing."""
    numeric = [index for index in model.used_features if model.features[index].kind == "number"]
    for code in sorted({code for index in numeric for code in likely_codes(encoded[:, index])}):
        with_code = encoded[(encoded[:, numeric] == code).any(axis=1)]
        blanked = with_code.copy()
        blanked[:, numeric] = np.where(with_code[:, numeric] == code, np.nan, with_code[:, numeric])
        n_changed = int((model.raw_scores(blanked) != model.raw_scores(with_code)).any(axis=1).sum())
        if n_changed:
            yield (
                f"The rows hold {code}, which is scored as an amount: XGBoost did not save its `missing=` value. "
                f"If the model was fitted with missing={code}, the scores of {n_changed:,} of these rows are wrong, "
                f"and comparing with the file cannot show it. In that case pass --missing {code}."
            )

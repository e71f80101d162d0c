"""Making the user's marks for a missing value part of an imported model, as training does for its own trees."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tree2code.analysis.special_codes import likely_codes
from tree2code.ir import Feature, Floats, Model
from tree2code.tables.datasets.missing_marks import MissingMarks, with_marked_values


def with_missing_marks(model: Model, user_marks: Sequence[str]) -> Model:
    """Return the model with the marks stored on its features, so that it reads later tables in the same way."""
    marks = MissingMarks(user_marks)
    return replace(model, features=tuple(_add_marks(feature, marks) for feature in model.features))


def _add_marks(feature: Feature, marks: MissingMarks) -> Feature:
    """Return the feature with the words as spellings of missing, and the numbers among its missing values."""
    texts = marks.user_marks if feature.kind == "category" else marks.user_words
    new_spellings = {text: None for text in texts if text not in feature.code_of_text}
    feature = replace(feature, spellings={**feature.spellings, **new_spellings})
    return with_marked_values(feature, marks.user_marks)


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

"""Rows in the form and the types in which a source model takes them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tree2code.analysis.user_values import user_values
from tree2code.importers.hints import Hints
from tree2code.importers.imported import Feed, Imported
from tree2code.importers.installed import library
from tree2code.ir import Feature, Floats, Ints, Model
from tree2code.ir.values import category_text
from tree2code.tables.column_names import find_inputs
from tree2code.tables.frames import as_matrix, frame_names, is_sparse


def hints_for(model: Model, real_rows: Any) -> Hints:
    """The source is asked in the types of the user's rows, or else in those that the model was converted for."""
    converted_with = Hints.of_model(model)
    if real_rows is None:
        return converted_with
    given = Hints.of(real_rows)
    dtypes = given.dtypes_of([feature.name for feature in model.features], model.named)
    return replace(converted_with, dtypes=dtypes, categories={**converted_with.categories, **given.categories})


class SourceTables:
    def __init__(self, model: Model, own: Imported, order: Sequence[int], library: str, is_booster: bool) -> None:
        """`own` is the source, converted afresh. `order` has the position in `model` of each of its inputs."""
        self._model, self._own, self._order = model, own, list(order)
        self._library, self._is_booster = library, is_booster
        self._float32 = set(own.model.converted_for.float32)
        self._sparse = own.model.converted_for.sparse

    def real(self, table: Any, numbers: Ints) -> Any:
        """Some of the user's rows, as they were given. None if the source cannot know what they mean."""
        if table is None:
            return None
        if is_sparse(table):
            return table.tocsr()[numbers][:, self._order]
        if (names := frame_names(table)) is None:
            matrix = as_matrix(table)
            has_texts = any(feature.kind == "category" and feature.categories for feature in self._model.features)
            is_encoded = has_texts and matrix.dtype.kind in "biuf"
            return None if is_encoded else matrix[numbers][:, self._order]
        positions = find_inputs([feature.name for feature in self._model.features], names, self._model.named)
        columns = [positions[at] for at in self._order]
        if isinstance(table, dict):
            table = library("pandas").DataFrame(table)
        if hasattr(table, "iloc"):
            return table.iloc[numbers, columns]
        return table.select(columns).take(numbers) if hasattr(table, "column_names") else table[numbers, columns]

    def derived(self, rows: Floats) -> Any:
        """Encoded rows, rebuilt."""
        own = self._own
        if self._sparse:
            return self._as_sparse(rows)
        if not own.feeds and not self._float32 and (not own.model.named or self._is_booster):
            return np.ascontiguousarray(rows[:, self._order])
        names = [feature.name if own.model.named else place for place, feature in enumerate(own.model.features)]
        frame = library("pandas").DataFrame({name: self._column(place, rows) for place, name in enumerate(names)})
        return frame if own.model.named or self._float32 or self._library != "sklearn" else frame.to_numpy()

    def _as_sparse(self, rows: Floats) -> Any:
        """With its zeros left out, unless that would make them missing."""
        values = rows[:, self._order].astype(np.float32 if self._float32 else np.float64)
        keeps_zeros = np.array([feature.absent_is_missing for feature in self._own.model.features])
        stored = np.nonzero((values != 0) | keeps_zeros)
        return library("scipy.sparse").csr_matrix((values[stored], stored), shape=values.shape)

    def _column(self, place: int, rows: Floats) -> Any:
        feature, encoded = self._model.features[self._order[place]], rows[:, self._order[place]]
        if place in self._float32:
            with np.errstate(over="ignore"):
                return encoded.astype(np.float32)
        if not (feed := self._own.feeds.get(place)):
            return encoded
        pandas = library("pandas")
        values = pandas.Series(_originals(feature, encoded, feed), dtype=object)
        if feed.as_pandas_category:
            levels = list(dict.fromkeys([*feed.originals, *values.dropna()]))
            return pandas.Series(pandas.Categorical(values.tolist(), levels))
        return values.astype(np.float64) if feature.kind == "code" and feed.missing is not None else values


def _originals(feature: Feature, encoded: Floats, feed: Feed) -> list[Any]:
    """The values as the source holds them. Other spellings are ours, so it gets the categories themselves."""
    original_of = {}
    for value in feed.originals:
        original_of[float(value) if feature.kind == "code" else feature.code_of_text.get(category_text(value))] = value
    cells = zip(encoded.tolist(), user_values(feature, encoded).tolist(), strict=True)
    unseen_number = feed.originals and not isinstance(feed.originals[0], str) and feature.kind == "category"
    return [
        feed.missing if code != code else original_of.get(code, 2 if unseen_number else value) for code, value in cells
    ]

"""Building tables in the form and the types in which a source model takes them.

Our probe rows are float64 codes. A pipeline that was fitted on a frame wants its own column names, its own category
values, perhaps as pandas categories, and float32 where it had float32.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import isnan
from typing import Any

import numpy as np

from tree2code.analysis.user_values import user_values
from tree2code.importers.hints import Hints
from tree2code.importers.imported import Imported, SourceCategories
from tree2code.importers.installed import library
from tree2code.ir import Feature, Floats, Ints, Model
from tree2code.ir.values import category_text
from tree2code.tables.column_names import find_inputs
from tree2code.tables.frames import as_matrix, frame_names, is_sparse

_NOT_A_BOOLEAN = 2  # stands for an unseen category among False and True


def hints_for(model: Model, real_rows: Any) -> Hints:
    """Return the hints for importing a model's source again: the model's own, with the types of the user's rows."""
    model_hints = Hints.from_model(model)
    if real_rows is None:
        return model_hints
    row_hints = Hints.from_rows(real_rows)
    dtypes = row_hints.dtypes_of([feature.name for feature in model.features], model.named)
    return replace(model_hints, dtypes=dtypes, categories={**model_hints.categories, **row_hints.categories})


class SourceTables:
    """A builder of tables for one source.

    `imported` is a fresh import of that source, and `order` has the index in `model` of each of its features.
    """

    def __init__(
        self, model: Model, imported: Imported, order: Sequence[int], library_name: str, is_booster: bool
    ) -> None:
        self._model = model
        self._imported = imported
        self._order = list(order)
        self._library_name = library_name
        self._is_booster = is_booster
        self._float32_positions = set(imported.model.converted_for.float32)

    def from_real(self, table: Any, row_positions: Ints) -> Any:
        """Return some of the user's rows as they were given, with the source's columns in its order.

        Return None if there is no table, or if it holds our codes for categories, which the source does not know.
        """
        if table is None:
            return None
        if is_sparse(table):
            return table.tocsr()[row_positions][:, self._order]
        names = frame_names(table)
        if names is None:
            matrix = as_matrix(table)
            has_texts = any(feature.kind == "category" and feature.categories for feature in self._model.features)
            if has_texts and matrix.dtype.kind in "biuf":
                return None
            return matrix[row_positions][:, self._order]

        positions = find_inputs([feature.name for feature in self._model.features], names, self._model.named)
        columns = [positions[index] for index in self._order]
        if isinstance(table, dict):
            table = library("pandas").DataFrame(table)
        if hasattr(table, "iloc"):  # pandas
            return table.iloc[row_positions, columns]
        if hasattr(table, "column_names"):  # Arrow
            return table.select(columns).take(row_positions)
        return table[row_positions, columns]  # polars

    def from_encoded(self, rows: Floats) -> Any:
        """Return encoded rows as the source takes them: as a sparse matrix, an array or a pandas frame."""
        source_model = self._imported.model
        if source_model.converted_for.sparse:
            return self._as_sparse(rows)
        is_all_float64 = not self._imported.source_categories and not self._float32_positions
        if is_all_float64 and (self._is_booster or not source_model.named):
            return np.ascontiguousarray(rows[:, self._order])
        columns = {
            feature.name if source_model.named else position: self._column(position, rows)
            for position, feature in enumerate(source_model.features)
        }
        frame = library("pandas").DataFrame(columns)
        was_fitted_on_array = self._library_name == "sklearn" and not source_model.named
        # An array has a single type, so it could not keep some columns in float32.
        return frame.to_numpy() if was_fitted_on_array and not self._float32_positions else frame

    def _as_sparse(self, rows: Floats) -> Any:
        """Return a sparse matrix that leaves its zeros out, apart from those that would then be missing."""
        values = rows[:, self._order].astype(np.float32 if self._float32_positions else np.float64)
        keeps_zeros = np.array([feature.absent_is_missing for feature in self._imported.model.features])
        stored = np.nonzero((values != 0) | keeps_zeros)
        return library("scipy.sparse").csr_matrix((values[stored], stored), shape=values.shape)

    def _column(self, position: int, rows: Floats) -> Any:
        """Return the source's column at this position."""
        feature = self._model.features[self._order[position]]
        encoded = rows[:, self._order[position]]
        if position in self._float32_positions:
            with np.errstate(over="ignore"):
                return encoded.astype(np.float32)
        if feature.kind == "date":  # only our own estimators take dates
            return user_values(feature, encoded)
        categories = self._imported.source_categories.get(position)
        if categories is None:
            return encoded
        pandas = library("pandas")
        values = pandas.Series(_source_values(feature, encoded, categories), dtype=object)
        if categories.as_pandas_category:
            known_then_unseen = list(dict.fromkeys([*categories.originals, *values.dropna()]))
            return pandas.Series(pandas.Categorical(values.tolist(), known_then_unseen))
        if feature.kind == "code" and categories.missing is not None:  # a column of floats could not hold None
            return values.astype(np.float64)
        return values


def _source_values(feature: Feature, encoded: Floats, categories: SourceCategories) -> list[Any]:
    """Return encoded categories as the source holds them. It knows none of our other spellings."""
    original_of_code = {}
    for original in categories.originals:
        code = float(original) if feature.kind == "code" else feature.code_of_text.get(category_text(original))
        original_of_code[code] = original
    are_booleans = feature.kind == "category" and categories.originals and not isinstance(categories.originals[0], str)

    values = []
    for code, user_value in zip(encoded.tolist(), user_values(feature, encoded).tolist(), strict=True):
        if isnan(code):
            values.append(categories.missing)
        else:
            unseen = _NOT_A_BOOLEAN if are_booleans else user_value
            values.append(original_of_code.get(code, unseen))
    return values

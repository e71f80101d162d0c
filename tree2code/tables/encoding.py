"""Encoding a user's frame or array as the float64 matrix that a model scores.

    LOAN    JOB        OPENED
    1100    "Sales"    "2024-03-31"    ->    [1100.0, 4.0, 19813.0]
    None    "Pilot"    None            ->    [nan, -1.0, nan]

The model's features say what type each column has. Nothing is guessed from the cells.
"""

from collections.abc import Sequence
from functools import cached_property
from math import isnan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.errors import Tree2CodeError
from tree2code.ir.arrays import Floats
from tree2code.ir.features import Feature
from tree2code.ir.tree import Tree
from tree2code.tables.cells.column_reader import ColumnReader
from tree2code.tables.cells.float32 import FastWidener, widen
from tree2code.tables.column_names import find_inputs
from tree2code.tables.frames import PlainColumn, as_matrix, check_same_length, column_at, frame_names, is_sparse


class Encoder:
    """An encoder of rows for one model.

    `trees` are all the trees that will score the rows. `named` is False if the features' names are made up.
    """

    def __init__(self, features: Sequence[Feature], trees: Sequence[Tree], named: bool) -> None:
        self._features = features
        self._trees = trees
        self._named = named

    def encode(self, table: Any) -> Floats:
        """Return a frame or an array as the float64 matrix that the model scores."""
        return encode(self._features, table, self._named)

    def encode_to_score(self, table: Any) -> Floats:
        """Return rows that score as those of `encode` do. It is quicker on an array of 32-bit floats."""
        is_float32_matrix = (
            type(table) is np.ndarray and table.dtype == np.float32 and table.shape[1:] == (len(self._features),)
        )
        if is_float32_matrix and self._fast_widener:
            return self._fast_widener(table)
        return self.encode(table)

    @cached_property
    def _fast_widener(self) -> FastWidener | None:
        if any(feature.float32_as_written for feature in self._features) and takes_encoded_arrays(self._features):
            return FastWidener(self._features, self._trees)
        return None


def encode(features: Sequence[Feature], table: Any, named: bool = True) -> Floats:
    """Return a table as a float64 matrix with a column for each feature.

    A frame's columns are found by name, and an array's by position. An array of numbers counts as already encoded,
    as it does for generated C. `named` is False if the features' names are made up.
    """
    names = frame_names(table)
    if names is not None:
        return _encode_columns(features, table, find_inputs([feature.name for feature in features], names, named))

    matrix = table if is_sparse(table) else as_matrix(table)
    if matrix.shape[1] != len(features):
        raise Tree2CodeError(
            f"The model takes {len(features)} inputs, and the rows have {matrix.shape[1]}. "
            "Pass them in the model's order, or pass a frame."
        )
    if is_sparse(matrix):
        matrix = _to_dense(features, matrix)
    if matrix.dtype.kind in "biuf" and takes_encoded_arrays(features):
        return widen(features, matrix)
    return _encode_columns(features, matrix, range(len(features)))


def encode_column(feature: Feature, column: PlainColumn) -> Floats:
    """Return the encoded values of one column of a frame."""
    return ColumnReader(feature).read(column)


def takes_encoded_arrays(features: Sequence[Feature]) -> bool:
    """Return whether an array of numbers can be taken as already encoded.

    It cannot if some category is itself a whole number, other than its own code. With the categories "1", "2" and
    "3", a 2 could be the category "2" or the code of "3". Such a model reads it as the category.
    """
    for feature in features:
        for text, code in feature.code_of_text.items():
            if text.isdecimal() and not isnan(code) and float(text) != code:
                return False
    return True


def _encode_columns(features: Sequence[Feature], table: Any, positions: Sequence[int]) -> Floats:
    columns = [
        encode_column(feature, column_at(table, position))
        for feature, position in zip(features, positions, strict=True)
    ]
    check_same_length(columns)
    return np.array(columns).T


def _to_dense(features: Sequence[Feature], sparse: Any) -> NDArray[Any]:
    """Return a sparse matrix as an array. An absent entry becomes 0, or NaN for a feature that says so."""
    entries = sparse.tocoo(copy=True)
    entries.sum_duplicates()
    dense = np.empty(entries.shape, np.float32 if entries.dtype == np.float32 else np.float64)
    dense[:] = [np.nan if feature.absent_is_missing else 0.0 for feature in features]
    dense[entries.row, entries.col] = entries.data
    return dense

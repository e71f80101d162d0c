"""A user's rows as the float64 matrix that a model scores. The features decide; nothing is guessed."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.errors import Tree2CodeError
from tree2code.ir.arrays import Floats
from tree2code.ir.features import Feature
from tree2code.ir.tree import Tree
from tree2code.tables.cells.column_reader import ColumnReader
from tree2code.tables.cells.float32 import QuickWidening, widened
from tree2code.tables.frames import Column, as_matrix, column_at, find_inputs, frame_names, is_sparse


class Encoder:
    """Encodes rows for one model. `trees` are all that will score them, and `named` is as in Model."""

    def __init__(self, features: Sequence[Feature], trees: Sequence[Tree], named: bool) -> None:
        self._features, self._trees, self._named = features, trees, named

    def encode(self, table: Any) -> Floats:
        """Return a frame or an array as the float64 matrix that the model scores."""
        return encode(self._features, table, self._named)

    def encode_to_score(self, table: Any) -> Floats:
        """Return rows that score as those of `encode` do. It is quicker on an array of 32-bit floats."""
        is_float32_matrix = (
            type(table) is np.ndarray and table.dtype == np.float32 and table.shape[1:] == (len(self._features),)
        )
        if is_float32_matrix and self._quick_widening:
            return self._quick_widening(table)
        return self.encode(table)

    @cached_property
    def _quick_widening(self) -> QuickWidening | None:
        if any(feature.float32_as_written for feature in self._features) and takes_encoded_arrays(self._features):
            return QuickWidening(self._features, self._trees)
        return None


def encode(features: Sequence[Feature], table: Any, named: bool = True) -> Floats:
    names = frame_names(table)
    if names is not None:
        positions = find_inputs([feature.name for feature in features], names, named)
    else:
        table = table if is_sparse(table) else as_matrix(table)
        if table.shape[1] != len(features):
            raise Tree2CodeError(
                f"The model takes {len(features)} inputs, and the rows have {table.shape[1]}. "
                "Pass them in the model's order, or pass a frame."
            )
        table = _dense(features, table) if is_sparse(table) else table
        if table.dtype.kind in "biuf" and takes_encoded_arrays(features):
            return widened(features, table)  # already encoded, as for generated C
        positions = list(range(len(features)))
    columns = [encode_column(f, column_at(table, at)) for f, at in zip(features, positions, strict=True)]
    if len({len(column) for column in columns}) > 1:
        raise Tree2CodeError("The columns have different lengths. Give each a value per row.")
    return np.array(columns).T


def encode_column(feature: Feature, column: Column) -> Floats:
    return ColumnReader(feature).read(column)


def _dense(features: Sequence[Feature], sparse: Any) -> NDArray[Any]:
    """A sparse matrix with each absent entry as 0, or as NaN where the input says so."""
    entries = sparse.tocoo(copy=True)
    entries.sum_duplicates()
    dense = np.empty(entries.shape, np.float32 if entries.dtype == np.float32 else np.float64)
    dense[:] = [np.nan if feature.absent_is_missing else 0.0 for feature in features]
    dense[entries.row, entries.col] = entries.data
    return dense


def takes_encoded_arrays(features: Sequence[Feature]) -> bool:
    """False if 2 in a numeric array could be the category "2" as well as the third category.

    Then it is taken as the text, and not as a code.
    """
    texts = (pair for feature in features for pair in feature.code_of_text.items())
    return not any(code == code and text.isdecimal() and float(text) != code for text, code in texts)

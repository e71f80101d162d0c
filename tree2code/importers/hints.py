"""Facts about a model's input that the fitted model does not record, and that the user's own rows can tell.

They are the columns' real names, which columns are float32, the pandas categories, and whether the rows are sparse.
Each can change an exact translation. For one, a scaler computes in float32 on a column of that type, which moves
values across thresholds.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs

from tree2code.ir import Model
from tree2code.tables.column_names import find_inputs, loose_name
from tree2code.tables.files.parquet import parquet_dtypes
from tree2code.tables.frames import as_matrix, frame_names, is_sparse

DType = np.dtype[Any] | None  # None where it is not known
FLOAT32 = np.dtype(np.float32)
FLOAT64 = np.dtype(np.float64)
CategoriesByName = Mapping[str, Sequence[Any]]  # for each column, in the order of their pandas codes


@dataclass(frozen=True)
class Hints:
    """What is known about the rows that a model takes."""

    names: Sequence[str] | None = None  # of the table's columns
    dtypes: Sequence[DType] | None = None  # of the same columns
    categories: CategoriesByName = field(default_factory=dict)
    sparse: bool = False  # the rows are a sparse matrix
    drops_zeros: bool = False  # a pipeline made that matrix, and left every zero out of it

    @classmethod
    def from_rows(cls, rows: Any, categories: CategoriesByName | None = None) -> "Hints":
        """Return the hints in a frame, an array, a sparse matrix or None. `categories` overrule those of a frame."""
        categories = dict(categories or {})
        if rows is None:
            return cls(categories=categories)
        names = frame_names(rows)
        if names is None:
            matrix = rows if is_sparse(rows) else as_matrix(rows)
            return cls(dtypes=[matrix.dtype] * matrix.shape[1], categories=categories, sparse=is_sparse(rows))

        column_types: list[Any] = [None] * len(names)
        if isinstance(rows, dict):
            column_types = [getattr(column, "dtype", None) for column in rows.values()]
        elif hasattr(rows, "iloc"):  # pandas
            column_types = list(rows.dtypes)
        pandas_categories = {
            name: dtype.categories.tolist()
            for name, dtype in zip(names, column_types, strict=True)
            if hasattr(dtype, "ordered")
        }
        # scikit-learn widens all but NumPy's own types: those of polars and Arrow, and pandas' nullable ones.
        dtypes = [dtype if isinstance(dtype, np.dtype) else FLOAT64 for dtype in column_types]
        return cls(names, dtypes, pandas_categories | categories)

    @classmethod
    def from_file(cls, path: str | None, categories: CategoriesByName | None = None) -> "Hints":
        """Return the hints in a table's file. Of the formats that we read, only Parquet has types of numbers."""
        dtypes = parquet_dtypes(Path(path)) if path is not None and Path(path).is_file() else None
        if dtypes is None:  # another format, or damage that the table's reader will report
            return cls.from_rows(None, categories)
        return cls(list(dtypes), list(dtypes.values()), dict(categories or {}))

    @classmethod
    def from_model(cls, model: Model) -> "Hints":
        """Return the hints that a model was converted with, as far as it shows them."""
        float32_features = model.converted_for.float32
        return cls(
            names=[feature.name for feature in model.features],
            dtypes=[FLOAT32 if index in float32_features else FLOAT64 for index in range(len(model.features))],
            categories={feature.name: feature.categories for feature in model.features if feature.is_categorical},
            sparse=model.converted_for.sparse,
        )

    def without(self, columns: Collection[str]) -> "Hints":
        """Return the hints without some of the table's columns, such as its target."""
        if self.names is None or self.dtypes is None:
            return self
        left_out = set(map(loose_name, columns))
        kept = [position for position, name in enumerate(self.names) if loose_name(name) not in left_out]
        names = [self.names[position] for position in kept]
        return replace(self, names=names, dtypes=[self.dtypes[position] for position in kept])

    def dtypes_of(self, inputs: Sequence[str], named: bool) -> Sequence[DType]:
        """Return the type of each of a model's inputs. `named` is False if their names are made up."""
        if self.dtypes is not None and self.names is not None:
            return [self.dtypes[position] for position in find_inputs(inputs, self.names, named)]
        if self.dtypes is not None and len(self.dtypes) == len(inputs):
            return self.dtypes
        return [None] * len(inputs)


NO_HINTS = Hints()


def with_table_names(model: Model, columns: Sequence[str]) -> Model:
    """Return the model with its inputs named as a table's columns are. LightGBM, for one, turns spaces into `_`."""
    old_names = [feature.name for feature in model.features]
    positions = find_inputs(old_names, columns, model.named)
    new_name_of = {name: columns[position] for name, position in zip(old_names, positions, strict=True)}
    provenance = model.provenance
    if provenance.importances:
        importances = {new_name_of[name]: share for name, share in provenance.importances.items()}
        provenance = structs.replace(provenance, importances=importances)
    features = tuple(replace(feature, name=new_name_of[feature.name]) for feature in model.features)
    return replace(model, features=features, named=True, provenance=provenance)

"""What a fitted model does not record about its rows, and the user's own rows can tell."""

import glob
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import structs

from tree2code.ir import Model
from tree2code.tables.column_names import find_inputs
from tree2code.tables.frames import as_matrix, frame_names, is_sparse

DType = np.dtype[Any] | None  # None where it is not known
FLOAT32, FLOAT64 = np.dtype(np.float32), np.dtype(np.float64)
Categories = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Hints:
    names: Sequence[str] | None = None  # of the table's columns
    dtypes: Sequence[DType] | None = None  # of the same columns
    categories: Categories = field(default_factory=dict)  # by column name, in the order of their pandas codes
    sparse: bool = False  # the rows are a sparse matrix
    drops_zeros: bool = False  # a pipeline made that matrix, and left every zero out of it

    @classmethod
    def of(cls, rows: Any, categories: Categories | None = None) -> "Hints":
        """From a frame, an array or a sparse matrix. `categories` overrule those of a pandas frame."""
        given = dict(categories or {})
        if rows is None:
            return cls(categories=given)
        if (names := frame_names(rows)) is None:
            sparse = is_sparse(rows)
            matrix = rows if sparse else as_matrix(rows)
            return cls(None, [matrix.dtype] * matrix.shape[1], given, sparse)
        types: list[Any] = [None] * len(names)
        if isinstance(rows, dict):
            types = [getattr(column, "dtype", None) for column in rows.values()]
        elif hasattr(rows, "iloc"):
            types = list(rows.dtypes)
        declared = {
            name: own.categories.tolist() for name, own in zip(names, types, strict=True) if hasattr(own, "ordered")
        }
        # scikit-learn widens all but NumPy's own types: those of polars and Arrow, and pandas' nullable ones.
        return cls(names, [own if isinstance(own, np.dtype) else FLOAT64 for own in types], declared | given)

    @classmethod
    def of_file(cls, path: str | None, categories: Categories | None = None) -> "Hints":
        """From a table's file. Of the formats that we read, only Parquet has types of numbers."""
        if path is None or not Path(path).is_file():
            return cls.of(None, categories)
        import duckdb

        try:
            with duckdb.connect() as connection:
                columns = connection.read_parquet(glob.escape(str(Path(path).resolve()))).limit(0).fetchnumpy()
        except duckdb.Error:  # another format, or damage that the table's reader will report
            return cls.of(None, categories)
        return cls(list(columns), [column.dtype for column in columns.values()], dict(categories or {}))

    @classmethod
    def of_model(cls, model: Model) -> "Hints":
        """The hints that a model was converted with, as far as it shows them."""
        narrow = model.converted_for.float32
        return cls(
            [feature.name for feature in model.features],
            [FLOAT32 if at in narrow else FLOAT64 for at in range(len(model.features))],
            {feature.name: feature.categories for feature in model.features if feature.is_categorical},
            model.converted_for.sparse,
        )

    def dtypes_of(self, inputs: Sequence[str], named: bool) -> Sequence[DType]:
        """The type of each of a model's inputs."""
        if self.dtypes is not None and self.names is not None:
            return [self.dtypes[at] for at in find_inputs(inputs, self.names, named)]
        if self.dtypes is not None and len(self.dtypes) == len(inputs):
            return self.dtypes
        return [None] * len(inputs)


NO_HINTS = Hints()


def with_table_names(model: Model, columns: Sequence[str]) -> Model:
    """The model with its inputs named as a table's columns are. LightGBM, for one, turns spaces into `_`."""
    own = [feature.name for feature in model.features]
    new = dict(zip(own, (columns[at] for at in find_inputs(own, columns, model.named)), strict=True))
    provenance = model.provenance
    if provenance.importances:
        importances = {new[name]: share for name, share in provenance.importances.items()}
        provenance = structs.replace(provenance, importances=importances)
    features = tuple(replace(feature, name=new[feature.name]) for feature in model.features)
    return replace(model, features=features, named=True, provenance=provenance)

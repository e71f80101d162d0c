"""The columns that an estimator sees, each as a function of one raw input."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tree2code.importers.hints import FLOAT32, FLOAT64, DType
from tree2code.ir import Floats

Step = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class Continuous:
    """The input after steps that never reverse the order of two values."""

    input: int
    steps: tuple[Step, ...] = ()
    missing: Any = np.nan  # what a missing value has become: NaN, a number, or an imputer's text
    sentinel: Any = None  # a raw value that an imputer takes for missing
    dtype: DType = None  # in which the source holds the column

    def __call__(self, values: Floats) -> Floats:
        for step in self.steps:
            values = step(values)
        return values

    def then(self, step: Step) -> "Continuous":
        return replace(self, steps=(*self.steps, step), missing=step(np.array([self.missing], np.float64))[0])


@dataclass(frozen=True, eq=False)
class DerivedCategories:
    """The input's categories, as the source holds them."""

    originals: Sequence[Any]
    missing: Any = np.nan  # how the source saw missing values in fitting
    as_pandas_category: bool = False


@dataclass(frozen=True, eq=False)
class Finite:
    """One of a few values: by the input's category, or by which thresholds it is above."""

    input: int
    by: DerivedCategories | Floats
    outputs: Floats  # for each category and then unseen, or for each interval; and last, for missing
    sentinel: Any = None
    dtype: DType = FLOAT64

    def then(self, step: Step) -> "Finite":
        return replace(self, outputs=step(self.outputs))


Derived = Continuous | Finite


def category_codes(input: int, originals: Sequence[Any], as_pandas_category: bool) -> Finite:
    """A category's position, as boosting libraries code it. An unseen one is missing."""
    outputs = np.append(np.arange(len(originals), dtype=np.float64), [np.nan, np.nan])
    return Finite(input, DerivedCategories(originals, as_pandas_category=as_pandas_category), outputs)


class DerivedTable(NamedTuple):
    """The columns between two steps of a pipeline."""

    columns: Sequence[Derived]
    sparse: bool = False
    keeps_absent: bool = True  # an entry that a sparse input leaves out is still left out, and no other is
    narrowed: frozenset[int] = frozenset()  # the inputs that a scaler computes on in float32
    undecided: frozenset[int] = frozenset()  # those for which it does not say, and float64 is presumed

    def array_dtype(self) -> DType:
        """The type that the columns have once they are one array."""
        known = [column.dtype for column in self.columns if column.dtype is not None]
        if any(dtype.kind not in "biuf" or np.result_type(dtype, FLOAT32) != FLOAT32 for dtype in known):
            return FLOAT64
        if len(known) < len(self.columns):
            return None
        return FLOAT32 if FLOAT32 in known else FLOAT64

    def working_dtype(self, fitted_on: DType) -> DType:
        """Float32 or float64: the type in which a step computes. Where the rows' is not known, the one of its fit."""
        dtype = fitted_on if self.array_dtype() is None else self.array_dtype()
        return dtype if dtype is None or dtype == FLOAT32 else FLOAT64

    def as_array(self, dtype: DType) -> "DerivedTable":
        return self._replace(columns=[replace(column, dtype=dtype) for column in self.columns])

"""The columns that an estimator sees, each described as a function of one raw input.

There are two kinds. A ContinuousColumn is the input after steps that keep its order, such as scalers. A DiscreteColumn
takes one of a few values, which a table lists. One-hot encoding a job that is Office or Sales gives two of them:

    job           Office   Sales   unseen   missing
    job_Office    1        0       0        0
    job_Sales     0        1       0        0
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tree2code.importers.hints import FLOAT32, FLOAT64, DType
from tree2code.importers.imported import SourceCategories
from tree2code.ir import Floats

ColumnFunction = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class ContinuousColumn:
    """A raw input after steps that never reverse the order of two values. Calling it applies those steps."""

    input_index: int
    steps: tuple[ColumnFunction, ...] = ()
    missing: Any = np.nan  # what a missing value has become: NaN, a number, or an imputer's text
    sentinel: Any = None  # a raw value that an imputer takes for missing, such as -999
    dtype: DType = None  # in which the source holds the column

    def __call__(self, values: Floats) -> Floats:
        for step in self.steps:
            values = step(values)
        return values

    def then(self, step: ColumnFunction) -> "ContinuousColumn":
        """Return the column after one more step."""
        return replace(self, steps=(*self.steps, step), missing=step(np.array([self.missing], np.float64))[0])


@dataclass(frozen=True, eq=False)
class DiscreteColumn:
    """A column that takes one of a few values, by the raw input's category or by the interval in which it lies."""

    input_index: int
    cases: SourceCategories | Floats  # the input's categories, or the upper bounds of all intervals but the last
    outputs: Floats  # the value for each category and then for unseen, or for each interval; and last, for missing
    sentinel: Any = None  # a raw value that an imputer takes for missing
    dtype: DType = FLOAT64  # in which the source holds the column

    def then(self, step: ColumnFunction) -> "DiscreteColumn":
        """Return the column after one more step."""
        return replace(self, outputs=step(self.outputs))


DerivedColumn = ContinuousColumn | DiscreteColumn


def category_codes(input_index: int, categories: Sequence[Any], *, as_pandas_category: bool) -> DiscreteColumn:
    """Return the column that holds a category's position, as boosting libraries code it. An unseen one is missing."""
    outputs = np.append(np.arange(len(categories), dtype=np.float64), [np.nan, np.nan])
    return DiscreteColumn(input_index, SourceCategories(categories, as_pandas_category=as_pandas_category), outputs)


class DerivedTable(NamedTuple):
    """The columns between two steps of a pipeline."""

    columns: Sequence[DerivedColumn]
    sparse: bool = False
    keeps_absent: bool = True  # an entry that a sparse input leaves out is still left out, and no other is
    float32_inputs: frozenset[int] = frozenset()  # the raw inputs that a scaler computes on in float32
    undecided_inputs: frozenset[int] = frozenset()  # those for which nothing shows the type, so float64 is presumed

    def array_dtype(self) -> DType:
        """Return the type of float that the columns have once they are one array, or None if that is not known."""
        known = [column.dtype for column in self.columns if column.dtype is not None]
        if any(dtype.kind not in "biuf" or np.result_type(dtype, FLOAT32) != FLOAT32 for dtype in known):
            return FLOAT64  # one column that does not fit float32 widens them all
        if len(known) < len(self.columns):
            return None
        return FLOAT32 if FLOAT32 in known else FLOAT64

    def working_dtype(self, fitted_dtype: DType) -> DType:
        """Return the type of float in which a step computes: that of the columns, or else the one it was fitted on."""
        dtype = self.array_dtype()
        if dtype is None:
            dtype = fitted_dtype
        return dtype if dtype is None or dtype == FLOAT32 else FLOAT64

    def as_array(self, dtype: DType) -> "DerivedTable":
        """Return the table with all its columns in one type."""
        return self._replace(columns=[replace(column, dtype=dtype) for column in self.columns])

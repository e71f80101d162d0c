"""What scikit-learn's scalers compute, operation by operation and in the same type of float."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tree2code.importers.hints import FLOAT32, DType
from tree2code.importers.installed import installed_version, release
from tree2code.importers.pipelines.derived import Continuous, DerivedTable
from tree2code.ir import Floats


def _scaled(table: DerivedTable, fitted_dtype: DType, scale: Callable[[Floats, slice], None]) -> DerivedTable:
    """`scale` works in place on the values of one column, as the scalers do. It rounds to their type at each step.

    `fitted_dtype` is the type that the scaler was fitted on, if it shows that.
    """
    dtype = table.working_dtype(fitted_dtype)
    inputs = {column.input for column in table.columns if isinstance(column, Continuous)}
    if dtype is None:
        table = table._replace(undecided=table.undecided | inputs)
    elif dtype == FLOAT32:
        table = table._replace(narrowed=table.narrowed | inputs)

    def step(values: Floats, at: int) -> Floats:
        with np.errstate(over="ignore"):
            scaled = np.array(values, dtype)
            scale(scaled, slice(at, at + 1))  # a slice, since NumPy 1 and 2 promote a scalar differently
        return scaled.astype(np.float64)

    columns = [column.then(partial(step, at=at)) for at, column in enumerate(table.columns)]
    return table._replace(columns=columns).as_array(dtype)


def _shift_and_divide(
    table: DerivedTable, fitted_dtype: DType, centres: Any, scales: Any, clip: bool = False
) -> DerivedTable:
    def scale(values: Floats, at: slice) -> None:
        if centres is not None:
            values -= centres[at]
        if scales is not None and table.sparse:
            values *= 1 / scales[at]
        elif scales is not None:
            values /= scales[at]
        if clip:
            np.clip(values, -1, 1, out=values)

    return _scaled(table, fitted_dtype, scale)


def _standard(fitted: Any, table: DerivedTable) -> DerivedTable:
    centres, scales = fitted.mean_ if fitted.with_mean else None, fitted.scale_
    # Since 1.8 it narrows its own parameters to the type of a dense input.
    if table.array_dtype() == FLOAT32 and not table.sparse and release(installed_version("sklearn")) >= (1, 8):
        centres, scales = (None if each is None else each.astype(np.float32) for each in (centres, scales))
    return _shift_and_divide(table, None, centres, scales)


def _robust(fitted: Any, table: DerivedTable) -> DerivedTable:
    return _shift_and_divide(table, getattr(fitted.center_, "dtype", None), fitted.center_, fitted.scale_)


def _max_abs(fitted: Any, table: DerivedTable) -> DerivedTable:
    return _shift_and_divide(table, fitted.scale_.dtype, None, fitted.scale_, getattr(fitted, "clip", False))


def _min_max(fitted: Any, table: DerivedTable) -> DerivedTable:
    def scale(values: Floats, at: slice) -> None:
        values *= fitted.scale_[at]
        values += fitted.min_[at]
        if fitted.clip:
            np.clip(values, *fitted.feature_range, out=values)

    return _scaled(table._replace(keeps_absent=False), fitted.scale_.dtype, scale)


SCALERS: dict[str, Callable[[Any, DerivedTable], DerivedTable]] = {
    "StandardScaler": _standard,
    "RobustScaler": _robust,
    "MaxAbsScaler": _max_abs,
    "MinMaxScaler": _min_max,
}

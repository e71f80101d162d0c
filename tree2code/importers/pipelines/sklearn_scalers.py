"""Reproducing scikit-learn's scalers, operation by operation and in the same type of float.

`(x - mean) / scale` and `(x - mean) * (1 / scale)` differ in the last bit, which can put a value on the other side of
a threshold. So each function here does exactly what the scaler's `transform` does.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tree2code.importers.hints import FLOAT32, DType
from tree2code.importers.installed import installed_version, release
from tree2code.importers.pipelines.derived import ContinuousColumn, DerivedTable
from tree2code.ir import Floats


def _apply_scaling(table: DerivedTable, fitted_dtype: DType, scale: Callable[[Floats, slice], None]) -> DerivedTable:
    """Return the table with each column scaled. `fitted_dtype` is the type that the scaler was fitted on, if known.

    `scale` takes the values of one column, and the slice of the scaler's parameters for it. It works in place, as
    the scalers do, and so rounds to the values' type after each operation.
    """
    dtype = table.working_dtype(fitted_dtype)
    inputs = {column.input_index for column in table.columns if isinstance(column, ContinuousColumn)}
    if dtype is None:
        table = table._replace(undecided_inputs=table.undecided_inputs | inputs)
    elif dtype == FLOAT32:
        table = table._replace(float32_inputs=table.float32_inputs | inputs)

    def scale_column(values: Floats, index: int) -> Floats:
        with np.errstate(over="ignore"):
            scaled = np.array(values, dtype)
            scale(scaled, slice(index, index + 1))  # a slice, since NumPy 1 and 2 promote a scalar differently
        return scaled.astype(np.float64)

    columns = [column.then(partial(scale_column, index=index)) for index, column in enumerate(table.columns)]
    return table._replace(columns=columns).as_array(dtype)


def _shift_and_divide(
    table: DerivedTable, fitted_dtype: DType, centres: Any, scales: Any, clip: bool = False
) -> DerivedTable:
    """Return the table after `(x - centre) / scale`. Either array of parameters may be None."""

    def scale(values: Floats, column: slice) -> None:
        if centres is not None:
            values -= centres[column]
        if scales is not None and table.sparse:
            values *= 1 / scales[column]
        elif scales is not None:
            values /= scales[column]
        if clip:
            np.clip(values, -1, 1, out=values)

    return _apply_scaling(table, fitted_dtype, scale)


def _apply_standard_scaler(fitted: Any, table: DerivedTable) -> DerivedTable:
    centres = fitted.mean_ if fitted.with_mean else None
    scales = fitted.scale_
    # From 1.8 on, it narrows its own parameters to the type of a dense input.
    if table.array_dtype() == FLOAT32 and not table.sparse and release(installed_version("sklearn")) >= (1, 8):
        centres = None if centres is None else centres.astype(np.float32)
        scales = None if scales is None else scales.astype(np.float32)
    return _shift_and_divide(table, None, centres, scales)  # its parameters are float64, whatever it was fitted on


def _apply_robust_scaler(fitted: Any, table: DerivedTable) -> DerivedTable:
    return _shift_and_divide(table, getattr(fitted.center_, "dtype", None), fitted.center_, fitted.scale_)


def _apply_max_abs_scaler(fitted: Any, table: DerivedTable) -> DerivedTable:
    return _shift_and_divide(table, fitted.scale_.dtype, None, fitted.scale_, getattr(fitted, "clip", False))


def _apply_min_max_scaler(fitted: Any, table: DerivedTable) -> DerivedTable:
    def scale(values: Floats, column: slice) -> None:
        values *= fitted.scale_[column]
        values += fitted.min_[column]
        if fitted.clip:
            np.clip(values, *fitted.feature_range, out=values)

    return _apply_scaling(table._replace(keeps_absent=False), fitted.scale_.dtype, scale)


SCALERS: dict[str, Callable[[Any, DerivedTable], DerivedTable]] = {
    "StandardScaler": _apply_standard_scaler,
    "RobustScaler": _apply_robust_scaler,
    "MaxAbsScaler": _apply_max_abs_scaler,
    "MinMaxScaler": _apply_min_max_scaler,
}

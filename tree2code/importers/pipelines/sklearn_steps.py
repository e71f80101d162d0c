"""Describing what each scikit-learn transformer makes of its columns.

No data passes through here. Each function takes a fitted step and a DerivedTable, which describes the step's input
columns as functions of the raw inputs, and returns the same description of its output columns.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from tree2code.importers.boundaries import last_true
from tree2code.importers.hints import FLOAT32
from tree2code.importers.imported import refuse
from tree2code.importers.installed import class_name, is_library_class, library
from tree2code.importers.pipelines.derived import ContinuousColumn, DerivedColumn, DerivedTable, DiscreteColumn
from tree2code.importers.pipelines.sklearn_encoders import apply_encoder
from tree2code.importers.pipelines.sklearn_scalers import SCALERS
from tree2code.ir import Floats
from tree2code.tables.frames import is_missing


def apply_step(step: Any, table: DerivedTable) -> DerivedTable:
    """Return the columns that a fitted step makes of the table, or refuse a step that we do not know."""
    if step is None or step == "passthrough":
        return table
    name = class_name(step)
    if name in _STEPS:
        return _STEPS[name](step, table)
    is_feature_selector = is_library_class(step) and hasattr(step, "get_support")
    if not is_feature_selector:
        refuse(f"the pipeline step {name}", "Apply it to the data beforehand, and convert the rest.")
    table = _as_output_of(step, table)
    return table._replace(columns=[table.columns[index] for index in step.get_support(indices=True)])


def _apply_pipeline(pipeline: Any, table: DerivedTable) -> DerivedTable:
    for _, step in pipeline.steps:
        table = apply_step(step, table)
    return table


def _apply_column_transformer(fitted: Any, table: DerivedTable) -> DerivedTable:
    weights = fitted.transformer_weights or {}
    parts = []
    for name, step, _ in fitted.transformers_:
        if step == "drop":
            continue
        chosen = [table.columns[index] for index in fitted._transformer_to_input_indices[name]]
        if not chosen:
            continue
        parts.append(apply_step(step, table._replace(columns=chosen)))
        if weights.get(name):
            refuse(f"transformer_weights of {weights[name]} for {name!r}", "Leave them out: trees ignore scale.")
    joined = DerivedTable(
        columns=[column for part in parts for column in part.columns],
        sparse=fitted.sparse_output_,
        keeps_absent=False,
        float32_inputs=table.float32_inputs.union(*(part.float32_inputs for part in parts)),
        undecided_inputs=table.undecided_inputs.union(*(part.undecided_inputs for part in parts)),
    )
    return _as_output_of(fitted, joined)


def _as_output_of(step: Any, table: DerivedTable) -> DerivedTable:
    """Return the table in the types that a step gives it: its columns keep theirs in a frame, but not in an array."""
    output_setting = getattr(step, "_sklearn_output_config", {}).get("transform")
    if not output_setting:
        output_setting = library("sklearn").get_config()["transform_output"]
    return table.as_array(table.array_dtype()) if output_setting == "default" else table


def _apply_function_transformer(fitted: Any, table: DerivedTable) -> DerivedTable:
    if fitted.func is not None:
        refuse("a FunctionTransformer's function", "Apply it to the data beforehand. Trees ignore a rising one.")
    return table


def _apply_imputer(fitted: Any, table: DerivedTable) -> DerivedTable:
    columns = [_with_sentinel(column, fitted.missing_values) for column in table.columns]
    fills = fitted.statistics_.astype(np.float32).tolist() if fitted._fit_dtype == FLOAT32 else fitted.statistics_
    outputs = [
        _fill_missing(column, fill)
        for column, fill in zip(columns, fills, strict=True)
        if fitted.keep_empty_features or not is_missing(fill)  # a column that was empty in fitting is dropped
    ]
    if fitted.add_indicator:
        outputs += [_missing_indicator(columns[index]) for index in fitted.indicator_.features_]
    return table._replace(columns=outputs, keeps_absent=False).as_array(table.working_dtype(fitted._fit_dtype))


def _with_sentinel(column: DerivedColumn, missing_values: Any) -> DerivedColumn:
    """Return the column with an imputer's own mark for missing, such as -999. That must apply to the raw input."""
    if is_missing(missing_values):
        return column
    if not isinstance(column, ContinuousColumn) or column.steps or not is_missing(column.missing):
        refuse(f"SimpleImputer(missing_values={missing_values!r}) after another step", "Put the imputer first.")
    return replace(column, sentinel=missing_values)


def _fill_missing(column: DerivedColumn, fill: Any) -> DerivedColumn:
    if isinstance(column, DiscreteColumn):
        return replace(column, outputs=np.where(np.isnan(column.outputs), fill, column.outputs))
    return replace(column, missing=fill) if is_missing(column.missing) else column


def _missing_indicator(column: DerivedColumn) -> DiscreteColumn:
    """Return a column that is 1 where this one is missing, and 0 elsewhere."""
    if isinstance(column, DiscreteColumn):
        return replace(column, outputs=np.isnan(column.outputs).astype(np.float64))
    when_missing = 1.0 if is_missing(column.missing) else 0.0  # an earlier imputer may have filled it
    return DiscreteColumn(column.input_index, np.zeros(0), np.array([0.0, when_missing]), column.sentinel)


def _apply_discretizer(fitted: Any, table: DerivedTable) -> DerivedTable:
    columns: list[DerivedColumn] = []
    for column, edges in zip(table.columns, fitted.bin_edges_, strict=True):
        bin_numbers = _bin_numbers(column, edges[1:-1])
        if fitted.encode == "ordinal":
            columns.append(bin_numbers)
            continue
        for bin_number in range(len(edges) - 1):
            columns.append(replace(bin_numbers, outputs=(bin_numbers.outputs == bin_number).astype(np.float64)))
    dtype = table.working_dtype(fitted.bin_edges_[0].dtype) if fitted.dtype is None else fitted.dtype
    binned = table._replace(columns=columns, sparse=fitted.encode == "onehot", keeps_absent=False)
    return binned.as_array(np.dtype(dtype))


def _bin_numbers(column: DerivedColumn, inner_edges: Floats) -> DiscreteColumn:
    """Return the column that holds the number of each value's bin, with the edges moved back to the raw input."""

    def bin_of(values: Floats) -> Floats:
        return np.searchsorted(inner_edges, values, side="right").astype(np.float64)

    if isinstance(column, DiscreteColumn):
        return column.then(bin_of)
    cuts = last_true(lambda raw: column(raw) < inner_edges, len(inner_edges))
    cuts = np.unique(cuts[cuts < np.inf])
    interval_ends = column(np.append(cuts, np.inf))
    outputs = bin_of(np.append(interval_ends, column.missing))
    return DiscreteColumn(column.input_index, cuts, outputs, column.sentinel)


_STEPS: dict[str, Callable[[Any, DerivedTable], DerivedTable]] = {
    "Pipeline": _apply_pipeline,
    "FrozenEstimator": lambda fitted, table: apply_step(fitted.estimator, table),
    "ColumnTransformer": _apply_column_transformer,
    "FunctionTransformer": _apply_function_transformer,
    **SCALERS,
    "SimpleImputer": _apply_imputer,
    "KBinsDiscretizer": _apply_discretizer,
    "OneHotEncoder": apply_encoder,
    "OrdinalEncoder": apply_encoder,
    "TargetEncoder": apply_encoder,
}

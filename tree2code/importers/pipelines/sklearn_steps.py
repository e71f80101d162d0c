"""What each scikit-learn transformer makes of its columns, in the library's own operations and types."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from tree2code.importers.boundaries import last_true
from tree2code.importers.hints import FLOAT32
from tree2code.importers.imported import refuse
from tree2code.importers.installed import library
from tree2code.importers.pipelines.derived import Continuous, Derived, DerivedCategories, DerivedTable, Finite
from tree2code.importers.pipelines.sklearn_scalers import SCALERS
from tree2code.ir import Floats
from tree2code.tables.frames import is_missing


def class_name(fitted: Any) -> str:
    """A subclass from elsewhere may predict differently, so only the libraries' own classes are known."""
    kind = type(fitted)
    known = kind.__module__.partition(".")[0] in ("sklearn", "lightgbm", "xgboost", "catboost")
    return kind.__name__ if known else f"{kind.__module__}.{kind.__name__}"


def transform(step: Any, table: DerivedTable) -> DerivedTable:
    if step is None or step == "passthrough":
        return table
    if (name := class_name(step)) in _STEPS:
        return _STEPS[name](step, table)
    if "." in name or not hasattr(step, "get_support"):
        refuse(f"the pipeline step {name}", "Apply it to the data beforehand, and convert the rest.")
    table = _as_output_of(step, table)
    return table._replace(columns=[table.columns[at] for at in step.get_support(indices=True)])


def _pipeline(pipeline: Any, table: DerivedTable) -> DerivedTable:
    for _, step in pipeline.steps:
        table = transform(step, table)
    return table


def _column_transformer(fitted: Any, table: DerivedTable) -> DerivedTable:
    parts: list[DerivedTable] = []
    for name, step, _ in fitted.transformers_:
        if step != "drop" and (chosen := fitted._transformer_to_input_indices[name]):
            parts.append(transform(step, table._replace(columns=[table.columns[at] for at in chosen])))
            if weight := (fitted.transformer_weights or {}).get(name):
                refuse(f"transformer_weights of {weight} for {name!r}", "Leave them out: trees ignore scale.")
    joined = DerivedTable(
        [column for part in parts for column in part.columns],
        fitted.sparse_output_,
        keeps_absent=False,
        narrowed=table.narrowed.union(*(part.narrowed for part in parts)),
        undecided=table.undecided.union(*(part.undecided for part in parts)),
    )
    return _as_output_of(fitted, joined)


def _as_output_of(step: Any, table: DerivedTable) -> DerivedTable:
    """The columns keep their own types only if the step gives a frame."""
    output = getattr(step, "_sklearn_output_config", {}).get("transform")
    gives_frame = (output or library("sklearn").get_config()["transform_output"]) != "default"
    return table if gives_frame else table.as_array(table.array_dtype())


def _function(fitted: Any, table: DerivedTable) -> DerivedTable:
    if fitted.func is not None:
        refuse("a FunctionTransformer's function", "Apply it to the data beforehand. Trees ignore a rising one.")
    return table


def _imputer(fitted: Any, table: DerivedTable) -> DerivedTable:
    columns = [_with_sentinel(column, fitted.missing_values) for column in table.columns]
    filled: list[Derived] = []
    dtype = table.working_dtype(fitted._fit_dtype)
    fills = fitted.statistics_.astype(np.float32).tolist() if fitted._fit_dtype == FLOAT32 else fitted.statistics_
    for column, fill in zip(columns, fills, strict=True):
        if is_missing(fill) and not fitted.keep_empty_features:
            continue
        if isinstance(column, Finite):
            filled.append(replace(column, outputs=np.where(np.isnan(column.outputs), fill, column.outputs)))
        else:
            filled.append(replace(column, missing=fill) if is_missing(column.missing) else column)
    for column in (columns[at] for at in (fitted.indicator_.features_ if fitted.add_indicator else ())):
        if isinstance(column, Finite):
            filled.append(replace(column, outputs=np.isnan(column.outputs).astype(np.float64)))
        else:
            outputs = np.array([0.0, is_missing(column.missing)])
            filled.append(Finite(column.input, np.zeros(0), outputs, column.sentinel))
    return table._replace(columns=filled, keeps_absent=False).as_array(dtype)


def _with_sentinel(column: Derived, missing_values: Any) -> Derived:
    if is_missing(missing_values):
        return column
    if not isinstance(column, Continuous) or column.steps or not is_missing(column.missing):
        refuse(f"SimpleImputer(missing_values={missing_values!r}) after another step", "Put the imputer first.")
    return replace(column, sentinel=missing_values)


def _bins(fitted: Any, table: DerivedTable) -> DerivedTable:
    columns: list[Derived] = []
    for column, edges in zip(table.columns, fitted.bin_edges_, strict=True):
        binned = _binned(column, edges[1:-1])
        if fitted.encode == "ordinal":
            columns.append(binned)
        else:
            columns += [replace(binned, outputs=(binned.outputs == at) * 1.0) for at in range(len(edges) - 1)]
    dtype = table.working_dtype(fitted.bin_edges_[0].dtype) if fitted.dtype is None else fitted.dtype
    return table._replace(columns=columns, sparse=fitted.encode == "onehot", keeps_absent=False).as_array(
        np.dtype(dtype)
    )


def _binned(column: Derived, edges: Floats) -> Finite:
    def bin_of(values: Floats) -> Floats:
        return np.searchsorted(edges, values, side="right").astype(np.float64)

    if isinstance(column, Finite):
        return column.then(bin_of)
    cuts = last_true(lambda raw: column(raw) < edges, len(edges))
    cuts = np.unique(cuts[cuts < np.inf])
    outputs = bin_of(np.append(column(np.append(cuts, np.inf)), column.missing))
    return Finite(column.input, cuts, outputs, column.sentinel)


def _encoder(fitted: Any, table: DerivedTable) -> DerivedTable:
    """Asks the encoder itself what it gives for each value that can reach it."""
    sources, reaching = zip(*map(_reaching_encoder, table.columns, fitted.categories_), strict=True)
    one_hot = class_name(fitted) == "OneHotEncoder"
    per_class = len(fitted.classes_) if getattr(fitted, "target_type_", None) == "multiclass" else 1
    edges = np.cumsum([0, *(fitted._n_features_outs if one_hot else [per_class] * len(sources))])
    lenient = getattr(fitted, "handle_unknown", None) != "error"
    columns: list[Derived] = []
    for at, (source, values) in enumerate(zip(sources, reaching, strict=True)):
        known = set(fitted.categories_[at])
        knows_nan = any(value != value for value in known)
        asked = [i for i, value in enumerate(values) if lenient or value in known or (knows_nan and value != value)]
        rows = np.array([[own[0] for own in fitted.categories_]] * len(asked), object)
        rows[:, at] = [values[i] for i in asked]
        with warnings.catch_warnings(action="ignore"):
            answers = fitted.transform(rows)
        answers = (answers if hasattr(answers, "toarray") else np.asarray(answers))[:, edges[at] : edges[at + 1]]
        # A value that the encoder rejects has no right answer, so it gets the usual one for "none of these".
        outputs = np.full((len(values), answers.shape[1]), 0.0 if one_hot else np.nan)
        outputs[asked] = answers.toarray() if hasattr(answers, "toarray") else answers
        columns += [replace(source, outputs=each, dtype=answers.dtype) for each in outputs.T]
    return table._replace(columns=columns, sparse=getattr(fitted, "sparse_output", False), keeps_absent=False)


def _reaching_encoder(column: Derived, categories: Any) -> tuple[Finite, list[Any]]:
    if isinstance(column, Finite):
        return column, column.outputs.tolist()
    if column.steps:
        refuse("an encoder that follows a scaler", "Encode the column as it is.")
    gaps, filled = [value for value in categories if is_missing(value)], not is_missing(column.missing)
    if len(gaps) + filled > 1:
        refuse("a column whose gaps are not all NaN", "Replace None and NA with NaN, and fit again.")
    present = [value for value in categories if not is_missing(value)]
    numeric = all(isinstance(value, Real | np.bool_) for value in present)
    unseen = 2 * abs(float(max(present, default=0))) + 2 if numeric else f"{max(map(str, present))} (unseen)"
    missing = gaps[0] if gaps else column.missing
    by = DerivedCategories(present, np.nan if filled else missing)
    return Finite(column.input, by, np.zeros(0), column.sentinel), [*present, unseen, missing]


_STEPS: dict[str, Callable[[Any, DerivedTable], DerivedTable]] = {
    "Pipeline": _pipeline,
    "FrozenEstimator": lambda fitted, table: transform(fitted.estimator, table),
    "ColumnTransformer": _column_transformer,
    "FunctionTransformer": _function,
    **SCALERS,
    "SimpleImputer": _imputer,
    "KBinsDiscretizer": _bins,
    "OneHotEncoder": _encoder,
    "OrdinalEncoder": _encoder,
    "TargetEncoder": _encoder,
}

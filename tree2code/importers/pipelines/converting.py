"""Importing a scikit-learn Pipeline: its last step is imported, and the steps before it are folded into that model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from tree2code.importers.hints import FLOAT32, DType, Hints
from tree2code.importers.imported import Imported, numeric_features, with_absent_as_missing
from tree2code.importers.pipelines.derived import ContinuousColumn, DerivedTable
from tree2code.importers.pipelines.float32_fit import fitted_on_float32
from tree2code.importers.pipelines.folding import fold
from tree2code.importers.pipelines.sklearn_steps import apply_step
from tree2code.ir import Model
from tree2code.ir.metadata import Conversion


def from_pipeline(fitted: Any, hints: Hints, import_estimator: Callable[[Any, Hints], Imported]) -> Imported:
    """Return a pipeline as a model on its raw inputs. `import_estimator` translates the last step."""
    *steps, estimator = [step for _, step in fitted.steps if step is not None and step != "passthrough"]
    if not steps:
        return import_estimator(estimator, hints)
    names = getattr(steps[0], "feature_names_in_", None)
    n_inputs = getattr(steps[0], "n_features_in_", 0)
    dtypes = hints.dtypes_of([feature.name for feature in numeric_features(names, n_inputs)], names is not None)
    table = _apply_steps(steps, dtypes, hints)
    inner = import_estimator(estimator, _hints_for_estimator(table, hints))

    # Where nothing says in which type a scaler was fitted, XGBoost's thresholds may show it.
    if table.undecided_inputs and inner.sums_in_float32:
        dtypes = [FLOAT32 if index in table.undecided_inputs else None for index in range(n_inputs)]
        float32_table = _apply_steps(steps, dtypes, hints)
        if fitted_on_float32(inner.model, table.columns, float32_table.columns, table.undecided_inputs):
            table = float32_table

    folded = fold(inner, table.columns, names, n_inputs)
    if table.keeps_absent and any(feature.absent_is_missing for feature in inner.model.features):
        folded = with_absent_as_missing(folded)
    converted_for = Conversion(_float32_inputs(table, inner.model), hints.sparse)
    return replace(folded, model=replace(folded.model, converted_for=converted_for))


def _apply_steps(steps: Sequence[Any], dtypes: Sequence[DType], hints: Hints) -> DerivedTable:
    """Return the columns that the steps make of raw inputs of these types."""
    columns = [ContinuousColumn(index, dtype=dtype) for index, dtype in enumerate(dtypes)]
    table = DerivedTable(columns, hints.sparse, keeps_absent=not hints.drops_zeros)
    for step in steps:
        table = apply_step(step, table)
    return table


def _hints_for_estimator(table: DerivedTable, hints: Hints) -> Hints:
    return Hints(
        dtypes=[column.dtype for column in table.columns],
        categories=hints.categories,
        sparse=table.sparse,
        drops_zeros=table.sparse and not table.keeps_absent,
    )


def _float32_inputs(table: DerivedTable, inner_model: Model) -> tuple[int, ...]:
    """Return the raw inputs that a scaler computes on in float32, in this pipeline or in one inside its last step."""
    inner_columns = (table.columns[index] for index in inner_model.converted_for.float32)
    inner_inputs = {column.input_index for column in inner_columns if isinstance(column, ContinuousColumn)}
    return tuple(sorted(table.float32_inputs | inner_inputs))

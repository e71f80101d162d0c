"""A pipeline's steps, folded into the estimator that follows them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from tree2code.importers.hints import FLOAT32, DType, Hints
from tree2code.importers.imported import Imported, plain_features, with_absent_as_missing
from tree2code.importers.pipelines.derived import Continuous, DerivedTable
from tree2code.importers.pipelines.float32_fit import fitted_on_float32
from tree2code.importers.pipelines.folding import fold
from tree2code.importers.pipelines.sklearn_steps import transform
from tree2code.ir.metadata import Conversion


def from_pipeline(fitted: Any, hints: Hints, convert: Callable[[Any, Hints], Imported]) -> Imported:
    """`convert` translates the last step."""
    *steps, estimator = [step for _, step in fitted.steps if step is not None and step != "passthrough"]
    if not steps:
        return convert(estimator, hints)
    names, count = getattr(steps[0], "feature_names_in_", None), getattr(steps[0], "n_features_in_", 0)
    dtypes = hints.dtypes_of([feature.name for feature in plain_features(names, count)], names is not None)
    table = _transformed(steps, dtypes, hints)
    inner = convert(estimator, _hints_after(table, hints))
    if table.undecided and inner.sums_in_float32:
        narrow = _transformed(steps, [FLOAT32 if at in table.undecided else None for at in range(count)], hints)
        if fitted_on_float32(inner.model, table.columns, narrow.columns, table.undecided):
            table = narrow

    folded = fold(inner, table.columns, names, count)
    if table.keeps_absent and any(feature.absent_is_missing for feature in inner.model.features):
        folded = with_absent_as_missing(folded)
    inner_narrowed = (table.columns[at] for at in inner.model.converted_for.float32)
    narrowed = table.narrowed | {column.input for column in inner_narrowed if isinstance(column, Continuous)}
    converted_for = Conversion(tuple(sorted(narrowed)), hints.sparse)
    return replace(folded, model=replace(folded.model, converted_for=converted_for))


def _transformed(steps: Sequence[Any], dtypes: Sequence[DType], hints: Hints) -> DerivedTable:
    columns = [Continuous(at, dtype=dtype) for at, dtype in enumerate(dtypes)]
    table = DerivedTable(columns, hints.sparse, keeps_absent=not hints.drops_zeros)
    for step in steps:
        table = transform(step, table)
    return table


def _hints_after(table: DerivedTable, hints: Hints) -> Hints:
    return Hints(
        dtypes=[column.dtype for column in table.columns],
        categories=hints.categories,
        sparse=table.sparse,
        drops_zeros=table.sparse and not table.keeps_absent,
    )

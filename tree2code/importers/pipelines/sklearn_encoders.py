"""Describing what scikit-learn's one-hot, ordinal and target encoders make of their columns.

Their options are many: dropped and infrequent categories, values for unknown and missing. So nothing is reproduced.
The fitted encoder itself is run on each value that can reach it: every category, an unseen one, and a missing one.
"""

import warnings
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.importers.imported import SourceCategories, refuse
from tree2code.importers.installed import class_name
from tree2code.importers.pipelines.derived import DerivedColumn, DerivedTable, DiscreteColumn
from tree2code.tables.frames import is_missing


def apply_encoder(fitted: Any, table: DerivedTable) -> DerivedTable:
    """Return the columns that a fitted encoder makes of the table."""
    inputs = list(map(_possible_values, table.columns, fitted.categories_))
    is_one_hot = class_name(fitted) == "OneHotEncoder"
    if is_one_hot:
        widths = fitted._n_features_outs
    elif getattr(fitted, "target_type_", None) == "multiclass":  # a TargetEncoder then gives a column per class
        widths = [len(fitted.classes_)] * len(inputs)
    else:
        widths = [1] * len(inputs)
    starts = np.cumsum([0, *widths])  # of each input's columns in the output

    columns: list[DerivedColumn] = []
    for position, (template, values) in enumerate(inputs):
        accepted = _accepted_indices(fitted, position, values)
        output_columns = slice(starts[position], starts[position + 1])
        encoded = _run_encoder(fitted, position, [values[index] for index in accepted], output_columns)
        # A value that the encoder rejects has no right answer, so it gets the usual one for "none of these".
        outputs = np.full((len(values), encoded.shape[1]), 0.0 if is_one_hot else np.nan)
        outputs[accepted] = encoded
        columns += [replace(template, outputs=column_outputs, dtype=encoded.dtype) for column_outputs in outputs.T]
    return table._replace(columns=columns, sparse=getattr(fitted, "sparse_output", False), keeps_absent=False)


def _possible_values(column: DerivedColumn, categories: Any) -> tuple[DiscreteColumn, list[Any]]:
    """Return the encoder's input as a discrete column, and the value that reaches the encoder in each of its cases.

    `categories` are those that the encoder saw in fitting.
    """
    if isinstance(column, DiscreteColumn):
        return column, column.outputs.tolist()
    if column.steps:
        refuse("an encoder that follows a scaler", "Encode the column as it is.")
    missing_forms = [value for value in categories if is_missing(value)]
    is_imputed = not is_missing(column.missing)
    if len(missing_forms) > 1 or (missing_forms and is_imputed):
        refuse("a column whose gaps are not all NaN", "Replace None and NA with NaN, and fit again.")
    present = [value for value in categories if not is_missing(value)]
    missing = missing_forms[0] if missing_forms else column.missing
    cases = SourceCategories(present, np.nan if is_imputed else missing)
    template = DiscreteColumn(column.input_index, cases, np.zeros(0), column.sentinel)
    return template, [*present, _unseen_value(present), missing]


def _unseen_value(categories: list[Any]) -> Any:
    """Return a value of the categories' type that is none of them."""
    if all(isinstance(value, Real | np.bool_) for value in categories):
        return 2 * abs(float(max(categories, default=0))) + 2
    return f"{max(map(str, categories))} (unseen)"


def _accepted_indices(fitted: Any, position: int, values: list[Any]) -> list[int]:
    """Return the indices of the values on which the encoder does not raise an error, in its input at `position`."""
    if getattr(fitted, "handle_unknown", None) != "error":
        return list(range(len(values)))
    known = set(fitted.categories_[position])
    knows_nan = any(map(_is_nan, known))  # a set does not find one NaN by another
    return [index for index, value in enumerate(values) if value in known or (knows_nan and _is_nan(value))]


def _is_nan(value: Any) -> bool:
    return value is not None and is_missing(value)


def _run_encoder(fitted: Any, position: int, values: list[Any], output_columns: slice) -> NDArray[Any]:
    """Return the encoder's output for these values of one input. Its other inputs get their first category."""
    rows = np.array([[categories[0] for categories in fitted.categories_]] * len(values), object)
    rows[:, position] = values
    with warnings.catch_warnings(action="ignore"):
        encoded = fitted.transform(rows)
    if hasattr(encoded, "toarray"):  # sparse
        return np.asarray(encoded[:, output_columns].toarray())
    return np.asarray(encoded)[:, output_columns]

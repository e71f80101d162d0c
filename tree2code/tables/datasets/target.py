"""Turning a training file's target into classes or regression values, and checking its weights.

Unless the user names the task, text and a few distinct whole numbers are classes, and anything else is regression.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir import Feature, Floats, Ints, Label
from tree2code.ir.limits import LIMITS
from tree2code.tables.datasets.column_types import FEW_VALUES
from tree2code.tables.datasets.training_ranges import int_if_whole
from tree2code.tables.table import Table

Task = Literal["classification", "regression"]


class EncodedTarget(NamedTuple):
    """A target as training takes it, and what the user should know about how it was read."""

    values: Floats | Ints  # regression values, or indices into `classes`
    classes: tuple[Label, ...]  # sorted; empty for regression
    notices: list[str]


def encode_target(table: Table, position: int, feature: Feature, values: Floats, task: Task | None) -> EncodedTarget:
    """Return the target for training, given the typed column without its missing values."""
    subject = f"{table.source.name}: the target {feature.name!r}"
    if feature.kind == "date":
        raise Tree2CodeError(f"{subject} holds dates. Choose a column of classes or numbers.")
    if feature.kind == "category" and task == "regression":
        example = feature.categories[int(values[0])]
        raise Tree2CodeError(f"{subject} holds text such as {example!r}. Pass --task classification.")
    if np.isinf(values).any():
        raise Tree2CodeError(f"{subject} holds an infinity. Correct it, or pass --missing inf.")

    distinct = np.unique(values)
    notices = []
    if len(distinct) == 1:
        notices.append(f"The target {feature.name!r} has only one value, so the model always gives it.")
    if task is None and feature.kind == "number":
        task, notice = _guess_task(feature.name, distinct, len(values))
        if notice:
            notices.append(notice)
    if task == "regression":
        return EncodedTarget(values, (), notices)

    if len(distinct) > LIMITS["classes"]:
        raise Tree2CodeError(
            f"{subject} has {len(distinct):,} classes, and the limit is {LIMITS['classes']:,}. "
            "Choose another column, or for numbers pass --task regression."
        )
    labels = _class_labels(feature, distinct, is_boolean=table.types.get(position) == "boolean")
    indices, classes = sort_classes(labels, np.searchsorted(distinct, values))
    return EncodedTarget(indices, classes, notices)


def sort_classes(labels: Sequence[Label], positions: Ints) -> tuple[Ints, tuple[Label, ...]]:
    """Return each row's index among the sorted labels, and those labels. `positions` index the unsorted ones."""
    order = sorted(range(len(labels)), key=labels.__getitem__)
    return np.argsort(order)[positions], tuple(labels[index] for index in order)


def check_weights(weights: Floats, table: Table, position: int, row_numbers: Ints) -> None:
    """Raise an error that names the first row whose weight is missing, infinite or negative."""
    is_bad = ~np.isfinite(weights) | (weights < 0)
    if is_bad.any():
        raise Tree2CodeError(
            f"{table.source.name}: the weight {table.names[position]!r} in row {row_numbers[is_bad.argmax()]} "
            "is not a number of 0 or more. Correct it."
        )


def _guess_task(name: str, distinct: Floats, n_rows: int) -> tuple[Task, str | None]:
    """Return the task for a target with these distinct numbers, and a notice if the other task is plausible too."""
    are_whole = bool((distinct == np.floor(distinct)).all())
    most_classes = max(2, min(FEW_VALUES, n_rows // 2))
    task: Task = "classification" if are_whole and len(distinct) <= most_classes else "regression"
    is_in_doubt = 2 < len(distinct) <= 3 * FEW_VALUES or (len(distinct) == 2 and not are_whole)
    if not is_in_doubt:
        return task, None
    other = "regression" if task == "classification" else "classification"
    notice = f"The target {name!r} has {len(distinct)} distinct numbers, so this is {task}."
    return task, f"{notice} Pass --task {other} otherwise."


def _class_labels(feature: Feature, distinct: Floats, is_boolean: bool) -> Sequence[Label]:
    """Return the label of each distinct encoded value. Numbers are all integers, or else all floats."""
    if is_boolean:
        return [bool(code) for code in distinct]
    if feature.kind == "category":
        return [feature.categories[int(code)] for code in distinct]
    floats: list[float] = distinct.tolist()
    numbers = [int_if_whole(value) for value in floats]
    return numbers if all(type(number) is int for number in numbers) else floats

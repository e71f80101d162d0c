"""A file as a Dataset: which columns are inputs, what the target is, and which rows count."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from tree2code.errors import Tree2CodeError
from tree2code.ir import Feature, Floats, Ints, Label
from tree2code.ir.limits import LIMITS
from tree2code.tables.cells.float32 import as_written
from tree2code.tables.cells.text_column import Cells
from tree2code.tables.datasets.column_types import (
    FEW,
    Typed,
    UnusableColumn,
    check_categories,
    number_feature,
    plain_marks,
    type_cells,
    with_serial_dates,
)
from tree2code.tables.datasets.dataset import Dataset
from tree2code.tables.datasets.missing_marks import Gaps, without_marked_values
from tree2code.tables.datasets.training_ranges import as_codes, plain_number, summarised
from tree2code.tables.frames import find_columns, loose_name
from tree2code.tables.opening import open_table
from tree2code.tables.source import Source
from tree2code.tables.table import Table, is_unread

Task = Literal["classification", "regression"]


def read_dataset(
    source: Source,
    target: str,
    *,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    weight: str | None = None,
    task: Task | None = None,
) -> Dataset:
    weight_names = [] if weight is None else [weight]
    with open_table(source, [target, *drop, *categorical, *weight_names]) as table:
        target_at = _find_target(table, target)
        weight_at = find_columns(weight_names, table.names, source.name)
        unused = {target_at, *weight_at, *_find_dropped(table, drop)}
        inputs = [at for at in range(len(table.names)) if at not in unused]
        _check_names(table, inputs)
        as_categories = {*find_columns(categorical, table.names, source.name), *table.categorical}
        columns = _Columns(table, [target_at, *weight_at, *inputs], Gaps(source.missing), as_categories)
        file_sha256 = table.sha256
    notices = list(table.notices)

    outcome = columns.required(target_at, "target", is_measure=task != "classification")
    known = ~np.isnan(outcome.values)
    if outcome.notice and outcome.feature.is_categorical:
        notices.append(outcome.notice)
    if absent := int((~known).sum()):
        notices.append(f"Left out {absent:,} of {len(known):,} rows, which have no {outcome.feature.name!r}.")
        columns.rows = columns.rows[known]
    values, classes = _target(table, target_at, outcome.feature, outcome.values[known], task, notices)
    weights = _weights(columns, weight_at[0]) if weight_at else None

    typed = []
    for at in inputs:
        try:
            typed.append(with_serial_dates(columns.typed(at), columns.gaps))
        except UnusableColumn as reason:
            notices.append(f"Left out column {table.names[at]!r}: it {reason}.")
    if not typed:
        raise Tree2CodeError(f"{source.name} has no column to learn from. Give it one beside the target.")
    encoded = np.array([column.values for column in typed]).T
    features = [replace(column.feature, loose=True, float32_as_written=True) for column in typed]
    return Dataset(
        features=summarised(features, encoded),
        encoded=encoded,
        target=values,
        classes=classes,
        target_name=table.names[target_at],
        weights=weights,
        named=table.named,
        notices=(*notices, *(column.notice for column in typed if column.notice)),
        file_sha256=file_sha256,
        timestamps=frozenset(column.feature.name for column in typed if column.is_timestamp),
    )


class _Columns:
    """The file's cells. DuckDB casts the columns of plain numbers; the others are typed from their text."""

    def __init__(self, table: Table, used: list[int], gaps: Gaps, categorical: Collection[int]) -> None:
        self.table, self.gaps, self.categorical = table, gaps, categorical
        used = [at for at in used if table.types.get(at) != "nested"]
        self.marks = {at: m for at in used if at not in categorical and (m := plain_marks(table, at, gaps))}
        self.raw = table.read([at for at in used if at not in self.marks], self.marks)
        if surprises := [at for at in self.marks if is_unread(self.raw[at]).any()]:
            self.raw |= table.read(surprises, {})
        self.count = max(map(len, self.raw.values()), default=0)
        if not self.count:
            raise Tree2CodeError(f"{table.source.name} has no rows of data. Give a table with some.")
        self.rows = np.arange(1, self.count + 1)

    def typed(self, at: int, is_measure: bool = False) -> Typed:
        name = self.table.names[at]
        if at not in self.raw:
            raise UnusableColumn("holds lists, records or bytes")
        raw: NDArray[Any] = self.raw.pop(at)
        if len(self.rows) < self.count:
            raw = raw[self.rows - 1]
        if raw.dtype == object:
            cells = Cells.of(self.table.source.name, name, raw.tolist(), self.rows)
            typed = type_cells(cells, self.table, self.gaps, at in self.categorical, is_measure)
        else:
            typed = Typed(number_feature(name, self.gaps), as_written(raw) if raw.dtype == np.float32 else raw)
        feature, values = without_marked_values(typed.feature, typed.values, self.gaps.own)
        typed = replace(typed, feature=feature, values=values)
        if np.isnan(typed.values).all():
            raise UnusableColumn("is empty")
        if at in self.categorical and typed.feature.kind == "number":
            check_categories(len(np.unique(typed.values)))
            return Typed(as_codes(typed.feature, typed.values), typed.values)
        return typed

    def required(self, at: int, role: str, is_measure: bool = True) -> Typed:
        try:
            return self.typed(at, is_measure)
        except UnusableColumn as reason:
            table = self.table
            raise Tree2CodeError(
                f"{table.source.name}: the {role} {table.names[at]!r} {reason}. Choose another column."
            ) from None


def _find_target(table: Table, target: str) -> int:
    holder, names = table.source.name, table.names
    if len(names) == 1:
        raise Tree2CodeError(
            f"{holder} reads as a single column. Pass --separator (space, say), or close a stray quote."
        )
    if target == "last" and target not in map(loose_name, names):
        return len(names) - 1
    try:
        return find_columns([target], names, holder)[0]
    except Tree2CodeError as error:
        if not table.named:
            raise Tree2CodeError(f"{error} It has no row of names: --target last takes the last column.") from None
        if target.startswith("column_"):
            raise Tree2CodeError(f"{error} If the first row is data, pass --no-header.") from None
        raise


def _find_dropped(table: Table, drop: Sequence[str]) -> list[int]:
    """Dropping a name that repeats drops each of its columns."""
    exact = [at for at, name in enumerate(table.names) if name in drop]
    return exact + find_columns([name for name in drop if name not in table.names], table.names, table.source.name)


def _check_names(table: Table, inputs: list[int]) -> None:
    for name, count in Counter(table.names[at] for at in inputs).items():
        if count > 1:
            raise Tree2CodeError(
                f"{table.source.name} has {count} columns called {name!r}. "
                "Rename all but one, or pass --no-header if the first row is data."
            )


def _target(
    table: Table, at: int, feature: Feature, values: Floats, task: Task | None, notices: list[str]
) -> tuple[Floats | Ints, tuple[Label, ...]]:
    subject = f"{table.source.name}: the target {feature.name!r}"
    if feature.kind == "date":
        raise Tree2CodeError(f"{subject} holds dates. Choose a column of classes or numbers.")
    if feature.kind == "category" and task == "regression":
        example = feature.categories[int(values[0])]
        raise Tree2CodeError(f"{subject} holds text such as {example!r}. Pass --task classification.")
    if np.isinf(values).any():
        raise Tree2CodeError(f"{subject} holds an infinity. Correct it, or pass --missing inf.")
    distinct = np.unique(values)
    if len(distinct) == 1:
        notices.append(f"The target {feature.name!r} has only one value, so the model always gives it.")
    if task is None and feature.kind == "number":
        whole = bool((distinct == np.floor(distinct)).all())
        few = len(distinct) <= max(2, min(FEW, len(values) // 2))
        task, other = ("classification", "regression") if whole and few else ("regression", "classification")
        if 2 < len(distinct) <= 3 * FEW or (len(distinct) == 2 and not whole):
            notices.append(
                f"The target {feature.name!r} has {len(distinct)} distinct numbers, so this is {task}. "
                f"Pass --task {other} otherwise."
            )
    if task == "regression":
        return values, ()
    if len(distinct) > LIMITS["classes"]:
        raise Tree2CodeError(
            f"{subject} has {len(distinct):,} classes, and the limit is {LIMITS['classes']:,}. "
            "Choose another column, or for numbers pass --task regression."
        )
    labels: list[Label]
    if table.types.get(at) == "boolean":
        labels = [bool(code) for code in distinct]
    elif feature.kind == "category":
        labels = [feature.categories[int(code)] for code in distinct]
    else:
        labels = [*map(plain_number, distinct.tolist())]
        labels = labels if all(type(label) is int for label in labels) else distinct.tolist()
    order = sorted(range(len(labels)), key=labels.__getitem__)
    return np.argsort(order)[np.searchsorted(distinct, values)], tuple(labels[index] for index in order)


def _weights(columns: _Columns, at: int) -> Floats:
    table = columns.table
    if at not in columns.raw and table.types.get(at) != "nested":
        raise Tree2CodeError("The target cannot be the weight too. Choose another column.")
    typed = columns.required(at, "weight")
    weights = typed.values if typed.feature.kind == "number" else np.full(len(typed.values), np.nan)
    check_weights(weights, table, at, columns.rows)
    return weights


def check_weights(weights: Floats, table: Table, at: int, rows: Ints) -> None:
    """`rows` numbers the weights, for the message."""
    if (bad := ~np.isfinite(weights) | (weights < 0)).any():
        raise Tree2CodeError(
            f"{table.source.name}: the weight {table.names[at]!r} in row {rows[bad.argmax()]} "
            "is not a number of 0 or more. Correct it."
        )

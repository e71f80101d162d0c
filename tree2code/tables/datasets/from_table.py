"""Reading a training file as a Dataset.

1. Open the file as a Table, and find the target, the weight and the inputs among its columns.
2. Fetch those columns: as numbers where DuckDB can cast them, and else as text.
3. Type the target, and leave out the rows that have none.
4. Type and encode each input on the rows that remain. One that cannot be used is left out, with a notice.

Take the cell " $1,300" of a CSV file. DuckDB cannot cast its column, which therefore comes as text. That text is
reduced to its distinct cells, and these are trimmed. Nearly all are numbers, so the column is typed as numbers, and
the cell is parsed as 1300.0. The feature keeps the notation "1,234.5 $", by which the model reads later files.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.errors import Tree2CodeError
from tree2code.ir import Bools, Floats
from tree2code.tables.cells.float32 import as_written
from tree2code.tables.cells.text_column import TextColumn
from tree2code.tables.column_names import find_columns, loose_name
from tree2code.tables.datasets.column_types import (
    TypedColumn,
    UnusableColumn,
    check_category_count,
    convert_serial_dates,
    number_feature,
    plain_number_marks,
    type_column,
)
from tree2code.tables.datasets.dataset import Dataset
from tree2code.tables.datasets.missing_marks import MissingMarks, blank_marked_values
from tree2code.tables.datasets.side_columns import SideColumns
from tree2code.tables.datasets.target import EncodedTarget, Task, check_weights, encode_target
from tree2code.tables.datasets.training_ranges import code_feature, with_training_ranges
from tree2code.tables.opening import open_table
from tree2code.tables.source import Source
from tree2code.tables.table import Table, is_unread

_NO_SIDE_COLUMNS = SideColumns()


def read_dataset(
    source: Source,
    target: str,
    *,
    drop: Sequence[str] = (),
    categorical: Sequence[str] = (),
    weight: str | None = None,
    task: Task | None = None,
    side_columns: SideColumns = _NO_SIDE_COLUMNS,
) -> Dataset:
    """Return a file's Dataset. Every column but the target, the weight, side columns and `drop` is an input.

    `categorical` names the columns whose numbers are codes. Without a `task`, the target's values decide it.
    """
    weight_names = [] if weight is None else [weight]
    with open_table(source, [target, *drop, *categorical, *weight_names, *side_columns.names]) as table:
        target_position = _find_target(table, target)
        weight_positions = find_columns(weight_names, table.names, source.name)
        side_cells = side_columns.fetch(table, target_position)
        not_inputs = {target_position, *weight_positions, *_find_dropped(table, drop), *side_columns.not_inputs(table)}
        input_positions = [position for position in range(len(table.names)) if position not in not_inputs]
        _check_unique_names(table, input_positions)
        declared = set(table.categorical) - set(weight_positions)
        categorical_positions = declared | set(find_columns(categorical, table.names, source.name))
        columns = _RawColumns(table, [target_position, *weight_positions, *input_positions], categorical_positions)
        file_sha256 = table.sha256

    encoded_target = _take_target(columns, target_position, task)
    weights = _take_weights(columns, weight_positions[0], target_position) if weight_positions else None
    inputs, input_notices = _take_inputs(columns, input_positions)
    encoded = np.array([column.values for column in inputs]).T
    features = [replace(column.feature, loose=True, float32_as_written=True) for column in inputs]
    dataset = Dataset(
        features=with_training_ranges(features, encoded),
        encoded=encoded,
        target=encoded_target.values,
        classes=encoded_target.classes,
        target_name=table.names[target_position],
        weights=weights,
        named=table.named,
        notices=(*table.notices, *encoded_target.notices, *input_notices),
        file_sha256=file_sha256,
        timestamps=frozenset(column.feature.name for column in inputs if column.is_timestamp),
    )
    return side_columns.add_to(dataset, table, side_cells, columns.row_numbers)


class _RawColumns:
    """The columns of a file, fetched and not yet typed. Each can be taken once, which frees its raw cells."""

    def __init__(self, table: Table, positions: list[int], categorical: Collection[int]) -> None:
        self.table = table
        self.marks = MissingMarks(table.source.missing)
        self._categorical = categorical
        self._raw = self._fetch([position for position in positions if position not in table.unusable])
        self._n_rows_in_file = max(map(len, self._raw.values()), default=0)
        if not self._n_rows_in_file:
            raise Tree2CodeError(f"{table.source.name} has no rows of data. Give a table with some.")
        self.row_numbers = np.arange(1, self._n_rows_in_file + 1)  # of the rows that are kept

    def _fetch(self, positions: list[int]) -> dict[int, NDArray[Any]]:
        """Return the columns of plain numbers as floats, and the others as text."""
        marks_of_plain = {}
        for position in positions:
            if position not in self._categorical:
                marks = plain_number_marks(self.table, position, self.marks)
                if marks:
                    marks_of_plain[position] = marks
        raw = self.table.read([position for position in positions if position not in marks_of_plain], marks_of_plain)
        # A column that began with plain numbers may hold other text further down, and is then fetched again.
        not_plain = [position for position in marks_of_plain if is_unread(raw[position]).any()]
        if not_plain:
            raw |= self.table.read(not_plain, {})
        return raw

    def keep_rows(self, is_kept: Bools) -> None:
        """Leave the other rows out of every column that is taken from here on."""
        self.row_numbers = self.row_numbers[is_kept]

    def take(self, position: int, expects_numbers: bool = False) -> TypedColumn:
        """Type and encode one column, or raise UnusableColumn."""
        if position in self.table.unusable:
            raise UnusableColumn(self.table.unusable[position])
        raw = self._raw.pop(position)
        if len(self.row_numbers) < self._n_rows_in_file:
            raw = raw[self.row_numbers - 1]
        name = self.table.names[position]
        is_categorical = position in self._categorical
        if raw.dtype == object:
            cells = TextColumn.from_texts(self.table.source.name, name, raw.tolist(), self.row_numbers)
            column = type_column(cells, self.table, self.marks, is_categorical, expects_numbers)
        else:
            column = TypedColumn(number_feature(name, self.marks), as_written(raw) if raw.dtype == np.float32 else raw)

        feature, values = blank_marked_values(column.feature, column.values, self.marks.user_marks)
        if np.isnan(values).all():
            raise UnusableColumn("is empty")
        if is_categorical and feature.kind == "number":
            check_category_count(len(np.unique(values)))
            return TypedColumn(code_feature(feature, values), values)
        return replace(column, feature=feature, values=values)

    def take_required(self, position: int, role: str, expects_numbers: bool) -> TypedColumn:
        """Take a column that training cannot do without. `role` is what the error calls it."""
        try:
            return self.take(position, expects_numbers)
        except UnusableColumn as reason:
            subject = f"{self.table.source.name}: the {role} {self.table.names[position]!r}"
            raise Tree2CodeError(f"{subject} {reason}. Choose another column.") from None


def _find_target(table: Table, target: str) -> int:
    """Return the target's position. "last" means the last column, unless a column has that name."""
    if len(table.names) == 1:
        raise Tree2CodeError(
            f"{table.source.name} reads as a single column. Pass --separator (space, say), or close a stray quote."
        )
    if target == "last" and target not in map(loose_name, table.names):
        return len(table.names) - 1
    try:
        return find_columns([target], table.names, table.source.name)[0]
    except Tree2CodeError as error:
        if not table.named:
            raise Tree2CodeError(f"{error} It has no row of names: --target last takes the last column.") from None
        if target.startswith("column_"):
            raise Tree2CodeError(f"{error} If the first row is data, pass --no-header.") from None
        raise


def _find_dropped(table: Table, drop: Sequence[str]) -> list[int]:
    """Return the positions of the columns to drop. A name that repeats drops each of its columns."""
    exact = [position for position, name in enumerate(table.names) if name in drop]
    inexact_names = [name for name in drop if name not in table.names]
    return exact + find_columns(inexact_names, table.names, table.source.name)


def _check_unique_names(table: Table, positions: list[int]) -> None:
    for name, count in Counter(table.names[position] for position in positions).items():
        if count > 1:
            raise Tree2CodeError(
                f"{table.source.name} has {count} columns called {name!r}. "
                "Rename all but one, or pass --no-header if the first row is data."
            )


def _take_target(columns: _RawColumns, position: int, task: Task | None) -> EncodedTarget:
    """Return the target, and leave the rows that have none out of `columns`."""
    column = columns.take_required(position, "target", expects_numbers=task != "classification")
    notices = []
    if column.notice and column.feature.is_categorical:
        notices.append(column.notice)
    has_target = ~np.isnan(column.values)
    n_left_out = np.count_nonzero(~has_target)
    if n_left_out:
        notices.append(f"Left out {n_left_out:,} of {len(has_target):,} rows, which have no {column.feature.name!r}.")
        columns.keep_rows(has_target)
    target = encode_target(columns.table, position, column.feature, column.values[has_target], task)
    return target._replace(notices=notices + target.notices)


def _take_weights(columns: _RawColumns, position: int, target_position: int) -> Floats:
    if position == target_position:
        raise Tree2CodeError("The target cannot be the weight too. Choose another column.")
    column = columns.take_required(position, "weight", expects_numbers=True)
    # Dates and categories are encoded as numbers, but are no weights.
    weights = column.values if column.feature.kind == "number" else np.full(len(column.values), np.nan)
    check_weights(weights, columns.table, position, columns.row_numbers)
    return weights


def _take_inputs(columns: _RawColumns, positions: list[int]) -> tuple[list[TypedColumn], list[str]]:
    """Return the inputs that can be used, and the notices about all of them."""
    inputs = []
    notices = []
    for position in positions:
        try:
            inputs.append(convert_serial_dates(columns.take(position), columns.marks))
        except UnusableColumn as reason:
            notices.append(f"Left out column {columns.table.names[position]!r}: it {reason}.")
    if not inputs:
        raise Tree2CodeError(f"{columns.table.source.name} has no column to learn from. Give it one beside the target.")
    return inputs, notices + [column.notice for column in inputs if column.notice]

"""Reading a table as the encoded rows that a model scores, in batches, so that a file need not fit in memory.

The model's features say which columns are read, and as what. Nothing is guessed from the cells.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Model
from tree2code.tables.column_names import find_columns, find_inputs, loose_name
from tree2code.tables.opening import open_table
from tree2code.tables.scoring.inputs import InputReader, row_count_text
from tree2code.tables.scoring.outcomes import read_target, read_weights
from tree2code.tables.source import Source
from tree2code.tables.table import EmptyRows, Table

_BATCH_CELLS = 100_000
_FEWEST_BATCH_ROWS = 1000

# Whether the target is read: always, or only if the table has that column, or not at all.
WithTarget = Literal["required", "optional"] | None


@dataclass(frozen=True, eq=False)
class Batch:
    """Some consecutive rows of a table, encoded for a model."""

    encoded: Floats  # as `Model.encode` gives it
    target: Floats | None  # class indices or values; NaN where absent
    carried: Mapping[str, Sequence[str]]  # the cells of the columns in `carry`, as written
    input_names: Sequence[str] | None  # as the table spells them, or None if it has no header
    notices: tuple[str, ...] = ()  # about the table up to here, so the last batch has them all
    file_sha256: str | None = None  # of the file's bytes, if it was asked for
    weights: Floats | None = None  # if they were asked for and the file has the column


def scoring_batches(
    source: Source,
    model: Model,
    *,
    target: WithTarget = None,
    carry: Sequence[str] = (),
    every_row: bool = False,
    weight: str | None = None,
    with_hash: bool = False,
    carry_if_present: Sequence[str] = (),
) -> Iterator[Batch]:
    """Yield the table's rows in order. There is always a batch, though it may have no rows.

    `carry` names columns that are passed on as text, such as keys, and `carry_if_present` some that may be absent.
    Rows whose cells are all empty are skipped, unless `every_row` says that the output must line up with the table.
    """
    with open_table(source, [*(feature.name for feature in model.features), *carry]) as table:
        input_positions = _find_inputs(table, model, [model.target, weight] if target else [])
        target_position = _find_target(table, model, target, input_positions)
        present = [name for name in carry_if_present if loose_name(name) in map(loose_name, table.names)]
        carry = [*carry, *present]
        carried_positions = [find_columns([name], table.names, source.name)[0] for name in carry]
        weight_position = _find_weight(table, weight)
        input_names = [table.names[position] for position in input_positions] if table.named else None
        readers = [
            InputReader(table, position, feature)
            for position, feature in zip(input_positions, model.features, strict=True)
        ]

        as_numbers = {reader.position: reader.marks for reader in readers if reader.is_plain}
        as_text = [position for position in input_positions if position not in as_numbers]
        as_text += [position for position in (target_position, weight_position) if position is not None]
        as_text = list(dict.fromkeys(as_text + carried_positions))
        batch_size = max(_FEWEST_BATCH_ROWS, _BATCH_CELLS // (len(as_text) + len(as_numbers)))
        empty_rows = _empty_rows_to_keep(table, input_positions) if every_row else "skip"

        n_empty_rows = 0
        for rows in table.stream(as_text, as_numbers, batch_size, empty_rows):
            encoded = np.column_stack([reader.read(rows) for reader in readers])
            n_empty_rows += int(rows.are_empty.sum())
            outcomes = None if target_position is None else read_target(table, model, target_position, rows)
            yield Batch(
                encoded=encoded,
                target=outcomes,
                weights=None if weight_position is None else read_weights(table, weight_position, rows, outcomes),
                carried={name: rows.texts[position] for name, position in zip(carry, carried_positions, strict=True)},
                input_names=input_names,
                notices=_notices(table, readers, n_empty_rows),
                file_sha256=table.sha256 if with_hash else None,
            )


def read_scoring(
    source: Source,
    model: Model,
    *,
    target: WithTarget = None,
    carry: Sequence[str] = (),
    every_row: bool = False,
    weight: str | None = None,
    with_hash: bool = False,
    carry_if_present: Sequence[str] = (),
) -> Batch:
    """Return the whole table as one batch. The options are those of `scoring_batches`."""
    batches = list(
        scoring_batches(
            source,
            model,
            target=target,
            carry=carry,
            every_row=every_row,
            weight=weight,
            with_hash=with_hash,
            carry_if_present=carry_if_present,
        )
    )
    if len(batches) == 1:
        return batches[0]
    targets = [batch.target for batch in batches if batch.target is not None]
    weights = [batch.weights for batch in batches if batch.weights is not None]
    return Batch(
        weights=np.concatenate(weights) if weights else None,
        encoded=np.concatenate([batch.encoded for batch in batches]),
        target=np.concatenate(targets) if targets else None,
        carried={name: [cell for batch in batches for cell in batch.carried[name]] for name in batches[0].carried},
        input_names=batches[0].input_names,
        notices=batches[-1].notices,
        file_sha256=batches[0].file_sha256,
    )


def read_texts(source: Source) -> dict[str, list[str]]:
    """Return the cells of a small table as they are written, by column name."""
    with open_table(source, []) as table:
        columns = table.read(range(len(table.names)), {})
        return {name: columns[position].tolist() for position, name in enumerate(table.names)}


def _notices(table: Table, readers: Sequence[InputReader], n_empty_rows: int) -> tuple[str, ...]:
    notices = list(table.notices)
    for reader in readers:
        notices += reader.notices()
    if n_empty_rows:
        notices.append(f"Scored {row_count_text(n_empty_rows)} of empty cells, with every input missing.")
    return tuple(notices)


def _empty_rows_to_keep(table: Table, input_positions: list[int]) -> EmptyRows:
    """Return which rows of empty cells are real rows.

    Spreadsheets leave such rows at the end. If the table has other columns than the inputs, a real row would have
    something in them, so those at the end are dropped.
    """
    return "keep" if len(input_positions) == len(table.names) else "keep above data"


def _find_inputs(table: Table, model: Model, not_inputs: Sequence[str | None]) -> list[int]:
    """Return the position of each input.

    Where the table or the model has no names, the table must hold just the inputs, in order, apart from `not_inputs`.
    """
    names = [feature.name for feature in model.features]
    table_name = table.source.name
    if not table.named and len(table.names) == len(names):
        return list(range(len(names)))
    try:
        return find_inputs(names, table.names, model.named, table_name, not_inputs)
    except Tree2CodeError as error:
        if not table.named:
            raise Tree2CodeError(
                f"{table_name} has no row of names and {len(table.names)} columns, and the model takes "
                f"{len(names)} inputs. Name the columns, or give just the inputs, in order."
            ) from None
        if table.source.frame is not None and not model.named:
            raise Tree2CodeError(
                f"The model was fitted on {len(names)} columns without names, and the frame has {len(table.names)}. "
                "Give just those, in order, and the target if it is needed."
            ) from None
        if table.source.frame is not None:
            raise
        if len(table.names) == 1 and len(names) > 1:
            raise Tree2CodeError(f"{table_name} reads as a single column. Pass --separator.") from None
        if not model.named:
            raise Tree2CodeError(f"{error} If the first row is data, pass --no-header.") from None
        raise


def _find_target(table: Table, model: Model, with_target: WithTarget, input_positions: list[int]) -> int | None:
    """Return the position of the model's target, or None if it is not to be read."""
    if not with_target:
        return None
    if with_target == "optional":
        inputs = set(input_positions)
        other_names = {loose_name(name) for position, name in enumerate(table.names) if position not in inputs}
        if not model.target or loose_name(model.target) not in other_names:
            return None
    if model.target is None:
        raise Tree2CodeError("The model does not say which column is its target. Train it with a named one.")
    [position] = find_columns([model.target], table.names, table.source.name)
    if position in input_positions:
        raise Tree2CodeError(f"{table.source.name} holds only the inputs. Add the target {model.target!r}.")
    return position


def _find_weight(table: Table, weight: str | None) -> int | None:
    """Return the position of the column of weights, or None if the table has none of that name."""
    if not weight or loose_name(weight) not in map(loose_name, table.names):
        return None
    return find_columns([weight], table.names, table.source.name)[0]

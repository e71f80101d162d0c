"""A file as the rows that a model scores. The model's features decide the types."""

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
WithTarget = Literal["required", "optional"] | None


@dataclass(frozen=True, eq=False)
class Batch:
    encoded: Floats  # as `Model.encode` gives it
    target: Floats | None  # class indices or values; NaN where absent
    carried: Mapping[str, Sequence[str]]  # the cells as written
    input_names: Sequence[str] | None  # as the file spells them
    notices: tuple[str, ...] = ()  # on the file up to here, so the last batch has them all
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
) -> Iterator[Batch]:
    """The rows in file order. There is always a batch, though it may have no rows.

    Rows whose cells are all empty are skipped, unless `every_row` must line up with the file's.
    """
    names = [feature.name for feature in model.features]
    with open_table(source, [*names, *carry]) as table:
        by_position = not table.named and len(table.names) == len(names)
        inputs = list(range(len(names))) if by_position else _find_inputs(table, model)
        targets = _find_target(table, model, target, inputs)
        carried = find_columns(carry, table.names, source.name)
        has_weights = weight is not None and loose_name(weight) in map(loose_name, table.names)
        weighted = find_columns([weight], table.names, source.name) if weight and has_weights else []
        readers = [InputReader(table, at, feature) for at, feature in zip(inputs, model.features, strict=True)]
        numbers = {reader.position: reader.marks for reader in readers if reader.is_plain}
        texts = list(dict.fromkeys([*(at for at in inputs if at not in numbers), *targets, *weighted, *carried]))
        size = max(1000, _BATCH_CELLS // (len(texts) + len(numbers)))
        empty = 0
        for rows in table.stream(texts, numbers, size, _empty_rows(table, inputs) if every_row else "skip"):
            encoded = np.column_stack([reader.read(rows) for reader in readers])
            empty += int(rows.are_empty.sum())
            notices = [*table.notices, *(notice for reader in readers for notice in reader.notices())]
            if empty:
                notices.append(f"Scored {row_count_text(empty)} of empty cells, with every input missing.")
            outcomes = read_target(table, model, targets[0], rows) if targets else None
            yield Batch(
                encoded=encoded,
                target=outcomes,
                weights=read_weights(table, weighted[0], rows, outcomes) if weighted else None,
                carried={name: rows.texts[at] for name, at in zip(carry, carried, strict=True)},
                input_names=[table.names[at] for at in inputs] if table.named else None,
                notices=tuple(notices),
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
) -> Batch:
    """Return the whole table as one batch."""
    batches = list(
        scoring_batches(source, model, target=target, carry=carry, every_row=every_row, weight=weight, with_hash=True)
    )
    if len(batches) == 1:
        return batches[0]
    targets = [batch.target for batch in batches if batch.target is not None]
    weights = [batch.weights for batch in batches if batch.weights is not None]
    return Batch(
        weights=np.concatenate(weights) if weights else None,
        encoded=np.concatenate([batch.encoded for batch in batches]),
        target=np.concatenate(targets) if targets else None,
        carried={name: [cell for batch in batches for cell in batch.carried[name]] for name in carry},
        input_names=batches[0].input_names,
        notices=batches[-1].notices,
        file_sha256=batches[0].file_sha256,
    )


def read_texts(source: Source) -> dict[str, list[str]]:
    """A small table's cells as they are written."""
    with open_table(source, []) as table:
        columns = table.read(range(len(table.names)), {})
        return {name: columns[at].tolist() for at, name in enumerate(table.names)}


def _empty_rows(table: Table, inputs: list[int]) -> EmptyRows:
    """Spreadsheets leave empty rows at the end. A real row would have a key or an outcome, if the file has one."""
    return "keep" if len(inputs) == len(table.names) else "keep above data"


def _find_inputs(table: Table, model: Model) -> list[int]:
    names, holder = [feature.name for feature in model.features], table.source.name
    try:
        return find_inputs(names, table.names, model.named, holder)
    except Tree2CodeError as error:
        if not table.named:
            raise Tree2CodeError(
                f"{holder} has no row of names and {len(table.names)} columns, and the model takes "
                f"{len(names)} inputs. Name the columns, or give just the inputs, in order."
            ) from None
        if len(table.names) == 1 < len(names):
            raise Tree2CodeError(f"{holder} reads as a single column. Pass --separator.") from None
        if not model.named:
            raise Tree2CodeError(f"{error} If the first row is data, pass --no-header.") from None
        raise


def _find_target(table: Table, model: Model, wanted: WithTarget, inputs: list[int]) -> list[int]:
    others = {loose_name(table.names[at]) for at in set(range(len(table.names))) - set(inputs)}
    if not wanted or (wanted == "optional" and loose_name(model.target or "\0") not in others):
        return []
    if model.target is None:
        raise Tree2CodeError("The model does not say which column is its target. Train it with a named one.")
    found = find_columns([model.target], table.names, table.source.name)
    if found[0] in inputs:
        raise Tree2CodeError(f"{table.source.name} holds only the inputs. Add the target {model.target!r}.")
    return found

"""Reads a table to measure a model on: its inputs, and its outcomes and weights where it has them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tree2code.analysis.counting import weight_column
from tree2code.analysis.sample import EncodedTable, Sample, holds_training_rows, without_left_out_rows
from tree2code.api.notices import notify
from tree2code.errors import Tree2CodeError
from tree2code.ir import Bools, Model
from tree2code.ir.metadata import DataOrigin
from tree2code.tables import Source, read_scoring
from tree2code.tables.cells.text_column import TextColumn
from tree2code.tables.dividing.group_ids import read_group_ids
from tree2code.tables.dividing.later_rows import find_later_rows
from tree2code.wording import words

_Cells = Mapping[str, NDArray[np.object_]]  # by column


def read_measured(
    model: Model,
    source: Source,
    target: str | None,
    weight: str | None,
    carry: Sequence[str] = (),
    *,
    divide: bool = True,
) -> EncodedTable:
    """Read a table for a model.

    A column that the user names must be there. The model's own target and weights are read if they are.
    The columns in `carry` are kept as text.

    The model's own table is divided as in training, and loses any rows that were on neither side, unless `divide` is
    false.
    """
    origin = model.provenance.data
    weights_from = weight or weight_column(model)
    batch = read_scoring(
        source,
        replace(model, target=target) if target else model,
        target="required" if target else "optional",
        carry=carry,
        carry_if_present=origin.dividing_columns if origin else (),
        weight=weights_from,
        with_hash=True,
    )
    if weight and batch.weights is None:
        raise Tree2CodeError(f"{source.name} has no column {weight!r}. Correct --weight.")
    notify(batch.notices)
    if batch.weights is None:
        weights_from = None
    else:
        notify([f"Weighted the rows by {weights_from!r}."])
    cells = {name: np.array(texts, object) for name, texts in batch.carried.items()}
    rows = EncodedTable(
        batch.encoded,
        batch.target,
        batch.weights,
        source.stem,
        batch.file_sha256,
        weights_from,
        batch.input_names,
        carried={name: cells[name] for name in carry},
    )
    if origin and origin.group and origin.group.column in cells:
        ids = _text_column(source, origin.group.column, cells, np.ones(len(rows.encoded), bool))
        rows = replace(rows, group_ids=read_group_ids(ids, origin.group.missing)[0])
    if divide and origin and origin.division_sha256 and holds_training_rows(origin, rows):
        return _divided_as_in_training(model, origin, source, rows, cells)
    return rows


def _text_column(source: Source, name: str, cells: _Cells, is_read: Bools) -> TextColumn:
    return TextColumn.from_texts(source.name, name, cells[name][is_read].tolist(), np.flatnonzero(is_read) + 1)


def _divided_as_in_training(
    model: Model, origin: DataOrigin, source: Source, rows: EncodedTable, cells: _Cells
) -> EncodedTable:
    for column in origin.dividing_columns:
        if column not in cells:
            raise Tree2CodeError(
                f"{source.name} holds the model's training rows but not {column!r}, which divided them, so the "
                "holdout cannot be told from the others. Give the table with that column."
            )
    if origin.holdout_after:
        assert rows.target is not None
        has_outcome = ~np.isnan(rows.target)  # training never read the other rows' dates
        dates = _text_column(source, origin.holdout_after.column, cells, has_outcome)
        is_later = np.zeros(len(rows.encoded), bool)
        is_later[has_outcome] = find_later_rows(dates, origin.holdout_after, source)
        rows = replace(rows, is_later=is_later)
    kept = without_left_out_rows(model, rows)
    if n_left_out := len(rows.encoded) - len(kept.encoded):
        notify([f"Left out {words.count_of(n_left_out, 'later row')} of groups that are in training, as training did."])
    return kept


def read_sample(model: Model, source: Source, target: str | None, weight: str | None = None) -> Sample:
    """Read a table for a model, and find which of its rows the model was grown on."""
    return Sample.of_table(model, read_measured(model, source, target, weight))

"""Reads a table to measure a model on: its inputs, and its outcomes and weights where it has them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tree2code.analysis.counting import weight_column
from tree2code.analysis.sample import EncodedTable, Sample
from tree2code.api.notices import notify
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.tables import Source, read_scoring


def read_measured(
    model: Model, source: Source, target: str | None, weight: str | None, carry: Sequence[str] = ()
) -> EncodedTable:
    """Read a table for a model.

    A column that the user names must be there. The model's own target and weights are read if they are.
    The columns in `carry` are kept as text.
    """
    weights_from = weight or weight_column(model)
    batch = read_scoring(
        source,
        replace(model, target=target) if target else model,
        target="required" if target else "optional",
        carry=carry,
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
    carried = {name: np.array(cells, object) for name, cells in batch.carried.items()}
    return EncodedTable(
        batch.encoded,
        batch.target,
        batch.weights,
        source.stem,
        batch.file_sha256,
        weights_from,
        batch.input_names,
        carried,
    )


def read_sample(model: Model, source: Source, target: str | None, weight: str | None = None) -> Sample:
    """Read a table for a model, and find which of its rows the model was grown on."""
    rows = read_measured(model, source, target, weight)
    return Sample.for_model(model, rows.encoded, rows.target, rows.weights)

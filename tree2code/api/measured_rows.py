"""Reads a table to measure a model on: its inputs, and its outcomes and weights where it has them."""

from dataclasses import replace

from tree2code.analysis.counting import weight_column
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.tables import Batch, Source, read_scoring


def read_measured(source: Source, model: Model, target: str | None, weight: str | None) -> Batch:
    """A column that the user names must be there. The model's own target and weights are read if they are."""
    own_weight = weight_column(model)
    named = replace(model, target=target or model.target)
    data = read_scoring(source, named, target="required" if target else "optional", weight=weight or own_weight)
    if weight and data.weights is None:
        raise Tree2CodeError(f"{source.name} has no column {weight!r}. Correct --weight.")
    if data.weights is not None:
        return replace(data, notices=(*data.notices, f"Weighted the rows by {weight or own_weight!r}."))
    return data

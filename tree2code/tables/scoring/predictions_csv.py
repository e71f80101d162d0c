"""Predictions as CSV."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Floats, Model
from tree2code.ir.outputs import output_kind
from tree2code.tables.scoring.batches import Batch
from tree2code.tables.scoring.output_columns import ScoredRows, output_source

_FORMULA = re.compile(r"[=@\t\r].|[+-](?![\d.,]*(?:[eE][+-]?\d+)?$)", re.DOTALL)
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def csv_cell(text: str) -> str:
    """Return a text as a cell of CSV. One that a spreadsheet would run as a formula gains an apostrophe."""
    if _FORMULA.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


class PredictionWriter:
    """Turns batches of rows into lines of CSV: the key columns, and then the outputs that `names` lists.

    Neighbouring outputs that follow from a row's leaf, or from its policy's outcome, are joined once for each of those.
    """

    def __init__(self, model: Model, keys: Sequence[str], names: Sequence[str]) -> None:
        self._model, self._keys, self._names = model, keys, names
        self._runs = [(source, list(run)) for source, run in groupby(names, partial(output_source, model))]
        self._by_leaf: dict[str, NDArray[np.object_]] = {}  # it serves every batch
        self._labels = np.array([csv_cell(str(label)) for label in model.classes], object)

    def header(self) -> bytes:
        """Return the line of names."""
        return (",".join(map(csv_cell, [*self._keys, *self._names])) + "\n").encode()

    def rows(self, batch: Batch) -> bytes:
        """Return a line for each row of the batch."""
        scored = ScoredRows(self._model, batch.encoded)
        columns: list[Iterable[str]] = [map(csv_cell, batch.carried[key]) for key in self._keys]
        for source, run in self._runs:
            if source == "row":
                columns += [self._cells(name, scored) for name in run]
                continue
            joined = self._by_leaf.get(run[0])
            if joined is None:
                joined = self._join(run, scored)
            if source == "leaf":
                self._by_leaf[run[0]] = joined
            columns.append(joined.take(scored.positions(source)).tolist())
        lines = list(map(",".join, zip(*columns, strict=True)))
        if len(self._keys) + len(self._names) == 1:  # a reader would skip an empty line, and lose a row
            lines = [line or '""' for line in lines]
        return "\n".join([*lines, ""]).encode()

    def _join(self, names: Sequence[str], scored: ScoredRows) -> NDArray[np.object_]:
        """Return the joined cells of some outputs for each leaf, for each outcome, or for the model."""
        columns: list[Iterable[str]] = []
        for name in names:
            if output_kind(self._model, name) == "label":
                columns.append(self._predicted_labels(self._model.node_scores))
            else:
                columns.append(map(_cell, scored.lookup_table(name).tolist()))
        return np.array(list(map(",".join, zip(*columns, strict=True))), object)

    def _cells(self, name: str, scored: ScoredRows) -> Iterable[str]:
        """Return the cells of an output that is computed for each row."""
        kind = output_kind(self._model, name)
        if kind == "label":
            return self._predicted_labels(scored.raw)
        return map(_cell if kind == "text" else repr, scored.column(name).tolist())

    def _predicted_labels(self, raw: Floats) -> list[str]:
        labels: list[str] = self._labels.take(self._model.class_indices(raw)).tolist()
        return labels


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return repr(value)
    return "" if value is None else csv_cell(str(value))

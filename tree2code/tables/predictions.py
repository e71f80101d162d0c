"""Predictions as CSV."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from tree2code.ir import Floats, Model
from tree2code.ir.policy import DECISION_COLUMNS
from tree2code.tables.scoring import Batch

_FORMULA = re.compile(r"[=@\t\r].|[+-](?![\d.,]*(?:[eE][+-]?\d+)?$)", re.DOTALL)
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def csv_cell(text: str) -> str:
    """Text that a spreadsheet would run as a formula gains an apostrophe. Numbers and lone signs do not."""
    if _FORMULA.match(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


class PredictionWriter:
    def __init__(self, model: Model, keys: Sequence[str]) -> None:
        self._model, self._keys = model, keys
        self._labels = np.array([csv_cell(str(label)) for label in model.classes], object)
        if model.is_single_tree:  # each leaf's text is made once
            columns = [*self._answers(model.node_scores), map(str, model.rule_numbers.tolist())]
            self._leaf_texts = np.array(list(map(",".join, zip(*columns, strict=True))), object)

    def header(self) -> bytes:
        names = [
            *self._keys,
            "prediction",
            *self._model.probability_columns,
            *["rule_id"] * self._model.is_single_tree,
            *(DECISION_COLUMNS if self._model.decisions else ()),
        ]
        return (",".join(map(csv_cell, names)) + "\n").encode()

    def rows(self, batch: Batch) -> bytes:
        model = self._model
        columns: list[Iterable[str]] = [map(csv_cell, batch.carried[key]) for key in self._keys]
        if model.is_single_tree:
            columns.append(self._leaf_texts.take(model.walker.leaves(batch.encoded)).tolist())
        else:
            columns += self._answers(model.raw_scores(batch.encoded))
        if model.decisions:
            texts = [",".join(csv_cell(text or "") for text in each.columns) for each in model.decisions.outcomes]
            columns.append(map(texts.__getitem__, model.outcome_indices(batch.encoded).tolist()))
        return "\n".join([*map(",".join, zip(*columns, strict=True)), ""]).encode()

    def _answers(self, raw: Floats) -> list[Iterable[str]]:
        model, outputs = self._model, self._model.outputs(raw)
        if not model.classes:
            return [map(repr, outputs[:, 0].tolist())]
        probabilities = (map(repr, outputs[:, at].tolist()) for at in model.probability_columns.values())
        return [self._labels.take(model.class_indices(raw)).tolist(), *probabilities]

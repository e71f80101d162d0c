"""Derives rows of text, to verify the generated code that reads cells.

A misread cell shows only if it changes the answer. So these rows start from the probes of each feature's first few
splits, where that feature decides the path. Each probe is repeated for every way of writing the feature's value.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tree2code.analysis.user_values import text_cells, texts_of
from tree2code.ir import Floats, Ints, Model

_SPLITS_PER_FEATURE = 3
_MAX_CELLS = 200_000
_MIN_ROW_LIMIT = 1000  # however many features there are


@dataclass(frozen=True, eq=False)
class TextRows:
    """A batch of derived rows, both encoded and as text."""

    rows: Floats
    cells: Mapping[int, NDArray[np.object_]]  # a column of text for each used feature, by its index


class _TextProbe(NamedTuple):
    """An encoded row, with one particular way of writing one of its values."""

    row: Floats
    feature_index: int
    text: str | None


class TextProber:
    """Collects the probes of each feature's first splits, and writes them as text."""

    def __init__(self, model: Model) -> None:
        self._model = model
        # For each used feature, the probes of each of its first splits
        self._probes: dict[int, list[Floats]] = {feature_index: [] for feature_index in model.used_features}

    def add(self, rows: Floats, nodes: Ints, node_features: Ints) -> None:
        """Keep those of a tree's probes that are needed. `nodes` gives the node that each row was derived for."""
        splits = np.unique(nodes)
        for node, feature_index in zip(splits.tolist(), node_features[splits].tolist(), strict=True):
            if feature_index in self._probes and len(self._probes[feature_index]) < _SPLITS_PER_FEATURE:
                self._probes[feature_index].append(rows[nodes == node])

    def text_rows(self) -> TextRows | None:
        """Return a row for each way of writing each probed value, or None if there are no probes.

        If that would be too many rows, return a seeded sample of them.
        """
        probes = [probe for feature_index in self._probes for probe in self._text_probes(feature_index)]
        if not probes:
            return None
        row_limit = max(_MIN_ROW_LIMIT, _MAX_CELLS // len(self._probes))
        if len(probes) > row_limit:
            sample = np.sort(np.random.default_rng(0).permutation(len(probes))[:row_limit])
            probes = [probes[position] for position in sample]
        rows = np.array([probe.row for probe in probes])
        cells = {index: text_cells(self._model.features[index], rows[:, index]) for index in self._probes}
        for position, probe in enumerate(probes):
            cells[probe.feature_index][position] = probe.text
        return TextRows(rows, cells)

    def _text_probes(self, feature_index: int) -> Iterator[_TextProbe]:
        feature = self._model.features[feature_index]
        used_features = list(self._probes)
        for split_probes in self._probes[feature_index]:
            rows = split_probes[~np.isinf(split_probes[:, used_features]).any(axis=1)]  # infinity has no valid text
            _, first_with_each_value = np.unique(rows[:, feature_index], return_index=True)
            for row in rows[first_with_each_value]:
                for text in texts_of(feature, float(row[feature_index])):
                    yield _TextProbe(row, feature_index, text)

"""Derived rows for the code that reads text: every way of writing each value, where misreading it would show."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tree2code.analysis.user_values import text_cells, texts_of
from tree2code.ir import Floats, Model

_SPLITS_PER_INPUT = 3
_MOST_CELLS = 200_000


@dataclass(frozen=True, eq=False)
class TextRows:
    rows: Floats  # encoded
    cells: Mapping[int, NDArray[np.object_]]  # the text of each used input, by its position


class TextProber:
    """Collects the probes of each input's first splits, and writes them as text."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._rows: dict[int, list[Floats]] = {at: [] for at in model.used_features}

    def add(self, rows: Floats, nodes: NDArray[np.signedinteger], tested: NDArray[np.signedinteger]) -> None:
        """`nodes` gives the split that each row probes, and `tested` each node's input."""
        splits = np.unique(nodes)
        for node, at in zip(splits.tolist(), tested[splits].tolist(), strict=True):
            if at in self._rows and len(self._rows[at]) < _SPLITS_PER_INPUT:
                self._rows[at].append(rows[nodes == node])

    def batch(self) -> TextRows | None:
        """A row for each text of each value that those splits were probed with. Past a limit, a seeded sample."""
        model = self._model
        varied = [each for at in self._rows for each in self._spelled(at)]
        if not varied:
            return None
        most = max(1000, _MOST_CELLS // len(self._rows))
        if len(varied) > most:
            varied = [varied[place] for place in np.sort(np.random.default_rng(0).permutation(len(varied))[:most])]
        rows = np.array([row for row, _, _ in varied])
        cells = {at: text_cells(model.features[at], rows[:, at]) for at in self._rows}
        for place, (_, at, text) in enumerate(varied):
            cells[at][place] = text
        return TextRows(rows, cells)

    def _spelled(self, at: int) -> Iterator[tuple[Floats, int, str | None]]:
        feature, used = self._model.features[at], list(self._rows)
        for rows in self._rows[at]:
            rows = rows[~np.isinf(rows[:, used]).any(axis=1)]  # an infinity is no plain number
            for first in np.unique(rows[:, at], return_index=True)[1]:
                yield from ((rows[first], at, text) for text in texts_of(feature, float(rows[first, at])))

"""Counts the categories that a model never saw, as the rows stream past, so that the report can name a few."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from tree2code.ir import Model
from tree2code.ir.metadata import Baselines
from tree2code.ir.reading_rules import trim
from tree2code.tables import Batch

_MOST_NAMED = 3  # a feed may have put identifiers there
_MOST_COUNTED = 10_000  # past this many, the rarer half are forgotten


@dataclass(frozen=True)
class NewCategories:
    """What one input holds that the model never saw."""

    rows: int
    distinct: int
    commonest: list[tuple[str, int]]  # a few, each with its rows
    exact: bool  # if not, there were too many to keep, and all but `rows` are lower bounds


class NewCategoryCounter:
    """Counts the new categories of the watched inputs. The batches must carry the cells of `columns`."""

    def __init__(self, model: Model, baselines: Baselines) -> None:
        self._model = model
        features = [model.features[watched.input] for watched in baselines.watched]
        self.columns = [feature.name for feature in features if feature.is_categorical]
        self._counts: dict[str, Counter[str]] = {column: Counter() for column in self.columns}
        self._rows: Counter[str] = Counter()
        self._overflowed: set[str] = set()

    def watch(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """Yield the batches, counting each as it passes."""
        for batch in batches:
            for column in self._counts.keys() & batch.carried.keys():
                self._count(column, batch)
            yield batch

    def found(self) -> dict[str, NewCategories]:
        """Return what was counted, for each column that had new categories."""
        found = {}
        for column, counts in self._counts.items():
            if counts:
                is_exact = column not in self._overflowed
                commonest = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))[:_MOST_NAMED]
                distinct = len(counts) if is_exact else _MOST_COUNTED
                found[column] = NewCategories(self._rows[column], distinct, commonest, is_exact)
        return found

    def _count(self, column: str, batch: Batch) -> None:
        index = self._model.input_positions[column]
        feature = self._model.features[index]
        new_rows = np.flatnonzero(feature.prepare(batch.encoded[:, index]) == len(feature.categories)).tolist()
        cells = batch.carried[column]
        self._rows[column] += len(new_rows)
        self._counts[column].update(trim(cells[row]) for row in new_rows)
        if len(self._counts[column]) > _MOST_COUNTED:
            self._counts[column] = Counter(dict(self._counts[column].most_common(_MOST_COUNTED // 2)))
            self._overflowed.add(column)

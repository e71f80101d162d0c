"""Derives probes from a model: rows that reach each split, and lie on and just beside its boundary.

Real rows seldom land exactly on a threshold or in a rare leaf, which is where generated code would go wrong.
To probe a node, start from a random typical row, and change the features that the node's path tests so that the
row reaches it. Then copy that row for each value worth trying. For `income <= 50` under `age > 30`:

    age      income
    33.75    50                   on the threshold
    33.75    50.00000000000001    the next float above it
    33.75    missing
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tree2code.analysis.probe_values import FIRST_DAY, HUGE, LAST_DAY, ProbeValues
from tree2code.ir import LEAF, Feature, Floats, Ints, Model, Tree
from tree2code.ir.policy import special_codes_of
from tree2code.ir.regions import Interval, Region, regions

_CELLS_PER_BATCH = 1_000_000
_MIN_TYPICAL_ROWS = 4
_MAX_TYPICAL_ROWS = 512


@dataclass(frozen=True, eq=False)
class Probes:
    """A batch of derived rows."""

    rows: Floats  # encoded
    nodes: Ints  # the node that each row was derived for


class _Sweep(NamedTuple):
    """Probes for one node, which are a row inside the node's region with one feature set to each of some values."""

    node: int
    region: Region
    feature_index: int
    values: list[float]


class Prober:
    """Derives the probes of one model. They are seeded, and so the same on every run."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._values = [ProbeValues(feature, special_codes_of(model.policy, feature)) for feature in model.features]
        self._typical_rows = _typical_rows(model)

    def at_splits(self, tree_index: int) -> Iterator[Probes]:
        """Yield probes for each split: its threshold, the next float, missing, and each special code or category."""
        return self._batches(self._split_sweeps(self._model.trees[tree_index]), seed=tree_index)

    def at_rule_edges(self, tree_index: int) -> Iterator[Probes]:
        """Yield probes on both sides of every edge of every leaf's region."""
        return self._batches(self._leaf_sweeps(self._model.trees[tree_index]), seed=tree_index)

    def row_inside(self, region: Region, start: list[float] | None = None) -> list[float] | None:
        """Return an encoded row inside the region, or None if there is none.

        The features that the region leaves free take their values from `start`, or else from a typical row.
        """
        row = (self._typical_rows[0] if start is None else start).copy()
        for feature_index, condition in region.items():
            value = self._values[feature_index].value_meeting(condition)
            if value is None:
                return None
            row[feature_index] = value
        return row

    def _split_sweeps(self, tree: Tree) -> Iterator[_Sweep]:
        if len(tree) == 1:  # a tree with no split still needs a row
            yield _Sweep(0, {}, 0, [math.nan])
        node_features = tree.feature.tolist()
        thresholds = tree.threshold.tolist()
        for node, region in regions(self._model.features, tree):
            feature_index = node_features[node]
            if feature_index == LEAF:
                continue
            feature_values = self._values[feature_index]
            values = feature_values.around(thresholds[node]) + feature_values.special_values
            if feature_index in region:  # a split higher up tests the same feature, and a probe must still get here
                values = feature_values.restrict(values, region[feature_index])
            yield _Sweep(node, region, feature_index, values)

    def _leaf_sweeps(self, tree: Tree) -> Iterator[_Sweep]:
        is_leaf = (tree.feature == LEAF).tolist()
        for node, region in regions(self._model.features, tree):
            if not is_leaf[node]:
                continue
            for feature_index, condition in region.items():
                feature_values = self._values[feature_index]
                values = []
                if isinstance(condition, Interval):
                    if condition.above is not None:
                        values += feature_values.around(condition.above)
                    values += feature_values.around(condition.at_most)
                yield _Sweep(node, region, feature_index, values + feature_values.special_values)

    def _batches(self, sweeps: Iterator[_Sweep], seed: int) -> Iterator[Probes]:
        """Turn the sweeps into rows. A sweep whose region no row can be in is dropped."""
        rng = np.random.default_rng(seed)
        batch: list[_Sweep] = []
        base_rows: list[list[float]] = []
        n_cells = 0
        region = base_row = None
        for sweep in sweeps:
            if sweep.region is not region:  # the sweeps of one leaf share a row
                region = sweep.region
                base_row = self.row_inside(region, self._typical_rows[rng.integers(len(self._typical_rows))])
            if base_row is None:
                continue
            batch.append(sweep)
            base_rows.append(base_row)
            n_cells += len(sweep.values) * len(base_row)
            if n_cells >= _CELLS_PER_BATCH:
                yield _expand_sweeps(batch, base_rows)
                batch, base_rows = [], []
                n_cells = 0
        if batch:
            yield _expand_sweeps(batch, base_rows)


def _expand_sweeps(sweeps: list[_Sweep], base_rows: list[list[float]]) -> Probes:
    """Copy each sweep's base row once for each of its values, and put the value in."""
    nodes, _, feature_indices, values = zip(*sweeps, strict=True)
    sweep_of_row = np.repeat(np.arange(len(sweeps)), list(map(len, values)))
    rows = np.array(base_rows)[sweep_of_row]
    rows[np.arange(len(rows)), np.array(feature_indices)[sweep_of_row]] = np.concatenate(values)
    return Probes(rows, np.array(nodes)[sweep_of_row])


def _typical_rows(model: Model) -> list[list[float]]:
    """Return random rows whose values are like those that the model tests, so that they take varied paths."""
    rng = np.random.default_rng(0)
    n_rows = max(_MIN_TYPICAL_ROWS, min(_MAX_TYPICAL_ROWS, _CELLS_PER_BATCH // len(model.features)))
    node_features = np.concatenate([tree.feature for tree in model.trees])
    thresholds = np.concatenate([tree.threshold for tree in model.trees])
    is_ordinary = np.abs(thresholds) < HUGE
    columns = []
    for feature_index, feature in enumerate(model.features):
        pool = feature.codes if feature.is_categorical else thresholds[(node_features == feature_index) & is_ordinary]
        columns.append(_typical_column(feature, pool, n_rows, rng))
    return [row.tolist() for row in np.column_stack(columns)]


def _typical_column(feature: Feature, pool: Floats, n_rows: int, rng: np.random.Generator) -> Floats:
    """Draw from the feature's categories, or from its thresholds with some noise added."""
    column: Floats = rng.choice(pool, n_rows) if len(pool) else np.zeros(n_rows)
    if feature.is_categorical:
        return column
    spread = np.std(column)
    column = column + rng.normal(size=n_rows) * (spread if spread > 0 else 1) / 2
    return np.clip(column.round(), FIRST_DAY, LAST_DAY) if feature.kind == "date" else column

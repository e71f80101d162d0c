"""Counting a table's rows on a model's nodes."""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from tree2code.ir.arrays import Floats, Ints
from tree2code.ir.metadata import DataOrigin, Role
from tree2code.ir.model import Model
from tree2code.ir.tree import Counts

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def describe_data(
    name: str | None, encoded: Floats, target: Floats | Ints | None, file_sha256: str | None = None
) -> DataOrigin:
    """Return the name, size and hashes of a table of training rows."""
    digest = hashlib.sha256(np.ascontiguousarray(np.where(np.isnan(encoded), np.nan, encoded)).data)
    if target is not None:
        digest.update(np.ascontiguousarray(target, np.float64).data)
    return DataOrigin(name, digest.hexdigest(), len(encoded), "training", file_sha256)


def is_own_table(model: Model, encoded: Floats, target: Floats | None) -> bool:
    """Whether these are the rows that the model's counts and figures come from."""
    data = model.provenance.data
    return data is not None and describe_data(None, encoded, target).sha256 == data.sha256


def unordered_hash(encoded: Floats, target: Floats | Ints) -> str:
    """The same for the same rows in any order."""
    keys = row_keys([*encoded.T, target.astype(np.float64)], len(encoded))
    return hashlib.sha256(np.sort(keys).data).hexdigest()


def row_keys(columns: Iterable[Floats], rows: int) -> NDArray[np.uint64]:
    """A 64-bit hash of each row."""
    keys = np.zeros(rows, np.uint64)
    for column in columns:
        keys ^= np.where(np.isnan(column), np.nan, column + 0.0).view(np.uint64)  # one NaN, and one zero
        for _ in range(2):
            keys ^= keys >> np.uint64(32)
            keys *= _MIXER
    return keys


def sample_role(model: Model) -> Role:
    """Return what the rows behind `Tree.counts` and `Evaluation.training` are, as in "the training rows".

    An imported model's may be "calibration" rows, or a "sample" that it was not fitted on.
    """
    return model.provenance.data.role if model.provenance.data else "training"


def weight_column(model: Model) -> str | None:
    """The column of row weights that the model's figures were measured with, if there was one."""
    data, weighting = model.provenance.data, model.provenance.weighting
    if data and data.weight:
        return data.weight
    return weighting.column if weighting else None


def uncalibrated_probabilities(model: Model) -> Floats | None:
    """The positive class's probability at each node before calibration. None if the model does not record it."""
    calibration = model.provenance.calibration
    if calibration is None or calibration.before is None:
        return None
    of_second_class = np.array(calibration.before, np.float64)
    return of_second_class if model.positive else 1 - of_second_class


def count_rows(model: Model, encoded: Floats, target: Floats | Ints | None = None, tree: int = 0) -> Counts:
    """Counts for one tree. `target` holds class indices, or regression values."""
    counted = model.trees[tree]
    size = len(counted)
    leaves = model.walker.leaves(encoded, tree)

    def per_node(reached: Ints) -> Ints:
        return counted.sum_below(np.bincount(reached, minlength=size).astype(np.float64)).astype(np.int64)

    missing = np.zeros(size, np.int64)
    for at in np.unique(counted.feature[counted.splits]):
        gaps = np.isnan(model.features[at].prepare(encoded[:, at]))
        if gaps.any():
            missing = np.where(counted.feature == at, per_node(leaves[gaps]), missing)
    if target is None:
        return Counts(per_node(leaves), None, missing)
    if model.classes:
        cells = leaves * model.n_outputs + target.astype(np.intp)
        totals = np.bincount(cells, minlength=size * model.n_outputs).astype(np.float64)
    else:
        totals = np.bincount(leaves, target, minlength=size).astype(np.float64)
    return Counts(per_node(leaves), counted.sum_below(totals.reshape(size, -1)), missing)

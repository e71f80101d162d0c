"""Counts the rows that reach each node of a tree, and identifies the table that they come from.

A model records a hash of its table's values. So it can tell its own rows from new ones, whatever their file is called.
"""

import hashlib
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from tree2code.ir.arrays import Bools, Floats, Ints
from tree2code.ir.metadata import DataOrigin, Role
from tree2code.ir.model import Model
from tree2code.ir.tree import Counts, Tree

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio: multiplying by it spreads the bits


def describe_data(
    name: str | None, encoded: Floats, target: Floats | Ints | None, file_sha256: str | None = None
) -> DataOrigin:
    """Return the name, size and hashes of a table of training rows."""
    with_one_nan = np.where(np.isnan(encoded), np.nan, encoded)  # NaN has many bit patterns
    digest = hashlib.sha256(np.ascontiguousarray(with_one_nan).data)
    if target is not None:
        digest.update(np.ascontiguousarray(target, np.float64).data)
    return DataOrigin(name, digest.hexdigest(), len(encoded), "training", file_sha256)


def is_own_table(model: Model, encoded: Floats, target: Floats | None) -> bool:
    """Return whether these are the rows that the model's counts and figures come from."""
    data = model.provenance.data
    return data is not None and describe_data(None, encoded, target).sha256 == data.sha256


def unordered_hash(encoded: Floats, target: Floats | Ints) -> str:
    """Return a hash of a table that does not depend on the order of its rows."""
    keys = row_keys([*encoded.T, target.astype(np.float64)], len(encoded))
    return hashlib.sha256(np.sort(keys).data).hexdigest()


def division_hash(group_ids: Ints | None, is_later: Bools | None) -> str:
    """Return a hash of which rows share an id, and of which are later. It does not depend on how they are spelled."""
    digest = hashlib.sha256()
    if group_ids is not None:
        digest.update(first_rows(group_ids).astype("<i8").data)
    if is_later is not None:
        digest.update(np.packbits(is_later).data)
    return digest.hexdigest()


def first_rows(group_ids: Ints) -> Ints:
    """Return for each row the first row that has the same number."""
    _, first_of_group, group_of_row = np.unique(group_ids, return_index=True, return_inverse=True)
    return first_of_group[group_of_row]


def row_keys(columns: Iterable[Floats], n_rows: int) -> NDArray[np.uint64]:
    """Return a 64-bit hash of each row."""
    keys = np.zeros(n_rows, np.uint64)
    for column in columns:
        keys ^= np.where(np.isnan(column), np.nan, column + 0.0).view(np.uint64)  # all NaNs alike, and -0.0 as 0.0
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
    """Return the column of row weights that the model's figures were measured with, if there was one."""
    data = model.provenance.data
    weighting = model.provenance.weighting
    if data and data.weight:
        return data.weight
    return weighting.column if weighting else None


def uncalibrated_probabilities(model: Model) -> Floats | None:
    """Return the positive class's probability at each node before calibration, or None if that is not recorded."""
    calibration = model.provenance.calibration
    if calibration is None or calibration.before is None:
        return None
    of_second_class = np.array(calibration.before, np.float64)
    return of_second_class if model.positive else 1 - of_second_class


def count_rows(model: Model, encoded: Floats, target: Floats | Ints | None = None, tree_index: int = 0) -> Counts:
    """Count the rows that reach each node of one tree. `target` holds class indices, or a regression's values."""
    tree = model.trees[tree_index]
    leaves = model.walker.leaves(encoded, tree_index)
    missing = np.zeros(len(tree), np.int64)
    for feature_index in np.unique(tree.feature[tree.splits]):
        is_missing = np.isnan(model.features[feature_index].prepare(encoded[:, feature_index]))
        if is_missing.any():
            missing = np.where(tree.feature == feature_index, _rows_per_node(tree, leaves[is_missing]), missing)
    totals = None if target is None else _totals_per_node(model, tree, leaves, target)
    return Counts(_rows_per_node(tree, leaves), totals, missing)


def _rows_per_node(tree: Tree, leaves: Ints) -> Ints:
    rows_per_leaf = np.bincount(leaves, minlength=len(tree)).astype(np.float64)
    return tree.sum_below(rows_per_leaf).astype(np.int64)


def _totals_per_node(model: Model, tree: Tree, leaves: Ints, target: Floats | Ints) -> Floats:
    """Return each node's number of rows in each class or, for a regression, the sum of its rows' targets."""
    if model.classes:
        leaf_and_class = leaves * model.n_outputs + target.astype(np.intp)
        totals = np.bincount(leaf_and_class, minlength=len(tree) * model.n_outputs).astype(np.float64)
    else:
        totals = np.bincount(leaves, target, minlength=len(tree)).astype(np.float64)
    return tree.sum_below(totals.reshape(len(tree), -1))

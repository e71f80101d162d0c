"""Finds leaks: columns that give the target away, and so were probably recorded after the outcome was known.

Each column gets two tests, on a sample of the rows. It is a leak if a small tree on that column alone predicts
unseen rows almost perfectly. It is also a leak if one of its values marks out a class, as a recovered amount
of 0 marks out the loans that were repaid.
"""

from dataclasses import replace

import numpy as np

from tree2code.analysis.groups import linked_groups
from tree2code.analysis.sampling import assign_folds
from tree2code.ir import Bools, Floats
from tree2code.ir.values import category_text
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.cart.growing import grow
from tree2code.training.cart.ranking import RankedTable
from tree2code.training.cart.settings import GrowthSettings
from tree2code.training.folds import plan_folds
from tree2code.training.losses import node_losses

_MIN_ROWS = 40  # with fewer, any column can look perfect
_MIN_CLASS_ROWS = 20
_SAMPLE_SIZE = 5_000
# A column is a leak if it alone removes this share of the loss. An honest measurement can explain much of an amount
# or of a species. With two classes, 0.8 is what a copy of the target removes if one label in 50 is changed.
_LEAK_SHARE = 0.95
_TWO_CLASS_LEAK_SHARE = 0.8
_NEGLIGIBLE_LOSS = 1e-12  # relative to the largest loss of a node
# A value marks out a class if nearly all rows of the class have it, and few of the other rows do.
_MIN_SHARE_IN_CLASS = 0.99
_MAX_SHARE_ELSEWHERE = 0.2


def find_leaks(data: Dataset) -> dict[str, str]:
    """Return the name of each column that leaks, with the evidence as a phrase that can follow the name."""
    if len(data.target) < _MIN_ROWS:
        return {}
    sample = _sample_rows(data)
    groups = linked_groups(sample.features, sample.encoded, sample.target, sample.group_ids)
    is_test_row = plan_folds(sample.target, groups, seed=0, n_folds=3)[0] == 0
    leak_share = _TWO_CLASS_LEAK_SHARE if len(sample.classes) == 2 else _LEAK_SHARE
    evidence = {}
    for feature_index, feature in enumerate(sample.features):
        one_column = replace(sample, features=(feature,), encoded=sample.encoded[:, feature_index, None])
        share = _share_explained(one_column, is_test_row)
        if share >= leak_share:
            evidence[feature.name] = f"alone explains {share:.0%} of the target"
        elif phrase := _describe_class_marker(one_column):
            evidence[feature.name] = phrase
    return evidence


def _sample_rows(data: Dataset) -> Dataset:
    """Return a stratified sample of some thousands of rows, together with all the rows of any rare class."""
    n_folds = max(1, len(data.target) // _SAMPLE_SIZE)
    is_sampled = assign_folds(data.target, n_folds, seed=0) == 0
    if data.classes:
        size_of_class = np.bincount(data.target)[data.target.astype(np.intp)]
        is_sampled |= size_of_class <= _SAMPLE_SIZE // len(data.classes)
    return data.only_rows(np.flatnonzero(is_sampled))


def _share_explained(one_column: Dataset, is_test_row: Bools) -> float:
    """Grow a small tree on the other rows, and return the share of the loss on the test rows that it removes."""
    depth = max(5, len(one_column.classes).bit_length() + 2)  # enough for a few leaves to each class
    settings = GrowthSettings("entropy" if one_column.classes else "squared_error", max_depth=depth, min_samples_leaf=3)
    grown = grow(one_column, RankedTable(one_column), settings, np.flatnonzero(~is_test_row))
    losses = node_losses(one_column, grown, np.flatnonzero(is_test_row)).validation
    root_loss = losses[0]
    if root_loss <= _NEGLIGIBLE_LOSS * abs(losses).max() or len(np.unique(one_column.target[is_test_row])) < 2:
        return 0.0  # there is nothing to explain
    return float(1 - losses[grown.tree.leaves].sum() / root_loss)


def _describe_class_marker(one_column: Dataset) -> str | None:
    """Return the evidence that one of the column's values marks out a class, or None if no value does."""
    [feature] = one_column.features
    values, value_of_row = np.unique(feature.prepare(one_column.encoded[:, 0]), return_inverse=True)
    weights: Floats = np.ones(len(value_of_row)) if one_column.weights is None else one_column.weights
    for class_index, label in enumerate(one_column.classes):
        in_class = one_column.target == class_index
        if min(in_class.sum(), (~in_class).sum()) < _MIN_CLASS_ROWS:
            continue
        commonest = np.bincount(value_of_row[in_class], weights[in_class]).argmax()
        is_blank = np.isnan(values[commonest])
        is_zero = values[commonest] == 0 and not feature.is_categorical
        if len(one_column.classes) > 2 and not (is_blank or is_zero):
            continue  # any other value may be honest: one species of several may live on only one island
        has_value = value_of_row == commonest
        share_in_class = np.average(has_value[in_class], weights=weights[in_class])
        share_elsewhere = np.average(has_value[~in_class], weights=weights[~in_class])
        if share_in_class >= _MIN_SHARE_IN_CLASS and share_elsewhere <= _MAX_SHARE_ELSEWHERE:
            state = "is blank" if is_blank else "has the same value"
            return (
                f"alone nearly gives the target away: it {state} in {share_in_class:.1%} of the rows of class "
                f"{category_text(label)!r}, and in {share_elsewhere:.1%} of the others"
            )
    return None

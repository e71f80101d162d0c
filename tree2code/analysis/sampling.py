"""Divides rows at random into folds, or into training rows and a holdout.

Both are stratified: the rows are put in order of their target and dealt out in turn, so every part gets its share
of each class, or of each band of a numeric target. Rows that have the same number in `groups` are dealt as one.
"""

from typing import NamedTuple

import numpy as np

from tree2code.ir import Bools, Floats, Ints


class _RowGroups(NamedTuple):
    target: Floats | Ints  # per group: the target of its first row
    sizes: Ints  # per group
    group_of_row: Ints


def assign_folds(target: Floats | Ints, n_folds: int, seed: int, groups: Ints | None = None) -> Ints:
    """Return the fold of each row."""
    rng = np.random.default_rng(seed)
    row_groups = _group_rows(target, groups)
    n_groups = len(row_groups.sizes)
    # Each round deals one group to every fold. The rounds are shuffled, so that no fold always gets the lowest target.
    n_rounds = n_groups // n_folds + 1
    rounds = rng.permuted(np.tile(np.arange(n_folds), (n_rounds, 1)), axis=1)
    fold_of_group = np.empty(n_groups, np.intp)
    fold_of_group[_dealing_order(row_groups, rng)] = rounds.ravel()[:n_groups]
    return fold_of_group[row_groups.group_of_row]


def draw_holdout(
    target: Floats | Ints, fraction: float, seed: int, by_class: bool, groups: Ints | None = None
) -> Bools:
    """Return whether each row is held out. With `by_class`, every class keeps at least one row for training."""
    row_groups = _group_rows(target, groups)
    group_of_row = row_groups.group_of_row
    n_groups = len(row_groups.sizes)
    # Going through the groups in order, hold one out whenever the number that is due, rounded, goes up.
    n_due = np.floor(np.arange(n_groups + 1) * fraction + 0.5)
    is_held_out = np.empty(n_groups, bool)
    is_held_out[_dealing_order(row_groups, np.random.default_rng(seed))] = np.diff(n_due) > 0
    if by_class:
        classes, first_rows = np.unique(target, return_index=True)
        has_training_rows = np.isin(classes, target[~is_held_out[group_of_row]])
        is_held_out[group_of_row[first_rows[~has_training_rows]]] = False
    return is_held_out[group_of_row]


def _group_rows(target: Floats | Ints, groups: Ints | None) -> _RowGroups:
    if groups is None:
        return _RowGroups(target, np.ones(len(target), np.intp), np.arange(len(target)))
    _, first_rows, group_of_row, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    return _RowGroups(target[first_rows], sizes, group_of_row)


def _dealing_order(row_groups: _RowGroups, rng: np.random.Generator) -> Ints:
    """Return the groups in order of their target, then of their size, and then at random."""
    shuffled = rng.permutation(len(row_groups.target))
    return shuffled[np.lexsort((row_groups.sizes[shuffled], row_groups.target[shuffled]))]

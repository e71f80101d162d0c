"""Parting rows at random, with each class, or each band of the target, shared out evenly.

Rows that have the same number in `groups` stay together.
"""

import numpy as np

from tree2code.ir import Bools, Floats, Ints


def folds_of(target: Floats | Ints, folds: int, seed: int, groups: Ints | None = None) -> Ints:
    """A fold for each row."""
    rng = np.random.default_rng(seed)
    group_target, sizes, group_of_row = _grouped(target, groups)
    fold = np.empty(len(sizes), np.intp)
    # Deal the groups in order of the target, shuffling each round so that no fold always gets the lowest.
    rounds = rng.permuted(np.tile(np.arange(folds), (len(sizes) // folds + 1, 1)), axis=1)
    fold[_in_order(group_target, sizes, rng)] = rounds.ravel()[: len(sizes)]
    return fold[group_of_row]


def holdout_of(target: Floats | Ints, fraction: float, seed: int, by_class: bool, groups: Ints | None = None) -> Bools:
    """Which rows to hold out. Every class keeps a row for training."""
    group_target, sizes, group_of_row = _grouped(target, groups)
    order = _in_order(group_target, sizes, np.random.default_rng(seed))
    held = np.empty(len(sizes), bool)
    held[order] = np.diff(np.floor(np.arange(len(sizes) + 1) * fraction + 0.5)) > 0
    if by_class:
        classes, firsts = np.unique(target, return_index=True)
        untrained = ~np.isin(classes, target[~held[group_of_row]])
        held[group_of_row[firsts[untrained]]] = False
    return held[group_of_row]


def _grouped(target: Floats | Ints, groups: Ints | None) -> tuple[Floats | Ints, Ints, Ints]:
    """Each group's target, which is its first row's; each group's size; and each row's group."""
    if groups is None:
        return target, np.ones(len(target), np.intp), np.arange(len(target))
    _, firsts, group_of_row, sizes = np.unique(groups, return_index=True, return_inverse=True, return_counts=True)
    return target[firsts], sizes, group_of_row


def _in_order(target: Floats | Ints, sizes: Ints, rng: np.random.Generator) -> Ints:
    """By target, then by size, then at random."""
    shuffled = rng.permutation(len(target))
    return shuffled[np.lexsort((sizes[shuffled], target[shuffled]))]

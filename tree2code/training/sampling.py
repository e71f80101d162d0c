"""Parting rows at random, with each class, or each band of the target, shared out evenly."""

import numpy as np

from tree2code.ir import Bools, Floats, Ints


def folds_of(target: Floats | Ints, folds: int, seed: int) -> Ints:
    """A fold for each row."""
    fold = np.empty(len(target), np.intp)
    rng = np.random.default_rng(seed)
    # Deal the rows in order of the target, shuffling each round so that no fold always gets the lowest.
    rounds = rng.permuted(np.tile(np.arange(folds), (len(target) // folds + 1, 1)), axis=1)
    fold[_by_target(target, rng)] = rounds.ravel()[: len(target)]
    return fold


def holdout_of(target: Floats | Ints, fraction: float, seed: int, by_class: bool) -> Bools:
    """Which rows to hold out. Every class keeps a row for training."""
    order = _by_target(target, np.random.default_rng(seed))
    held = np.empty(len(target), bool)
    held[order] = np.diff(np.floor(np.arange(len(target) + 1) * fraction + 0.5)) > 0
    if by_class:
        classes, firsts = np.unique(target, return_index=True)
        held[firsts[~np.isin(classes, target[~held])]] = False
    return held


def _by_target(target: Floats | Ints, rng: np.random.Generator) -> Ints:
    shuffled = rng.permutation(len(target))
    return shuffled[np.argsort(target[shuffled], kind="stable")]

"""Divides a table's rows into the folds of a cross-validation."""

import math

import numpy as np

from tree2code.analysis.sampling import assign_folds
from tree2code.ir import Floats, Ints

FOLDS = 5
ENOUGH_VALIDATION_ROWS = 100_000  # a large table runs only as many folds as it takes to reach this


def plan_folds(target: Floats | Ints, groups: Ints | None, seed: int, n_folds: int = FOLDS) -> tuple[Ints, int]:
    """Return the fold of each row, and how many of the folds to run. Rows of one group stay in one fold."""
    n_groups = len(target) if groups is None else len(np.unique(groups))
    if n_groups < 2:  # a single group cannot both grow a tree and test it, so its rows are separated
        groups = None
        n_groups = len(target)
    enough_folds = math.ceil(n_folds * ENOUGH_VALIDATION_ROWS / len(target))
    n_folds = min(n_folds, n_groups)
    return assign_folds(target, n_folds, seed, groups), min(n_folds, enough_folds)

"""Finds rows that are copies of one another, so that the holdout and the folds can keep them together.

If a row is trained on and its copy is tested on, a tree that learns by heart looks good. Rows with equal features
are copies, except in two cases:

- The features have so few values that rows would repeat about as often by chance.
- The equal rows are so many that they are a segment of the population, which training must not lose.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from tree2code.analysis.counting import row_keys
from tree2code.ir import Feature, Floats, Ints

# A set of equal rows is a segment if it is over this share of the table, or over this size with different targets.
_SEGMENT_SHARE = 0.05
_MIXED_SEGMENT_SIZE = 50
_TOO_MANY_VALUES_FOR_CHANCE = 100  # rows do not agree by chance on a numeric feature with this many values
_CHANCE_MARGIN = 1.2  # how many times more distinct rows a shuffled table may have
_COLUMNS_IN_QUICK_TEST = 3


def repeat_groups(features: Sequence[Feature], encoded: Floats, target: Floats | Ints) -> Ints | None:
    """Return for each row the first row that it is a copy of, or else the row itself. Return None if none is a copy."""
    n_rows = len(encoded)
    # In most large tables the first few columns already tell all the rows apart.
    if _count_distinct_rows(encoded.T[:_COLUMNS_IN_QUICK_TEST], n_rows) == n_rows:
        return None
    keys = row_keys(encoded.T, n_rows)
    _, first_rows, group_of_row, sizes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    if len(sizes) == n_rows or _repeat_by_chance(features, encoded, first_rows):
        return None
    first_equal_row = first_rows[group_of_row]
    has_mixed_targets = np.bincount(group_of_row, target != target[first_equal_row]) > 0
    is_segment = (sizes > _SEGMENT_SHARE * n_rows) | (has_mixed_targets & (sizes > _MIXED_SEGMENT_SIZE))
    if (is_segment | (sizes == 1)).all():
        return None
    return np.where(is_segment[group_of_row], np.arange(n_rows), first_equal_row)


def _repeat_by_chance(features: Sequence[Feature], encoded: Floats, distinct_rows: Ints) -> bool:
    """Return whether most rows repeat, and about as many would if each column were shuffled separately."""
    if len(distinct_rows) > len(encoded) / 2:
        return False
    for feature, column in zip(features, encoded[distinct_rows].T, strict=True):
        if not feature.is_categorical and len(np.unique(column)) >= _TOO_MANY_VALUES_FOR_CHANCE:
            return False
    rng = np.random.default_rng(0)
    shuffled_columns = (rng.permutation(column) for column in encoded.T)
    return _count_distinct_rows(shuffled_columns, len(encoded)) <= _CHANCE_MARGIN * len(distinct_rows)


def _count_distinct_rows(columns: Iterable[Floats], n_rows: int) -> int:
    keys = np.sort(row_keys(columns, n_rows))
    return 1 + int(np.count_nonzero(keys[1:] != keys[:-1]))

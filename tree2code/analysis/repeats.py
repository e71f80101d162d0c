"""Finds rows that are copies of one another. Split across a holdout or folds, they would reward learning by heart."""

from collections.abc import Iterable, Sequence

import numpy as np

from tree2code.analysis.counting import row_keys
from tree2code.ir import Feature, Floats, Ints

_LARGEST_SHARE = 0.05  # of the table: more equal rows than this are a segment, which training must not lose
_MOST_WITH_MIXED_OUTCOMES = 50  # and so are more than this many whose outcomes differ
_MANY_VALUES = 100  # a number with this many is too fine for rows to agree on by chance


def repeat_groups(features: Sequence[Feature], encoded: Floats, target: Floats | Ints) -> Ints | None:
    """For each row, the first row that it is a copy of, which may be itself. None if no row is a copy.

    Rows are copies when all their inputs are equal, unless the inputs have so few values that this is natural.
    """
    rows = len(encoded)
    if _count_distinct(encoded.T[:3], rows) == rows:  # most large tables end here
        return None
    keys = row_keys(encoded.T, rows)
    _, firsts, kind, sizes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
    if len(sizes) == rows or _repeats_are_natural(features, encoded, firsts):
        return None
    is_mixed = np.bincount(kind, target != target[firsts[kind]]) > 0
    is_segment = (sizes > _LARGEST_SHARE * rows) | (is_mixed & (sizes > _MOST_WITH_MIXED_OUTCOMES))
    if (is_segment | (sizes == 1)).all():
        return None
    return np.where(is_segment[kind], np.arange(rows), firsts[kind])


def _repeats_are_natural(features: Sequence[Feature], encoded: Floats, distinct_rows: Ints) -> bool:
    """Whether most rows repeat, and about as many would if each column were shuffled on its own."""
    if len(distinct_rows) > len(encoded) / 2:
        return False
    for feature, column in zip(features, encoded[distinct_rows].T, strict=True):
        if not feature.is_categorical and len(np.unique(column)) >= _MANY_VALUES:
            return False
    rng = np.random.default_rng(0)
    shuffled = (rng.permutation(column) for column in encoded.T)
    return _count_distinct(shuffled, len(encoded)) <= 1.2 * len(distinct_rows)


def _count_distinct(columns: Iterable[Floats], rows: int) -> int:
    keys = np.sort(row_keys(columns, rows))
    return 1 + int(np.count_nonzero(keys[1:] != keys[:-1]))

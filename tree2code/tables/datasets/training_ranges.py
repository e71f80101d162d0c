"""Recording on each feature what its training values were: their range, whether they were whole, and their codes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tree2code.ir import Bools, Feature, Floats

_ROWS_SIDE_BY_SIDE = 64
_ROWS_IN_FIRST_BLOCK = 64
_ROWS_PER_BLOCK = 4096


def with_training_ranges(features: Sequence[Feature], encoded: Floats) -> tuple[Feature, ...]:
    """Return the features, with `whole` and `seen_range` filled in for the numbers and the dates.

    A special code is no amount, and counts toward neither.
    """
    lows = _reduce_columns(np.fmin, encoded).tolist()
    highs = _reduce_columns(np.fmax, encoded).tolist()
    is_whole = _find_whole_columns(encoded).tolist()
    updated = list(features)
    for index, (feature, low, high) in enumerate(zip(features, lows, highs, strict=True)):
        if feature.is_categorical:
            continue
        if feature.special_codes:
            amounts = encoded[~np.isin(encoded[:, index], feature.special_codes), index]
            low, high = _finite_range(amounts)
            is_whole[index] = not _has_fraction(amounts)
        elif np.isinf(low) or np.isinf(high):
            low, high = _finite_range(encoded[:, index])
        if low <= high:  # else the column has no finite value, and both are NaN
            updated[index] = replace(feature, whole=is_whole[index], seen_range=(low, high))
        elif feature.special_codes:
            updated[index] = replace(feature, whole=False, seen_range=None)
    return tuple(updated)


def code_feature(feature: Feature, values: Floats) -> Feature:
    """Return a numeric feature as a categorical one, whose codes are the distinct finite values."""
    distinct = np.unique(values)
    codes = distinct[np.isfinite(distinct)].tolist()
    return replace(feature, kind="code", categories=tuple(map(int_if_whole, codes)))


def int_if_whole(value: float) -> int | float:
    """Return 3 for 3.0. A number too large for a float to count in ones stays a float."""
    return int(value) if value.is_integer() and abs(value) <= 2**53 else value


def _finite_range(values: Floats) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    if not len(finite):
        return np.nan, np.nan
    return float(finite.min()), float(finite.max())


def _find_whole_columns(encoded: Floats) -> Bools:
    """Return which columns hold no fraction. Most others show one in the first rows, and are not read further."""
    n_columns = encoded.shape[1]
    candidates = np.flatnonzero(~_has_fraction(encoded[:_ROWS_IN_FIRST_BLOCK]))
    for start in range(0, len(encoded), _ROWS_PER_BLOCK):
        block = encoded[start : start + _ROWS_PER_BLOCK]
        if len(candidates) < n_columns:
            block = block[:, candidates]
        if (np.floor(block) < block).any():  # quicker than the test by column
            candidates = candidates[~_has_fraction(block)]
    is_whole = np.zeros(n_columns, bool)
    is_whole[candidates] = True
    return is_whole


def _has_fraction(block: Floats) -> Bools:
    return np.asarray((np.floor(block) < block).any(axis=0))


def _reduce_columns(fmin_or_fmax: np.ufunc, encoded: Floats) -> Floats:
    """Return the minimum or the maximum of each column, ignoring NaN.

    NumPy reduces long rows far faster than short ones, so many rows are first laid side by side as one.
    """
    n_rows, n_columns = encoded.shape
    n_grouped = n_rows - n_rows % _ROWS_SIDE_BY_SIDE
    if encoded.flags.c_contiguous and n_grouped:
        long_rows = encoded[:n_grouped].reshape(-1, _ROWS_SIDE_BY_SIDE * n_columns)
        extremes = fmin_or_fmax.reduce(long_rows, axis=0).reshape(_ROWS_SIDE_BY_SIDE, n_columns)
        encoded = np.vstack([extremes, encoded[n_grouped:]])
    return np.asarray(fmin_or_fmax.reduce(encoded, axis=0, initial=np.nan))

"""What a feature records of its training values."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tree2code.ir import Bools, Feature, Floats

_FOLD = 64  # rows laid side by side, since NumPy reduces long rows far faster than short ones


def summarised(features: Sequence[Feature], encoded: Floats) -> tuple[Feature, ...]:
    """The features, with `whole` and `seen_range` for numbers and dates."""
    lows, highs = _reduce(np.fmin, encoded), _reduce(np.fmax, encoded)
    maybe_whole = np.flatnonzero(~_has_fraction(encoded[:_FOLD]))
    whole = np.zeros(len(features), bool)
    for start in range(0, len(encoded), 4096):
        block = encoded[start : start + 4096]
        block = block if len(maybe_whole) == len(features) else block[:, maybe_whole]
        if (np.floor(block) < block).any():
            maybe_whole = maybe_whole[~_has_fraction(block)]
    whole[maybe_whole] = True
    result = []
    for at, (feature, low, high) in enumerate(zip(features, lows.tolist(), highs.tolist(), strict=True)):
        if not feature.is_categorical and (np.isinf(low) or np.isinf(high)):
            finite = encoded[np.isfinite(encoded[:, at]), at]
            low, high = (float(finite.min()), float(finite.max())) if len(finite) else (np.nan, np.nan)
        known = not feature.is_categorical and low <= high
        result.append(replace(feature, whole=bool(whole[at]), seen_range=(low, high)) if known else feature)
    return tuple(result)


def as_codes(feature: Feature, values: Floats) -> Feature:
    """A column of numbers as categories."""
    codes = np.unique(values)
    return replace(feature, kind="code", categories=tuple(map(plain_number, codes[np.isfinite(codes)].tolist())))


def plain_number(value: float) -> int | float:
    return int(value) if value.is_integer() and abs(value) <= 2**53 else value


def _has_fraction(block: Floats) -> Bools:
    return np.asarray((np.floor(block) < block).any(axis=0))


def _reduce(pick: np.ufunc, encoded: Floats) -> Floats:
    rows, width = encoded.shape
    if encoded.flags.c_contiguous and (folded := rows // _FOLD * _FOLD):
        partial = pick.reduce(encoded[:folded].reshape(-1, _FOLD * width), axis=0).reshape(_FOLD, width)
        encoded = np.vstack([partial, encoded[folded:]])
    return np.asarray(pick.reduce(encoded, axis=0, initial=np.nan))

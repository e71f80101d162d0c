"""The one float64 threshold that stands for another library's test."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from tree2code.ir import Bools, Cutoff, Floats, Ints

_LARGEST = float(np.finfo(np.float64).max)


def float32_at_most(threshold: ArrayLike) -> Floats:
    """The t for which `x <= t` is `float32(x) <= threshold`."""
    with np.errstate(over="ignore"):
        wide = np.asarray(threshold, np.float64)
        last = wide.astype(np.float32)
        last = np.where(last > wide, np.nextafter(last, np.float32(-np.inf)), last)
        following = np.nextafter(last, np.float32(np.inf))
    # Rounding turns at the midpoint, and a tie goes to the even neighbour. Infinity rounds as 2**128.
    middle = sum(np.clip(each.astype(np.float64), -(2.0**128), 2.0**128) for each in (last, following)) / 2
    turning = np.where(last.view(np.int32) & 1, np.nextafter(middle, -np.inf), middle)
    return np.where(last == np.inf, np.inf, turning)


def float32_below(threshold: ArrayLike) -> Floats:
    """The t for which `x <= t` is `float32(x) < threshold`, a float32 above -inf."""
    with np.errstate(over="ignore"):
        return float32_at_most(np.nextafter(np.asarray(threshold, np.float32), np.float32(-np.inf)))


def last_true(holds: Callable[[Floats], Bools], count: int) -> Floats:
    """For `count` tests that each hold up to some float64 and no further: that float, or NaN if never."""
    low, high = (np.full(count, _ordered(np.array([end]).view(np.int64))[0]) for end in (-np.inf, np.inf))
    with np.errstate(all="ignore"):
        ever = holds(np.full(count, -np.inf))
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + ((low | high) & 1)
            passed = holds(_ordered(middle).view(np.float64))
            low, high = np.where(passed, middle, low), np.where(passed, high, np.maximum(middle - 1, low))
    return np.where(ever, _ordered(low).view(np.float64) + 0.0, np.nan)


def cutoff_where(first_class: Callable[[Floats], Bools]) -> Cutoff:
    """The cut-off on one raw score, from a test that holds for the scores which give the first class."""
    return Cutoff(0, float(np.nan_to_num(last_true(first_class, 1), nan=-_LARGEST)[0]))


def _ordered(bits: Ints) -> Ints:
    """Between a float's bits and an integer that sorts as the float does, either way."""
    return bits ^ ((bits >> 63) & np.int64(2**63 - 1))

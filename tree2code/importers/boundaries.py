"""Finding the float64 threshold t for which our test `x <= t` agrees with another library's on every x.

scikit-learn tests `float32(x) <= 0.5`. Every float64 up to 0.5000000298023224 rounds to 0.5 or less, so that is our
threshold. For a test that has no such formula, as after a scaler, t is found by bisection over all float64 values.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tree2code.ir import Bools, Cutoff, Floats, Ints

_LARGEST_FLOAT64 = float(np.finfo(np.float64).max)
_FLOAT32_OVERFLOW = 2.0**128  # where the float32 after the largest would lie, if there were one


def float32_at_most(threshold: ArrayLike) -> Floats:
    """Return the t for which `x <= t` is the same as `float32(x) <= threshold`."""
    with np.errstate(over="ignore"):
        wide = np.asarray(threshold, np.float64)
        nearest = wide.astype(np.float32)
        last_passing = np.where(nearest > wide, np.nextafter(nearest, np.float32(-np.inf)), nearest)
        first_failing = np.nextafter(last_passing, np.float32(np.inf))
    # Rounding turns at the midpoint of the two. The midpoint itself goes to the one whose last bit is even.
    midpoint = (_widen_finitely(last_passing) + _widen_finitely(first_failing)) / 2
    is_odd = last_passing.view(np.int32) & 1
    boundary = np.where(is_odd, np.nextafter(midpoint, -np.inf), midpoint)
    return np.where(last_passing == np.inf, np.inf, boundary)


def float32_below(threshold: ArrayLike) -> Floats:
    """Return the t for which `x <= t` is the same as `float32(x) < threshold`, for a float32 threshold above -inf."""
    with np.errstate(over="ignore"):
        return float32_at_most(np.nextafter(np.asarray(threshold, np.float32), np.float32(-np.inf)))


def last_true(test: Callable[[Floats], Bools], count: int) -> Floats:
    """Return the largest float64 that passes each of `count` tests, or NaN for a test that none passes.

    `test` takes a value for each of the tests, and runs them all. Each must hold up to some value and no further.
    """
    low, high = _flip_negatives(np.array([-np.inf, np.inf]).view(np.int64))
    low, high = np.full(count, low), np.full(count, high)
    with np.errstate(all="ignore"):
        ever_passes = test(np.full(count, -np.inf))
        for _ in range(64):
            middle = (low >> 1) + (high >> 1) + ((low | high) & 1)  # the mean, rounded up, without overflow
            passes = test(_flip_negatives(middle).view(np.float64))
            low = np.where(passes, middle, low)
            high = np.where(passes, high, np.maximum(middle - 1, low))
    largest = _flip_negatives(low).view(np.float64) + 0.0  # adding zero turns -0.0 into 0.0
    return np.where(ever_passes, largest, np.nan)


def cutoff_where(gives_first_class: Callable[[Floats], Bools]) -> Cutoff:
    """Return the cut-off of a binary model, given the library's own test of which raw scores give the first class."""
    threshold = np.nan_to_num(last_true(gives_first_class, 1), nan=-_LARGEST_FLOAT64)[0]
    return Cutoff(0, float(threshold))


def _widen_finitely(values: NDArray[np.float32]) -> Floats:
    return np.clip(values.astype(np.float64), -_FLOAT32_OVERFLOW, _FLOAT32_OVERFLOW)


def _flip_negatives(bits: Ints) -> Ints:
    """Turn the bits of floats into integers that sort as the floats do. Doing it again gives the bits back."""
    return bits ^ ((bits >> 63) & np.int64(2**63 - 1))

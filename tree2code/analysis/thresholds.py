"""Chooses a short number for the threshold between two neighbouring values.

The model holds the rounded number itself, so every backend prints the threshold exactly.
"""

import numpy as np

from tree2code.ir import Floats

_MAX_EXPONENT = 309  # the first power of ten that is infinite as a float
_POWERS_OF_TEN = np.array([float(f"1e{exponent}") for exponent in range(_MAX_EXPONENT + 1)])


def short_thresholds(low: Floats, high: Floats) -> Floats:
    """Return the midpoint of each gap, rounded to the fewest digits that keep it in the middle half of the gap.

    Between 1 and 2 that is 1.5, and between 44.13 and 44.29 it is 44.2. Always `low <= threshold < high`.
    """
    with np.errstate(all="ignore"):
        start, end = _finite_gap(low, high)
        middle = start / 2 + end / 2
        half_gap = end / 2 - start / 2
        thresholds = np.where((low <= middle) & (middle < high), middle, low)
        # With this many decimals, rounding cannot leave the middle half. With one fewer, it may happen not to.
        safe_decimals = np.ceil(-np.log10(half_gap))
        for decimals in (safe_decimals, safe_decimals - 1):
            rounded = _round(middle, decimals)
            fits = (abs(rounded - middle) <= half_gap / 2) & (low <= rounded) & (rounded < high)
            thresholds = np.where(fits, rounded, thresholds)
    return thresholds + 0.0  # turns -0.0 into 0.0


def _finite_gap(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Return the ends of each gap, with an infinite end replaced by a number some way past the other end."""
    below_high = np.where(np.isinf(high), -1, high - 2 * np.maximum(1, abs(high)))
    start = np.where(np.isinf(low), below_high, low)
    end = np.where(np.isinf(high), start + 2 * np.maximum(1, abs(start)), high)
    return start, end


def _round(values: Floats, decimals: Floats) -> Floats:
    """Round each value to its own number of decimals. A negative number rounds to tens, hundreds and so on."""
    power = _POWERS_OF_TEN.take(np.fmin(abs(decimals), _MAX_EXPONENT).astype(np.intp))
    rounded: Floats = np.where(decimals > 0, np.rint(values * power) / power, np.rint(values / power) * power)
    return rounded

"""Short thresholds. The rounded number is the model, so every backend prints it exactly."""

import numpy as np

from tree2code.ir import Floats

_POWERS_OF_TEN = np.array([float(f"1e{exponent}") for exponent in range(310)])  # the last is infinity


def short_thresholds(low: Floats, high: Floats) -> Floats:
    """Midpoints, rounded to the fewest digits that stay in the middle half of each gap.

    Between 1 and 2, 1.5; between 44.13 and 44.29, 44.2. Always `low <= threshold < high`.
    """
    with np.errstate(all="ignore"):
        start = np.where(np.isinf(low), np.where(np.isinf(high), -1, high - 2 * np.maximum(1, abs(high))), low)
        end = np.where(np.isinf(high), start + 2 * np.maximum(1, abs(start)), high)
        middle, half_gap = start / 2 + end / 2, end / 2 - start / 2
        thresholds = np.where((low <= middle) & (middle < high), middle, low)
        enough = np.ceil(-np.log10(half_gap))  # with this many decimals, rounding cannot leave the middle half
        for decimals in (enough, enough - 1):
            power = _POWERS_OF_TEN.take(np.fmin(abs(decimals), 309).astype(np.intp))
            rounded = np.where(decimals > 0, np.rint(middle * power) / power, np.rint(middle / power) * power)
            fits = (abs(rounded - middle) <= half_gap / 2) & (low <= rounded) & (rounded < high)
            thresholds = np.where(fits, rounded, thresholds)
    return thresholds + 0.0  # never -0.0

"""Koopman's score interval for the ratio of two rates.

It holds the ratios that Pearson's chi-squared test would not reject. Unlike the interval on the ratio's logarithm, it
needs no correction when a rate is 0% or 100%.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from tree2code.analysis.metrics import Z_95

_HALVINGS = 60


class SeenRate(NamedTuple):
    """A rate, and the number of rows that it was seen in. Under weights that is Kish's effective number."""

    rate: float
    rows: float


def ratio_interval(top: SeenRate, bottom: SeenRate) -> tuple[float, float]:
    """Return the 95% interval of `top.rate / bottom.rate`. The bottom rate must be above 0."""

    def is_plausible(ratio: float) -> bool:
        return _chi_squared(top, bottom, ratio) <= Z_95**2

    seen = top.rate / bottom.rate
    too_high = 2 * max(seen, 1.0)
    while is_plausible(too_high):
        too_high *= 2
    low = _boundary(is_plausible, seen, 0.0) if seen else 0.0
    return low, _boundary(is_plausible, seen, too_high)


def _boundary(is_plausible: Callable[[float], bool], inside: float, outside: float) -> float:
    """Return, by bisection, where the plausible ratios end between one that is and one that is not."""
    for _ in range(_HALVINGS):
        middle = (inside + outside) / 2
        if is_plausible(middle):
            inside = middle
        else:
            outside = middle
    return inside


def _chi_squared(top: SeenRate, bottom: SeenRate, ratio: float) -> float:
    """Return the score statistic of a ratio. Its variance is that of the likeliest two rates which have this ratio."""
    top_hits, bottom_hits = top.rate * top.rows, bottom.rate * bottom.rows
    # The likeliest bottom rate is the smaller root of a * x**2 - b * x + c.
    a = ratio * (top.rows + bottom.rows)
    b = ratio * (top.rows + bottom_hits) + top_hits + bottom.rows
    c = top_hits + bottom_hits
    likely_bottom = 2 * c / (b + math.sqrt(max(b * b - 4 * a * c, 0.0)))
    likely_top = ratio * likely_bottom
    variance = likely_top * (1 - likely_top) / top.rows + ratio**2 * likely_bottom * (1 - likely_bottom) / bottom.rows
    return (top.rate - ratio * bottom.rate) ** 2 / variance if variance > 0 else 0.0

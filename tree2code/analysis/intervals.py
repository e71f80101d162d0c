"""95% intervals for rates, means and ratios of means, under row weights. None of them draws a random number.

A weight says how many of the population a row stands for. It adds no evidence, so only the weights' proportions
matter to an interval. Rows are taken to be independent of one another.
"""

import math

import numpy as np

from tree2code.analysis.metrics import Z_95, effective_rows, wilson_interval
from tree2code.ir import Bools, Floats
from tree2code.ir.validation import FEWEST_ROWS, Estimate, Rate

_MAX_EXPONENT = 50.0


def rate_of(is_hit: Bools, weights: Floats) -> Rate | None:
    """Return the share of hits, with Wilson's interval on Kish's effective size. No rows give None."""
    if not len(weights):
        return None
    hits = float(weights[is_hit].sum())
    total = hits + float(weights[~is_hit].sum())
    size = effective_rows(weights)
    low, high = wilson_interval(hits / total * size, size)
    return Rate(len(weights), hits, total, low if hits > 0 else 0.0, high if hits < total else 1.0)


def mean_of(values: Floats, weights: Floats) -> Estimate:
    """Return the mean, with Student's interval."""
    mean = weighted_mean(values, weights)
    margin = _margin(values - mean, weights)
    return Estimate(mean) if margin is None else Estimate(mean, mean - margin, mean + margin)


def mean_loss(losses: Floats, weights: Floats) -> Estimate:
    """Return the mean of values that are never negative. They are skewed, so the interval is of its logarithm."""
    mean = weighted_mean(losses, weights)
    return _on_log_scale(mean, _margin(losses / mean - 1, weights) if mean else None)


def ratio_of_losses(losses: Floats, reference: Floats, weights: Floats) -> Estimate | None:
    """Return the ratio of two mean losses of the same rows, or None if the second is zero."""
    mean, reference_mean = weighted_mean(losses, weights), weighted_mean(reference, weights)
    if not reference_mean:
        return None
    margin = _margin(losses / mean - reference / reference_mean, weights) if mean else None
    return _on_log_scale(mean / reference_mean, margin)


def weighted_mean(values: Floats, weights: Floats) -> float:
    """Return the mean under the weights. That of equal values is exactly their value."""
    first = values[0]
    return float(first + np.average(values - first, weights=weights / weights.max()))


def _on_log_scale(value: float, margin: float | None) -> Estimate:
    if margin is None:
        return Estimate(value)
    factor = math.exp(min(margin, _MAX_EXPONENT))
    return Estimate(value, value / factor, value * factor)


def _margin(deviations: Floats, weights: Floats) -> float | None:
    """Return half the width of the interval of a mean, given how far each row lies from it."""
    size = effective_rows(weights)
    if not has_enough_rows(size) or not deviations.any():
        return None
    return _student_quantile(size - 1) * math.sqrt(np.sum(influences(deviations, weights) ** 2))


def has_enough_rows(effective_size: float) -> bool:
    """Return whether so many effective rows can give an interval."""
    return round(effective_size) >= FEWEST_ROWS


def influences(deviations: Floats, weights: Floats) -> Floats:
    """Return each row's part in the error of a mean. Their squares sum to its variance. It takes two rows or more."""
    size = effective_rows(weights)
    shares = weights / weights.max()
    shares /= shares.sum()
    return np.asarray(shares * deviations * math.sqrt(size / (size - 1)))


def _student_quantile(freedom: float) -> float:
    """Return the 97.5% point of Student's t, by the series 26.7.5 of Abramowitz and Stegun."""
    z = Z_95
    terms = (
        z,
        (z**3 + z) / 4,
        (5 * z**5 + 16 * z**3 + 3 * z) / 96,
        (3 * z**7 + 19 * z**5 + 17 * z**3 - 15 * z) / 384,
        (79 * z**9 + 776 * z**7 + 1482 * z**5 - 1920 * z**3 - 945 * z) / 92160,
    )
    return sum(term / freedom**power for power, term in enumerate(terms))

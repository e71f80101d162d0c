"""The statistics of monitoring.

Every test compares two samples, since the baseline is a sample too. Each returns a strength in standard errors,
which by chance alone is distributed about as the size of a standard normal variable. So one limit serves them all.
"""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from tree2code.ir import Floats

_FALSE_ALARM_RATE = 0.04  # the most that chance alone may give any alert in a batch
_HALF_A_ROW = 0.5
_NEGLIGIBLE_COUNT = 1e-9
_MIN_VARIANCE = 1e-300  # so that two constant samples need no division by zero


class Proportion(NamedTuple):
    """How many of some rows have a property. Weighted rows need not come to whole numbers."""

    hits: float
    rows: float

    @property
    def share(self) -> float:
        """The share of the rows that have the property."""
        return self.hits / self.rows


class Amounts(NamedTuple):
    """The size of a sample of numbers, their sum, and the sum of their squares."""

    rows: float
    total: float
    squares: float

    @property
    def mean(self) -> float:
        """The mean of the numbers."""
        return self.total / self.rows

    @property
    def variance(self) -> float:
        """Their mean squared distance from their mean."""
        return self.squares / self.rows - self.mean * self.mean

    def resized(self, rows: float) -> "Amounts":
        """Return the sums of a sample of another size, with the same mean and variance."""
        scale = rows / self.rows
        return Amounts(rows, self.total * scale, self.squares * scale)


def compare_proportions(baseline: Proportion, batch: Proportion) -> float:
    """Return the strength of the difference between two proportions, by a G-test of their 2 x 2 table.

    G is the likelihood-ratio statistic, 2 * sum(observed * ln(observed / expected)). It has one degree of freedom,
    so its square root is in standard errors. Yates's correction first moves each count half a row towards its
    expected value, so that small counts raise no false alarms.
    """
    pooled = (baseline.hits + batch.hits) / (baseline.rows + batch.rows)
    difference = batch.hits - batch.rows * pooled
    excess = math.copysign(max(0.0, abs(difference) - _HALF_A_ROW), difference)
    table = (  # each cell's expected count, and how far the observed count is from it
        (batch.rows * pooled, excess),
        (batch.rows * (1 - pooled), -excess),
        (baseline.rows * pooled, -excess),
        (baseline.rows * (1 - pooled), excess),
    )
    log_likelihood_ratio = 0.0
    for expected, deviation in table:
        observed = expected + deviation
        if observed > _NEGLIGIBLE_COUNT:
            log_likelihood_ratio += observed * math.log(observed / expected)
    return math.sqrt(max(0.0, 2 * log_likelihood_ratio))


def compare_means(baseline: Amounts, batch: Amounts) -> float:
    """Return the strength of the difference between two means, by a two-sample z-test.

    It takes the larger variance for both samples, since a small sample of a skewed amount understates its own.
    """
    if math.isclose(baseline.mean, batch.mean):
        return 0.0
    variance = max(_MIN_VARIANCE, baseline.variance, batch.variance)
    standard_error = math.sqrt(variance * (1 / baseline.rows + 1 / batch.rows))
    return abs(batch.mean - baseline.mean) / standard_error


def alert_limit(n_tests: int) -> float:
    """Return the strength above which a test raises an alert.

    This is the Bonferroni correction: the tests share the allowed rate of false alarms equally, and each is two-sided.
    """
    one_tail = _FALSE_ALARM_RATE / 2 / max(1, n_tests)
    return NormalDist().inv_cdf(1 - one_tail)


def population_stability_index(baseline_counts: Floats, batch_counts: Floats) -> float:
    """Return the PSI of two histograms: the sum over bins of (batch - baseline) * ln(batch / baseline), in shares.

    Bins that are empty in both are dropped, and the others gain half a row so that no share is zero. The PSI takes
    no account of sample size, so it is only shown, and no alert rests on it.
    """
    is_used = baseline_counts + batch_counts > 0
    baseline = baseline_counts[is_used] + _HALF_A_ROW
    batch = batch_counts[is_used] + _HALF_A_ROW
    baseline_shares = baseline / baseline.sum()
    batch_shares = batch / batch.sum()
    return float((batch_shares - baseline_shares) @ np.log(batch_shares / baseline_shares))

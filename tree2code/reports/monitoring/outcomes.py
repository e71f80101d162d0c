"""Compares how two sets of rows turned out, segment by segment: the level of the outcomes, and the ranking.

Riskier applicants go bad more often, and a book of approved loans alone has a lower AUC, with no fault in the model.
So both comparisons are with what is *expected*: each segment at its old rate, but with the new mix of rows.
"""

import math
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from tree2code.analysis.metrics import area_under_curve
from tree2code.ir import Bools, Floats, Model
from tree2code.ir.metadata import Baselines, Totals
from tree2code.reports.monitoring.significance import Amounts, Proportion, compare_means, compare_proportions
from tree2code.reports.monitoring.totals import OUTCOME_TOTALS, Bins, segment_bins, watched_scores

MIN_ROWS_OF_A_CLASS = 20  # for a test of the ranking
_MIN_ROWS_FOR_A_MEAN = 30
_SMALLEST_FALL_OF_AUC = 0.02  # a smaller one is no reason to train again, however many rows show it
_LOG_ODDS_LIMIT = 10.0
_BISECTIONS = 30


@dataclass(frozen=True)
class Outcomes:
    """The sums of the known outcomes in each segment, as totals.py describes them."""

    known: Floats
    hits: Floats
    squares: Floats

    @classmethod
    def read(cls, model: Model, baselines: Baselines, totals: Totals) -> "Outcomes":
        """Return the outcomes among some totals."""
        n_segments = segment_bins(model, baselines).size
        return cls(*(Bins(name, n_segments).read(totals) for name in OUTCOME_TOTALS))

    @property
    def overall(self) -> Amounts:
        """The sums of all the segments together."""
        return Amounts(float(self.known.sum()), float(self.hits.sum()), float(self.squares.sum()))

    def segment(self, index: int) -> Amounts:
        """Return the sums of one segment."""
        return Amounts(float(self.known[index]), float(self.hits[index]), float(self.squares[index]))

    def only(self, kept: Bools) -> "Outcomes":
        """Return the outcomes of some segments."""
        return Outcomes(self.known[kept], self.hits[kept], self.squares[kept])


@dataclass(frozen=True)
class Ranking:
    """A batch's AUC, the one that is expected of its rows, and the standard errors by which it falls short."""

    auc: float
    expected: float
    strength: float


def compare_outcomes(model: Model, baseline: Amounts, batch: Amounts) -> float | None:
    """Return the strength of the difference between two rates or means, or None if either has too few rows."""
    if not baseline.rows or not batch.rows:
        return None
    if model.classes:
        return compare_proportions(Proportion(baseline.total, baseline.rows), Proportion(batch.total, batch.rows))
    return compare_means(baseline, batch) if min(baseline.rows, batch.rows) >= _MIN_ROWS_FOR_A_MEAN else None


def expected_amounts(before: Outcomes, after: Outcomes) -> tuple[Amounts, Amounts]:
    """Return the expected and the actual outcomes of the later rows, in the segments where both sets have some.

    The earlier rows are weighted to the later mix, so the expected ones have Kish's effective sample size.
    """
    shared = (before.known > 0) & (after.known > 0)
    before, after = before.only(shared), after.only(shared)
    if not shared.any():
        return after.overall, after.overall
    weights = after.known / before.known
    weighted = Amounts(after.overall.rows, float(weights @ before.hits), float(weights @ before.squares))
    return weighted.resized(weighted.rows**2 / float(weights**2 @ before.known)), after.overall


def segment_auc(model: Model, outcomes: Outcomes) -> float | None:
    """Return the AUC of the segments' order, or None unless there are two classes and both occur.

    It is exact for a single tree. An ensemble's rows count as tied within each band, which lowers it a little.
    """
    overall = outcomes.overall
    if model.positive is None or not overall.total or math.isclose(overall.total, overall.rows):
        return None
    return _auc(_segment_scores(model, len(outcomes.known)), outcomes.hits, outcomes.known - outcomes.hits)


def compare_rankings(model: Model, before: Outcomes, after: Outcomes) -> Ranking | None:
    """Return how far the AUC has fallen, or None if either set has too few rows of a class. A rise has no strength.

    For the expected AUC, the odds of all segments are scaled alike to give the actual bad rate. So a change of level
    alone is not taken for one of ranking.
    """
    if model.positive is None:
        return None
    shared = (before.known > 0) & (after.known > 0)
    expected, actual = expected_amounts(before, after)
    smallest_class = min(min(sample.total, sample.rows - sample.total) for sample in (expected, actual))
    if smallest_class < MIN_ROWS_OF_A_CLASS:
        return None
    scores = _segment_scores(model, len(shared))[shared]
    before, after = before.only(shared), after.only(shared)
    rates = before.hits / before.known

    def auc_and_variance(bad: Floats, rows: Floats) -> tuple[float, float]:
        return _auc(scores, bad, rows - bad), _variance_of_auc(scores, bad, rows - bad)

    auc, variance = auc_and_variance(after.hits, after.known)
    expected_auc, expected_variance = auc_and_variance(_scaled_odds(rates, after) * after.known, after.known)
    if expected_auc - auc < _SMALLEST_FALL_OF_AUC:
        return Ranking(auc, expected_auc, 0.0)
    earlier_rows = after.known * expected.rows / actual.rows
    _, earlier_variance = auc_and_variance(rates * earlier_rows, earlier_rows)
    standard_error = math.sqrt(max(variance, expected_variance, 1 / actual.rows**2) + earlier_variance)
    return Ranking(auc, expected_auc, (expected_auc - auc) / standard_error)


def _segment_scores(model: Model, n_segments: int) -> Floats:
    """Return numbers that put the segments in the model's order of risk."""
    if not model.is_single_tree:
        return np.arange(n_segments, dtype=np.float64)
    leaves = model.only_tree.leaves
    scores = np.zeros(n_segments)
    scores[model.rule_numbers[leaves]] = watched_scores(model, model.node_scores[leaves])
    return scores


def _scaled_odds(rates: Floats, after: Outcomes) -> Floats:
    """Return the rates with their odds multiplied by the one factor that gives as many bad rows as there were."""
    low, high = -_LOG_ODDS_LIMIT, _LOG_ODDS_LIMIT
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        raised = rates * math.exp(middle)
        scaled = raised / (raised + 1 - rates)
        if scaled @ after.known < after.hits.sum():
            low = middle
        else:
            high = middle
    return scaled


def _auc(scores: Floats, bad: Floats, good: Floats) -> float:
    is_bad = np.repeat([True, False], len(scores))
    return area_under_curve(np.tile(scores, 2), is_bad, np.concatenate([bad, good]))


def _variance_of_auc(scores: Floats, bad: Floats, good: Floats) -> float:
    """Return DeLong's variance: that of the share of the other class below a row, for each class, over its size."""
    _, rank = np.unique(scores, return_inverse=True)
    bad_by_rank, good_by_rank = np.bincount(rank, bad), np.bincount(rank, good)
    variance = 0.0
    for own, other in permutations([bad_by_rank, good_by_rank]):
        share_below = (other.cumsum() - other / 2) / other.sum()
        mean = own @ share_below / own.sum()
        variance += float(own @ (share_below - mean) ** 2 / own.sum() ** 2)
    return variance

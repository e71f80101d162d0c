"""How well scores rank the bad rows above the good ones: the AUC, the KS statistic and the bands of a gains table."""

import math
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from tree2code.analysis.intervals import has_enough_rows, influences, rate_of
from tree2code.analysis.metrics import Z_95, effective_rows, wilson_limits
from tree2code.ir import Bools, Floats, Ints
from tree2code.ir.validation import Estimate, GainsBand

_KOLMOGOROV_95 = math.sqrt(-math.log(0.025) / 2)  # 1.358, the critical value of the two-sample test
_GAINS_BANDS = 10
_SAME_GAP = 1e-12  # gaps this close differ only by rounding


class Ranking:
    """Rows in the order of their scores. Rows that tie share a rank, and the riskiest have rank 0."""

    def __init__(self, scores: Floats, is_bad: Bools, weights: Floats, score_of_row: Ints | None = None) -> None:
        """`score_of_row` gives each row's position in `scores`, if those are a tree's few, and not one for each row."""
        negated, ranks = np.unique(-scores, return_inverse=True)
        self._scores = -negated
        self._ranks = ranks if score_of_row is None else ranks[score_of_row]
        self._is_bad = is_bad
        self._weights = weights

    @property
    def has_both_classes(self) -> bool:
        """Whether some rows are bad and some good. Only the gains bands can do without."""
        return bool(self._is_bad.any() and not self._is_bad.all())

    @cached_property
    def auc(self) -> float:
        """The chance that a bad row outscores a good one. A tie counts as a half."""
        return min(1.0, float(np.sum(self._bad_shares * self._goods_outscored)))

    def auc_influences(self) -> Floats | None:
        """Return each row's part in the AUC's error. Their squares sum to DeLong's variance. Too few rows give None."""
        if not self._has_enough_rows:
            return None
        bads_above = self._bad_shares.cumsum() - self._bad_shares / 2
        parts = np.empty(len(self._ranks))
        for rows, placements in ((self._is_bad, self._goods_outscored), (~self._is_bad, bads_above)):
            parts[rows] = influences(placements[self._ranks[rows]] - self.auc, self._weights[rows])
        return parts

    def ks(self) -> Estimate:
        """Return the widest gap between the shares of the bad and of the good rows above any cut-off.

        The widest of many gaps is too wide on average, so the two limits are found in different ways. The lower holds
        for all cut-offs at once, and is above zero just where Kolmogorov's test finds a difference. The upper is the
        highest of the cut-offs' own upper limits, by Newcombe's method for a difference of two rates.
        """
        bads, goods = self._shares_so_far
        value = float(np.abs(bads - goods).max())
        if not self._has_enough_rows:
            return Estimate(value)
        n_bad, n_good = self._effective_sizes
        low = value - _KOLMOGOROV_95 * math.sqrt(1 / n_bad + 1 / n_good)
        bads_low, bads_high = wilson_limits(bads * n_bad, n_bad)
        goods_low, goods_high = wilson_limits(goods * n_good, n_good)
        bads_ahead = bads - goods + np.hypot(bads_high - bads, goods - goods_low)
        goods_ahead = goods - bads + np.hypot(goods_high - goods, bads - bads_low)
        return Estimate(value, max(0.0, low), min(1.0, float(max(bads_ahead.max(), goods_ahead.max()))))

    def gains(self) -> list[GainsBand]:
        """Return about ten bands of like weight, from the riskiest down. One ends where the KS gap is widest."""
        band_of_row = np.searchsorted(self._last_ranks_of_bands(), self._ranks)
        bands = []
        for rows in rows_by_group(band_of_row).values():
            ranks = self._ranks[rows]
            rate = rate_of(self._is_bad[rows], self._weights[rows])
            assert rate
            bands.append(GainsBand(float(self._scores[ranks.max()]), float(self._scores[ranks.min()]), rate))
        return bands

    def _last_ranks_of_bands(self) -> Ints:
        shares = self._shares_by_rank(np.ones(len(self._ranks), bool))
        taken = np.flatnonzero(shares)
        if len(taken) <= _GAINS_BANDS + 2:
            return taken
        so_far = shares.cumsum()
        tenths = np.arange(1, _GAINS_BANDS) / _GAINS_BANDS
        ends = [_first_highest(-np.abs(so_far - tenth)) for tenth in tenths]
        if self.has_both_classes:
            bads, goods = self._shares_so_far
            widest = _first_highest(np.abs(bads - goods))
            # An end that is close to the widest gap gives way to it, and so leaves no sliver of a band.
            ends = [end for end in ends if abs(so_far[end] - so_far[widest]) > 0.3 / _GAINS_BANDS] + [widest]
        return np.unique(ends)

    def _shares_by_rank(self, rows: Bools) -> Floats:
        weights = self._weights[rows]
        totals = np.bincount(self._ranks[rows], weights / weights.max(), len(self._scores))
        return np.asarray(totals / totals.sum(), np.float64)

    @cached_property
    def _bad_shares(self) -> Floats:
        return self._shares_by_rank(self._is_bad)

    @cached_property
    def _good_shares(self) -> Floats:
        return self._shares_by_rank(~self._is_bad)

    @cached_property
    def _goods_outscored(self) -> Floats:
        return np.asarray(self._good_shares[::-1].cumsum()[::-1] - self._good_shares / 2)

    @cached_property
    def _shares_so_far(self) -> tuple[Floats, Floats]:
        """The shares of the bad rows, and of the good ones, that have each rank or a riskier one."""
        bads, goods = self._bad_shares.cumsum(), self._good_shares.cumsum()
        return bads / bads[-1], goods / goods[-1]

    @cached_property
    def _effective_sizes(self) -> tuple[float, float]:
        return effective_rows(self._weights[self._is_bad]), effective_rows(self._weights[~self._is_bad])

    @property
    def _has_enough_rows(self) -> bool:
        return has_enough_rows(min(self._effective_sizes))


def _first_highest(values: Floats) -> int:
    return int(np.argmax(values >= values.max() - _SAME_GAP))


def mean_auc(rankings: Iterable[Ranking]) -> Estimate:
    """Return the mean AUC of one or more rankings of the same rows, with DeLong's interval on the logit scale.

    On that scale it stays between 0 and 1, and covers the truth more surely where the bad rows are few.
    """
    aucs = []
    summed: Floats | None = np.zeros(1)
    for ranking in rankings:
        aucs.append(ranking.auc)
        parts = ranking.auc_influences()
        summed = None if summed is None or parts is None else summed + parts
    auc = math.fsum(aucs) / len(aucs)
    error = 0.0 if summed is None else math.sqrt(np.sum(summed**2)) / len(aucs)
    if error < _SAME_GAP or not 0 < auc < 1:
        return Estimate(auc)
    odds = auc / (1 - auc)
    factor = math.exp(Z_95 * error / (auc * (1 - auc)))
    return Estimate(auc, odds / (odds + factor), odds * factor / (odds * factor + 1))


def rows_by_group(group_of_row: Ints) -> dict[int, Ints]:
    """Return the positions of each group's rows, from the lowest group up. Groups are numbered from 0."""
    sizes = np.bincount(group_of_row)
    # NumPy sorts narrow integers in linear time.
    order = np.argsort(group_of_row.astype(np.min_scalar_type(len(sizes))), kind="stable")
    groups = np.flatnonzero(sizes)
    return dict(zip(groups.tolist(), np.split(order, sizes[groups].cumsum())[:-1], strict=True))

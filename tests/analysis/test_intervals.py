import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from tree2code.analysis.intervals import mean_loss, mean_of, rate_of, ratio_of_losses
from tree2code.analysis.ranking import Ranking, mean_auc
from tree2code.ir.validation import Estimate


def scored_rows(seed, n_rows=300, shift=1.0, decimals=1):
    """Return scores with ties, which are higher by `shift` for the bad rows, and whole weights."""
    rng = np.random.default_rng(seed)
    is_bad = rng.random(n_rows) < 0.25
    return np.round(rng.normal(size=n_rows) + shift * is_bad, decimals), is_bad, rng.integers(1, 5, n_rows)


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


@pytest.mark.parametrize(("hits", "rows"), [(0, 7), (1, 3), (12, 340), (50, 50)])
def test_a_rate_has_scipys_wilson_interval_whatever_the_scale_of_the_weights(hits, rows):
    expected = stats.binomtest(hits, rows).proportion_ci(method="wilson")
    for weight in (1.0, 1e-3, 1e200):
        rate = rate_of(np.arange(rows) < hits, np.full(rows, weight))
        assert (rate.estimate.value, rate.low, rate.high) == pytest.approx((hits / rows, *expected), abs=1e-12)


def test_uneven_weights_count_as_kishs_effective_rows():
    # Kish's size is (6 * 1 + 2 * 3)**2 / (6 * 1 + 2 * 9) = 6, and the hits have half of the weight.
    rate = rate_of(np.arange(8) >= 6, np.array([1.0] * 6 + [3.0] * 2))
    assert (rate.low, rate.high) == pytest.approx(stats.binomtest(3, 6).proportion_ci(method="wilson"))


@pytest.mark.parametrize("n_rows", [10, 25, 400])
def test_a_mean_has_students_interval(n_rows):
    values = np.random.default_rng(n_rows).normal(size=n_rows)
    mean = mean_of(values, np.ones(n_rows))
    assert (mean.low, mean.high) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval(), abs=1e-5)


def test_few_rows_or_equal_ones_give_no_interval():
    assert mean_of(np.arange(9.0), np.ones(9)) == Estimate(4.0)
    assert mean_of(np.full(30, 0.1), np.arange(1.0, 31)) == Estimate(0.1)
    assert mean_loss(np.zeros(30), np.ones(30)) == Estimate(0.0)
    assert ratio_of_losses(np.ones(30), np.zeros(30), np.ones(30)) is None
    for scores, auc in ((np.arange(40.0), 1.0), (np.zeros(40), 0.5)):
        estimate = mean_auc([Ranking(scores, np.arange(40) >= 20, np.ones(40))])
        assert (estimate.value, estimate.low) == (pytest.approx(auc), None)


@pytest.mark.parametrize("seed", range(6))
def test_auc_and_ks_equal_the_libraries_with_ties_and_weights(seed):
    scores, is_bad, weights = scored_rows(seed, shift=1.0 if seed else -1.0, decimals=seed % 3)
    ranking = Ranking(scores, is_bad, weights.astype(float))
    repeated, is_bad_repeated = np.repeat(scores, weights), np.repeat(is_bad, weights)
    ks = stats.ks_2samp(repeated[is_bad_repeated], repeated[~is_bad_repeated], method="asymp").statistic
    assert ranking.auc == pytest.approx(roc_auc_score(is_bad, scores, sample_weight=weights), abs=1e-12)
    assert ranking.ks().value == pytest.approx(ks, abs=1e-12)


def test_the_aucs_interval_is_delongs_on_the_logit_scale():
    scores, is_bad, _ = scored_rows(0)
    wins = (np.sign(scores[is_bad, None] - scores[~is_bad]) + 1) / 2  # of each bad row over each good one
    auc = wins.mean()
    variance = wins.mean(axis=1).var(ddof=1) / is_bad.sum() + wins.mean(axis=0).var(ddof=1) / (~is_bad).sum()
    logits = stats.norm.interval(0.95, np.log(auc / (1 - auc)), variance**0.5 / (auc * (1 - auc)))
    estimate = mean_auc([Ranking(scores, is_bad, np.ones(len(scores)))])
    assert [estimate.low, estimate.high] == pytest.approx(stats.logistic.cdf(logits), abs=1e-12)


@pytest.mark.parametrize("seed", range(6))
def test_gains_bands_keep_ties_together_and_show_the_ks(seed):
    scores, is_bad, weights = scored_rows(seed, decimals=seed % 3)
    ranking = Ranking(scores, is_bad, weights.astype(float))
    bands = ranking.gains()
    for band in bands:
        inside = (band.lowest <= scores) & (scores <= band.highest)
        assert (band.bad.rows, band.bad.total) == (inside.sum(), weights[inside].sum())
        assert band.bad.hits == weights[inside & is_bad].sum()
    assert sum(band.bad.rows for band in bands) == len(scores)
    assert min(8, len(set(scores))) <= len(bands) <= 12
    bads = np.cumsum([band.bad.hits for band in bands])
    goods = np.cumsum([band.bad.total - band.bad.hits for band in bands])
    assert max(bads / bads[-1] - goods / goods[-1]) == pytest.approx(ranking.ks().value)


def test_the_intervals_cover_the_truth_19_times_in_20():
    rng = np.random.default_rng(0)
    covered = {name: [] for name in ("auc", "ks", "no ks", "mean", "loss", "ratio")}
    for _ in range(300):
        is_bad, noise, weights = rng.random(300) < 0.25, rng.normal(size=300), rng.lognormal(0, 0.5, 300)
        ranking = Ranking(noise + is_bad, is_bad, weights)
        covered["auc"].append(covers(mean_auc([ranking]), stats.norm.cdf(0.5**0.5)))
        covered["ks"].append(covers(ranking.ks(), 2 * stats.norm.cdf(0.5) - 1))
        covered["no ks"].append(covers(Ranking(noise, is_bad, weights).ks(), 0))
        covered["mean"].append(covers(mean_of(noise, weights), 0))
        covered["loss"].append(covers(mean_loss(noise**2, weights), 1))
        covered["ratio"].append(covers(ratio_of_losses(noise**2, (noise + rng.normal(size=300)) ** 2, weights), 0.5))
    for name, hits in covered.items():
        assert 0.92 <= np.mean(hits) <= (0.998 if "ks" in name else 0.98), name

"""The interval of a ratio and the AUC of a proxy, against slower ways to the same figures."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import optimize, stats
from scipy.special import xlogy
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeRegressor

import tree2code
from tree2code.ir import Feature
from tree2code.reports.fairness.proxies import input_cells, proxy_aucs
from tree2code.reports.fairness.ratios import SeenRate, ratio_interval


def pearson_p_value(hits, rows, ratio):
    """Test a ratio against the likeliest rates that have it, which a numerical search finds."""
    seen = np.array([hits, rows - hits]).ravel()

    def shares(bottom):
        return np.array([ratio * bottom, bottom, 1 - ratio * bottom, 1 - bottom])

    bottom = optimize.minimize_scalar(
        lambda rate: -xlogy(seen, shares(rate)).sum(), bounds=(0, min(1, 1 / ratio)), options={"xatol": 1e-12}
    ).x
    return stats.chisquare(seen, shares(bottom) * np.tile(rows, 2), ddof=2).pvalue


@pytest.mark.parametrize(("top", "bottom"), list(product([0, 1, 17, 40], [1, 30, 80])))
def test_the_interval_ends_where_pearsons_test_rejects(top, bottom):
    low, high = ratio_interval(SeenRate(top / 40, 40), SeenRate(bottom / 80, 80))
    assert low <= top / 40 / (bottom / 80) < high
    assert (low == 0) == (top == 0)
    for end in {low, high} - {0}:
        assert pearson_p_value(np.array([top, bottom]), np.array([40, 80]), end) == pytest.approx(0.05, abs=1e-5)


def test_the_interval_holds_the_true_ratio_19_times_in_20():
    coverage = 0.0
    for top, bottom in product(range(21), range(15, 31)):
        low, high = ratio_interval(SeenRate(top / 20, 20), SeenRate(bottom / 30, 30))
        coverage += stats.binom.pmf(top, 20, 0.7) * stats.binom.pmf(bottom, 30, 0.9) * (low <= 0.7 / 0.9 <= high)
    assert 0.94 < coverage < 0.97


def auc_of(cells, in_group, weights=None):
    weights = np.ones(len(cells)) if weights is None else weights
    return proxy_aucs(cells, weights, [np.flatnonzero(in_group)], np.flatnonzero(~in_group))[0]


@pytest.mark.parametrize("seed", range(5))
def test_the_auc_is_that_of_leaving_each_pair_out(seed):
    random = np.random.default_rng(seed)
    cells = random.integers(0, 8, 50)
    in_group = random.random(50) < np.where(cells % 2, 0.8, 0.15)
    wins = []
    for pair in product(np.flatnonzero(in_group), np.flatnonzero(~in_group)):
        is_left = ~np.isin(np.arange(50), pair)
        peers = [in_group[is_left & (cells == cells[row])] for row in pair]
        first, second = ((each.sum() + in_group.mean()) / (len(each) + 1) for each in peers)
        wins.append(0.5 if np.isclose(first, second) else float(first > second))
    assert np.mean(wins) > 0.5
    assert auc_of(cells, in_group) == pytest.approx(np.mean(wins))


def test_with_large_cells_it_is_scikit_learns_weighted_auc():
    random = np.random.default_rng(0)
    cells, weights = random.integers(0, 4, 4000), random.exponential(size=4000)
    in_group = random.random(4000) < 0.1 + 0.2 * cells
    expected = roc_auc_score(in_group, cells, sample_weight=weights)
    assert auc_of(cells, in_group, weights) == pytest.approx(expected)
    assert auc_of(cells, in_group, weights * 1e200) == pytest.approx(expected)


@pytest.mark.parametrize("n_categories", [500, 2000])
def test_many_categories_do_not_inflate_it(n_categories):
    in_group = np.random.default_rng(0).random(2000) < 0.3
    assert auc_of(np.arange(2000) % n_categories, in_group) < 0.54


def test_it_sees_a_hump_a_blank_and_a_special_code():
    random = np.random.default_rng(0)
    in_group, noise = random.random(2000) < 0.3, random.normal(size=2000)
    hump = np.where(in_group, noise / 10, noise + np.sign(noise))
    rare_code = np.where(in_group & (noise > 1.5), 0.0, random.normal(size=2000))
    encoded = np.column_stack([hump, np.where(in_group, np.nan, noise), rare_code, noise])
    features = (Feature("hump"), Feature("blank"), Feature("code", special_codes=(0.0,)), Feature("noise"))
    model = replace(
        tree2code.convert(DecisionTreeRegressor(max_depth=1).fit(encoded[:, [0] * 4], noise)), features=features
    )
    cells = [input_cells(model, index, encoded, np.ones(2000)) for index in range(4)]
    assert roc_auc_score(in_group, hump) == pytest.approx(0.5, abs=0.03)
    assert auc_of(cells[0], in_group) > 0.99
    assert auc_of(cells[1], in_group) == pytest.approx(1)
    assert set(cells[2][rare_code == 0]).isdisjoint(cells[2][rare_code != 0])
    assert auc_of(cells[3], in_group) < 0.54

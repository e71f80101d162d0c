"""Directions are about amounts: on random trees with special codes, against a sweep over every pair of amounts."""

from itertools import combinations, product

import numpy as np
import pytest
from random_models import random_model

from tree2code.analysis.directions import apparent_directions, ordered_leaves, worst_reversal
from tree2code.ir import Feature
from tree2code.ir.policy import InputPolicy, Policy

FEATURES = (Feature("x", special_codes=(-9.0, 0.0, 0.7, 99.0)), Feature("z", special_codes=(-7.0,)))


def values_between_thresholds(tree):
    edges = np.unique([-20, 20, *tree.threshold[np.isfinite(tree.threshold)]])
    return edges[:-1] + np.diff(edges) / np.pi


@pytest.mark.parametrize("seed", range(25))
def test_the_leaves_that_a_rising_amount_links_are_those_that_a_sweep_finds(seed):
    model = random_model(seed, "regression", splits=9, features=FEATURES)
    amounts = values_between_thresholds(model.only_tree)
    expected = set()
    for other in (*amounts, -7, np.nan):
        leaves = model.walker.leaves(np.array(list(product(amounts, [other])))).ravel().tolist()
        expected |= {(low, high) for low, high in combinations(leaves, 2) if low != high}
    assert set(ordered_leaves(model, 0)) == expected

    outputs = model.node_scores[:, 0]
    worst_drop = max((outputs[low] - outputs[high] for low, high in expected), default=0)
    pair = worst_reversal(model, 0, 1)
    assert (pair is not None) == (worst_drop > 0)
    if pair is not None:
        assert pair[0, 0] < pair[1, 0]
        assert not np.isin(pair[:, 0], FEATURES[0].special_codes).any()
        assert -np.diff(model.predict_raw(pair)[:, 0]) == pytest.approx(worst_drop)


def test_a_trend_is_read_from_the_amounts_alone():
    values = np.concatenate([np.full(600, -9.0), np.arange(400.0)])[:, None]
    risk = np.concatenate([np.ones(600), np.arange(400) / 4000])
    policy = Policy(inputs={"x": InputPolicy(special={-9: "no record"})})
    assert apparent_directions([Feature("x")], values, risk) == {0: -1}
    assert apparent_directions([Feature("x")], values, risk, policy=policy) == {0: 1}
    assert apparent_directions([Feature("x", special_codes=(-9.0,))], values, risk) == {0: 1}

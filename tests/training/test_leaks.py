"""Columns that give the target away are named, and honest ones are not."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_iris, load_wine

from tree2code.tables import dataset_from_memory
from tree2code.training.leaks import find_leaks


@pytest.mark.parametrize("rate", [0.05, 0.2, 0.5])
def test_columns_written_after_the_outcome_are_leaks(rate):
    rng = np.random.default_rng(0)
    y, amounts, chance = rng.random(4000) < rate, rng.lognormal(7, 1, 4000), rng.random(4000)
    leaky = {
        "recovered": amounts * (y & (chance > 1 / 50)),
        "recovered_mostly": amounts * (y & (chance > 1 / 8)),
        "repaid": amounts * (~y & (chance > 1 / 50)),
        "collections_date": np.where(y & (chance > 1 / 20), amounts, np.nan),
        "status": np.where(y & (chance > 1 / 20), rng.choice(["sold", "in court"], 4000), "open"),
        "noisy_copy": (y ^ (chance < rate / 25)) * 1,
    }
    honest = {"score": rng.normal(2 * y), "arrears": rng.poisson(0.1 + 1.5 * y), "rare_flag": 1 * (y & (chance < 0.1))}
    assert list(find_leaks(dataset_from_memory(leaky | honest, y, classify=True))) == list(leaky)


def test_a_column_that_only_one_of_several_classes_fills_is_a_leak():
    rng = np.random.default_rng(0)
    y = rng.integers(0, 4, 2000)
    X = {"repaid": np.where((y == 2) | (rng.random(2000) < 0.02), 0, rng.random(2000)), "noise": rng.random(2000)}
    assert list(find_leaks(dataset_from_memory(X, y, classify=True))) == ["repaid"]


@pytest.mark.parametrize("load", [load_breast_cancer, load_iris, load_wine])
def test_strong_measurements_are_not(load):
    assert find_leaks(dataset_from_memory(*load(return_X_y=True), classify=True)) == {}

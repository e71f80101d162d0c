"""Fixtures for the tests of the trainer."""

import pytest


@pytest.fixture
def eager_binning(monkeypatch):
    for constant, value in {"_MIN_COST_TO_BIN": 0, "_PLAIN_BIN_COST": 1, "_MIXED_BIN_COST": 1}.items():
        monkeypatch.setattr(f"tree2code.training.cart.numeric_splits.{constant}", value)

"""The fast C, compiled and called from Python."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from random_models import random_model, random_rows

import tree2code
from tree2code import Scorer, Tree2CodeError


@pytest.mark.parametrize("shape", ["regression", "many shares", "logistic"])
def test_scorer_equals_the_model_on_any_layout_and_from_many_threads(shape):
    model = random_model(4, shape, trees=20)
    rows = random_rows(0, model, 12_001)
    scorer = pickle.loads(pickle.dumps(Scorer(model, n_jobs=2)))
    for X in (
        rows,
        np.asfortranarray(rows),
        rows[::-3],
        rows.astype(np.float32),
        rows[:0],
        rows[:1].tolist(),
    ):
        assert np.array_equal(scorer.predict_raw(X), model.predict_raw(X))
        assert np.array_equal(scorer.predict(X), model.predict(X))
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(scorer.predict, np.array_split(rows, 40)))
    assert np.array_equal(np.concatenate(parts), model.predict(rows))
    with pytest.raises(Tree2CodeError, match=f"takes {len(model.features)} inputs"):
        scorer.predict(rows[:, :5])


def test_scorer_refuses_a_cache_that_others_can_write(tmp_path, monkeypatch):
    monkeypatch.setenv("TREE2CODE_CACHE", str(tmp_path))
    model = random_model(0)
    tree2code.Scorer(model)
    assert (tmp_path / "libraries").stat().st_mode & 0o077 == 0
    (tmp_path / "libraries").chmod(0o777)
    with pytest.raises(Tree2CodeError, match="Other users"):
        tree2code.Scorer(model)

"""The fast C, compiled and called from Python."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from random_models import deciding_model, random_model, random_rows

import tree2code
from tree2code import Scorer, Tree2CodeError
from tree2code.ir.decisions import OUTCOME_COLUMNS
from tree2code.ir.outputs import output_names
from tree2code.tables.scoring.output_columns import ScoredRows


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


def assert_same_columns(got, expected):
    assert list(got) == list(expected)
    for name, values in expected.items():
        assert got[name].dtype == values.dtype, name
        assert got[name].tolist() == values.tolist(), name


@pytest.mark.parametrize(
    ("seed", "shape", "trees"),
    [
        (0, "logistic", 3),
        pytest.param(1, "logistic", 70, marks=pytest.mark.slow),
        pytest.param(2, "shares", 5, marks=pytest.mark.slow),
        pytest.param(4, "shares", 1, marks=pytest.mark.slow),
    ],
)
def test_scorer_decides_as_the_model_does(seed, shape, trees):
    model = deciding_model(seed, shape, trees, splits=5)
    rows = random_rows(1, model, 3_001)
    scorer = Scorer(model, n_jobs=2)
    every_output = [*output_names(model), *OUTCOME_COLUMNS, "contributions", "leaves", "raw_score", "model_id"]
    for X in (rows, rows[::-500], rows[:1], rows[:0]):
        assert_same_columns(scorer.decision(X), model.decision(X))
        assert_same_columns(scorer.contributions(X), model.contributions(X))
        for names in (every_output, (), ["grade", "override_id"]):
            expected = {name: ScoredRows(model, X).column(name) for name in output_names(model, names)}
            assert_same_columns(scorer.outputs(X, names), expected)
    assert_same_columns(pickle.loads(pickle.dumps(scorer)).decision(rows), model.decision(rows))


def test_scorer_compiles_no_reasons_until_they_are_asked_for(tmp_path, monkeypatch):
    monkeypatch.setenv("TREE2CODE_CACHE", str(tmp_path))
    model = deciding_model(0, trees=2, splits=3)
    scorer = Scorer(model)
    scorer.outputs(random_rows(0, model, 3), ["probability", "score", "grade", "leaves"])
    (library,) = (tmp_path / "libraries").iterdir()
    assert b"DECLINE" not in library.read_bytes()
    assert b"contributions" not in library.read_bytes()


def test_scorer_refuses_what_the_model_cannot_give():
    model = random_model(0)
    scorer, rows = Scorer(model), random_rows(0, model, 3)
    with pytest.raises(Tree2CodeError, match="no policy"):
        scorer.decision(rows)
    with pytest.raises(Tree2CodeError, match="measured on rows"):
        scorer.contributions(rows)
    with pytest.raises(Tree2CodeError, match="no output 'grade'"):
        scorer.outputs(rows, "grade")

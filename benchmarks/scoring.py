"""Scoring: in batches, a row at a time, and from a model to a loaded library."""

import ctypes
import os
from functools import partial
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryDirectory

import emlearn
import lightgbm
import m2cgen
import numpy as np
import tl2cgen

import tree2code
from benchmarks.c_calls import c_library, from_c
from benchmarks.data import synthetic
from benchmarks.models import BOOSTED, FORESTS, TREES, fitted_with_rows
from benchmarks.peers import Peers
from benchmarks.timing import Race

np.seterr(all="ignore")  # importing emlearn makes NumPy raise on underflow


def cases():
    for names, goal in ((TREES, 3), (BOOSTED, 4), (FORESTS, 2)):
        for name in names:
            yield f"Batch through `Scorer`, {name}", partial(_batch, name, goal)
    for name in (*BOOSTED, FORESTS[0]):
        for percentile, label in ((50, "median"), (99, "p99")):
            yield f"One row from C, {name}, {label}", partial(_one_row_of_ensemble, name, percentile)
    for name in TREES:
        yield f"One row from C, {name}", partial(_one_row_of_tree, name)
    for name in (TREES[1], BOOSTED[0]):
        yield f"One row through `Scorer`, {name}", partial(_one_row_from_python, name)
    for name in (*TREES, FORESTS[0]):
        yield f"`model.predict_proba` in NumPy, {name}", partial(_numpy, name)
    for name in (*TREES, BOOSTED[0]):
        yield f"Generated Python, {name}", partial(_python, name)
    yield "From model to loaded library, 1,000 boosted trees", _loading


def _agree(ours, theirs, name):
    """Some peers narrow thresholds or leaves to float32, and so get a few rows wrong."""
    close = np.isclose(ours, theirs, rtol=1e-4, atol=1e-5)
    assert close.mean() > 0.999, (name, close.mean())


def _last_output(scorer):
    return (lambda X: scorer.predict_proba(X)[:, 1]) if scorer.model.classes else scorer.predict


def _batch(name, goal):
    fitted, X = fitted_with_rows(name)
    score = _last_output(tree2code.Scorer(tree2code.convert(fitted)))
    return Race(goal, lambda: score(X), _warm(Peers(fitted).scorers(X)), _agree, (len(X), "row"))


def _warm(scorers):
    for score in scorers.values():
        score()
    return scorers


def _our_c(fitted, backend, X, percentile, together=1):
    model = tree2code.convert(fitted)
    function = c_library(tree2code.emit(model, backend)).model_predict
    call = f"((void (*)(const void *, double *))function)(row, out), out[{model.n_outputs - 1}]"
    return from_c(function, call, X, percentile, together)


def _one_row_of_ensemble(name, percentile):
    fitted, X = fitted_with_rows(name)
    X, peers = X[:20_000], Peers(fitted)
    peers.tl2cgen  # noqa: B018 (compiles it)
    function = ctypes.CDLL(str(peers.folder / "tl2cgen.so")).predict
    call = f"((void (*)(const void *, int, double *))function)(row, 0, out), out[{int(not peers.is_lightgbm)}]"
    contenders = {"tl2cgen": from_c(function, call, X, percentile)}
    if peers.is_lightgbm:
        call = "((void (*)(const void *, double *, int, int))function)(row, out, 0, 1), out[0]"
        contenders["lleaves"] = from_c(peers.lleaves._c_entry_func, call, X, percentile)
        contenders["lleaves"].owner = peers
    return Race(2, _our_c(fitted, "c-fast", X, percentile), contenders, _agree)


def _one_row_of_tree(name):
    fitted, X = fitted_with_rows(name)
    X = X[:10_000]
    from_m2cgen = c_library(m2cgen.export_to_c(fitted)).score
    source = emlearn.convert(fitted, method="inline", dtype="float").save(name="tree")
    from_emlearn = c_library(source, f"-I{emlearn.includedir}").tree_predict
    contenders = {
        "m2cgen": from_c(from_m2cgen, "((void (*)(const void *, double *))function)(row, out), out[1]", X, 50, 100),
        "emlearn": from_c(
            from_emlearn, "((int (*)(const void *, int))function)(row, 20)", X.astype(np.float32), 50, 100
        ),
    }

    def agree(ours, theirs, peer):
        _agree(ours > 0.5 if peer == "emlearn" else ours, theirs, peer)  # emlearn gives only the class

    return Race(1, _our_c(fitted, "c-fast" if fitted.get_depth() <= 8 else "c", X, 50, 100), contenders, agree)


def _one_row_from_python(name):
    fitted, X = fitted_with_rows(name)
    rows, peers = np.split(X[:2000], 2000), Peers(fitted)
    narrow, scorer = [row.astype(np.float32) for row in rows], tree2code.Scorer(tree2code.convert(fitted))
    contenders = {
        "ONNX Runtime": lambda: [peers.onnx.run(None, {"X": row})[-1] for row in narrow],
        "tl2cgen": lambda: [peers.tl2cgen.predict(tl2cgen.DMatrix(row)) for row in rows],
    }
    if peers.is_lightgbm:
        contenders["lleaves"] = lambda: [peers.lleaves.predict(row, n_jobs=1) for row in rows]

    def agree(ours, theirs, peer):
        _agree(*(np.reshape(answers, (len(rows), -1))[:, -1] for answers in (ours, theirs)), peer)

    return Race(2, lambda: [scorer.predict_proba(row) for row in rows], _warm(contenders), agree, (len(rows), "row"))


def _numpy(name):
    fitted, X = fitted_with_rows(name)
    model = tree2code.convert(fitted)
    return Race(
        0.5,
        lambda: model.predict_proba(X),
        {"scikit-learn": lambda: fitted.predict_proba(X)},
        _agree,
        (len(X), "row"),
    )


def _python(name):
    """Both start from a row by column name. m2cgen takes a list, which the quickest built-in makes for it."""
    fitted, X = fitted_with_rows(name)
    model, ours, theirs = tree2code.convert(fitted), {}, {}
    if isinstance(fitted, lightgbm.Booster):
        booster, fitted = (
            fitted,
            lightgbm.LGBMClassifier(n_estimators=1, verbose=-1).fit(X[:100], np.arange(100) % 2),
        )
        fitted._Booster = booster
    exec(tree2code.emit(model, "python"), ours)
    exec(m2cgen.export_to_python(fitted), theirs)
    names, lists = [feature.name for feature in model.features], X[:5000].tolist()
    rows = [dict(zip(names, row, strict=True)) for row in lists]
    contenders = {
        "m2cgen from a dict": lambda: list(map(theirs["score"], map(itemgetter(*names), rows))),
        "m2cgen from a list": lambda: list(map(theirs["score"], lists)),
    }
    race = Race(1, lambda: list(map(ours["predict_proba"], rows)), contenders, _agree, (len(rows), "row"))
    race.more_goals["the same"] = (1, ["m2cgen from a list"])
    return race


def _loading():
    X, y = synthetic(20_000)
    booster = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(X, y), 1000)
    X = X[:100]

    def from_nothing(load):
        with TemporaryDirectory() as folder:
            os.environ["TREE2CODE_CACHE"] = folder
            answers = load(Path(folder))
        del os.environ["TREE2CODE_CACHE"]
        return answers

    def peer(name):
        return partial(from_nothing, lambda folder: Peers(booster, folder).scorers(X)[name]())

    ours = partial(from_nothing, lambda _: tree2code.Scorer(tree2code.convert(booster)).predict_proba(X)[:, 1])
    return Race(2, ours, {name: peer(name) for name in ("lleaves", "tl2cgen")}, _agree)

"""A decision with four reasons: beside the bare score, and beside LightGBM's own contributions."""

import ctypes
from functools import cache, partial

import numpy as np
import pandas as pd

import tree2code
from benchmarks.c_calls import c_library, from_c
from benchmarks.data import synthetic
from benchmarks.models import BOOSTED, fitted_with_rows
from benchmarks.timing import Race

_POLICY = {
    "positive": 1,
    "decision": {"cutoff": 0.5},
    "score": {"base": 600, "odds": 50, "pdo": 20},
    "grades": {"A": 0.1, "B": 0.4, "C": 1},
}
_ROWS = 20_000
_AT_MOST_FOUR_TIMES = 0.25
# Both give the raw score, as the bare functions do, so that the answers can be compared.
_WRAPPERS = f"""
void decide_one(const double *x, double *score)
{{
    model_outcome outcome;
    model_decide(x, &outcome);
    *score = outcome.raw_score;
}}

void decide_batch(const double *rows, size_t n, double *scores)
{{
    static model_outcome outcomes[{_ROWS}];
    model_decide_batch(rows, n, outcomes);
    for (size_t i = 0; i < n; i++) scores[i] = outcomes[i].raw_score;
}}
"""


def cases():
    for decision, goal in (("DECLINE", _AT_MOST_FOUR_TIMES), ("APPROVE", None)):
        work = f"{BOOSTED[0]}, every row {decision.lower()}d"
        yield f"A batch of decisions from C, {work}", partial(_beside_score, _batch, decision, goal)
        yield f"One decision from C, {work}", partial(_beside_score, _one_row, decision, goal)
    yield f"A batch of scores from C with a policy, {BOOSTED[0]}", _with_and_without_policy
    yield f"A batch through `Scorer.decision`, {BOOSTED[0]}, every row declined", partial(_scorer, 2_000, 1, 50)
    yield f"One row through `Scorer.decision`, {BOOSTED[0]}, declined", partial(_scorer, 1, 500, None)


@cache
def _model():
    booster, _ = fitted_with_rows(BOOSTED[0])
    X, y = synthetic(200_000)
    table = pd.DataFrame(X[:20_000], columns=booster.feature_name()).assign(bad=y[:20_000])
    return tree2code.convert(booster, data=table, target="bad", policy=_POLICY)


@cache
def _rows(decision):
    _, X = fitted_with_rows(BOOSTED[0])
    return X[_model().decision(X)["decision"] == decision][:_ROWS]


@cache
def _deciding_library():
    return c_library(tree2code.emit(_model(), "c-fast") + _WRAPPERS)


@cache
def _bare_library():
    return c_library(tree2code.emit(tree2code.convert(fitted_with_rows(BOOSTED[0])[0]), "c-fast"))


def _same(ours, theirs, _peer):
    assert np.array_equal(ours, theirs)


def _batch(function, rows):
    function.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_void_p]
    scores = np.zeros(len(rows))

    def contend():
        function(rows.ctypes.data, len(rows), scores.ctypes.data)
        return scores

    return contend


def _one_row(function, rows):
    return from_c(function, "((void (*)(const void *, double *))function)(row, out), out[0]", rows, 50, 100)


def _beside_score(contender, decision, goal):
    rows, deciding, bare = _rows(decision), _deciding_library(), _bare_library()
    if contender is _batch:
        ours, theirs, per = deciding.decide_batch, bare.model_scores_batch, (len(rows), "row")
    else:
        ours, theirs, per = deciding.decide_one, bare.model_scores, None
    return Race(goal, contender(ours, rows), {"the bare score": contender(theirs, rows)}, _same, per)


def _with_and_without_policy():
    rows = _rows("DECLINE")
    without = {"without one": _batch(_bare_library().model_scores_batch, rows)}
    return Race(None, _batch(_deciding_library().model_scores_batch, rows), without, _same, (len(rows), "row"))


def _scorer(n_rows, n_calls, goal):
    booster, _ = fitted_with_rows(BOOSTED[0])
    batches = np.split(_rows("DECLINE")[: n_rows * n_calls], n_calls)
    scorer = tree2code.Scorer(_model())
    scorer.decision(batches[0])  # compiles it

    def agree(ours, theirs, _peer):
        """Our contributions are means by leaf, so the first reason is only mostly the row's own first Shapley value."""
        reasons = np.concatenate([columns["reason_1"] for columns in ours])
        leading = np.take(booster.feature_name(), np.vstack(theirs)[:, :-1].argmax(axis=1))
        assert np.mean([name in reason.split() for name, reason in zip(leading, reasons, strict=True)]) > 0.8

    peers = {"`pred_contrib`": lambda: [booster.predict(batch, pred_contrib=True, num_threads=1) for batch in batches]}
    return Race(goal, lambda: list(map(scorer.decision, batches)), peers, agree, (n_rows * n_calls, "row"))

"""Importing a large forest and emitting it, beside the time that fitting it took."""

import time
from functools import cache, partial

import tree2code
from benchmarks.data import synthetic
from benchmarks.models import FORESTS, fit
from benchmarks.timing import Race, Timed
from tree2code.backends import BACKENDS


def cases():
    for backend in BACKENDS:
        yield f"Import 1,000 trees of depth 10, and emit `{backend}`", partial(_race, backend)


@cache
def _fitted():
    table = synthetic(20_000)
    start = time.perf_counter()
    return fit(FORESTS[1], *table), Timed(time.perf_counter() - start)


def _race(backend):
    forest, _ = _fitted()

    def agree(text, *_):
        assert repr(forest.estimators_[-1].tree_.value[-1, 0, 1].item()) in text

    return Race(
        1,
        lambda: tree2code.emit(tree2code.convert(forest), backend, dialect="duckdb"),
        {"fitting it": _fitted},
        agree,
    )

"""Our views beside views of orbital's queries. PostgreSQL and MariaDB run where .ci/servers has named them.

The queries have no goal, since ours read cells of any type and orbital's are told the types.
"""

import os
from functools import cache, partial
from importlib.util import find_spec

import ibis
import numpy as np
import orbital
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import tree2code
from benchmarks.data import SHARED, synthetic
from benchmarks.sql_engines import database
from benchmarks.timing import Race
from tree2code.backends.sql.dialects import DIALECTS

ROWS = 100_000
HMEQ = SHARED / "credit" / "hmeq.csv"
NARROW, WIDE, CREDIT, FOREST = "a tree on 10 inputs", "a tree on 20 inputs", "a tree on HMEQ", "a forest of 100"


def cases():
    yield "Writing SQL for a forest of 100", _generation
    yield f"duckdb, {FOREST}", partial(_query, "duckdb", FOREST, ROWS)
    servers = [name for name in ("postgresql", "mysql") if f"TREE2CODE_TEST_{name.upper()}" in os.environ]
    local = [name for name, driver in (("clickhouse", "chdb"), ("spark", "pyspark")) if find_spec(driver)]
    for dialect in ("duckdb", "sqlite", *servers, *local):
        for name in [NARROW, WIDE, CREDIT][: 2 + HMEQ.exists()]:
            # These two take long to plan a query, and are meant for large tables.
            for rows in [ROWS, 10 * ROWS][: 1 + (dialect in ("duckdb", "spark"))]:
                yield (
                    f"{dialect}, {name}{', 1,000,000 rows' * (rows > ROWS)}",
                    partial(_query, dialect, name, rows),
                )
        yield f"{dialect}, all outputs against the bare rule number", partial(_all_outputs, dialect)


@cache
def _data(name):
    """A table, and the labels of the rows at its start that the model is fitted on."""
    if name == CREDIT:
        loans = pd.read_csv(HMEQ)
        labels, numbers = loans.pop("BAD"), loans.select_dtypes("number").astype(float)
        return loans.assign(**numbers.fillna(numbers.median())).fillna("None"), labels  # orbital misroutes gaps
    X, y = synthetic(ROWS, columns=10 if name == NARROW else 20)
    return pd.DataFrame(X).add_prefix("x"), y if name == NARROW else y[:20_000]


def _texts(name):
    return list(_data(name)[0].select_dtypes(exclude="number"))


@cache
def _fitted(name):
    table, labels = _data(name)
    estimator = RandomForestClassifier(100, max_depth=6) if name == FOREST else DecisionTreeClassifier(max_depth=8)
    encoder = make_column_transformer((OneHotEncoder(sparse_output=False), _texts(name)), remainder="passthrough")
    steps = [*[encoder] * bool(_texts(name)), estimator.set_params(random_state=0)]
    return make_pipeline(*steps).fit(table[: len(labels)], labels)


def _orbital(name, dialect, **options):
    if dialect == "spark":
        _ = ibis.pyspark  # loading it defines the options that orbital's export reads
    types = dict.fromkeys(_data(name)[0], orbital.types.DoubleColumnType())
    types |= dict.fromkeys(_texts(name), orbital.types.StringColumnType())
    parsed = orbital.parse_pipeline(_fitted(name), features=types)
    known_as = {"postgresql": "postgres", "spark": "pyspark"}.get(dialect, dialect)
    return orbital.export_sql("timed_rows", parsed, dialect=known_as, **options)


def _ours(name, dialect, form="select", **options):
    model = tree2code.convert(_fitted(name))
    return tree2code.emit(model, "sql", dialect=dialect, table="timed_rows", form=form, **options)


def _loaded(dialect, name, rows):
    table = _data(name)[0]
    database(dialect).load("timed_rows", table.iloc[np.arange(rows) % len(table)].reset_index(drop=True))
    return database(dialect)


def _agree(ours, theirs, _):
    assert np.allclose(float(ours[0]), float(theirs[0]), rtol=1e-4), (ours, theirs)


def _query(dialect, name, rows):
    engine, probability = _loaded(dialect, name, rows), DIALECTS[dialect].name("output_probability.1")
    variants = {"orbital": {}} | ({"orbital, separate trees": {"separate_trees": True}} if name == FOREST else {})
    peers = {
        peer: engine.summing(_orbital(name, dialect, **options), probability) for peer, options in variants.items()
    }
    return _race(engine.summing(_ours(name, dialect), "probability"), peers, dialect)


def _all_outputs(dialect):
    engine, bare = _loaded(dialect, WIDE, ROWS), _ours(WIDE, dialect, "expression", expression_of="rule_id")
    alone = {
        "the rule as an expression": engine.summing(f"SELECT\n{bare} AS rule_id FROM timed_rows", "rule_id"),
        "the view's rule alone": engine.summing(_ours(WIDE, dialect), "rule_id"),
    }
    return _race(engine.summing(_ours(WIDE, dialect), "rule_id", "probability", "prediction"), alone, dialect)


def _race(ours, peers, dialect):
    for contender in [ours, *peers.values()] * (8 if dialect == "spark" else 0):
        contender()  # the Java runtime needs several runs to compile Spark's planner
    return Race(None, ours, peers, _agree, rounds=31)


def _generation():
    def agree(ours, theirs, _):
        assert "CASE" in ours and "CASE" in theirs

    _fitted(FOREST)
    return Race(20, partial(_ours, FOREST, "duckdb"), {"orbital": partial(_orbital, FOREST, "duckdb")}, agree)

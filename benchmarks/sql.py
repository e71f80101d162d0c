"""SQL queries beside orbital's. PostgreSQL and MariaDB run where .ci/servers has named them."""

import os
import sqlite3
from functools import cache, partial
from importlib.util import find_spec
from urllib.parse import urlsplit

import duckdb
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
from benchmarks.peers import CACHE
from benchmarks.timing import Race
from tree2code.backends.sql.dialects import DIALECTS
from tree2code.verification.sql_servers import LOCAL_SERVERS

ROWS = 100_000
HMEQ = SHARED / "credit" / "hmeq.csv"
MODELS = {  # each with the name of its table
    "a tree of depth 8": (DecisionTreeClassifier(max_depth=8, random_state=0), "numbers"),
    "a forest of 100": (RandomForestClassifier(100, max_depth=6, random_state=0), "numbers"),
    "a tree on HMEQ": (DecisionTreeClassifier(max_depth=8, random_state=0), "loans"),
}
TREE, FOREST, CREDIT_TREE = MODELS


def cases():
    yield "Writing SQL for a forest of 100", _generation
    yield f"duckdb, {FOREST}", partial(_query, "duckdb", FOREST, 2)
    servers = [name for name in ("postgresql", "mysql") if f"TREE2CODE_TEST_{name.upper()}" in os.environ]
    local = [name for name, driver in (("clickhouse", "chdb"), ("spark", "pyspark")) if find_spec(driver)]
    for dialect in ("duckdb", "sqlite", *servers, *local):
        goal = 1.5 if dialect == "duckdb" else 1
        for name in [TREE, CREDIT_TREE][: 1 + HMEQ.exists()]:
            yield f"{dialect}, {name}", partial(_query, dialect, name, goal)
            if dialect in ("duckdb", "spark"):  # these take long to plan a query
                yield f"{dialect}, {name}, 1,000,000 rows", partial(_query, dialect, name, goal, copies=10)
        yield f"{dialect}, all outputs against the bare rule number", partial(_all_outputs, dialect)


@cache
def _table(name):
    """The rows to score, and the labels of those at its start that are fitted."""
    if name == "numbers":
        X, y = synthetic(ROWS)
        return pd.DataFrame(X).add_prefix("x"), y[:20_000]
    loans = pd.read_csv(HMEQ)
    labels, numbers = loans.pop("BAD"), loans.select_dtypes("number").astype(float)
    # orbital would misroute gaps, so they are filled.
    loans = loans.assign(**numbers.fillna(numbers.median())).fillna("None")
    return loans.iloc[np.arange(ROWS) % len(loans)].reset_index(drop=True), labels


def _texts(table):
    return list(table.select_dtypes(exclude="number"))


@cache
def _fitted(name):
    estimator, (table, labels) = MODELS[name][0], _table(MODELS[name][1])
    encoder = make_column_transformer((OneHotEncoder(sparse_output=False), _texts(table)), remainder="passthrough")
    return make_pipeline(*[encoder] * bool(_texts(table)), estimator).fit(table[: len(labels)], labels)


def _orbital(name, dialect, copies=1, **options):
    if dialect == "spark":
        _ = ibis.pyspark  # loading it defines the options that orbital's export reads
    table = _table(MODELS[name][1])[0]
    types = dict.fromkeys(table, orbital.types.DoubleColumnType())
    types |= dict.fromkeys(_texts(table), orbital.types.StringColumnType())
    return orbital.export_sql(
        _stored(name, copies),
        orbital.parse_pipeline(_fitted(name), features=types),
        dialect={"postgresql": "postgres", "spark": "pyspark"}.get(dialect, dialect),
        **options,
    )


def _stored(name, copies=1):
    return f"{MODELS[name][1]}_{copies}"


def _ours(name, dialect, copies=1, form="select", **options):
    return tree2code.emit(
        tree2code.convert(_fitted(name)), "sql", dialect=dialect, table=_stored(name, copies), form=form, **options
    )


@cache
def _engine(dialect, name, copies):
    """A function from a query to its first row, on one thread, over the model's table. Each call plans anew."""
    table, stored = pd.concat([_table(MODELS[name][1])[0]] * copies, ignore_index=True), _stored(name, copies)
    if dialect in ("duckdb", "sqlite"):
        if dialect == "sqlite":
            table.to_sql(stored, connection := sqlite3.connect(":memory:", cached_statements=0), index=False)
        else:
            (connection := duckdb.connect(config={"threads": 1})).from_df(table).create(stored)
        return lambda query: connection.execute(query).fetchall()[0]
    if dialect in LOCAL_SERVERS:
        server, file = LOCAL_SERVERS[dialect](), CACHE / f"{stored}.parquet"
        table.to_parquet(file)
        if dialect == "spark":
            server.query(f"CACHE TABLE {stored} AS SELECT * FROM parquet.`{file}`")
        else:
            server.query(f"SET max_threads = 1; CREATE TABLE {stored} ENGINE = Memory AS FROM file('{file}') SELECT *")
        return lambda query: [column[0] for column in server.query(query).values()]
    url = os.environ[f"TREE2CODE_TEST_{dialect.upper()}"]
    if dialect == "postgresql":
        cursor = __import__("psycopg").connect(url, options="-c jit=off", prepare_threshold=None).cursor()
    else:
        at = urlsplit(url)
        login = {"host": at.hostname, "port": at.port, "user": at.username, "password": at.password}
        cursor = __import__("pymysql").connect(**login, database=at.path[1:]).cursor()
    types = dict.fromkeys(table, "DOUBLE PRECISION") | dict.fromkeys(_texts(table), "VARCHAR(20)")
    columns = ", ".join(f"{DIALECTS[dialect].name(column)} {kind}" for column, kind in types.items())
    cursor.execute(f"CREATE TEMPORARY TABLE {stored} ({columns})")
    cursor.executemany(f"INSERT INTO {stored} VALUES ({', '.join(['%s'] * len(types))})", table.to_numpy().tolist())
    return lambda query: (cursor.execute(query), cursor.fetchall()[0])[1]


def _agree(ours, theirs, _):
    assert np.allclose(float(ours[0]), float(theirs[0]), rtol=1e-4), (ours, theirs)


def _query(dialect, name, goal, copies=1):
    ask = _engine(dialect, name, copies)
    variants = {"orbital": {}} | ({"orbital, separate trees": {"separate_trees": True}} if name == FOREST else {})
    total = f"SELECT sum({DIALECTS[dialect].name('output_probability.1')}) AS total FROM ({{}}) AS v"
    peers = {
        peer: partial(ask, total.format(_orbital(name, dialect, copies, **options)))
        for peer, options in variants.items()
    }
    return _warm(Race(goal, partial(ask, _sums(name, dialect, "probability", copies=copies)), peers, _agree), dialect)


def _sums(name, dialect, *outputs, copies=1):
    sums = ", ".join(f"sum({each}) AS sum_{each}" for each in outputs)
    return f"SELECT {sums} FROM (\n{_ours(name, dialect, copies)}) AS v"


def _warm(race, dialect):
    """The Java runtime needs several runs to compile Spark's planner."""
    for contender in [race.ours, *race.peers.values()] * (8 if dialect == "spark" else 0):
        contender()
    return race


def _all_outputs(dialect):
    ask, bare = _engine(dialect, TREE, 1), _ours(TREE, dialect, form="expression", output="rule_id")
    alone = {
        "the rule as an expression": partial(ask, f"SELECT sum(\n{bare}) AS total FROM {_stored(TREE)}"),
        "the view's rule alone": partial(ask, _sums(TREE, dialect, "rule_id")),
    }
    every = partial(ask, _sums(TREE, dialect, "rule_id", "probability", "prediction"))
    return _warm(Race(0.33, every, alone, _agree), dialect)


def _generation():
    def agree(ours, theirs, _):
        assert "CASE" in ours and "CASE" in theirs

    _fitted(FOREST)
    return Race(20, partial(_ours, FOREST, "duckdb"), {"orbital": partial(_orbital, FOREST, "duckdb")}, agree)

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
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import tree2code
from benchmarks.data import synthetic
from benchmarks.peers import CACHE
from benchmarks.timing import Race
from tree2code.verification.sql_servers import LOCAL_SERVERS

ROWS = 100_000
NAMES = [f"x{at}" for at in range(20)]
MODELS = {
    "a tree of depth 8": DecisionTreeClassifier(max_depth=8, random_state=0),
    "a forest of 100": RandomForestClassifier(100, max_depth=6, random_state=0),
}
TREE, FOREST = MODELS


def cases():
    yield "Writing SQL for a forest of 100", _generation
    yield f"DuckDB, {FOREST}", partial(_query, "duckdb", FOREST, 2)
    servers = [name for name in ("postgresql", "mysql") if f"TREE2CODE_TEST_{name.upper()}" in os.environ]
    local = [name for name, driver in (("clickhouse", "chdb"), ("spark", "pyspark")) if find_spec(driver)]
    yield f"duckdb, {TREE}, 1,000,000 rows", partial(_query, "duckdb", TREE, 1.5, copies=10)
    for dialect in ("duckdb", "sqlite", *servers, *local):
        yield f"{dialect}, {TREE}", partial(_query, dialect, TREE, 1.5 if dialect == "duckdb" else 1)
        yield f"{dialect}, all outputs against the bare rule number", partial(_all_outputs, dialect)


@cache
def _table():
    X, y = synthetic(ROWS)
    return pd.DataFrame(X, columns=NAMES), y


@cache
def _fitted(name):
    return make_pipeline(MODELS[name]).fit(*(part[:20_000] for part in _table()))


def _orbital(name, dialect, **options):
    if dialect == "spark":
        _ = ibis.pyspark  # loading it defines the options that orbital's export reads
    parsed = orbital.parse_pipeline(_fitted(name), features=dict.fromkeys(NAMES, orbital.types.DoubleColumnType()))
    return orbital.export_sql(
        "scored_rows",
        parsed,
        dialect={"postgresql": "postgres", "spark": "pyspark"}.get(dialect, dialect),
        **options,
    )


def _ours(name, dialect, form="select", **options):
    return tree2code.emit(
        tree2code.convert(_fitted(name)), "sql", dialect=dialect, table="scored_rows", form=form, **options
    )


@cache
def _engine(dialect, copies):
    """A function from a query to its first row, on one thread, over a table `scored_rows`."""
    table = pd.concat([_table()[0]] * copies, ignore_index=True)
    if dialect in ("duckdb", "sqlite"):
        connection = sqlite3.connect(":memory:") if dialect == "sqlite" else duckdb.connect(config={"threads": 1})
        if dialect == "sqlite":
            table.to_sql("scored_rows", connection, index=False)
        else:
            connection.from_df(table).create("scored_rows")
        return lambda query: connection.execute(query).fetchall()[0]
    if dialect in LOCAL_SERVERS:
        server, file = LOCAL_SERVERS[dialect](), CACHE / "rows.parquet"
        table.to_parquet(file)
        if dialect == "spark":
            server.query(f"CACHE TABLE scored_rows AS SELECT * FROM parquet.`{file}`")
        else:
            server.query(
                f"SET max_threads = 1; CREATE TABLE scored_rows ENGINE = Memory AS FROM file('{file}') SELECT *"
            )
        return lambda query: [column[0] for column in server.query(query).values()]
    url = os.environ[f"TREE2CODE_TEST_{dialect.upper()}"]
    if dialect == "postgresql":
        cursor = __import__("psycopg").connect(url, options="-c jit=off").cursor()
    else:
        at = urlsplit(url)
        login = {"host": at.hostname, "port": at.port, "user": at.username, "password": at.password}
        cursor = __import__("pymysql").connect(**login, database=at.path[1:]).cursor()
    cursor.execute(f"CREATE TEMPORARY TABLE scored_rows ({' DOUBLE PRECISION, '.join(NAMES)} DOUBLE PRECISION)")
    cursor.executemany(f"INSERT INTO scored_rows VALUES ({', '.join(['%s'] * len(NAMES))})", table.to_numpy().tolist())
    return lambda query: (cursor.execute(query), cursor.fetchall()[0])[1]


def _agree(ours, theirs, _):
    assert np.allclose(float(ours[0]), float(theirs[0]), rtol=1e-4), (ours, theirs)


def _query(dialect, name, goal, copies=1):
    ask, quote = _engine(dialect, copies), '"' if dialect in ("duckdb", "sqlite", "postgresql", "clickhouse") else "`"
    variants = {"orbital": {}} | ({"orbital, separate trees": {"separate_trees": True}} if name == FOREST else {})
    total = f"SELECT sum({quote}output_probability.1{quote}) AS total FROM ({{}}) AS v"
    peers = {peer: partial(ask, total.format(_orbital(name, dialect, **options))) for peer, options in variants.items()}
    return _warm(Race(goal, partial(ask, _sums(name, dialect, "probability")), peers, _agree), dialect)


def _sums(name, dialect, *outputs):
    return f"SELECT {', '.join(f'sum({each}) AS sum_{each}' for each in outputs)} FROM (\n{_ours(name, dialect)}) AS v"


def _warm(race, dialect):
    """The Java runtime needs several runs to compile Spark's planner."""
    for contender in [race.ours, *race.peers.values()] * (8 if dialect == "spark" else 0):
        contender()
    return race


def _all_outputs(dialect):
    ask, bare = _engine(dialect, 1), _ours(TREE, dialect, "expression", output="rule_id")
    alone = {
        "the rule as an expression": partial(ask, f"SELECT sum(\n{bare}) AS total FROM scored_rows"),
        "the view's rule alone": partial(ask, _sums(TREE, dialect, "rule_id")),
    }
    every = partial(ask, _sums(TREE, dialect, "rule_id", "probability", "prediction"))
    return _warm(Race(0.33, every, alone, _agree), dialect)


def _generation():
    def agree(ours, theirs, _):
        assert "CASE" in ours and "CASE" in theirs

    _fitted(FOREST)
    return Race(20, partial(_ours, FOREST, "duckdb"), {"orbital": partial(_orbital, FOREST, "duckdb")}, agree)

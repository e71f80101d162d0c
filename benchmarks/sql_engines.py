"""Each engine on one thread, planning every query anew."""

import atexit
import os
import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from urllib.parse import urlsplit

import duckdb

from benchmarks.peers import CACHE
from tree2code.backends.sql.dialects import DIALECTS
from tree2code.engines.databases.servers import LOCAL_SERVERS


@dataclass
class Database:
    ask: Callable  # runs a statement, and gives its first row
    store: Callable  # a name, and a frame
    created: list[str] = field(default_factory=list)

    def load(self, name, frame):
        self.clear()
        self.store(name, frame)
        self.created.append(f"TABLE {name}")

    def summing(self, query, *columns):
        """Makes a view of the query. The result asks it for the columns' sums."""
        view = f"timed_view_{len(self.created)}"
        self.ask(f"CREATE VIEW {view} AS\n{query}")
        self.created.append(f"VIEW {view}")
        sums = ", ".join(f"sum({column}) AS sum_{at}" for at, column in enumerate(columns))
        return partial(self.ask, f"SELECT {sums} FROM {view}")

    def clear(self):
        while self.created:
            self.ask(f"DROP {self.created.pop()}")


@cache
def database(dialect):
    if dialect == "sqlite":
        connection = sqlite3.connect(":memory:", cached_statements=0)
        return Database(partial(_first, connection), lambda name, frame: frame.to_sql(name, connection, index=False))
    if dialect == "duckdb":
        connection = duckdb.connect(config={"threads": 1})
        return Database(partial(_first, connection), lambda name, frame: connection.from_df(frame).create(name))
    return _local(dialect) if dialect in LOCAL_SERVERS else _server(dialect)


def _first(connection, statement):
    return next(iter(connection.execute(statement).fetchall()), None)


def _local(dialect):
    server = LOCAL_SERVERS[dialect]()

    def store(name, frame):
        CACHE.mkdir(exist_ok=True)
        frame.to_parquet(file := CACHE / f"{frame.size}.parquet")
        if dialect == "spark":
            server.query(f"CREATE TABLE {name} USING parquet LOCATION '{file}'")
            server.query(f"CACHE TABLE {name}")
        else:
            server.query(f"SET max_threads = 1; CREATE TABLE {name} ENGINE = Memory AS FROM file('{file}') SELECT *")

    return Database(lambda statement: [cell for cells in server.query(statement).values() for cell in cells], store)


def _server(dialect):
    url = os.environ[f"TREE2CODE_TEST_{dialect.upper()}"]
    if dialect == "postgresql":
        options = "-c jit=off -c max_parallel_workers_per_gather=0"
        cursor = __import__("psycopg").connect(url, options=options, prepare_threshold=None, autocommit=True).cursor()
    else:
        at = urlsplit(url)
        login = {"host": at.hostname, "port": at.port, "user": at.username, "password": at.password}
        cursor = __import__("pymysql").connect(**login, database=at.path[1:]).cursor()

    def ask(statement):
        cursor.execute(statement)
        return cursor.fetchall()[0] if cursor.description else None

    def store(name, frame):
        kinds = ["DOUBLE PRECISION" if kind == "float64" else "VARCHAR(20)" for kind in frame.dtypes]
        columns = ", ".join(f"{DIALECTS[dialect].name(each)} {kind}" for each, kind in zip(frame, kinds, strict=True))
        ask(f"CREATE TABLE {name} ({columns})")
        cursor.executemany(f"INSERT INTO {name} VALUES ({', '.join(['%s'] * len(kinds))})", frame.to_numpy().tolist())

    atexit.register((made := Database(ask, store)).clear)
    return made

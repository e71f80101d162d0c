"""Engines that we only ask questions: a user's own database, or Spark or ClickHouse inside this process."""

import atexit
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Any
from urllib.parse import unquote, urlsplit

import numpy as np
import orjson

from tree2code.backends.sql.dialects import DIALECTS, canonical
from tree2code.engines.databases.in_memory import Result
from tree2code.engines.databases.mysql_options import mysql_options
from tree2code.errors import Tree2CodeError
from tree2code.importers.installed import library

_ROWS_PER_FETCH = 20_000
_URLS = "postgresql://user@host/database, mysql://user@host/database, sqlite:///file or duckdb:///file"

Rows = tuple[list[str], Sequence[Sequence[Any]]]  # the columns' names, and some rows


@dataclass(frozen=True)
class Server:
    dialect: str
    engine: str
    fetch: Callable[[str], Iterator[Rows]]  # at least one lot, though it may be empty
    close: Callable[[], None] = lambda: None
    secrets: tuple[str, ...] = ()

    def batches(self, query: str) -> Iterator[Result]:
        with _failures(self.engine, self.secrets):
            for names, rows in self.fetch(query):
                table = np.empty((len(rows), len(names)), object)
                table[:] = rows if len(rows) else None
                yield dict(zip(names, table.T, strict=True))

    def query(self, query: str) -> Result:
        batches = list(self.batches(query))
        return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


def dialect_of(url: str) -> str:
    scheme = url.partition("://")[0].partition("+")[0].lower()
    if "://" not in url or scheme not in ("postgres", "postgresql", "mysql", "mariadb", "sqlite", "duckdb"):
        raise Tree2CodeError(f"The database URL is not one that we know. Give {_URLS}.")
    return canonical(scheme)


def connect(url: str) -> Server:
    """A read-only session. No message ever holds the password."""
    dialect, rest = dialect_of(url), url.partition("://")[2]
    credentials = rest.rpartition("@")[0].partition(":")[2]
    given = [credentials, *re.findall(r"(?i)password=([^&]*)", rest)]
    # A password with an unescaped / or @ is split apart by the drivers, and a piece could be quoted back.
    pieces = {piece for each in given for piece in (each, unquote(each), *re.split(r"[/@:?#]", each)) if piece}
    secrets = tuple(sorted(pieces, key=len, reverse=True))
    with _failures("The database", secrets):
        connection, engine, new_cursor = _DRIVERS[dialect](rest)

    def fetch(query: str) -> Iterator[Rows]:
        cursor = new_cursor()
        try:
            cursor.execute(query)
            names = [column[0] for column in cursor.description]
            yield names, cursor.fetchmany(_ROWS_PER_FETCH)
            while rows := cursor.fetchmany(_ROWS_PER_FETCH):
                yield names, rows
        finally:
            cursor.close()
            if dialect == "postgresql":
                connection.rollback()

    return Server(dialect, engine, fetch, connection.close, secrets)


@contextmanager
def _failures(speaker: str, secrets: Sequence[str]) -> Iterator[None]:
    try:
        yield
    except Tree2CodeError as error:
        raise Tree2CodeError(_without(secrets, str(error))) from None
    except Exception as error:  # each driver has its own
        message = " ".join(str(error).strip().splitlines()[:1])
        raise Tree2CodeError(f"{speaker} says: {_without(secrets, message)[:400]}") from None


def _without(secrets: Sequence[str], message: str) -> str:
    for secret in secrets:
        message = message.replace(secret, "***")
    return message


def _postgresql(address: str) -> tuple[Any, str, Callable[[], Any]]:
    psycopg = library("psycopg")
    given = psycopg.conninfo.conninfo_to_dict(f"postgresql://{address}")
    connection = psycopg.connect(**{"connect_timeout": 15, **given, "client_encoding": "utf8"})
    # Compiling a large CASE to machine code takes longer than running it.
    connection.execute("SET jit = off; SET extra_float_digits = 3")
    connection.commit()
    connection.read_only = True
    version = connection.info.parameter_status("server_version").split()[0]
    return connection, f"PostgreSQL {version}", lambda: connection.cursor("tree2code")


def _mysql(address: str) -> tuple[Any, str, Callable[[], Any]]:
    pymysql, parts = library("pymysql"), urlsplit(f"//{address}")
    connection = pymysql.connect(
        host=parts.hostname,
        port=parts.port or 3306,
        user=parts.username and unquote(parts.username),
        database=unquote(parts.path[1:]) or None,
        init_command="SET SESSION TRANSACTION READ ONLY",
        cursorclass=pymysql.cursors.SSCursor,
        **{"password": unquote(parts.password or ""), **mysql_options(parts.query)},
    )
    version = connection.get_server_info().removeprefix("5.5.5-")
    return (
        connection,
        f"{'MariaDB' if 'MariaDB' in version else 'MySQL'} {version.split('-')[0]}",
        connection.cursor,
    )


def _file(address: str) -> str:
    path = unquote(address[1:])
    if "?" in address and not Path(path).exists():
        raise Tree2CodeError("The URL of a database file takes no options. End it at the file's name.")
    return path


def _sqlite(address: str) -> tuple[Any, str, Callable[[], Any]]:
    sqlite3 = library("sqlite3")
    connection = sqlite3.connect(Path(_file(address)).resolve().as_uri() + "?mode=ro", uri=True)
    return connection, f"SQLite {sqlite3.sqlite_version}", connection.cursor


def _duckdb(address: str) -> tuple[Any, str, Callable[[], Any]]:
    duckdb = library("duckdb")
    connection = duckdb.connect(_file(address), read_only=True, config={"autoinstall_known_extensions": False})
    return connection, f"DuckDB {duckdb.__version__}", connection.cursor


_DRIVERS = {"postgresql": _postgresql, "mysql": _mysql, "sqlite": _sqlite, "duckdb": _duckdb}


@cache
def local_spark() -> Server:
    """The session that this process has, or else one in local mode."""
    sessions = library("pyspark.sql").SparkSession
    with _failures("Spark", ()):
        if (session := sessions.getActiveSession()) is None:
            settings = {"driver.host": "127.0.0.1", "driver.bindAddress": "127.0.0.1", "driver.memory": "2g"}
            settings |= {"ui.enabled": "false", "ui.showConsoleProgress": "false", "log.level": "OFF"}
            settings["sql.warehouse.dir"] = _scratch().as_uri()
            session = (
                sessions.builder.master("local[1]")
                .config(map={f"spark.{k}": v for k, v in settings.items()})
                .getOrCreate()
            )

    def fetch(query: str) -> Iterator[Rows]:
        frame = session.sql(query)
        yield frame.columns, [tuple(row) for row in frame.collect()]

    return Server("spark", f"Spark {session.version}", fetch)


@cache
def local_clickhouse() -> Server:
    session = library("chdb.session").Session()
    session.query(DIALECTS["clickhouse"].limits_to_lift)
    session.query("SET output_format_json_quote_64bit_integers = 0, output_format_json_quote_denormals = 1")

    def fetch(query: str) -> Iterator[Rows]:
        answer = orjson.loads(session.query(query, "JSONCompact").bytes() or b'{"meta": [], "data": []}')
        is_float = ["Float" in column["type"] for column in answer["meta"]]
        rows = [
            [float(c) if f and c is not None else c for c, f in zip(row, is_float, strict=True)]
            for row in answer["data"]
        ]
        yield [column["name"] for column in answer["meta"]], rows

    return Server("clickhouse", f"ClickHouse {library('chdb').engine_version}", fetch)


@cache
def _scratch() -> Path:
    folder = mkdtemp(prefix="tree2code-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


LOCAL_SERVERS = {"spark": local_spark, "clickhouse": local_clickhouse}

"""The engines, each with a way to create things in it as its users would."""

import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import pytest

import tree2code
from tree2code.backends.sql.dialects import DIALECTS
from tree2code.engines.databases.in_memory import IN_MEMORY_ENGINES
from tree2code.engines.databases.servers import LOCAL_SERVERS, connect

LIVE = ["postgresql", "mysql", "spark", "clickhouse"]


def on(*dialects):
    """One engine's tests stay in one process: they share its tables."""
    marked = [pytest.param(name, marks=pytest.mark.xdist_group(name)) for name in dialects]
    return pytest.mark.parametrize("dialect", marked)


on_every_engine = pytest.mark.parametrize(
    "dialect",
    [
        *IN_MEMORY_ENGINES,
        *(pytest.param(name, marks=[pytest.mark.xdist_group(name), pytest.mark.slow]) for name in LIVE),
    ],
)


scratch_folder = cache(TemporaryDirectory)


@dataclass
class Live:
    dialect: str
    url: str | None
    execute: object
    query: object
    ddl: str = ""  # of the last table that was made

    def table(self, name, columns, rows=None):
        self.execute(f"DROP VIEW IF EXISTS {name}_scored")
        self.execute(f"DROP TABLE IF EXISTS {name}")
        storage = {"spark": "USING parquet", "clickhouse": "ENGINE = Memory"}.get(self.dialect, "")
        self.ddl = f"CREATE TABLE {name} ({columns}) {storage}"
        self.execute(self.ddl)
        if rows:
            self.execute(f"INSERT INTO {name} VALUES ({'), ('.join(rows)})")

    def deploy(self, model, **options):
        self.execute(tree2code.emit(model, "sql", dialect=self.dialect, **options))

    def predictions(self, model, column_type, cells, form="view"):
        self.table("data", f"id INT, x {column_type}", [f"{at}, {cell}" for at, cell in enumerate(cells)])
        return self.scores(model, form)

    def scores(self, model, form):
        """The predictions for the table `data`, through a view or an expression, which may be "typed"."""
        options = {"types": self.types_file()} if form.startswith("typed") else {}
        if form.endswith("view"):
            self.deploy(model, **options)
            return self.query("SELECT prediction FROM data_scored ORDER BY id")["prediction"].tolist()
        expression = tree2code.emit(model, "sql", dialect=self.dialect, form="expression", **options)
        return self.query(f"SELECT\n{expression}\nAS prediction FROM data ORDER BY id")["prediction"].tolist()

    def types_file(self):
        path = Path(scratch_folder().name, f"{self.dialect}.sql")
        path.write_text(self.ddl, encoding="utf-8")
        return path

    def name(self, name):
        return DIALECTS[self.dialect].name(name)


@cache
def live(dialect):
    if dialect in IN_MEMORY_ENGINES:
        database = IN_MEMORY_ENGINES[dialect]([])
        return Live(dialect, None, database.run_script, database.query)
    if dialect == "bigquery":
        pytest.importorskip("zetasql")
        from zetasql_engine import ZetaSql

        database = ZetaSql()
        return Live(dialect, None, database.execute, database.query)
    if dialect in LOCAL_SERVERS:
        pytest.importorskip({"spark": "pyspark", "clickhouse": "chdb"}[dialect])
        server = LOCAL_SERVERS[dialect]()
        if dialect == "clickhouse":  # so that a plan that explodes fails its test, and spares the machine
            server.query("SET max_memory_usage = 4000000000")
        return Live(dialect, None, server.query, server.query)
    if not (url := os.environ.get(variable := f"TREE2CODE_TEST_{dialect.upper()}")):
        pytest.skip(f"${variable} does not name a server; .ci/servers starts one")
    if dialect == "postgresql":
        execute = pytest.importorskip("psycopg").connect(url, autocommit=True).execute
    else:
        at = urlsplit(url)
        login = {"host": at.hostname, "port": at.port, "user": at.username, "password": at.password}
        execute = (
            pytest.importorskip("pymysql").connect(**login, database=at.path[1:], autocommit=True).cursor().execute
        )

    def query(sql):
        server = connect(url)
        try:
            return server.query(sql)
        finally:
            server.close()

    return Live(dialect, url, execute, query)

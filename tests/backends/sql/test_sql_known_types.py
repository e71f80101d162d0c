"""SQL that is compiled against a table's column types."""

import re
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
from live_engines import live, on, on_every_engine
from random_models import FEATURES, random_model
from sql_helpers import one_split

import tree2code
from tree2code.errors import Tree2CodeError
from tree2code.ir import Feature

NUMBER_TYPES = ["INT", "BIGINT", "DECIMAL(9, 2)", "DECIMAL(30, 10)", "FLOAT4", "FLOAT8", "BOOLEAN", "VARCHAR(40)"]
TYPES_BY_KIND = {
    "number": NUMBER_TYPES,
    "code": NUMBER_TYPES,
    "date": ["DATE", "TIMESTAMP", "VARCHAR(40)"],
    "category": ["VARCHAR(40)", "CHAR(40)"],
}
TRAINED_CATEGORIES = (
    Feature("town", "category", ("Köln", "ab", "AB", "Lyon", "Rome"), loose=True),
    Feature("grade", "category", ("1", "007", "2.5", "x"), loose=True, float32_as_written=True),
    Feature("owner", "category", ("no", "yes"), loose=True),
)


def types_file(folder, columns, table="data", suffix=""):
    path = folder / "table.sql"
    path.write_text(f"CREATE TABLE {table} ({columns}) {suffix}", encoding="utf-8")
    return path


def random_table(seed, features, dialect):
    """A type for each input, in words that the dialect knows."""
    rng, columns = np.random.default_rng(seed), []
    for feature in features:
        choices = TYPES_BY_KIND[feature.kind] + NUMBER_TYPES * (feature.name in ("grade", "owner"))
        chosen = str(rng.choice(choices))
        if dialect in ("spark", "clickhouse"):
            chosen = {"FLOAT4": "FLOAT", "FLOAT8": "DOUBLE"}.get(chosen, chosen)
        if dialect == "sqlite" and seed % 2:
            chosen = "INT" if "INT" in chosen else "REAL" if chosen in NUMBER_TYPES[:-1] else "TEXT"
        columns.append(f"{feature.name} {chosen}")
    return ", ".join(["id INT", *columns]), "STRICT" if dialect == "sqlite" and seed % 2 else ""


@pytest.fixture
def example_model(run, loans):
    run("train", loans, "--target", "defaulted", "--policy", loans.with_name("policy.toml"), "-o", "m.json")
    return tree2code.load("m.json")


@on_every_engine
@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (2, 7))])
def test_random_models_on_random_column_types(dialect, seed, tmp_path):
    features = [replace(feature, name=re.sub(r"\W", "", feature.name)) for feature in (*FEATURES, *TRAINED_CATEGORIES)]
    features[0] = replace(features[0], float32_as_written=dialect != "mysql")
    trees = 3 if seed % 4 > 1 else 1
    model = random_model(seed, "softmax" if seed == 7 else "shares", trees, 60 // trees, tuple(features))
    columns, suffix = random_table(seed, features, dialect)
    options = {"dialect": dialect, "types": types_file(tmp_path, columns, "absent", suffix)}
    try:
        report = tree2code.verify(model, to="sql", database=live(dialect).url, **options)
    except Tree2CodeError as refusal:
        assert "has 32 bits" in str(refusal)
        options["types"] = types_file(tmp_path, re.sub(r"FLOAT4?\b", "DECIMAL(12, 3)", columns), "absent", suffix)
        report = tree2code.verify(model, to="sql", database=live(dialect).url, **options)
    assert report.ok, str(report)
    failures = live(dialect).query(tree2code.self_test(model, **options).rstrip().removesuffix(";"))
    assert not len(next(iter(failures.values()), ()))


@pytest.mark.parametrize(("column_type", "moved_to"), [("INT", "3.5"), ("INT", "1.5"), ("DECIMAL(5, 2)", "2.51")])
def test_the_verifier_finds_a_threshold_that_is_moved_by_one_step_of_the_column(run, column_type, moved_to):
    one_split(threshold=2.5).save("m.json")
    types = types_file(Path(), f"x {column_type}")
    run("compile", "m.json", "-o", "out", "--to", "sql", "--dialect", "duckdb", "--types", types)
    assert "agrees" in run("verify", "out").stdout
    script = Path("out/model.duckdb.sql")
    script.write_text(script.read_text(encoding="utf-8").replace("2.5", moved_to), encoding="utf-8")
    assert "DIFFERS" in run("verify", "out", status=1).stdout


@pytest.mark.parametrize(("number", "count"), [("numeric(4, 1)", "smallint"), ("double precision", "numeric")])
@pytest.mark.slow
def test_the_example_is_under_60_lines_for_postgresql(example_model, loans, number, count):
    table = (loans.parent / "postgresql" / "loans.sql").read_text(encoding="utf-8")
    table = table.replace("numeric(4, 1)", number).replace("arrears smallint", f"arrears {count}")
    Path("loans.sql").write_text(table, encoding="utf-8")
    script = tree2code.emit(example_model, "sql", dialect="postgresql", types="loans.sql")
    assert len(script.splitlines()) < 60
    assert "WHEN arrears > 0.5 THEN CASE WHEN job = 'Self-employed' THEN 4 ELSE 3 END" in script


@pytest.mark.parametrize("dialect", ["postgresql", "duckdb", "mysql", "spark", "clickhouse", "bigquery", "sqlserver"])
def test_an_integer_column_needs_no_reading(dialect, tmp_path):
    script = tree2code.emit(one_split(threshold=2.5), "sql", dialect=dialect, types=types_file(tmp_path, "x INT"))
    assert "Reading" not in script
    assert "WHEN x <= 2.5" in script


@pytest.mark.parametrize(
    ("feature", "columns", "message"),
    [
        (Feature("x"), "x date", "'x' is of type date, and the model takes it as a number"),
        (Feature("x"), "x jsonb", "'x' is of type jsonb"),
        (Feature("x", "date"), "x integer", "takes it as a date"),
        (Feature("x", "category", ("Sales",)), "x integer", "holds none of the model's categories, such as 'Sales'"),
        (Feature("x", "category", ("3", "4")), "x boolean", "holds none of the model's categories"),
        (Feature("income"), "incme integer", "has no column 'income'.*'incme'"),
        (Feature("Ab"), '"AB" integer, ab integer', "It has 'AB' and 'ab'"),
        (Feature("x"), "x integer, rule_id integer", "has a column 'rule_id'.*--prefix or --key"),
    ],
)
def test_a_column_that_would_score_wrongly_is_refused(run, feature, columns, message):
    one_split(feature, members={0} if feature.categories else None).save("m.json")
    types = types_file(Path(), columns)
    printed = run("compile", "m.json", "-o", "out", "--dialect", "postgresql", "--types", types, status=2).stderr
    assert re.search(message, printed, re.IGNORECASE)
    assert not Path("out").exists()


@on("postgresql")
@pytest.mark.slow
def test_a_table_that_was_created_without_quotes_needs_no_case(dialect):
    engine = live(dialect)
    engine.table("data", "id INT, DEBTINC numeric(4, 1)", ["1, 44.2", "2, 44.3", "3, 'NaN'"])
    assert engine.scores(one_split(Feature("DEBTINC"), threshold=44.2, missing_left=True), "typed view") == [1, 2, 1]


@pytest.mark.parametrize(
    ("dialect", "case", "name"),
    [("snowflake", None, "DEBT"), ("postgresql", None, '"Debt"'), ("postgresql", "lower", "debt")],
)
def test_the_names_in_a_parquet_file_take_the_case_that_is_asked_for(dialect, case, name, tmp_path):
    pyarrow.parquet.write_table(pyarrow.table({"Debt": [1]}), tmp_path / "rows.parquet")
    script = tree2code.emit(
        one_split(Feature("Debt")), "sql", dialect=dialect, case=case, types=tmp_path / "rows.parquet"
    )
    assert f"SELECT t.{name}," in script
    assert f"WHEN {name} <=" in script


def test_a_real_column_of_sqlite_may_still_hold_text(tmp_path):
    """The shell's .import leaves '' for a gap, whatever the column's type."""
    model, types = one_split(threshold=5, missing_left=True), types_file(tmp_path, "x REAL")
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(f"{types.read_text()}; INSERT INTO data VALUES (''), ('7'), ('NA')")
        connection.executescript(tree2code.emit(model, "sql", dialect="sqlite", types=types))
        assert connection.execute("SELECT prediction FROM data_scored").fetchall() == [(1,), (2,), (1,)]


@on_every_engine
def test_a_decimal_with_more_digits_than_a_double_is_read_as_that_double(dialect):
    column_type = "Nullable(DECIMAL(30, 20))" if dialect == "clickhouse" else "DECIMAL(30, 20)"
    cells = [f"CAST('{text}' AS DECIMAL(30, 20))" for text in ("0.10000000000000000001", "0.1000000000000001")]
    assert live(dialect).predictions(one_split(threshold=0.1), column_type, cells, "typed view") == [1, 2]

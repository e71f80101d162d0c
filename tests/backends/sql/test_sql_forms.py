"""The forms and the self-test on SQLite and DuckDB, and the dialects that cannot be run here."""

import re
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import duckdb
import pandas as pd
import pytest
import sqlglot
from random_models import FEATURES, SHAPES, random_model, random_rows
from sql_helpers import ENGINE_ERRORS, database, on_each_engine, one_split
from sqlglot import expressions

import tree2code
from tree2code.backends.sql.dialects import DIALECTS
from tree2code.ir import Feature

FROM_DOCS = {"sqlserver": "tsql", "bigquery": "bigquery", "snowflake": "snowflake"}


@on_each_engine
@pytest.mark.parametrize(
    ("form", "output"),
    [("select", None), ("dbt", None), *(("expression", output) for output in ("prediction", "probability"))],
)
@pytest.mark.parametrize(("shape", "trees"), [("shares", 1), ("shares", 3), ("logistic", 3)])
def test_forms(dialect, form, output, shape, trees):
    model = random_model(3, shape, trees)
    report = tree2code.verify(model, random_rows(0, model), to="sql", dialect=dialect, form=form, expression_of=output)
    assert report.ok, str(report)


def test_a_dbt_model_refers_to_its_table_and_escapes_users_text():
    model = one_split(Feature("{{ x }}", "category", ("{% raw %}", "{# b")), members={0, 1})
    assert "FROM {{ source('risk', 'loans') }} AS t" in tree2code.emit(model, "sql", form="dbt", table="risk.loans")
    assert tree2code.verify(model, to="sql", form="dbt").ok


@pytest.mark.parametrize("trees", [1, 2])
def test_an_expression_does_not_misread_text_in_sqlite(trees):
    model = one_split(trees=trees, threshold=5.5, missing_left=True)
    connection = database("sqlite", "CREATE TABLE data (x TEXT); INSERT INTO data VALUES (''), ('10')", model)
    query = f"SELECT {tree2code.emit(model, 'sql', form='expression')} FROM data"
    assert connection.execute(query).fetchall() == [(1,), (2,)]
    connection.execute("UPDATE data SET x = '1,5'")
    with pytest.raises(ENGINE_ERRORS, match="Column x holds"):
        connection.execute(query).fetchall()


def test_an_expression_does_not_misread_text_in_duckdb():
    expression = tree2code.emit(one_split(), "sql", dialect="duckdb", form="expression")
    with pytest.raises(ENGINE_ERRORS, match=r"Column x holds .* 1,5"):
        duckdb.execute(f"SELECT {expression} FROM (SELECT '1,5' AS x)")


def test_an_absent_column_is_not_taken_for_a_category_in_sqlite():
    model = one_split(Feature("job", "category", ("a",)), members={0})
    with pytest.raises(ENGINE_ERRORS, match="no such column: job"):
        sqlite3.connect(":memory:").execute(f"SELECT {tree2code.emit(model, 'sql', form='expression')}")


@pytest.mark.slow
@on_each_engine
@pytest.mark.parametrize(("shape", "trees"), [("many shares", 1), ("regression", 1), ("softmax", 3), ("poisson", 2)])
def test_the_self_test(dialect, shape, trees):
    query = tree2code.self_test(random_model(1, shape, trees, 30), dialect=dialect)
    with closing(sqlite3.connect(":memory:") if dialect == "sqlite" else duckdb.connect()) as connection:
        assert connection.execute(query).fetchall() == []
        assert connection.execute(re.sub(r"(income|arrears|balance) <= ", r"\1 < ", query)).fetchall() != []


@on_each_engine
def test_the_self_test_holds_its_rows_once(dialect):
    assert (
        tree2code.self_test(one_split(threshold=44.25), dialect=dialect).count(
            f"{DIALECTS[dialect].double(44.25000000000001)},"
        )
        == 1
    )


@pytest.mark.parametrize("dialect", FROM_DOCS)
@pytest.mark.parametrize("trees", [1, 3])
@pytest.mark.parametrize("shape", list(SHAPES)[1::2])
@pytest.mark.slow
def test_dialects_from_the_docs_parse(dialect, shape, trees):
    model = random_model(0, shape, trees, splits=6)
    [view] = filter(None, sqlglot.parse(tree2code.emit(model, "sql", dialect=dialect), FROM_DOCS[dialect]))
    assert isinstance(view, expressions.Create)
    assert isinstance(
        sqlglot.parse_one(tree2code.self_test(model, dialect=dialect), FROM_DOCS[dialect]), expressions.Union
    )


@pytest.mark.parametrize("dialect", FROM_DOCS)
def test_every_reading_parses_in_the_dialects_from_the_docs(dialect):
    features = (
        Feature("amount", loose=True, float32_as_written=True, notation="1.234,5"),
        Feature("day", "date", missing_between=(0, 0)),
        Feature("class", "category", ("1", "2.5", "First", "a", "A"), loose=True),
    )
    model = random_model(0, "regression", splits=12, features=features)
    assert len(model.used_features) == 3
    for form in ("select", "expression"):
        text = tree2code.emit(model, "sql", dialect=dialect, form=form)
        parsed = sqlglot.parse_one(text if form == "select" else f"SELECT\n{text} FROM data", FROM_DOCS[dialect])
        assert isinstance(parsed, expressions.Select)


@pytest.mark.slow
@pytest.mark.parametrize("form", ["view", "expression"])
def test_sql_server_gets_at_most_ten_levels_of_case(form):
    # An expression reads an input at each test, so only the deepest kind of reading is kept, to keep it short.
    codes = tuple(Feature(f"x{index}", "code", (1, 2, 3), rounding="toward_zero") for index in range(100))
    features = FEATURES if form == "view" else codes
    model = random_model(0, "regression", splits=20_000 if form == "view" else 1000, features=features)
    depth = deepest = 0
    for word in re.findall(r"\b(CASE|END)\b", tree2code.emit(model, "sql", dialect="sqlserver", form=form)):
        depth += 1 if word == "CASE" else -1
        deepest = max(deepest, depth)
    assert 7 < deepest <= 10


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (random_model(0, "regression", 600, 30), ["--dialect", "bigquery"], "BigQuery allows 1,000,000"),
        (one_split(Feature("x" * 64)), ["--dialect", "postgresql"], "too long"),
        (one_split(Feature("${x}")), ["--dialect", "spark"], "what a name cannot"),
        (replace(one_split(), target="Prediction"), ["--dialect", "mysql"], "--prefix or --key"),
        (random_model(0, "softmax", 3), ["--form", "expression"], "more than two classes"),
    ],
)
def test_past_a_limit_nothing_is_written(run, model, options, message):
    model.save("m.json")
    assert message in run("compile", "m.json", "-o", "out", "--to", "sql", *options, status=2).stderr
    assert not Path("out").exists()


def test_verify_says_what_it_did_not_run(run, loan_model):
    run("compile", loan_model, "-o", "out", "--to", "sql", "--dialect", "sqlite,snowflake", "--self-test")
    assert Path("out/model.snowflake.test.sql").exists()
    assert re.search(r"model.snowflake.sql .*not run here", run("verify", "out", status=2).stdout)


def test_a_view_deployed_in_a_sqlite_file(run, loans, loan_model):
    run("compile", loan_model, "-o", "out", "--to", "sql", "--dialect", "sqlite")
    with closing(sqlite3.connect("bank.db")) as connection:
        pd.read_csv(loans, dtype=str, keep_default_na=False).to_sql("loans", connection)
        connection.executescript(Path("out/model.sqlite.sql").read_text(encoding="utf-8"))
    assert "agrees on 4,000 rows" in run("verify", "out", "--database", "sqlite:///bank.db", "--view").stdout

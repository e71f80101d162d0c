"""Views over tables that were not made for us."""

import csv
import math
from dataclasses import replace
from fractions import Fraction

import duckdb
import numpy as np
import pyarrow.parquet
import pytest
from random_models import random_model
from sql_helpers import ENGINE_ERRORS, database, on_each_engine, one_split, predictions

import tree2code
from tree2code.backends.sql.cases import one_line
from tree2code.backends.sql.cells import Cell
from tree2code.backends.sql.dialects import DIALECTS
from tree2code.backends.sql.input_use import every_use
from tree2code.backends.sql.reading import read
from tree2code.errors import Tree2CodeError
from tree2code.ir import Cutoff, Feature

single_and_ensemble = pytest.mark.parametrize("trees", [1, 2])


@on_each_engine
@pytest.mark.parametrize(
    ("column_type", "threshold", "cells", "expected"),
    [
        ("BOOLEAN", 0.5, ["FALSE", "TRUE", "NULL"], [1, 2, 1]),
        ("BIGINT", 2.0**53, ["9007199254740993", "9007199254740994"], [1, 2]),
        ("DECIMAL(9, 2)", 44.2, ["44.20", "44.21"], [1, 2]),
        ("TEXT", 5.5, ["'10'", "'5.5'", "' 6 '", "'-.5'", "'1.5e3'", "''", "'NA'", "' NA'"], [2, 1, 2, 1, 2, 1, 1, 1]),
    ],
)
@single_and_ensemble
def test_number_columns(dialect, trees, column_type, threshold, cells, expected):
    model = one_split(Feature("x", spellings={"NA": None}), trees, threshold=threshold, missing_left=True)
    assert predictions(dialect, model, column_type, cells) == expected


def test_float32_is_widened_and_nan_is_missing():
    model, cells = one_split(threshold=0.1, missing_left=True), ["0.1", "0.09", "'NaN'", "'-NaN'", "NULL", "'inf'"]
    assert predictions("duckdb", model, "FLOAT", cells) == [2, 1, 1, 1, 1, 2]


def test_sqlite_reads_decimal_text_exactly():
    numbers = np.random.default_rng(0).normal(size=30_000).tolist()
    texts = [f"{x:.{7 if at % 2 else 15}f}" for at, x in enumerate(numbers)]
    dialect = DIALECTS["sqlite"]
    reading = one_line(
        read(Feature("x"), every_use(Feature("x")), Cell("x", None, dialect, dialect.cells.padding)).value
    )
    connection = database("sqlite", "CREATE TABLE data (x TEXT)", one_split())
    connection.executemany("INSERT INTO data VALUES (?)", zip(texts))
    assert [row[0] for row in connection.execute(f"SELECT {reading} FROM data")] == list(map(float, texts))


def test_sqlite_puts_text_that_it_misreads_on_the_right_side():
    """Some versions misread decimals that are almost midway between two doubles. These are the nearest of many."""

    def steps_off(text):
        return abs(Fraction(text) - Fraction(float(text))) / Fraction(math.ulp(float(text)))

    texts = [f"{x:.7f}" for x in np.random.default_rng(0).normal(size=30_000)]
    for text in sorted(texts, key=steps_off)[-40:]:
        for threshold, expected in ((float(text), 1), (math.nextafter(float(text), -math.inf), 2)):
            assert predictions("sqlite", one_split(threshold=threshold), "TEXT", [f"'{text}'"]) == [expected]


@pytest.mark.slow
@pytest.mark.parametrize("column_type", ["TEXT", "REAL", "INTEGER", ""])
@pytest.mark.parametrize(("seed", "shape"), list(enumerate(["regression", "shares", "many shares"] * 2)))
def test_sqlite_scores_a_row_of_mixed_cells_rightly_or_not_at_all(seed, shape, column_type):
    features = tuple(Feature(name, spellings={"NA": None}) for name in "abcd")
    model, rng = random_model(seed, shape, splits=40, features=features), np.random.default_rng(seed)
    values = rng.normal(size=(300, 4)).round(1)
    kinds = rng.choice(7, values.shape, p=[0.4, 0.35, 0.05, 0.05, 0.05, 0.05, 0.05])
    values[kinds > 1] = np.nan
    cells = [
        [(x, f" {x}", None, "", " ", "NA", "1,5")[kind] for x, kind in zip(*row, strict=True)]
        for row in zip(values.tolist(), kinds, strict=True)
    ]
    connection = database("sqlite", f"CREATE TABLE data (id, {f' {column_type}, '.join('abcd')} {column_type})", model)
    connection.executemany("INSERT INTO data VALUES (?, ?, ?, ?, ?)", [(at, *row) for at, row in enumerate(cells)])
    refused = 0
    for at, rule in enumerate(model.rule_id(values)):
        query = f"SELECT rule_id FROM data_scored WHERE id = {at}"
        if 6 in kinds[at, model.used_features]:
            refused += 1
            with pytest.raises(ENGINE_ERRORS, match=r"Column . holds .*1,5"):
                connection.execute(query).fetchall()
        else:
            assert connection.execute(query).fetchall() == [(rule,)]
    assert 0 < refused < 100


def test_a_mark_that_spells_a_number_is_missing_as_text():
    model = one_split(Feature("x", spellings={"999": None}), missing_left=True)
    for dialect in ("sqlite", "duckdb"):
        assert predictions(dialect, model, "TEXT", ["'999'", "'998'"]) == [1, 2]


@pytest.mark.parametrize(("trees", "form"), [(1, "select"), (2, "select"), (1, "expression")])
def test_nan_in_a_parquet_file_is_missing(trees, form, tmp_path):
    """The file's statistics leave NaN out, and DuckDB answers a comparison from them where it can."""
    cells = [1.0, 2.0, math.nan, 3.0, None]
    pyarrow.parquet.write_table(pyarrow.table({"x": cells}), tmp_path / "rows.parquet")
    connection = duckdb.connect()
    connection.read_parquet(str(tmp_path / "rows.parquet")).create_view("data")
    splits = [{"threshold": t, "missing_left": left} for t in (0.5, 1.5, 5, math.inf) for left in (True, False)]
    models = [one_split(trees=trees, **split) for split in splits]
    models += [one_split(Feature("x", "category", (level,)), trees, members={0}, missing_left=True) for level in "1a"]
    for model in models:
        query = tree2code.emit(model, "sql", dialect="duckdb", form=form)
        query = f"SELECT prediction FROM ({query})" if form == "select" else f"SELECT {query} FROM data"
        assert [row[0] for row in connection.execute(query).fetchall()] == model.predict({"x": cells}).tolist()


def test_a_credit_file_loaded_as_text(shared_data):
    """As the SQLite shell's `.import` loads it: every column TEXT, and '' for a gap."""
    with (shared_data / "credit" / "hmeq.csv").open(encoding="utf-8", newline="") as file:
        names, *rows = csv.reader(file)
    columns = dict(zip(names, zip(*rows, strict=True), strict=True))
    job = Feature("JOB", "category", ("Mgr", "Office", "Other", "Sales"), {"": None})
    model = random_model(0, splits=200, features=(job, *map(Feature, ["DEBTINC", "CLAGE", "YOJ", "DELINQ"])))
    tree, rng = model.only_tree, np.random.default_rng(0)
    encoded = model.encode(columns)
    on_real_values = np.nan_to_num(encoded[rng.integers(len(rows), size=len(tree)), tree.feature])
    model = replace(model, trees=(replace(tree, threshold=on_real_values * (tree.feature > 0)),))
    connection = database("sqlite", f"CREATE TABLE data ({' TEXT, '.join(names)} TEXT)", model)
    connection.executemany(f"INSERT INTO data VALUES ({', '.join('?' * len(names))})", rows)
    found = [row[0] for row in connection.execute("SELECT rule_id FROM data_scored")]
    assert found == model.rule_id(columns).tolist() and len(set(found)) > 20


@on_each_engine
@single_and_ensemble
@pytest.mark.parametrize(
    ("kind", "cell"),
    [("number", "'12abc'"), ("number", "'1,5'"), ("date", "'2024-02-30'"), ("date", "'03/04/2024'")],
)
def test_other_text_is_an_error_that_names_the_column(dialect, trees, kind, cell):
    with pytest.raises(ENGINE_ERRORS, match="Column x holds"):
        predictions(dialect, one_split(Feature("x", kind), trees), "TEXT", [cell])


def test_duckdb_refuses_a_date_where_a_number_belongs():
    with pytest.raises(ENGINE_ERRORS, match="Column x holds"):
        predictions("duckdb", one_split(), "DATE", ["'2024-01-02'"])


@on_each_engine
@pytest.mark.parametrize("column_type", ["DATE", "TIMESTAMP", "TEXT"])
def test_dates_drop_the_time_of_day(dialect, column_type):
    cells = ["'1969-12-31 23:59:59'", "'1970-01-01'", "NULL"]
    assert predictions(dialect, one_split(Feature("x", "date"), threshold=-1), column_type, cells) == [
        1,
        2,
        2,
    ]


@on_each_engine
@pytest.mark.parametrize(
    ("column_type", "categories", "cells"),
    [
        ("TEXT COLLATE NOCASE", ("a",), ["'a'", "'A'"]),
        ("TEXT COLLATE NOCASE", ("b", *"cdefg"), ["'b'", "'B'"]),
        ("INTEGER", ("3", "abc"), ["3", "0"]),
        ("INTEGER", ("007",), ["7", "70"]),
        ("BIGINT", ("9007199254740993",), ["9007199254740993", "9007199254740992"]),
        ("DOUBLE", ("3",), ["3.0", "3.25"]),
        ("DECIMAL(5, 2)", ("2.5",), ["2.50", "2"]),
        ("BOOLEAN", ("True", "False"), ["TRUE", "FALSE"]),
        ("BOOLEAN", ("no", "yes"), ["FALSE", "TRUE"]),
        ("BOOLEAN", ("1", "0"), ["TRUE", "FALSE"]),
    ],
)
@pytest.mark.parametrize("missing_left", [True, False])
def test_category_columns(dialect, missing_left, column_type, categories, cells):
    model = one_split(Feature("x", "category", categories), members={0}, missing_left=missing_left)
    assert predictions(dialect, model, column_type, [*cells, "NULL"]) == [1, 2, 2 - missing_left]


@on_each_engine
@single_and_ensemble
@pytest.mark.parametrize("classes", [("no", "yes"), (0, 1), (0.5, 1.5), (False, True)])
def test_columns_and_label_types(dialect, trees, classes):
    model = replace(one_split(trees=trees, values=(0.25, 0.75)), classes=classes, positive=1, cutoff=Cutoff(0, 0.5))
    setup = "CREATE TABLE data (id INT, x DOUBLE, value TEXT); INSERT INTO data VALUES (5, 1, 'v')"
    cursor = database(dialect, setup, model).execute("SELECT * FROM data_scored")
    (row,) = cursor.fetchall()
    outputs = ["prediction", "probability", "rule_id"][: 4 - trees]
    assert [column[0] for column in cursor.description] == ["id", "x", "value", *outputs]
    assert row[:5] == (5, 1, "v", classes[1], 0.75)
    assert type(row[3]) is (int if dialect == "sqlite" and classes[1] is True else type(classes[1]))


@on_each_engine
@single_and_ensemble
def test_a_filter_scores_only_its_rows(dialect, trees):
    setup = "CREATE TABLE data (id INT, x TEXT); INSERT INTO data VALUES (4, 'bad'), (5, '1'), (6, 'bad')"
    connection = database(dialect, setup, one_split(trees=trees), key="id")
    assert connection.execute("SELECT * FROM data_scored WHERE id = 5").fetchall() == [(5, 2, 2)[: 4 - trees]]


@single_and_ensemble
@pytest.mark.parametrize(("kind", "cells"), [("number", ["1.5", "2.5"]), ("date", ["2022-05-06", "2022-05-07"])])
def test_sqlite_reads_each_cell_once_for_an_output(trees, kind, cells):
    model = random_model(0, "shares", trees, splits=40, features=(Feature("x", kind),))
    connection = database(
        "sqlite", "CREATE TABLE data (x); INSERT INTO data VALUES ('{}'), ('{}')".format(*cells), model
    )
    calls = []
    connection.create_function("trim", 2, lambda x, _: calls.append(x) or x, deterministic=True)
    assert len(connection.execute("SELECT probability FROM data_scored").fetchall()) == 2
    assert calls == cells


@on_each_engine
@single_and_ensemble
def test_a_column_called_prediction_never_hides_ours(dialect, trees):
    setup = "CREATE TABLE data (Prediction DOUBLE, x DOUBLE); INSERT INTO data VALUES (7, 1)"
    model, query = one_split(trees=trees), "SELECT prediction FROM data_scored"
    assert database(dialect, setup, model, key="x").execute(query).fetchall() == [(2,)]
    known = one_split(Feature("Prediction"), trees)
    assert database(dialect, setup, known).execute(query).fetchall() == [(2,)]
    if dialect == "sqlite":
        with pytest.raises(ENGINE_ERRORS, match="ambiguous column name: prediction"):
            database(dialect, setup, model)
    else:
        assert database(dialect, setup, model).execute(query).fetchall() == [(2,)]


@on_each_engine
def test_a_wrong_column_name_fails_at_once(dialect):
    with pytest.raises(ENGINE_ERRORS, match="income"):
        database(dialect, "CREATE TABLE data (x DOUBLE)", one_split(Feature("income")))


@on_each_engine
def test_a_table_with_the_views_name_is_not_dropped(dialect):
    with pytest.raises(ENGINE_ERRORS, match=r"(?i)table"):
        database(dialect, "CREATE TABLE data (x DOUBLE); CREATE TABLE data_scored (y INT)", one_split())


@on_each_engine
def test_a_file_stem_with_dots_is_one_name(dialect):
    model = replace(one_split(threshold=math.inf), table_name="loans.2024")
    setup = 'CREATE TABLE "loans.2024" (x DOUBLE); INSERT INTO "loans.2024" VALUES (1), (NULL)'
    rows = database(dialect, setup, model).execute('SELECT prediction FROM "loans.2024_scored"').fetchall()
    assert rows == [(1,), (2,)]


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (replace(one_split(), features=(Feature("x"), Feature("X"))), {}, "'x' and 'X'"),
        (replace(random_model(0, "many shares"), classes=("A", "a", "b")), {}, "'probability_A'"),
        (replace(random_model(0), classes=(1, "a")), {}, "mix text and numbers"),
        (one_split(), {"key": "Prediction"}, "'Prediction' and 'prediction'"),
        (one_split(), {"table": "main.loans", "view": "Loans"}, "name of its table"),
        (one_split(), {"table": "a.loans", "view": "b.scored"}, "one schema"),
        (one_split(), {"table": "a..b", "dialect": "duckdb"}, "empty"),
        (one_split(), {"dialect": "sqlit"}, "'sqlite'"),
    ],
)
def test_refusals(model, options, message):
    with pytest.raises(Tree2CodeError, match=message):
        tree2code.emit(model, "sql", **options)

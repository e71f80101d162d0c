"""PostgreSQL, MariaDB or MySQL, Spark and ClickHouse, for real."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
from live_engines import LIVE, live, on
from random_models import SHAPES, random_model, random_rows
from sql_helpers import one_split, stump

import tree2code
from tree2code.backends import Options
from tree2code.backends.sql.dialects import DIALECTS
from tree2code.backends.sql.names import names_for
from tree2code.ir import Cutoff, Feature, Link, Model
from tree2code.reports.monitoring.baselines import baselines_of
from tree2code.reports.monitoring.counting_sql import counting_query, totals_by_period
from tree2code.reports.monitoring.totals import count_totals
from tree2code.tables import Source, read_dataset
from tree2code.training.plan import Plan, train
from tree2code.verification.comparison import compare, reference_answers
from tree2code.verification.runners.sql import answers_from

DOUBLE = {"postgresql": "float8", "clickhouse": "Nullable(Float64)"}
TEXT = {"spark": "STRING", "clickhouse": "Nullable(String)"}


def assert_verified(dialect, model, X=None, **options):
    options.setdefault("table", "absent")  # or its columns would be read from a table that another test has left
    report = tree2code.verify(model, X, to="sql", dialect=dialect, database=live(dialect).url, **options)
    assert report.ok, str(report)


def load_frame(engine, table, frame):
    numeric = frame.select_dtypes("number")
    double, text = DOUBLE.get(engine.dialect, "DOUBLE"), TEXT.get(engine.dialect, "VARCHAR(30)")
    columns = ["id INT", *(f"{name} {double if name in numeric else text}" for name in frame)]
    cells = frame.astype(object).map(lambda x: "NULL" if x != x else repr(x)).apply(", ".join, axis=1)
    engine.table(table, ", ".join(columns), [f"{at}, {row}" for at, row in cells.items()])


def self_test_failures(dialect, query):
    return len(next(iter(live(dialect).query(query.rstrip().removesuffix(";")).values()), ()))


# A single tree's outputs are literals, so its link changes nothing in its SQL.
RANDOM_MODELS = [
    (seed, shape, trees)
    for seed, shape in enumerate(SHAPES)
    for trees in (1, 3)
    if trees > 1 or shape in ("regression", "shares", "many shares")
]


@on(*LIVE)
@pytest.mark.parametrize(("seed", "shape", "trees"), RANDOM_MODELS)
def test_random_models(dialect, seed, shape, trees):
    model = random_model(seed, shape, trees, splits=20)
    assert_verified(dialect, model, random_rows(0, model, 50))


@on(*LIVE)
@pytest.mark.parametrize("form", ["select", "dbt", "expression"])
def test_other_forms(dialect, form):
    assert_verified(dialect, random_model(1, "shares"), form=form, expression_of="probability", key="id", prefix="m_")
    assert_verified(dialect, random_model(1, "logistic", 3), form=form, table="risk.loans")


@on(*LIVE)
def test_decisions_and_reasons(dialect, run, loans):
    run("train", loans, "--target", "defaulted", "--policy", loans.with_name("policy.toml"), "-o", "m.json")
    model = tree2code.load("m.json")
    assert_verified(dialect, model)
    assert_verified(dialect, model, form="expression", expression_of="reason_1")
    assert self_test_failures(dialect, tree2code.self_test(model, dialect=dialect)) == 0


@on(*LIVE)
def test_monitoring_counts_what_numpy_does(dialect, run, loans):
    run("train", loans, "--target", "defaulted", "--policy", loans.with_name("policy.toml"), "-o", "m.json")
    model, engine = tree2code.load("m.json"), live(dialect)
    frame = pd.read_csv(loans)[:300].replace("Sales", "sales").assign(day="2025-01-02 10:00")
    load_frame(engine, "loans", frame)
    query = counting_query(model, baselines_of(model), Options(dialects=(dialect,)), "defaulted", "day")
    [expected] = count_totals(model, baselines_of(model), model.encode(frame), frame.defaulted.to_numpy(float))
    found = totals_by_period(engine.query(query))["2025-01-02"]
    assert {name: total for name, total in found.items() if total} == pytest.approx(expected)


@on(*LIVE)
@pytest.mark.parametrize("splits", [0, 1000])
def test_no_split_and_great_depth(dialect, splits):
    assert_verified(dialect, random_model(0, splits=splits, features=(Feature("x"),), chain=True))


@on(*LIVE)
def test_extreme_scores_do_not_overflow(dialect):
    model = replace(one_split(trees=2, values=(-1e6, 1e6)), link=Link("sigmoid"))
    assert_verified(dialect, model)


@on(*LIVE)
def test_a_view_of_1000_trees_adds_up_bit_for_bit(dialect):
    model, engine = random_model(0, "regression", 1000, 7, tuple(map(Feature, "abc"))), live(dialect)
    rows = random_rows(0, model, 100)
    cells = [
        ", ".join([str(at), *(f"{x!r}e0" if x == x else "NULL" for x in row)]) for at, row in enumerate(rows.tolist())
    ]
    engine.table("data", "id INT, " + ", ".join(f"{name} {DOUBLE.get(dialect, 'DOUBLE')}" for name in "abc"), cells)
    engine.deploy(model)
    if dialect == "postgresql":
        engine.execute("INSERT INTO data SELECT id + 100, a, b, c FROM data, generate_series(1, 20); ANALYZE data")
    found = engine.query("SELECT prediction FROM data_scored ORDER BY id")["prediction"][:100]
    assert found.tolist() == model.predict(rows).tolist()


@on(*LIVE)
def test_users_text_stays_text_in_a_real_view(dialect):
    texts = (
        "it's",
        "a\\b",
        "*/ --",
        "${spark.master}",
        "Köln 😀",
        "{{ x }}",
        "a\nb",
        "$tree2code$",
        "A",
        "a ",
    )
    name, engine, facts = 'it\'s "a" `b` -- /* é\\', live(dialect), DIALECTS[dialect]
    model = one_split(Feature(name, "category", (*texts, "a")), members=range(len(texts)), values=(0.0, 1.0))
    model = replace(model, classes=texts[1:5:3], positive=1, cutoff=Cutoff(0, 0.5))
    cells = [f"{at}, {facts.text(text)}" for at, text in enumerate([*texts, "a", "köln 😀", "Köln 😁"])]
    engine.table("data", f"id INT, {engine.name(name)} {TEXT.get(dialect, 'TEXT')}", cells)
    engine.deploy(model)
    found = engine.query("SELECT prediction FROM data_scored ORDER BY id")["prediction"].tolist()
    assert found == [texts[1]] * len(texts) + [texts[4]] * 3
    assert_verified(dialect, model, form="dbt")


@on(*LIVE)
def test_column_types(dialect):
    engine, nullable = live(dialect), "Nullable({})" if dialect == "clickhouse" else "{}"
    job = Feature("x", "category", ("a", "3", "007", "2.5"))
    cases = [
        ("BOOLEAN", one_split(threshold=0.5, missing_left=True), ["FALSE", "TRUE", "NULL"], [1, 2, 1]),
        ("BIGINT", one_split(threshold=2.5), ["2", "3", "NULL"], [1, 2, 2]),
        ("DECIMAL(18, 9)", one_split(threshold=44.123456789), ["44.123456789", "44.123456790"], [1, 2]),
        ("FLOAT4" if dialect == "postgresql" else "FLOAT", one_split(threshold=0.1), ["0.09", "0.1"], [1, 2]),
        ("CHAR(5)", one_split(job, members={0}), ["'a'", "'A'", "'b'"], [1, 2, 2]),
        ("INT", one_split(job, members={1, 2}, missing_left=True), ["3", "7", "0", "NULL"], [1, 1, 2, 1]),
        ("DECIMAL(5, 2)", one_split(job, members={1, 3}), ["3", "2.5", "2"], [1, 1, 2]),
        (
            "BOOLEAN",
            one_split(Feature("x", "category", ("no", "yes")), members={0}),
            ["FALSE", "TRUE"],
            [1, 2],
        ),
        ("INT", one_split(Feature("x", "code", (10, 20)), members={1}), ["20", "10", "5"], [1, 2, 2]),
        (
            "TIMESTAMP",
            one_split(Feature("x", "date"), threshold=2),
            ["TIMESTAMP '1970-01-03 23:59:59'", "TIMESTAMP '1970-01-04 00:00:00'"],
            [1, 2],
        ),
    ]
    if dialect != "mysql":
        nan = f"CAST('NaN' AS {DOUBLE.get(dialect, 'DOUBLE')})"
        for left in (True, False):
            cases.append(
                (
                    "FLOAT8" if dialect == "postgresql" else "DOUBLE",
                    one_split(missing_left=left),
                    [nan, "NULL"],
                    [2 - left] * 2,
                )
            )
            words = one_split(Feature("x", "category", ("a",)), members={0}, missing_left=left, unseen_left=True)
            cases.append((cases[-1][0], words, [nan, "1"], [2 - left, 1]))
    for column_type, model, cells, expected in cases:
        assert engine.predictions(model, nullable.format(column_type), cells) == expected, column_type
        is_refused_by_its_type = model.features[0].categories == ("a",) or "0.09" in cells
        if not is_refused_by_its_type:
            assert engine.scores(model, "typed view") == expected, column_type


@on(*LIVE)
@pytest.mark.parametrize("missing_left", [True, False])
def test_words_are_exact_under_a_loose_collation(dialect, missing_left):
    engine, job = live(dialect), Feature("x", "category", ("a", "b"), {" a": "a", "?": None})
    if dialect == "postgresql":
        loose = "provider = icu, locale = 'und-u-ks-level1', deterministic = false"
        engine.execute(f"CREATE COLLATION IF NOT EXISTS loose ({loose})")
    kinds = TEXT | {"postgresql": "text COLLATE loose", "mysql": "VARCHAR(9)", "spark": "STRING COLLATE UNICODE_CI_AI"}
    model, cells = one_split(job, members={0}, missing_left=missing_left), ["'a'", "' a'", "'A'", "'á'", "'?'", "NULL"]
    for form in ("view", "typed view"):
        assert engine.predictions(model, kinds[dialect], cells, form) == [
            1,
            1,
            2,
            2,
            2 - missing_left,
            2 - missing_left,
        ]


@on("mysql")
@pytest.mark.parametrize("form", ["select", "expression"])
@pytest.mark.parametrize("text", ["VARCHAR(9)", "TEXT CHARACTER SET latin1", "ENUM('1,5')"])
def test_one_column_of_text_among_numbers_is_an_error(dialect, text, form):
    model = Model((Feature("x"), Feature("y")), (stump(), replace(stump(), feature=[1, -1, -1])), (0.0,))
    query = tree2code.emit(model, "sql", dialect=dialect, form=form)
    live(dialect).table("data", f"x DOUBLE, y {text}", ["1, '1,5'"])
    with pytest.raises(tree2code.Tree2CodeError, match="Column y holds"):
        live(dialect).query(query if form == "select" else f"SELECT\n{query} FROM data")


@on(*LIVE)
def test_the_script_replaces_a_view_and_never_a_table(dialect):
    engine = live(dialect)
    engine.table("data", "id INT, x INT, prediction INT", ["1, 1, 7"])
    for model, columns in (
        (one_split(), ["m_prediction", "m_rule_id"]),
        (one_split(trees=2), ["m_prediction"]),
    ):
        engine.deploy(model, prefix="m_")
        assert list(engine.query("SELECT * FROM data_scored")) == ["id", "x", "prediction", *columns]
    engine.table("precious", "id INT", ["1"])
    with pytest.raises(Exception, match=r"(?i)view"):
        engine.deploy(one_split(), view="precious", key="id")
    assert engine.query("SELECT id FROM precious")["id"].tolist() == [1]


@on(*LIVE)
def test_a_filter_scores_only_its_rows(dialect):
    engine, model = live(dialect), one_split(Feature("x", "date"))
    engine.table("data", f"id INT, x {TEXT.get(dialect, 'TEXT')}", ["4, 'bad'", "5, '2020-01-01'", "6, 'bad'"])
    engine.deploy(model)
    assert engine.query("SELECT prediction FROM data_scored WHERE id = 5")["prediction"].tolist() == [2]


@on(*LIVE)
def test_the_self_test_returns_rows_only_for_a_fault(dialect):
    for model in (random_model(2, "many shares"), random_model(2, "logistic", 3)):
        assert self_test_failures(dialect, tree2code.self_test(model, dialect=dialect)) == 0
    query = tree2code.self_test(one_split(threshold=44.25), dialect=dialect)
    assert self_test_failures(dialect, re.sub(r"<=( '?44.25)", r"<\1", query)) == 3  # as a number, and twice as text


@on(*LIVE)
def test_hmeq_as_a_view_of_a_tree_and_of_lightgbm(dialect, shared_data):
    """Its columns are created unquoted, so PostgreSQL has them in lower case."""
    file, engine = shared_data / "credit" / "hmeq.csv", live(dialect)
    frame = pd.read_csv(file).astype({"REASON": "category", "JOB": "category"})
    load_frame(engine, "hmeq", frame)
    boosted = lightgbm.LGBMClassifier(n_estimators=20, verbose=-1).fit(frame.drop(columns="BAD"), frame.BAD)
    options = {"table": "hmeq", "case": "lower" if dialect == "postgresql" else "exact"}
    for model in (train(read_dataset(Source(str(file)), "BAD"), Plan()), tree2code.convert(boosted)):
        assert_verified(dialect, model, **options)
        engine.deploy(model, **options)
        names = names_for(model, Options(**options), DIALECTS[dialect])
        got = answers_from(model, names, engine.query("SELECT * FROM hmeq_scored ORDER BY id"))
        comparisons = list(compare(model, reference_answers(model, model.encode(frame)), got))
        assert len(comparisons) == 2 + model.is_single_tree
        assert not np.any([each.wrong for each in comparisons])


@on("postgresql", "mysql")
@pytest.mark.parametrize("key", [[], ["--key", "id"]])
def test_verify_finds_a_stale_view_and_a_32_bit_column(dialect, key, run):
    engine, model = live(dialect), one_split(threshold=44.2)
    model.save("m.json")
    engine.table("data", f"id INT, x {DOUBLE.get(dialect, 'DOUBLE')}", ["1, 44.2", "2, 44.25", "3, NULL"])
    run("compile", "m.json", "-o", "out", "--to", "sql", "--dialect", dialect, *key)
    verify = ["verify", "out", "--database", engine.url]
    assert "COULD NOT RUN" in run(*verify, "--view", status=2).stdout
    engine.execute(Path(f"out/model.{dialect}.sql").read_text(encoding="utf-8"))
    assert re.search(r"view data_scored .* agrees on 3 rows", run(*verify, "--view").stdout)
    engine.deploy(one_split(threshold=44.3), key=key[1:])
    assert "DIFFERS on 1 of 3 rows" in run(*verify, "--view", status=1).stdout
    engine.table("data", "id INT, x FLOAT4")
    assert "'x' has 32 bits, which put 44.2 across" in run(*verify, status=1).stdout


@on("postgresql", "mysql")
def test_a_password_is_never_shown(dialect, run):
    one_split().save("m.json")
    run("compile", "m.json", "-o", "out", "--to", "sql", "--dialect", dialect)
    for password in ("s3cret", "s3cret%ZZ", "s3%63ret"):
        url = re.sub(r":\w+@", f":{password}@", live(dialect).url)
        assert "s3" not in run("verify", "out", "--database", url, status=2).output


@on("postgresql")
def test_schemas_mixed_case_and_grants(dialect):
    engine = live(dialect)
    engine.execute('DROP SCHEMA IF EXISTS "Risk" CASCADE; CREATE SCHEMA "Risk"; CREATE TABLE "Risk"."Loans" (x int)')
    engine.deploy(one_split(), table="Risk.Loans")
    engine.execute('GRANT SELECT ON "Risk"."Loans_scored" TO PUBLIC')
    engine.deploy(one_split(threshold=3), table="Risk.Loans")
    granted = """SELECT has_table_privilege('public', '"Risk"."Loans_scored"', 'SELECT') AS kept"""
    assert engine.query(granted)["kept"].tolist() == [True]


@on("postgresql")
def test_the_worked_example(dialect, loans, tmp_path):
    engine = live(dialect)
    engine.execute("DROP SCHEMA IF EXISTS tree2code_example CASCADE")
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    script = [loans.parent / "postgresql" / "run.sh", engine.url]
    done = subprocess.run(script, cwd=tmp_path, env=os.environ | path, capture_output=True, text=True, check=True)
    assert re.search(r"view tree2code_example.loans_scored .* agrees on 4,000 rows", done.stdout)

"""BigQuery's SQL, run on ZetaSQL against the model's answers."""

import re
from dataclasses import replace
from datetime import date
from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import pytest
import test_sql_reading as readings
import xgboost
from live_engines import live
from random_models import FEATURES, SHAPES, random_model, random_rows
from sql_helpers import one_split
from test_sql_known_types import TRAINED_CATEGORIES, random_table, types_file

import tree2code
from tree2code.engines.databases.servers import LOCAL_SERVERS, FetchedRows, Server
from tree2code.ir import Cutoff, Feature, Link
from tree2code.verification import absent_engines

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("bigquery")]

LOW, HIGH = 1, 2  # the predictions of `one_split`
TYPE_NAMES = {r"FLOAT\d": "FLOAT64", r"(VAR)?CHAR\(40\)": "STRING", r"DECIMAL\(30": "BIGNUMERIC(30"}
BOOSTERS = {
    "lightgbm": partial(lightgbm.LGBMClassifier, verbose=-1),
    "xgboost": partial(xgboost.XGBClassifier, enable_categorical=True),
}


@pytest.fixture
def engine(monkeypatch):
    """ZetaSQL, which `verify` takes for a local BigQuery while the test runs."""
    engine = live("bigquery")

    def fetch(query):
        columns = engine.query(query)
        yield FetchedRows(list(columns), list(zip(*columns.values(), strict=True)))

    monkeypatch.setitem(LOCAL_SERVERS, "bigquery", lambda: Server("bigquery", "ZetaSQL", fetch))
    monkeypatch.setitem(absent_engines._PACKAGES, "bigquery", "zetasql")
    monkeypatch.setitem(readings.TYPES["text"], "bigquery", "STRING")
    return engine


@pytest.fixture(scope="module")
def policy_model(loans):
    return tree2code.train(loans, "defaulted", policy=loans.with_name("policy.toml"))


def assert_verified(model, rows=None, **options):
    report = tree2code.verify(model, rows, to="sql", dialect="bigquery", **options)
    assert report.ok, str(report)
    assert re.search(r"ZetaSQL +agrees", str(report))


def count_rows(columns):
    return len(next(iter(columns.values())))


def load_frame(engine, table, frame):
    numeric = frame.select_dtypes("number")
    columns = ["id INT64", *(f"{name} {'FLOAT64' if name in numeric else 'STRING'}" for name in frame)]
    literals = frame.astype(object).map(lambda cell: "NULL" if pd.isna(cell) else repr(cell))
    rows = [", ".join([str(number), *row]) for number, row in enumerate(literals.to_numpy())]
    engine.table(table, ", ".join(columns), rows)


@pytest.mark.parametrize(("seed", "shape"), list(enumerate(SHAPES)))
def test_random_models(engine, seed, shape):
    model = random_model(seed, shape, trees=2, splits=3)
    assert_verified(model, random_rows(0, model, 20))


@pytest.mark.parametrize("form", ["select", "expression"])
def test_other_forms(engine, form):
    assert_verified(random_model(1, "shares", splits=6), form=form, expression_of="probability", key="id", prefix="m_")
    assert_verified(random_model(1, "logistic", 2, splits=3), form=form, table="bank.risk.loans")


@pytest.mark.parametrize("seed", [0, 3])
def test_random_models_on_random_column_types(engine, seed, tmp_path):
    features = [replace(feature, name=re.sub(r"\W", "", feature.name)) for feature in (*FEATURES, *TRAINED_CATEGORIES)]
    trees = 2 if seed == 3 else 1
    model = random_model(seed, "shares", trees, 20 // trees**2, tuple(features))
    columns, _ = random_table(seed, features, "bigquery")
    for theirs, ours in TYPE_NAMES.items():
        columns = re.sub(theirs, ours, columns)
    types = types_file(tmp_path, columns, "risk.absent")
    assert_verified(model, types=types)
    assert count_rows(engine.query(tree2code.self_test(model, dialect="bigquery", types=types))) == 0


def test_decisions_and_reasons(engine, policy_model):
    assert_verified(policy_model)
    assert_verified(policy_model, form="expression", expression_of="reason_1")


def test_extreme_scores_do_not_overflow(engine):
    assert_verified(replace(one_split(trees=2, values=(-1e6, 1e6)), link=Link("sigmoid")))


def test_a_deep_tree(engine):
    assert_verified(random_model(0, splits=300, features=(Feature("x"),), chain=True))


def test_users_text_stays_text(engine):
    texts = ("it's", "a\\b", "*/ --", "Köln 😀", "{{ x }}", "a\nb", "'''", '"""', "A", "a ", "\\x41", ";")
    model = one_split(Feature("select", "category", (*texts, "a")), members=range(len(texts)), values=(0.0, 1.0))
    model = replace(model, classes=texts[:2], positive=1, cutoff=Cutoff(0, 0.5), target="it's \\ `x`")
    cells = [
        f"{number}, CAST(FROM_HEX('{text.encode().hex()}') AS STRING)" for number, text in enumerate([*texts, "a"])
    ]
    engine.table("data", "id INT64, `select` STRING", cells)
    assert engine.scores(model, "view") == [texts[0]] * len(texts) + [texts[1]]


def test_the_self_test_returns_rows_only_for_a_fault(engine, policy_model):
    for model in (policy_model, random_model(2, "many shares", splits=10), random_model(2, "logistic", 3, splits=10)):
        assert count_rows(engine.query(tree2code.self_test(model, dialect="bigquery"))) == 0
    query = tree2code.self_test(one_split(threshold=44.25), dialect="bigquery")
    assert count_rows(engine.query(query.replace("<= 44.25", "< 44.25"))) > 0


@pytest.mark.parametrize("trees", [1, 2])
@pytest.mark.parametrize(("old", "new"), [("<= 44.25", "< 44.25"), ("7.5", "7.75")], ids=["threshold", "leaf"])
def test_verify_catches_an_edit(engine, tmp_path, trees, old, new):
    model = one_split(trees=trees, threshold=44.25, values=(7.5, 2.0))
    tree2code.compile(model, tmp_path, to="sql", dialect="bigquery")
    script = tmp_path / "model.bigquery.sql"
    script.write_text(script.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")
    assert re.search(r"ZetaSQL +DIFFERS", str(tree2code.verify(tmp_path)))


NUMBER = one_split(threshold=44.2, missing_left=True)
FLAG = one_split(threshold=0.5, missing_left=True)
DAY = one_split(Feature("x", "date"), threshold=(date(2024, 2, 29) - date(1970, 1, 1)).days, missing_left=True)
CODE = one_split(Feature("x", "code", (10, 20)), members={1})
JOB = one_split(Feature("x", "category", ("Sales", "007", "2.5", "Office"), loose=True), members={0, 1, 2})
ANSWER = one_split(Feature("x", "category", ("no", "yes")), members={0})


@pytest.mark.parametrize("form", ["view", "expression", "typed view"])
@pytest.mark.parametrize(
    ("model", "column_type", "low", "high"),
    [
        (
            NUMBER,
            "FLOAT64",
            ["44.2", "NULL", "CAST('nan' AS FLOAT64)"],
            ["44.20000000000001", "CAST('inf' AS FLOAT64)"],
        ),
        (NUMBER, "INT64", ["44", "NULL"], ["45", "9223372036854775807"]),
        (NUMBER, "NUMERIC", ["NUMERIC '44.2'", "NULL"], ["NUMERIC '44.200000001'"]),
        (NUMBER, "BIGNUMERIC", ["BIGNUMERIC '44.2'"], ["BIGNUMERIC '44.20000000000001'"]),
        (NUMBER, "STRING", ["' 44.2\\t'", "'442E-1'", "'+.5'", "'5.'", "''", "'NA'", "NULL"], ["'44.21'", "'1e2'"]),
        (FLAG, "BOOL", ["FALSE", "NULL"], ["TRUE"]),
        (DAY, "DATE", ["'2024-02-29'", "NULL"], ["'2024-03-01'"]),
        (DAY, "DATETIME", ["'2024-02-29 23:59:59'"], ["'2024-03-01 00:00:00'"]),
        (DAY, "TIMESTAMP", ["'2024-02-29 23:59:59+00'"], ["'2024-03-01 00:00:00+00'"]),
        (DAY, "STRING", ["' 2024-02-29 23:59'", "'?'"], ["'2024-03-01T00:00:00Z'"]),
        (CODE, "INT64", ["20"], ["10", "5", "NULL"]),
        (JOB, "STRING", ["' SALES\\u00a0'", "'7'", "'2.50'"], ["'office'", "'Sále'", "'NA'", "NULL"]),
        (JOB, "INT64", ["7"], ["2", "NULL"]),
        (JOB, "FLOAT64", ["7.0", "2.5"], ["2.0", "CAST('nan' AS FLOAT64)"]),
        (JOB, "NUMERIC", ["7", "2.5"], ["2"]),
        (ANSWER, "BOOL", ["FALSE"], ["TRUE", "NULL"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_cell_of_each_column_type(engine, form, model, column_type, low, high):
    assert engine.predictions(model, column_type, [*low, *high], form) == [LOW] * len(low) + [HIGH] * len(high)


@pytest.mark.parametrize("form", ["view", "expression", "typed view"])
@pytest.mark.parametrize(
    ("model", "texts"),
    [(NUMBER, ["1,5", "0x10", "inf", "1e", "true"]), (DAY, ["03/04/2024", "2023-02-29", "2024-3-1"])],
    ids=["number", "date"],
)
def test_other_text_is_an_error_that_names_the_column(engine, form, model, texts):
    for text in texts:
        with pytest.raises(Exception, match="Column x holds"):
            engine.predictions(model, "STRING", [repr(text)], form)


@pytest.mark.parametrize("form", ["view", "typed view"])
def test_text_means_what_it_does_on_other_engines(engine, form):
    readings.test_numbers_as_text("bigquery", form)
    readings.test_dates_as_text("bigquery", form)
    readings.test_categories_of_a_model_trained_from_a_file("bigquery", form)
    readings.test_categories_of_an_imported_model("bigquery", form, ("7",))


@pytest.fixture
def hmeq(shared_data):
    frame = pd.read_csv(shared_data / "credit" / "hmeq.csv").astype({"REASON": "category", "JOB": "category"})
    return frame.drop(columns="BAD"), frame.BAD


@pytest.fixture
def three_classes(hmeq):
    inputs, _ = hmeq
    return inputs.drop(columns="LOAN"), pd.qcut(inputs.LOAN, 3, labels=False)


@pytest.fixture
def full_trees():
    """Rows on which XGBoost fills nearly all the 64 leaves of each tree."""
    rng = np.random.default_rng(0)
    inputs = pd.DataFrame(rng.normal(size=(50_000, 12))).add_prefix("measure_")
    return inputs, (inputs.sum(axis=1) + 4 * rng.normal(size=len(inputs)) > 0).astype(int)


@pytest.mark.parametrize(
    ("library", "table"),
    [("lightgbm", "hmeq"), ("xgboost", "full_trees"), ("lightgbm", "three_classes")],
)
def test_a_default_booster_and_its_self_test_fit_the_quotas(engine, request, library, table):
    inputs, target = request.getfixturevalue(table)
    booster = BOOSTERS[library]().fit(inputs, target)
    model = tree2code.convert(booster)
    sample = inputs.sample(100, random_state=0)
    load_frame(engine, "risk.data", sample)
    engine.deploy(model, table="risk.data")
    found = engine.query("SELECT * FROM risk.data_scored ORDER BY id")
    assert list(found) == ["id", *sample, "prediction", *model.probability_columns]
    assert found["prediction"].tolist() == booster.predict(sample).tolist()
    for name, index in model.probability_columns.items():
        np.testing.assert_array_max_ulp(found[name].astype(float), model.predict_proba(sample)[:, index], 4)
    assert count_rows(engine.query(tree2code.self_test(model, dialect="bigquery"))) == 0

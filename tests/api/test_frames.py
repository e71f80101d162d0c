"""Frames as people hold them."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import tree2code
from tree2code import Tree2CodeError


@pytest.fixture(scope="module")
def typed():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "amount": rng.integers(1, 500, 400) / 10,
            "narrow": (rng.integers(1, 500, 400) / 10).astype(np.float32),
            "count": pd.array([None if value == 0 else value for value in rng.integers(0, 6, 400)], "Int64"),
            "grade": pd.Categorical(rng.choice([10, 20, 30], 400)),
            "owner": rng.random(400) < 0.5,
            "job": rng.choice(["clerk", "cook", None], 400),
            "opened": pd.Timestamp("2024-01-01 23:30", tz="America/New_York")
            + pd.to_timedelta(np.arange(400) % 20, "D"),
            "fee": [Decimal(int(value)) / 100 for value in rng.integers(1, 50, 400)],
        }
    )
    risks = [table.amount > 30, table.narrow > 20, table["count"].isna(), table.grade == 20, table.owner]
    risks += [table.job == "cook", table.opened.dt.day > 9, table.fee > Decimal("0.3")]
    return table.assign(bad=sum(risk.astype(int) for risk in risks) >= 4)


@pytest.fixture(scope="module")
def model(typed):
    return tree2code.train(typed, "bad", ccp_alpha=0, min_samples_leaf=1)


def test_types_decide_the_kinds_of_inputs(model):
    assert model.classes == (False, True)
    assert [feature.kind for feature in model.features] == [
        *("number", "number", "number", "code", "category", "category", "date", "number")
    ]
    assert len(model.used_features) == 8


def test_a_frame_trains_as_its_parquet_file_does(typed, model, tmp_path):
    typed.to_parquet(tmp_path / "typed.parquet")
    from_file = tree2code.train(tmp_path / "typed.parquet", "bad", categorical="grade", ccp_alpha=0, min_samples_leaf=1)
    assert np.array_equal(from_file.only_tree.threshold, model.only_tree.threshold)
    assert np.array_equal(from_file.only_tree.value, model.only_tree.value)


@pytest.mark.parametrize(
    "converted",
    [
        lambda table: table,
        pa.Table.from_pandas,
        pa.RecordBatch.from_pandas,
        lambda table: pl.from_pandas(table.astype({"grade": int})).lazy(),
        lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
        lambda table: {name: table[name] for name in table},
    ],
)
def test_predict_agrees_with_the_models_own_methods(typed, model, converted):
    scores = tree2code.predict(model, converted(typed), key=["JOB"])
    assert np.array_equal(np.asarray(scores["probability"]), model.predict_proba(typed)[:, 1])
    assert np.array_equal(np.asarray(scores["rule_id"]), model.rule_id(typed))
    assert len(scores["JOB"]) == len(typed)


def test_pandas_keeps_its_index_and_its_keys_types_and_is_not_changed(typed, model):
    table = typed.sample(50, random_state=0).set_index("amount", drop=False)
    before = table.copy()
    scores = tree2code.predict(model, table, key=["opened", "grade"])
    pd.testing.assert_frame_equal(scores[["opened", "grade"]], table[["opened", "grade"]])
    pd.testing.assert_frame_equal(table, before)
    assert scores.prediction.tolist() == model.predict(table).tolist()
    assert len(tree2code.predict(model, table.head(0))) == 0


def test_an_empty_text_and_a_gap_stay_apart_for_a_model_that_tells_them_apart():
    table = pd.DataFrame({"job": pd.Series(["", np.nan, "cook"] * 5, dtype=object)})
    encoder = make_column_transformer((OneHotEncoder(), ["job"]))
    fitted = make_pipeline(encoder, DecisionTreeClassifier()).fit(table, [0, 1, 2] * 5)
    assert tree2code.predict(tree2code.convert(fitted), table).prediction.tolist() == [0, 1, 2] * 5


def test_text_is_read_as_in_a_file(caplog):
    table = pd.DataFrame({"amount": ["1.234,5", "7,25", "n/a", "900"] * 5, "bad": ["yes", "no", "no", "yes"] * 5})
    table["on"] = [dt.date(2024, 1 + row % 2, 1) for row in range(20)]
    model = tree2code.train(table, "bad", drop="on", ccp_alpha=0, min_samples_leaf=1)
    assert model.features[0].seen_range == (7.25, 1234.5)
    assert [period["period"] for period in tree2code.monitor(model, table, by="on").to_dict()["trend"]] == [
        *("2024-01-01", "2024-02-01")
    ]
    unclear = pd.DataFrame({"amount": ["1,234", "2,500"] * 5, "bad": [0, 1] * 5})
    with pytest.raises(Tree2CodeError, match='`decimal=","`'):
        tree2code.train(unclear, "bad")
    assert tree2code.train(unclear, "bad", decimal=".").features[0].seen_range == (1234, 2500)


def test_a_column_of_lists_matters_only_where_it_is_read(typed, model, caplog):
    lists = [[1, 2]] * len(typed)
    assert len(tree2code.predict(model, typed.assign(tags=lists))) == len(typed)
    tree2code.train(typed.assign(tags=lists), "bad", max_depth=1)
    assert "Left out column 'tags'" in caplog.text
    with pytest.raises(Tree2CodeError, match="'job' holds lists"):
        tree2code.predict(model, typed.assign(job=lists))


def test_an_unseen_category_is_noticed(typed, model, caplog):
    tree2code.predict(model, typed.assign(job="pilot"))
    assert "never saw in 400 rows, such as 'pilot'" in caplog.text


def test_columns_may_be_labelled_by_number(typed):
    numbered = typed.set_axis(range(9), axis=1)
    model = tree2code.train(numbered, 8, drop=[6, 7], max_depth=2)
    assert [feature.name for feature in model.features] == list("012345")
    assert tree2code.predict(model, numbered, key=0)["0"].tolist() == typed.amount.tolist()


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_a_column_of_absent_reasons_is_still_text(loans, read):
    model = tree2code.train(loans, "defaulted", policy=loans.with_name("policy.toml"), max_depth=2)
    scores = tree2code.predict(model, read(loans))
    assert scores["reason_4"].dtype == scores["reason_1"].dtype == scores["decision"].dtype
    assert pd.isna(scores["reason_4"].to_list()).all()


IN_EACH_LIBRARY = pytest.mark.parametrize("converted", [lambda table: table, pl.from_pandas, pa.Table.from_pandas])


@IN_EACH_LIBRARY
def test_long_integers_keep_every_digit_beside_a_gap(converted, tmp_path):
    codes = pd.array([2**60, 2**60 + 1, None] * 20, "Int64")
    table = converted(pd.DataFrame({"code": codes, "bad": [0, 1, 0] * 20}))
    model = tree2code.train(table, "bad", categorical="code", ccp_alpha=0)
    tree2code.predict(model, table, key="code", output=tmp_path / "scores.csv")
    scores = pd.read_csv(tmp_path / "scores.csv", dtype={"code": "Int64"})
    assert scores.code.tolist() == codes.tolist()
    assert scores.prediction.tolist() == model.predict(table).tolist() == [0, 1, 0] * 20


@IN_EACH_LIBRARY
def test_keys_that_are_times_stay_apart(typed, model, converted, tmp_path):
    clocks_go_back = pd.to_datetime(["2024-11-03 05:30Z", "2024-11-03 06:30Z"]).tz_convert("America/New_York")
    within_a_second = pd.to_datetime(["2024-01-01 10:00:00.25", "2024-01-01 10:00:00.50"])
    table = typed.head(2).astype({"grade": int}).assign(zoned=clocks_go_back, fine=within_a_second)
    tree2code.predict(model, converted(table), key=["zoned", "fine"], output=tmp_path / "scores.csv")
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert pd.to_datetime(scores.zoned, utc=True).tolist() == clocks_go_back.tolist()
    assert pd.to_datetime(scores.fine).tolist() == within_a_second.tolist()


@IN_EACH_LIBRARY
def test_durations_are_never_taken_for_categories(converted, caplog):
    days = pd.DataFrame({"age": np.arange(60) % 6, "other": 1, "bad": np.arange(60) % 6 > 2})
    durations = converted(days.assign(age=pd.to_timedelta(days.age, "D")))
    assert [feature.name for feature in tree2code.train(durations, "bad").features] == ["other"]
    assert "Left out column 'age': it holds durations" in caplog.text
    model = tree2code.train(days, "bad")
    for score in (model.predict, lambda table: tree2code.predict(model, table)):
        with pytest.raises(Tree2CodeError, match="'age' holds durations"):
            score(durations)
    with pytest.raises(Tree2CodeError, match="'age' holds durations"):
        tree2code.TreeClassifier().fit(durations, days.bad)


def test_what_arrow_stores_for_pandas_is_not_learned_from(caplog):
    table = pd.DataFrame({"noise": np.arange(4000) % 7, "bad": np.arange(4000) >= 2000})
    table["month"] = pd.period_range("2024-01", periods=4000, freq="D").asfreq("M")
    model = tree2code.train(pa.Table.from_pandas(table.sample(150, random_state=0)), "bad")
    assert [feature.name for feature in model.features] == ["noise"]
    assert "the index of a pandas frame" in caplog.text and "holds pandas' periods" in caplog.text


def test_true_and_one_stay_apart(tmp_path):
    table = pd.DataFrame({"flag": [True, 1, "a"] * 20, "bad": [0, 1, 0] * 20})
    table.to_csv(tmp_path / "flags.csv", index=False)
    model = tree2code.train(tmp_path / "flags.csv", "bad")
    for rows in (table, table[1:]):
        assert tree2code.predict(model, rows).prediction.tolist() == rows.bad.tolist()
        assert model.predict({"flag": rows.flag.tolist()}).tolist() == rows.bad.tolist()


def test_a_categorical_of_32_bit_floats_is_read_as_it_prints():
    table = pd.DataFrame({"rate": np.float32([1.1, 2.2, 3.3] * 40), "bad": [0, 1, 0] * 40, "w": [1, 2] * 60})
    declared = table.astype({"rate": "category", "w": "category"})
    model = tree2code.train(declared, "bad", weight="w")
    assert model.features[0].categories == (1.1, 2.2, 3.3)
    fitted = LGBMClassifier(n_estimators=20, min_data_per_group=1, verbose=-1).fit(declared[["rate"]], table.bad)
    assert tree2code.predict(tree2code.convert(fitted), declared).prediction.tolist() == table.bad.tolist()
    for rows in (table, declared):
        assert tree2code.predict(model, rows).prediction.tolist() == table.bad.tolist()

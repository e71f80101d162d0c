"""The source is asked about the user's own rows, in their own names and types."""

import joblib
import lightgbm
import numpy as np
import pandas as pd
import polars
import pytest
import xgboost
from fitted_tables import NUMBERS, TEXTS, assert_exact, random_table
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestRegressor
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

import tree2code

XGBOOST = xgboost.XGBRegressor(n_estimators=6, max_depth=4, n_jobs=1)
LIGHTGBM = lightgbm.LGBMRegressor(n_estimators=4, min_child_samples=4, verbose=-1, n_jobs=1)
TREE = DecisionTreeRegressor(max_depth=6, random_state=0)
slow = pytest.mark.slow


def float32_table(seed=0, gaps=True):
    X, y = random_table(seed, 0, gaps)
    return X.astype(dict.fromkeys(NUMBERS, np.float32)), y


def scaled(steps, estimator):
    columns = make_column_transformer((steps, NUMBERS), (pre.OneHotEncoder(), TEXTS), sparse_threshold=0)
    return clone(make_pipeline(columns, estimator))


@pytest.mark.parametrize(
    "estimator",
    [
        XGBOOST,
        *(pytest.param(each, marks=slow) for each in (TREE, LIGHTGBM, HistGradientBoostingRegressor(max_iter=4))),
    ],
    ids=lambda each: type(each).__name__,
)
@pytest.mark.parametrize(
    "steps",
    [
        pre.MinMaxScaler(clip=True),
        pytest.param(pre.RobustScaler(), marks=slow),
        pytest.param(pre.MaxAbsScaler(), marks=slow),
        pytest.param(make_pipeline(SimpleImputer(add_indicator=True), pre.StandardScaler()), marks=slow),
        pytest.param(make_pipeline(pre.RobustScaler(), pre.StandardScaler()), marks=slow),
    ],
    ids=lambda each: type(each).__name__,
)
def test_steps_that_show_their_float32_fit_are_folded_in_float32(steps, estimator):
    X, y = float32_table()
    fitted = scaled(steps, estimator).fit(X, y)
    model = assert_exact(fitted, X)
    assert tree2code.verify(model, source=fitted, to=[]).ok


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=slow) for seed in range(1, 8))])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_xgboosts_thresholds_show_what_a_standard_scaler_was_fitted_on(dtype, seed):
    X, y = random_table(seed, 0)
    X = X.assign(big=X.big - 2**24 + 1000).astype(dict.fromkeys(NUMBERS, dtype))
    assert_exact(scaled(pre.StandardScaler(), XGBOOST).set_params(xgbregressor__n_estimators=20).fit(X, y), X)


@slow
@pytest.mark.parametrize("scale_all", [False, True])
def test_hmeq_as_float32(shared_data, scale_all):
    X = pd.read_csv(shared_data / "credit" / "hmeq.csv")
    y, texts = X.pop("BAD"), ["REASON", "JOB"]
    X = X.astype({name: np.float32 for name in X if name not in texts})
    scaler = pre.StandardScaler()
    columns = make_column_transformer(
        (pre.OneHotEncoder(dtype=np.float32), texts), remainder="passthrough" if scale_all else scaler
    )
    steps = [columns, scaler] if scale_all else [columns]
    assert_exact(make_pipeline(*steps, xgboost.XGBClassifier(n_estimators=30, n_jobs=1)).fit(X, y), X)


def test_a_float32_fit_that_leaves_no_trace_differs_until_the_rows_are_given():
    X, y = float32_table()
    fitted = scaled(pre.StandardScaler(), TREE).fit(X, y)
    report = tree2code.verify(tree2code.convert(fitted), X, source=fitted, to=[])
    assert not report.ok
    assert "compute in float32 on these rows" in str(report)
    model = tree2code.convert(fitted, data=X)
    assert tree2code.verify(model, X, source=fitted, to=[]).ok
    halfway = X.assign(count=X["count"] + 0.5, ratio=X.ratio + np.float32(0.05))  # where the tree's thresholds are
    assert np.array_equal(model.predict(halfway), fitted.predict(halfway))


@slow
@pytest.mark.parametrize(
    "form",
    [
        lambda X: X.to_numpy(),
        polars.from_pandas,
        lambda X: X.astype({"count": np.int8}),
        lambda X: X.astype({"count": np.int64}),
        lambda X: X.assign(count=X["count"] > 0),
        lambda X: X.astype("Float32"),
    ],
    ids=["array", "polars", "int8", "int64", "bool", "nullable"],
)
def test_a_scaler_computes_in_the_common_type_of_its_columns(form):
    X, y = float32_table(gaps=False)
    X = form(X[NUMBERS])
    fitted = make_pipeline(pre.StandardScaler(), clone(XGBOOST)).fit(X, y)
    model = tree2code.convert(fitted, data=X)
    assert np.allclose(model.predict(X), fitted.predict(X), rtol=1e-5)
    assert tree2code.verify(model, X, source=fitted, to=[]).ok


@slow
def test_import_takes_the_types_of_a_parquet_file(run):
    X, y = float32_table()
    fitted = scaled(pre.StandardScaler(), TREE).fit(X, y)
    pd.to_pickle(fitted, "m.pkl")
    halfway = X.assign(count=X["count"] + 0.5, ratio=X.ratio + np.float32(0.05))
    halfway.to_parquet("rows[1].parquet")
    assert "Verified" in run("import", "m.pkl", "--trust-pickle", "--data", "rows[1].parquet", "-o", "m.json").stdout
    assert np.array_equal(tree2code.load("m.json").predict(halfway), fitted.predict(halfway))


def real_mismatches(fitted, X):
    [outcome] = tree2code.verify(tree2code.convert(fitted), X, source=fitted, to=[]).outcomes
    return outcome.mismatches


def test_rows_that_mean_something_else_to_the_source_differ():
    X = pd.DataFrame({"job": ["a", "b", np.nan] * 4}, dtype=object)
    fitted = make_pipeline(pre.OneHotEncoder(handle_unknown="ignore"), clone(TREE)).fit(X, [0, 1, 9] * 4)
    assert real_mismatches(fitted, X) == 0
    assert real_mismatches(fitted, pd.DataFrame({"job": ["a", None]}, dtype=object)) == 1


def test_integers_that_lightgbm_narrows_differ():
    X = 2**24 + np.arange(200)[:, None] % 20
    fitted = clone(LIGHTGBM).fit(X.astype(float), X[:, 0] % 2)
    assert real_mismatches(fitted, X.astype(float)) == 0
    assert real_mismatches(fitted, X) > 0


@slow
def test_a_forest_on_several_threads_is_asked_on_one():
    X, y = random_table(0, 0, rows=2000)
    fitted = RandomForestRegressor(40, max_depth=5, n_jobs=4, random_state=0).fit(X[NUMBERS], y)
    assert real_mismatches(fitted, X[NUMBERS]) == 0


def sparse_table():
    X, y = random_table(0, 0, gaps=False)
    matrix = sparse.csr_matrix(X[["count", "ratio", "price"]].clip(lower=0).to_numpy())
    matrix.data[::7] = 0  # a zero that is stored is not missing
    return matrix, y


@pytest.mark.parametrize(
    "estimator",
    [
        XGBOOST,
        make_pipeline(pre.MaxAbsScaler(), XGBOOST),
        pytest.param(LIGHTGBM, marks=slow),
        pytest.param(TREE, marks=slow),
        pytest.param(
            make_pipeline(make_column_transformer(("passthrough", [0, 1]), sparse_threshold=0), XGBOOST), marks=slow
        ),
    ],
    ids=["xgboost", "scaled", "lightgbm", "tree", "made dense"],
)
def test_sparse_rows_score_as_in_the_source(estimator):
    X, y = sparse_table()
    fitted = clone(estimator).fit(X, y)
    for model in (tree2code.convert(fitted), tree2code.convert(fitted, data=X)):
        assert np.allclose(model.predict(X), fitted.predict(X), rtol=1e-5)
        assert tree2code.verify(model, X, source=fitted, to=[]).ok


@slow
def test_an_imputer_leaves_a_sparse_matrixs_absent_entries_missing():
    X, y = sparse_table()
    X.data[X.data == 0] = np.nan
    fitted = make_pipeline(SimpleImputer(), clone(XGBOOST)).fit(X, y)
    model = tree2code.convert(fitted, data=X)
    assert np.allclose(model.predict(X), fitted.predict(X), rtol=1e-5)
    assert tree2code.verify(model, X, source=fitted, to=[]).ok


def test_generated_code_takes_the_tables_own_names():
    X, y = random_table(0, 0)
    X = X[NUMBERS].rename(columns={"price": "loan amount"})
    fitted = clone(LIGHTGBM).fit(X, y)
    report = tree2code.verify(tree2code.convert(fitted), X, source=fitted, to=["python"])
    assert not report.ok
    assert "reads the column 'loan_amount', which the table calls 'loan amount'" in str(report)

    model, generated = tree2code.convert(fitted, data=X), {}
    assert tree2code.verify(model, X, source=fitted, to=["python"]).ok
    exec(tree2code.emit(model, "python"), generated)
    assert [generated["predict"](row) for row in X.to_dict("records")] == fitted.predict(X).tolist()


def test_lightgbms_early_stopping_in_prediction_is_refused():
    X, y = random_table(0)
    fitted = lightgbm.LGBMClassifier(n_estimators=3, pred_early_stop=True, verbose=-1).fit(X[NUMBERS], y)
    with pytest.raises(tree2code.Tree2CodeError, match=r"set_params\(pred_early_stop=False\)"):
        tree2code.convert(fitted)
    assert_exact(fitted.set_params(pred_early_stop=False), X[NUMBERS])


@slow
def test_import_keeps_the_marks_for_missing_that_it_is_given(run):
    X, y = random_table(0, 0)
    X = X[NUMBERS].fillna(-999)
    fitted = clone(XGBOOST).set_params(missing=-999).fit(X, y)
    fitted.save_model("xgboost.json")  # without `missing`
    X.to_csv("rows.csv", index=False)
    command = ["import", "xgboost.json", "--data", "rows.csv", "-o", "m.json", "--missing"]
    run(*command, "-999,unknown,999")
    model = tree2code.load("m.json")
    assert np.array_equal(model.predict(X.replace(-999, 999)), model.predict(X))
    assert np.allclose(model.predict(X), fitted.predict(X), rtol=1e-5)
    assert np.array_equal(model.predict(X.astype(object).replace(-999, "unknown")), model.predict(X))


@slow
def test_import_says_when_a_code_in_the_rows_may_have_meant_missing_to_xgboost(run):
    X, y = random_table(0, 0)
    X = X[NUMBERS].fillna(-999)
    fitted = clone(XGBOOST).set_params(missing=-999).fit(X, y)
    fitted.save_model("xgboost.json")
    X.to_csv("rows.csv", index=False)
    options = ["--data", "rows.csv", "-o", "m.json"]
    notices = run("import", "xgboost.json", *options).stderr
    wrong = np.sum(~np.isclose(tree2code.load("m.json").predict(X), fitted.predict(X), rtol=1e-5, atol=1e-6))
    assert f"missing=-999, the scores of {wrong} of these rows are wrong" in notices
    assert "missing=" not in run("import", "xgboost.json", *options, "--missing", "-999").stderr

    joblib.dump(clone(XGBOOST).fit(X, y), "wrapper.joblib")  # which holds its `missing`
    assert "missing=" not in run("import", "wrapper.joblib", "--trust-pickle", *options).stderr


@slow
def test_import_says_that_the_comparison_comes_before_its_own_changes(run):
    X, y = random_table(0, 0)
    clone(XGBOOST).fit(X[NUMBERS], y).save_model("xgboost.json")
    X[NUMBERS].to_csv("rows.csv", index=False)
    command = ["import", "xgboost.json", "--data", "rows.csv", "-o", "m.json"]
    assert "before any tidying" in run(*command, "--tidy").stderr
    assert "before any tidying" not in run(*command).stderr

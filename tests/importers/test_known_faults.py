"""Small inputs that other tree compilers get wrong, and real models, on every backend."""

import pickle
import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest
import skops.io
import xgboost
from fitted_tables import NUMBERS, TEXTS, assert_exact, random_table
from sklearn import ensemble
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import tree2code
from tree2code.backends import BACKENDS
from tree2code.importers.model_files import read_model_file

NAN = np.nan
STUMP = {"n_estimators": 1, "max_depth": 1, "min_child_weight": 0, "n_jobs": 1}
TINY = {"n_estimators": 1, "learning_rate": 1, "min_child_samples": 1, "min_data_in_bin": 1, "verbose": -1}


def column(values):
    return np.array(values, float)[:, None]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("estimator", "x", "y", "scored", "high"),
    [
        (DecisionTreeClassifier(), [1.8, 2.0], [0, 1], [1.9], [0]),
        (xgboost.XGBRegressor(**STUMP), [0.1, 0.1, 0.3, 0.3], [0, 0, 1, 1], [0.3, 0.7 - 0.4], [1, 1]),
        (DecisionTreeClassifier(), [1, 3], [0, 1], [2], [0]),
        (DecisionTreeClassifier(), [1, 2, NAN, NAN, 8, 9], [0, 0, 0, 0, 1, 1], [NAN], [0]),
        (DecisionTreeClassifier(), [1, 2, 3, NAN, NAN], [0, 0, 0, 1, 1], [NAN, 1e9], [1, 0]),
        (
            lightgbm.LGBMRegressor(**TINY, zero_as_missing=True),
            [0, 0, 1, 1, 5, 5],
            [1, 1, 0, 0, 1, 1],
            [0, 1],
            [1, 0],
        ),
        (xgboost.XGBClassifier(n_estimators=1), range(40), [0] * 30 + [1] * 10, [0], [0]),
        (xgboost.XGBRegressor(**STUMP, objective="count:poisson"), [0, 1], [3, 9], [0], [1]),
        (DecisionTreeClassifier(), range(120), [0, 1] * 60, [118, 119], [0, 1]),
        (DecisionTreeClassifier(), [0.001, 0.003], [0, 1], [0.001, 0.003], [0, 1]),
        (DecisionTreeClassifier(), [1, 2], [1, 1], [5], [1]),
    ],
)
def test_one_column(estimator, x, y, scored, high):
    model = assert_exact(estimator.fit(column(x), y), column([*x, *scored]), to=BACKENDS)
    assert (model.predict(column(scored)) > 0.5).tolist() == high
    assert "inf" not in tree2code.emit(model, "rules")


def test_named_categories_are_scored_by_name():
    X = pd.DataFrame({"job": pd.Categorical(["b", "a", "c"] * 4)})
    model = assert_exact(xgboost.XGBRegressor(**STUMP, enable_categorical=True).fit(X, [1, 0, 0] * 4), X, to=BACKENDS)
    low, high = model.predict({"job": ["c", "b"]})
    assert low < high


def test_the_mean_of_a_forest_decides_and_not_the_vote():
    forest = ensemble.RandomForestClassifier(3).fit(column([0, 0]), [0, 1])
    for member, share in zip(forest.estimators_, [0.4, 0.4, 0.9], strict=True):
        member.tree_.value[0, 0] = 1 - share, share
    assert assert_exact(forest, column([0]), to=BACKENDS).predict([[0]]) == [1]


@pytest.mark.slow
def test_a_sum_of_1100_stumps():
    X, y = random_table(0, 0, gaps=False, rows=60)
    assert_exact(
        ensemble.GradientBoostingRegressor(n_estimators=1100, max_depth=1).fit(X[NUMBERS], y),
        X[NUMBERS],
        to=BACKENDS,
    )


@pytest.mark.slow
def test_a_tree_on_hmeq_with_its_gaps(shared_data):
    X = pd.read_csv(shared_data / "credit" / "hmeq.csv")
    columns = make_column_transformer((OneHotEncoder(), ["REASON", "JOB"]), remainder="passthrough")
    y = X.pop("BAD")
    assert_exact(make_pipeline(columns, DecisionTreeClassifier(random_state=0)).fit(X, y), X, to=BACKENDS)


LIGHTGBM_FILES = """airline boston-housing leaf-scan mixed-categorical mtpl2 multiclass nyc-taxi
pure-categorical single-tree tiniest-single-tree"""


@pytest.mark.parametrize(
    "file",
    [
        *(f"lightgbm/{name}.txt" for name in LIGHTGBM_FILES.split()),
        "xgboost/credit-unicode-names.json",
        "xgboost/iris-multiclass.json",
    ],
)
@pytest.mark.slow
def test_published_models_match_their_library(shared_data, file, monkeypatch):
    monkeypatch.setattr("tree2code.verification.runners.source.SourceRunner.max_tree_walks", 2_000_000)
    read = read_model_file(shared_data / "models" / file)
    report = tree2code.verify(read.model, source=read.open_source(), to=[])
    assert report.ok, str(report)


@pytest.mark.parametrize(
    "name",
    [
        "binary-logistic",
        "binary-logitraw",
        "categorical",
        "reg-squarederror",
        "reg-quantileerror",
        "small-model",
    ],
)
def test_published_models_match_their_publishers_predictions(shared_data, name):
    folder = shared_data / "models" / "xgboost" / name
    model = tree2code.load(folder / "model.json")
    rows = np.genfromtxt(folder / "xtest.csv", delimiter=",")
    ours = model.outputs(model.predict_raw(rows))[:, -1]
    assert np.allclose(ours, np.loadtxt(folder / "preds.csv"), rtol=1e-5, atol=1e-5)


def test_a_dump_is_refused(shared_data):
    with pytest.raises(tree2code.Tree2CodeError, match=r"iris-dump.json.*dump of trees.*save_model"):
        tree2code.load(shared_data / "models" / "xgboost" / "iris-dump.json")


def fitted_pipeline(estimator):
    X, y = random_table(0)
    columns = make_column_transformer((OneHotEncoder(), TEXTS), (SimpleImputer(), NUMBERS))
    return make_pipeline(columns, estimator).fit(X, y), X.assign(outcome=y)


@pytest.mark.slow
def test_a_pickle_needs_trust(run, tmp_path):
    fitted, table = fitted_pipeline(DecisionTreeClassifier(max_depth=3))
    (tmp_path / "m.pkl").write_bytes(pickle.dumps(fitted))
    table.to_csv("t.csv", index=False)
    for command in (["import", "m.pkl", "-o", "m.json"], ["show", "m.pkl"]):
        assert "--trust-pickle" in run(*command, status=2).stderr
    result = run("import", "m.pkl", "-o", "m.json", "--trust-pickle", "--data", "t.csv", "--target", "outcome")
    assert "300 real rows" in result.stdout
    assert tree2code.load("m.json").only_tree.counts.totals[0].tolist() == [150, 150]
    assert run("predict", "m.pkl", "t.csv", "--trust-pickle").stdout == run("predict", "m.json", "t.csv").stdout


@pytest.mark.parametrize(
    "estimator",
    [
        GridSearchCV(CalibratedClassifierCV(DecisionTreeClassifier(max_depth=2), cv=2), {}, scoring="f1", cv=2),
        ensemble.HistGradientBoostingClassifier(max_iter=2),
        ensemble.GradientBoostingClassifier(n_estimators=2),
    ],
    ids=lambda each: type(each).__name__,
)
def test_skops_files(estimator, tmp_path):
    fitted, table = fitted_pipeline(estimator)
    skops.io.dump(fitted, tmp_path / "m.skops")
    assert np.array_equal(tree2code.load(tmp_path / "m.skops").predict(table), fitted.predict(table.iloc[:, :-1]))


def test_a_skops_file_that_holds_a_strange_function_is_not_opened(tmp_path):
    skops.io.dump(FunctionTransformer(sys.getsizeof), tmp_path / "m.skops")
    with pytest.raises(tree2code.Tree2CodeError, match="getsizeof, which could run code"):
        tree2code.load(tmp_path / "m.skops")


@pytest.mark.slow
def test_data_restores_names_with_spaces_and_show_prints_some_trees(run):
    X, y = random_table(0)
    X = X[NUMBERS].rename(columns={"price": "sale price"})
    lightgbm.LGBMClassifier(n_estimators=5, verbose=-1).fit(X, y).booster_.save_model("m.txt")
    X.to_csv("t.csv", index=False)
    run("import", "m.txt", "--data", "t.csv", "-o", "m.json")
    assert tree2code.load("m.json").features[0].name == "sale price"
    assert run("show", "m.txt", "--trees", 3).stdout.count(" of 5\n") == 3

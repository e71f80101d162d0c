import json
import random
import sys

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from fitted_tables import NUMBERS, TEXTS, as_categories, assert_exact, random_table
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

import tree2code
from tree2code import Tree2CodeError
from tree2code.importers.libraries.from_xgboost import _to_float32
from tree2code.importers.model_files import read_model_file


def lgbm(classes, **settings):
    kind = lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor
    small = {"min_child_samples": 4, "min_data_per_group": 4, "cat_smooth": 1, "max_cat_to_onehot": 2}
    return kind(**{"n_estimators": 6, "num_leaves": 12, "verbose": -1, "n_jobs": 1, **small, **settings})


def xgb(classes, **settings):
    kind = xgboost.XGBClassifier if classes else xgboost.XGBRegressor
    return kind(**{"n_estimators": 6, "max_depth": 4, "enable_categorical": True, "n_jobs": 1, **settings})


def cat(classes, **settings):
    kind = catboost.CatBoostClassifier if classes else catboost.CatBoostRegressor
    return kind(iterations=6, depth=4, verbose=0, allow_writing_files=False, thread_count=1, **settings)


CASES = [
    (lgbm, 2, {}),
    (lgbm, 2, {"sigmoid": 0.7, "zero_as_missing": True}),
    (lgbm, 2, {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1}),
    (lgbm, 2, {"objective": "cross_entropy", "use_missing": False}),
    (lgbm, 3, {"boosting_type": "dart"}),
    (lgbm, 3, {"objective": "multiclassova"}),
    (lgbm, 0, {"reg_sqrt": True}),
    (lgbm, 0, {"objective": "tweedie"}),
    (lgbm, 0, {"objective": "quantile"}),
    (lgbm, 0, {"min_child_samples": 500}),
    (xgb, 2, {}),
    (xgb, 2, {"booster": "dart", "rate_drop": 0.4}),
    (xgb, 2, {"num_parallel_tree": 3, "subsample": 0.7, "max_cat_to_onehot": 1}),
    (xgb, 2, {"missing": 0.1}),
    (xgb, 3, {}),
    (xgb, 0, {"objective": "count:poisson"}),
    (xgb, 0, {"objective": "reg:gamma"}),
    (xgb, 0, {"objective": "reg:absoluteerror"}),
    (cat, 2, {}),
    (cat, 2, {"nan_mode": "Max", "grow_policy": "Depthwise"}),
    (cat, 3, {}),
    (cat, 3, {"loss_function": "MultiClassOneVsAll"}),
    (cat, 0, {}),
    (cat, 0, {"loss_function": "Poisson", "learning_rate": 0.01}),
]


@pytest.mark.parametrize("frame", [False, True])
@pytest.mark.parametrize("seed", range(len(CASES)), ids=[f"{make.__name__}-{settings}" for make, _, settings in CASES])
def test_wrappers(seed, frame):
    make, classes, settings = CASES[seed]
    X, y = random_table(seed, classes, gaps=seed % 4 < 3)
    X = X[NUMBERS].to_numpy() if not frame else X[NUMBERS] if make is cat else as_categories(X)
    labels = np.array(list("abc"))[y] if classes and frame and make is not xgb else y
    assert_exact(make(classes, **settings).fit(X, labels), X, to=["python"] * frame)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "name"), [(lgbm, "model.txt"), (xgb, "model.json"), (xgb, "model.ubj"), (cat, "model.json")]
)
def test_files_need_no_library_and_equal_the_object(make, name, tmp_path, monkeypatch, run):
    X, y = random_table(0)
    X = X[NUMBERS] if make is cat else as_categories(X)
    fitted = make(2).fit(X, y)
    getattr(fitted, "booster_", fitted).save_model(str(tmp_path / name), **({"format": "json"} if make is cat else {}))
    assert "agrees" in run("import", name, "-o", "ours.json").stdout
    for package in ("lightgbm", "xgboost", "catboost"):
        monkeypatch.setitem(sys.modules, package, None)
        (tmp_path / f"{package}.py").write_text("raise ImportError")  # for the process that compares
    monkeypatch.syspath_prepend(tmp_path)
    assert "is not installed" in run("import", name, "-o", "ours.json").stderr
    assert np.array_equal(tree2code.load("ours.json").predict_raw(X), tree2code.convert(fitted).predict_raw(X))


@pytest.mark.slow
def test_integer_codes_keep_each_librarys_rounding():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(0, 40, 600), rng.integers(0, 5, 600) * 300]).astype(float)
    y = X[:, 0] % 3 + (X[:, 1] == 900)
    odd = np.array([[-0.5, -1, 2.7, 3 - 1e-9, 1e-50, -1e-50, 40, 1e9, np.nan]] * 2).T
    for fitted in (lgbm(0).fit(X, y, categorical_feature=[0, 1]), xgb(0, feature_types=["c", "c"]).fit(X, y)):
        assert_exact(fitted, np.vstack([X, odd]), to=["c", "c-fast", "python", "sql", "rules"])


def test_ordered_and_integer_pandas_categories():
    X, y = random_table(0)
    X = X.assign(job=pd.Categorical(X.job, ["Self", "Sales", "Pilot", "Office", "Mgr"], ordered=True))
    X = X.assign(city=X.city.astype("category"), count=pd.Categorical((X["count"].fillna(9) * 10).astype(int)))
    for make in (lgbm, xgb):
        assert assert_exact(make(2).fit(X, y), X).features[1].categories == (-20, -10, 0, 10, 20, 30, 90)


@pytest.mark.parametrize("make", [lgbm, xgb])
def test_early_stopping(make):
    X, y = random_table(0)
    X, stop = X[NUMBERS].to_numpy(), {"early_stopping_round" + "s" * (make is xgb): 3}
    quiet = {"verbose": False} if make is xgb else {}
    fitted = make(2, n_estimators=60, learning_rate=0.8, **stop).fit(
        X[:200], y[:200], eval_set=[(X[200:], y[200:])], **quiet
    )
    trees = len(assert_exact(fitted, X).trees)
    if make is xgb:
        booster = tree2code.convert(fitted.get_booster())
        assert len(booster.trees) == trees + 3
        assert tree2code.verify(booster, X, source=fitted.get_booster(), to=[]).ok


@pytest.mark.parametrize("estimator", [xgb(2), lgbm(2, zero_as_missing=True)], ids=["xgboost", "lightgbm"])
@pytest.mark.parametrize(
    "numeric",
    ["passthrough", make_pipeline(SimpleImputer(strategy="median"), StandardScaler(with_mean=False))],
)
def test_zeros_that_count_as_missing_in_a_sparse_pipeline(estimator, numeric):
    X, y = random_table(0)
    columns = make_column_transformer(
        (numeric, NUMBERS), (OneHotEncoder(handle_unknown="ignore"), TEXTS), sparse_threshold=1
    )
    assert_exact(make_pipeline(columns, estimator).fit(X, y), X, to=["python"])


def test_categories_that_an_encoder_codes_or_a_pipeline_passes_through():
    X, y = random_table(0)
    coded = make_column_transformer((OrdinalEncoder(), TEXTS), remainder="passthrough")
    assert_exact(make_pipeline(coded, lgbm(2)).fit(X, y, lgbmclassifier__categorical_feature=[0, 1]), X)
    passed = make_column_transformer((StandardScaler(), NUMBERS), remainder="passthrough").set_output(
        transform="pandas"
    )
    assert_exact(make_pipeline(passed, lgbm(2)).fit(as_categories(X), y), as_categories(X))


def test_decimal_text_is_rounded_to_float32_once():
    assert _to_float32([7.038531e-26]).view(np.uint32) == 0x15AE43FD


@pytest.mark.parametrize(
    ("fit", "message"),
    [
        (lambda X, y: lgbm(0, linear_tree=True).fit(X[NUMBERS], y), "linear leaves"),
        (lambda X, y: lgbm(0, objective="cross_entropy_lambda").fit(X[NUMBERS], y), "cross_entropy_lambda"),
        (
            lambda X, y: xgboost.XGBRegressor(booster="gblinear", n_estimators=2).fit(X[NUMBERS], y),
            "linear booster",
        ),
        (lambda X, y: xgb(2, objective="binary:hinge").fit(X[NUMBERS], y), "binary:hinge"),
        (lambda X, y: xgb(2).fit(as_categories(X.replace("Rome", "Köln")), y), "'city'.*corrupt"),
        (lambda X, y: cat(2).fit(X, y, cat_features=TEXTS), "categorical"),
        (lambda X, y: lgbm(2), "not fitted"),
    ],
)
def test_refusals_name_their_cause(fit, message):
    with pytest.raises(Tree2CodeError, match=message):
        tree2code.convert(fit(*random_table(0, gaps=False)))


@pytest.mark.parametrize(("make", "name"), [(lgbm, "m.txt"), (xgb, "m.json"), (xgb, "m.ubj"), (cat, "m.json")])
@pytest.mark.slow
def test_a_mangled_file_is_refused_or_still_scores(make, name, tmp_path):
    X, y = random_table(0)
    fitted = (
        make(2)
        .set_params(**{"iterations" if make is cat else "n_estimators": 2})
        .fit(X[NUMBERS] if make is cat else as_categories(X), y)
    )
    file, rng, refused = tmp_path / name, random.Random(0), 0
    getattr(fitted, "booster_", fitted).save_model(str(file), **({"format": "json"} if make is cat else {}))
    content = json.dumps(json.loads(file.read_bytes())).encode() if make is cat else file.read_bytes()
    for _ in range(250):
        at = rng.randrange(len(content))
        patch = rng.choice([b"", b"-", b"9", b"99999999999", b"\n", b"e99", b"[", b"\xff", b"0"])
        file.write_bytes(content[:at] + (patch + content[at + 1 :] if rng.random() < 0.9 else b""))
        try:
            model = read_model_file(file).model
        except Tree2CodeError:
            refused += 1
        else:
            assert len(model.predict(np.ones((3, len(model.features))))) == 3
    assert 25 < refused < 250

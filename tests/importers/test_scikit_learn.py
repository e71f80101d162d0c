from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from fitted_tables import NUMBERS, TEXTS, as_categories, assert_exact, random_table
from sklearn import ensemble, tree
from sklearn import preprocessing as pre
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline

import tree2code
from tree2code.importers.boundaries import float32_at_most, float32_below

FEW = {"n_estimators": 5, "random_state": 0}
TREE = tree.DecisionTreeClassifier(max_depth=6, random_state=0)


def test_one_float64_threshold_stands_for_a_float32_test():
    rng = np.random.default_rng(0)
    narrow = rng.integers(0, 2**32, 50_000, np.uint32).view(np.float32)
    narrow = np.append(narrow[np.isfinite(narrow)], np.float32([0, 1e-45, 1, 3.4028235e38, -3.4028235e38]))
    wide = np.concatenate([narrow, rng.normal(size=20_000), [1e300, -1e300]])
    with np.errstate(over="ignore"):
        for given, folded, test in [
            (wide, float32_at_most(wide), np.less_equal),
            (narrow, float32_below(narrow), np.less),
        ]:
            assert test(folded.astype(np.float32), given).all()
            assert not test(np.nextafter(folded, np.inf).astype(np.float32), given).any()


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("estimator", "gaps"),
    [
        (tree.DecisionTreeClassifier(class_weight="balanced"), True),
        (tree.DecisionTreeRegressor(criterion="absolute_error", max_depth=5), False),
        (tree.ExtraTreeClassifier(), True),
        (tree.ExtraTreeRegressor(), True),
        (ensemble.RandomForestClassifier(**FEW), True),
        (ensemble.RandomForestRegressor(**FEW), True),
        (ensemble.ExtraTreesClassifier(**FEW), True),
        (ensemble.ExtraTreesRegressor(**FEW, max_depth=6), True),
        (ensemble.BaggingClassifier(**FEW, max_samples=6, bootstrap_features=True), True),
        (ensemble.BaggingRegressor(**FEW, max_features=2), True),
        (ensemble.AdaBoostClassifier(**FEW), False),
        (ensemble.GradientBoostingClassifier(**FEW), False),
        (ensemble.GradientBoostingClassifier(**FEW, init="zero"), False),
        (ensemble.GradientBoostingRegressor(**FEW, loss="huber"), False),
        (ensemble.HistGradientBoostingClassifier(max_iter=5), True),
        (ensemble.HistGradientBoostingRegressor(max_iter=5, loss="poisson"), True),
    ],
    ids=lambda each: type(each).__name__,
)
def test_trees_and_ensembles(estimator, gaps, seed):
    X, y = random_table(seed, (2 + 2 * seed) * is_classifier(estimator), gaps)
    X = X[NUMBERS] if seed else X[NUMBERS].to_numpy()
    assert_exact(clone(estimator).set_params(random_state=seed).fit(X, y), X)


def test_exponential_loss_and_text_labels():
    X, y = random_table(0, gaps=False)
    assert_exact(
        ensemble.GradientBoostingClassifier(**FEW, loss="exponential").fit(X[NUMBERS], np.where(y, "a", "b")),
        X[NUMBERS],
    )


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_histogram_boosting_on_categories(classes):
    X, y = random_table(1, classes)
    kind = ensemble.HistGradientBoostingClassifier if classes else ensemble.HistGradientBoostingRegressor
    fitted = kind(max_iter=4, min_samples_leaf=3, categorical_features=[*TEXTS]).fit(X, y)
    assert assert_exact(fitted, X, to=["python"]).features[4].categories == (
        "Mgr",
        "Office",
        "Pilot",
        "Sales",
        "Self",
    )
    codes = X[NUMBERS].to_numpy() + np.array([0, 2, 0, 0])
    assert_exact(kind(max_iter=4, categorical_features=[1]).fit(codes, y), codes)
    assert_exact(kind(max_iter=4).fit(as_categories(X), y), as_categories(X))


NUMERIC_STEPS = [
    "passthrough",
    pre.StandardScaler(),
    make_pipeline(pre.RobustScaler(), pre.MinMaxScaler(clip=True)),
    make_pipeline(pre.MaxAbsScaler(), SimpleImputer(add_indicator=True)),
    make_pipeline(SimpleImputer(strategy="median", add_indicator=True), pre.StandardScaler()),
    make_pipeline(SimpleImputer(), pre.KBinsDiscretizer(4, encode="ordinal", strategy="uniform")),
    make_pipeline(
        SimpleImputer(),
        pre.StandardScaler(),
        pre.KBinsDiscretizer(4, encode="onehot-dense", strategy="uniform"),
    ),
    pre.OneHotEncoder(sparse_output=False, handle_unknown="infrequent_if_exist", max_categories=4),
]
TEXT_STEPS = [
    pre.OneHotEncoder(),
    pre.OneHotEncoder(drop="first", handle_unknown="ignore"),
    pre.OneHotEncoder(min_frequency=25, handle_unknown="infrequent_if_exist"),
    pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
    make_pipeline(pre.OrdinalEncoder(), SimpleImputer(add_indicator=True), pre.StandardScaler()),
    make_pipeline(SimpleImputer(strategy="constant", fill_value="none"), pre.OneHotEncoder(handle_unknown="ignore")),
    make_pipeline(SimpleImputer(strategy="most_frequent"), pre.OrdinalEncoder()),
    pre.TargetEncoder(),
]


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize("shift", range(2))
@pytest.mark.parametrize("at", range(len(TEXT_STEPS)))
def test_pipelines_fold_away(at, shift):
    X, y = random_table(at, 2 + shift)
    columns = make_column_transformer(
        (NUMERIC_STEPS[at - 3 * shift], NUMBERS), (TEXT_STEPS[at], TEXTS), sparse_threshold=0
    )
    estimator = ensemble.RandomForestClassifier(**FEW, max_depth=5) if shift else TREE
    model = assert_exact(clone(make_pipeline(columns, estimator)).fit(X, y), X, to=["python"])
    assert [feature.name for feature in model.features] == list(X)


def test_sparse_steps_dropped_columns_booleans_and_selection():
    X, y = random_table(0, gaps=False)
    X = X.assign(owner=X.ratio > 0.5, note="free text", grade=X["count"].astype(int) * 10, job=X.job.astype(object))
    X.loc[::9, "job"] = None
    columns = make_column_transformer(
        (pre.OneHotEncoder(handle_unknown="ignore"), ["job", "owner", "grade"]),
        ("passthrough", ["price"]),
        sparse_threshold=1,
    )
    pipeline = make_pipeline(columns, pre.StandardScaler(with_mean=False), SelectKBest(k=12), clone(TREE))
    assert_exact(pipeline.fit(X, y), X, to=["python", "sql"])


def test_an_imputers_own_marks_for_missing():
    X, y = random_table(0, gaps=False)
    text = make_pipeline(SimpleImputer(missing_values="Self", strategy="most_frequent"), pre.OneHotEncoder())
    columns = make_column_transformer((SimpleImputer(missing_values=0, add_indicator=True), ["count"]), (text, ["job"]))
    assert_exact(make_pipeline(columns, clone(TREE)).fit(X, y), X, to=["python"])


def test_rules_speak_of_the_raw_columns():
    X = pd.DataFrame({"Job": ["Sales", "Sales", "Office", "Mgr"] * 2, "Income": [1000.0] * 4 + [3000.0] * 4})
    columns = make_column_transformer((pre.OneHotEncoder(), ["Job"]), (pre.StandardScaler(), ["Income"]))
    fitted = make_pipeline(columns, clone(TREE)).fit(X, (X.Job == "Sales") & (X.Income < 2000))
    rules = tree2code.emit(tree2code.convert(fitted), "rules")
    assert 'Job is "Sales"' in rules
    assert "Income is at most 2000" in rules


@pytest.mark.parametrize(
    "wrapper",
    [
        GridSearchCV(make_pipeline(pre.StandardScaler(), TREE), {"decisiontreeclassifier__max_depth": [2, 4]}, cv=2),
        FixedThresholdClassifier(TREE, threshold=0.2),
        FixedThresholdClassifier(ensemble.RandomForestClassifier(**FEW), threshold=0.4, pos_label=0),
        FixedThresholdClassifier(ensemble.GradientBoostingClassifier(**FEW), threshold=0.45, pos_label=0),
        FixedThresholdClassifier(
            ensemble.GradientBoostingClassifier(**FEW), threshold=0.2, response_method="decision_function"
        ),
        TunedThresholdClassifierCV(TREE, cv=2, scoring="f1"),
        CalibratedClassifierCV(TREE, cv=3),
        CalibratedClassifierCV(make_pipeline(pre.StandardScaler(), TREE), method="isotonic", ensemble=False),
    ],
    ids=lambda each: type(each).__name__,
)
def test_wrappers(wrapper):
    X, y = random_table(3, gaps=False)
    assert_exact(clone(wrapper).fit(X[NUMBERS], y), X[NUMBERS], to=["python"])


def test_calibrating_a_frozen_tree_of_many_classes_keeps_it_one_tree():
    X, y = random_table(3, 3)
    fitted = CalibratedClassifierCV(FrozenEstimator(clone(TREE).fit(X[NUMBERS], y))).fit(X[NUMBERS], y)
    assert assert_exact(fitted, X[NUMBERS]).is_single_tree


class OwnTree(tree.DecisionTreeClassifier):
    pass


@pytest.mark.parametrize(
    ("estimator", "name"),
    [
        (LogisticRegression(), "LogisticRegression"),
        (OwnTree(), "OwnTree"),
        (ensemble.AdaBoostRegressor(**FEW), "weighted median"),
        (ensemble.BaggingClassifier(LogisticRegression(), **FEW), "ensemble of LogisticRegression"),
        (
            ensemble.GradientBoostingClassifier(**FEW, init=LogisticRegression()),
            "starts from LogisticRegression",
        ),
        (make_pipeline(PCA(), TREE), "step PCA"),
        (make_pipeline(pre.FunctionTransformer(np.tanh), TREE), "FunctionTransformer"),
        (CalibratedClassifierCV(ensemble.RandomForestClassifier(**FEW), cv=2), "calibration of an ensemble"),
    ],
)
def test_refusals_name_their_cause(estimator, name):
    X, y = random_table(0, gaps=False)
    with pytest.raises(tree2code.Tree2CodeError, match=name):
        tree2code.convert(clone(estimator).fit(X[["count", "ratio"]], y))


def test_an_unfitted_model_and_several_targets_are_refused():
    with pytest.raises(tree2code.Tree2CodeError, match="not fitted"):
        tree2code.convert(tree.DecisionTreeRegressor())
    with pytest.raises(tree2code.Tree2CodeError, match="several targets"):
        tree2code.convert(tree.DecisionTreeRegressor().fit([[0], [1]], [[0, 1], [1, 0]]))


@pytest.mark.parametrize("trees", [1, 5])
def test_the_source_shows_up_an_importers_fault(trees):
    X, y = random_table(0, 0)
    fitted = ensemble.RandomForestRegressor(trees, max_depth=3, random_state=0).fit(X[NUMBERS], y)
    model = tree2code.convert(fitted)
    first = model.trees[0]
    for fault in [{"threshold": np.nextafter(first.threshold, -1e9)}, {"missing_left": ~first.missing_left}]:
        faulty = replace(model, trees=(replace(first, **fault), *model.trees[1:]))
        report = tree2code.verify(faulty, source=fitted, to=["python"])
        assert [outcome.agrees for outcome in report.outcomes] == [True, False]


def test_rows_that_the_source_rejects_are_counted():
    X, y = random_table(0, gaps=False)
    fitted = ensemble.GradientBoostingClassifier(**FEW).fit(X[NUMBERS], y)
    [outcome] = tree2code.verify(tree2code.convert(fitted), source=fitted, to=[]).outcomes
    assert outcome.agrees
    assert outcome.left_out > 0

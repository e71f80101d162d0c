"""The trainer beside scikit-learn, rpart and arithmetic done on paper."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.datasets import make_classification, make_regression
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

from tree2code import Tree2CodeError, TreeClassifier, TreeRegressor
from tree2code.importers.installed import release

TWELVE = pd.read_csv(Path(__file__).parents[2] / "examples" / "twelve_applications.csv")


@pytest.mark.parametrize(
    ("criterion", "root", "gains"), [("entropy", 0.980, (0.334, 0.021)), ("gini", 0.486, (0.210, 0.014))]
)
def test_twelve_applications(criterion, root, gains):
    for column, gain in zip(["instalments", "income"], gains, strict=True):
        path = TreeClassifier(criterion=criterion).cost_complexity_pruning_path(TWELVE[[column]], TWELVE.outcome)
        assert (path.impurities[-1].round(3), path.ccp_alphas[-1].round(3)) == (root, gain)


def test_twelve_applications_ask_about_instalments_then_income():
    fitted = TreeClassifier(criterion="entropy").fit(TWELVE[["income", "instalments"]], TWELVE.outcome)
    assert fitted.model_.only_tree.feature[:3].tolist() == [1, 0, 0]
    missed = TWELVE[TWELVE.instalments == "missed"]
    assert fitted.cost_complexity_pruning_path(missed[["income"]], missed.outcome).ccp_alphas[-1].round(3) == 0.171


def same_partition(ours, theirs):
    return len(set(zip(ours, theirs, strict=True))) == len(set(ours)) == len(set(theirs))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "settings",
    [
        {"max_depth": 5, "min_samples_leaf": 8},
        {"min_samples_leaf": 0.02},
        {"min_weight_fraction_leaf": 0.03},
        {"min_samples_split": 150, "min_samples_leaf": 5},
        {"min_impurity_decrease": 0.002, "min_samples_leaf": 5},
        {"ccp_alpha": 0.003, "min_samples_leaf": 5},
        {"max_depth": 4, "min_samples_leaf": 8, "monotonic_cst": [1, -1, 0, 0, 1, 0]},
    ],
)
@pytest.mark.parametrize("task", ["gini", "entropy", "squared_error"])
def test_trees_and_pruning_paths_equal_scikit_learns(task, settings, seed):
    """Random weights leave no ties between partitions. They add exactly, so pure nodes look pure to both."""
    rng, constrained = np.random.default_rng(seed), "monotonic_cst" in settings
    if task == "squared_error":
        X, y = make_regression(2500, 6, noise=30, random_state=seed)
        kinds, y = (TreeRegressor, DecisionTreeRegressor), y / y.std()
    else:
        classes = 2 if constrained else 2 + seed
        X, y = make_classification(2500, 6, n_informative=4, n_classes=classes, flip_y=0.3, random_state=seed)
        kinds, settings = (
            (TreeClassifier, DecisionTreeClassifier),
            {**settings, "class_weight": {0: 2} | dict.fromkeys(range(1, classes), 1)},
        )
    X, weights = X.astype(np.float32).astype(float), rng.integers(2**13, 2**15, len(y)) / 2**14
    # Before 1.8 scikit-learn chose other splits on columns with gaps, so it is no oracle for those.
    if seed and not constrained and release(sklearn.__version__) >= (1, 8):
        X[rng.random(X.shape) < 0.1] = np.nan
    ours, theirs = (kind(criterion=task, **settings).fit(X, y, weights) for kind in kinds)
    assert same_partition(ours.apply(X), theirs.apply(X))
    predict = "predict" if task == "squared_error" else "predict_proba"
    assert np.allclose(getattr(ours, predict)(X), getattr(theirs, predict)(X), rtol=0, atol=1e-12)
    assert (ours.get_depth(), ours.get_n_leaves()) == (theirs.get_depth(), theirs.get_n_leaves())
    our_path, their_path = (each.cost_complexity_pruning_path(X, y, weights) for each in (ours, theirs))
    for name in ("ccp_alphas", "impurities"):
        assert np.allclose(our_path[name], their_path[name], rtol=0, atol=1e-11)


def test_importances_equal_scikit_learns():
    X, y = make_regression(2000, 6, noise=30, random_state=0)
    ours, theirs = (kind(max_depth=5).fit(X, y) for kind in (TreeRegressor, DecisionTreeRegressor))
    assert np.allclose(ours.feature_importances_, theirs.feature_importances_, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("case", "target", "kind", "split", "leaf"),
    [
        ("kyphosis", "Kyphosis", TreeClassifier, 20, 7),
        ("car-test-frame", "Mileage", TreeRegressor, 10, 3),
        ("cu-summary", "Price", TreeRegressor, 20, 7),
        ("german-credit", "creditability", TreeClassifier, 20, 7),
    ],
)
def test_every_split_gains_what_rparts_does(shared_data, case, target, kind, split, leaf):
    table = pd.read_csv(shared_data / "reference" / f"{case}-input.csv")
    nodes = pd.read_csv(shared_data / "reference" / f"{case}-unpruned-nodes.csv").dropna(subset="improve")
    reaching = {1: table}
    for node in nodes.sort_values("node").itertuples():
        rows = reaching[node.node]
        if isinstance(node.left_levels, str):
            left = rows[node.variable].isin(node.left_levels.split("|"))
        else:
            left = (rows[node.variable] < node.threshold) == (node.left_if == "<")
        reaching[2 * node.node], reaching[2 * node.node + 1] = rows[left], rows[~left]
        stump = kind(max_depth=1, min_samples_split=split, min_samples_leaf=leaf)
        path = stump.cost_complexity_pruning_path(rows.drop(columns=target), rows[target])
        gain = path.ccp_alphas[-1] * (len(rows) if kind is TreeClassifier else 1 / path.impurities[-1])
        assert gain == pytest.approx(node.improve, rel=1e-6), node.node
    assert len(reaching) > 8


@pytest.mark.parametrize("estimator", [TreeClassifier(), TreeRegressor()])
def test_scikit_learns_estimator_checks(estimator):
    assert len(check_estimator(estimator, on_skip=None)) > 40


def test_no_gain_means_no_split():
    X = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 5)
    assert TreeClassifier().fit(X, X[:, 0] ^ X[:, 1]).get_n_leaves() == 1
    assert TreeRegressor().fit(X, (X[:, 0] ^ X[:, 1]) * 0.1 + 0.7).get_n_leaves() == 1


@pytest.mark.parametrize("targets", [(0, 1e-8), (1e9, 1e9 + 1)])
def test_small_differences_are_learned(targets):
    X = np.array([[2.0**24], [2.0**24 + 1]])
    assert TreeRegressor().fit(X, targets).predict(X).tolist() == list(targets)


def test_missing_values_take_a_learned_side():
    fitted = TreeClassifier().fit(np.array([[1, 2, np.nan, np.nan, 8, 9]]).T, [0, 0, 0, 0, 1, 1])
    assert fitted.predict([[np.nan], [8]]).tolist() == [0, 1]
    absent = TreeClassifier().fit(np.array([[1, 2, 3, np.nan, np.nan]]).T, [0, 0, 0, 1, 1])
    assert absent.predict([[np.nan], [1e300], [-1e300]]).tolist() == [1, 0, 0]


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize("levels", [100, 2000])
def test_many_rare_levels_do_not_win_by_memory(levels, criterion):
    rng = np.random.default_rng(levels)
    X = pd.DataFrame({"branch": rng.integers(levels, size=2000).astype(str), "ratio": rng.random(2000)})
    y = rng.random(2000) < 0.2 + 0.15 * (X.ratio > 0.5)
    assert TreeClassifier(criterion=criterion, max_depth=1).fit(X, y).model_.used_features == (1,)


@pytest.mark.parametrize("classes", [2, 3])
def test_many_levels_that_matter_do_win(classes):
    rng = np.random.default_rng(0)
    branch = rng.integers(40, size=2000)
    X = pd.DataFrame({"ratio": rng.random(2000), "branch": branch.astype(str)})
    assert TreeClassifier(max_depth=classes - 1).fit(X, branch % classes).score(X, branch % classes) == 1


def test_cross_validation_keeps_a_rare_class_and_drops_noise():
    rng = np.random.default_rng(0)
    X = rng.random((8000, 5))
    rare = rng.random(8000) < np.where(X[:, 0] > 0.8, 0.05, 0.004)
    fitted = TreeClassifier(ccp_alpha="cv", min_samples_leaf=20).fit(X, rare)
    assert 2 <= fitted.get_n_leaves() <= 4
    assert fitted.model_.only_tree.feature[0] == 0
    assert TreeClassifier(ccp_alpha="cv").fit(X, rng.random(8000) < 0.3).get_n_leaves() == 1


def test_balanced_weights_leave_the_counts_alone():
    X, y = make_classification(500, weights=[0.8], random_state=0)
    tree = TreeClassifier(max_depth=2, class_weight="balanced").fit(X, y).model_.only_tree
    assert tree.value[0] == pytest.approx([0.5, 0.5])
    assert tree.counts.totals[0].tolist() == np.bincount(y).tolist()


def test_constraints_that_mean_nothing_are_refused():
    with pytest.raises(Tree2CodeError, match="'income' holds categories"):
        TreeClassifier(monotonic_cst={"income": 1}).fit(TWELVE[["income"]], TWELVE.outcome)

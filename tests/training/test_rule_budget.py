"""A budget of rules: best-first CART against scikit-learn, the figures by size, and what the commands make of it."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import tree2code
from tree2code import Tree2CodeError, TreeClassifier, TreeRegressor
from tree2code.analysis.sampling import assign_folds


def table(seed, n_rows=600):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4)).astype(np.float32).astype(float)
    return X, X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=n_rows), rng.uniform(0.5, 2, n_rows)


@pytest.mark.parametrize("budget", [2, 3, 7, 12, 25])
@pytest.mark.parametrize("kind", ["gini", "entropy", "squared_error"])
def test_max_leaf_nodes_gives_scikit_learns_tree(kind, budget):
    X, y, weights = table(budget)
    pair = (TreeRegressor, DecisionTreeRegressor)
    if kind != "squared_error":
        pair = (TreeClassifier, DecisionTreeClassifier)
        y = np.digitize(y, [-1, 1])
    settings = {"criterion": kind, "max_leaf_nodes": budget, "min_samples_leaf": 8, "max_depth": 7}
    ours, theirs = (estimator(**settings).fit(X, y, weights) for estimator in pair)
    assert ours.get_n_leaves() == theirs.get_n_leaves() == budget
    assert len(set(zip(ours.apply(X), theirs.apply(X), strict=True))) == budget


def test_a_budget_can_be_spent_on_one_deep_branch():
    X = np.arange(60.0)[:, None]
    y = 10.0 ** np.arange(60)
    ours, theirs = (estimator(max_leaf_nodes=30).fit(X, y) for estimator in (TreeRegressor, DecisionTreeRegressor))
    assert ours.get_depth() == theirs.get_depth() == 29


def test_the_figures_by_size_are_those_of_a_cross_validation():
    X, amount, weights = table(0)
    y = (amount > 0.5).astype(int)
    frame = pd.DataFrame(X, columns=list("abcd")).assign(y=y, weight=weights)
    options = {"holdout": 0, "weight": "weight", "class_weight": {0: 1, 1: 3}, "min_samples_leaf": 10}
    curve = tree2code.train(frame, "y", max_rules=5, search="cart", **options).provenance.size_curve
    assert [size.rules for size in curve.sizes] == [2, 4, 5, 6, 8]

    folds = assign_folds(y, 5, seed=0)
    for size in curve.sizes:
        figures = []
        for fold in range(5):
            test = folds == fold
            tree = TreeClassifier(
                criterion="entropy", max_leaf_nodes=size.rules, min_samples_leaf=10, class_weight={0: 1, 1: 3}
            )
            risk = tree.fit(X[~test], y[~test], weights[~test]).predict_proba(X[test])[:, 1]
            figures.append(
                [measure(y[test], risk, sample_weight=weights[test]) for measure in (roc_auc_score, brier_score_loss)]
            )
        assert [size.figures.auc, size.figures.brier] == pytest.approx(np.mean(figures, axis=0))


def test_train_and_the_sheet_show_the_figures_by_size_and_the_method(run, loans, tmp_path):
    printed = run("train", loans, "--target", "defaulted", "--max-rules", 5, "-o", "model.json").output
    model = tree2code.load(tmp_path / "model.json")
    sheet = " ".join(tree2code.emit(model, "rules").split())
    assert ": 5 rules," in printed
    assert "Rules 2 4 5 (chosen) 6 8" in " ".join(printed.split())
    assert "found by a guided search" in sheet
    assert tree2code.verify(model, to="rules").ok
    assert model.only_tree.counts.rows.min() >= 30
    for size in model.provenance.size_curve.sizes:
        assert f"{size.figures.auc:.4g}" in printed
        assert f"{size.figures.auc:.4g} {size.figures.brier:.4g}" in sheet
    assert json.loads(run("show", "model.json", "--json").stdout)["settings"]["max_leaf_nodes"] == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--max-rules", 1], "--max-rules takes a whole number from 2 up"),
        (["--search", "guided"], "needs a budget of rules"),
        (["--max-rules", 300, "--search", "guided"], "up to 256 rules. For more, pass --search cart"),
        (["--max-rules", 8, "--ccp-alpha", 0.01], "--ccp-alpha is for CART"),
        (["--max-rules", 8, "--min-impurity-decrease", 0.01], "--min-impurity-decrease is for CART"),
        (["--special", "-9,none"], "--special takes a number, or a list of numbers"),
    ],
)
def test_options_that_do_not_fit_are_refused_by_name(run, loans, tmp_path, options, message):
    assert message in run("train", loans, "--target", "defaulted", *options, "-o", "model.json", status=2).output
    assert not (tmp_path / "model.json").exists()


@pytest.mark.parametrize("parameters", [{"max_leaf_nodes": 1}, {"search": "best"}, {"special_codes": [np.nan]}])
def test_the_estimators_refuse_a_wrong_parameter(parameters):
    with pytest.raises(Tree2CodeError, match=f"The '{next(iter(parameters))}' parameter"):
        TreeRegressor(**parameters).fit(*table(0))


def test_special_marks_only_the_inputs_that_hold_a_code(caplog):
    X, y, _ = table(0)
    frame = pd.DataFrame(np.abs(X[:, :2]), columns=["a", "b"]).assign(y=y)
    frame.loc[:50, "a"] = -9
    tree2code.train(frame, "y", max_depth=1)
    assert "'a' holds numbers that look like codes" in caplog.text

    caplog.clear()
    model = tree2code.train(frame, "y", max_depth=1, special=[-9, -8])
    assert [feature.special_codes for feature in model.features] == [(-9,), ()]
    assert "No numeric input holds the special code -8." in caplog.text
    assert "look like codes" not in caplog.text

"""What the commands' defaults make of real tables."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from tree2code.analysis.sample import EncodedTable, Sample
from tree2code.analysis.sampling import draw_holdout
from tree2code.derivation.evaluating import evaluate
from tree2code.tables import Source, dataset_from_memory, read_dataset
from tree2code.training.holdout import DEFAULT_HOLDOUT
from tree2code.training.identifiers import find_identifiers
from tree2code.training.leaks import find_leaks
from tree2code.training.plan import Plan, train


@pytest.mark.slow
def holdout_auc(model, data):
    return evaluate(model, Sample.of_table(model, EncodedTable(data.encoded, data.target.astype(float)))).holdout.auc


@pytest.mark.slow
def test_hmeq_is_as_good_as_a_grid_search_with_no_more_rules(shared_data):
    file = shared_data / "credit" / "hmeq.csv"
    data, X = read_dataset(Source(str(file)), "BAD"), pd.get_dummies(pd.read_csv(file)).astype(float)
    y = X.pop("BAD")
    grid = {"max_depth": [5, 8], "min_samples_leaf": [20, 50], "ccp_alpha": [0, 0.0005]}
    ours, theirs = [], []
    for seed in range(5):
        model, held = (
            train(data, Plan(seed=seed)),
            draw_holdout(data.target, DEFAULT_HOLDOUT, seed, by_class=True),
        )
        auc = roc_auc_score(y[held], model.predict_proba(data.encoded[held])[:, 1])
        assert holdout_auc(model, data) == pytest.approx(auc)
        ours.append((auc, len(model.only_tree.leaves)))
        search = GridSearchCV(DecisionTreeClassifier(random_state=0), grid, scoring="roc_auc").fit(X[~held], y[~held])
        theirs.append((search.score(X[held], y[held]), search.best_estimator_.get_n_leaves()))
    (auc, rules), (their_auc, their_rules) = np.mean(ours, axis=0), np.mean(theirs, axis=0)
    assert auc >= their_auc - 0.01
    assert rules <= min(22, their_rules)


def test_a_rare_class_keeps_its_tree(shared_data):
    data = read_dataset(Source(str(shared_data / "credit" / "lending-club.csv")), "Class")
    model = train(data, Plan())
    assert model.classes[model.positive] == "bad"
    assert holdout_auc(model, data) > 0.68


@pytest.mark.parametrize(
    ("file", "target", "expected_identifiers", "expected_leaks"),
    [
        ("general/titanic.csv", "Survived", {"PassengerId", "Name", "Ticket", "Cabin"}, set()),
        ("credit/taiwan-default.csv", "default payment next month", {"ID"}, set()),
        ("general/ames-train.csv", "SalePrice", {"Id"}, set()),
        ("credit/german-credit.csv", "creditability", set(), set()),
        ("general/penguins.csv", "species", set(), set()),
        ("credit/lgd.csv", "lgd_time", set(), {"Recovery_rate", "y_logistic", "lnrr", "Y_probit"}),
    ],
)
def test_screening_real_tables(shared_data, file, target, expected_identifiers, expected_leaks):
    data = read_dataset(Source(str(shared_data / file)), target)
    assert (set(find_identifiers(data)), set(find_leaks(data))) == (expected_identifiers, expected_leaks)


def test_measurements_are_not_identifiers():
    rng = np.random.default_rng(0)
    X = {
        "row": np.arange(500),
        "shuffled": rng.permutation(600)[:500] + 7000,
        "account": rng.integers(10**9, 10**10, 500),
        "customerNo": rng.integers(0, 10**5, 500),
        "salary": rng.lognormal(11, 0.5, 500).round(),
        "turnover": rng.lognormal(18, 1, 500).round(),
        "ratio": rng.random(500),
    }
    data = dataset_from_memory(X, rng.random(500) < 0.5, classify=True)
    assert list(find_identifiers(data)) == ["row", "shuffled", "account", "customerNo"]
    assert [feature.name for feature in train(data, Plan(keep=("ROW",))).features] == [
        "row",
        "salary",
        "turnover",
        "ratio",
    ]


def test_the_holdout_is_stratified_and_spares_a_lone_row():
    target = np.repeat([0, 1, 2], [900, 100, 1])
    for seed in range(5):
        assert np.bincount(target[draw_holdout(target, 0.5, seed, by_class=True)], minlength=3).tolist() == [
            450,
            50,
            0,
        ]

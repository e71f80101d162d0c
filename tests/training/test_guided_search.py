"""The guided search, against counts by pandas, brute force, planted trees and CART."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import RepeatedStratifiedKFold

import tree2code
from tree2code import TreeClassifier, TreeRegressor
from tree2code.analysis.counting import count_rows
from tree2code.analysis.sampling import draw_holdout
from tree2code.tables import Source, dataset_from_memory, read_dataset
from tree2code.training.cart.settings import GrowthSettings
from tree2code.training.guided.bins import BinnedTable
from tree2code.training.guided.cuts import Cuts, Lineups, histograms
from tree2code.training.special_codes import with_special_codes

CODES = [-9, -8, 999]
JOB_RISKS = {"a": -1, "b": 0, "c": 1, "d": 0, "e": 0.5}
KINDS = ["two classes", "many classes", "regression"]


def applicants(seed, n_rows=500):
    """A table with gaps, categories and special codes, and each row's true log-odds."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "score": rng.normal(650, 60, n_rows).round(),
            "debt": rng.uniform(0, 60, n_rows),
            "arrears": rng.poisson(0.7, n_rows).astype(float),
            "job": rng.choice(list("abcde"), n_rows),
        }
    )
    risk = (650 - X.score) / 50 + (X.debt > 40) + np.sin(2 * X.arrears) + X.job.map(JOB_RISKS)
    for code, code_risk in zip(CODES, (-2.5, 2.5, 2.0), strict=True):
        has_code = rng.random(n_rows) < 0.08
        X.loc[has_code, "score"] = code
        risk[has_code] = code_risk
    for column in ("score", "debt", "job"):
        X.loc[rng.random(n_rows) < 0.07, column] = None
    return X, risk.to_numpy() - 1, rng


def outcomes(kind, risk, rng):
    noisy = risk + rng.logistic(size=len(risk))
    if kind == "regression":
        return 1e6 + 1000 * noisy
    return np.digitize(noisy, [0] if kind == "two classes" else [-3, -2, -1, 0, 1])


def guided(kind="two classes", **settings):
    estimator = TreeRegressor if kind == "regression" else TreeClassifier
    return estimator(**{"search": "guided", "max_leaf_nodes": 8, "special_codes": CODES, **settings})


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_leaves_hold_the_real_rates_of_their_rows_and_keep_the_limits(kind, weighted):
    X, risk, rng = applicants(1)
    y = outcomes(kind, risk, rng)
    weights = rng.choice([0, 0.5, 3, 7], len(y)) if weighted else np.ones(len(y))
    limits = {"min_samples_leaf": 17, "min_weight_fraction_leaf": 0.05, "max_depth": 4}
    fitted = guided(kind, **limits).fit(X, y, weights if weighted else None)

    assert fitted.get_n_leaves() == 8
    assert fitted.get_depth() <= 4
    X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    leaves = fitted.apply(X)
    truth = y[:, None] if kind == "regression" else pd.get_dummies(y).to_numpy(float)
    predicted = fitted.model_.predict_raw(X)
    for leaf in np.unique(leaves):
        rows = leaves == leaf
        assert predicted[rows][0] == pytest.approx(np.average(truth[rows], 0, weights[rows]), rel=1e-12)
        assert rows.sum() >= 17
        assert weights[rows].sum() >= 0.05 * weights.sum()
    stored, counted = fitted.model_.only_tree.counts, count_rows(fitted.model_, fitted.model_.encode(X), y)
    assert stored.rows.tolist() == counted.rows.tolist()
    assert stored.missing.tolist() == counted.missing.tolist()


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 8))])
@pytest.mark.slow
def test_real_rates_keep_every_direction(seed):
    X, risk, rng = applicants(seed)
    kind = "regression" if seed % 2 else "two classes"
    y = outcomes(kind, risk, rng)
    directions = {"score": -1, "debt": 1, "arrears": 1}
    weights = rng.choice([1, 3], len(y)) if seed % 3 == 0 else np.ones(len(y))
    fitted = guided(kind, max_leaf_nodes=14, min_samples_leaf=5, monotonic_cst=directions).fit(X, y, weights)
    model = fitted.model_
    tree = model.only_tree
    assert fitted.get_n_leaves() == 14

    predicted = pd.Series(model.predict_raw(X)[:, -1])
    leaves = fitted.apply(X)
    real = pd.Series(y * weights).groupby(leaves).transform("sum") / pd.Series(weights).groupby(leaves).transform("sum")
    assert predicted.to_numpy() == pytest.approx(real.to_numpy(), rel=1e-12)

    # One value from every cell of the grid that the thresholds draw
    amounts = [np.append(np.unique(tree.threshold[tree.feature == index]).clip(max=1e8), 1e9) for index in range(3)]
    axes = [[*amounts[0], *CODES, np.nan], [*amounts[1], np.nan], [*amounts[2], np.nan], [*"abcdez", None]]
    grid = pd.DataFrame(itertools.product(*axes), columns=X.columns)
    outputs = model.predict_raw(grid)[:, -1].reshape([len(axis) for axis in axes])
    for index, direction in enumerate(directions.values()):
        along_amounts = outputs.take(range(len(amounts[index])), axis=index)
        assert (direction * np.diff(along_amounts, axis=index) >= 0).all()


def test_each_code_goes_with_its_like_whatever_its_number():
    X, risk, rng = applicants(2, 3000)
    y = outcomes("two classes", risk, rng)
    predicted = guided(max_leaf_nodes=4).fit(X, y).predict_proba(X)[:, 1]
    assert predicted[X.score == -9].mean() < 0.25
    assert predicted[X.score == -8].mean() > 0.55
    assert predicted[X.score == 999].mean() > 0.55

    renumbered = X.replace({"score": {-9: 999, -8: -9, 999: -8}})
    assert guided(max_leaf_nodes=4).fit(renumbered, y).predict_proba(renumbered)[:, 1].tolist() == predicted.tolist()


@pytest.mark.parametrize("seed", range(8))
def test_the_best_cut_is_the_best_of_all_thresholds_and_sets(seed):
    X, risk, rng = applicants(seed, 60)
    X = X.assign(score=X.score.where(X.score.isin(CODES), X.score // 40))[["score", "job"]]
    data = with_special_codes(dataset_from_memory(X, risk, classify=False), CODES)
    table = BinnedTable(data, data, GrowthSettings("squared_error"))
    weights = rng.uniform(0.5, 2, len(risk))
    lineups = Lineups.of(table, np.arange(2))
    cuts = Cuts(histograms(table.bins, table.n_bins, np.array([weights, weights * risk])), 1, lineups)

    def gain(is_left):
        def fit(rows):
            return (weights[rows] @ risk[rows]) ** 2 / weights[rows].sum() if rows.any() else 0

        return fit(is_left) + fit(~is_left) - fit(is_left | True)

    def subsets(values):
        return [list(itertools.compress(values, flags)) for flags in itertools.product([0, 1], repeat=len(values))]

    score, job = X.score.fillna(-1), X.job.fillna("missing")
    extras = [*CODES, -1]
    is_amount = ~score.isin(extras)
    best_of_column = [
        max(
            gain((is_amount & (score <= threshold) | score.isin(chosen)).to_numpy())
            for threshold in score[is_amount].unique()
            for chosen in subsets(extras)
        ),
        max(gain(job.isin(chosen).to_numpy()) for chosen in subsets(job.unique())),
    ]
    for column, best in enumerate(best_of_column):
        gains = np.where((lineups.column == column)[:, None], cuts.gains()[0], 0)
        lineup, cut = np.unravel_index(gains.argmax(), gains.shape)
        assert gains.max() == pytest.approx(best)
        assert gain(cuts.bins_on_left(0, lineup, cut)[table.bins[:, column]]) == pytest.approx(best)


def test_looking_ahead_finds_a_split_that_only_pays_later():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (2000, 3)).astype(float)
    y = rng.random(2000) < 0.15 + 0.5 * (X[:, 0] != X[:, 1]) + 0.2 * X[:, 2]
    by_cart = TreeClassifier(max_leaf_nodes=4).fit(X, y)
    assert 2 in by_cart.model_.used_features
    assert guided(max_leaf_nodes=4, special_codes=None).fit(X, y).model_.used_features == (0, 1)


def test_thresholds_are_round_unless_the_outcome_jumps():
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 100, (3000, 2))
    is_knocked_out = X[:, 0] > 73.377
    y = is_knocked_out | (rng.random(3000) < X[:, 1] / 200)
    fitted = guided(max_leaf_nodes=5, min_samples_leaf=30, special_codes=None).fit(X, y)
    tree = fitted.model_.only_tree
    assert ((fitted.predict_proba(X)[:, 1] == 1) == is_knocked_out).all()
    gentle = tree.threshold[tree.feature == 1]
    assert len(gentle) and (gentle == gentle.round(1)).all()


def test_a_rule_with_one_outcome_is_not_split():
    X = np.random.default_rng(0).uniform(size=(400, 3))
    assert guided(special_codes=None).fit(X, X[:, 0] > 0.6).get_n_leaves() == 2


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("n_rows", [1, 2, 3, 7, 40])
def test_tiny_and_odd_tables_give_a_tree(kind, n_rows):
    X, risk, rng = applicants(3, n_rows)
    X = X.assign(empty=np.nan, constant=1.0, huge=rng.choice([-np.inf, 0, 1e300, np.inf], n_rows))
    for y in (outcomes(kind, risk, rng), np.ones(n_rows, int)):
        fitted = guided(kind, max_leaf_nodes=3).fit(X, y)
        assert fitted.get_n_leaves() <= min(3, n_rows)
        assert fitted.model_.only_tree.counts.rows.min() >= 1


def test_the_holdout_shapes_neither_the_tree_nor_the_figures_by_size():
    X, risk, rng = applicants(4)
    table = X.assign(bad=outcomes("two classes", risk, rng), noise=rng.random(len(X)))  # so that no row repeats
    is_held_out = draw_holdout(table.bad.to_numpy(), 0.25, 0, by_class=True)
    other = table.copy()
    for column in ("score", "debt"):
        other.loc[is_held_out, column] = 2000 * table.bad[is_held_out] + rng.random(is_held_out.sum())

    first, second = (tree2code.train(rows, "bad", max_rules=4, special=CODES) for rows in (table, other))
    assert first.provenance.settings.search == "guided"
    assert first.part_hashes["trees"] == second.part_hashes["trees"]
    assert first.provenance.size_curve == second.provenance.size_curve
    assert first.evaluation.holdout != second.evaluation.holdout


def test_the_same_seed_gives_the_same_tree_at_any_scale_of_weights():
    X, risk, rng = applicants(5)
    y = outcomes("two classes", risk, rng)
    weights = rng.choice([1.0, 2.0], len(y))
    first, second = guided().fit(X, y, weights), guided(n_jobs=2).fit(X, y, weights * 1024)
    assert first.model_.part_hashes["trees"] == second.model_.part_hashes["trees"]


def unseen_aucs(make_table, n_rows, **settings):
    """The AUC of the guided tree and of CART's, on a new table from the same source."""
    rng = np.random.default_rng(0)
    (X, y), (new_X, new_y) = make_table(rng, n_rows), make_table(rng, 3 * n_rows)
    settings |= {"criterion": "entropy", "max_leaf_nodes": 16, "min_samples_leaf": 30}
    trees = [TreeClassifier(search=search, **settings).fit(X, y) for search in ("guided", "cart")]
    return [roc_auc_score(new_y, tree.predict_proba(new_X)[:, 1]) for tree in trees]


@pytest.mark.slow
def test_a_rare_class_in_a_large_table_is_learned():
    def payments(rng, n_rows):
        X = rng.normal(size=(n_rows, 12))
        risk = -8.5 + X[:, 0] + 2.5 * ((X[:, 1] > 1.5) & (X[:, 2] > 0)) + 3 * (X[:, 3] > 2.8)
        return X, risk + rng.logistic(size=n_rows) > 0

    ours, carts = unseen_aucs(payments, 300_000)
    assert ours > carts


@pytest.mark.slow
@pytest.mark.parametrize("effect", [0, 1])
def test_a_thousand_categories_are_used_if_they_matter_and_do_no_harm_if_not(effect):
    def postcodes(rng, n_rows):
        X = rng.normal(size=(n_rows, 4))
        X[:, 0] = rng.integers(1000, size=n_rows)
        return X, effect * 1.4 * np.sin(X[:, 0] ** 2) + 0.6 * X[:, 1] - 1 + rng.logistic(size=n_rows) > 0

    ours, carts = unseen_aucs(postcodes, 30_000, categorical_features=[0])
    assert ours > carts - 0.005


@pytest.mark.slow
@pytest.mark.parametrize(("file", "target"), [("credit-data.csv", "Status"), ("hmeq.csv", "BAD")])
def test_sixteen_rules_beat_carts_on_real_loans(shared_data, file, target):
    data = read_dataset(Source(str(shared_data / "credit" / file)), target)
    categorical = [index for index, feature in enumerate(data.features) if feature.is_categorical]
    settings = {"max_leaf_nodes": 16, "min_samples_leaf": 20, "categorical_features": categorical}
    gains = []
    for training, test in RepeatedStratifiedKFold(n_splits=3, n_repeats=3, random_state=0).split(
        data.encoded, data.target
    ):
        trees = [TreeClassifier(criterion="entropy", search=search, **settings) for search in ("guided", "cart")]
        scores = [
            tree.fit(data.encoded[training], data.target[training]).predict_proba(data.encoded[test]) for tree in trees
        ]
        ours, carts = (roc_auc_score(data.target[test], score[:, 1]) for score in scores)
        gains.append(ours - carts)
    assert np.mean(gains) > 0.003

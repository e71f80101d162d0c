"""Exact TreeSHAP values and the contributions that are looked up by leaf: against LightGBM and brute force."""

from dataclasses import replace
from itertools import permutations

import lightgbm
import numpy as np
import pandas as pd
import pytest
from random_models import FEATURES, random_model, random_rows
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier

import tree2code
from tree2code.analysis.node_means import exact_contributions
from tree2code.analysis.sample import EncodedTable, Sample
from tree2code.analysis.tree_shap import tree_shap
from tree2code.derivation import derive
from tree2code.ir import LEAF
from tree2code.ir.contributions import covers_of
from tree2code.ir.regions import anything, meets


def applicants(seed, rows):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 6)).round(2), columns=list("abcdef"))
    log_odds = -1.5 + 1.2 * X.a + X.b * (X.c > 0) - 0.6 * X.d
    X = X.mask(rng.random(X.shape) < 0.05)
    return X, (rng.random(rows) < 1 / (1 + np.exp(-log_odds))).to_numpy() * 1


def as_sample(encoded):
    return Sample(encoded, None, np.zeros(len(encoded), bool))


def by_input(model, X):
    columns = model.contributions(X)
    return np.column_stack([columns.get(f"contribution_{name}", np.zeros(len(X))) for name in X.columns])


def expected_value(model, tree, covers, row, known, node=0):
    """The tree's mean when only some inputs are known."""
    index = tree.feature[node]
    if index == LEAF:
        return tree.value[node, 0]
    children = [tree.left[node], tree.right[node]]
    shares = covers[children] / covers[node]
    if index in known:
        feature = model.features[index]
        goes_left = meets(anything(feature).split(tree, node)[0], feature, feature.prepare(row[[index]]))[0]
        shares = [1, 0] if goes_left else [0, 1]
    return sum(
        share * expected_value(model, tree, covers, row, known, child)
        for share, child in zip(shares, children, strict=True)
        if share
    )


@pytest.mark.parametrize("seed", range(6))
def test_the_values_are_the_mean_gains_over_all_orders_of_the_inputs(seed):
    model = random_model(seed, "regression", splits=14, features=(FEATURES[0], FEATURES[1], FEATURES[5], FEATURES[9]))
    tree = model.only_tree
    covers = covers_of(tree, np.random.default_rng(seed).integers(0, 30, len(tree)))
    rows = random_rows(seed, model, 4)
    expected = np.zeros(rows.shape)
    for position, row in enumerate(rows):
        for order in permutations(range(4)):
            means = [expected_value(model, tree, covers, row, order[:count]) for count in range(5)]
            expected[position, list(order)] += np.diff(means) / 24
    np.testing.assert_allclose(tree_shap(model, 0, tree.value[:, 0], covers, rows), expected, atol=1e-9)


@pytest.fixture(scope="module")
def boosted():
    X, y = applicants(0, 1500)
    fitted = lightgbm.LGBMClassifier(n_estimators=20, num_leaves=15, verbose=-1).fit(X, y)
    return fitted, tree2code.convert(fitted, X.assign(bad=y), target="bad", policy={"decision": {"cutoff": 0.4}}), X


def test_the_exact_values_are_lightgbms(boosted):
    fitted, model, X = boosted
    new, _ = applicants(1, 200)
    exact = exact_contributions(model, as_sample(model.encode(X)), model.encode(new))
    np.testing.assert_allclose(exact, fitted.predict(new, pred_contrib=True)[:, :-1], atol=1e-10)


def test_the_recorded_agreement_is_what_new_rows_show(boosted):
    fitted, model, _ = boosted
    new, _ = applicants(1, 4000)
    declined = new[fitted.predict_proba(new)[:, 1] > 0.4]
    same_first = by_input(model, declined).argmax(axis=1) == fitted.predict(declined, pred_contrib=True)[:, :-1].argmax(
        1
    )
    assert 0.9 < same_first.mean() < 1
    assert model.evaluation.reason_agreement.same_first == pytest.approx(same_first.mean(), abs=0.04)


@pytest.mark.parametrize("trees", [1, 5])
@pytest.mark.parametrize("shape", ["regression", "poisson", "shares", "logistic"])
@pytest.mark.parametrize("splits", [0, 9, 90])
def test_contributions_sum_to_the_raw_score_in_every_leaf(shape, trees, splits):
    model = random_model(splits, shape, trees, splits)
    weights = np.random.default_rng(0).random(40) if splits == 9 else None
    model = derive(model, EncodedTable(random_rows(0, model, 40), None, weights))  # too few rows to reach every leaf
    rows = random_rows(1, model, 500)
    total = sum(model.contributions(rows).values())
    np.testing.assert_allclose(total, model.raw_scores(rows)[:, model.deciding_score], rtol=0, atol=1e-12)


def test_a_deep_forests_first_reason_is_nearly_always_the_exact_one():
    X, y = applicants(0, 3000)
    model = tree2code.convert(RandomForestClassifier(12, random_state=0).fit(X, y), X.assign(bad=y), target="bad")
    assert model.n_leaves > 12 * 300
    declined = X[y == 1][:300]
    exact = exact_contributions(model, as_sample(model.encode(X)), model.encode(declined))
    assert np.mean(by_input(model, declined).argmax(axis=1) == exact.argmax(axis=1)) > 0.85


def test_a_single_trees_contributions_are_the_factors_of_its_reasons(loan_model, loans):
    model = tree2code.load(loan_model)
    frame = pd.read_csv(loans)
    columns, leaves = model.contributions(frame), model.walker.leaves(model.encode(frame))
    stated = [(row, factor) for row in range(200) for factor in model.grounds.factors[leaves[row]]]
    assert len(stated) > 50
    for row, factor in stated:
        assert columns[f"contribution_{factor.inputs[0]}"][row] == pytest.approx(factor.points, abs=1e-11)


def test_contributions_that_cannot_be_given_are_refused_with_the_cause(boosted):
    fitted, model, X = boosted
    with pytest.raises(tree2code.Tree2CodeError, match="measured on rows"):
        tree2code.predict(tree2code.convert(fitted), X, outputs="contributions")
    many_classes = random_model(0, "softmax", 3)
    with pytest.raises(tree2code.Tree2CodeError, match="two classes"):
        many_classes.contributions(random_rows(0, many_classes))
    renamed = replace(model, features=(replace(model.features[0], name="base"), *model.features[1:]), seal=None)
    with pytest.raises(tree2code.Tree2CodeError, match="'base'"):
        renamed.contributions(X.to_numpy())


@pytest.mark.parametrize("first_leaves", [(0.37, 0.37), (0.37, 0.9)], ids=["equal leaves", "a leaf with no rows"])
def test_stumps_contribute_their_value_less_its_mean_even_if_one_changes_nothing(first_leaves):
    X, y = applicants(0, 500)
    X = X.fillna(0.0)
    fitted = GradientBoostingClassifier(n_estimators=8, max_depth=1, learning_rate=1).fit(X, y)
    first = fitted.estimators_[0, 0].tree_
    first.value[1:, 0, 0] = first_leaves
    if first_leaves[0] != first_leaves[1]:
        first.threshold[0] = 100
    model = tree2code.convert(fitted, X.assign(bad=y), target="bad")
    for column, name in enumerate(X):
        varied = pd.DataFrame(0.0, X.index, X.columns).assign(**{name: X[name]})
        scores = fitted.decision_function(varied)
        assert by_input(model, X)[:, column] == pytest.approx(scores - scores.mean(), abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "target", "bad"),
    [
        ("hmeq.csv", "BAD", 1),
        ("german-credit.csv", "creditability", "bad"),
        ("credit-data.csv", "Status", "bad"),
        ("give-me-some-credit-sample.csv", "SeriousDlqin2yrs", 1),
        ("lending-club.csv", "Class", "bad"),
        ("taiwan-default.csv", "default payment next month", 1),
    ],
)
def test_the_first_reason_is_lightgbms_for_four_in_five_declines(shared_data, file, target, bad):
    X = pd.read_csv(shared_data / "credit" / file, skiprows=int("taiwan" in file)).drop(columns="ID", errors="ignore")
    y = (X.pop(target) == bad) * 1
    X = X.astype({name: "category" for name in X if X[name].dtype.kind not in "if"})
    fitted = lightgbm.LGBMClassifier(verbose=-1).fit(X, y)
    risks = fitted.predict_proba(X)[:, 1]
    cutoff = float(np.quantile(risks, 0.8))
    model = tree2code.convert(fitted, X.assign(bad=y), target="bad", policy={"decision": {"cutoff": cutoff}})
    declined = X[risks > cutoff][:1500]
    exact = fitted.predict(declined, pred_contrib=True)[:, :-1]
    assert np.mean(by_input(model, declined).argmax(axis=1) == exact.argmax(axis=1)) >= 0.8
    assert model.evaluation.reason_agreement.same_first >= 0.8

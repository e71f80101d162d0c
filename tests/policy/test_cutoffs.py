"""Calibration and tuning: against scikit-learn and brute force, out of fold, and under row weights."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.tree import DecisionTreeClassifier

import tree2code
from tree2code.analysis.metrics import cutoff_table
from tree2code.analysis.sample import Sample
from tree2code.analysis.sampling import assign_folds
from tree2code.derivation.evaluating import evaluate
from tree2code.ir.policy import DecisionPolicy
from tree2code.policy.applying import apply_policy
from tree2code.policy.training import train_with_policy
from tree2code.tables import dataset_from_memory
from tree2code.training.plan import Plan

POLICY = Path(__file__).parents[2] / "examples" / "policy.toml"
SHAPE = {"criterion": "entropy", "max_depth": 4, "min_samples_leaf": 40, "class_weight": {0: 1, 1: 3}}


def applicants(seed, rows):
    """Whole numbers, so that scikit-learn's thresholds part the rows as ours do."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.integers(0, 9, (rows, 6)), columns=list("abcdef"))
    log_odds = -4.4 + 0.4 * X.a + 0.25 * X.b - 0.1 * X.c + 0.1 * X.d
    return X, (rng.random(rows) < 1 / (1 + np.exp(-log_odds))).to_numpy() * 1


def trained(X, y, weights=None, **plan):
    data = replace(dataset_from_memory(X, y, classify=True, weights=weights), target_name="bad")
    model, rows = train_with_policy(data, Plan(ccp_alpha=0.0, **plan), None, DecisionPolicy(), None)
    return model, Sample.of_own_rows(model, rows)


@pytest.fixture(scope="module")
def grown():
    X, y = applicants(0, 3000)
    kept = ~X.duplicated()
    model, sample = trained(X[kept], y[kept], **SHAPE)
    own = sample.development
    return model, sample, own.encoded, own.target, PredefinedSplit(assign_folds(own.target, 5, 0))


def test_isotonic_calibration_equals_scikit_learns_out_of_fold(grown):
    model, sample, X, y, folds = grown
    theirs = CalibratedClassifierCV(DecisionTreeClassifier(**SHAPE), method="isotonic", cv=folds, ensemble=False)
    ours = apply_policy(model, sample, None, DecisionPolicy(calibration="isotonic"))
    assert np.allclose(ours.predict_proba(X), theirs.fit(X, y).predict_proba(X))


def test_platt_calibration_is_a_logistic_regression_on_out_of_fold_log_odds(grown):
    model, sample, X, y, folds = grown

    def log_odds(probabilities):
        risk = probabilities[:, 1:].clip(1e-3, 1 - 1e-3)
        return np.log(risk / (1 - risk))

    unseen = log_odds(cross_val_predict(DecisionTreeClassifier(**SHAPE), X, y, cv=folds, method="predict_proba"))
    soft = np.where(y == 1, (y.sum() + 1) / (y.sum() + 2), 1 / (len(y) - y.sum() + 2))
    logistic = LogisticRegression(C=1e12, tol=1e-10)
    logistic.fit(np.vstack([unseen, unseen]), np.repeat([1, 0], len(y)), np.append(soft, 1 - soft))
    ours = apply_policy(model, sample, None, DecisionPolicy(calibration="platt"))
    assert np.allclose(ours.predict_proba(X), logistic.predict_proba(log_odds(model.predict_proba(X))), atol=1e-6)


@pytest.mark.parametrize(
    "decision",
    [
        DecisionPolicy(calibration="isotonic", tune="f1"),
        DecisionPolicy(calibration="platt", recall=0.7),
        DecisionPolicy(cost_ratio=4),
    ],
)
def test_the_holdout_only_measures(grown, decision):
    model, sample, X, *_ = grown
    turned = replace(sample, target=np.where(sample.out_of_sample, 1 - sample.target, sample.target))
    uncounted = replace(model, trees=(replace(model.only_tree, holdout=None),))
    first, second = apply_policy(model, sample, None, decision), apply_policy(uncounted, turned, None, decision)
    assert first.cutoff == second.cutoff
    assert np.array_equal(first.predict_proba(X), second.predict_proba(X))


MERITS = [
    (DecisionPolicy(tune="f1"), lambda y, said: 2 * y @ said / (y.sum() + said.sum())),
    (DecisionPolicy(cost_ratio=4), lambda y, said: -(4 * y @ (1 - said) + (1 - y) @ said)),
    (DecisionPolicy(recall=0.8), lambda y, said: -said.sum() if y @ said >= 0.8 * y.sum() else -np.inf),
    (DecisionPolicy(approval_rate=0.7), lambda y, said: said.sum() if 1 - said.mean() >= 0.7 else -np.inf),
]


@pytest.mark.parametrize(("decision", "merit"), MERITS)
def test_a_tuned_cut_off_is_the_best_of_all_at_the_out_of_fold_rates(grown, decision, merit):
    model, sample, X, y, folds = grown
    unseen = cross_val_predict(DecisionTreeClassifier(**SHAPE), X, y, cv=folds, method="predict_proba")[:, 1]
    risk = model.predict_proba(X)[:, 1]
    rates = IsotonicRegression(out_of_bounds="clip").fit(unseen, y).predict(risk)
    best = max(merit(rates, (risk > cut) * 1) for cut in [-1, *np.unique(risk)])
    assert merit(rates, apply_policy(model, sample, None, decision).predict(X)) == pytest.approx(best)


def test_an_imported_trees_cut_off_is_the_best_on_the_rows_given(run):
    X, y = applicants(1, 1000)
    tree2code.convert(DecisionTreeClassifier(max_depth=3).fit(*applicants(2, 1000))).save("tree.json")
    X.assign(bad=y).to_csv("t.csv", index=False)
    run("import", "tree.json", "--data", "t.csv", "--target", "bad", "--cutoff", "f1", "-o", "m.json")
    model = tree2code.load("m.json")
    risk = model.predict_proba(X)[:, 1]
    assert f1_score(y, model.predict(X)) == max(f1_score(y, risk > cut) for cut in [-1, *np.unique(risk)])


def test_an_overgrown_tree_meets_its_recall_on_new_rows():
    model, sample = trained(*applicants(0, 2000), min_samples_leaf=8)
    X, y = applicants(1, 20_000)
    assert apply_policy(model, sample, None, DecisionPolicy(recall=0.8)).predict(X)[y == 1].mean() > 0.78


@pytest.fixture
def sampled(run):
    """A population, and a table that has one in five of its good rows, with weights."""
    X, y = applicants(3, 15_000)
    population = X.assign(bad=y)
    population.to_csv("population.csv", index=False)
    kept = population[(y == 1) | (np.arange(len(y)) % 5 == 0)]
    kept.assign(w=5 - 4 * kept.bad).to_csv("sampled.csv", index=False)
    return population


@pytest.mark.slow
@pytest.mark.parametrize("options", [(), ("--class-weight", "balanced"), ("--calibrate", "platt")])
def test_targets_checks_and_baselines_are_the_populations(run, sampled, options):
    options += ("--weight", "w", "--cutoff", "approval_rate=0.7", "--ccp-alpha", 0.0008, "--min-samples-leaf", 60)
    facts = json.loads(run("train", "sampled.csv", "--target", "bad", *options, "-o", "m.json", "--json").stdout)
    model = tree2code.load("m.json")
    approved = np.mean(model.predict(sampled) == 0)
    assert 0.69 < approved < 0.76
    table = cutoff_table(model)
    assert table.rows[table.probabilities <= model.probability_cutoff][-1] / table.rows[-1] == pytest.approx(
        approved, abs=0.03
    )
    assert facts["holdout"]["accuracy"] == pytest.approx(np.mean(model.predict(sampled) == sampled.bad), abs=0.03)
    if "--class-weight" not in options:
        assert model.predict_proba(sampled)[:, 1].mean() == pytest.approx(sampled.bad.mean(), abs=0.01)
    assert json.loads(run("check", "m.json", "sampled.csv", "--json").stdout)["findings"] == facts["findings"]
    run("check", "m.json", "population.csv")
    run("monitor", "m.json", "population.csv")


def test_weighted_figures_equal_scikit_learns():
    X, y = applicants(4, 800)
    model, sample = trained(X, y, np.random.default_rng(0).integers(0, 4, len(y)) * 1.0, **SHAPE)
    held = sample.subset(sample.out_of_sample)
    auc = roc_auc_score(held.target, model.predict_proba(held.encoded)[:, 1], sample_weight=held.weights)
    assert evaluate(model, sample).holdout.auc == pytest.approx(auc)


def test_a_stated_cut_off_that_class_weights_distort_fails_and_says_why(run, loans):
    options = ["--target", "defaulted", "--class-weight", "balanced", "--ccp-alpha", 0.015, "-o", "m.json"]
    assert "FAILURE" not in run("train", loans, *options).stderr
    assert "Class weights move the probabilities" in run("train", loans, *options, "--cutoff", 0.3).stderr


@pytest.mark.parametrize("wanted", [0.55, 0.7])
def test_the_approval_rate_is_after_overrides_and_referrals(run, loans, wanted):
    Path("p.toml").write_text(POLICY.read_text().replace("[decision]", '[decision]\nreference = "marginal"'))
    options = ["--policy", "p.toml", "--cutoff", f"approval_rate={wanted}", "--ccp-alpha", 0.0007, "--holdout", 0]
    run("train", loans, "--target", "defaulted", "--min-samples-leaf", 60, *options, "-o", "m.json")
    model, table = tree2code.load("m.json"), pd.read_csv(loans)
    risk, approved = model.predict_proba(table)[:, 1], model.decision(table)["decision"] == "APPROVE"
    assert approved.mean() >= wanted > (approved & (risk < risk[approved].max())).mean()


def test_a_tree_too_coarse_for_its_approval_rate_says_so(run, loans):
    options = ["--cutoff", "approval_rate=0.5", "--max-depth", 1, "--ccp-alpha", 0, "-o", "m.json"]
    printed = run("train", loans, "--target", "defaulted", *options).stderr
    approved = np.mean(tree2code.load("m.json").predict(pd.read_csv(loans)) == 0)
    assert "WARNING  approval rate: " in printed
    assert f"training and holdout rows ({approved:.1%}) are approved" in printed


def test_an_approval_rate_that_the_overrides_rule_out_is_refused(run, loans):
    options = ["--policy", POLICY, "--cutoff", "approval_rate=0.99", "--ccp-alpha", 0.003, "-o", "m.json"]
    assert "the overrides leave 9" in run("train", loans, "--target", "defaulted", *options, status=2).stderr

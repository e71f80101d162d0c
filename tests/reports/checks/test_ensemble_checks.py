"""The checks of an ensemble that decides, and of the referral band and the bad rate on a single tree."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from msgspec import structs
from random_models import deciding_model, random_rows
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier

import tree2code
from tree2code.ir.metadata import ReasonAgreement
from tree2code.reports.checks.ensembles import check_reasons
from tree2code.reports.verdicts import is_approved

INPUTS = ["debt", "late", "age"]


def make_book(seed, n_rows=1200):
    rng = np.random.default_rng(seed)
    book = pd.DataFrame({"debt": rng.random(n_rows), "late": rng.random(n_rows), "age": rng.integers(20, 80, n_rows)})
    risk = 0.5 * book.debt + 0.3 * book.late + 0.15 * (book.age >= 70)
    return book.assign(bad=(rng.random(n_rows) < risk).astype(int))


TRAINING, LATER = make_book(0), make_book(1)


def fit(estimator, book=TRAINING):
    return estimator.fit(book[INPUTS], book.bad)


@pytest.fixture(scope="module")
def boosted():
    return fit(HistGradientBoostingClassifier(max_iter=12, max_leaf_nodes=12, learning_rate=0.3))


def imported(fitted, book=LATER, **policy):
    return tree2code.convert(fitted, book, target="bad", policy=policy)


def found(model, check, book=None):
    findings = model.evaluation.findings if book is None else tree2code.check(model, book).findings
    return [finding for finding in findings if finding.check == check]


@pytest.mark.parametrize("seed", range(3))
def test_approval_without_reasons_is_that_of_the_decisions(seed):
    model = deciding_model(seed)
    rows = random_rows(seed + 1, model, 300)
    approved = model.decide(rows)["decision"] == model.policy.decision.approve
    assert is_approved(model, rows, model.raw_scores(rows)).tolist() == approved.tolist() and 0 < approved.mean() < 1


@pytest.mark.slow
def test_the_overrides_that_a_blanking_failure_names_cure_it():
    lightgbm = pytest.importorskip("lightgbm")
    fitted = fit(lightgbm.LGBMClassifier(n_estimators=10, num_leaves=6, verbose=-1))  # it reads a blank as 0
    [failure] = found(imported(fitted, decision={"cutoff": 0.45}), "blanking")
    columns = re.findall(r'"(\w+)"', failure.message.partition("For each")[0])
    assert failure.level == "failure" and {"debt", "late"} <= set(columns)
    overrides = [{"when": [{"column": column, "missing": True}], "decision": "refer"} for column in columns]
    cured = imported(fitted, decision={"cutoff": 0.45}, overrides=overrides)
    assert "failure" not in [finding.level for finding in found(cured, "blanking")]


def test_directions_and_age_are_checked_by_moving_real_rows(boosted):
    inputs = {"debt": {"direction": "up"}, "age": {"is_age": True}}
    model = imported(boosted, inputs=inputs)
    [direction], [age] = found(model, "direction"), found(model, "age")
    assert direction.level == age.level == "failure"
    assert direction.fact.endswith(" of 200 rows drawn at random from the 1,200 training rows.")
    shown = r"from (?:about )?(\S+) to (?:about )?(\S+), the probability can fall from (\S+)% to (\S+)%,"
    low, high, before, after = map(float, re.search(shown, direction.message).groups())
    assert low < high and before > after
    at_low, at_high = (100 * boosted.predict_proba(LATER[INPUTS].assign(debt=debt))[:, 1] for debt in (low, high))
    assert (np.isclose(at_low, before, rtol=1e-3) & np.isclose(at_high, after, rtol=1e-3)).any()
    assert int(re.search(r"rises from \d+ to (\d+),", age.message)[1]) >= 62

    constrained = fit(HistGradientBoostingClassifier(max_iter=12, monotonic_cst=[1, 0, -1]))
    model = imported(constrained, inputs=inputs)
    assert not found(model, "direction") and not found(model, "age")
    assert found(imported(constrained, inputs=inputs, positive=0), "direction")


def test_a_risk_that_rises_only_among_the_young_passes_the_age_check():
    book = TRAINING.assign(bad=(TRAINING.age > 40).astype(int))
    book.loc[book.age >= 55, "bad"] = 0
    fitted = fit(GradientBoostingClassifier(n_estimators=3, max_depth=2), book)
    model = imported(fitted, book, inputs={"age": {"is_age": True, "direction": "down"}})
    assert found(model, "direction") and not found(model, "age")


@pytest.mark.parametrize(
    ("estimator", "decision"),
    [
        (HistGradientBoostingClassifier(max_iter=12), {"calibration": "platt"}),
        (HistGradientBoostingClassifier(max_iter=12, class_weight="balanced"), {"approval_rate": 0.7}),
        pytest.param(RandomForestClassifier(15, random_state=0), {"bad_rate": 0.3}, marks=pytest.mark.slow),
    ],
)
def test_calibrating_or_tuning_on_the_fitted_rows_is_warned_of(estimator, decision):
    fitted = fit(estimator)
    model = imported(fitted, TRAINING, decision=decision)
    assert [finding.level for finding in found(model, "fitted rows")] == ["warning"]
    assert found(model, "fitted rows", LATER) == found(model, "fitted rows")
    assert not found(imported(fitted, LATER, decision=decision), "fitted rows")
    assert not found(imported(fitted, TRAINING, decision={"cutoff": 0.4}), "fitted rows")


def test_poor_agreement_and_unworded_reasons_are_reported(boosted):
    model = imported(boosted, decision={"cutoff": 0.5})
    assert [finding.level for finding in found(model, "reason wording")] == ["note"]
    model = imported(boosted, inputs={name: {"reason": name} for name in INPUTS})
    for share, checks in ((0.8, []), (0.79, ["reason agreement"])):
        evaluation = structs.replace(model.evaluation, reason_agreement=ReasonAgreement(100, share, 1.0))
        assert [finding.check for finding in check_reasons(replace(model, evaluation=evaluation))] == checks


def test_a_blank_that_drives_declines_is_reported():
    book = TRAINING.assign(late=TRAINING.late.mask((TRAINING.bad == 1) & (TRAINING.index % 3 == 0)))
    model = imported(fit(HistGradientBoostingClassifier(max_iter=8, max_depth=2), book), book, decision={"cutoff": 0.5})
    [finding] = found(model, "missing values")
    share = f"{book.late.isna().sum()} of the 1,200 training rows ({book.late.isna().mean():.1%})."
    assert f"blank late: it is the main cause of a declining score in {share}" in finding.message
    assert "They are referred" in finding.message


def test_an_ensembles_cutoff_is_held_against_the_rates_beside_it():
    inflated = fit(
        HistGradientBoostingClassifier(max_iter=12, max_depth=2, learning_rate=0.3, class_weight={1: 4, 0: 1})
    )
    [finding] = found(imported(inflated, TRAINING, decision={"cutoff": 0.7}), "cut-off", LATER)
    assert "just above the cut-off of 70%" in finding.message
    calibrated = imported(inflated, make_book(2), decision={"cutoff": 0.5, "calibration": "platt"})
    assert not found(calibrated, "cut-off", LATER)
    assert "in calibration and" in found(calibrated, "overfitting", LATER)[0].message


def test_the_bad_rate_of_the_approved_is_held_against_its_goal(boosted):
    model = imported(boosted, decision={"bad_rate": 0.3})
    assert [finding.level for finding in found(model, "bad rate")] == ["note"]
    worse = LATER.assign(bad=LATER.bad | (LATER.index % 4 == 0))
    [finding] = found(model, "bad rate", worse)
    bad = worse.bad[model.decision(worse)["decision"] == "APPROVE"]
    assert finding.level == "warning" and f"is {100 * bad.mean():.4g}% ({bad.sum()} of {len(bad)})" in finding.message


def test_a_trees_checks_know_its_referral_band():
    def stump(**decision):
        policy = {"decision": decision, "inputs": {"debt": {"reason": "Debt"}}}
        return tree2code.train(TRAINING[["debt", "bad"]], "bad", policy=policy, max_depth=1, ccp_alpha=0)

    all_bad_above = LATER.assign(bad=(LATER.debt > 0.3).astype(int) | (LATER.index % 9 == 0))
    plain, banded, missed = stump(cutoff=0.8), stump(cutoff=0.8, refer_above=0.4), stump(cutoff=0.8, refer_above=0.79)
    assert found(plain, "idle splits") and not found(banded, "idle splits")
    assert found(plain, "cut-off", all_bad_above) and not found(banded, "cut-off", all_bad_above)
    assert found(missed, "referral band") and not found(banded, "referral band")

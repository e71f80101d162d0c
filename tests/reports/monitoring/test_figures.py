"""The approval rate, the bad rate, the AUC and what is expected, against pandas and scikit-learn."""

import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from loan_months import boosted, months, tree
from msgspec import structs
from sklearn.metrics import roc_auc_score

import tree2code
from tree2code.reports.monitoring.outcomes import Outcomes, _variance_of_auc, compare_rankings, expected_amounts


def measured(model, rows):
    scores = tree2code.predict(model, rows)
    ranks = scores.probability
    if not model.is_single_tree:
        ranks = np.searchsorted(model.evaluation.baselines.score_edges, ranks)
    approved = scores.decision == "APPROVE" if model.policy else scores.prediction == 0
    return rows.assign(rank=np.asarray(ranks), approved=approved.to_numpy())


def oracle(rows):
    known = rows.dropna(subset="bad")
    return {
        "rows": len(rows),
        "approval_rate": rows.approved.mean(),
        "bad_rate": known.bad.mean(),
        "approved_bad_rate": known.bad[known.approved].mean(),
        "auc": roc_auc_score(known.bad, known["rank"]),
    }


@pytest.mark.parametrize("model", [tree, pytest.param(boosted, marks=pytest.mark.slow)])
def test_a_file_and_a_database_give_the_figures_of_the_whole_and_of_each_period(run, model):
    rows = months({"population": 2}, n_months=2, size=500)
    rows["bad"] = rows.bad.astype("Int64").mask(rows.index % 10 == 0)
    rows.to_csv("rows.csv", index=False)
    with closing(sqlite3.connect("bank.db")) as connection:
        rows.to_sql("loans", connection)
    scored = measured(model(), rows).astype({"bad": float})
    for source in ({"data": "rows.csv"}, {"database": "sqlite:///bank.db", "table": "loans"}):
        report = tree2code.monitor(model(), by="month", **source)
        found = report.to_dict()["performance"]
        pairs = [
            (found["batch"], scored),
            *((found["periods"][month], part) for month, part in scored.groupby("month")),
        ]
        for figures, part in pairs:
            expected = oracle(part)
            assert {name: figures[name] for name in expected} == pytest.approx(expected)
        assert ("AUC comes from bands" in str(report)) == found["auc_from_bands"] == (model is boosted)


def test_the_baseline_has_the_holdouts_outcomes_and_the_decisions_of_all_rows():
    evaluation = tree().evaluation
    baseline = tree2code.monitor(tree(), months({}, n_months=1, size=50)).drift.performance.baseline
    assert baseline.auc == pytest.approx(evaluation.holdout.auc)
    assert baseline.approved_bad_rate == pytest.approx(evaluation.outcomes["approve"].rate)
    assert (baseline.rows, baseline.known) == (12_000, evaluation.holdout.rows)
    assert baseline.approved == evaluation.baselines.totals["decision_0"]


def test_a_baseline_from_before_outcomes_were_counted_by_decision_is_still_monitored(run):
    evaluation = tree().evaluation
    outcomes = evaluation.baselines.outcomes
    older = {name: total for name, total in outcomes.items() if not name.startswith(("decisionknown", "decisionhits"))}
    baselines = structs.replace(evaluation.baselines, outcomes=older)
    replace(tree(), evaluation=structs.replace(evaluation, baselines=baselines)).save("old.json")
    assert "decisionknown" not in Path("old.json").read_text(encoding="utf-8")
    report = tree2code.monitor("old.json", months({"outcomes": 1}, n_months=1))
    assert [cause.kind for cause in report.causes] == ["outcomes"]
    assert report.drift.performance.baseline.approved_bad_rate is None
    assert "does not record the bad rate of the approved" in str(report)


def outcomes(known, hits):
    return Outcomes(np.array(known, float), np.array(hits, float), np.array(hits, float))


def test_the_expected_rate_is_the_old_rates_in_the_new_mix_and_leaves_out_segments_without_one():
    expected, actual = expected_amounts(outcomes([300, 100, 0], [30, 50, 0]), outcomes([50, 150, 9], [1, 2, 9]))
    assert expected.mean == pytest.approx(0.25 * 0.1 + 0.75 * 0.5)
    assert expected.rows == pytest.approx(1 / (0.25**2 / 300 + 0.75**2 / 100))
    assert (actual.rows, actual.total) == (200, 3)


def test_the_variance_of_the_auc_is_delongs():
    scores, bad, good = np.array([0.1, 0.5, 0.5, 0.3]), np.array([2, 9, 4, 5]), np.array([30, 6, 3, 11])
    wins = (np.sign(np.subtract.outer(scores.repeat(bad), scores.repeat(good))) + 1) / 2
    expected = wins.mean(axis=1).var() / bad.sum() + wins.mean(axis=0).var() / good.sum()
    assert _variance_of_auc(scores, bad, good) == pytest.approx(expected)


@pytest.mark.slow
def test_a_change_of_level_alone_is_no_fall_of_the_auc_however_many_rows_show_it():
    odds = np.geomspace(0.02, 2, 10)
    rows = np.full(10, 1e7)
    before, after = (outcomes(rows, rows * scaled / (1 + scaled)) for scaled in (odds, 6 * odds))
    ranking = compare_rankings(boosted(), before, after)
    assert (ranking.auc, ranking.strength) == (pytest.approx(ranking.expected), 0)

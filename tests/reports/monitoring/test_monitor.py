import itertools
import json
import runpy
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pytest
from random_models import random_model, random_rows
from sklearn.tree import DecisionTreeClassifier

import tree2code
from tree2code.analysis.sample import EncodedTable, Sample
from tree2code.reports.monitoring.baselines import measure_baselines
from tree2code.reports.monitoring.drift import assess_drift
from tree2code.reports.monitoring.totals import count_totals
from tree2code.tables import dataset_from_memory
from tree2code.training.plan import Plan, train

EXAMPLES = Path(__file__).parents[3] / "examples"


@pytest.mark.parametrize("target", ["defaulted", "amount"])
@pytest.mark.slow
def test_without_drift_at_most_one_batch_in_twenty_alerts(target):
    """Each model's baseline is a sample of its own, from the same population as the batches."""
    loan_book = runpy.run_path(str(EXAMPLES / "make_loans.py"))["loan_book"]
    population = (
        pd.concat(pd.DataFrame(loan_book(seed)) for seed in range(15)).drop(columns="loan_id").replace("", np.nan)
    )
    population = population.astype({"income": float, "debt_ratio": float})
    data = dataset_from_memory(population.drop(columns=target), population[target], classify=target == "defaulted")
    rng, alerted = np.random.default_rng(0), {200: [], 2000: [], 20_000: []}
    for seed in range(30):
        rows = rng.integers(len(population), size=4000)
        own = type(data)(data.features, data.encoded[rows], data.target[rows], data.classes)
        model = train(own, Plan(seed=seed, ccp_alpha=0, max_depth=4, min_samples_leaf=20))
        baselines = measure_baselines(model, Sample.of_table(model, EncodedTable(own.encoded, own.target * 1.0)))
        for size in [*alerted] * 3:
            rows = rng.integers(len(population), size=size)
            [totals] = count_totals(model, baselines, data.encoded[rows], data.target[rows] * 1.0)
            alerted[size].append(bool(assess_drift(model, baselines, totals, {}).alerts))
    assert max(map(np.mean, alerted.values())) <= 0.05


def alerts(run, *arguments, status=1):
    return [
        each["message"] for each in json.loads(run("monitor", *arguments, "--json", status=status).stdout)["alerts"]
    ]


def test_blanking_debtinc_on_a_tenth_of_the_rows_is_named(run, shared_data):
    table = pd.read_csv(shared_data / "credit" / "hmeq.csv").sample(frac=1, random_state=0)
    table[1800:].to_csv("old.csv", index=False)
    run("train", "old.csv", "--target", "BAD", "-o", "m.json")
    batch = table[:1800].copy()
    batch.to_csv("new.csv", index=False)
    assert alerts(run, "m.json", "new.csv", status=0) == []
    batch.iloc[::10, -1] = np.nan
    batch.drop(columns="BAD").to_csv("new.csv", index=False)
    assert any(each.startswith("DEBTINC is missing in") for each in alerts(run, "m.json", "new.csv")[:2])


@pytest.fixture
def drifted(run, loans):
    """A model with a policy, and rows of which February's have gone wrong in several ways."""
    run("train", loans, "--target", "defaulted", "--policy", loans.with_name("policy.toml"), "-o", "m.json")
    table = pd.read_csv(loans).assign(day=pd.Timestamp("2025-01-01") + pd.to_timedelta(np.arange(4000) % 59, "D"))
    february = table.day.dt.month == 2
    table.loc[february, "income"] *= 1000
    table.loc[february & (table.job == "Sales"), "job"] = "Retail"
    table.loc[february, "debt_ratio"] = table.debt_ratio.clip(upper=40).fillna(40)
    table.to_csv("new.csv", index=False)
    return table


def test_each_kind_of_drift_is_put_in_words_and_dated(run, drifted):
    report = json.loads(run("monitor", "m.json", "new.csv", "--by", "day", "--json", "-o", "r.html", status=1).stdout)
    text = " ".join(each["message"] for each in report["alerts"])
    for expected in (
        "income is outside the range",
        "training never saw",
        "Its mean went from",
        "gone quiet",
        "The decision is",
    ):
        assert expected in text
    assert [each["strength"] for each in report["alerts"]] == sorted(
        (each["strength"] for each in report["alerts"]), reverse=True
    )
    assert [(each["period"], each["alerts"] > 0) for each in report["trend"]] == [("2025-01", False), ("2025-02", True)]
    assert Path("r.html").read_text(encoding="utf-8").count("<svg") > 5
    drifted.to_csv("new.csv", index=False, date_format="%d/%m/%Y")
    respelled = json.loads(run("monitor", "m.json", "new.csv", "--by", "day", "--json", status=1).stdout)
    assert (respelled["alerts"], respelled["trend"]) == (report["alerts"], report["trend"])


def test_a_database_and_the_emitted_query_give_the_files_report(run, drifted):
    def without_names(*arguments):
        """The report, less the lines that name the table and its new categories."""
        lines = run("monitor", "m.json", *arguments, status=1).stdout.splitlines()
        return [line for line in lines if not line.startswith(("Monitoring of", "New in", "Totals do not name"))]

    expected = without_names("new.csv", "--by", "day")
    with closing(sqlite3.connect("bank.db")) as connection:
        drifted.to_sql("loans", connection)
    assert without_names("--database", "sqlite:///bank.db", "--table", "loans", "--by", "day") == expected
    query = run(
        "monitor", "m.json", "--emit-sql", "duckdb", "--table", "drifted", "--target", "defaulted", "--by", "day"
    ).stdout
    duckdb.sql(query).write_csv("totals.csv")
    assert without_names("totals.csv", "--totals") == expected
    assert 'group the rows by the column "job"' in run("monitor", "m.json", "totals.csv", "--totals", status=1).stdout


@pytest.mark.parametrize("shape", ["logistic", "softmax", "poisson"])
def test_an_ensemble_is_monitored_without_rules(run, shape):
    model = random_model(0, shape, 3, features=tuple(map(tree2code.ir.Feature, "ab")))
    model.save("bare.json")
    for seed, scale in enumerate((1, 3)):
        pd.DataFrame(random_rows(seed, model, 1000) * scale, columns=list("ab")).to_csv(f"{seed}.csv", index=False)
    assert "import --data" in run("monitor", "bare.json", "0.csv", status=2).stderr
    run("import", "bare.json", "--data", "0.csv", "-o", "m.json")
    assert alerts(run, "m.json", "0.csv", status=0) == []
    assert "Rule" not in " ".join(alerts(run, "m.json", "1.csv", "-o", "r.html"))


@pytest.mark.slow
def test_the_fraud_story(tmp_path):
    story = subprocess.run(
        [sys.executable, EXAMPLES / "fraud.py", tmp_path], capture_output=True, text=True, check=True
    ).stdout
    overgrown, pruned = (tree2code.load(tmp_path / f"{name}.json") for name in ("overgrown", "pruned"))
    assert pruned.evaluation.holdout.auc > overgrown.evaluation.holdout.auc + 0.1
    quiet, wave = story.split("# Two ordinary")[1].split("# Then")
    [rule] = pruned.rule_id([[5, 1, 8, 12, "gift cards"]])
    assert "No alerts." in quiet
    assert f"In rule R{rule}, fraud is 1" in wave
    assert 'merchant is "gift cards"' in wave


def blank_in(months, loans, blank_months):
    table = pd.read_csv(loans)
    table["month"] = [f"2025-{months[at % len(months)]:02}" for at in range(len(table))]
    table.loc[table.month.str[-2:].astype(int).isin(blank_months), "debt_ratio"] = np.nan
    table.to_csv("batch.csv", index=False)


@pytest.mark.slow
def test_an_alert_is_listed_for_every_period_that_has_it(run, loans):
    run("train", loans, "--target", "defaulted", "--ccp-alpha", 0.003, "-o", "m.json")
    blank_in(range(1, 9), loans, [4, 5, 6])
    report = json.loads(run("monitor", "m.json", "batch.csv", "--by", "month", "--json", status=1).stdout)
    gaps = [alert["period"] for alert in report["alerts"] if alert["subject"] == "gaps in debt_ratio"]
    assert [period[:7] for period in gaps] == ["2025-04", "2025-05", "2025-06"]
    for each in report["trend"]:
        assert each["alerts"] == sum(alert["period"] == each["period"] for alert in report["alerts"])

    blank_in([4], loans, [4])
    report = json.loads(run("monitor", "m.json", "batch.csv", "--by", "month", "--json", status=1).stdout)
    assert [each["alerts"] for each in report["trend"]] == [len(report["alerts"])]
    [blank] = [each for each in report["inputs"] if each["input"] == "debt_ratio"]
    assert blank["mean"] == [pytest.approx(pd.read_csv(loans).debt_ratio.mean()), None]
    assert " to none " in run("monitor", "m.json", "batch.csv", "-o", "report.html", status=1).stdout


def test_a_frame_of_32_bit_floats_and_its_file_are_in_each_others_range(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"rate": np.float32(rng.choice([0.1, 0.2, 0.6, 0.7], 1000)), "bad": rng.integers(0, 2, 1000)})
    table.to_csv(tmp_path / "rates.csv", index=False)
    fitted = DecisionTreeClassifier(max_depth=2).fit(table[["rate"]], table.bad)
    for baseline, batch in itertools.permutations([table, tmp_path / "rates.csv"]):
        model = tree2code.convert(fitted, baseline, target="bad")
        assert tree2code.monitor(model, batch).ok
    assert not tree2code.monitor(model, table.replace(np.float32(0.7), np.float32(0.70001))).ok


def test_a_table_of_other_numbers_is_not_taken_for_totals(run, loan_model):
    Path("other.csv").write_text("a,b\n1,2\n")
    assert (
        "not the results of the counting query" in run("monitor", loan_model, "other.csv", "--totals", status=2).stderr
    )

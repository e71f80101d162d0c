"""Monitoring counts each special code in a bin of its own, and keeps codes out of means and ranges."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from by_hand import report


def table(seed, shares):
    rng = np.random.default_rng(seed)
    codes = rng.choice([-9, 15, 999, np.nan, 0], 2000, p=[*shares, 0.05, 0.95 - sum(shares)])
    months = np.where(codes == 0, rng.integers(5, 15, 2000) * 2, codes)
    return pd.DataFrame({"months": months, "bad": rng.integers(2, size=2000)})


@pytest.fixture
def monitored(run):
    """Return a function that trains a model, and gives a batch in which -9 has become common, with its report."""

    def monitor():
        table(0, (0.1, 0.05, 0.2)).to_csv("old.csv", index=False)
        run("train", "old.csv", "--target", "bad", "--special=-9,15,999", "--max-depth", 1, "-o", "m.json")
        batch = table(1, (0.3, 0.05, 0.2))
        batch.to_csv("new.csv", index=False)
        with closing(sqlite3.connect("bank.db")) as connection:
            batch.to_sql("loans", connection)
        from_file = report("monitor", "m.json", "new.csv")
        in_database = report("monitor", "m.json", "--database", "sqlite:///bank.db", "--table", "loans")
        assert in_database["alerts"] == from_file["alerts"]
        assert in_database["inputs"] == from_file["inputs"]
        return batch, from_file

    return monitor


def test_a_code_that_spreads_is_named_and_moves_no_mean(monitored):
    batch, drift = monitored()
    [alert] = (alert["message"] for alert in drift["alerts"] if alert["message"].startswith("months"))
    assert alert.startswith(f"months is code -9 in {(batch.months == -9).mean():.1%} of 2,000 rows")
    [figures] = drift["inputs"]
    amounts = batch.months[~batch.months.isin([-9, 15, 999])]
    assert figures["mean"][1] == pytest.approx(amounts.mean())
    assert figures["spread"][1] == pytest.approx(amounts.std(ddof=0))
    assert figures["missing"][1] == batch.months.isna().mean()
    assert figures["new_or_out_of_range"] == 0
    shares = {name: pair[1] for name, pair in figures["special_codes"].items()}
    assert shares == {f"code {code}": (batch.months == code).mean() for code in (-9, 15, 999)}


def test_the_report_lists_the_codes(monitored, run):
    monitored()
    text = run("monitor", "m.json", "new.csv", "-o", "report.html", status=1).stdout
    assert "code 999" in text.partition("Special codes")[2]


def test_the_rarest_codes_share_a_bin_if_there_are_too_many(monitored, monkeypatch):
    monkeypatch.setattr("tree2code.reports.monitoring.baselines._MAX_CODE_BINS", 2)
    batch, drift = monitored()
    shares = {name: pair[1] for name, pair in drift["inputs"][0]["special_codes"].items()}
    assert shares == {
        "code 999": (batch.months == 999).mean(),
        "a rarer special code": batch.months.isin([-9, 15]).mean(),
    }

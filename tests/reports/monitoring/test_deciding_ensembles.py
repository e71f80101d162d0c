"""Monitoring an ensemble that decides, from a file and inside a database."""

import sqlite3
from contextlib import closing

import duckdb
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

import tree2code

INPUTS = ["income", "debt_ratio", "arrears"]


@pytest.mark.parametrize("calibration", ["platt", pytest.param("isotonic", marks=pytest.mark.slow)])
def test_a_database_counts_the_decisions_as_a_file_does(run, loans, calibration):
    book = pd.read_csv(loans)[[*INPUTS, "defaulted"]]
    fitted = HistGradientBoostingClassifier(max_iter=8, max_depth=3).fit(book[INPUTS], book.defaulted)
    policy = {
        "decision": {"calibration": calibration, "cutoff": 0.3, "refer_above": 0.15},
        "overrides": [{"when": [{"column": "arrears", "above": 2.5}], "decision": "refer"}],
        "score": {"base": 600, "odds": 50, "pdo": 20},
    }
    model = tree2code.convert(fitted, book, target="defaulted", policy=policy)
    assert tree2code.monitor(model, book).ok

    later = book.assign(debt_ratio=book.debt_ratio + 10, score=1)
    report = tree2code.monitor(model, later)
    declined = (model.decision(later)["decision"] == "DECLINE").mean()
    assert f'The decision is "DECLINE" in {declined:.1%}' in str(report)
    assert "The probability is above" in str(report)

    with closing(sqlite3.connect("bank.db")) as connection:
        later.to_sql("loans", connection)
    in_database = tree2code.monitor(model, database="sqlite:///bank.db", table="loans")
    assert str(in_database) == str(report).replace("the frame", "the database's table loans")
    query = tree2code.monitor(model, emit_sql="duckdb", table="later", target="defaulted").sql
    duckdb.sql(query).write_csv("totals.csv")
    assert str(tree2code.monitor(model, "totals.csv", totals=True)) == str(report).replace(
        "the frame", "the totals in totals.csv"
    )

"""Writes loans.csv, a synthetic loan book with text columns and gaps. No row describes a real person."""

import csv
from pathlib import Path

import numpy as np

ROWS = 4000
JOB_RISKS = {"Office": -0.4, "Manager": -0.3, "Trades": 0.0, "Sales": 0.5, "Self-employed": 0.8}
PURPOSES = ["Car", "Debt consolidation", "Home improvement"]


def loan_book(seed=0):
    rng = np.random.default_rng(seed)
    income = (rng.lognormal(10.7, 0.45, ROWS) // 100 * 100).astype(int)
    amount = (income * rng.uniform(0.1, 0.8, ROWS) // 500 * 500 + 500).astype(int)
    debt_ratio = rng.normal(33, 9, ROWS).clip(2).round(1)
    arrears = rng.poisson(0.35, ROWS)
    years_employed = rng.exponential(7, ROWS).astype(int)
    job = rng.choice(list(JOB_RISKS), ROWS, p=[0.3, 0.2, 0.25, 0.15, 0.1])
    log_odds = -3.1 + 2.4 * (debt_ratio > 43) + 1.2 * arrears + 0.9 * (years_employed < 2)
    defaulted = rng.random(ROWS) < 1 / (1 + np.exp(-log_odds - [JOB_RISKS[each] for each in job]))

    def with_gaps(column, share):
        return np.where(rng.random(ROWS) < share, "", column.astype(str))

    return {
        "loan_id": np.arange(10_001, 10_001 + ROWS),
        "amount": amount,
        "purpose": rng.choice(PURPOSES, ROWS),
        "income": with_gaps(income, 0.04),
        "debt_ratio": with_gaps(debt_ratio, np.where(defaulted, 0.15, 0.05)),
        "arrears": arrears,
        "job": with_gaps(job, 0.03),
        "years_employed": years_employed,
        "defaulted": defaulted.astype(int),
    }


if __name__ == "__main__":
    book = loan_book()
    with Path(__file__).with_name("loans.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([book, *zip(*book.values(), strict=True)])

"""Writes two synthetic tables of applications with bureau codes, a year apart. No row describes a real person."""

import csv
from pathlib import Path

import numpy as np

HOUSING_RISKS = {"Owner": -0.4, "Mortgage": -0.3, "Renting": 0.3, "With parents": 0.1}
# The codes of `bureau_score`, each with its share of the rows and what it adds to the log-odds of going bad
SCORE_CODES = {-9: (0.07, 1.9), -8: (0.06, 0.6), -7: (0.05, -1.2)}
NEVER_LATE = 999


def applications(n_rows, seed, downturn=0.0):
    """Return the columns by name. A downturn adds to the log-odds of those who use most of their credit."""
    rng = np.random.default_rng(seed)
    score = rng.normal(670, 65, n_rows).clip(400, 850).astype(int)
    utilisation = (100 * rng.beta(1.4, 2, n_rows)).astype(int)
    months_since_late = np.where(rng.random(n_rows) < 0.6, NEVER_LATE, rng.integers(0, 48, n_rows))
    income = (rng.lognormal(10.6, 0.45, n_rows) // 100 * 100).astype(int)
    housing = rng.choice(list(HOUSING_RISKS), n_rows, p=[0.2, 0.35, 0.35, 0.1])

    score_risk = (670 - score) / 60
    draw = rng.random(n_rows)
    for code, (share, risk) in SCORE_CODES.items():
        has_code = (draw >= 0) & (draw < share)
        score[has_code], score_risk[has_code] = code, risk
        draw -= share
    log_odds = -3.3 + score_risk + utilisation / 60 + 1.4 * np.exp(-months_since_late / 15)
    log_odds += [HOUSING_RISKS[kind] for kind in housing] - 0.5 * np.log(income / 40_000)
    log_odds += downturn * (utilisation > 50)
    return {
        "bureau_score": score,
        "months_since_late": months_since_late,
        "utilisation": utilisation,
        "income": np.where(rng.random(n_rows) < 0.03, "", income.astype(str)),
        "housing": housing,
        "bad": (rng.random(n_rows) < 1 / (1 + np.exp(-log_odds))).astype(int),
    }


if __name__ == "__main__":
    tables = {"applications.csv": applications(6000, seed=0), "applications_later.csv": applications(1200, 1, 0.7)}
    for name, columns in tables.items():
        with Path(__file__).with_name(name).open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])

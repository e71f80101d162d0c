"""A synthetic lender: its models, and months of applications into which faults of a known kind can be put."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

import tree2code

INPUTS = ["debt", "income", "age", "job"]
POLICY = {
    "name": "Loans",
    "decision": {"cutoff": 0.3},
    "inputs": {
        "debt": {"label": "Debt ratio", "reason": "Debts"},
        "income": {"label": "Yearly income", "reason": "Income"},
        "job": {"label": "Occupation", "reason": "Job"},
        "age": {"reason": "Age"},
    },
}


def applications(rng, size, faults=()):
    """Rows whose risk rests on debt, income and job, and not on age."""
    move = 0.5 if "population" in faults else 0
    debt, income, age = rng.normal(size=(3, size)) + np.array([[move], [-move], [-move]])
    job = rng.choice(["Clerk", "Nurse", "Sales"], size)
    signal = 1.3 * debt - 0.6 * income + 0.7 * (job == "Sales")
    log_odds = -2 + (rng.permutation(signal) if "ranking" in faults else signal) + ("outcomes" in faults)
    rows = pd.DataFrame(
        {
            "debt": (35 + 8 * debt).round(1),
            "income": (40_000 * np.exp(0.4 * income)).round(),
            "age": (45 + 6 * age).round(),
            "job": job,
            "bad": (rng.random(size) < 1 / (1 + np.exp(-log_odds))).astype(int),
        }
    )
    is_touched = rng.random(size) < 0.5
    if "blank" in faults:
        rows.loc[is_touched, "debt"] = np.nan
    if "new_categories" in faults:
        rows["job"] = rows.job.replace("Sales", "Retail")
    if "unit" in faults:
        rows["income"] /= 1000
    if "stuck" in faults:
        rows["debt"] = 30.0
    if "out_of_range" in faults:
        rows.loc[rng.random(size) < 0.1, "debt"] = 9999
    return rows


def months(starts, seed=1, n_months=6, size=2000):
    """Months from 2025-01. `starts` gives the month in which each fault begins."""
    rng = np.random.default_rng(seed)
    parts = []
    for month in range(1, n_months + 1):
        faults = [fault for fault, start in starts.items() if month >= start]
        parts.append(applications(rng, size, faults).assign(month=f"2025-{month:02}"))
    return pd.concat(parts, ignore_index=True)


@cache
def tree():
    rows = applications(np.random.default_rng(0), 12_000)
    return tree2code.train(rows, "bad", policy=POLICY, max_depth=4, ccp_alpha=0, min_samples_leaf=300)


@cache
def boosted():
    """An ensemble whose baseline is of rows that it was not fitted on."""
    rng = np.random.default_rng(0)
    fitting, later = applications(rng, 3000), applications(rng, 4000)
    inputs = fitting[INPUTS].astype({"job": "category"})
    fitted = HistGradientBoostingClassifier(max_iter=12, max_depth=3, learning_rate=0.3).fit(inputs, fitting.bad)
    return tree2code.convert(tree2code.convert(fitted, inputs.assign(bad=fitting.bad), target="bad"), later, cutoff=0.3)

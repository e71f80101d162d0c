"""Small synthetic loan books, and what pandas says of a model's rules on them."""

import numpy as np
import pandas as pd

import tree2code

QUICK = {"ccp_alpha": 0.0, "min_samples_leaf": 40, "max_depth": 2, "holdout": 0}


def book(n_rows=1200, seed=0, shift=0.0):
    """A table in which debt and arrears raise the risk, and so do the code -8 and a blank score."""
    rng = np.random.default_rng(seed)
    debt = rng.uniform(0, 80, n_rows).round(1)
    arrears = rng.poisson(0.8, n_rows)
    job = rng.choice(["Office", "Sales", "Trades, other"], n_rows)
    score = rng.integers(300, 900, n_rows).astype(float)
    score = np.where(rng.random(n_rows) < 0.3, rng.choice([-7, -8, np.nan], n_rows), score)
    is_risky_code = (score == -8) | np.isnan(score)
    log_odds = -4.8 + shift + debt / 14 + 0.6 * arrears + 0.6 * (job == "Sales") + 1.5 * is_risky_code
    log_odds -= 1.0 * (score == -7)
    log_odds += np.where(score > 0, (600 - score) / 250, 0)
    return pd.DataFrame(
        {
            "debt": debt,
            "arrears": arrears,
            "job": job,
            "score": score,
            "opened": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, n_rows), "D"),
            "bad": (rng.random(n_rows) < 1 / (1 + np.exp(-log_odds))).astype(int),
        }
    )


def policy(**decision):
    inputs = {name: {"reason": f"Because of {name}"} for name in ("debt", "arrears", "job", "score", "opened")}
    inputs["debt"]["direction"] = inputs["arrears"]["direction"] = "up"
    return {"decision": {"cutoff": 0.5, **decision}, "inputs": inputs}


def train(frame, **options):
    return tree2code.train(frame, "bad", **QUICK | options)


def cells(groups):
    """A table with the given number of rows and of bad rows for each pair of `x` and `z`."""
    rows = [(x, z, int(row < n_bad)) for (x, z), (n_rows, n_bad) in groups.items() for row in range(n_rows)]
    return pd.DataFrame(rows, columns=["x", "z", "bad"])


def probabilities(model, frame):
    return model.predict_proba(frame)[:, 1]


def real_rates(model, frame, weights=1.0, outcome=None):
    """For each row, the weighted mean outcome of the rows that share its rule."""
    outcome = frame.bad if outcome is None else outcome
    parts = pd.DataFrame({"weight": weights, "total": weights * outcome}, index=frame.index)
    sums = parts.groupby(model.rule_id(frame)).transform("sum")
    return (sums.total / sums.weight).to_numpy()


def node_of(model, frame):
    """Each row's leaf, by its number in `show`."""
    return model.walker.leaves(model.encode(frame))


def breaks_a_direction(model):
    return any(finding.check == "direction" and finding.level == "failure" for finding in model.evaluation.findings)

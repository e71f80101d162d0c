"""A table of customers, each with several nearly equal rows, and an outcome that nothing predicts."""

import numpy as np
import pandas as pd

from tree2code.analysis.sample import out_of_sample_rows
from tree2code.api.arguments import as_source
from tree2code.api.measured_rows import read_measured

ROWS_EACH = 6


def customers(n_customers=100, seed=0):
    rng = np.random.default_rng(seed)
    customer = rng.permutation(np.arange(n_customers).repeat(ROWS_EACH))
    first_day = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, n_customers)[customer], "D")
    return pd.DataFrame(
        {
            "customer": customer + 1,
            "applied_on": first_day + pd.to_timedelta(rng.integers(0, 60, len(customer)), "D"),
            "income": rng.uniform(20, 90, n_customers)[customer] + rng.normal(0, 0.001, len(customer)),
            "debt": rng.uniform(0, 50, n_customers)[customer] + rng.normal(0, 0.001, len(customer)),
            "bad": (rng.random(n_customers) < 0.4)[customer].astype(int),
        }
    )


def sides(model, table, column="customer"):
    """Returns a column's cells in the training rows and in the holdout, as the model finds them again."""
    rows = read_measured(model, as_source(table, {}), None, None, carry=[column])
    is_unseen = out_of_sample_rows(model, rows)
    return rows.carried[column][~is_unseen].tolist(), rows.carried[column][is_unseen].tolist()

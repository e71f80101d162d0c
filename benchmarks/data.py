"""The tables that the benchmarks run on."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification, make_regression

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"  # rows that need it are left out without it


@lru_cache(maxsize=1)
def synthetic(rows, classes=2, columns=20, narrow=True):
    """With `narrow`, values are exact in float32, so that peers which narrow them see the same table."""
    if classes:
        X, y = make_classification(rows, columns, n_informative=min(10, columns - 2), n_classes=classes, random_state=1)
    else:
        X, y = make_regression(rows, columns, noise=10, random_state=1)
    return np.ascontiguousarray(X.astype(np.float32) if narrow else X, np.float64), y

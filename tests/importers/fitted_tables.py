"""Seeded tables to fit other libraries on, and the check that a conversion is exact."""

import numpy as np
import pandas as pd

import tree2code

NUMBERS, TEXTS = ["price", "count", "ratio", "big"], ["job", "city"]


def random_table(seed, classes=2, gaps=True, rows=300):
    """Decimals, zeros, gaps and categories. With no classes the target is a positive number."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "price": rng.lognormal(3, 1, rows).round(2),
            "count": rng.integers(-2, 4, rows).astype(float),
            "ratio": rng.normal(size=rows).round(1),
            "big": 2.0**24 + rng.integers(0, 40, rows),
            "job": rng.choice(["Sales", "Office", "Mgr", "Self", "Pilot"], rows, p=[0.3, 0.3, 0.2, 0.18, 0.02]),
            "city": rng.choice(["Oslo", "Lima", "Rome"], rows),
        }
    )
    signal = np.log(X.price) + (X["count"] == 0) + X.ratio + X.job.isin(["Sales", "Mgr"]) + (X.city == "Lima")
    if gaps:
        X = X.mask(rng.random(X.shape) < 0.08)
        signal += 2 * X.ratio.isna() + X.job.isna()
    signal = signal.to_numpy() + rng.normal(size=rows)
    y = np.searchsorted(np.quantile(signal, np.arange(1, classes) / classes), signal) if classes else signal**2
    return X, y


def as_categories(X):
    return X.astype(dict.fromkeys(TEXTS, "category"))


def assert_exact(fitted, X, to=()):
    """The source is asked through the verifier, on derived rows, and again here with nothing in between."""
    model = tree2code.convert(fitted)
    report = tree2code.verify(model, X, source=fitted, to=list(to))
    assert report.ok, str(report)
    assert report.outcomes[-1].rows > len(X)
    in_float32 = "XGBoost" in model.provenance.source
    if model.classes:
        assert np.array_equal(model.predict(X), np.ravel(fitted.predict(X)))
        ours, theirs = model.predict_proba(X), fitted.predict_proba(X)
    else:
        ours, theirs = model.predict(X), fitted.predict(X)
    tolerance = 1e-5 if in_float32 else 1e-15 if model.link.uses_exp else 0
    assert np.allclose(ours, theirs, rtol=tolerance, atol=tolerance)
    return model

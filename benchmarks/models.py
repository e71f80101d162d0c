"""The fitted models that are scored, each with rows for it."""

from functools import cache

import joblib
import lightgbm
import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

import tree2code
from benchmarks.c_calls import CACHE
from benchmarks.data import SHARED, synthetic

TREES = [f"one tree of depth {depth}" for depth in (5, 8, 14)]
PUBLISHED = ["nyc-taxi", "airline", "mtpl2"] if SHARED.is_dir() else []
BOOSTED = ["100 boosted trees of 31 leaves", "100 boosted trees of depth 6", *PUBLISHED]
FORESTS = ["a forest of 100", "a forest of 1,000"]


@cache
def fitted_with_rows(name):
    if name in PUBLISHED:
        file = SHARED / "models" / "lightgbm" / f"{name}.txt"
        return lightgbm.Booster(model_file=file), _rows_for(tree2code.load(file), 50_000)
    X, y = synthetic(200_000)
    fitted = joblib.Memory(CACHE, verbose=0).cache(fit)(name, X[:100_000], y[:100_000])
    return fitted, X[100_000:][: 100_000 if name in TREES else 5_000 if name == FORESTS[1] else 50_000]


def fit(name, X, y):
    if name in TREES:
        return DecisionTreeClassifier(max_depth=int(name.split()[-1]), random_state=0).fit(X, y)
    if name in FORESTS:
        trees = int(name.split()[-1].replace(",", ""))
        return RandomForestClassifier(trees, max_depth=10, random_state=0).fit(X[:20_000], y[:20_000])
    shape = {"num_leaves": 64, "max_depth": 6} if "depth" in name else {}
    return lightgbm.train({"objective": "binary", "verbose": -1, **shape}, lightgbm.Dataset(X, y), 100)


def _rows_for(model, count):
    """No rows come with the published models, so these are drawn around their thresholds."""
    rng, columns = np.random.default_rng(0), []
    for at, feature in enumerate(model.features):
        cuts = np.concatenate([[0], *(tree.threshold[tree.feature == at] for tree in model.trees)])
        near = rng.choice(cuts, count) + rng.normal(size=count) * (cuts.std() / 4 or 1)
        columns.append(rng.choice(feature.codes, count) if feature.is_categorical else near)
    return np.column_stack(columns).astype(np.float32).astype(np.float64)

"""Training one exact tree."""

from functools import partial

import numpy as np
import xgboost
import ydf
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from benchmarks.data import SHARED, synthetic
from benchmarks.timing import Race
from tree2code import TreeClassifier, TreeRegressor
from tree2code.tables import Source, read_dataset

REAL_FILES = {
    "credit/taiwan-default.csv": "default payment next month",
    "credit/give-me-some-credit-sample.csv": "SeriousDlqin2yrs",
    "general/adult.data": "last",
    "general/bank-marketing-full.parquet": "y",
    "general/diamonds.csv": "price",
}


def cases():
    for rows in (180_000, 1_000_000):
        for depth in (6, None):
            yield f"{rows:,} x 20, {_depth(depth)}", partial(_two_classes, rows, depth)
    for depth in (6, None):
        for kind in (
            "entropy",
            "10 classes",
            "regression",
            "weights",
            "gaps",
            "categories",
            "few values",
            "float64",
        ):
            yield f"180,000 x 20, {kind}, {_depth(depth)}", partial(_variant, kind, depth)
        for file in REAL_FILES if SHARED.is_dir() else ():
            yield f"{file.partition('/')[2]}, {_depth(depth)}", partial(_real, file, depth)
        yield f"1,000 x 20, {_depth(depth)}", lambda depth=depth: _race(1, *synthetic(1000), max_depth=depth)
    yield "A chain 1,000 levels deep, 1,000 x 1", partial(_chain, 1, 1)
    yield "A chain 1,000 levels deep, 10,000 x 20", partial(_chain, 10, 20)
    yield "Choosing alpha by 5 folds, 10,000 x 20", _choosing_alpha


def _depth(depth):
    return f"depth {depth}" if depth else "unlimited"


def _race(goal, X, y, weights=None, categorical=None, regression=False, **settings):
    ours, theirs = (TreeRegressor, DecisionTreeRegressor) if regression else (TreeClassifier, DecisionTreeClassifier)

    def agree(our_tree, their_tree, _):
        """Ties may fall differently, and our sets of categories may fit better."""
        behind = their_tree.score(X, y, weights) - our_tree.score(X, y, weights)
        assert (behind if categorical else abs(behind)) < 0.005, behind

    return Race(
        goal,
        lambda: ours(categorical_features=categorical, **settings).fit(X, y, weights),
        {"scikit-learn": lambda: theirs(**settings).fit(X, y, weights)},
        agree,
    )


def _two_classes(rows, depth):
    X, y = synthetic(rows)
    race = _race(10, X, y, max_depth=depth)
    table = {f"x{at}": np.ascontiguousarray(column, np.float32) for at, column in enumerate(X.T)} | {"y": y}
    one_tree = {"n_estimators": 1, "learning_rate": 1, "reg_lambda": 0, "min_child_weight": 0, "n_jobs": 1}
    cart = ydf.CartLearner(
        label="y",
        max_depth=depth + 1 if depth else -1,
        min_examples=1,
        validation_ratio=0.0,
        sorting_strategy="PRESORT",
        num_threads=1,
    )
    race.peers["XGBoost exact"] = lambda: xgboost.XGBRegressor(
        tree_method="exact", max_depth=depth or 200, **one_tree
    ).fit(X, y)
    race.peers["YDF CART"] = lambda: cart.train(table, verbose=0)
    race.more_goals["the same"] = (3, ["XGBoost exact", "YDF CART"])
    as_scikit_learn = race.agree

    def agree(ours, theirs, name):
        if name == "scikit-learn":
            return as_scikit_learn(ours, theirs, name)
        accuracy = np.mean((theirs.predict(table if name == "YDF CART" else X) > 0.5) == y)
        assert abs(accuracy - ours.score(X, y)) < (0.03 if name == "YDF CART" else 0.005)  # YDF splits by entropy
        return None

    race.agree = agree
    return race


def _variant(kind, depth):
    X, y = synthetic(180_000, {"10 classes": 10, "regression": 0}.get(kind, 2), narrow=kind != "float64")
    rng, X = np.random.default_rng(0), X.copy()
    if kind == "gaps":
        X[rng.random(X.shape) < 0.1] = np.nan
    elif kind == "few values":
        X = X.round().clip(-4, 4)
    elif kind == "categories":
        X[:, :8] = X[:, :8].round().clip(-4, 4) * 5 % 9
    settings = {
        "entropy": {"criterion": "entropy"},
        "regression": {"regression": True},
        "weights": {"weights": rng.uniform(0.5, 2, len(y))},
        "categories": {"categorical": list(range(8))},
    }
    return _race(5, X, y, max_depth=depth, **settings.get(kind, {}))


def _real(file, depth):
    """scikit-learn gets categories as their codes, which is less work for it than one-hot columns."""
    data = read_dataset(Source(str(SHARED / file), header=not file.endswith(".data")), REAL_FILES[file])
    categorical = [at for at, feature in enumerate(data.features) if feature.is_categorical]
    X = np.ascontiguousarray(data.encoded)
    return _race(5, X, data.target, categorical=categorical, regression=not data.classes, max_depth=depth)


def _chain(repeats, columns):
    x = np.arange(1001).repeat(repeats)
    return _race(1, x[:, None] * np.arange(1.0, columns + 1), x % 2)


def _choosing_alpha():
    X, y = synthetic(20_000)
    (X, held_X), (y, held_y) = np.split(X, 2), np.split(y, 2)
    search = GridSearchCV(
        DecisionTreeClassifier(), {"ccp_alpha": np.geomspace(1e-5, 1e-2, 20)}, scoring="neg_brier_score"
    )

    def agree(ours, theirs, _):
        assert ours.score(held_X, held_y) > theirs.best_estimator_.score(held_X, held_y) - 0.02

    return Race(
        50,
        lambda: TreeClassifier(ccp_alpha="cv").fit(X, y),
        {"GridSearchCV": lambda: search.fit(X, y)},
        agree,
    )

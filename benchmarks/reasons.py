"""How often an ensemble's first reason is the row's own exact first Shapley factor, on real credit tables."""

from functools import partial

import numpy as np
import pandas as pd
import xgboost
from catboost import CatBoostClassifier, Pool
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import train_test_split

import tree2code
from benchmarks.budgets import NINE
from benchmarks.data import SHARED
from tree2code.tables import Source, read_dataset

# By library: its estimator, and its own exact values of some rows, if it can compute them
LIBRARIES = {
    "LightGBM": (partial(LGBMClassifier, verbose=-1), lambda fitted, rows: fitted.predict(rows, pred_contrib=True)),
    "XGBoost": (
        xgboost.XGBClassifier,
        lambda fitted, rows: fitted.get_booster().predict(xgboost.DMatrix(rows), pred_contribs=True),
    ),
    "CatBoost": (
        partial(CatBoostClassifier, iterations=100, verbose=0, allow_writing_files=False),
        lambda fitted, rows: fitted.get_feature_importance(Pool(rows), type="ShapValues"),
    ),
    "Random forest": (RandomForestClassifier, None),
}
HEADER = f"| Table | {' | '.join(LIBRARIES)} |\n|---{'|---' * len(LIBRARIES)}|"
_POLICY = {"positive": 1, "decision": {"approval_rate": 0.75}}


def cases():
    for file in NINE if SHARED.is_dir() else ():
        if file.startswith("credit/"):
            yield file.removeprefix("credit/"), partial(_agreements, file)


def report(work, agreements):
    cells = (", ".join(f"{share:.0%}" for share in shares) for shares in agreements)
    print(f"| {work} | {' | '.join(cells)} |", flush=True)


def _agreements(file):
    """Return, for each library, the share that the sheet states, and that against the library's values on new rows."""
    target, drop, _ = NINE[file]
    data = read_dataset(Source(str(SHARED / file)), target, drop=drop)
    inputs = pd.DataFrame(data.encoded).add_prefix("x")
    is_bad = (data.target == np.bincount(data.target).argmin()).astype(int)
    fitting, new, outcomes, _ = train_test_split(inputs, is_bad, test_size=0.3, random_state=0)

    agreements = []
    for estimator, exact_values in LIBRARIES.values():
        fitted = estimator(random_state=0).fit(fitting, outcomes)
        model = tree2code.convert(fitted, fitting.assign(bad=outcomes), target="bad", policy=_POLICY)
        shares = [model.evaluation.reason_agreement.same_first]
        if exact_values:
            declined = new[model.predict(new) == 1]
            ours = pd.DataFrame(model.contributions(declined)).drop(columns="contribution_base").idxmax(axis=1)
            theirs = inputs.columns[exact_values(fitted, declined)[:, :-1].argmax(axis=1)]
            shares.append(np.mean(ours == "contribution_" + theirs))
        agreements.append(shares)
    return agreements

"""How good a tree is for its number of rules: the guided search beside CART, on the same folds of real tables."""

from bisect import bisect_left
from functools import cache, partial

import numpy as np
from sklearn.metrics import brier_score_loss, r2_score, roc_auc_score
from sklearn.model_selection import RepeatedKFold, RepeatedStratifiedKFold

from benchmarks.data import SHARED
from tree2code import TreeClassifier, TreeRegressor
from tree2code.tables import Source, read_dataset

BUDGETS = (8, 16, 32)
HEADER = "| Table | Search | 8 rules | 16 | 32 |\n|---|---|---|---|---|"
SEARCHES = ("guided", "CART, best first", "CART, pruned")
LEAF_ROWS = 20

# By file: the target, the columns to leave out, and for a graded target the lowest grade that counts as positive
NINE = {
    "credit/hmeq.csv": ("BAD", (), None),
    "credit/credit-data.csv": ("Status", (), None),
    "credit/german-credit.csv": ("creditability", (), None),
    "credit/give-me-some-credit-sample.csv": ("SeriousDlqin2yrs", (), None),
    "credit/lending-club.csv": ("Class", (), None),
    "credit/taiwan-default.csv": ("default payment next month", ("ID",), None),
    "general/adult.data": ("last", (), None),
    "general/bank-marketing-full.parquet": ("y", ("duration",), None),
    "general/wine-quality-white.csv": ("quality", (), 6),
}
OTHERS = {
    "credit/crx.data": ("last", (), None),
    "general/titanic.csv": ("Survived", ("PassengerId", "Name", "Ticket", "Cabin"), None),
    "general/bank-marketing.csv": ("y", (), None),
    "general/wine-quality-red.csv": ("quality", (), 6),
}
AMOUNTS = {
    "general/ames-train.csv": ("SalePrice", ("Id",), None),
    "general/diamonds.csv": ("price", (), None),
    "credit/lgd.csv": ("lgd_time", ("Recovery_rate", "y_logistic", "lnrr", "Y_probit"), None),
}
TABLES = NINE | OTHERS | AMOUNTS


def cases():
    if not SHARED.is_dir():
        return
    for group, files in {"the nine": NINE, "four others": OTHERS, "three amounts": AMOUNTS}.items():
        measure = "R-squared" if files is AMOUNTS else "AUC"
        for file in files:
            yield f"{file.partition('/')[2]}, {measure}", partial(_mean, [file], measure)
        yield f"Mean of {group}, {measure}", partial(_mean, files, measure)
        if files is not AMOUNTS:
            yield f"Mean of {group}, Brier score", partial(_mean, files, "Brier score")


def report(work, figures):
    for search, by_budget in zip(SEARCHES, figures, strict=True):
        print(f"| {work} | {search} | {' | '.join(f'{figure:.4f}' for figure in by_budget)} |", flush=True)


def _mean(files, measure):
    """Return the mean figure over the folds and then over the tables, by search and budget."""
    score = {"AUC": roc_auc_score, "Brier score": brier_score_loss, "R-squared": r2_score}[measure]

    def of_fold(truth, predictions):
        return [[score(truth, predicted) for predicted in by_budget] for by_budget in predictions]

    return np.mean([np.mean([of_fold(*fold) for fold in _test_predictions(file)], axis=0) for file in files], axis=0)


@cache
def _test_predictions(file):
    """Return each test fold's outcomes, and its predictions by search and budget. Three folds are drawn three times."""
    target, drop, lowest_grade = TABLES[file]
    data = read_dataset(Source(str(SHARED / file), header=not file.endswith(".data")), target, drop=drop)
    X, y = data.encoded, data.target
    if lowest_grade:
        y = np.take(data.classes, y) >= lowest_grade
    categorical = [index for index, feature in enumerate(data.features) if feature.is_categorical]
    estimator = partial(TreeClassifier, criterion="entropy") if data.classes else TreeRegressor
    tree = partial(estimator, min_samples_leaf=LEAF_ROWS, categorical_features=categorical)
    splitter = RepeatedStratifiedKFold if data.classes else RepeatedKFold

    folds = []
    for training, test in splitter(n_splits=3, n_repeats=3, random_state=0).split(X, y):
        rows = X[training], y[training]
        trees = [
            [tree(search="guided", max_leaf_nodes=budget).fit(*rows) for budget in BUDGETS],
            [tree(max_leaf_nodes=budget).fit(*rows) for budget in BUDGETS],
            [_pruned_to(budget, tree, rows) for budget in BUDGETS],
        ]
        folds.append((y[test], [[fitted.model_.predict_raw(X[test])[:, -1] for fitted in row] for row in trees]))
    return folds


def _pruned_to(budget, tree, rows):
    """Return the largest tree on the path of cost-complexity pruning that is within the budget."""
    alphas = tree().cost_complexity_pruning_path(*rows).ccp_alphas
    position = bisect_left(alphas, True, key=lambda alpha: tree(ccp_alpha=alpha).fit(*rows).get_n_leaves() <= budget)
    return tree(ccp_alpha=alphas[position]).fit(*rows)

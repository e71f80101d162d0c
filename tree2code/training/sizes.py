"""Measures how quality moves with the number of rules, so that a user can choose a budget.

Each size gets its own search, in each fold of the training rows. The holdout takes no part, and so still measures
the chosen tree fairly.
"""

from dataclasses import replace

import numpy as np
from msgspec import structs

from tree2code.analysis.metrics import measure_figures
from tree2code.ir import Model
from tree2code.ir.metadata import Figures, SizeCurve, SizeTried
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.guided.search import MAX_GUIDED_RULES
from tree2code.training.pruning import prune
from tree2code.training.searching import TreeSearch

_ROUND_SIZES = (2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256, 512, 1024, 4096)
_N_SIZES = 7
_ENOUGH_ROWS = 7_000  # to tell sizes apart, since all are measured on the same rows


def measure_sizes(model: Model, search: TreeSearch, data: Dataset) -> SizeCurve:
    """Return the figures of trees of the model's own budget, and of some round sizes up to twice that."""
    settings = model.provenance.settings
    assert settings and settings.max_leaf_nodes
    budget = settings.max_leaf_nodes
    largest = min(2 * budget, MAX_GUIDED_RULES) if settings.search == "guided" else 2 * budget
    others = [size for size in _ROUND_SIZES if size <= largest and size != budget]
    sizes = sorted([*others[1 - _N_SIZES :], budget])

    figures_by_fold = []
    n_measured = 0
    for rows, trees in search.fold_trees(sizes):
        weights = None if data.weights is None else data.weights[rows]
        fold_models = [replace(model, trees=(prune(grown, settings.ccp_alpha).tree,)) for grown in trees]
        encoded, target = data.encoded[rows], data.target[rows]
        figures_by_fold.append([measure_figures(one, one.raw_scores(encoded), target, weights) for one in fold_models])
        n_measured += len(rows)
        if n_measured >= _ENOUGH_ROWS:
            break
    means = map(_mean_figures, zip(*figures_by_fold, strict=True))
    return SizeCurve(len(figures_by_fold), tuple(map(SizeTried, sizes, means)))


def _mean_figures(folds: tuple[Figures, ...]) -> Figures:
    """Return each figure's mean over the folds that have it."""
    means = {}
    for name in ("r2", "rmse", "mae", "auc", "accuracy", "brier"):
        values = [getattr(fold, name) for fold in folds if getattr(fold, name) is not None]
        if values:
            means[name] = float(np.mean(values))
    return structs.replace(Figures(sum(fold.rows for fold in folds), folds[0].weighted), **means)

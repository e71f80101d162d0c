"""Chooses a tree's leaf size, depth and pruning alpha by cross-validation.

Only one tree is grown for each fold and leaf size. Every depth and alpha is a pruning of that tree, so their losses
need no further growing or predicting.

The candidate with the fewest leaves wins, among those that are about as good as the best. A candidate is about as
good if its loss is within one standard error of the best, and also within 1% of what the best gains over a single
leaf. The second limit keeps a weak signal or a rare class from being pruned away.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from tree2code.ir import Bools, Floats, Ints
from tree2code.ir.metadata import Candidate, Selection
from tree2code.progress import progress
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.best_first import grow_best_first
from tree2code.training.cart.growing import grow
from tree2code.training.cart.ranking import RankedTable
from tree2code.training.cart.settings import GrowthSettings
from tree2code.training.folds import ENOUGH_VALIDATION_ROWS, plan_folds
from tree2code.training.losses import node_losses, sum_over_leaves
from tree2code.training.pruning import risks

DEPTHS = (2, 3, 4, 5, 6, 8, 10, 15, None)
_N_ALPHAS = 81
MIN_LEAF_SIZE = 5
_SHARE_OF_GAIN_TO_GIVE_UP = 0.01

# The last axis of the table of results
_LEAVES, _LOSS, _TRAINING_LOSS = range(3)


class _GridPoint(NamedTuple):
    """A candidate, as its indices into the leaf sizes, depths and alphas that were tried."""

    leaf_size: int
    depth: int
    alpha: int


def leaf_sizes_for(n_rows: int) -> tuple[int, ...]:
    """Return the values of `min_samples_leaf` to try, in ascending order. A large table tries fewer, larger ones."""
    smallest = max(MIN_LEAF_SIZE, round(n_rows**0.5 / 20))
    largest = max(MIN_LEAF_SIZE, n_rows // 20)
    factors = (1, 2, 4, 10) if n_rows < ENOUGH_VALIDATION_ROWS // 2 else (1, 4)
    return tuple(factor * smallest for factor in factors if factor * smallest <= largest)


def cross_validate(
    data: Dataset,
    rows: Ints,
    settings: GrowthSettings,
    leaf_sizes: Sequence[int],
    depths: Sequence[int | None],
    alpha: float | None,
    groups: Ints | None,
) -> Selection:
    """Choose among the leaf sizes and the depths, which must ascend. If `alpha` is None, choose that too.

    Rows that have the same number in `groups` stay in one fold.
    """
    fold_of_row, n_folds = plan_folds(data.target[rows], None if groups is None else groups[rows], settings.seed)
    ranked = RankedTable(data, settings.n_jobs)
    alphas = _alphas_to_try(data, ranked, rows, settings) if alpha is None else np.array([alpha])
    results = np.empty((n_folds, len(leaf_sizes), len(depths), len(alphas), 3))
    single_leaf_losses = np.empty(n_folds)
    for fold, size_index in progress(list(product(range(n_folds), range(len(leaf_sizes)))), "Cross-validating"):
        fold_settings = replace(settings, min_samples_leaf=leaf_sizes[size_index], max_depth=depths[-1])
        grown = grow_best_first(data, ranked, fold_settings, rows[fold_of_row != fold])
        losses = node_losses(data, grown, rows[fold_of_row == fold])
        node_results = np.column_stack([np.ones(len(grown.tree)), losses.validation, losses.training])
        results[fold, size_index] = [sum_over_leaves(grown, node_results, depth, alphas) for depth in depths]
        single_leaf_losses[fold] = losses.validation[0]

    means = results.mean(axis=0)
    best = _GridPoint(*map(int, np.unravel_index(means[..., _LOSS].argmin(), means.shape[:3])))
    gain_of_best = max(0.0, single_leaf_losses.mean() - means[*best, _LOSS])
    chosen = _simplest(means, _about_as_good(results[..., _LOSS], best, gain_of_best))

    def candidate(point: _GridPoint) -> Candidate:
        settings_tried = (leaf_sizes[point.leaf_size], depths[point.depth], float(alphas[point.alpha]))
        return Candidate(*settings_tried, *means[point].tolist())

    leaves_by_alpha = means[chosen.leaf_size, chosen.depth, :, _LEAVES]
    alphas_with_new_trees = np.flatnonzero(np.diff(leaves_by_alpha, prepend=0))
    return Selection(
        measure="log loss" if data.classes else "mean squared error",
        folds=n_folds,
        chosen=candidate(chosen),
        best=candidate(best),
        by_depth=[candidate(chosen._replace(depth=index, alpha=0)) for index in range(len(depths))],
        by_alpha=[candidate(chosen._replace(alpha=index)) for index in alphas_with_new_trees.tolist()],
    )


def _alphas_to_try(data: Dataset, ranked: RankedTable, rows: Ints, settings: GrowthSettings) -> Floats:
    """Return 0, and then alphas evenly spaced on a log scale up to the root's risk, which prunes every split."""
    root_risk = risks(grow(data, ranked, replace(settings, max_depth=0), rows))[0]
    return np.append(0.0, root_risk * np.geomspace(0.1 / len(rows), 1, _N_ALPHAS))


def _about_as_good(fold_losses: Floats, best: _GridPoint, gain_of_best: float) -> Bools:
    """Return whether each candidate is about as good as the best, from losses by (fold, leaf size, depth, alpha)."""
    n_folds = len(fold_losses)
    best_losses = fold_losses[:, *best]
    gain_to_give_up = _SHARE_OF_GAIN_TO_GIVE_UP * gain_of_best
    # One fold gives no standard error, but a table that needs only one is large, and its error is small.
    standard_error = best_losses.std(ddof=1) / np.sqrt(n_folds) if n_folds > 1 else gain_to_give_up / 10
    extra_losses = np.moveaxis(fold_losses, 0, -1) - best_losses
    return np.asarray(extra_losses.mean(axis=-1) <= min(gain_to_give_up, standard_error))


def _simplest(means: Floats, is_eligible: Bools) -> _GridPoint:
    """Return the eligible candidate with the fewest leaves, and of those the one with the lowest loss.

    Several candidates may give the same trees. Of those, take the largest leaf size, the greatest depth, and the
    middle of their alphas.
    """
    leaves, losses = means[..., _LEAVES], means[..., _LOSS]
    has_fewest_leaves = is_eligible & (leaves == leaves[is_eligible].min())
    tied = np.argwhere(has_fewest_leaves & (losses == losses[has_fewest_leaves].min()))
    last_size_and_depth = tied[-1, :2]
    tied = tied[(tied[:, :2] == last_size_and_depth).all(axis=1)]
    return _GridPoint(*tied[len(tied) // 2].tolist())

"""Choosing depth, leaf size and alpha by cross-validation.

One tree is grown per fold and leaf size. Every depth and alpha is a pruning of it, so their losses
come from sums kept on its nodes, with no further growing or predicting.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from tree2code.analysis.sampling import folds_of
from tree2code.ir import Floats, Ints
from tree2code.ir.walker import Walker
from tree2code.progress import progress
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.cart.growing import grow
from tree2code.training.cart.ranking import Ranked
from tree2code.training.cart.settings import Grown, Growth
from tree2code.training.pruning import collapse_alphas, parents, prune, risks

FOLDS = 5
DEPTHS = (2, 3, 4, 5, 6, 8, 10, 15, None)
_ALPHAS_TRIED = 81  # from the root's impurity down, evenly on a log scale
_ENOUGH_VALIDATION_ROWS = 100_000  # large tables need not run every fold
# "About as good": within one standard error of the best, and within this share of what the best
# gains over a single leaf. The second limit is what keeps a weak or rare signal from being pruned away.
_GAIN_TO_GIVE_UP = 0.01


@dataclass(frozen=True)
class Candidate:
    min_samples_leaf: int
    max_depth: int | None
    ccp_alpha: float
    leaves: float  # means over the folds
    loss: float
    training_loss: float


@dataclass(frozen=True)
class Selection:
    measure: str
    folds: int
    chosen: Candidate
    best: Candidate
    by_depth: list[Candidate]  # unpruned, at the chosen leaf size
    by_alpha: list[Candidate]  # at the chosen leaf size and depth

    def as_json(self) -> dict[str, Any]:
        return asdict(self)


def leaf_sizes_for(rows: int) -> tuple[int, ...]:
    """Leaf sizes worth trying, from 5 up. Larger tables start higher, and try fewer."""
    smallest = max(5, round(rows**0.5 / 20))
    factors = (1, 2, 4, 10) if rows < _ENOUGH_VALIDATION_ROWS // 2 else (1, 4)
    return tuple(factor * smallest for factor in factors if factor * smallest <= max(5, rows // 20))


def cross_validate(
    data: Dataset,
    ranked: Ranked,
    rows: Ints,
    growth: Growth,
    leaf_sizes: Sequence[int],
    depths: Sequence[int | None],
    alpha: float | None,
    seed: int,
    groups: Ints | None,
) -> Selection:
    """The smallest tree that is about as good as the best. With `alpha` None, alpha is chosen too."""
    fold, folds = _folds(data, rows, seed, groups)
    alphas = np.array([alpha])
    if alpha is None:
        root_risk = risks(grow(data, ranked, replace(growth, max_depth=0), rows))[0]
        alphas = np.append(0.0, root_risk * np.geomspace(0.1 / len(rows), 1, _ALPHAS_TRIED))
    # (fold, leaf size, depth, alpha, figure), the figures being leaves, loss and training loss
    table = np.empty((folds, len(leaf_sizes), len(depths), len(alphas), 3))
    no_split = np.empty(folds)
    for at, size in progress(list(product(range(folds), range(len(leaf_sizes)))), "Cross-validating"):
        limits = replace(growth, min_samples_leaf=leaf_sizes[size], max_depth=depths[-1])
        grown = grow(data, ranked, limits, rows[fold != at])
        figures = node_figures(data, grown, rows[fold == at])
        table[at, size], no_split[at] = (
            [_along_path(grown, figures, d, alphas) for d in depths],
            figures[0, 1],
        )

    mean, losses = table.mean(axis=0), table[..., 1]
    best = np.unravel_index(mean[..., 1].argmin(), mean.shape[:3])
    behind = np.moveaxis(losses, 0, -1) - losses[:, *best]
    slack = _GAIN_TO_GIVE_UP * max(0.0, no_split.mean() - mean[*best, 1])
    standard_error = losses[:, *best].std(ddof=1) / np.sqrt(folds) if folds > 1 else slack / 10
    good = behind.mean(axis=-1) <= min(slack, standard_error)
    # Among equals, the least restrictive depth, and the middle of the run of alphas that give that tree.
    fewest = good & (mean[..., 0] == mean[..., 0][good].min())
    equals = np.argwhere(fewest & (mean[..., 1] == mean[..., 1][fewest].min()))
    equals = equals[(equals[:, :2] == equals[-1, :2]).all(axis=1)]
    size, depth, step = equals[len(equals) // 2]

    def candidate(size: int, depth: int, step: int) -> Candidate:
        return Candidate(leaf_sizes[size], depths[depth], float(alphas[step]), *mean[size, depth, step].tolist())

    changes = np.flatnonzero(np.diff(mean[size, depth, :, 0], prepend=0))
    return Selection(
        "log loss" if data.classes else "mean squared error",
        folds,
        candidate(size, depth, step),
        candidate(*map(int, best)),
        [candidate(size, other, 0) for other in range(len(depths))],
        [candidate(size, depth, other) for other in changes.tolist()],
    )


def out_of_fold(data: Dataset, growth: Growth, alpha: float, seed: int, groups: Ints | None) -> tuple[Ints, Floats]:
    """Rows, and what a tree that was grown and pruned without each predicts for it. A large table gives only some."""
    rows = np.arange(len(data.target)) if data.weights is None else np.flatnonzero(data.weights > 0)
    fold, folds = _folds(data, rows, seed, groups)
    ranked, values = Ranked(data), []
    tested = [rows[fold == at] for at in range(folds)]
    for at in progress(list(range(folds)), "Predicting out of fold"):
        tree = prune(grow(data, ranked, growth, rows[fold != at]), alpha).tree
        values.append(tree.value[Walker(data.features, [tree]).leaves(data.encoded[tested[at]])])
    return np.concatenate(tested), np.concatenate(values)


def _folds(data: Dataset, rows: Ints, seed: int, groups: Ints | None) -> tuple[Ints, int]:
    """The fold of each of the rows, and how many of the folds to run."""
    own_groups = None if groups is None else groups[rows]
    units = len(rows) if own_groups is None else len(np.unique(own_groups))
    if units < 2:  # one row's copies cannot both grow a tree and test it
        own_groups, units = None, len(rows)
    fold = folds_of(data.target[rows], min(FOLDS, units), seed, own_groups)
    return fold, min(FOLDS, units, -(-FOLDS * _ENOUGH_VALIDATION_ROWS // len(rows)))


def node_figures(data: Dataset, grown: Grown, rows: Ints) -> Floats:
    """(nodes, 3): what each node adds, as a leaf, to the leaves, the loss on `rows` and the training loss."""
    tree, y = grown.tree, data.target[rows]
    leaves = Walker(data.features, [tree]).leaves(data.encoded[rows])
    weights = np.ones(len(rows)) if data.weights is None else data.weights[rows]
    weights = weights / (weights.sum() or 1)

    def below(each: Floats) -> Floats:
        return tree.sum_below(np.bincount(leaves, each, len(tree)).astype(np.float64))

    if data.classes:
        assert tree.counts
        # One row's worth of the overall shares, so that a pure leaf is not infinitely wrong.
        sizes, prior = tree.counts.rows[:, None], np.maximum(tree.value[0], 1 / (tree.counts.rows[0] + 1))
        surprise = -np.log((tree.value * sizes + prior) / (sizes + prior.sum()))
        loss = sum(below(weights * (y == label)) * surprise[:, label] for label in range(len(data.classes)))
        training_loss = (tree.value * surprise).sum(axis=1) * grown.weight / grown.weight[0]
    else:
        offsets, means = y - tree.value[0, 0], tree.value[:, 0] - tree.value[0, 0]
        loss = below(weights * offsets**2) - 2 * means * below(weights * offsets) + means**2 * below(weights)
        training_loss = risks(grown)
    return np.column_stack([np.ones(len(tree)), loss, training_loss])


def _along_path(grown: Grown, figures: Floats, max_depth: int | None, alphas: Floats) -> Floats:
    """(alphas, figures): the sums over the leaves of each pruned tree."""
    # A node is a leaf from its own collapse until its parent's.
    starts = np.searchsorted(alphas, collapse_alphas(grown, max_depth))
    ends = starts[parents(grown.tree)]
    ends[0] = len(alphas)
    ever = starts < ends
    changes = np.zeros((len(alphas) + 1, figures.shape[1]))
    np.add.at(changes, starts[ever], figures[ever])
    np.subtract.at(changes, ends[ever], figures[ever])
    return changes.cumsum(axis=0)[:-1]

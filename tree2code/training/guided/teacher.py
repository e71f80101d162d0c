"""The teacher: gradient-boosted trees that give each row a smooth estimate of its outcome.

Each small tree is fitted to the errors that are left, on a random part of the rows, the columns and the cuts. The
chance makes the sum smooth, which matters more here than the last bit of accuracy. Boosting stops when rows that it
does not learn from stop improving. Only the estimates are kept, and not the trees.
"""

from typing import NamedTuple

import numpy as np

from tree2code.ir import Floats, Ints
from tree2code.training.guided.bins import BinnedTable
from tree2code.training.guided.cuts import Cuts, Lineups, histograms
from tree2code.training.guided.goals import Goal, main_axes

_DEPTH = 4
_LEARNING_RATE = 0.12
_MAX_TREES = 200
_PATIENCE = 12  # trees without improvement
_MIN_IMPROVEMENT = 1e-4  # as a share of the loss
_SHARE_OF_ROWS = 0.6
_MAX_ROWS_PER_TREE = 10_000
_SHARE_OF_COLUMNS = 0.6
_CUTS_PER_COLUMN = 8
# These three are weights, in which a row counts for its curvature: at most a quarter, with two classes.
_SHRINKAGE = 5.0
_MIN_LEAF_WEIGHT = 1.0
_CATEGORY_SMOOTHING = 10.0
_CATEGORY_PENALTY = 0.5  # for each category past the second, in units of what one cut of noise gains


class Lesson(NamedTuple):
    """What a teacher has learned."""

    scores: Floats  # (outputs, all the rows of the table)
    column_gains: Floats  # how much each column helped


def teach(
    table: BinnedTable,
    goal: Goal,
    outcomes: Floats,
    weights: Floats,
    rows: Ints,
    stop_rows: Ints,
    rng: np.random.Generator,
) -> Lesson:
    """Boost trees on `rows`, for as long as they improve the estimates of `stop_rows`. Weights should average 1."""
    scores = goal.scores(goal.means).repeat(len(weights), axis=1)
    column_gains = np.zeros(len(table.feature_indices))
    best = Lesson(scores, column_gains)
    lowest_loss = np.inf
    trees_since_best = 0
    for _ in range(_MAX_TREES):
        estimates = goal.estimates(scores)
        errors = (outcomes - estimates).take(rows, axis=1) * weights[rows]
        curvatures = goal.curvatures(estimates.take(rows, axis=1)) * weights[rows]

        drawn, boosts = _draw_rows(errors, rng)
        sums = np.vstack([curvatures.take(drawn, axis=1).mean(axis=0), main_axes(errors.take(drawn, axis=1))])
        leaves, tree_gains = _grow(table, rows[drawn], sums * boosts, rng)
        steps = _sum_by_leaf(errors, leaves[rows]) / (_sum_by_leaf(curvatures, leaves[rows]) + _SHRINKAGE)
        scores = scores + (_LEARNING_RATE * steps).take(leaves, axis=1)
        column_gains = column_gains + tree_gains

        stop_estimates = goal.estimates(scores.take(stop_rows, axis=1))
        loss = (goal.losses(stop_estimates, outcomes.take(stop_rows, axis=1)) * weights[stop_rows]).sum()
        trees_since_best += 1
        if loss <= lowest_loss * (1 - _MIN_IMPROVEMENT):
            best = Lesson(scores, column_gains)
            lowest_loss = loss
            trees_since_best = 0
        if trees_since_best == _PATIENCE:
            break
    return best


def _draw_rows(errors: Floats, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Return the positions of the rows that one tree is grown on, and a factor for each one's weight.

    A large table gives only some thousands. Rows with large errors, as those of a rare class have, are then favoured,
    and the factors make up for that.
    """
    sizes = np.abs(errors).sum(axis=0)
    sizes += sizes.mean() or 1.0
    chances = np.minimum(_SHARE_OF_ROWS, _MAX_ROWS_PER_TREE * sizes / sizes.sum())
    drawn = np.flatnonzero(rng.random(len(chances)) < chances)
    return drawn, _SHARE_OF_ROWS / chances[drawn]


def _sum_by_leaf(values: Floats, leaves: Ints) -> Floats:
    return np.array([np.bincount(leaves, output, 2**_DEPTH) for output in values])


def _grow(table: BinnedTable, rows: Ints, sums: Floats, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Grow one tree by levels. Return the leaf of every row of the table, and the gain of each column.

    `sums` has each given row's curvature, and then its errors. Node n of a level has the children 2n and 2n + 1.
    """
    n_rows, n_columns = table.bins.shape
    columns = np.sort(rng.choice(n_columns, max(round(_SHARE_OF_COLUMNS * n_columns), 1), replace=False))
    lineups = Lineups.of(table, columns)
    bins = table.bins.take(rows, axis=0).take(columns, axis=1)
    share_of_cuts = _CUTS_PER_COLUMN / table.n_occupied[columns[lineups.column], None]
    noise_gain = (sums[1:] ** 2).sum() / max(sums[0].sum(), _MIN_LEAF_WEIGHT)
    penalty_per_category = np.where(table.is_categorical[columns], _CATEGORY_PENALTY * noise_gain, 0.0)

    row_starts = np.arange(0, n_rows * n_columns, n_columns)
    nodes = np.zeros(n_rows, np.intp)
    column_gains = np.zeros(n_columns)
    level = histograms(bins, table.n_bins, sums)
    for depth in range(_DEPTH):
        if depth:
            level = _child_histograms(level, bins, sums, nodes[rows])
        cuts = Cuts(level, len(sums) - 1, lineups, _CATEGORY_SMOOTHING)
        gains = cuts.gains(_SHRINKAGE)
        if len(lineups.categorical):
            extra_categories = np.maximum((level[0] > 1e-9).sum(axis=-1) - 2, 0)
            gains -= (penalty_per_category * extra_categories)[:, lineups.column, None]
        is_allowed = np.minimum(cuts.left[0], cuts.right[0]) > _MIN_LEAF_WEIGHT
        is_allowed &= rng.random(gains.shape[1:]) < share_of_cuts
        gains = np.where(is_allowed, gains, 0.0)

        split_columns = np.zeros(len(gains), np.intp)
        goes_right = np.zeros((len(gains), table.n_bins), bool)
        for node, node_gains in enumerate(gains):
            lineup, cut = divmod(int(node_gains.argmax()), node_gains.shape[1])
            if node_gains[lineup, cut] > 0:
                split_columns[node] = columns[lineups.column[lineup]]
                goes_right[node] = ~cuts.bins_on_left(node, lineup, cut)
                column_gains[split_columns[node]] += node_gains[lineup, cut]
        row_bins = table.bins.take(row_starts + split_columns.take(nodes))
        nodes = 2 * nodes + goes_right.take(nodes * table.n_bins + row_bins)
    return nodes, column_gains


def _child_histograms(parents: Floats, bins: Ints, sums: Floats, children: Ints) -> Floats:
    """Return the next level's histograms. Only each smaller child is counted: its sibling has the parent's rest."""
    n_sums, n_parents, n_columns, n_bins = parents.shape
    sizes = np.bincount(children, minlength=2 * n_parents)
    smaller = 2 * np.arange(n_parents) + (sizes[1::2] < sizes[::2])
    counted = np.flatnonzero(smaller.take(children >> 1) == children)
    level = np.empty((n_sums, 2 * n_parents, n_columns, n_bins))
    level[:, smaller] = histograms(
        bins.take(counted, axis=0), n_bins, sums.take(counted, axis=1), children[counted] >> 1, n_parents
    )
    level[:, smaller ^ 1] = parents - level[:, smaller]
    return level

"""Computes exact TreeSHAP values: the Shapley values that LightGBM and XGBoost give as contributions.

An input that is not yet known sends a row down both sides of a split, in the shares of the rows that went each way.
Take a leaf, and an input k on its path. Let p be 1 if the row passes all of the path's tests of k, and else 0. Let r be
the share of the rows that pass them. The leaf then gives k its value times

    the integral, over t from 0 to 1, of   (p - r) / f_k(t)  *  the product of f_j(t) over the path's inputs

where f(t) = t * p + (1 - t) * r. That is a polynomial, so a few points of Gauss-Legendre quadrature give it exactly.
Products are carried down the tree and sums back up, so the work grows with the nodes, and not with the paths' lengths.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from tree2code.ir import LEAF, Bools, Floats, Ints, Model, Tree

_CELLS_PER_BATCH = 2_000_000  # nodes times rows times points
_NO_NODE = -1


class _Level(NamedTuple):
    """The nodes at one depth, the left and the right child of each split in turn, and the steps into them.

    A row is in one of three states at a step: it failed the input higher up, it fails it here, or it passes.
    """

    splits: Ints
    split_positions: Ints  # in the level above
    children: Ints
    earlier: Ints  # for each child, the last node above it that the same input led to, or _NO_NODE
    ratios: Floats  # (children * states, points): what the step multiplies the path's product by
    gains: Floats  # the same shape: what it adds to (p - r) / f, times the point's weight


def tree_shap(
    model: Model, tree_index: int, values: Floats, covers: Floats, rows: Floats, is_split: Bools | None = None
) -> Floats:
    """Return the Shapley values of encoded rows in one tree, with a column for each of the model's inputs.

    `values` and `covers` have each node's value, and the weight of its rows. With `is_split`, the tree ends at the
    nodes for which that is false. A row's values sum to its leaf's value, less the mean of those.
    """
    tree = model.trees[tree_index]
    levels = _plan_levels(tree, covers, tree.feature != LEAF if is_split is None else is_split)
    shapley = np.zeros((len(model.features), len(rows)))
    if levels:
        cells_per_row = sum(len(level.children) for level in levels) * levels[0].ratios.shape[1]
        batch_size = max(1, _CELLS_PER_BATCH // cells_per_row)
        for start in range(0, len(rows), batch_size):
            batch = slice(start, start + batch_size)
            _add_batch(model, tree_index, levels, values, rows[batch], shapley[:, batch])
    return shapley.T


def _plan_levels(tree: Tree, covers: Floats, is_split: Bools) -> list[_Level]:
    inputs, column_of_split = np.unique(tree.feature, return_inverse=True)
    depth = int(tree.depths[is_split].max(initial=-1)) + 1
    points, weights = _quadrature(min(depth, len(inputs)) // 2 + 1)
    shares = np.ones(len(tree) + 1)  # r, at the node that a step leads to. The last entry is _NO_NODE's
    last_step = np.full((1, len(inputs)), _NO_NODE)  # by node of the level, and by input

    levels = []
    nodes = np.zeros(1, np.intp)
    while len(split_positions := np.flatnonzero(is_split[nodes])):
        splits = nodes[split_positions]
        nodes = np.column_stack([tree.left[splits], tree.right[splits]]).ravel()
        last_step = last_step[split_positions].repeat(2, axis=0)
        tested = np.arange(len(nodes)), column_of_split[splits].repeat(2)
        earlier = last_step[tested]
        last_step[tested] = nodes
        shares[nodes] = shares[earlier] * covers[nodes] / covers[splits].repeat(2)

        before, gain_before = _factor_and_gain(np.array([0, 1, 1]), shares[earlier], points)
        after, gain_after = _factor_and_gain(np.array([0, 0, 1]), shares[nodes], points)
        levels.append(
            _Level(splits, split_positions, nodes, earlier, after / before, (gain_after - gain_before) * weights)
        )
    return levels


def _factor_and_gain(passes: Ints, shares: Floats, points: Floats) -> tuple[Floats, Floats]:
    """Return f and (p - r) / f, with a row for each node and state, and a column for each point."""
    p = np.tile(passes, len(shares))[:, None]
    r = np.maximum(shares, 1e-100).repeat(len(passes))[:, None]
    factor = points * p + (1 - points) * r
    return factor, (p - r) / factor


@cache
def _quadrature(n_points: int) -> tuple[Floats, Floats]:
    """Return the points and weights for integrating from 0 to 1."""
    points, weights = np.polynomial.legendre.leggauss(n_points)
    return (points + 1) / 2, weights / 2


def _add_batch(
    model: Model, tree_index: int, levels: list[_Level], values: Floats, rows: Floats, shapley: Floats
) -> None:
    """Add the rows' values to `shapley`, which has a row for each input."""
    tree = model.trees[tree_index]
    splits = np.concatenate([level.splits for level in levels])
    goes_right = model.walker.goes_right(rows, tree_index, splits)
    passes = np.ones((len(tree) + 1, len(rows)), bool)
    passes[tree.left[splits]] = ~goes_right
    passes[tree.right[splits]] = goes_right

    # Each of these has an entry for each level, by node and by row.
    states, products = [], []
    product = np.ones((1, 1, 1))
    for level in levels:
        passed_earlier = passes[level.earlier]
        passes[level.children] &= passed_earlier
        state = 3 * np.arange(len(level.children))[:, None] + passed_earlier + passes[level.children]
        product = level.ratios.take(state, axis=0) * product[level.split_positions.repeat(2)]
        states.append(state)
        products.append(product)

    below: tuple[Ints, Floats] | None = None  # the splits of the level, and the sums over the leaves under them
    for level in reversed(levels):
        sums = products.pop()
        sums *= values[level.children, None, None]
        if below:
            sums[below[0]] = below[1]
        gains = np.einsum("nrp,nrp->nr", sums, level.gains.take(states.pop(), axis=0))
        inputs, input_of_split = np.unique(tree.feature[level.splits], return_inverse=True)
        shapley[inputs] += (input_of_split.repeat(2) == np.arange(len(inputs))[:, None]) @ gains
        below = level.split_positions, sums[0::2] + sums[1::2]

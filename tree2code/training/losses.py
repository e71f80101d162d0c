"""Measures a grown tree's loss on other rows, for every way of pruning it.

The loss of a tree is a sum over its leaves. So the rows are walked down the unpruned tree once, and each node
records the loss that it would add if it were a leaf. The loss of any pruning is then a sum of those.
The loss is log loss in classification, and mean squared error in regression.
"""

from typing import NamedTuple

import numpy as np

from tree2code.ir import Floats, Ints
from tree2code.ir.tree import parent_nodes
from tree2code.ir.walker import Walker
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.cart.settings import GrownTree
from tree2code.training.pruning import collapse_alphas, risks


class NodeLosses(NamedTuple):
    """What each node would add to the tree's loss if it were a leaf."""

    validation: Floats
    training: Floats


def node_losses(data: Dataset, grown: GrownTree, validation_rows: Ints) -> NodeLosses:
    """Return each node's loss as a leaf, on the validation rows and on the rows that the tree was grown on."""
    tree = grown.tree
    y = data.target[validation_rows]
    leaves = Walker(data.features, [tree]).leaves(data.encoded[validation_rows])
    weights = np.ones(len(validation_rows)) if data.weights is None else data.weights[validation_rows]
    if weights.sum():
        weights = weights / weights.sum()

    def sum_by_node(row_values: Floats) -> Floats:
        return tree.sum_below(np.bincount(leaves, row_values, len(tree)).astype(np.float64))

    if data.classes:
        class_losses = -np.log(_smoothed_shares(grown))
        validation = np.zeros(len(tree))
        for class_index in range(len(data.classes)):
            validation += sum_by_node(weights * (y == class_index)) * class_losses[:, class_index]
        training = (tree.value * class_losses).sum(axis=1) * grown.weight / grown.weight[0]
        return NodeLosses(validation, training)

    # This is the sum of (y - mean)**2, multiplied out. Centring both on the root's mean keeps it accurate.
    root_mean = tree.value[0, 0]
    centred = y - root_mean
    means = tree.value[:, 0] - root_mean
    squares = sum_by_node(weights * centred**2)
    validation = squares - 2 * means * sum_by_node(weights * centred) + means**2 * sum_by_node(weights)
    return NodeLosses(validation, risks(grown))


def _smoothed_shares(grown: GrownTree) -> Floats:
    """Return each node's class shares, with one row's worth of the root's mixed in, so that no log loss is infinite."""
    tree = grown.tree
    assert tree.counts
    sizes = tree.counts.rows[:, None]
    prior = np.maximum(tree.value[0], 1 / (tree.counts.rows[0] + 1))
    return np.asarray((tree.value * sizes + prior) / (sizes + prior.sum()))


def sum_over_leaves(grown: GrownTree, node_values: Floats, max_depth: int | None, alphas: Floats) -> Floats:
    """Return the sum of the values over the leaves of the tree, cut off at `max_depth` and pruned at each alpha.

    `node_values` has a row for each node, and the result has one for each of the ascending alphas.
    """
    # A node is a leaf from the alpha at which it collapses until the one at which its parent does.
    starts = np.searchsorted(alphas, collapse_alphas(grown, max_depth))
    ends = starts[parent_nodes(grown.tree)]
    ends[0] = len(alphas)
    is_ever_leaf = starts < ends
    changes = np.zeros((len(alphas) + 1, node_values.shape[1]))
    np.add.at(changes, starts[is_ever_leaf], node_values[is_ever_leaf])
    np.subtract.at(changes, ends[is_ever_leaf], node_values[is_ever_leaf])
    return changes.cumsum(axis=0)[:-1]

"""What each input contributes to a row's raw score, as a look-up by leaf.

Every leaf has a number for each input, and those sum to the leaf's value less its tree's mean. A row's contribution
from an input is the sum of that input's numbers over the row's leaves, added from 0 in the order of the trees.

                          debt_ratio   arrears
    tree 1, its leaf 3         +0.40     +0.10
    tree 2, its leaf 1         +0.25     -0.05
    the row                    +0.65     +0.05     with the base of -1.50, its raw score is -0.80

The model stores the numbers of some nodes, which analysis/node_means.py measures on rows. Any other node starts from
its parent's, and shares the change in the mean value among the inputs on its path. That serves the leaves which no row
reached, and keeps the file of a deep forest small.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tree2code.ir.arrays import Bools, Floats, Ints
from tree2code.ir.metadata import NodeMeans
from tree2code.ir.tree import LEAF, Tree, parent_nodes

if TYPE_CHECKING:
    from tree2code.ir.model import Model

_COVER_OF_EMPTY_LEAF = 1e-9  # so that a node which no row reached still has a mean
# Gauss-Legendre quadrature from 0 to 1, written out so that every platform has the same numbers
_POINTS = (0.0694318442, 0.3300094782, 0.6699905218, 0.9305681558)
_WEIGHTS = (0.1739274226, 0.3260725774, 0.3260725774, 0.1739274226)


class LeafTable(NamedTuple):
    """What one tree contributes."""

    inputs: tuple[int, ...]  # ascending. The tree contributes nothing to the others
    values: Floats  # (nodes, inputs). Only the rows of leaves are used


@dataclass(frozen=True, eq=False)
class ContributionTables:
    """The contributions to a model's deciding score."""

    base: float
    trees: tuple[LeafTable, ...]


def leaf_scores(model: "Model", tree: Tree) -> Floats:
    """Return what each node of a tree adds to the deciding score, if it is a leaf."""
    column = model.deciding_score - tree.first_score
    return tree.value[:, column] / model.divisor if 0 <= column < tree.width else np.zeros(len(tree))


def covers_of(tree: Tree, leaf_weights: Floats | Ints) -> Floats:
    """Return the weight of the rows at each node, given that at each leaf. None is zero."""
    covers: Floats = tree.sum_below(np.maximum(leaf_weights, _COVER_OF_EMPTY_LEAF))
    return covers


def mean_scores(model: "Model", tree: Tree) -> Floats:
    """Return each leaf's score, and at each split the mean score of the counted rows below it."""
    assert tree.counts is not None
    scores = leaf_scores(model, tree)
    covers = covers_of(tree, tree.counts.rows)
    return np.where(tree.feature == LEAF, scores, tree.sum_below(scores * covers) / covers)


def contribution_tables(model: "Model") -> ContributionTables:
    """Return the numbers of every leaf. The model must have `grounds.node_means`."""
    grounds = model.grounds
    tables = [_leaf_table(model, tree, means) for tree, means in zip(model.trees, grounds.node_means, strict=True)]
    base = model.base[model.deciding_score] / model.divisor
    for means in grounds.node_means:
        base += means.base
    if grounds.reference_contributions:  # the first tree takes them off, so that no backend need know
        reference = np.array(grounds.reference_contributions)
        shifted = np.tile(0.0 - reference, (len(model.trees[0]), 1))
        shifted[:, list(tables[0].inputs)] += tables[0].values
        tables[0] = _without_idle_inputs(model.trees[0], list(range(len(reference))), shifted)
        base += float(reference.cumsum()[-1])
    return ContributionTables(base, tuple(tables))


def _leaf_table(model: "Model", tree: Tree, stored: NodeMeans) -> LeafTable:
    inputs = np.unique(tree.feature[tree.splits])
    values = np.zeros((len(tree), len(inputs)))
    if not len(inputs):
        return LeafTable((), values)
    is_stored = np.zeros(len(tree), bool)
    is_stored[list(stored.nodes)] = True
    stored_columns = np.searchsorted(inputs, stored.inputs)
    values[np.ix_(is_stored, stored_columns)] = np.reshape(stored.means, (len(stored.nodes), len(stored.inputs)))

    wanted_sums = mean_scores(model, tree) - stored.base
    leaves = tree.leaves
    if not is_stored[leaves].all():
        _inherit(tree, inputs, values, is_stored, wanted_sums)
        values = values.round(stored.decimals)
    # A leaf now misses its sum only by rounding, which its largest number makes up.
    values[leaves, np.abs(values[leaves]).argmax(axis=1)] += wanted_sums[leaves] - _row_sums(values[leaves])
    return _without_idle_inputs(tree, inputs.tolist(), values)


def _inherit(tree: Tree, inputs: Ints, values: Floats, is_stored: Bools, wanted_sums: Floats) -> None:
    """Fill in the values of the nodes that are not stored, from the root down."""
    assert tree.counts is not None
    covers = covers_of(tree, tree.counts.rows)
    parent_of = parent_nodes(tree)
    passing = np.ones(values.shape)  # by node and input: the share of the rows that pass the path's tests of it
    for nodes in list(tree.levels())[1:]:
        parents = parent_of[nodes]
        tested = np.searchsorted(inputs, tree.feature[parents])
        passing[nodes] = passing[parents]
        passing[nodes, tested] *= covers[nodes] / covers[parents]

        is_heir = ~is_stored[nodes]
        inherited = values[parents[is_heir]]
        changes = wanted_sums[nodes[is_heir]] - _row_sums(inherited)
        shares = _shares_of_a_split(passing[parents[is_heir]], tested[is_heir])
        values[nodes[is_heir]] = inherited + changes[:, None] * shares


def _shares_of_a_split(passing: Floats, tested: Ints) -> Floats:
    """Return each input's Shapley share of the change that a split makes, for several splits.

    The change needs the tested input, and all the inputs above it on the path. The fewer rows pass one of those, the
    larger its share. This is the integral in analysis/tree_shap.py, for a row that passes every test.
    """
    of_tested = np.arange(len(tested)), tested
    failing = 1 - passing
    failing[of_tested] = 0
    shares = np.zeros(passing.shape)
    for point, weight in zip(_POINTS, _WEIGHTS, strict=True):
        factors = 1 - (1 - point) * failing
        shares += weight * point * factors.cumprod(axis=1)[:, -1:] * failing / factors
    shares[of_tested] = 1 - _row_sums(shares)
    return shares


def _row_sums(values: Floats) -> Floats:
    return values.cumsum(axis=1)[:, -1]  # `sum` would add out of order


def _without_idle_inputs(tree: Tree, inputs: list[int], values: Floats) -> LeafTable:
    kept = np.flatnonzero(values[tree.leaves].any(axis=0))
    return LeafTable(tuple(inputs[column] for column in kept), values[:, kept] + 0.0)  # and no -0.0


def sum_contributions(model: "Model", encoded: Floats) -> Floats:
    """Return the contributions of encoded rows, with a column for each of the model's inputs."""
    tables = model.contribution_tables.trees
    by_input = np.zeros((len(model.features), len(encoded)))
    for rows, tree_index, leaves in model.walker.all_leaves(encoded):
        inputs, values = tables[tree_index]
        by_input[list(inputs), rows] += values.take(leaves, axis=0).T
    return by_input.T

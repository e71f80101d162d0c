"""Measures what the inputs contribute at the nodes of each tree. ir/contributions.py looks the numbers up.

1. Each leaf gets the mean Shapley values of the rows that reach it.
2. A mean cannot know the inputs that the leaf's path leaves untested, though other trees' leaves do. So each tree in
   turn takes on a part of what its rows' sums still lack of their exact values. That is backfitting. It moves amounts
   between inputs, and never changes a leaf's total.

A tree of up to 64 leaves is measured at its leaves. A larger one is measured as if it ended after the 63 splits that
most rows pass: a leaf of a deep forest has too few rows for a mean, and there are too many to measure.
"""

import math
from typing import NamedTuple

import numpy as np

from tree2code.analysis.sample import Sample
from tree2code.analysis.tree_shap import tree_shap
from tree2code.ir import LEAF, Bools, Floats, Ints, Model, Tree
from tree2code.ir.contributions import covers_of, leaf_scores, mean_scores
from tree2code.ir.metadata import NodeMeans
from tree2code.ir.tree import parent_nodes
from tree2code.progress import progress

_MOST_SPLITS = 63
# The work is a pass over the nodes for each row, so a larger model is measured on fewer rows.
_NODES_TIMES_ROWS = 25_000_000
_FEWEST_ROWS = 400
_MOST_ROWS = 4_000
_SHARE_OF_CELLS_TO_SWAP = 0.3
_BACKFITTING_PASSES = 3
_LEARNING_RATE = 0.3
_SHRINKAGE_ROWS = 20  # a node with this many rows takes half a step
_DIGITS = 5  # of a tree's largest mean. More would be noise, and would lengthen generated code


class _Fit(NamedTuple):
    """The means of one tree, while they are being fitted."""

    covers: Floats
    is_split: Bools
    inputs: Ints
    nodes: Ints  # those at which some rows end
    node_of_row: Ints  # as a position in `nodes`
    weights: Floats  # of each one's rows
    means: Floats  # (nodes, inputs)


def measure_node_means(model: Model, sample: Sample) -> tuple[NodeMeans, ...]:
    """Return the means of each tree. Its counts must be those of the sample."""
    encoded, weights = _rows_to_fit(model, sample)
    shortfalls = np.zeros((len(encoded), len(model.features)))
    fits = []
    for tree_index, tree in enumerate(progress(model.trees, "Measuring contributions")):
        covers = _covers(model, tree_index, sample)
        is_split = _busiest_splits(tree, covers)
        inputs = np.unique(tree.feature[is_split])
        shapley = tree_shap(model, tree_index, mean_scores(model, tree), covers, encoded, is_split)[:, inputs]
        ends = _ends(tree, is_split)[model.walker.leaves(encoded, tree_index)]
        nodes, node_of_row = np.unique(ends, return_inverse=True)
        node_weights = np.bincount(node_of_row, weights).astype(np.float64)
        means = _sum_by_node(node_of_row, weights, shapley) / node_weights[:, None]
        shortfalls[:, inputs] += shapley - means[node_of_row]
        fits.append(_Fit(covers, is_split, inputs, nodes, node_of_row, node_weights, means))
    for _ in range(_BACKFITTING_PASSES):
        for fit in fits:
            _backfit(fit, weights, shortfalls)
    return tuple(_as_node_means(model, tree, fit) for tree, fit in zip(model.trees, fits, strict=True))


def rows_left_for_checking(model: Model, sample: Sample) -> Sample:
    """Return the rows that the means were not fitted on, which are about half of the sample or more."""
    return sample.subset(~_is_for_fitting(model, sample))


def _is_for_fitting(model: Model, sample: Sample) -> Bools:
    n_real = len(sample.encoded)
    return np.random.default_rng(0).permutation(n_real) < min(_count_rows_to_fit(model), n_real / 2)


def _count_rows_to_fit(model: Model) -> int:
    n_nodes = sum(min(len(tree), 2 * _MOST_SPLITS + 1) for tree in model.trees)
    return int(np.clip(_NODES_TIMES_ROWS // n_nodes, _FEWEST_ROWS, _MOST_ROWS))


def _rows_to_fit(model: Model, sample: Sample) -> tuple[Floats, Floats]:
    """Return some rows, and their weights with a mean of 1. A small table is filled up with mixtures of its rows."""
    rows = sample.subset(_is_for_fitting(model, sample))
    rng = np.random.default_rng(0)
    n_real = len(rows.encoded)
    originals = rng.integers(n_real, size=_count_rows_to_fit(model) - n_real)
    shape = len(originals), len(model.features)
    is_swapped = rng.random(shape) < _SHARE_OF_CELLS_TO_SWAP
    donors = np.where(is_swapped, rng.integers(n_real, size=shape), originals[:, None])
    weights = np.append(rows.row_weights, rows.row_weights[originals])
    return np.vstack([rows.encoded, np.take_along_axis(rows.encoded, donors, axis=0)]), weights / weights.mean()


def _sum_by_node(node_of_row: Ints, weights: Floats, values: Floats) -> Floats:
    n_nodes, n_columns = int(node_of_row.max()) + 1, values.shape[1]
    cells = node_of_row[:, None] * n_columns + np.arange(n_columns)
    sums = np.bincount(cells.ravel(), (values * weights[:, None]).ravel(), n_nodes * n_columns)
    return sums.astype(np.float64).reshape(n_nodes, n_columns)


def _backfit(fit: _Fit, weights: Floats, shortfalls: Floats) -> None:
    """Move a part of the rows' shortfalls into one tree's means."""
    if len(fit.inputs) < 2:
        return
    sums = _sum_by_node(fit.node_of_row, weights, shortfalls[:, fit.inputs])
    steps = _LEARNING_RATE * sums / (fit.weights[:, None] + _SHRINKAGE_ROWS)
    steps -= steps.mean(axis=1, keepdims=True)
    fit.means[:] += steps
    shortfalls[:, fit.inputs] -= steps[fit.node_of_row]


def exact_contributions(model: Model, sample: Sample, encoded: Floats) -> Floats:
    """Return some rows' own Shapley values in the whole model, which the means stand in for."""
    contributions = np.zeros((len(encoded), len(model.features)))
    for tree_index, tree in enumerate(progress(model.trees, "Checking reasons")):
        covers = _covers(model, tree_index, sample)
        contributions += tree_shap(model, tree_index, leaf_scores(model, tree), covers, encoded)
    return contributions - (model.grounds.reference_contributions or 0.0)


def _covers(model: Model, tree_index: int, sample: Sample) -> Floats:
    tree = model.trees[tree_index]
    if sample.weights is None and tree.counts:
        return covers_of(tree, tree.counts.rows)
    leaves = model.walker.leaves(sample.encoded, tree_index)
    weights = sample.row_weights / sample.row_weights.mean()
    return covers_of(tree, np.bincount(leaves, weights, len(tree)).astype(np.float64))


def _as_node_means(model: Model, tree: Tree, fit: _Fit) -> NodeMeans:
    covers, is_split = fit.covers, fit.is_split
    means = np.zeros((len(tree), len(fit.inputs)))
    means[fit.nodes] = fit.means
    has_rows = np.isin(np.arange(len(tree)), fit.nodes)

    # An end that no row reached will start from the nearest node above it that some did.
    is_stored = has_rows.copy()
    for node in np.flatnonzero(is_split)[::-1].tolist():
        children = [child for child in (tree.left[node], tree.right[node]) if has_rows[child]]
        if children:
            means[node] = covers[children] @ means[children] / covers[children].sum()
        has_rows[node] = bool(children)
        is_stored[node] = len(children) == 1

    values = mean_scores(model, tree)
    leaf_values = values[tree.leaves]
    largest = float(np.abs(means).max(initial=0.0) or np.ptp(leaf_values))
    decimals = _DIGITS - math.ceil(math.log10(max(largest, 1e-100)))
    stored = (means[is_stored].round(decimals) + 0.0).tolist()
    nodes = np.flatnonzero(is_stored).tolist()
    base = float(leaf_values[0])  # of a tree that gives every row the same
    if np.ptp(leaf_values):
        is_end = (_ends(tree, is_split) == np.arange(len(tree))) & ~is_split
        base = round(float(values[is_end] @ covers[is_end] / covers[0]), decimals)
    return NodeMeans(base, decimals, tuple(fit.inputs.tolist()), tuple(nodes), tuple(map(tuple, stored)))


def _busiest_splits(tree: Tree, covers: Floats) -> Bools:
    """Return which nodes are the splits that most rows pass. A parent is chosen before its children."""
    splits = tree.splits
    is_split = np.zeros(len(tree), bool)
    is_split[splits[np.argsort(-covers[splits], kind="stable")[:_MOST_SPLITS]]] = True
    return is_split


def _ends(tree: Tree, is_split: Bools) -> Ints:
    """Return the node at which each node's rows end, if only those splits are made. For a split, that is itself."""
    ends = np.arange(len(tree))
    if np.array_equal(is_split, tree.feature != LEAF):
        return ends
    parents = parent_nodes(tree)
    for nodes in tree.levels():
        ends[nodes] = np.where(is_split[parents[nodes]], nodes, ends[parents[nodes]])
    return ends

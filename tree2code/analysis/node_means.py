"""Measures the mean Shapley values of the rows at the nodes of each tree. ir/contributions.py looks them up.

A tree of up to 64 leaves is measured at its leaves. A larger one is measured as if it ended after the 63 splits that
most rows pass: a leaf of a deep forest has too few rows for a mean, and there are too many to measure.
"""

import math

import numpy as np

from tree2code.analysis.sample import Sample
from tree2code.analysis.tree_shap import tree_shap
from tree2code.ir import LEAF, Bools, Floats, Ints, Model, Tree
from tree2code.ir.contributions import covers_of, leaf_scores, mean_scores
from tree2code.ir.metadata import NodeMeans
from tree2code.ir.tree import parent_nodes
from tree2code.progress import progress

_MOST_SPLITS = 63
_MOST_ROWS = 10_000
# Each node's mean is of a few of its rows. The more trees there are, the more their errors cancel.
_ROWS_PER_NODE_IN_ALL_TREES = 3_200
_FEWEST_ROWS_PER_NODE = 4
_DIGITS = 5  # of a tree's largest mean. More would be noise, and would lengthen generated code


def measure_node_means(model: Model, sample: Sample) -> tuple[NodeMeans, ...]:
    """Return the means of each tree. Its counts must be those of the sample."""
    drawn = np.random.default_rng(0).permutation(len(sample.encoded))[:_MOST_ROWS]
    encoded, weights = sample.encoded[drawn], sample.row_weights[drawn]
    rows_per_node = max(_FEWEST_ROWS_PER_NODE, _ROWS_PER_NODE_IN_ALL_TREES // len(model.trees))
    return tuple(
        _measure_tree(model, tree_index, _covers(model, tree_index, sample), encoded, weights, rows_per_node)
        for tree_index in progress(range(len(model.trees)), "Measuring contributions")
    )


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


def _measure_tree(
    model: Model, tree_index: int, covers: Floats, encoded: Floats, weights: Floats, rows_per_node: int
) -> NodeMeans:
    tree = model.trees[tree_index]
    is_split = _busiest_splits(tree, covers)
    end_of_node = _ends(tree, is_split)
    is_end = (end_of_node == np.arange(len(tree))) & ~is_split
    values = mean_scores(model, tree)
    base = float(values[is_end] @ covers[is_end] / covers[0]) if is_split[0] else float(values[0])

    end_of_row = end_of_node[model.walker.leaves(encoded, tree_index)]
    taken = _first_rows_of_each(end_of_row, rows_per_node)
    shapley = tree_shap(model, tree_index, values, covers, encoded[taken], is_split)
    inputs = np.unique(tree.feature[is_split])
    sums = np.zeros((len(tree), len(inputs)))
    np.add.at(sums, end_of_row[taken], shapley[:, inputs] * weights[taken, None])
    totals = np.bincount(end_of_row[taken], weights[taken], len(tree))
    has_rows = totals > 0
    means = np.divide(sums, totals[:, None], out=sums, where=has_rows[:, None])

    # An end that no row reached will start from the nearest node above it that some did.
    is_stored = has_rows.copy()
    for node in np.flatnonzero(is_split)[::-1].tolist():
        children = [child for child in (tree.left[node], tree.right[node]) if has_rows[child]]
        if children:
            means[node] = np.average(means[children], axis=0, weights=covers[children])
        has_rows[node] = bool(children)
        is_stored[node] = len(children) == 1

    largest = float(np.abs(means).max(initial=0.0))
    decimals = _DIGITS - math.ceil(math.log10(largest)) if largest > 1e-100 else 0
    stored = (means[is_stored].round(decimals) + 0.0).tolist()
    nodes = np.flatnonzero(is_stored).tolist()
    if is_split[0]:
        base = round(base, decimals)
    return NodeMeans(base, decimals, tuple(inputs.tolist()), tuple(nodes), tuple(map(tuple, stored)))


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


def _first_rows_of_each(node_of_row: Ints, count: int) -> Ints:
    order = np.argsort(node_of_row, kind="stable")
    in_order = node_of_row[order]
    return order[np.arange(len(order)) - np.searchsorted(in_order, in_order) < count]

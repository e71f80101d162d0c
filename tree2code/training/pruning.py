"""Minimal cost-complexity pruning, with alpha on scikit-learn's scale.

A node's *risk* is its impurity times its share of the tree's weight. Pruning at alpha keeps the subtree that
minimises the total risk of its leaves plus alpha for each leaf. So a branch is worth keeping while alpha is below

    (risk of the node as a leaf - risk of the branch's leaves) / (number of splits in the branch)

The textbook finds the *weakest link*, the branch where this is lowest, collapses it into a leaf, and repeats.
`collapse_alphas` gets the same result in one pass from the bottom up: the alpha at which each split disappears.
The pruning path, the tree for any alpha and the cross-validation curves are all read from that one array.
"""

from dataclasses import replace
from heapq import heappop, heappush

import numpy as np

from tree2code.ir import LEAF, Bools, Counts, Floats, Ints, Tree
from tree2code.ir.tree import parent_nodes
from tree2code.training.cart.settings import GrownTree

# Collapses that are to come inside a branch, as (-alpha, gain lost, splits removed). The highest alpha is on top.
_CollapseHeap = list[tuple[float, float, int]]


def risks(grown: GrownTree) -> Floats:
    """Return each node's impurity times its share of the tree's weight."""
    return np.asarray(grown.impurity * grown.weight / grown.weight[0])


def split_gains(grown: GrownTree) -> Floats:
    """Return the fall in risk from each node to its two children, or 0 at a leaf."""
    tree = grown.tree
    risk = risks(grown)
    gains = np.maximum(risk - risk[tree.left] - risk[tree.right], 0)
    return np.where(tree.feature != LEAF, gains, 0)


def collapse_alphas(grown: GrownTree, max_depth: int | None = None) -> Floats:
    """Return the alpha at which each node stops being a split. A node is a split while alpha is below its entry.

    Leaves get -inf. Given `max_depth`, the tree is first cut off at that depth.
    """
    tree = grown.tree
    splits = tree.splits
    if max_depth is not None:
        splits = splits[tree.depths[splits] < max_depth]
    bottom_up = splits[::-1]  # children have higher numbers than their parents
    alphas = np.full(len(tree), -np.inf)
    alphas[bottom_up] = _branch_alphas(tree, bottom_up, split_gains(grown))
    # A split also disappears when a branch above it collapses.
    parent = parent_nodes(tree)
    for nodes in tree.levels():
        alphas[nodes] = np.minimum(alphas[nodes], alphas[parent[nodes]])
    return alphas


def _branch_alphas(tree: Tree, bottom_up: Ints, gains: Floats) -> list[float]:
    """Return the alpha at which each of these splits would collapse, if nothing above it collapsed first.

    When a split collapses, it takes with it the splits below that are still standing: those whose alphas are at
    least its own. Their gains then count towards its gain per split, which raises its alpha. So it absorbs the
    collapses below it from the highest alpha down, until the next would come before its own.
    """
    heaps: dict[int, _CollapseHeap] = {}
    alphas = []
    lefts, rights = tree.left[bottom_up].tolist(), tree.right[bottom_up].tolist()
    for node, left, right, gain in zip(bottom_up.tolist(), lefts, rights, gains[bottom_up].tolist(), strict=True):
        # Merge the children's heaps, the smaller into the larger.
        heap, smaller_heap = heaps.pop(left, []), heaps.pop(right, [])
        if len(smaller_heap) > len(heap):
            heap, smaller_heap = smaller_heap, heap
        for collapse in smaller_heap:
            heappush(heap, collapse)

        n_splits = 1
        while heap and -heap[0][0] * n_splits >= gain:  # the highest alpha below is at least gain / n_splits
            _, absorbed_gain, absorbed_splits = heappop(heap)
            gain += absorbed_gain
            n_splits += absorbed_splits
        alpha = gain / n_splits
        heappush(heap, (-alpha, gain, n_splits))
        heaps[node] = heap
        alphas.append(alpha)
    return alphas


def pruning_path(grown: GrownTree) -> tuple[Floats, Floats]:
    """Return 0 and each alpha at which the pruned tree changes, and the total risk of its leaves at each of them."""
    splits = grown.tree.splits
    alphas, step_of_split = np.unique(collapse_alphas(grown)[splits], return_inverse=True)
    gain_lost = np.bincount(step_of_split, split_gains(grown)[splits]).cumsum()
    unpruned_risk = risks(grown)[grown.tree.leaves].sum()
    return np.append(0.0, alphas), unpruned_risk + np.append(0.0, gain_lost)


def prune(grown: GrownTree, alpha: float) -> GrownTree:
    """Return the tree pruned at this alpha. An alpha of 0 prunes nothing."""
    if alpha > 0:
        return keep_splits(grown, collapse_alphas(grown) > alpha)
    return grown


def keep_splits(grown: GrownTree, keeps_split: Bools) -> GrownTree:
    """Return the tree in which only the flagged nodes are splits. The parent of a flagged node must be flagged."""
    tree = grown.tree
    assert tree.counts and tree.counts.totals is not None and tree.counts.missing is not None
    is_kept = keeps_split[parent_nodes(tree)]
    is_kept[0] = True
    kept = np.flatnonzero(is_kept)
    new_number = np.cumsum(is_kept) - 1
    is_split = keeps_split[kept]
    pruned = replace(
        tree,
        feature=np.where(is_split, tree.feature[kept], LEAF),
        threshold=np.where(is_split, tree.threshold[kept], 0),
        left=np.where(is_split, new_number[tree.left[kept]], LEAF),
        right=np.where(is_split, new_number[tree.right[kept]], LEAF),
        missing_left=tree.missing_left[kept] & is_split,
        unseen_left=tree.unseen_left[kept] & is_split,
        value=tree.value[kept],
        left_categories={
            int(new_number[node]): categories for node, categories in tree.left_categories.items() if keeps_split[node]
        },
        exceptions={int(new_number[node]): codes for node, codes in tree.exceptions.items() if keeps_split[node]},
        counts=Counts(
            tree.counts.rows[kept], tree.counts.totals[kept], np.where(is_split, tree.counts.missing[kept], 0)
        ),
    )
    return GrownTree(pruned, grown.impurity[kept], grown.weight[kept])


def importances(grown: GrownTree, n_features: int) -> Floats:
    """Return each feature's share of the impurity that the tree removes. All are 0 if it removes none."""
    splits = grown.tree.splits
    gains = np.bincount(grown.tree.feature[splits], split_gains(grown)[splits], n_features).astype(np.float64)
    total_gain = gains.sum()
    return gains / total_gain if total_gain else gains

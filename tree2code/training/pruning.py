"""Minimal cost-complexity pruning. One routine gives the alpha at which each split goes; all else follows."""

from dataclasses import replace
from heapq import heappop, heappush

import numpy as np

from tree2code.ir import LEAF, Bools, Counts, Floats, Ints, Tree
from tree2code.training.cart.settings import Grown


def risks(grown: Grown) -> Floats:
    """Each node's share of the tree's impurity, were it a leaf."""
    return np.asarray(grown.impurity * grown.weight / grown.weight[0])


def split_gains(grown: Grown) -> Floats:
    tree, risk = grown.tree, risks(grown)
    return np.where(tree.feature != LEAF, np.maximum(risk - risk[tree.left] - risk[tree.right], 0), 0)


def collapse_alphas(grown: Grown, max_depth: int | None = None) -> Floats:
    """A node is split while `alpha` is below its entry. Leaves, and nodes past `max_depth`, have -inf."""
    tree = grown.tree
    splits = tree.splits if max_depth is None else tree.splits[tree.depths[tree.splits] < max_depth]
    # Bottom up, each subtree keeps a heap of the prunings that would happen inside it, latest first.
    # A node takes with it those that would come after its own, and that changes its gain per leaf.
    heaps: dict[int, list[tuple[float, float, int]]] = {}
    own = []
    columns = (splits, tree.left[splits], tree.right[splits], split_gains(grown)[splits])
    for node, left, right, gain in zip(*(column[::-1].tolist() for column in columns), strict=True):
        heap, smaller = heaps.pop(left, []), heaps.pop(right, [])
        if len(smaller) > len(heap):
            heap, smaller = smaller, heap
        for entry in smaller:
            heappush(heap, entry)
        leaves = 1
        while heap and -heap[0][0] * leaves >= gain:
            _, more_gain, more_leaves = heappop(heap)
            gain, leaves = gain + more_gain, leaves + more_leaves
        heappush(heap, (-gain / leaves, gain, leaves))
        heaps[node] = heap
        own.append(gain / leaves)
    alphas = np.full(len(tree), -np.inf)
    alphas[splits[::-1]] = own
    parent = parents(tree)
    for nodes in tree.levels():
        alphas[nodes] = np.minimum(alphas[nodes], alphas[parent[nodes]])
    return alphas


def parents(tree: Tree) -> Ints:
    """The root is its own parent."""
    parent, splits = np.zeros(len(tree), np.intp), tree.splits
    parent[tree.left[splits]] = parent[tree.right[splits]] = splits
    return parent


def pruning_path(grown: Grown) -> tuple[Floats, Floats]:
    """Each alpha at which the tree changes, from 0 up, and the total impurity of its leaves from there on."""
    splits = grown.tree.splits
    alphas, step = np.unique(collapse_alphas(grown)[splits], return_inverse=True)
    lost = np.bincount(step, split_gains(grown)[splits]).cumsum()
    return np.append(0.0, alphas), risks(grown)[grown.tree.leaves].sum() + np.append(0.0, lost)


def prune(grown: Grown, alpha: float) -> Grown:
    return _keep_splits(grown, collapse_alphas(grown) > alpha) if alpha > 0 else grown


def _keep_splits(grown: Grown, is_split: Bools) -> Grown:
    tree = grown.tree
    kept = np.union1d(0, np.flatnonzero(is_split[parents(tree)]))
    renumbered, split = np.cumsum(np.isin(np.arange(len(tree)), kept)) - 1, is_split[kept]
    assert tree.counts and tree.counts.totals is not None and tree.counts.missing is not None
    pruned = replace(
        tree,
        feature=np.where(split, tree.feature[kept], LEAF),
        threshold=np.where(split, tree.threshold[kept], 0),
        left=np.where(split, renumbered[tree.left[kept]], LEAF),
        right=np.where(split, renumbered[tree.right[kept]], LEAF),
        missing_left=tree.missing_left[kept] & split,
        unseen_left=tree.unseen_left[kept] & split,
        value=tree.value[kept],
        left_categories={int(renumbered[n]): members for n, members in tree.left_categories.items() if is_split[n]},
        counts=Counts(tree.counts.rows[kept], tree.counts.totals[kept], tree.counts.missing[kept] * split),
    )
    return Grown(pruned, grown.impurity[kept], grown.weight[kept])


def importances(grown: Grown, n_features: int) -> Floats:
    """Each input's share of the impurity that the tree removes."""
    splits = grown.tree.splits
    gains = np.bincount(grown.tree.feature[splits], split_gains(grown)[splits], n_features)
    return np.asarray(gains / (gains.sum() or 1), np.float64)

"""Grows CART within a budget of leaves, as scikit-learn does: it always splits the leaf whose best split gains most.

A node's best split does not depend on the other nodes. So the tree is grown by levels, which is quicker, and the
splits are picked from it afterwards. If they reach its lowest level, it is grown again, twice as deep.
"""

from dataclasses import replace
from heapq import heappop, heappush

import numpy as np

from tree2code.ir import LEAF, Ints
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.cart.growing import grow
from tree2code.training.cart.ranking import RankedTable
from tree2code.training.cart.settings import GrownTree, GrowthSettings
from tree2code.training.pruning import keep_splits, split_gains


def grow_best_first(
    data: Dataset, ranked: RankedTable, settings: GrowthSettings, rows: Ints | None = None
) -> GrownTree:
    """Grow an unpruned tree on the given rows, or on all, with no more leaves than any `max_leaf_nodes`."""
    max_leaves = settings.max_leaf_nodes
    if max_leaves is None:
        return grow(data, ranked, settings, rows)
    deepest = max_leaves - 1 if settings.max_depth is None else min(max_leaves - 1, settings.max_depth)
    depth = 2 * max_leaves.bit_length()
    while True:
        grown = grow(data, ranked, replace(settings, max_depth=min(depth, deepest)), rows)
        grown = keep_best_first(grown, max_leaves)
        if depth >= deepest or grown.tree.depths.max() < depth:
            return grown
        depth *= 2


def keep_best_first(grown: GrownTree, max_leaves: int) -> GrownTree:
    """Return the tree that results from splitting, again and again, whichever leaf's split gains most."""
    tree = grown.tree
    gains = split_gains(grown)
    keeps_split = np.zeros(len(tree), bool)
    candidates = [] if tree.feature[0] == LEAF else [(-gains[0], 0)]
    n_leaves = 1
    while candidates and n_leaves < max_leaves:
        _, node = heappop(candidates)
        keeps_split[node] = True
        n_leaves += 1
        for child in (int(tree.left[node]), int(tree.right[node])):
            if tree.feature[child] != LEAF:
                heappush(candidates, (-gains[child], child))
    return keep_splits(grown, keeps_split)

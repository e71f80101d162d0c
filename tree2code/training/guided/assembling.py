"""Turns the splits that the search chose into a `Tree`, with the real statistics of each node's rows."""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from tree2code.ir import Counts
from tree2code.ir.builder import ROOT, TreeBuilder
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.cart.settings import GrownTree, GrowthSettings
from tree2code.training.cart.split_scoring import SplitScorer
from tree2code.training.cart.targets import LevelBuilder
from tree2code.training.guided.nodes import Node, Split


def assemble_tree(data: Dataset, settings: GrowthSettings, root: Node, chosen: Iterable[Split]) -> GrownTree:
    """Return the tree that has these splits. Its nodes are numbered level by level, as CART's are."""
    splits = {split.node: split for split in chosen}
    builder = TreeBuilder()
    nodes = []
    pending = deque([(root, ROOT)])
    while pending:
        node, place = pending.popleft()
        nodes.append(node)
        if split := splits.get(node):
            left, right = builder.add_split(place, split.feature_index, split.goes_left)
            pending += [(split.left, left), (split.right, right)]
        else:
            builder.add_leaf(place, [0.0])

    n_rows = len(root.rows)
    criterion = SplitScorer(settings, len(data.classes), n_rows, is_weighted=True).criterion
    sizes = np.array([len(node.rows) for node in nodes])
    rows = np.concatenate([node.rows for node in nodes])
    stats = LevelBuilder(data, settings, criterion, n_rows).level(rows, sizes).nodes
    n_missing = np.array([splits[node].n_missing if node in splits else 0 for node in nodes])
    counts = Counts(sizes, np.ascontiguousarray(stats.totals.T), n_missing)
    return GrownTree(replace(builder.build(), value=stats.value.T, counts=counts), stats.impurity, stats.weight)

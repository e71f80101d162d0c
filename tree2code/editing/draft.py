"""A tree while it is being reshaped."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tree2code.editing.questions import Question
from tree2code.ir import LEAF, Feature, Ints, Model, Tree
from tree2code.ir.builder import ROOT, TreeBuilder
from tree2code.ir.regions import Region, anything, regions
from tree2code.tables import Dataset


class _Split(NamedTuple):
    question: Question
    left: int
    right: int


class Draft:
    """A copy of a model's splits, to change in place. Nodes keep their numbers, and new ones are numbered on."""

    def __init__(self, model: Model) -> None:
        tree = model.only_tree
        self._features = model.features
        self._width = model.n_outputs
        self._splits: dict[int, _Split] = {}
        self._parents: dict[int, int] = {}
        self.sources = list(range(len(tree)))  # for each node, the old one that it is, or that it lies under
        for node in tree.splits.tolist():
            self._link(node, question_at(model.features, tree, node), int(tree.left[node]), int(tree.right[node]))

    def question(self, node: int) -> Question | None:
        """Return what a node asks, or None if it is a leaf."""
        return self._splits[node].question if node in self._splits else None

    def parent(self, node: int) -> int:
        """Return the parent of any node but the root."""
        return self._parents[node]

    def nodes_under(self, top: int) -> list[int]:
        """Return a node and all that lie below it, in ascending order."""
        nodes = [top]
        for node in nodes:  # the list grows as it is read
            if split := self._splits.get(node):
                nodes += [split.left, split.right]
        return sorted(nodes)

    def count_rules(self, top: int = 0) -> int:
        """Return the number of leaves at or below a node."""
        return (len(self.nodes_under(top)) + 1) // 2

    def depth(self, node: int) -> int:
        """Return the number of splits above a node."""
        return len(self._path(node))

    def rows_at(self, node: int, data: Dataset) -> Ints:
        """Return those of the table's rows that reach a node and have a weight."""
        rows = np.arange(len(data.target)) if data.weights is None else np.flatnonzero(data.weights)
        for question, goes_left in self._path(node):
            rows = rows[question.answers(data, rows) == goes_left]
        return rows

    def reword(self, node: int, question: Question) -> None:
        """Make a split ask another question, and keep its branches."""
        self._splits[node] = self._splits[node]._replace(question=question)

    def prune(self, node: int) -> None:
        """Make a node a leaf."""
        self._splits.pop(node, None)

    def remove_leaf(self, leaf: int) -> None:
        """Remove a leaf and the split above it. Its rows join those of its sibling, which takes the split's place."""
        parent = self._parents[leaf]
        split = self._splits.pop(parent)
        sibling = split.right if split.left == leaf else split.left
        if sibling in self._splits:
            self._link(parent, *self._splits.pop(sibling))

    def split(self, node: int, question: Question) -> tuple[int, int]:
        """Give a node this question and two new leaves, in place of any branches. Return the leaves."""
        left, right = len(self.sources), len(self.sources) + 1
        self.sources += [self.sources[node]] * 2
        self._link(node, question, left, right)
        return left, right

    def graft(self, top: int, subtree: Tree) -> None:
        """Hang a tree's splits from a leaf."""
        draft_nodes = {0: top}
        for node in subtree.splits.tolist():
            left, right = self.split(draft_nodes[node], question_at(self._features, subtree, node))
            draft_nodes[int(subtree.left[node])] = left
            draft_nodes[int(subtree.right[node])] = right

    def build(self) -> tuple[Tree, list[int]]:
        """Return the tree, with no values yet, and the number that each of its nodes has in the draft.

        The nodes stay in order, so their numbers change only to close the gaps that discarded ones leave.
        """
        nodes = self.nodes_under(0)
        builder = TreeBuilder(self._width)
        places = {0: ROOT}
        for node in nodes:
            if split := self._splits.get(node):
                places[split.left], places[split.right] = builder.add_split(places[node], *split.question)
            else:
                builder.add_leaf(places[node], [0.0] * self._width)
        return builder.build(), nodes

    def _link(self, node: int, question: Question, left: int, right: int) -> None:
        self._splits[node] = _Split(question, left, right)
        self._parents[left] = self._parents[right] = node

    def _path(self, node: int) -> list[tuple[Question, bool]]:
        """Return each question above a node, from the nearest up, and whether the way to the node is left."""
        path = []
        while node != 0:
            parent = self._parents[node]
            split = self._splits[parent]
            path.append((split.question, split.left == node))
            node = parent
        return path


def question_at(features: Sequence[Feature], tree: Tree, node: int) -> Question:
    """Return what one of a tree's splits asks."""
    feature_index = int(tree.feature[node])
    goes_left, _ = anything(features[feature_index]).split(tree, node)
    return Question(feature_index, goes_left)


def leaf_regions(model: Model) -> dict[int, Region]:
    """Return the region of each of a single tree's leaves."""
    tree = model.only_tree
    return {node: region for node, region in regions(model.features, tree) if tree.feature[node] == LEAF}

"""Explains why a split asks what it does, by setting it beside the best question on each other input."""

from dataclasses import replace

import numpy as np

from tree2code.analysis.sample import Sample
from tree2code.errors import Tree2CodeError
from tree2code.ir import LEAF, Bools, Feature, Model, Tree
from tree2code.ir.metadata import CompetingQuestions, Group, Question
from tree2code.ir.regions import anything
from tree2code.training.cart.growing import grow
from tree2code.training.cart.ranking import RankedTable
from tree2code.training.cart.settings import GrownTree
from tree2code.training.regrowing import as_dataset, growth_settings_of
from tree2code.wording.conditions import condition_in_words

_MAX_QUESTIONS = 8


def competing_questions(model: Model, sample: Sample, node: int) -> CompetingQuestions:
    """Return the best split of a node's rows on each input, with its gain in impurity, the largest gain first.

    Only the leading inputs are kept, and the one that the tree asks about. Each input's best split is found by
    growing a stump on that input alone.
    """
    tree = model.only_tree
    settings = growth_settings_of(model)
    if not 0 <= node < len(tree) or tree.feature[node] == LEAF:
        raise Tree2CodeError(f"Node {node} is not a split. `tree2code show` prints their numbers.")
    data = as_dataset(model, sample)
    reaches_node = _is_in_subtree(tree, node)[model.walker.leaves(sample.encoded)]
    if data.weights is not None:
        reaches_node &= data.weights > 0
    rows = np.flatnonzero(reaches_node)
    if len(rows) < 2:
        raise Tree2CodeError(f"Fewer than two rows of the data reach node {node}. Give more rows.")

    target = data.target[rows]
    weights = None if data.weights is None else data.weights[rows]
    questions = []
    for index, feature in enumerate(data.features):
        column = sample.encoded[rows, index, None]
        one_input = replace(data, features=(feature,), encoded=column, target=target, weights=weights)
        monotonic = (settings.monotonic[index],) if settings.monotonic else settings.monotonic
        stump = grow(one_input, RankedTable(one_input), replace(settings, max_depth=1, monotonic=monotonic))
        if len(stump.tree) > 1:
            is_chosen = index == int(tree.feature[node])
            questions.append(_question(model, index, feature, stump, is_chosen))
    questions.sort(key=lambda question: -question.gain)
    shown = tuple(question for rank, question in enumerate(questions) if rank < _MAX_QUESTIONS or question.chosen)

    root = _group(stump, 0)  # every stump has the same root
    is_weighted = weights is not None
    return CompetingQuestions(node, settings.criterion, is_weighted, root.weight, root.totals, root.impurity, shown)


def _is_in_subtree(tree: Tree, top: int) -> Bools:
    """Return whether each node is `top` or lies below it."""
    is_inside = np.zeros(len(tree), bool)
    is_inside[top] = True
    for split in tree.splits.tolist():  # a parent comes before its children
        if is_inside[split]:
            is_inside[[tree.left[split], tree.right[split]]] = True
    return is_inside


def _question(model: Model, feature_index: int, feature: Feature, stump: GrownTree, is_chosen: bool) -> Question:
    """Return the split of a stump as a question in words, with its gain and the rows on either side."""
    impurity_after = stump.impurity[1:] @ stump.weight[1:] / stump.weight[0]
    gain = float(stump.impurity[0] - impurity_after)
    goes_left, _ = anything(feature).split(stump.tree, 0)
    wording = condition_in_words(model, feature_index, goes_left)
    yes = _group(stump, stump.tree.left[0])
    no = _group(stump, stump.tree.right[0])
    return Question(feature.name, wording, gain, yes, no, is_chosen)


def _group(stump: GrownTree, node: int) -> Group:
    counts = stump.tree.counts
    assert counts and counts.totals is not None
    return Group(float(stump.weight[node]), tuple(counts.totals[node].tolist()), float(stump.impurity[node]))

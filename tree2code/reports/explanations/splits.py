"""Explains why a split asks what it does, by setting it beside the best question on each other input."""

from dataclasses import replace

import numpy as np

from tree2code.analysis.sample import Sample
from tree2code.errors import Tree2CodeError
from tree2code.ir import LEAF, Bools, Feature, Ints, Model, Tree
from tree2code.ir.metadata import CompetingQuestions, Group, Question
from tree2code.ir.regions import Condition, anything
from tree2code.tables import Dataset
from tree2code.training.cart.growing import grow
from tree2code.training.cart.ranking import RankedTable
from tree2code.training.cart.settings import GrownTree, GrowthSettings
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

    stumps = [grow_stump(data, rows, index, settings) for index in range(len(data.features))]
    questions = [
        _question(model, index, stump, is_chosen=index == int(tree.feature[node]))
        for index, stump in enumerate(stumps)
        if len(stump.tree) > 1
    ]
    questions.sort(key=lambda question: -question.gain)
    shown = tuple(question for rank, question in enumerate(questions) if rank < _MAX_QUESTIONS or question.chosen)

    root = _group(stumps[0], 0)  # every stump has the same root
    is_weighted = data.weights is not None
    return CompetingQuestions(node, settings.criterion, is_weighted, root.weight, root.totals, root.impurity, shown)


def grow_stump(data: Dataset, rows: Ints, feature_index: int, settings: GrowthSettings) -> GrownTree:
    """Return the best split of these rows on one input, as a tree on that input alone. It is one leaf if none helps."""
    one_input = replace(
        data,
        features=(data.features[feature_index],),
        encoded=data.encoded[rows, feature_index, None],
        target=data.target[rows],
        weights=None if data.weights is None else data.weights[rows],
    )
    monotonic = (settings.monotonic[feature_index],) if settings.monotonic else None
    return grow(one_input, RankedTable(one_input), replace(settings, max_depth=1, monotonic=monotonic))


def stump_condition(feature: Feature, stump: GrownTree) -> Condition:
    """Return the condition that sends a row left at a stump's split."""
    goes_left, _ = anything(feature).split(stump.tree, 0)
    return goes_left


def stump_gain(stump: GrownTree) -> float:
    """Return the impurity that a stump's split removes."""
    impurity_after = stump.impurity[1:] @ stump.weight[1:] / stump.weight[0]
    return float(stump.impurity[0] - impurity_after)


def _is_in_subtree(tree: Tree, top: int) -> Bools:
    """Return whether each node is `top` or lies below it."""
    is_inside = np.zeros(len(tree), bool)
    is_inside[top] = True
    for split in tree.splits.tolist():  # a parent comes before its children
        if is_inside[split]:
            is_inside[[tree.left[split], tree.right[split]]] = True
    return is_inside


def _question(model: Model, feature_index: int, stump: GrownTree, is_chosen: bool) -> Question:
    """Return the split of a stump as a question in words, with its gain and the rows on either side."""
    feature = model.features[feature_index]
    wording = condition_in_words(model, feature_index, stump_condition(feature, stump))
    yes = _group(stump, stump.tree.left[0])
    no = _group(stump, stump.tree.right[0])
    return Question(feature.name, wording, stump_gain(stump), yes, no, is_chosen)


def _group(stump: GrownTree, node: int) -> Group:
    counts = stump.tree.counts
    assert counts and counts.totals is not None
    return Group(float(stump.weight[node]), tuple(counts.totals[node].tolist()), float(stump.impurity[node]))

"""The questions that competed at a node: each input's best, with the arithmetic of its gain."""

from dataclasses import replace

import numpy as np

from tree2code.analysis.sample import Sample
from tree2code.errors import Tree2CodeError
from tree2code.ir import LEAF, Model
from tree2code.ir.metadata import CompetingQuestions, Group, Question
from tree2code.ir.regions import anything
from tree2code.training.cart.growing import grow
from tree2code.training.cart.ranking import RankedTable
from tree2code.training.cart.settings import GrownTree
from tree2code.training.regrowing import as_dataset, growth_settings_of
from tree2code.wording.conditions import condition_in_words

_MOST_SHOWN = 8


def competing_questions(model: Model, sample: Sample, node: int) -> CompetingQuestions:
    """Return the best split of a node's rows on each of the leading inputs, and on the one that the tree asks about."""
    tree, growth = model.only_tree, growth_settings_of(model)
    if not 0 <= node < len(tree) or tree.feature[node] == LEAF:
        raise Tree2CodeError(f"Node {node} is not a split. `tree2code show` prints their numbers.")
    inside = np.zeros(len(tree), bool)
    inside[node] = True
    for split in tree.splits.tolist():
        inside[[tree.left[split], tree.right[split]]] |= inside[split]
    data, encoded = as_dataset(model, sample), sample.encoded
    rows = np.flatnonzero(inside[model.walker.leaves(encoded)])
    if data.weights is not None:
        rows = rows[data.weights[rows] > 0]
    if len(rows) < 2:
        raise Tree2CodeError(f"Fewer than two rows of the data reach node {node}. Give more rows.")
    questions = []
    for at, feature in enumerate(data.features):
        weights = None if data.weights is None else data.weights[rows]
        alone = replace(
            data,
            features=(feature,),
            encoded=encoded[rows, at, None],
            target=data.target[rows],
            weights=weights,
        )
        monotonic = growth.monotonic and (growth.monotonic[at],)
        stump = grow(alone, RankedTable(alone), replace(growth, max_depth=1, monotonic=monotonic))
        whole = _group(stump, 0)
        if len(stump.tree) > 1:
            gain = stump.impurity[0] - stump.impurity[1:] @ stump.weight[1:] / stump.weight[0]
            wording = condition_in_words(model, at, anything(feature).split(stump.tree, 0)[0])
            yes, no = _group(stump, stump.tree.left[0]), _group(stump, stump.tree.right[0])
            questions.append(Question(feature.name, wording, float(gain), yes, no, at == int(tree.feature[node])))
    questions.sort(key=lambda question: -question.gain)
    shown = tuple(question for place, question in enumerate(questions) if place < _MOST_SHOWN or question.chosen)
    weighted = data.weights is not None
    return CompetingQuestions(node, growth.criterion, weighted, whole.weight, whole.totals, whole.impurity, shown)


def _group(stump: GrownTree, node: int) -> Group:
    counts = stump.tree.counts
    assert counts and counts.totals is not None
    return Group(float(stump.weight[node]), tuple(counts.totals[node].tolist()), float(stump.impurity[node]))

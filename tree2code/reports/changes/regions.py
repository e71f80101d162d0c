"""Finds exactly where two trees give different answers, without any data.

Each leaf of the old tree is a region of input. The new tree cuts that region into parts, one for each of its own
leaves that the region reaches. The trees differ in just those parts where the two leaves' answers do.

    income      0 ............ 30 ....... 40 ............
    old tree    |   DECLINE    |        APPROVE
    new tree    |         DECLINE         |   APPROVE
                               | changed  |
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tree2code.analysis.probes import Prober
from tree2code.errors import Tree2CodeError
from tree2code.ir import LEAF, Floats, Model, Tree
from tree2code.ir.builder import build_tree
from tree2code.ir.regions import Region, anything, regions
from tree2code.reports.changes.answers import Answerer, answerers
from tree2code.reports.changes.classes import Lineup
from tree2code.reports.changes.results import ChangedRegion
from tree2code.reports.changes.shared_inputs import on_shared_inputs
from tree2code.wording.conditions import condition_in_words

_MAX_REGIONS = 100_000


class LabelledTree(NamedTuple):
    """A tree on the shared inputs, with an answer for each node. Only the answers of the leaves count."""

    tree: Tree
    answers: list[Any]


class Difference(NamedTuple):
    """A region, and the different answers that the two trees give in it."""

    region: Region
    old: Any
    new: Any


def changed_regions(old: Model, new: Model, shared: Model, lineup: Lineup) -> list[ChangedRegion]:
    """Return in words every region in which two single trees decide differently. `shared` has the inputs of both."""
    was, now = answerers(old, new, lineup)
    old_tree = label_with_answers(was, shared)
    new_tree = label_with_answers(now, shared)
    changed = []
    for difference in find_differences(shared, old_tree, new_tree):
        where = [
            condition_in_words(shared, feature_index, condition)
            for feature_index, condition in difference.region.items()
            if condition != anything(shared.features[feature_index])
        ]
        changed.append(ChangedRegion(where, was.own_word(difference.old), now.own_word(difference.new)))
        if len(changed) > _MAX_REGIONS:
            raise Tree2CodeError(f"The trees differ in over {_MAX_REGIONS:,} regions. Compare smaller trees.")
    return changed


def have_same_outputs(old: Model, new: Model, shared: Model, lineup: Lineup) -> bool:
    """Return whether two single trees give the same probabilities, or the same value, to every possible row."""
    old_outputs = old.outputs(old.node_scores)
    new_outputs = new.outputs(new.node_scores)[:, list(lineup.new_of_old) or [0]]
    differences = find_differences(
        shared, _label_with_outputs(old, shared, old_outputs), _label_with_outputs(new, shared, new_outputs)
    )
    return next(differences, None) is None


def label_with_answers(answerer: Answerer, shared: Model) -> LabelledTree:
    """Return the tree that gives a model's answers. With a policy that is its tree of decisions, overrides and all."""
    model = answerer.model
    if model.decisions:
        tree = model.decisions.tree
        answers = answerer.meanings([model.decisions.outcomes[int(position)].decision for position in tree.value[:, 0]])
    else:
        tree = model.only_tree
        answers = answerer.of_scores(model.node_scores)
    return LabelledTree(on_shared_inputs(model, tree, shared), answers)


def _label_with_outputs(model: Model, shared: Model, outputs: Floats) -> LabelledTree:
    return LabelledTree(on_shared_inputs(model, model.only_tree, shared), list(map(tuple, outputs.tolist())))


def find_differences(shared: Model, old: LabelledTree, new: LabelledTree) -> Iterator[Difference]:
    """Yield the regions in which two trees answer differently. They do not overlap, and some row fits in each."""
    prober = Prober(shared)
    old = _collapse_uniform_subtrees(old)
    new = _collapse_uniform_subtrees(new)
    for old_node, old_region in regions(shared.features, old.tree, within={}):
        if old.tree.feature[old_node] != LEAF:
            continue
        old_answer = old.answers[old_node]
        for new_node, overlap in regions(shared.features, new.tree, within=old_region):
            if new.tree.feature[new_node] != LEAF:
                continue
            new_answer = new.answers[new_node]
            if old_answer != new_answer and prober.row_inside(overlap):
                yield Difference(overlap, old_answer, new_answer)


def _collapse_uniform_subtrees(labelled: LabelledTree) -> LabelledTree:
    """Return the tree with a leaf for each subtree whose leaves all agree, so that the regions are few and wide."""
    tree = labelled.tree
    uniform_answers = tree.settled({leaf: labelled.answers[leaf] for leaf in tree.leaves.tolist()})
    left = tree.left.copy()
    left[list(uniform_answers)] = LEAF
    sets = {node: (codes, bool(tree.unseen_left[node])) for node, codes in tree.left_categories.items()}
    old_nodes = np.arange(len(tree))  # as the values, so that each new node says which one it was
    collapsed = build_tree(
        tree.feature,
        tree.threshold,
        left,
        tree.right,
        tree.missing_left,
        old_nodes,
        sets=sets,
        exceptions=tree.exceptions,
    )
    return LabelledTree(collapsed, [uniform_answers.get(int(old_node)) for old_node in collapsed.value[:, 0]])

"""Finds exactly where two trees give different answers, without any data.

Each leaf of the old tree is a region of input. The new tree cuts that region into parts, one for each of its own
leaves that the region reaches. The trees differ in just those parts where the two leaves' answers do.

    income      0 ............ 30 ....... 40 ............
    old tree    |   DECLINE    |        APPROVE
    new tree    |         DECLINE         |   APPROVE
                               | changed  |

So a region is a pair of leaves, and its rows are those that reach both.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from tree2code.analysis.probes import Prober
from tree2code.errors import Tree2CodeError
from tree2code.ir import LEAF, Floats, Ints, Model, Tree
from tree2code.ir.builder import build_tree
from tree2code.ir.regions import Region, anything, regions
from tree2code.ir.walker import Walker
from tree2code.reports.changes.answers import Answerer, most_adverse_first, paired_answers
from tree2code.reports.changes.classes import Lineup
from tree2code.reports.changes.results import ChangedRegion, total
from tree2code.reports.changes.rows import Scored, ScoredRows
from tree2code.reports.changes.shared_inputs import on_shared_inputs
from tree2code.wording.conditions import condition_in_words

_MAX_REGIONS = 100_000


class LabelledTree(NamedTuple):
    """A tree with an answer for each node. Only the answers of the leaves count."""

    tree: Tree
    answers: list[Any]


class Difference(NamedTuple):
    """A region, the different answers that the two trees give in it, and the leaf of each that it lies in."""

    region: Region
    old: Any
    new: Any
    leaves: tuple[int, int]


def changed_regions(was: Answerer, now: Answerer, shared: Model, rows: ScoredRows | None) -> list[ChangedRegion]:
    """Return in words every region in which two single trees decide differently. `shared` has the inputs of both.

    The newly declined come first, then the newly referred, and then the newly approved. Of each, the fullest is first.
    """
    old_tree, new_tree = label_with_answers(was, shared), label_with_answers(now, shared)
    counts = None if rows is None else rows.outcomes.counts_by_pair(_leaves_of(rows.old), _leaves_of(rows.new))
    changed = []
    for difference in find_differences(shared, old_tree, new_tree):
        where = [
            condition_in_words(shared, feature_index, condition)
            for feature_index, condition in difference.region.items()
            if condition != anything(shared.features[feature_index])
        ]
        inside = None if counts is None else counts.get(difference.leaves, total([]))
        changed.append(ChangedRegion(where, was.own_word(difference.old), now.own_word(difference.new), inside))
        if len(changed) > _MAX_REGIONS:
            raise Tree2CodeError(f"The trees differ in over {_MAX_REGIONS:,} regions. Compare smaller trees.")
    return most_adverse_first(paired_answers(was, now), sorted(changed, key=_fullest_first))


def _leaves_of(rows: Scored) -> Ints:
    """Return the leaf that each row reaches in its model's tree of answers, as that model reads the row."""
    tree = _tree_of_answers(rows.answerer).tree
    return Walker(rows.answerer.model.features, [tree]).leaves(rows.encoded)


def _fullest_first(region: ChangedRegion) -> tuple[float, int, int]:
    """Return a key that sorts regions by the people in them, and then puts the simplest first."""
    counts = total([region.counts])
    return -counts.weight, -counts.rows, len(region.where)


def have_same_outputs(old: Model, new: Model, shared: Model, lineup: Lineup) -> bool:
    """Return whether two single trees give the same probabilities, or the same value, to every possible row."""
    old_outputs = old.outputs(old.node_scores)
    new_outputs = new.outputs(new.node_scores)[:, list(lineup.new_of_old) or [0]]
    differences = find_differences(
        shared, _label_with_outputs(old, shared, old_outputs), _label_with_outputs(new, shared, new_outputs)
    )
    return next(differences, None) is None


def _tree_of_answers(answerer: Answerer) -> LabelledTree:
    """Return the tree that gives a model's answers. With a policy that is its tree of decisions, overrides and all."""
    model = answerer.model
    if model.decisions:
        tree = model.decisions.tree
        answers = answerer.meanings([model.decisions.outcomes[int(position)].decision for position in tree.value[:, 0]])
    else:
        tree = model.only_tree
        answers = answerer.of_scores(model.node_scores)
    return _collapse_uniform_subtrees(LabelledTree(tree, answers))


def _on_shared(model: Model, labelled: LabelledTree, shared: Model) -> LabelledTree:
    return LabelledTree(on_shared_inputs(model, labelled.tree, shared), labelled.answers)


def label_with_answers(answerer: Answerer, shared: Model) -> LabelledTree:
    """Return the tree that gives a model's answers, on the shared inputs."""
    return _on_shared(answerer.model, _tree_of_answers(answerer), shared)


def _label_with_outputs(model: Model, shared: Model, outputs: Floats) -> LabelledTree:
    labelled = LabelledTree(model.only_tree, list(map(tuple, outputs.tolist())))
    return _on_shared(model, _collapse_uniform_subtrees(labelled), shared)


def find_differences(shared: Model, old: LabelledTree, new: LabelledTree) -> Iterator[Difference]:
    """Yield the regions in which two trees answer differently. They do not overlap, and some row fits in each."""
    prober = Prober(shared)
    for old_node, old_region in regions(shared.features, old.tree, within={}):
        if old.tree.feature[old_node] != LEAF:
            continue
        old_answer = old.answers[old_node]
        for new_node, overlap in regions(shared.features, new.tree, within=old_region):
            if new.tree.feature[new_node] != LEAF:
                continue
            new_answer = new.answers[new_node]
            if old_answer != new_answer and prober.row_inside(overlap):
                yield Difference(overlap, old_answer, new_answer, (old_node, new_node))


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

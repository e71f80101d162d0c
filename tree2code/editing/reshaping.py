"""Makes a call's edits to a tree, refuses those that leave it unsound, and logs the others."""

from tree2code.editing.directions import declared_directions
from tree2code.editing.draft import Draft, question_at
from tree2code.editing.edits import Edits, check_edits
from tree2code.editing.finishing import finish
from tree2code.editing.leaf_values import LeafValuer, Reversal, Trial
from tree2code.editing.questions import Question, read_question, with_threshold
from tree2code.editing.refreshing import refuse_lone_class
from tree2code.editing.regrowing import prepare_to_grow, regrow, rule_budget
from tree2code.editing.table import CountedTable
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.ir.document import model_id
from tree2code.ir.metadata import Change, Revision
from tree2code.ir.regions import is_empty, regions
from tree2code.ir.tree import parent_nodes
from tree2code.tables import Dataset
from tree2code.wording import words
from tree2code.wording.conditions import condition_in_words
from tree2code.wording.history import conditions_in_words, place_in_words


def edit_tree(model: Model, table: CountedTable, edits: Edits, why: tuple[str, ...]) -> tuple[Model, list[int]]:
    """Return the edited model and, for each of its nodes, the old node that it is or that it lies under."""
    check_edits(model.only_tree, edits)
    grower, data = prepare_to_grow(model, table.development)
    valuer = LeafValuer(model, table)
    draft, tops = _reshape(grower, data, edits)
    if tops:
        _refuse_unsound_splits(model, valuer, draft, edits)
        regrow(grower, data, draft, tops, edits.max_rules or rule_budget(model))
    trial = _prune_back(valuer, draft, edits, tops)
    refuse_lone_class(model, trial.new.counted, trial.new.min_rows)
    _refuse_if_unsound(model, trial, draft, edits)
    revision = Revision(
        kind="edit",
        previous=model_id(model),
        table=table.origin.name,
        rows=len(table.development.target),
        changes=_describe_changes(model, trial, draft, edits),
        why=why,
        max_rules=edits.max_rules,
        recounted_all=not valuer.keeps_values,
    )
    edited = finish(model, trial.model.only_tree, trial.new, table, revision)
    return edited, [draft.sources[node] for node in trial.draft_nodes]


def _reshape(model: Model, data: Dataset, edits: Edits) -> tuple[Draft, list[int]]:
    """Return the draft with all the edits made but for growing, and the leaves that branches are to grow from."""
    draft = Draft(model)
    for node, value in edits.threshold.items():
        old = question_at(model.features, model.only_tree, node)
        draft.reword(node, with_threshold(old, data.features[old.feature_index], value, node))
    for node in edits.prune:
        draft.prune(node)
    for node, written in sorted(edits.split.items()):  # after the thresholds, which decide the rows that reach it
        draft.split(node, read_question(model, data, draft.rows_at(node, data), written, node))

    tops: list[int] = []
    for node in sorted(set(edits.regrow)):
        question = draft.question(node)
        if question and (node in edits.threshold or node in edits.split):
            tops += draft.split(node, question)
        else:
            draft.prune(node)
            tops.append(node)
    return draft, tops


def _refuse_unsound_splits(model: Model, valuer: LeafValuer, draft: Draft, edits: Edits) -> None:
    """Refuse a forced split whose own two sides are out of order, before branches that would hide it grow there."""
    trial = valuer.try_draft(draft, edits.replaced)
    sources = [draft.sources[node] for node in trial.draft_nodes]
    of_one_split = [reversal for reversal in trial.reversals if sources[reversal.lower] == sources[reversal.higher]]
    _refuse_if_unsound(model, trial._replace(reversals=of_one_split), draft, edits)


def _prune_back(valuer: LeafValuer, draft: Draft, edits: Edits, tops: list[int]) -> Trial:
    """Remove regrown leaves until none of them breaks a direction, and return the draft's trial.

    Each round costs one rule: the smallest that is out of order.
    """
    regrown = {node for top in tops for node in draft.nodes_under(top) if node != top}
    while True:
        trial = valuer.try_draft(draft, edits.replaced, edits.regrow)
        out_of_order = {leaf for reversal in trial.reversals for leaf in (reversal.lower, reversal.higher)}
        removable = sorted(leaf for leaf in out_of_order if trial.draft_nodes[leaf] in regrown)
        if not removable:
            return trial
        smallest = min(removable, key=trial.new.counted.weight.__getitem__)
        draft.remove_leaf(trial.draft_nodes[smallest])


def _refuse_if_unsound(model: Model, trial: Trial, draft: Draft, edits: Edits) -> None:
    if not trial.empty_leaves and not trial.reversals:
        return
    region_of = dict(regions(model.features, trial.model.only_tree))

    def place(leaf: int) -> str:
        return place_in_words(conditions_in_words(model, region_of[leaf]))

    if trial.empty_leaves:
        leaf = trial.empty_leaves[0]
        source = draft.sources[trial.draft_nodes[leaf]]
        cause = _edits_above(model, edits, [source])
        if source in edits.replaced and is_empty(region_of[leaf]):
            problem = "the conditions above that node already answer its question. Choose another value."
        elif source in edits.replaced:
            problem = f"the one {place(leaf)}. Choose another value."
        else:
            parent = draft.parent(source)
            problem = f"R{model.rule_numbers[source]}, at node {source}. Choose another value, or prune node {parent}."
        raise Tree2CodeError(f"{cause} would leave a rule empty: {problem}")
    reversal = trial.reversals[0]
    leaves = [reversal.lower, reversal.higher]
    cause = _edits_above(model, edits, [draft.sources[trial.draft_nodes[leaf]] for leaf in leaves])
    lower, higher = (f"{_rate_in_words(trial, leaf)} {place(leaf)}" for leaf in leaves)
    raise Tree2CodeError(
        f"{cause} would break the direction of {_direction_in_words(model, reversal)}. It gives {lower}, but only "
        f"{higher}. Choose another value, or see --suggest."
    )


def _direction_in_words(model: Model, reversal: Reversal) -> str:
    way = "up" if declared_directions(model)[reversal.feature_index] > 0 else "down"
    return f"{model.features[reversal.feature_index].name!r}, which is {way}"


def _rate_in_words(trial: Trial, leaf: int) -> str:
    rate = float(trial.new.counted.rates[leaf, trial.model.positive or 0])
    return f"a rate of {rate:.2%}" if trial.model.classes else f"a mean of {words.rounded(rate)}"


def _edits_above(model: Model, edits: Edits, old_nodes: list[int]) -> str:
    """Return the edits at or above these nodes of the old tree, as in "--threshold at node 1"."""
    parents = parent_nodes(model.only_tree)
    on_paths = {0}
    for node in old_nodes:
        while node not in on_paths:
            on_paths.add(node)
            node = int(parents[node])
    return words.listing([f"--{action} at node {node}" for node, action in edits if node in on_paths], "and")


def _describe_changes(model: Model, trial: Trial, draft: Draft, edits: Edits) -> tuple[Change, ...]:
    before = Draft(model)
    region_of = {trial.draft_nodes[node]: region for node, region in regions(model.features, trial.model.only_tree)}

    def in_words(question: Question | None) -> str | None:
        return None if question is None else condition_in_words(model, *question)

    changes = []
    for node, action in edits:
        old_rules, new_rules = before.count_rules(node), draft.count_rules(node)
        if action == "split":
            new_rules = 2
        elif action == "regrow" and node in edits.split:
            old_rules = 2
        where = conditions_in_words(model, region_of[node])
        old_question, new_question = in_words(before.question(node)), in_words(draft.question(node))
        changes.append(Change(action, where, old_question, new_question, old_rules, new_rules))
    return tuple(changes)

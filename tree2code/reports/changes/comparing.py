"""Compares two models: first as they are written, and then on rows if there are any."""

from dataclasses import replace

from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.reports.changes.answers import Answerer, answerers, paired_answers
from tree2code.reports.changes.classes import Lineup, line_up
from tree2code.reports.changes.moves import (
    causes_of_moves,
    count_other_reasons,
    count_routes,
    moves_between,
    moves_not_ruled_out,
    value_shifts,
)
from tree2code.reports.changes.outline import describe_lineup, describe_own_inputs
from tree2code.reports.changes.parts import (
    ensemble_changes,
    policy_changes,
    single_tree_changes,
    unchanged_parts,
    version_of,
)
from tree2code.reports.changes.regions import changed_regions, have_same_outputs
from tree2code.reports.changes.results import Changes, ClassPairs, Versions, total
from tree2code.reports.changes.rows import ScoredRows, SharedRows, compare_rows, score_rows
from tree2code.reports.changes.rules import compare_rules, keyed_rules
from tree2code.reports.changes.shared_inputs import inputs_read_differently, with_shared_inputs


def compare_models(old: Model, new: Model, rows: SharedRows | None = None) -> Changes:
    """Return what differs between two models. Only two single trees have rules and regions.

    Two trees that read an input differently are refused, unless there are rows to compare them on.
    """
    lineup = line_up(old, new)
    was, now = answerers(old, new, lineup)
    scored = None if rows is None else score_rows(was, now, rows)
    changes = Changes(
        versions=Versions(version_of(old), version_of(new)),
        has_decisions=now.gives_decisions,
        answers=paired_answers(was, now),
        rows=None if scored is None else compare_rows(scored, lineup),
        classes=_class_pairs(old, new, lineup),
        notes=[*describe_own_inputs(old, new), *describe_lineup(old, new, lineup)],
    )
    if old.is_single_tree and new.is_single_tree:
        changes = _with_regions(changes, was, now, lineup, scored)
        rules = keyed_rules(was, now, lineup)
        changed = list(single_tree_changes(old, new, lineup, rules, changes.same_outputs))
        if changes.regions is not None:
            changes = replace(changes, rules=compare_rules(*rules))
    else:
        changed = list(ensemble_changes(old, new, lineup))
    changed += policy_changes(old, new, lineup, has_same_trees=not changed)
    changes = replace(changes, changed=changed, unchanged=unchanged_parts(old, new, changed))
    return _with_moves(changes, was, now, scored)


def _class_pairs(old: Model, new: Model, lineup: Lineup) -> ClassPairs | None:
    if not new.classes:
        return None
    bad = None if lineup.new_bad is None else new.classes[lineup.new_bad]
    return ClassPairs(lineup.by, list(old.classes), [new.classes[index] for index in lineup.new_of_old], bad)


def _with_regions(changes: Changes, was: Answerer, now: Answerer, lineup: Lineup, rows: ScoredRows | None) -> Changes:
    old, new = was.model, now.model
    try:
        shared = with_shared_inputs(old, new)
    except Tree2CodeError as error:
        if rows is None:
            raise Tree2CodeError(f"{error} Pass --data to compare them on rows.") from None
        return replace(changes, notes=[*changes.notes, str(error)])
    regions = changed_regions(was, now, shared, rows)
    n_changed = changes.rows.changed if changes.rows else 0
    return replace(
        changes,
        regions=regions,
        outside_regions=n_changed - total(region.counts for region in regions).rows,
        rounds_fractions=any(model.features[index].whole for model in (old, new) for index in model.used_features),
        same_outputs=not regions and have_same_outputs(old, new, shared, lineup),
        read_otherwise=inputs_read_differently(old, new),
    )


def _with_moves(changes: Changes, was: Answerer, now: Answerer, rows: ScoredRows | None) -> Changes:
    answers = changes.answers
    if not answers:
        return replace(changes, value_shifts=None if rows is None else value_shifts(rows))
    versions = changes.versions
    if changes.regions is not None:
        possible = {(region.old, region.new) for region in changes.regions}
    elif versions.new.model_id and versions.new.model_id == versions.old.model_id:
        possible = set()
    else:
        possible = moves_not_ruled_out(was, now, answers, {change.part for change in changes.changed})
    if rows is None:
        return replace(changes, moves=moves_between(answers, possible, None))
    routes = count_routes(rows)
    return replace(
        changes,
        moves=moves_between(answers, possible, routes),
        causes=[] if now.bad_class is None else causes_of_moves(answers, routes),
        other_reasons=count_other_reasons(routes),
    )

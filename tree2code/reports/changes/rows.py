"""Compares two models on real rows: how many are decided differently, the swap sets, and each model's figures."""

from typing import NamedTuple

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir import Bools, Floats, Model
from tree2code.reports.changes.answers import Answerer, RoutedRows
from tree2code.reports.changes.classes import NAME_THE_BAD_CLASS, Lineup, knows_bad_class, positive_label
from tree2code.reports.changes.equal_approval import at_equal_approval
from tree2code.reports.changes.outcomes import Outcomes
from tree2code.reports.changes.results import ApprovalFigures, RowChanges

_CLEAR_CORRELATION = 0.1
_SIGNIFICANT_ERRORS = 3  # a correlation must also be this many standard errors from 0


class SharedRows(NamedTuple):
    """The rows of one table, as each of the two models encodes them."""

    old: Floats
    new: Floats
    target: Floats | None = None  # indices of the new model's classes; NaN where the outcome is not known
    weights: Floats | None = None


class Scored(NamedTuple):
    """What one model makes of the rows."""

    answerer: Answerer
    encoded: Floats
    raw: Floats
    routed: RoutedRows


class ScoredRows(NamedTuple):
    """What both models make of the rows, and how the rows turned out."""

    old: Scored
    new: Scored
    outcomes: Outcomes
    weighted: bool


def score_rows(was: Answerer, now: Answerer, rows: SharedRows) -> ScoredRows:
    """Return the rows with each model's scores and answers."""
    n_rows = len(rows.new)
    target = np.full(n_rows, np.nan) if rows.target is None or now.bad_class is None else rows.target
    weights = np.ones(n_rows) if rows.weights is None else rows.weights
    outcomes = Outcomes(~np.isnan(target), target == now.bad_class, weights)
    return ScoredRows(_score(was, rows.old), _score(now, rows.new), outcomes, rows.weights is not None)


def _score(answerer: Answerer, encoded: Floats) -> Scored:
    raw = answerer.model.raw_scores(encoded)
    return Scored(answerer, encoded, raw, answerer.of_rows(encoded, raw))


def compare_rows(rows: ScoredRows, lineup: Lineup) -> RowChanges:
    """Return what changes for the rows of one table."""
    was, now, outcomes = rows.old.answerer, rows.new.answerer, rows.outcomes
    old, new = was.model, now.model
    old_answers, new_answers = rows.old.routed.meanings, rows.new.routed.meanings
    n_rows = len(old_answers)
    n_changed = int(np.sum(old_answers != new_answers))
    if lineup.new_bad is None or not n_rows:
        return RowChanges(n_rows, n_changed, weighted=rows.weighted)

    old_probabilities = old.outputs(rows.old.raw)[:, lineup.old_bad]
    new_probabilities = new.outputs(rows.new.raw)[:, lineup.new_bad]
    are_opposed = _rank_in_opposite_orders(old_probabilities, new_probabilities)
    if are_opposed and lineup.by == "positive class":
        _refuse_a_default_class(old, new)
    old_approves = old_answers == was.approval
    new_approves = new_answers == now.approval
    return RowChanges(
        n_rows,
        n_changed,
        swap_ins=outcomes.swap_set(new_approves, old_approves),
        swap_outs=outcomes.swap_set(old_approves, new_approves),
        old=_approval_figures(old_approves, old_probabilities, outcomes),
        new=_approval_figures(new_approves, new_probabilities, outcomes),
        at_equal_approval=at_equal_approval(
            new, lineup.new_bad, rows.new.encoded, rows.new.raw, (old_approves, new_approves), outcomes
        ),
        weighted=rows.weighted,
        opposite_orders=are_opposed,
    )


def _approval_figures(is_approved: Bools, probabilities: Floats, outcomes: Outcomes) -> ApprovalFigures:
    return ApprovalFigures(outcomes.share(is_approved), outcomes.bad_rate(is_approved), outcomes.auc(probabilities))


def _rank_in_opposite_orders(old_risks: Floats, new_risks: Floats) -> bool:
    """Return whether the rows that one model finds riskier are clearly those that the other finds safer."""
    if np.ptp(old_risks) == 0 or np.ptp(new_risks) == 0:
        return False
    old_ranks, new_ranks = (np.searchsorted(np.sort(risks), risks) for risks in (old_risks, new_risks))
    limit = max(_CLEAR_CORRELATION, _SIGNIFICANT_ERRORS / len(old_risks) ** 0.5)
    return bool(np.corrcoef(old_ranks, new_ranks)[0, 1] < -limit)


def _refuse_a_default_class(old: Model, new: Model) -> None:
    """Refuse a positive class that was taken by custom, now that the rows speak against it.

    An encoder that sorts its labels makes "bad" 0 and "good" 1.
    """
    for side, model in (("new", new), ("old", old)):
        if not knows_bad_class(model):
            raise Tree2CodeError(
                f"The classes cannot be lined up: if {positive_label(model)} is the {side} model's bad outcome, the "
                f"two models rank the rows in opposite orders. {NAME_THE_BAD_CLASS}"
            )

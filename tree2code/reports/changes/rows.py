"""Compares two models on real rows: how many are decided differently, the swap sets, and each model's figures."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tree2code.analysis.metrics import area_under_curve
from tree2code.ir import Bools, Floats, Label, Model
from tree2code.ir.policy import DecisionPolicy
from tree2code.reports.changes.answers import answers_from_scores, shared_decision_policy
from tree2code.reports.changes.results import ApprovalFigures, RowChanges, SwapSet


class _KnownOutcomes(NamedTuple):
    """Whether each row's outcome is known, and whether it is the bad one."""

    is_known: Bools
    is_bad: Bools

    def bad_rate(self, is_chosen: Bools) -> float | None:
        is_counted = is_chosen & self.is_known
        return float(self.is_bad[is_counted].mean()) if is_counted.any() else None

    def auc(self, probabilities: Floats) -> float | None:
        has_both_classes = 0 < self.is_bad.sum() < self.is_known.sum()
        if not has_both_classes:
            return None
        return area_under_curve(probabilities[self.is_known], self.is_bad[self.is_known])


def compare_rows(old: Model, new: Model, old_rows: Floats, new_rows: Floats, target: Floats | None) -> RowChanges:
    """Return what changes for the rows of one table, which is given as each of the two models encodes it."""
    decision_policy = shared_decision_policy(old, new)
    old_scores = old.raw_scores(old_rows)
    new_scores = new.raw_scores(new_rows)
    old_answers = _answers(old, old_rows, old_scores, decision_policy)
    new_answers = _answers(new, new_rows, new_scores, decision_policy)
    n_rows = len(old_answers)
    n_changed = int(np.sum(old_answers != new_answers))
    if new.positive is None or not n_rows:
        return RowChanges(n_rows, n_changed)

    default_approval = decision_policy.approve if decision_policy else new.classes[1 - new.positive]
    old_approves = old_answers == _approval(old, default_approval)
    new_approves = new_answers == _approval(new, default_approval)
    if target is None:
        target = np.full(n_rows, np.nan)
    outcomes = _KnownOutcomes(is_known=~np.isnan(target), is_bad=target == new.positive)
    return RowChanges(
        n_rows,
        n_changed,
        swap_ins=_swap_set(new_approves & ~old_approves, outcomes),
        swap_outs=_swap_set(old_approves & ~new_approves, outcomes),
        old=_approval_figures(old_approves, old.outputs(old_scores)[:, new.positive], outcomes),
        new=_approval_figures(new_approves, new.outputs(new_scores)[:, new.positive], outcomes),
    )


def _answers(model: Model, encoded: Floats, raw_scores: Floats, decision_policy: DecisionPolicy | None) -> NDArray[Any]:
    if model.decisions:
        return model.decide(encoded)["decision"]
    return answers_from_scores(model, raw_scores, decision_policy)


def _approval(model: Model, default: Label) -> Label:
    """Return the answer by which a model approves a row: its own policy's word, if it has one."""
    if model.policy and model.decisions:
        return model.policy.decision.approve
    return default


def _swap_set(is_swapped: Bools, outcomes: _KnownOutcomes) -> SwapSet:
    return SwapSet(int(is_swapped.sum()), outcomes.bad_rate(is_swapped))


def _approval_figures(is_approved: Bools, probabilities: Floats, outcomes: _KnownOutcomes) -> ApprovalFigures:
    return ApprovalFigures(float(is_approved.mean()), outcomes.bad_rate(is_approved), outcomes.auc(probabilities))

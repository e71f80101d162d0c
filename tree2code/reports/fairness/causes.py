"""Decides each row, and finds what keeps it from approval.

A row that is not approved has exactly one cause: the override that decides it, or else its rule. An ensemble has no
rules, so there it is the row's first reason, or without a policy the input that raises its risk most.
"""

from typing import NamedTuple

import numpy as np

from tree2code.ir import Bools, Floats, Ints, Model
from tree2code.ir.contributions import sum_contributions
from tree2code.ir.deciding import decide_rows
from tree2code.ir.fairness import Cause
from tree2code.ir.policy import Verdict

VERDICTS: tuple[Verdict, ...] = ("approve", "refer", "decline")
APPROVED, REFERRED, DECLINED = range(len(VERDICTS))


class DecidedRows(NamedTuple):
    """What a model makes of some rows."""

    probabilities: Floats  # of the adverse outcome
    verdicts: Ints  # positions in `VERDICTS`
    causes: list[Cause]
    cause_of_row: Ints  # positions in `causes`. That of an approved row means nothing


def decide(model: Model, encoded: Floats) -> DecidedRows:
    """Return each row's decision under the model's policy, or else by its cut-off."""
    raw = model.raw_scores(encoded)
    probabilities = model.outputs(raw)[:, model.positive]
    if not (model.policy and model.decisions):
        is_declined = model.class_indices(raw) == model.positive
        causes = _rules(model, encoded) if model.is_single_tree else _leading_inputs(model, encoded, is_declined)
        return DecidedRows(probabilities, np.where(is_declined, DECLINED, APPROVED), *causes)

    outcomes, outcome_of_row = decide_rows(model, encoded, raw)
    decision_words = [getattr(model.policy.decision, verdict) for verdict in VERDICTS]
    verdicts = np.array([decision_words.index(outcome.decision) for outcome in outcomes])[outcome_of_row]
    if model.is_single_tree:
        of_model, cause_of_row = _rules(model, encoded)
    else:
        first_reasons = [outcome.reasons[0] if outcome.reasons else "" for outcome in outcomes]
        position_of_reason = {reason: position for position, reason in enumerate(sorted(set(first_reasons)))}
        of_model = [Cause("reason", name=reason) for reason in position_of_reason]
        cause_of_row = np.array([position_of_reason[reason] for reason in first_reasons])[outcome_of_row]

    overrides = [Cause("override", number) for number in range(1, len(model.policy.overrides) + 1)]
    override_numbers = np.array([outcome.override or 0 for outcome in outcomes])[outcome_of_row]
    cause_of_row = np.where(override_numbers > 0, override_numbers - 1, len(overrides) + cause_of_row)
    return DecidedRows(probabilities, verdicts, overrides + of_model, cause_of_row)


def _rules(model: Model, encoded: Floats) -> tuple[list[Cause], Ints]:
    rules = [Cause("rule", number) for number in range(1, model.n_leaves + 1)]
    return rules, model.rule_numbers[model.walker.leaves(encoded)] - 1


def _leading_inputs(model: Model, encoded: Floats, is_declined: Bools) -> tuple[list[Cause], Ints]:
    """Return the input that raises each declined row's risk most, or just its score where that is not known."""
    causes = [Cause("score"), *(Cause("input", name=feature.name) for feature in model.features)]
    cause_of_row = np.zeros(len(encoded), np.intp)
    if model.grounds.node_means:
        raising = model.risk_sign * sum_contributions(model, encoded[is_declined])
        cause_of_row[is_declined] = np.where(raising.max(axis=1) > 0, raising.argmax(axis=1) + 1, 0)
    return causes, cause_of_row

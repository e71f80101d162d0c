"""Whether a model approves, refers or declines each row, whatever words its policy has for that.

A model without a policy makes no decisions. Its positive class then counts as a decline, and the other as an approval.
"""

from typing import get_args

import numpy as np

from tree2code.ir import Bools, Floats, Model
from tree2code.ir.deciding import decide_rows
from tree2code.ir.policy import DecisionPolicy, Verdict

VERDICTS: tuple[Verdict, ...] = get_args(Verdict)


def verdict_of_word(decision_policy: DecisionPolicy) -> dict[str, Verdict]:
    """Return what each of a policy's words for a decision means."""
    return {getattr(decision_policy, verdict): verdict for verdict in VERDICTS}


def is_approved(model: Model, encoded: Floats, raw: Floats) -> Bools:
    """Return whether each row, whose raw scores are given, is approved. No reason is ranked, so it is quick."""
    if not (model.policy and model.decisions):
        return ~is_declined(model, encoded, raw)
    outcomes = model.decisions.outcomes
    positions = model.outcome_indices(encoded)
    approved = np.array([outcome.decision == model.policy.decision.approve for outcome in outcomes])[positions]
    if by_score := model.decisions.by_score:
        is_open = np.array([outcome.override is None for outcome in outcomes])[positions]
        approved[is_open] = by_score.verdicts(raw[is_open, model.deciding_score]) == "approve"
    return np.asarray(approved)


def is_declined(model: Model, encoded: Floats, raw: Floats) -> Bools:
    """Return whether each row, whose raw scores are given, is declined."""
    if not (model.policy and model.decisions):
        return np.asarray(model.class_indices(raw) == model.positive)
    outcomes, positions = decide_rows(model, encoded, raw)
    return np.asarray(np.array([outcome.decision == model.policy.decision.decline for outcome in outcomes])[positions])


def risk_scores(model: Model, raw: Floats, bad_class: int) -> Floats:
    """Return the raw scores of a two-class model as one number for each row, which rises with the bad class's risk."""
    if model.n_scores == 1:
        return raw[:, 0] if bad_class == 1 else -raw[:, 0]
    if model.link.name == "softmax":
        return raw[:, bad_class] - raw[:, 1 - bad_class]
    return raw[:, bad_class]


def is_in_band(model: Model, raw: Floats) -> Bools:
    """Return whether each row of raw scores lies between the policy's `refer_above` and the cut-off."""
    if not (model.policy and model.decisions) or model.policy.decision.refer_above is None:
        return np.zeros(len(raw), bool)
    if by_score := model.decisions.by_score:
        return np.asarray(by_score.verdicts(raw[:, model.deciding_score]) == "refer")
    is_above = model.outputs(raw)[:, model.positive] > model.policy.decision.refer_above
    return np.asarray(is_above & (model.class_indices(raw) != model.positive))

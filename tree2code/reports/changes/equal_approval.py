"""Compares two models as if the new one approved as many rows as the old one does.

At their own cut-offs, a model can have the lower bad rate only because it approves fewer. So here the new model's
overrides stand, and it approves the other rows from the safest raw score up, until it has the old model's rate.
If its overrides put that rate out of reach, they are set aside, and all the rows are ranked.

Rows with one score cannot be told apart. If the rate is reached among such rows, each counts as approved by the same
fraction, which is what drawing lots would give on average. With room for 70 rows:

    score   rows   approved
    0.05      60   all
    0.20      30   a third of each
    0.60      10   none
"""

import numpy as np

from tree2code.analysis.thresholds import short_thresholds
from tree2code.ir import Bools, Floats, Model
from tree2code.policy.overrides import first_override
from tree2code.reports.changes.outcomes import Outcomes
from tree2code.reports.changes.results import EqualApproval
from tree2code.reports.verdicts import risk_scores

_FRACTION_DECIMALS = 6  # a sum of weights may miss a whole row by a rounding error


def at_equal_approval(
    new: Model, bad_class: int, encoded: Floats, raw: Floats, approves: tuple[Bools, Bools], outcomes: Outcomes
) -> EqualApproval:
    """Return the swap sets at the old model's approval rate. `approves` is whom the old and the new model approve."""
    old_approves, new_approves = approves
    is_open = np.ones(len(encoded), bool)
    if new.policy and new.decisions:
        is_open = first_override(new, new.policy, encoded) == len(new.policy.overrides)
    by_override = new_approves & ~is_open
    weights = outcomes.weights
    is_in_reach = weights[by_override].sum() <= weights[old_approves].sum() <= weights[by_override | is_open].sum()
    if not is_in_reach:
        is_open, by_override = np.ones_like(is_open), np.zeros_like(is_open)
    room = float(weights[old_approves].sum() - weights[by_override].sum())

    approved = by_override.astype(np.float64)
    approved[is_open] = _safest(risk_scores(new, raw, bad_class)[is_open], weights[is_open], room)
    is_tied = (approved > 0) & (approved < 1)
    probabilities = new.outputs(raw)[:, bad_class]
    cutoff = _cutoff_that_approves(probabilities[is_open], approved[is_open] > 0)
    return EqualApproval(
        approval_rate=outcomes.share(approved),
        bad_rate=outcomes.bad_rate(approved),
        swap_ins=outcomes.swap_set(approved, old_approves),
        swap_outs=outcomes.swap_set(old_approves, approved),
        overrides_set_aside=not is_in_reach,
        tied_rows=int(is_tied.sum()),
        tied_fraction=float(approved[is_tied][0]) if is_tied.any() else None,
        cutoff=cutoff,
        approval_rate_at_cutoff=outcomes.share(by_override | (is_open & (probabilities <= cutoff))),
        approved_counts=outcomes.counts(approved),
        swap_in_counts=outcomes.counts(approved * ~old_approves),
        swap_out_counts=outcomes.counts((1.0 - approved) * old_approves),
    )


def _safest(risks: Floats, weights: Floats, room: float) -> Floats:
    """Return the fraction of each row that is approved, when the lowest risks fill this much weight."""
    _, level_of_row = np.unique(risks, return_inverse=True)
    of_level = np.bincount(level_of_row, weights)
    room_left = room - (of_level.cumsum() - of_level)
    fractions = np.divide(room_left, of_level, out=(room_left > 0).astype(np.float64), where=of_level > 0)
    is_whole = np.isin(fractions.round(_FRACTION_DECIMALS), (0, 1))
    return np.asarray(np.where(is_whole, fractions.round(), fractions).clip(0, 1)[level_of_row])


def _cutoff_that_approves(probabilities: Floats, is_approved: Bools) -> float:
    """Return a short probability from that of the riskiest approved row up to the next one."""
    if not is_approved.any():
        return 0.0
    highest = probabilities[is_approved].max(keepdims=True)
    above = probabilities[probabilities > highest]
    return float(short_thresholds(highest, above.min(keepdims=True))[0]) if len(above) else 1.0

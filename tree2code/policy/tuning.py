"""Tunes a cut-off to a goal.

Rows of equal risk are approved or declined together. Candidate k approves the rows with the k lowest risks. With three
rules, of 600, 300 and 100 rows:

    candidate   approves             approval rate   recall
    0           none                            0%     100%
    1           0.05                           60%      80%
    2           0.05, 0.20                     90%      40%
    3           0.05, 0.20, 0.60              100%       0%

    approval_rate   takes the first candidate that approves at least that share of the rows
    bad_rate        takes the last whose approved rows have at most that share of positive ones
    recall          takes the last that declines at least that share of the positive rows
    cost_ratio      takes the cheapest, when approving a positive row costs that many declines of a negative one
    tune = "f1"     takes the one with the best F1

The cut-off is then a short number between the last risk approved and the first declined. So `approval_rate = 0.8` takes
candidate 2, and gives 0.4. An ensemble is tuned in the same way, on its raw scores.
"""

from collections.abc import Callable

import numpy as np

from tree2code.analysis.sample import Sample
from tree2code.analysis.thresholds import short_thresholds
from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Model
from tree2code.ir.metadata import Tuning
from tree2code.ir.policy import GOAL_KEYS, DecisionPolicy
from tree2code.policy.overrides import first_override

_ROUNDING_ERROR = 1e-12  # a sum of weights may miss its share by this much


class Candidates:
    """The cut-offs that a model can have, and which of some rows each one approves.

    `levels` are the distinct risks, ascending, between two that no row has.
    """

    def __init__(self, levels: Floats, risk_of_row: Floats) -> None:
        self._levels = levels
        self._rank_of_row = np.searchsorted(levels[1:-1], risk_of_row)

    def sum_approved(self, amounts: Floats) -> Floats:
        """Return, for each candidate, the sum of the amounts of the rows that it approves."""
        by_risk = np.bincount(self._rank_of_row, amounts, len(self._levels) - 2)
        return np.append(0.0, by_risk.cumsum())

    def threshold(self, candidate: int) -> float:
        """Return a short number between the last risk that a candidate approves and the first that it declines."""
        [threshold] = short_thresholds(self._levels[[candidate]], self._levels[[candidate + 1]])
        return float(threshold)


def tune_threshold(
    model: Model, rows: Sample, request: DecisionPolicy, candidates: Candidates, outcomes: Callable[[], Floats]
) -> float:
    """Return the cut-off that best meets the requested goal. `outcomes` gives the chance that each row is positive."""
    shares = rows.row_weights / rows.row_weights.sum()
    if request.approval_rate is not None:
        approved = _sum_approved_after_overrides(model, rows, candidates, shares)
        return candidates.threshold(_choose_by_approval_rate(approved, request.approval_rate))
    if request.bad_rate is not None:
        approved = _sum_approved_after_overrides(model, rows, candidates, shares)
        positives = _sum_approved_after_overrides(model, rows, candidates, shares * outcomes())
        return candidates.threshold(_choose_by_bad_rate(approved, positives, request.bad_rate))
    approved = candidates.sum_approved(rows.row_weights)
    positives = candidates.sum_approved(rows.row_weights * outcomes())
    return candidates.threshold(_choose_by_outcomes(request, approved, positives))


def _sum_approved_after_overrides(model: Model, rows: Sample, candidates: Candidates, amounts: Floats) -> Floats:
    verdicts = np.full(len(rows.encoded), "model")
    if policy := model.policy:
        verdict_of_override = np.array([*(override.decision for override in policy.overrides), "model"])
        verdicts = verdict_of_override[first_override(model, policy, rows.encoded)]
    by_overrides = float(amounts[verdicts == "approve"].sum())
    return by_overrides + candidates.sum_approved(np.where(verdicts == "model", amounts, 0.0))


def _choose_by_approval_rate(approved: Floats, approval_rate: float) -> int:
    if approved[-1] < approval_rate - _ROUNDING_ERROR:
        raise Tree2CodeError(
            f"No cut-off approves {approval_rate:.1%} of the rows: the overrides leave {approved[-1]:.1%} at most. "
            "Lower approval_rate, or loosen them."
        )
    return int(np.flatnonzero(approved >= approval_rate - _ROUNDING_ERROR)[0])


def _choose_by_bad_rate(approved: Floats, positives: Floats, bad_rate: float) -> int:
    rates = np.divide(positives, approved, out=np.full(len(approved), np.inf), where=approved > 0)
    low_enough = np.flatnonzero(rates <= bad_rate + _ROUNDING_ERROR)
    if not len(low_enough):
        lowest = f"the lowest is {rates.min():.2%}" if approved[-1] else "the overrides leave no row to approve"
        raise Tree2CodeError(
            f"No cut-off has a bad rate of {bad_rate:.2%} among the approved: {lowest}. Raise bad_rate."
        )
    return int(low_enough[-1])


def _choose_by_outcomes(request: DecisionPolicy, approved: Floats, approved_positives: Floats) -> int:
    """Return the best candidate for a recall, a cost ratio or F1. Each array has a weight of rows per candidate."""
    all_positives = approved_positives[-1]  # the last candidate approves every row
    declined = approved[-1] - approved
    declined_positives = all_positives - approved_positives
    if request.recall is not None:
        catches_enough = declined_positives >= request.recall * all_positives * (1 - _ROUNDING_ERROR)
        return int(np.flatnonzero(catches_enough)[-1])
    if request.cost_ratio is not None:
        costs = request.cost_ratio * approved_positives + declined - declined_positives
        return int(np.argmin(costs))
    f1_scores = 2 * declined_positives / (declined + all_positives)
    return int(np.argmax(f1_scores))


def tuning_of(request: DecisionPolicy, cutoff: float) -> Tuning:
    """Return the record of a cut-off that was tuned to the requested goal."""
    return Tuning(cutoff, **{goal: getattr(request, goal) for goal in GOAL_KEYS})


def is_tuned(model: Model) -> bool:
    """Return whether the cut-off is one that tuning found, rather than one that was given or edited."""
    tuning = model.provenance.tuning
    if model.cutoff is None or tuning is None:
        return False
    return model.probability_cutoff == tuning.tuned_cutoff

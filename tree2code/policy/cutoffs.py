"""Calibrates a two-class tree, and sets its cut-off: the probability above which a rule declines.

A cut-off is either given, or tuned to a goal. A rule is approved or declined whole, so tuning has few candidates to
compare. Candidate k approves the rules with the k lowest probabilities. With three rules, of 600, 300 and 100 rows:

    candidate   approves             approval rate   recall
    0           none                            0%     100%
    1           0.05                           60%      80%
    2           0.05, 0.20                     90%      40%
    3           0.05, 0.20, 0.60              100%       0%

    approval_rate   takes the first candidate that approves at least that share of the rows
    recall          takes the last that declines at least that share of the positive rows
    cost_ratio      takes the cheapest, when approving a positive row costs that many declines of a negative one
    tune = "f1"     takes the one with the best F1

The cut-off is then a short number between the last probability approved and the first declined. So
`approval_rate = 0.8` takes candidate 2, and gives 0.4. Neither calibration nor tuning sees the holdout.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
from msgspec import structs

from tree2code.analysis.sample import Sample
from tree2code.analysis.thresholds import short_thresholds
from tree2code.errors import Tree2CodeError
from tree2code.ir import Cutoff, Floats, Link, Model
from tree2code.ir.metadata import Calibration, Tuning
from tree2code.ir.policy import DecisionPolicy
from tree2code.policy.calibration import ObservedRates, isotonic, observe_rates, platt, uncalibrated_risks
from tree2code.policy.overrides import first_override

_CURVES = {"platt": platt, "isotonic": isotonic}
_ROUNDING_ERROR = 1e-12  # a sum of weights may miss its share by this much
_BELOW_ALL_PROBABILITIES = -1.0
_ABOVE_ALL_PROBABILITIES = 2.0


def calibrate_and_set_cutoff(model: Model, development: Sample, request: DecisionPolicy) -> Model:
    """Return the model with the calibration and the cut-off that are requested. What is not requested stays."""
    if request.calibration is None and not request.sets_cutoff:
        return model
    positive = model.positive
    if positive is None or not model.is_single_tree:
        raise Tree2CodeError("Calibration and cut-offs are for a single tree with two classes. Leave them out.")
    observe = cache(partial(observe_rates, model, development))  # it may grow trees, so it runs at most once
    threshold = model.probability_cutoff if model.cutoff else None
    # After an edit the same curve is fitted again, so a cut-off that was tuned still means what it did.
    calibration = model.provenance.calibration
    is_same_curve = calibration is not None and calibration.method == request.calibration
    is_after_edit = is_same_curve and model.provenance.is_recounted_on_data

    if request.calibration:
        model = _calibrate(model, request, observe())
    else:
        model = _with_probabilities(model, model.outputs(model.node_scores))

    tuning = model.provenance.tuning if is_after_edit else None
    if request.cutoff is not None:
        threshold, tuning = request.cutoff, None
    elif request.sets_cutoff:
        threshold = _tune_cutoff(model, development, request, observe)
        tuning = Tuning(threshold, request.tune, request.recall, request.approval_rate, request.cost_ratio)
    cutoff = None if threshold is None else Cutoff(score=positive, threshold=threshold, above=positive)
    return replace(model, cutoff=cutoff, provenance=structs.replace(model.provenance, tuning=tuning))


def is_tuned(model: Model) -> bool:
    """Return whether the cut-off is one that tuning found, rather than one that was given or edited."""
    tuning = model.provenance.tuning
    if model.cutoff is None or tuning is None:
        return False
    return model.cutoff.threshold == tuning.tuned_cutoff


def _calibrate(model: Model, request: DecisionPolicy, observed: ObservedRates) -> Model:
    """Return the model with calibrated probabilities in its nodes, and the earlier ones in its provenance."""
    assert request.calibration is not None
    risks_before = uncalibrated_risks(model)
    risks = _CURVES[request.calibration](risks_before, observed)
    if model.positive == 1:
        probabilities = np.column_stack([1 - risks, risks])
        second_class_before = risks_before
    else:
        probabilities = np.column_stack([risks, 1 - risks])
        second_class_before = 1 - risks_before
    table = model.provenance.data.name if model.provenance.data else None
    calibration = Calibration(request.calibration, observed.out_of_fold, table, tuple(second_class_before.tolist()))
    provenance = structs.replace(model.provenance, calibration=calibration)
    return replace(_with_probabilities(model, probabilities), provenance=provenance)


def _with_probabilities(model: Model, probabilities: Floats) -> Model:
    """Return the model with each node's two probabilities as its raw scores, so that a cut-off applies to them."""
    tree = replace(model.only_tree, value=probabilities, first_score=0)
    return replace(model, trees=(tree,), base=(0.0, 0.0), divisor=1.0, link=Link(), cutoff=None)


class _Candidates:
    """The cut-offs that a tree can have, and which of some rows each one approves."""

    def __init__(self, model: Model, rows: Sample) -> None:
        risks = model.outputs(model.node_scores)[:, model.positive]
        self.leaf_of_row = model.walker.leaves(rows.encoded)
        self._probabilities = np.unique(risks[model.only_tree.leaves])
        self._rank_of_row = np.searchsorted(self._probabilities, risks[self.leaf_of_row])

    def sum_approved(self, amounts: Floats) -> Floats:
        """Return, for each candidate, the sum of the amounts of the rows that it approves."""
        by_probability = np.bincount(self._rank_of_row, amounts, len(self._probabilities))
        return np.append(0.0, by_probability.cumsum())

    def threshold(self, candidate: int) -> float:
        """Return a short number between the last probability that a candidate approves and the first it declines."""
        edges = np.concatenate([[_BELOW_ALL_PROBABILITIES], self._probabilities, [_ABOVE_ALL_PROBABILITIES]])
        [threshold] = short_thresholds(edges[[candidate]], edges[[candidate + 1]])
        return min(1.0, float(threshold))


def _tune_cutoff(
    model: Model, development: Sample, request: DecisionPolicy, observe: Callable[[], ObservedRates]
) -> float:
    """Return the cut-off that best meets the requested goal."""
    candidates = _Candidates(model, development)
    if request.approval_rate is not None:
        return candidates.threshold(_choose_by_approval_rate(model, development, candidates, request.approval_rate))

    observed = observe()
    weights = development.row_weights
    if observed.out_of_fold:
        # On its own training rows a rule looks purer than it is, so it counts at the rate that it has out of fold.
        rate_of_node = isotonic(uncalibrated_risks(model), observed)
        positive_weights = weights * rate_of_node[candidates.leaf_of_row]
    else:
        positive_weights = weights * (development.target == model.positive)
    approved = candidates.sum_approved(weights)
    approved_positives = candidates.sum_approved(positive_weights)
    return candidates.threshold(_choose_by_outcomes(request, approved, approved_positives))


def _choose_by_approval_rate(model: Model, development: Sample, candidates: _Candidates, approval_rate: float) -> int:
    """Return the first candidate that approves the given share of the rows, after the overrides have had theirs."""
    verdicts = np.full(len(development.encoded), "tree")
    if policy := model.policy:
        verdict_of_override = np.array([*(override.decision for override in policy.overrides), "tree"])
        verdicts = verdict_of_override[first_override(model, policy, development.encoded)]
    shares = development.row_weights / development.row_weights.sum()
    approved_by_overrides = shares[verdicts == "approve"].sum()
    approved = approved_by_overrides + candidates.sum_approved(np.where(verdicts == "tree", shares, 0.0))
    if approved[-1] < approval_rate - _ROUNDING_ERROR:
        raise Tree2CodeError(
            f"No cut-off approves {approval_rate:.1%} of the rows: the overrides leave {approved[-1]:.1%} at most. "
            "Lower approval_rate, or loosen them."
        )
    return int(np.flatnonzero(approved >= approval_rate - _ROUNDING_ERROR)[0])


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

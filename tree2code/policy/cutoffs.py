"""Calibrates a two-class tree, and sets its cut-off: the probability above which a rule declines.

The calibrated probabilities are written into the leaves. Neither calibration nor tuning sees the holdout.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
from msgspec import structs

from tree2code.analysis.sample import Sample
from tree2code.ir import Cutoff, Floats, Link, Model
from tree2code.ir.metadata import Calibration
from tree2code.ir.policy import DecisionPolicy
from tree2code.policy.calibration import ObservedRates, isotonic, observe_rates, platt, uncalibrated_risks
from tree2code.policy.tuning import Candidates, tune_threshold, tuning_of

_CURVES = {"platt": platt, "isotonic": isotonic}
_BELOW_ALL_PROBABILITIES = -1.0
_ABOVE_ALL_PROBABILITIES = 2.0


def set_tree_cutoff(model: Model, development: Sample, request: DecisionPolicy) -> Model:
    """Return the tree with the calibration and the cut-off that are requested. What is not requested stays."""
    positive = model.positive
    assert positive is not None
    policy = model.policy
    needs_probabilities = policy is not None and bool(policy.score or policy.grades) and model.link != Link()
    if not (request.calibration or request.sets_cutoff or needs_probabilities):
        return model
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
        tuning = tuning_of(request, threshold)
    cutoff = None if threshold is None else Cutoff(score=positive, threshold=threshold, above=positive)
    return replace(model, cutoff=cutoff, provenance=structs.replace(model.provenance, tuning=tuning))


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


def _tune_cutoff(
    model: Model, development: Sample, request: DecisionPolicy, observe: Callable[[], ObservedRates]
) -> float:
    """Return the cut-off that best meets the requested goal."""
    risks = model.outputs(model.node_scores)[:, model.positive]
    leaf_of_row = model.walker.leaves(development.encoded)
    levels = np.array([_BELOW_ALL_PROBABILITIES, *np.unique(risks[model.only_tree.leaves]), _ABOVE_ALL_PROBABILITIES])

    def outcomes() -> Floats:
        observed = observe()
        if not observed.out_of_fold:
            return np.asarray(development.target == model.positive, np.float64)
        # On its own training rows a rule looks purer than it is, so it counts at the rate that it has out of fold.
        return isotonic(uncalibrated_risks(model), observed)[leaf_of_row]

    return min(1.0, tune_threshold(model, development, request, Candidates(levels, risks[leaf_of_row]), outcomes))

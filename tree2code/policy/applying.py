"""Applies a policy to a model: calibrates it, sets its cut-off, ranks its reasons and lowers its decisions.

A `DecisionPolicy` appears in two roles. `policy.decision` is stored in the model, and records what was once asked for.
The *request* says what to fit on the present rows. They differ when a model is measured on later rows: its policy may
say `recall = 0.8`, but the request is empty, so its cut-off stays where it was tuned.
"""

from dataclasses import replace

from msgspec import structs

from tree2code.analysis.sample import Sample
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.ir.policy import DecisionPolicy, Policy
from tree2code.policy.by_score import lower_by_score
from tree2code.policy.cutoffs import set_tree_cutoff
from tree2code.policy.ensemble_cutoffs import set_ensemble_cutoff
from tree2code.policy.files import check_worded_codes, match_policy_to_inputs
from tree2code.policy.grounds import measure_grounds
from tree2code.policy.lowering import check_overrides_are_reached, lower_policy
from tree2code.policy.overrides import check_overrides_can_be_met
from tree2code.policy.scales import grade_bands, points_scale
from tree2code.policy.tuning import tuning_of


def apply_policy(model: Model, sample: Sample, policy: Policy | None, request: DecisionPolicy) -> Model:
    """Return the model with the requested calibration and cut-off, and the policy's decisions.

    Only the sample's development rows are used, never its holdout.
    """
    if policy:
        policy = match_policy_to_inputs(policy, [feature.name for feature in model.features])
        if policy.positive is None and model.positive is not None and model.positive_stated:
            policy = structs.replace(policy, positive=model.classes[model.positive])
    development = sample.development
    model = replace(model, policy=policy, decisions=None, seal=None)
    decides = model.decides_under(policy)
    if decides or request.calibration or request.sets_cutoff:
        if not model.can_decide:
            raise Tree2CodeError("Calibration and cut-offs are for a model with two classes. Leave them out.")
        model = (set_tree_cutoff if model.is_single_tree else set_ensemble_cutoff)(model, development, request)
    if policy:
        _check_policy_fits(model, policy)
    model = replace(model, grounds=measure_grounds(model, development))
    if policy is None or not decides:
        return model
    decisions = replace(
        lower_policy(model, policy),
        by_score=None if model.is_single_tree else lower_by_score(model, policy, development),
        points=points_scale(model, policy),
        grades=grade_bands(model, policy),
    )
    return replace(model, decisions=decisions)


def _check_policy_fits(model: Model, policy: Policy) -> None:
    if model.decides_under(policy):
        check_overrides_can_be_met(model, policy)
        check_overrides_are_reached(model, policy)
        check_worded_codes(policy, model.features)
        _check_band_is_below_cutoff(model, policy.decision)
    elif policy.overrides or policy.score or policy.grades or policy.decision.refer_above is not None:
        raise Tree2CodeError(
            "Overrides, scores, grades and referral bands are for a model with two classes. "
            "Leave them out of the policy."
        )


def _check_band_is_below_cutoff(model: Model, decision: DecisionPolicy) -> None:
    cutoff = model.probability_cutoff if decision.cutoff is None else decision.cutoff
    if decision.refer_above is not None and decision.refer_above >= cutoff:
        raise Tree2CodeError(
            f"refer_above is {decision.refer_above:g}, which is not below the cut-off of {cutoff:.4g}. Lower it."
        )


def stored_policy_with_options(model: Model, options: DecisionPolicy) -> tuple[Policy | None, DecisionPolicy]:
    """Return the policy and the request for measuring a model again, when no new policy is given.

    The policy is the model's own, overruled by the options. The request is normally just the options, so that the
    leaves and the cut-off stay as they are unless the user asks for a change.
    """
    if model.policy is None:
        return None, options
    decision = model.policy.decision.overruled_by(options)
    policy = structs.replace(model.policy, decision=decision)

    # After a hand edit, the policy may ask for a calibration that the leaves do not hold.
    calibration_in_leaves = model.provenance.calibration.method if model.provenance.calibration else None
    is_calibrated_as_asked = calibration_in_leaves in (decision.calibration, "refresh")
    calibration = options.calibration if is_calibrated_as_asked else decision.calibration
    # New probabilities need the cut-off to be chosen again, and so does a cut-off or a goal that was edited.
    tuning = model.provenance.tuning
    has_new_goal = (
        not model.is_single_tree and decision.sets_cutoff and tuning != tuning_of(decision, model.probability_cutoff)
    )
    if calibration or model.cutoff is None or has_new_goal:
        return policy, structs.replace(decision, calibration=calibration)
    return policy, options

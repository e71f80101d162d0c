"""Applies a policy to a single tree: its calibration and cut-off, the grounds of its reasons, and its decisions."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from tree2code.analysis.probes import Prober
from tree2code.analysis.sample import Sample
from tree2code.analysis.shapley import rule_factors
from tree2code.errors import Tree2CodeError
from tree2code.ir import LEAF, Model
from tree2code.ir.metadata import Grounds
from tree2code.ir.policy import DecisionPolicy, Policy
from tree2code.ir.regions import regions
from tree2code.policy.cutoffs import with_cutoff
from tree2code.policy.files import match_policy_to_inputs
from tree2code.policy.lowering import check_overrides_are_reached, lower
from tree2code.policy.profiles import measure_profiles, weighted_quantile
from tree2code.policy.reasons import check_overrides, predicts_positive

ROWS_FOR_FACTORS = 50_000
_MOST_RULES_WITH_FACTORS = 200  # unless a policy needs reasons


def apply_policy(model: Model, sample: Sample, policy: Policy | None, deciding: DecisionPolicy) -> Model:
    """Return the model with its calibration, its cut-off and its decisions. The holdout has no part in them."""
    if policy:
        policy = match_policy_to_inputs(policy, [feature.name for feature in model.features])
        if policy.positive is None and model.positive is not None and model.positive_stated:
            policy = structs.replace(policy, positive=model.classes[model.positive])
    development = sample.development
    model = with_cutoff(replace(model, policy=policy, decisions=None, seal=None), development, deciding)
    if policy:
        _check_policy(model, policy)
    model = replace(model, grounds=_measure_grounds(model, development))
    if policy and model.can_decide:
        model = replace(model, decisions=lower(model, policy))
    return model


def _check_policy(model: Model, policy: Policy) -> None:
    if model.can_decide:
        check_overrides(model, policy)
        check_overrides_are_reached(model, policy)
        _check_special_reasons(policy)
    elif policy.overrides:
        raise Tree2CodeError("Overrides are for a single tree with two classes. Leave them out of the policy.")


def _measure_grounds(model: Model, development: Sample) -> Grounds:
    """Return each rule's factors and, if the policy decides, each input's profile."""
    policy = model.policy if model.can_decide else None
    profiles = measure_profiles(model, policy, development) if policy else {}
    if not model.is_single_tree or len(model.only_tree) == 1:
        return Grounds(profiles=profiles)
    if not policy and (len(model.classes) > 2 or len(model.only_tree.leaves) > _MOST_RULES_WITH_FACTORS):
        return Grounds()
    some = development.at_most(ROWS_FOR_FACTORS)
    reference = _reference(model, some)
    outputs = model.outputs(model.raw_scores(reference.encoded))[:, model.positive or 0]
    factors = rule_factors(model, _covering(model, some, development), reference)
    return Grounds(factors, float(np.average(outputs, weights=reference.weights)), profiles)


def _check_special_reasons(policy: Policy) -> None:
    for column, own in policy.inputs.items():
        if unknown := own.special_reasons.keys() - own.special.keys():
            raise Tree2CodeError(f"{column!r} has a special reason for {min(unknown):g}. List that code in `special`.")


def _covering(model: Model, some: Sample, development: Sample) -> Sample:
    """The sample, and one row more for each rule that it misses: a real row, or else one made up to fit."""
    tree = model.only_tree
    some = some.subset(some.row_weights > 0)
    covered = set(model.walker.leaves(some.encoded).tolist())
    if len(covered) == len(tree.leaves):
        return some
    reached, firsts = np.unique(model.walker.leaves(development.encoded), return_index=True)
    real_rows = dict(zip(reached.tolist(), development.encoded[firsts].tolist(), strict=True))
    prober, added = Prober(model), []
    for node, region in regions(model.features, tree):
        if tree.feature[node] == LEAF and node not in covered:
            needs_reasons = model.policy and model.can_decide and predicts_positive(model, node)
            if row := real_rows.get(node) or (needs_reasons and prober.row_inside(region)):
                added.append(row)
    encoded = np.vstack([some.encoded, *added])
    return Sample(encoded, None, np.zeros(len(encoded), bool), np.append(some.row_weights, np.ones(len(added))))


def _reference(model: Model, rows: Sample) -> Sample:
    """All the rows, or else the riskiest tenth of those that are approved, by weight and with ties."""
    if not model.policy or model.policy.decision.reference == "all" or model.positive is None:
        return rows
    raw, weights = model.raw_scores(rows.encoded), rows.row_weights
    risk = model.outputs(raw)[:, model.positive]
    approved = (model.class_indices(raw) != model.positive) & (weights > 0)
    if not approved.any():
        raise Tree2CodeError("The cut-off approves no row, so there is no marginal group. Raise it.")
    edge = -weighted_quantile(-risk[approved], weights[approved], 0.1)
    return rows.subset(approved & (risk >= edge))


def own_policy_with_options(model: Model, options: DecisionPolicy) -> tuple[Policy | None, DecisionPolicy]:
    """Return the model's own policy, overruled by the options, and what to fit on the rows. Its cut-off stays."""
    if model.policy is None:
        return None, options
    decision = model.policy.decision.overruled_by(options)
    policy = structs.replace(model.policy, decision=decision)
    # A hand edit may ask for a calibration that the leaves do not hold, or may have cleared the cut-off.
    calibration = options.calibration
    applied = model.provenance.calibration.method if model.provenance.calibration else None
    if decision.calibration != applied:
        calibration = decision.calibration
    if calibration or model.cutoff is None:  # a tuned cut-off follows the new probabilities
        return policy, structs.replace(decision, calibration=calibration)
    return policy, options

"""The decisions of format 1 files: how they were lowered, and how their reasons are corrected.

Format 1 gave an input's usual reason to every value that was present and known. So it could tell an applicant with
the code for "no bureau record" that their score was too low. Its way of lowering a policy is kept here, because it
shows whether a file's stored decisions still follow from its tree. A file that passes is then lowered the present way.
"""

from collections.abc import Iterator
from dataclasses import replace

from msgspec import structs

from tree2code.errors import Tree2CodeError
from tree2code.ir.decisions import MAX_REASONS
from tree2code.ir.metadata import Profile
from tree2code.ir.model import Model
from tree2code.ir.policy import Override, Policy, label_of
from tree2code.ir.regions import Condition, Members, Region
from tree2code.policy.lowering import differing_outcomes, lower_policy
from tree2code.policy.reasons import (
    NEW_CATEGORY,
    Reason,
    RuleDecision,
    SpecialCase,
    factors_of,
    missing_condition,
    predicts_positive,
    tested_inputs,
)


def correct_reasons(model: Model) -> Model:
    """Return an unedited format 1 model with its policy lowered again, so that every reason is true.

    Where that moves a row to another decision, the evaluation says that its counts of decisions are out of date.
    If the model's positive class was flipped, it goes on declining the class that it did, and its grounds say so.
    """
    policy = model.policy
    stored = model.decisions
    if policy is None or stored is None:
        return model
    model = replace(model, grounds=structs.replace(model.grounds, profiles=_estimate_profiles(model, policy)))
    as_decided = model_behind_decisions(model) or model
    decisions = lower_policy(as_decided, policy)
    changes = differing_outcomes(model, stored, decisions)
    if any(old.decision != new.decision for old, new in changes):
        model = replace(model, evaluation=structs.replace(model.evaluation, decisions_outdated=True))
    grounds = structs.replace(model.grounds, flipped=as_decided.positive != model.positive)
    return replace(model, grounds=grounds, decisions=decisions)


def _estimate_profiles(model: Model, policy: Policy) -> dict[str, Profile]:
    """Return what each input's range and typical value can tell of its profile, which format 1 did not record."""
    typical = model.evaluation.typical or (None,) * len(model.features)
    profiles = {}
    for feature, median in zip(model.features, typical, strict=True):
        lowest, highest = feature.seen_range or (None, None)
        if lowest is not None and lowest in policy.for_input(feature.name).special:
            lowest = max(lowest, 0.0)  # under a code such as -9, the amounts are taken to start at 0
        profiles[feature.name] = Profile(lowest, highest, median)
    return profiles


def model_behind_decisions(model: Model) -> Model | None:
    """Return the model that the stored decisions follow from, or None if the file was edited.

    That is the model itself, or else the model with its other class as the positive one. The release that wrote
    format 1 let `import --positive` change which probability a model reports, and left its decisions as they were.
    """
    if _decisions_follow(model):
        return model
    if model.positive is None:
        return None
    flipped = replace(model, positive=1 - model.positive)
    return flipped if _decisions_follow(flipped) else None


def _decisions_follow(model: Model) -> bool:
    """Return whether the stored decisions are those that format 1 gave to this tree and policy."""
    if not (model.policy and model.decisions):
        return True
    if model.policy.decision.cutoff not in (None, model.probability_cutoff):
        return False
    try:
        expected = lower_policy(model, model.policy, _rule_decision, _override_decision)
    except (Tree2CodeError, KeyError):  # the policy names a category or an input that is gone
        return False
    return not differing_outcomes(model, model.decisions, expected)


def _rule_decision(model: Model, policy: Policy, leaf: int, region: Region) -> RuleDecision:
    """Return a rule's decision as format 1 made it. A group took the wording of its first input that had one."""
    if not predicts_positive(model, leaf):
        return RuleDecision(policy.decision.approve)
    reasons = []
    special_cases: list[SpecialCase] = []
    for reason_index, factor in enumerate(factors_of(model, leaf)[:MAX_REASONS]):
        wordings = [policy.for_input(column).reason for column in factor.inputs]
        reasons.append(Reason(next((wording for wording in wordings if wording), "")))
        for feature_index in tested_inputs(model, factor, region):
            special_cases += _special_cases(model, policy, feature_index, region[feature_index], reason_index)
    return RuleDecision(policy.decision.decline, tuple(reasons), tuple(special_cases))


def _special_cases(
    model: Model, policy: Policy, feature_index: int, condition: Condition, reason_index: int
) -> Iterator[SpecialCase]:
    """Yield the only special cases that format 1 had: a missing value, and a new category."""
    feature = model.features[feature_index]
    label = label_of(policy, feature)
    if condition.missing:
        if missing_reason := policy.for_input(feature.name).missing_reason:
            yield SpecialCase(feature_index, missing_condition(feature), missing_reason, reason_index)
        else:
            yield SpecialCase(feature_index, missing_condition(feature), f"{label} is missing")
    if isinstance(condition, Members) and condition.unseen:
        yield SpecialCase(feature_index, NEW_CATEGORY, f"{label} is a new value")


def _override_decision(model: Model, policy: Policy, override: Override) -> RuleDecision:
    """Return an override's decision as format 1 made it, with no special cases."""
    reasons = (Reason(override.reason),) if override.reason else ()
    return RuleDecision(getattr(policy.decision, override.decision), reasons)

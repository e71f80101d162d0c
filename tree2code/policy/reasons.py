"""Gives each rule and each override its decision, its worded reasons, and the exceptions to them.

A rule that predicts the positive class declines. Its reasons are its first four factors, in the order that grounds.py
ranked them, each in the policy's wording for the input. But a reason must be true of every row that gets it, so the
rows that it would be false of become *special cases*:

    the row's value is                 by default                                 or, if the policy words it
    missing                            referred: "Score is missing"               declined, with `missing_reason`
    a special code, such as -9         referred: "Score: no bureau record"        declined, with `special_reasons`
    a category that is new             referred: "Job is a new value"
    one that the wording is not about  declined: "Score is in a range of higher risk"

claims.py finds the values of the last kind. The rule "score at most 600, or missing" might come out as:

    decision       DECLINE
    reasons        "Score is too low"
    special cases  if the score is missing, refer: "Score is missing"
                   if the score is -9, reason 1 is "There is no credit file"

The rule sheet prints exactly this, and lowering.py turns it into splits.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tree2code.analysis.probes import Prober
from tree2code.errors import Tree2CodeError
from tree2code.ir.features import Feature
from tree2code.ir.metadata import Factor
from tree2code.ir.model import Model
from tree2code.ir.policy import MAX_REASONS, Override, Policy, label_of
from tree2code.ir.regions import Condition, Interval, Members, Region, admits_a_value, exactly, overlap
from tree2code.ir.values import category_text
from tree2code.policy.adverse import refuse_if_flipped
from tree2code.policy.claims import claim_exceptions, profile_of
from tree2code.policy.overrides import ONLY_MISSING, override_region

NEW_CATEGORY = Members(frozenset(), unseen=True, missing=False)


@dataclass(frozen=True)
class Reason:
    """One reason for a decision. Only those that come from a rule's factors have a code and points."""

    wording: str
    code: str | None = None
    points: float | None = None  # how much the factor adds to the probability, over the reference group's


@dataclass(frozen=True)
class SpecialCase:
    """An exception for the rows whose input meets a condition: they are referred, or one reason is reworded."""

    input: int  # its position among the model's features
    condition: Condition
    wording: str
    reason_index: int | None = None  # the position of the reason that is reworded, or None for a referral

    @property
    def is_referral(self) -> bool:
        """Whether the rows are referred, with this wording as their only reason."""
        return self.reason_index is None


@dataclass(frozen=True)
class RuleDecision:
    """What a rule or an override decides, and why.

    Among the special cases, the first referral that applies to a row wins. If none does, each reason takes the first
    of its rewordings that applies.
    """

    decision: str  # in the policy's word for it
    reasons: tuple[Reason, ...] = ()
    special_cases: tuple[SpecialCase, ...] = ()

    @property
    def referrals(self) -> list[SpecialCase]:
        """The special cases that refer a row, in order."""
        return [case for case in self.special_cases if case.is_referral]

    def rewordings(self, reason_index: int) -> list[SpecialCase]:
        """Return the special cases that reword one reason, in order."""
        return [case for case in self.special_cases if case.reason_index == reason_index]


def factors_of(model: Model, leaf: int) -> tuple[Factor, ...]:
    """Return the inputs, or groups of them, that raise a rule's probability, largest first."""
    return model.grounds.factors.get(leaf, ())


def predicts_positive(model: Model, leaf: int) -> bool:
    """Return whether a rule predicts the positive class. Under a policy, such a rule declines."""
    return bool(model.class_indices(model.node_scores[leaf, None])[0] == model.positive)


def declines_no_row(model: Model, leaf: int, region: Region) -> bool:
    """Return whether a rule would decline, but no row can reach it. Such a rule has no factors, and needs no reason.

    An imported tree may have one: say, for the values from -1 to 1 of an input on which those all count as missing.
    """
    if leaf in model.grounds.factors or not predicts_positive(model, leaf):
        return False
    return Prober(model).row_inside(region) is None


def decision_order(policy: Policy) -> tuple[str, str, str]:
    """Return the policy's words for approve, decline and refer, in the order in which reports list them."""
    return policy.decision.approve, policy.decision.decline, policy.decision.refer


def missing_condition(feature: Feature) -> Condition:
    """Return the condition that only a missing value meets."""
    return Members(frozenset(), unseen=False, missing=True) if feature.is_categorical else ONLY_MISSING


def tested_inputs(model: Model, factor: Factor, region: Region) -> list[int]:
    """Return the positions of those of a factor's inputs that a rule tests, in the factor's order."""
    feature_indices = [model.input_positions[column] for column in factor.inputs]
    return [feature_index for feature_index in feature_indices if feature_index in region]


def rule_decision(model: Model, policy: Policy, leaf: int, region: Region) -> RuleDecision:
    """Return a rule's decision and reasons, with a special case for every value of which a reason would be untrue."""
    refuse_if_flipped(model)
    if not predicts_positive(model, leaf):
        return RuleDecision(policy.decision.approve)
    if declines_no_row(model, leaf, region):  # it has no reason to decline with
        return RuleDecision(policy.decision.refer)
    factors = factors_of(model, leaf)[:MAX_REASONS]
    _check_reasons_exist(policy, model.rule_numbers[leaf], factors)

    reasons = []
    special_cases: list[SpecialCase] = []
    for reason_index, factor in enumerate(factors):
        feature_indices = tested_inputs(model, factor, region)
        for feature_index in feature_indices:
            special_cases += _non_amount_cases(model, policy, feature_index, region[feature_index], reason_index)
        reason, rewordings = _word_reason(model, policy, feature_indices, region, reason_index)
        reasons.append(replace(reason, points=factor.points))
        special_cases += rewordings
    decline = RuleDecision(policy.decision.decline, tuple(reasons), tuple(special_cases))
    return _absorb_covering_cases(decline, region, policy)


def _check_reasons_exist(policy: Policy, rule_number: int, factors: Sequence[Factor]) -> None:
    """Refuse a declining rule that has no factor, or that has one for which the policy gives no wording."""
    if not factors:
        raise Tree2CodeError(
            f"Rule {rule_number} declines, and no input puts it above the reference group, so it has no reason. "
            'Raise the cut-off, or set reference = "marginal".'
        )
    for factor in factors:
        column = factor.inputs[0]
        if not _has_wording(policy, column):
            raise Tree2CodeError(f"Rule {rule_number} declines because of {column!r}. Give that input a `reason`.")


def _has_wording(policy: Policy, column: str) -> bool:
    """Return whether the input, or any other of its group, has a reason."""
    input_policy = policy.for_input(column)
    if input_policy.group is None:
        return bool(input_policy.reason)
    return any(member.reason for member in policy.inputs.values() if member.group == input_policy.group)


def _non_amount_cases(
    model: Model, policy: Policy, feature_index: int, condition: Condition, reason_index: int
) -> Iterator[SpecialCase]:
    """Yield the special cases for the missing values, special codes and new categories that meet a rule's condition."""
    feature = model.features[feature_index]
    input_policy = policy.for_input(feature.name)
    label = label_of(policy, feature)
    if condition.missing:
        if input_policy.when_missing == "reason" and input_policy.missing_reason:
            yield SpecialCase(feature_index, missing_condition(feature), input_policy.missing_reason, reason_index)
        else:
            yield SpecialCase(feature_index, missing_condition(feature), f"{label} is missing")
    yield from _special_code_cases(model, policy, feature_index, condition, reason_index)
    if isinstance(condition, Members) and condition.unseen:
        yield SpecialCase(feature_index, NEW_CATEGORY, f"{label} is a new value")


def _special_code_cases(
    model: Model, policy: Policy, feature_index: int, condition: Condition, reason_index: int
) -> Iterator[SpecialCase]:
    """Yield a special case for each special code that meets the condition. One with no reason of its own refers."""
    feature = model.features[feature_index]
    input_policy = policy.for_input(feature.name)
    for code, meaning in sorted(input_policy.special.items()):
        is_the_code = _code_condition(feature, code)
        if not admits_a_value(feature, overlap(condition, is_the_code)):
            continue
        if code in input_policy.special_reasons:
            yield SpecialCase(feature_index, is_the_code, input_policy.special_reasons[code], reason_index)
        else:
            yield SpecialCase(feature_index, is_the_code, f"{label_of(policy, feature)}: {meaning}")


def _code_condition(feature: Feature, code: float) -> Condition:
    """Return the condition that only one special code meets."""
    if not feature.is_categorical:
        return exactly(code)
    text = category_text(code)
    positions = (position for position, category in enumerate(feature.categories) if category_text(category) == text)
    return Members(frozenset(positions), unseen=False, missing=False)


def _word_reason(
    model: Model, policy: Policy, feature_indices: Sequence[int], region: Region, reason_index: int
) -> tuple[Reason, list[SpecialCase]]:
    """Return a factor's reason, and the special cases that word it neutrally for the values that it is not true of.

    The wording is that of the first of the factor's inputs whose usual reason fits the rule. If none does, the reason
    is neutral for every row.
    """
    for feature_index in feature_indices:
        feature = model.features[feature_index]
        input_policy = policy.for_input(feature.name)
        condition = region[feature_index]
        exceptions = claim_exceptions(input_policy, feature, profile_of(model, feature_index), condition)
        if input_policy.reason and exceptions is not None:
            neutral = _neutral_wording(policy, feature, condition)
            rewordings = [
                SpecialCase(feature_index, exception, neutral, reason_index)
                for exception in exceptions
                if overlap(exception, condition).has_values
            ]
            return Reason(input_policy.reason, input_policy.code), rewordings
    first_feature = model.features[feature_indices[0]]
    neutral = _neutral_wording(policy, first_feature, region[feature_indices[0]])
    return Reason(neutral, policy.for_input(first_feature.name).code), []


def _neutral_wording(policy: Policy, feature: Feature, condition: Condition) -> str:
    """Return a reason that names the input, and claims only that its value meets the rule's condition."""
    label = label_of(policy, feature)
    if isinstance(condition, Members):
        admits_every_value = len(condition.positions) == len(feature.categories)
        subset = "group"
    else:
        admits_every_value = condition.above is None and condition.at_most == math.inf
        subset = "range"
    return f"{label} is not blank" if admits_every_value else f"{label} is in a {subset} of higher risk"


def _absorb_covering_cases(decline: RuleDecision, region: Region, policy: Policy) -> RuleDecision:
    """Return the same decision, with each special case that covers the whole rule stated as the rule's own outcome.

    So the rule "income is missing" reads "refer", and not "decline, but refer if the income is missing".
    """
    referrals: list[SpecialCase] = []
    for case in decline.referrals:
        if _covers_rule(case, region) and not _declines_missing_values(decline, case.input):
            return RuleDecision(policy.decision.refer, (Reason(case.wording),), tuple(referrals))
        referrals.append(case)

    reasons = list(decline.reasons)
    rewordings = []
    for reason_index, reason in enumerate(decline.reasons):
        for case in decline.rewordings(reason_index):
            if _covers_rule(case, region):
                reasons[reason_index] = replace(reason, wording=case.wording)
                break
            rewordings.append(case)
    return RuleDecision(decline.decision, tuple(reasons), (*referrals, *rewordings))


def _covers_rule(case: SpecialCase, region: Region) -> bool:
    """Return whether a special case takes every row of the rule that comes to it.

    An input's case for missing values comes before its other cases, so those need to cover only the present values.
    """
    rule_condition = region[case.input]
    if case.condition.missing:
        return not rule_condition.has_values
    return overlap(rule_condition, case.condition) == replace(rule_condition, missing=False)


def _declines_missing_values(decline: RuleDecision, feature_index: int) -> bool:
    """Return whether the rows that lack an input are declined with a reason of their own, rather than referred."""
    return any(
        case.input == feature_index and case.condition.missing and not case.is_referral
        for case in decline.special_cases
    )


def override_decision(model: Model, policy: Policy, override: Override) -> RuleDecision:
    """Return an override's decision and reason.

    A reason that was written for a range of amounts, such as "Score is under the minimum" for `at_most = 500`, is false
    of a special code in that range, such as -9. Each such code gets a special case. A range of only codes needs none.
    """
    decision = getattr(policy.decision, override.decision)
    if not override.reason:
        return RuleDecision(decision)
    special_cases: list[SpecialCase] = []
    for feature_index, condition in override_region(model, override).items():
        lowest, highest = profile_of(model, feature_index).bounds
        amounts = Interval(above=math.nextafter(lowest, -math.inf), at_most=highest)
        if isinstance(condition, Interval) and overlap(condition, amounts).has_values:
            special_cases += _special_code_cases(model, policy, feature_index, condition, reason_index=0)
    if override.decision == "approve":  # a code's own reason is a reason to decline, so its rows are referred
        special_cases = [replace(case, reason_index=None) for case in special_cases]
    special_cases.sort(key=lambda case: not case.is_referral)  # referrals first
    return RuleDecision(decision, (Reason(override.reason),), tuple(special_cases))

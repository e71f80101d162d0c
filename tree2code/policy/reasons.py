"""Gives each rule and each override its decision, its worded reasons, and the exceptions to them.

A rule that predicts the positive class declines. Its reasons are its first four factors, in the order that grounds.py
ranked them, each in the policy's wording for the input. But a reason must be true of every row that gets it, so the
rows that it would be false of become *special cases*:

    the row's value is                 by default                                 or, if the policy words it
    missing                            referred: "Score is missing"               declined, with `missing_reason`
    a special code, such as -9         referred: "Score: no bureau record"        declined, with `special_reasons`
    a category that is new             referred: "Job is a new value"
    one that the wording is not about  declined: "Score is in a range of higher risk"

`special_referrals` words the referral of a code. claims.py finds the values of the last kind.
The rule "score at most 600, or missing" might come out as:

    decision       DECLINE
    reasons        "Score is too low"
    special cases  if the score is missing, refer: "Score is missing"
                   if the score is -9, reason 1 is "There is no credit file"

The rule sheet prints exactly this, and lowering.py turns it into splits.
"""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from tree2code.analysis.probes import Prober
from tree2code.errors import Tree2CodeError
from tree2code.ir.decisions import MAX_REASONS
from tree2code.ir.features import Feature
from tree2code.ir.metadata import Factor
from tree2code.ir.model import Model
from tree2code.ir.policy import Override, Policy, label_of, special_codes_of
from tree2code.ir.regions import Condition, Interval, Members, Region, admits_a_value, exactly, is_empty, overlap
from tree2code.ir.values import category_text
from tree2code.policy.adverse import refuse_if_flipped
from tree2code.policy.claims import claim_exceptions, profile_of
from tree2code.policy.overrides import ONLY_MISSING, codes_named_by, override_region
from tree2code.tables.column_names import loose_name
from tree2code.wording import words

NEW_CATEGORY = Members(frozenset(), unseen=True, missing=False)
BANNED_REFERRAL = "A banned input would be a reason to decline"


@dataclass(frozen=True)
class Reason:
    """One reason for a decision. Only those that come from a rule's factors have points."""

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
        refer_above = policy.decision.refer_above
        if refer_above is not None and model.outputs(model.node_scores[leaf, None])[0, model.positive] > refer_above:
            return RuleDecision(policy.decision.refer, (Reason(policy.decision.refer_reason),))
        return RuleDecision(policy.decision.approve)
    if declines_no_row(model, leaf, region):  # it has no reason to decline with
        return RuleDecision(policy.decision.refer)
    factors = factors_of(model, leaf)[:MAX_REASONS]
    if any(is_banned_as_reason(policy, factor.inputs[0]) for factor in factors):
        return RuleDecision(policy.decision.refer, (Reason(BANNED_REFERRAL),))
    _check_reasons_exist(model, policy, model.rule_numbers[leaf], factors)

    reasons = []
    special_cases: list[SpecialCase] = []
    for reason_index, factor in enumerate(factors):
        feature_indices = tested_inputs(model, factor, region)
        for feature_index in feature_indices:
            special_cases += non_amount_cases(model, policy, feature_index, region[feature_index], reason_index)
        reason, rewordings = _word_reason(model, policy, feature_indices, region, reason_index)
        reasons.append(replace(reason, points=factor.points))
        special_cases += rewordings
    decline = RuleDecision(policy.decision.decline, tuple(reasons), tuple(special_cases))
    return _absorb_covering_cases(decline, region, policy)


def _check_reasons_exist(model: Model, policy: Policy, rule_number: int, factors: Sequence[Factor]) -> None:
    """Refuse a declining rule that has no factor, or that has one for which the policy gives no wording."""
    if not factors:
        approves_some = not all(predicts_positive(model, leaf) for leaf in model.only_tree.leaves.tolist())
        may_change_reference = approves_some and policy.decision.reference == "all"
        raise Tree2CodeError(
            f"Rule {rule_number} declines, and no input puts it above the reference group, so it has no reason. "
            + ('Raise the cut-off, or set reference = "marginal".' if may_change_reference else "Raise the cut-off.")
        )
    for factor in factors:
        column = factor.inputs[0]
        if not has_wording(policy, column):
            raise Tree2CodeError(f"Rule {rule_number} declines because of {column!r}. Give that input a `reason`.")


def has_wording(policy: Policy, column: str) -> bool:
    """Return whether the input, or any other of its group, has a reason."""
    input_policy = policy.for_input(column)
    if input_policy.group is None:
        return bool(input_policy.reason)
    return any(member.reason for member in policy.inputs.values() if member.group == input_policy.group)


def is_banned_as_reason(policy: Policy, column: str) -> bool:
    """Return whether an input is banned and has no wording, as one of an imported model's may be.

    A row that it would be a reason for is referred. To decline it with only its other reasons would hide a true one.
    """
    return loose_name(column) in map(loose_name, policy.banned) and not has_wording(policy, column)


def non_amount_cases(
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
    for code in _codes_meeting(policy, feature, condition):
        yield _special_code_case(model, policy, feature_index, code, reason_index)
    if isinstance(condition, Members) and condition.unseen:
        yield SpecialCase(feature_index, NEW_CATEGORY, f"{label} is a new value")


def _codes_meeting(policy: Policy, feature: Feature, condition: Condition) -> list[float]:
    """Return the input's special codes that meet a condition, in ascending order."""
    codes = sorted({*policy.for_input(feature.name).special, *feature.special_codes})
    return [code for code in codes if admits_a_value(feature, overlap(condition, _code_condition(feature, code)))]


def _special_code_case(model: Model, policy: Policy, feature_index: int, code: float, reason_index: int) -> SpecialCase:
    """Return the special case for one code. A code with no reason of its own refers."""
    feature = model.features[feature_index]
    is_the_code = _code_condition(feature, code)
    if reason := policy.for_input(feature.name).special_reasons.get(code):
        return SpecialCase(feature_index, is_the_code, reason, reason_index)
    return SpecialCase(feature_index, is_the_code, _referral_wording(policy, feature, code))


def _referral_wording(policy: Policy, feature: Feature, code: float) -> str:
    """Return the reason for referring a row that has a special code."""
    input_policy = policy.for_input(feature.name)
    label = label_of(policy, feature)
    if code in input_policy.special_referrals:
        return input_policy.special_referrals[code]
    if code in input_policy.special:
        return f"{label}: {input_policy.special[code]}"
    return f"{label} has the special code {words.number(code)}"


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
            neutral = neutral_wording(policy, feature, condition)
            rewordings = [
                SpecialCase(feature_index, exception, neutral, reason_index)
                for exception in without_codes(exceptions, special_codes_of(policy, feature))
                if overlap(exception, condition).has_values
            ]
            return Reason(input_policy.reason, input_policy.code), rewordings
    first_feature = model.features[feature_indices[0]]
    neutral = neutral_wording(policy, first_feature, region[feature_indices[0]])
    return Reason(neutral, policy.for_input(first_feature.name).code), []


def without_codes(conditions: Sequence[Condition], codes: Collection[float]) -> Iterator[Condition]:
    """Yield the conditions without any of the special codes, which have special cases of their own."""
    for condition in conditions:
        yield condition.with_codes(dict.fromkeys(codes, False)) if isinstance(condition, Interval) else condition


def neutral_wording(policy: Policy, feature: Feature, condition: Condition) -> str:
    """Return a reason that names the input, and claims only that its value meets the rule's condition."""
    label = label_of(policy, feature)
    if isinstance(condition, Interval) and condition.exceptions and _is_unbounded(condition):
        codes = (_code_in_words(policy, feature, code) for code in sorted(condition.exceptions))
        return f"{label} is not {' or '.join(codes)}"
    if isinstance(condition, Members):
        admits_every_value = len(condition.positions) == len(feature.categories)
        subset = "group"
    else:
        admits_every_value = condition == Interval(missing=condition.missing)
        subset = "range"
    return f"{label} is not blank" if admits_every_value else f"{label} is in a {subset} of higher risk"


def _is_unbounded(interval: Interval) -> bool:
    return interval.above is None and interval.at_most == math.inf


def _code_in_words(policy: Policy, feature: Feature, code: float) -> str:
    meaning = special_codes_of(policy, feature).get(code)
    return words.quoted(meaning) if meaning else words.number(code)


def _absorb_covering_cases(decline: RuleDecision, region: Region, policy: Policy) -> RuleDecision:
    """Return the same decision, with each special case that covers the whole rule stated as the rule's own outcome.

    So the rule "income is missing" reads "refer", and not "decline, but refer if the income is missing".
    """
    referrals: list[SpecialCase] = []
    for case in decline.referrals:
        region = _left_over(region, case)
        if is_empty(region):
            return RuleDecision(policy.decision.refer, (Reason(case.wording),), tuple(referrals))
        referrals.append(case)

    reasons = list(decline.reasons)
    rewordings = []
    for reason_index, reason in enumerate(decline.reasons):
        usually_worded = region
        for case in decline.rewordings(reason_index):
            usually_worded = _left_over(usually_worded, case)
            if is_empty(usually_worded):
                reasons[reason_index] = replace(reason, wording=case.wording)
                break
            rewordings.append(case)
    return RuleDecision(decline.decision, tuple(reasons), (*referrals, *rewordings))


def _left_over(region: Region, case: SpecialCase) -> Region:
    """Return the region without a special case's rows. A case that takes only part of a range leaves it whole."""
    condition = region[case.input]
    taken = case.condition
    if taken.missing:
        condition = replace(condition, missing=False)
    elif isinstance(condition, Members) and isinstance(taken, Members):
        condition = Members(
            condition.positions - taken.positions, condition.unseen and not taken.unseen, condition.missing
        )
    elif overlap(condition, taken) == replace(condition, missing=False):
        condition = replace(ONLY_MISSING, missing=condition.missing)
    elif isinstance(condition, Interval) and isinstance(taken, Interval) and taken.only_number is not None:
        condition = condition.with_codes({taken.only_number: False})
    return {**region, case.input: condition}


def override_decision(model: Model, policy: Policy, override: Override) -> RuleDecision:
    """Return an override's decision and reason.

    A reason that was written for a range of amounts, such as "Score is under the minimum" for `at_most = 500`, is false
    of a special code in that range, such as -9. Each such code gets a special case.
    """
    decision = getattr(policy.decision, override.decision)
    if not override.reason:
        return RuleDecision(decision)
    special_cases: list[SpecialCase] = []
    for feature_index, code in codes_caught_as_amounts(model, policy, override):
        special_cases.append(_special_code_case(model, policy, feature_index, code, reason_index=0))
    if override.decision == "approve":  # a code's own reason is a reason to decline, so its rows are referred
        special_cases = [replace(case, reason_index=None) for case in special_cases]
    special_cases.sort(key=lambda case: not case.is_referral)  # referrals first
    return RuleDecision(decision, (Reason(override.reason, override.code),), tuple(special_cases))


def codes_caught_as_amounts(model: Model, policy: Policy, override: Override) -> Iterator[tuple[int, float]]:
    """Yield the input and the number of each special code that falls in a range which an override meant for amounts.

    A code that the override names in `one_of` is meant, and so are those in a range that holds no amount.
    """
    for feature_index, condition in override_region(model, override).items():
        lowest, highest = profile_of(model, feature_index).bounds
        amounts = Interval(above=math.nextafter(lowest, -math.inf), at_most=highest)
        if (
            isinstance(condition, Interval)
            and overlap(Interval(condition.above, condition.at_most), amounts).has_values
        ):
            named = codes_named_by(model, override, feature_index)
            for code in _codes_meeting(policy, model.features[feature_index], condition):
                if code not in named:
                    yield feature_index, code

"""What a policy says happens in a rule, before it is lowered. The rule sheet prints exactly this."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from tree2code.errors import Tree2CodeError
from tree2code.ir.features import Feature
from tree2code.ir.metadata import Factor
from tree2code.ir.model import Model
from tree2code.ir.policy import MOST_REASONS, Override, Policy, Test, label_of
from tree2code.ir.regions import Condition, Interval, Members, Region, admits_a_value, exactly, intersection, overlap
from tree2code.ir.values import category_text, date_to_days
from tree2code.policy.claims import claim_exceptions, profile_of

MISSING = Interval(math.inf, math.inf, missing=True)
NEW_CATEGORY = Members(frozenset(), missing=False)


@dataclass(frozen=True)
class Reason:
    wording: str
    code: str | None = None
    points: float | None = None  # of probability, above the reference group's; only a rule's factors have them


@dataclass(frozen=True)
class SpecialCase:
    """If the input meets the condition, the row is referred, or else one reason is worded otherwise."""

    input: int
    condition: Condition
    wording: str
    replaces: int | None = None  # a position among the reasons; None refers


@dataclass(frozen=True)
class RuleDecision:
    """The first referral that applies wins. If none does, each reason takes the first rewording that applies."""

    decision: str
    reasons: tuple[Reason, ...] = ()
    special_cases: tuple[SpecialCase, ...] = ()


def factors_of(model: Model, leaf: int) -> tuple[Factor, ...]:
    """Return the inputs, or groups of them, that raise a rule's probability most, with their Shapley values."""
    return model.grounds.factors.get(leaf, ())


def predicts_positive(model: Model, leaf: int) -> bool:
    return bool(model.class_indices(model.node_scores[leaf, None])[0] == model.positive)


def decision_order(policy: Policy) -> tuple[str, str, str]:
    return policy.decision.approve, policy.decision.decline, policy.decision.refer


def missing_condition(feature: Feature) -> Condition:
    """The condition that only a missing value meets."""
    return Members(frozenset(), unseen=False) if feature.is_categorical else MISSING


def rule_decision(model: Model, policy: Policy, leaf: int, region: Region) -> RuleDecision:
    """A rule's decision and reasons, with a proviso for every value of which a reason would be untrue."""
    if not predicts_positive(model, leaf):
        return RuleDecision(policy.decision.approve)
    reasons, special_cases, rule = list[Reason](), list[SpecialCase](), model.rule_numbers[leaf]
    for place, factor in enumerate(factors_of(model, leaf)[:MOST_REASONS]):
        columns = factor.inputs
        if not _is_worded(policy, columns[0]):
            raise Tree2CodeError(f"Rule {rule} declines because of {columns[0]!r}. Give that input a `reason`.")
        tested = [at for at in map(model.input_positions.__getitem__, columns) if at in region]
        for at in tested:
            special_cases += _for_non_amounts(model, policy, at, region[at], place)
        reason, rewordings = _for_amounts(model, policy, tested, region, place)
        reasons.append(replace(reason, points=factor.points))
        special_cases += rewordings
    if not reasons:
        raise Tree2CodeError(
            f"Rule {rule} declines, and no input puts it above the reference group, so it has no reason. "
            'Raise the cut-off, or set reference = "marginal".'
        )
    return _simplified(RuleDecision(policy.decision.decline, tuple(reasons), tuple(special_cases)), region, policy)


def _is_worded(policy: Policy, column: str) -> bool:
    """Whether the input, or any other of its group, has a reason."""
    own = policy.of(column)
    group = [each for each in policy.inputs.values() if own.group and each.group == own.group]
    return any(each.reason for each in (own, *group))


def _for_non_amounts(model: Model, policy: Policy, at: int, tested: Condition, place: int) -> Iterator[SpecialCase]:
    """What happens to the gaps, special codes and new categories that a rule admits."""
    feature = model.features[at]
    own, label = policy.of(feature.name), label_of(policy, feature)
    if tested.missing:
        if own.when_missing == "reason" and own.missing_reason:
            yield SpecialCase(at, missing_condition(feature), own.missing_reason, place)
        else:
            yield SpecialCase(at, missing_condition(feature), f"{label} is missing")
    yield from _for_special_codes(model, policy, at, tested, place)
    if isinstance(tested, Members) and tested.unseen:
        yield SpecialCase(at, NEW_CATEGORY, f"{label} is a new value")


def _for_special_codes(model: Model, policy: Policy, at: int, tested: Condition, place: int) -> Iterator[SpecialCase]:
    feature = model.features[at]
    own = policy.of(feature.name)
    for code, meaning in sorted(own.special.items()):
        condition = _only(feature, code)
        if not admits_a_value(feature, overlap(tested, condition)):
            continue
        if code in own.special_reasons:
            yield SpecialCase(at, condition, own.special_reasons[code], place)
        else:
            yield SpecialCase(at, condition, f"{label_of(policy, feature)}: {meaning}")


def _only(feature: Feature, code: float) -> Condition:
    if not feature.is_categorical:
        return exactly(code)
    positions = (at for at, each in enumerate(feature.categories) if category_text(each) == category_text(code))
    return Members(frozenset(positions), unseen=False, missing=False)


def _for_amounts(
    model: Model, policy: Policy, tested: Sequence[int], region: Region, place: int
) -> tuple[Reason, list[SpecialCase]]:
    """The usual reason of the first of a factor's inputs that it is true of, and its exceptions."""
    for at in tested:
        feature, own = model.features[at], policy.of(model.features[at].name)
        exceptions = claim_exceptions(own, feature, profile_of(model, at), region[at])
        if own.reason and exceptions is not None:
            plain = _plain_wording(policy, feature, region[at])
            admitted = [each for each in exceptions if overlap(each, region[at]).has_values]
            return Reason(own.reason, own.code), [SpecialCase(at, each, plain, place) for each in admitted]
    feature = model.features[tested[0]]
    return Reason(_plain_wording(policy, feature, region[tested[0]]), policy.of(feature.name).code), []


def _plain_wording(policy: Policy, feature: Feature, tested: Condition) -> str:
    """A reason that names the input, and claims no more than that the rule holds the row."""
    label = label_of(policy, feature)
    if isinstance(tested, Members):
        takes_all = len(tested.positions) == len(feature.categories)
        return f"{label} is not blank" if takes_all else f"{label} is in a group of higher risk"
    takes_all = tested.above is None and tested.at_most == math.inf
    return f"{label} is not blank" if takes_all else f"{label} is in a range of higher risk"


def _simplified(ruled: RuleDecision, region: Region, policy: Policy) -> RuleDecision:
    """The same ruling, in which a proviso that leaves no row of the rule over has become the rule itself."""
    referrals: list[SpecialCase] = []
    for each in (each for each in ruled.special_cases if each.replaces is None):
        if _leaves_no_row(each, region) and not _is_reworded_for_gaps(each, ruled):
            return RuleDecision(policy.decision.refer, (Reason(each.wording),), tuple(referrals))
        referrals.append(each)
    reasons, rewordings = list(ruled.reasons), list[SpecialCase]()
    for place, reason in enumerate(ruled.reasons):
        for each in (each for each in ruled.special_cases if each.replaces == place):
            if _leaves_no_row(each, region):
                reasons[place] = replace(reason, wording=each.wording)
                break
            rewordings.append(each)
    return RuleDecision(ruled.decision, tuple(reasons), (*referrals, *rewordings))


def _leaves_no_row(proviso: SpecialCase, region: Region) -> bool:
    """Whether it takes every value that the rule admits. An earlier proviso has taken the gaps."""
    tested = region[proviso.input]
    if proviso.condition.missing:
        return not tested.has_values
    return overlap(tested, proviso.condition) == replace(tested, missing=False)


def _is_reworded_for_gaps(proviso: SpecialCase, ruled: RuleDecision) -> bool:
    gaps = (each for each in ruled.special_cases if each.input == proviso.input and each.condition.missing)
    return any(each.replaces is not None for each in gaps)


def override_decision(model: Model, policy: Policy, override: Override) -> RuleDecision:
    """An override's decision and reason. A reason for a range of amounts is not given to a special code in it."""
    decision = getattr(policy.decision, override.decision)
    if not override.reason:
        return RuleDecision(decision)
    special_cases: list[SpecialCase] = []
    for at, tested in override_region(model, override).items():
        lowest, highest = profile_of(model, at).bounds
        amounts = Interval(math.nextafter(lowest, -math.inf), highest)
        if isinstance(tested, Interval) and overlap(tested, amounts).has_values:
            special_cases += _for_special_codes(model, policy, at, tested, place=0)
    if override.decision == "approve":  # a code's own reason is a reason to decline
        special_cases = [replace(each, replaces=None) for each in special_cases]
    special_cases.sort(key=lambda each: each.replaces is not None)
    return RuleDecision(decision, (Reason(override.reason),), tuple(special_cases))


def check_overrides(model: Model, policy: Policy) -> None:
    """Refuses an override that no row can meet, and bounds that leave no value between them."""
    for number, override in enumerate(policy.overrides, 1):
        bounded = {test.column for test in override.when if test.above is not None or test.at_most is not None}
        for at, condition in override_region(model, override).items():
            feature = model.features[at]
            if not admits_a_value(feature, condition) and (feature.name in bounded or not condition.missing):
                raise Tree2CodeError(
                    f"No row can meet override {number}: no value of {feature.name!r} passes its tests. "
                    "Correct them. To accept either of two tests, write two overrides."
                )


def override_region(model: Model, override: Override) -> Region:
    region: Region = {}
    for test in override.when:
        at = model.input_positions[test.column]
        region = intersection(region, {at: _condition(model.features[at], test)})
    return region


def _condition(feature: Feature, test: Test) -> Condition:
    has_bounds = test.above is not None or test.at_most is not None
    wanted = "one_of" if feature.is_categorical else "above or at_most"
    if (has_bounds if feature.is_categorical else test.one_of is not None) or not (
        has_bounds or test.one_of or test.missing
    ):
        raise Tree2CodeError(f"An override's test of {feature.name!r} needs {wanted}, or missing = true.")
    if feature.is_categorical:
        known = {category_text(each): at for at, each in enumerate(feature.categories)}
        if unknown := [each for each in test.one_of or () if category_text(each) not in known]:
            raise Tree2CodeError(f"An override names {unknown[0]!r}, which is no category of {feature.name!r}.")
        return Members(frozenset(known[category_text(each)] for each in test.one_of or ()), False, test.missing)
    if not has_bounds:
        return MISSING
    read = date_to_days if feature.kind == "date" else float
    try:
        above, at_most = (None if bound is None else read(bound) for bound in (test.above, test.at_most))
    except ValueError:
        above = at_most = float("nan")
    if above != above or at_most != at_most:
        raise Tree2CodeError(f"An override's bound on {feature.name!r} is not a {feature.kind}.")
    return Interval(above, float("inf") if at_most is None else at_most, test.missing)

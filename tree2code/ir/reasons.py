"""What a policy says happens in a rule, before it is lowered. The rule sheet prints exactly this."""

from dataclasses import dataclass

from tree2code.errors import Tree2CodeError
from tree2code.ir.encoding import category_text, days_of
from tree2code.ir.features import Feature
from tree2code.ir.model import Model
from tree2code.ir.policy import MOST_REASONS, Outcome, Override, Policy, Test
from tree2code.ir.regions import Condition, Interval, Members, Region, anything, intersection

MISSING = Interval(float("inf"), float("inf"), missing=True)


@dataclass(frozen=True)
class Reason:
    wording: str
    code: str | None
    points: float  # of probability, above the reference group's


@dataclass(frozen=True)
class Proviso:
    """If the input meets the condition, the row is referred, or else one reason is worded otherwise."""

    input: int
    condition: Condition
    wording: str
    replaces: int | None = None  # a position among the reasons; None refers


@dataclass(frozen=True)
class Ruling:
    decision: str
    reasons: tuple[Reason, ...] = ()
    provisos: tuple[Proviso, ...] = ()  # the first referral that applies wins


def label_of(policy: Policy | None, feature: Feature) -> str:
    return (policy and policy.of(feature.name).label) or feature.name


def factors_of(model: Model, leaf: int) -> list[tuple[list[str], float]]:
    """The inputs, or groups of them, that raise a rule's probability most, with their Shapley values."""
    return [(columns, points) for columns, points in model.record.get("factors", {}).get(str(leaf), ())]


def ruling(model: Model, policy: Policy, leaf: int, region: Region) -> Ruling:
    if model.class_indices(model.node_scores[leaf, None])[0] != model.positive:
        return Ruling(policy.decision.approve)
    reasons, provisos, rule = list[Reason](), list[Proviso](), model.rule_numbers[leaf]
    for place, (columns, points) in enumerate(factors_of(model, leaf)[:MOST_REASONS]):
        worded = next((policy.of(column) for column in columns if policy.of(column).reason), None)
        if not (worded and worded.reason):
            raise Tree2CodeError(f"Rule {rule} declines because of {columns[0]!r}. Give that input a `reason`.")
        reasons.append(Reason(worded.reason, worded.code, points))
        # The usual wording would be untrue of a value that is missing or new.
        for at in (model.input_positions[column] for column in columns if model.input_positions[column] in region):
            feature, condition = model.features[at], region[at]
            own, label = policy.of(feature.name), label_of(policy, feature)
            gap = Members(frozenset(), unseen=False) if feature.is_categorical else MISSING
            if condition.missing and own.when_missing == "reason" and own.missing_reason:
                provisos.append(Proviso(at, gap, own.missing_reason, place))
            elif condition.missing:
                provisos.append(Proviso(at, gap, f"{label} is missing"))
            if isinstance(condition, Members) and condition.unseen:
                provisos.append(Proviso(at, Members(frozenset(), missing=False), f"{label} is a new value"))
    if not reasons:
        raise Tree2CodeError(
            f"Rule {rule} declines, and no input puts it above the reference group, so it has no reason. "
            'Raise the cut-off, or set reference = "marginal".'
        )
    return Ruling(policy.decision.decline, tuple(reasons), tuple(provisos))


def override_outcome(policy: Policy, override: Override) -> Outcome:
    return Outcome(getattr(policy.decision, override.decision), (override.reason,) if override.reason else ())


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
    if isinstance(anything(feature), Members):
        known = {category_text(each): at for at, each in enumerate(feature.categories)}
        if unknown := [each for each in test.one_of or () if category_text(each) not in known]:
            raise Tree2CodeError(f"An override names {unknown[0]!r}, which is no category of {feature.name!r}.")
        return Members(frozenset(known[category_text(each)] for each in test.one_of or ()), False, test.missing)
    if not has_bounds:
        return MISSING
    read = days_of if feature.kind == "date" else float
    try:
        above, at_most = (None if bound is None else read(bound) for bound in (test.above, test.at_most))
    except ValueError:
        above = at_most = float("nan")
    if above != above or at_most != at_most:
        raise Tree2CodeError(f"An override's bound on {feature.name!r} is not a {feature.kind}.")
    return Interval(above, float("inf") if at_most is None else at_most, test.missing)

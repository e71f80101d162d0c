"""Works out which values an input's usual reason is true of.

"Income is too low" makes a claim about low incomes. A rule may have income as a factor and yet hold rows of which that
would be false:

    the rule tests             the wording is given to
    income <= 20,000           every row
    income > 90,000            no row, as the rule has no upper bound on the income
    30,000 < income <= 60,000  the rows below the median income, as either bound may be what raises the risk

`claim_of` finds the side that a wording is about, from the policy, from its English words or from the data.
`claim_exceptions` then lists the values of one rule that must not get it. reasons.py words those neutrally.
"""

import math
import re
from dataclasses import dataclass
from typing import Literal

from tree2code.ir.features import Feature
from tree2code.ir.metadata import Profile, Side
from tree2code.ir.model import Model
from tree2code.ir.policy import InputPolicy
from tree2code.ir.regions import Condition, Interval, Members

_SIDE_OF_DIRECTION: dict[str | None, Side] = {"up": "high", "down": "low"}
_CLAIMS_THE_RISKIER_SIDE = re.compile(r"\bunfavou?rable\b")
_CLAIMS_ZERO = re.compile(r"^no ")
_WORDS_OF_NUMBERS: dict[Side, re.Pattern[str]] = {
    "high": re.compile(r"\b(too (long|old|much|great|big)|high(er)?|large|many|excessive|exceeds)\b"),
    "low": re.compile(r"\b(too (new|young|recent)|low(er)?|small|few|little|short|insufficient|limited|enough)\b"),
}
_WORDS_OF_DATES: dict[Side, re.Pattern[str]] = {
    "high": re.compile(r"\btoo (new|young|recent|late)"),
    "low": re.compile(r"\btoo (old|early|long ago)\b"),
}


@dataclass(frozen=True)
class Claim:
    """The amounts that a wording is true of.

    "zero" is for a wording such as "No savings". "neither" is for one that the data contradicts, which is never given.
    """

    side: Literal["high", "low", "any", "zero", "neither", "unknown"]
    is_guess: bool = False  # neither the policy nor the wording names the side


def profile_of(model: Model, feature_index: int) -> Profile:
    """Return what the rows showed of an input, which is an empty profile if they held no value of it."""
    return model.grounds.profiles.get(model.features[feature_index].name, Profile())


def claim_of(input_policy: InputPolicy, feature: Feature, profile: Profile) -> Claim:
    """Return the side that an input's usual reason is about.

    The first of these settles it: `reason_for`, the words of the reason, `direction`, and the riskier side in the data.
    """
    if input_policy.reason_for:
        return Claim(input_policy.reason_for)
    wording = (input_policy.reason or "").casefold()
    if feature.kind == "number" and _CLAIMS_ZERO.search(wording):
        return Claim("zero")

    declared_side = _SIDE_OF_DIRECTION.get(input_policy.direction)
    clearly_riskier_side = declared_side
    if declared_side is None and profile.steady:
        clearly_riskier_side = profile.riskier

    if worded_side := _side_in_words(wording, feature):
        if clearly_riskier_side and clearly_riskier_side != worded_side:
            # "Debts are too high for the income" may be said of a low income. Or the wording is simply wrong.
            return Claim("neither")
        return Claim(worded_side)
    if _CLAIMS_THE_RISKIER_SIDE.search(wording):
        return Claim(clearly_riskier_side or "any")
    if declared_side:
        return Claim(declared_side)
    return Claim(profile.riskier or "unknown", is_guess=True)


def _side_in_words(wording: str, feature: Feature) -> Side | None:
    """Return the side that the wording names, or None if it names both or neither."""
    patterns = _WORDS_OF_DATES if feature.kind == "date" else _WORDS_OF_NUMBERS
    sides = [side for side, pattern in patterns.items() if pattern.search(wording)]
    return sides[0] if len(sides) == 1 else None


def claim_exceptions(
    input_policy: InputPolicy, feature: Feature, profile: Profile, rule_condition: Condition
) -> list[Condition] | None:
    """Return the values that must not get an input's usual reason, in a rule that puts this condition on the input.

    An empty list means that the reason is true of the whole rule. None means that it is true of none of it.
    Missing values, new categories and special codes never get the usual reason, and are not listed.
    """
    if not input_policy.reason:
        return None
    if isinstance(rule_condition, Members):
        return _category_exceptions(input_policy, feature, profile, rule_condition)
    return _amount_exceptions(input_policy, feature, profile, rule_condition)


def claim_exceptions_anywhere(input_policy: InputPolicy, feature: Feature, profile: Profile) -> list[Condition] | None:
    """Return the values that must not get an input's usual reason where no rule bounds it, as in an ensemble.

    A wording about one side is then given only from the median outwards. None means that it is given to no value.
    """
    if feature.is_categorical:
        return _safest_category(input_policy, profile)
    claim = claim_of(input_policy, feature, profile)
    if claim.side == "neither":
        return None
    exceptions = _false_of_zero(claim, feature, profile, Interval())
    lowest, highest = profile.bounds
    median = profile.median
    # Where most rows have the very lowest value, that value is low. The same goes for the highest.
    if claim.side == "low" and median == lowest:
        return [*exceptions, Interval(above=lowest + _half_step(feature), missing=False)]
    if claim.side == "high" and median == highest:
        below_highest = highest - 0.5 if feature.whole else math.nextafter(highest, -math.inf)
        return [*exceptions, Interval(at_most=below_highest, missing=False)]
    return exceptions + _unclaimed_half(claim, feature, profile)


def _safest_category(input_policy: InputPolicy, profile: Profile) -> list[Condition]:
    if input_policy.reason_for == "any" or profile.safest is None:
        return []
    return [Members(frozenset({profile.safest}), unseen=False, missing=False)]


def _category_exceptions(
    input_policy: InputPolicy, feature: Feature, profile: Profile, members: Members
) -> list[Condition] | None:
    if len(members.positions) == len(feature.categories):  # the rule asks only whether there is a value
        return None
    return _safest_category(input_policy, profile) if profile.safest in members.positions else []


def _amount_exceptions(
    input_policy: InputPolicy, feature: Feature, profile: Profile, interval: Interval
) -> list[Condition] | None:
    if not interval.has_range:  # the rule admits only special codes or missing values
        return None
    claim = claim_of(input_policy, feature, profile)
    lowest, highest = profile.bounds
    # A bound outside the range of the amounts only sets special codes or filled-in gaps apart, and does not count.
    has_floor = interval.above is not None and interval.above >= lowest
    has_ceiling = interval.at_most < highest
    if not _bounds_support(claim, has_floor, has_ceiling):
        return None
    exceptions: list[Condition] = []
    # Either bound of a band may be what raises the risk, unless a declared direction rules one out.
    if has_floor and has_ceiling and claim.side != _SIDE_OF_DIRECTION.get(input_policy.direction):
        exceptions += _unclaimed_half(claim, feature, profile)
    return exceptions + _false_of_zero(claim, feature, profile, interval)


def _false_of_zero(claim: Claim, feature: Feature, profile: Profile, interval: Interval) -> list[Condition]:
    """Return the values that a claim is false of, if it is about a count being 0 or being more."""
    just_above_zero = _half_step(feature)
    if claim.side == "zero":
        return [Interval(above=just_above_zero, missing=False)]
    # A wording such as "Derogatory reports on file" is false of a count of 0.
    lowest, _ = profile.bounds
    may_claim_some = claim.side == "high" or claim.is_guess
    is_count = feature.kind == "number" and (lowest == 0 or (feature.whole and lowest < 0))
    reaches_down_to_zero = interval.above is None or interval.above < 0
    if may_claim_some and is_count and reaches_down_to_zero:
        return [Interval(at_most=just_above_zero, missing=False)]
    return []


def _bounds_support(claim: Claim, has_floor: bool, has_ceiling: bool) -> bool:
    """Return whether a rule has the bound that a claim needs. "Too high" needs a floor, and "too low" a ceiling."""
    if claim.side == "neither":
        return False
    if claim.side == "high":
        return has_floor
    if claim.side in ("low", "zero"):
        return has_ceiling
    return has_floor or has_ceiling


def _unclaimed_half(claim: Claim, feature: Feature, profile: Profile) -> list[Condition]:
    """Return the values from the median to the end that the claim is not about, if it is about one end."""
    if profile.median is None:
        return []
    if claim.side == "high":
        return [Interval(at_most=profile.median + _half_step(feature), missing=False)]
    if claim.side == "low":
        return [Interval(above=profile.median - _half_step(feature), missing=False)]
    return []


def _half_step(feature: Feature) -> float:
    """Return how far from a value its threshold goes. For whole numbers, that is halfway to the next."""
    return 0.5 if feature.whole else 0.0

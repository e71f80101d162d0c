"""What an input's usual reason claims about a value, and for which values of a rule that claim holds."""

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
    """The amounts that a wording is true of. "neither" is for a wording that the data contradicts."""

    side: Literal["high", "low", "any", "zero", "neither", "unknown"]
    is_guess: bool = False  # neither the policy nor the wording names the side


def profile_of(model: Model, at: int) -> Profile:
    """Return what the rows showed of an input, which is an empty profile if they held no value of it."""
    return model.grounds.profiles.get(model.features[at].name, Profile())


def claim_of(own: InputPolicy, feature: Feature, profile: Profile) -> Claim:
    """What the policy declares; else what the wording plainly says; else the riskier side."""
    if own.reason_for:
        return Claim(own.reason_for)
    wording = (own.reason or "").casefold()
    if feature.kind == "number" and _CLAIMS_ZERO.search(wording):
        return Claim("zero")
    patterns = _WORDS_OF_DATES if feature.kind == "date" else _WORDS_OF_NUMBERS
    named = [side for side, pattern in patterns.items() if pattern.search(wording)]
    in_words = named[0] if len(named) == 1 else None
    in_data = _SIDE_OF_DIRECTION.get(own.direction) or (profile.riskier if profile.steady else None)
    if _CLAIMS_THE_RISKIER_SIDE.search(wording) and not in_words:
        return Claim(in_data or "any")
    if in_words and in_data and in_words != in_data:
        # "Debts are too high for the income" may be said of a low income. Or the wording is simply wrong.
        return Claim("neither")
    if side := in_words or _SIDE_OF_DIRECTION.get(own.direction):
        return Claim(side)
    return Claim(profile.riskier or "unknown", is_guess=True)


def claim_exceptions(own: InputPolicy, feature: Feature, profile: Profile, tested: Condition) -> list[Condition] | None:
    """The values that a rule admits and the usual reason is not true of. None if it is true of no value there.

    Gaps, new categories and special codes are never amounts, and are not listed.
    """
    if not own.reason:
        return None
    if isinstance(tested, Members):
        if len(tested.positions) == len(feature.categories):
            return None
        if own.reason_for != "any" and profile.safest in tested.positions:
            return [Members(frozenset({profile.safest}), unseen=False, missing=False)]
        return []

    claim = claim_of(own, feature, profile)
    lowest, highest = profile.bounds
    # A bound that only parts special codes or filled-in gaps from the amounts says nothing about the amount.
    has_floor = tested.above is not None and tested.above >= lowest
    has_ceiling = tested.at_most < highest
    bound_needed = {"high": has_floor, "low": has_ceiling, "zero": has_ceiling, "neither": False}
    if not bound_needed.get(claim.side, has_floor or has_ceiling):
        return None
    zero = 0.5 if feature.whole else 0.0
    if claim.side == "zero":
        return [Interval(zero, missing=False)]
    harmless: list[Condition] = []
    # Either bound of a band may be what raises the risk, unless a declared direction rules one out.
    if has_floor and has_ceiling and claim.side != _SIDE_OF_DIRECTION.get(own.direction):
        harmless += _better_half(claim, feature, profile)
    may_claim_some = claim.side == "high" or claim.is_guess  # as "Derogatory reports on file" does
    is_count = feature.kind == "number" and (lowest == 0 or (feature.whole and lowest < 0))
    if may_claim_some and is_count and (tested.above is None or tested.above < 0):
        harmless.append(Interval(None, zero, missing=False))
    return harmless


def _better_half(claim: Claim, feature: Feature, profile: Profile) -> list[Condition]:
    """The values from the median to the end that the claim is not about."""
    if profile.median is None:
        return []
    margin = 0.5 if feature.whole else 0.0
    if claim.side == "high":
        return [Interval(None, profile.median + margin, missing=False)]
    if claim.side == "low":
        return [Interval(profile.median - margin, missing=False)]
    return []

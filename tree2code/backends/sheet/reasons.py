"""The sheet's Reasons section: the method, each input's wording, and what happens when it is missing."""

from collections.abc import Iterator

from tree2code.analysis.counting import sample_role
from tree2code.backends.rendering import one_line
from tree2code.backends.sheet.decisions import decisions_within
from tree2code.ir import Model
from tree2code.ir.policy import Policy
from tree2code.policy.claims import claim_of, profile_of
from tree2code.policy.reasons import missing_condition
from tree2code.wording import words
from tree2code.wording.section import Section

_SIDES = {
    "high": "high values",
    "low": "low values",
    "any": "either side",
    "zero": "0",
    "unknown": "either side",
    "neither": "no value",
}
_SIDES_OF_DATES = {**_SIDES, "high": "late dates", "low": "early dates"}


def reasons_section(model: Model) -> Iterator[Section]:
    if not ((policy := model.policy) and model.decisions):
        return
    rows = f"{sample_role(model)} rows"
    reference = f"all {rows}" if policy.decision.reference == "all" else f"the riskiest tenth of the approved {rows}"
    counts = model.evaluation.decision_counts
    weighted = " The rows count by their weights." if counts and counts.weighted_shares else ""
    paragraphs = [
        f"A rule's reasons are the inputs that raise its probability most above that of {reference}: their exact "
        f"Shapley values, averaged over the rule's {rows} (a sample, if there are over 50,000 in all).{weighted} "
        "Up to four are given.",
        "An input's wording is given only where the rule tests its value, on the side that the wording is for. "
        "Elsewhere the reason only names the input. It is never given for a special code, or for a value that is "
        "missing or new: each rule says what happens to those.",
        f'"If missing" gives the decisions that a row which lacks the input can get, and counts the {rows} that '
        "lack it. A gap causes a referral only through a policy rule, or in a rule that has the input as a reason.",
    ]
    worded = [at for at in model.used_features if policy.of(model.features[at].name).reason]
    table = [_row(model, policy, at) for at in worded]
    if contradicted := [row[0] for row in table if row[3] == _SIDES["neither"]]:
        paragraphs.append(
            f"The wording for {words.listing(contradicted, 'and')} seems to name the side that the data or the "
            "declared direction shows to be safer, so it is not given. Set reason_for to say which side it means."
        )
    yield Section("Reasons", paragraphs, [("Input", "Code", "Wording", "For", "If missing"), *table])


def _row(model: Model, policy: Policy, at: int) -> tuple[str, ...]:
    feature = model.features[at]
    own = policy.of(feature.name)
    sides = _SIDES_OF_DATES if feature.kind == "date" else _SIDES
    side = "its categories" if feature.is_categorical else sides[claim_of(own, feature, profile_of(model, at)).side]
    wording = words.quoted(own.reason or "")
    if own.missing_reason:
        wording += f"; if missing, {words.quoted(own.missing_reason)}"
    return words.input_name(model, at), one_line(own.code or "none"), wording, side, _if_missing(model, at)


def _if_missing(model: Model, at: int) -> str:
    feature = model.features[at]
    possible = decisions_within(model, {at: missing_condition(feature)})
    decision_counts = model.evaluation.decision_counts
    counts = decision_counts.by_missing_input.get(feature.name) if decision_counts else None
    if not counts:
        return words.listing([words.quoted(word) for word in possible], "or")
    counted = [f"{words.quoted(word)} ({words.count_of(counts.get(word, 0), 'row')})" for word in possible]
    return words.listing(counted, "or")

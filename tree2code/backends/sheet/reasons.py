"""Words a single tree's section Reasons: how reasons are chosen, each input's wording, and what a gap does."""

from collections.abc import Sequence

from tree2code.analysis.counting import sample_role
from tree2code.backends.sheet.decisions import possible_decisions
from tree2code.ir import Model
from tree2code.ir.policy import Policy
from tree2code.policy.claims import claim_of, profile_of
from tree2code.policy.reasons import missing_condition
from tree2code.wording import words
from tree2code.wording.section import Section

# Which values a reason's wording is given for, by the side that it claims
_NO_VALUE = "no value"
_SIDES = {
    "high": "high values",
    "low": "low values",
    "any": "either side",
    "zero": "0",
    "unknown": "either side",
    "neither": _NO_VALUE,
}
_SIDES_OF_DATES = {**_SIDES, "high": "late dates", "low": "early dates"}


def reasons_section(model: Model) -> Section | None:
    """Return the section, or None if the model is not a single tree that makes decisions."""
    policy = model.policy
    if not (policy and model.decisions and model.is_single_tree):
        return None
    table = [("Input", "Code", "Wording", "For", "If missing")]
    for feature_index in model.used_features:
        input_policy = policy.for_input(model.features[feature_index].name)
        if not input_policy.reason:
            continue
        name = words.input_name(model, feature_index)
        code = words.quoted(input_policy.code) if input_policy.code else "none"
        wording = words.quoted(input_policy.reason)
        if input_policy.missing_reason:
            wording += f"; if missing, {words.quoted(input_policy.missing_reason)}"
        side = _side_of_wording(model, policy, feature_index)
        table.append((name, code, wording, side, _decisions_if_missing(model, feature_index)))

    paragraphs = _method_paragraphs(model, policy) + contradiction_paragraphs(model, policy, model.used_features)
    return Section("Reasons", paragraphs, table)


def contradiction_paragraphs(model: Model, policy: Policy, feature_indices: Sequence[int]) -> list[str]:
    """Return a paragraph that names those of these inputs whose wording is never given, if there are any."""
    names = [
        words.input_name(model, feature_index)
        for feature_index in feature_indices
        if policy.for_input(model.features[feature_index].name).reason
        and _side_of_wording(model, policy, feature_index) == _NO_VALUE
    ]
    if not names:
        return []
    return [
        f"The wording for {words.listing(names, 'and')} seems to name the side that the data or the "
        "declared direction shows to be safer, so it is not given. Set reason_for to say which side it means."
    ]


def reference_group(model: Model, policy: Policy | None) -> str:
    """Return the rows that contributions and reasons are measured against."""
    rows = f"{sample_role(model)} rows"
    is_marginal = policy is not None and model.decisions is not None and policy.decision.reference == "marginal"
    return f"the riskiest tenth of the approved {rows}" if is_marginal else f"all {rows}"


def _method_paragraphs(model: Model, policy: Policy) -> list[str]:
    rows = f"{sample_role(model)} rows"
    reference = reference_group(model, policy)
    counts = model.evaluation.decision_counts
    weighting = " The rows count by their weights." if counts and counts.weighted_shares else ""
    return [
        f"A rule's reasons are the inputs that it tests which raise its probability most above the average of "
        f"{reference}. Up to four are given. An input's points are its exact Shapley value, averaged over the rule's "
        f"{rows} (a sample, if there are over 50,000 in all).{weighting} Each rule's Arithmetic adds them up.",
        "An input's wording is given only where the rule tests its value, on the side that the wording is for. "
        "Elsewhere the reason only names the input. It is never given for a special code, or for a value that is "
        "missing or new: each rule says what happens to those.",
        f'"If missing" gives the decisions that a row which lacks the input can get, and counts the {rows} that '
        "lack it. A gap causes a referral only through a policy rule, or in a rule that has the input as a reason.",
    ]


def _side_of_wording(model: Model, policy: Policy, feature_index: int) -> str:
    feature = model.features[feature_index]
    if feature.is_categorical:
        return "its categories"
    claim = claim_of(policy.for_input(feature.name), feature, profile_of(model, feature_index))
    return _SIDES_OF_DATES[claim.side] if feature.kind == "date" else _SIDES[claim.side]


def _decisions_if_missing(model: Model, feature_index: int) -> str:
    """Return the decisions that a row without this input can get, with their numbers of rows if those are known."""
    feature = model.features[feature_index]
    decision_counts = model.evaluation.decision_counts
    counts = decision_counts.by_missing_input.get(feature.name) if decision_counts else None
    phrases = []
    for decision in possible_decisions(model, {feature_index: missing_condition(feature)}):
        phrase = words.quoted(decision)
        if counts:
            phrase += f" ({words.count_of(counts.get(decision, 0), 'row')})"
        phrases.append(phrase)
    return words.listing(phrases, "or")

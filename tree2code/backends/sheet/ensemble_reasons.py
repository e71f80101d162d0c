"""Words an ensemble's sections Reasons, which gives the method, and Reason wordings, which the verifier reads back.

F1
    Usual: "Debts are too high" (code "DTI") if Debt ratio is more than 34.8 (not missing)
    Neutral: "Debt ratio is in a range of higher risk" (code "DTI") if Debt ratio is at most 34.8 (not missing)
    Referral: "Debt ratio is missing" if Debt ratio is missing
"""

import math
from collections.abc import Iterator

from tree2code.analysis.counting import sample_role
from tree2code.backends.sheet.listings import Entry, Listing
from tree2code.backends.sheet.reasons import contradiction_paragraphs, reference_group
from tree2code.ir import LEAF, Model
from tree2code.ir.decisions import ByScore, Wording
from tree2code.ir.metadata import ReasonAgreement
from tree2code.ir.policy import Policy, special_codes_of
from tree2code.ir.regions import Condition, Interval, Members, anything, exactly, regions
from tree2code.policy.reasons import missing_condition
from tree2code.wording import words
from tree2code.wording.conditions import IMPOSSIBLE, condition_in_words
from tree2code.wording.section import Section

_MOST_CATEGORIES_LISTED = 12
_KINDS_IN_ORDER = ("usual", "neutral", "special", "referral")
_KINDS_NOTE = (
    "Each value of an input has one wording. A usual one is the policy's, and is given only to the values that it is "
    "true of. A neutral one only names the input. A special one is the policy's for a missing value or a special code. "
    "A referral refers the row, in place of declining it."
)
_TIES_NOTE = "Of two factors that tie, the earlier here ranks first."
_GROUPS_NOTE = (
    "A group takes the wording of one of its inputs that raise the risk: a referral if there is one, or else a special "
    "one, a usual one or a neutral one, in that order. Of those alike, it takes that of the input which raises the "
    "risk most, and then the earlier here."
)

_Case = tuple[Condition, Wording]


def ensemble_reasons_section(model: Model) -> Section | None:
    """Return the section on the method, or None unless the model is an ensemble that makes decisions."""
    policy = model.policy
    if not (policy and model.decisions and model.decisions.by_score):
        return None
    paragraphs = [
        "A row that its raw score declines is given up to four reasons: the factors that raise its risk most above "
        f"that of {reference_group(model, policy)}. A factor is one input, or a group of inputs that the policy names.",
        "An input's contribution to a row is its Shapley value, which is its share of the distance from those rows' "
        "mean raw score to this row's. It is looked up: each rule of each tree holds an amount for each input, and a "
        "row's contribution is the sum over the rules that it meets. The amounts start as the mean exact values of "
        f"some {sample_role(model)} rows in each rule, and are then adjusted to bring the rows' sums nearer to their "
        "exact values. A row's contributions add up to its raw score, less a base that is the same for all rows.",
    ]
    if agreement := model.evaluation.reason_agreement:
        paragraphs.append(_agreement_paragraph(agreement))
    paragraphs += contradiction_paragraphs(model, policy, list(model.decisions.by_score.wording_trees))
    return Section("Reasons", paragraphs)


def _agreement_paragraph(agreement: ReasonAgreement) -> str:
    return (
        "The look-up is close to a row's own exact Shapley values, and is not equal to them. The two were compared on "
        f"{words.count_of(agreement.rows, 'row')} that the raw score declines. The first reason is the row's own "
        f"exact first factor for {words.percent(agreement.same_first)} of them, and that factor is among the reasons "
        f"for {words.percent(agreement.first_among_four)}."
    )


def wordings_listing(model: Model) -> Listing | None:
    """Return each factor's wordings and the values that get them, or None if the model has no such wordings."""
    policy = model.policy
    if not (policy and model.decisions and (by_score := model.decisions.by_score)):
        return None
    entries = []
    for number, inputs in enumerate(by_score.factors, 1):
        lines = [line for feature_index in inputs for line in _wording_lines(model, by_score, feature_index)]
        entries.append(Entry(f"F{number}  {_factor_name(model, policy, inputs)}", lines))
    notes = [_KINDS_NOTE, _TIES_NOTE]
    if any(len(inputs) > 1 for inputs in by_score.factors):
        notes.append(_GROUPS_NOTE)
    return Listing("Reason wordings", notes, entries)


def _factor_name(model: Model, policy: Policy, inputs: tuple[int, ...]) -> str:
    group = policy.for_input(model.features[inputs[0]].name).group
    return f"the group {words.quoted(group)}" if group else words.input_name(model, inputs[0])


def _wording_lines(model: Model, by_score: ByScore, feature_index: int) -> list[str]:
    feature = model.features[feature_index]
    tree = by_score.wording_trees[feature_index]
    leaves = [
        (region.get(feature_index, anything(feature)), by_score.wordings[int(tree.value[node, 0])])
        for node, region in regions(model.features, tree)
        if tree.feature[node] == LEAF
    ]
    cases = list(_category_cases(leaves) if feature.is_categorical else _number_cases(model, feature_index, leaves))
    cases += [(missing_condition(feature), wording) for condition, wording in leaves if condition.missing]
    cases.sort(key=lambda case: _KINDS_IN_ORDER.index(case[1].kind))

    lines = []
    has_others = False
    for condition, wording in cases:
        values = f"if {condition_in_words(model, feature_index, condition)}"
        if isinstance(condition, Members) and len(condition.positions) > _MOST_CATEGORIES_LISTED and not has_others:
            values = f"for every other value of {words.input_name(model, feature_index)}"
            has_others = True
        code = f" (code {words.quoted(wording.code)})" if wording.code else ""
        if not values.endswith(IMPOSSIBLE):
            lines.append(f"{wording.kind.capitalize()}: {words.quoted(wording.text)}{code} {values}")
    return lines


def _category_cases(leaves: list[_Case]) -> Iterator[_Case]:
    """Yield each wording once, with all the categories that get it."""
    merged: dict[Wording, Members] = {}
    for condition, wording in leaves:
        assert isinstance(condition, Members)
        known = merged.get(wording, Members(frozenset(), unseen=False, missing=False))
        merged[wording] = Members(known.positions | condition.positions, known.unseen or condition.unseen, False)
    return ((members, wording) for wording, members in merged.items() if members.has_values)


def _number_cases(model: Model, feature_index: int, leaves: list[_Case]) -> Iterator[_Case]:
    """Yield the ranges of amounts, and then the special codes. Ranges that only a code parts are joined."""
    codes = special_codes_of(model.policy, model.features[feature_index])
    intervals = [(condition, wording) for condition, wording in leaves if isinstance(condition, Interval)]
    ranges = [case for case in intervals if case[0].has_range and case[0].only_number not in codes]
    ranges.sort(key=lambda case: case[0].at_most)

    starts: list[tuple[float | None, Wording]] = []
    for interval, wording in ranges:
        if not starts or starts[-1][1] != wording:
            starts.append((interval.above if starts else None, wording))
    ends = [start for start, _ in starts[1:] if start is not None]
    for (above, wording), at_most in zip(starts, [*ends, math.inf], strict=True):
        yield Interval(above, at_most, missing=False).with_codes(dict.fromkeys(codes, False)), wording
    for code in codes:
        yield from ((exactly(code), wording) for interval, wording in intervals if interval.admits(code))

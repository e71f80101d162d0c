"""Lowers what an ensemble's policy does after its overrides: the verdict of each score, and the wording of each input.

An ensemble has no rules whose conditions a reason could rest on. So each input gets a small tree of its own, which
picks a wording that is true of the row's value, by the rules that reasons.py has for a single tree:

    if score is missing:     refer, "Score is missing"
    elif score is -9:        "There is no credit file"
    elif score < 680:        "Score is too low"                      680 is the median
    else:                    "Score is in a range of higher risk"
"""

import numpy as np

from tree2code.analysis.sample import Sample
from tree2code.analysis.shapley import factor_of_input
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.ir.contributions import sum_contributions
from tree2code.ir.deciding import NO_FACTOR, leading_factors
from tree2code.ir.decisions import ByScore, Wording
from tree2code.ir.policy import Policy, special_codes_of
from tree2code.ir.regions import Condition, Interval, Members, anything
from tree2code.policy.claims import claim_exceptions_anywhere, profile_of
from tree2code.policy.question_graph import Graph, ask, expand_to_tree
from tree2code.policy.reasons import (
    BANNED_REFERRAL,
    has_wording,
    is_banned_as_reason,
    neutral_wording,
    non_amount_cases,
    without_codes,
)
from tree2code.policy.scales import verdict_bands

_NO_REASON = "No input stands out as a reason to decline"
_MOST_ROWS_TO_CHECK = 5_000


def lower_by_score(model: Model, policy: Policy, development: Sample) -> ByScore:
    """Return how the ensemble decides the rows that no override takes. Its grounds must have been measured."""
    contributing = sorted({index for table in model.contribution_tables.trees for index in table.inputs})
    factor_numbers = factor_of_input(model)
    members: dict[int, list[int]] = {}
    for feature_index in contributing:
        members.setdefault(factor_numbers[feature_index], []).append(feature_index)
    factors = tuple(map(tuple, members.values()))
    if policy.words_reasons:
        _check_reasons_exist(model, policy, factors, development.at_most(_MOST_ROWS_TO_CHECK))

    positions: dict[Wording, int] = {}
    trees = {index: expand_to_tree(model, _ask_wording(model, policy, index), positions) for index in contributing}
    band_reason = policy.decision.refer_reason
    return ByScore(verdict_bands(model, policy), band_reason, factors, tuple(positions), trees, _NO_REASON)


def _check_reasons_exist(model: Model, policy: Policy, factors: tuple[tuple[int, ...], ...], rows: Sample) -> None:
    """Refuse a policy that has no wording for an input which is a reason for one of the rows."""
    declined = rows.encoded[model.class_indices(rows.raw_scores(model)) == model.positive]
    leading = np.unique(leading_factors(factors, model.risk_sign * sum_contributions(model, declined)))
    columns = [model.features[factors[factor][0]].name for factor in leading if factor != NO_FACTOR]
    allowed = [column for column in columns if not is_banned_as_reason(policy, column)]
    if unworded := [repr(column) for column in allowed if not has_wording(policy, column)]:
        remedy = "Give that input a `reason`." if len(unworded) == 1 else "Give each of those inputs a `reason`."
        raise Tree2CodeError(f"The model declines some rows because of {', '.join(unworded)}. {remedy}")


def _ask_wording(model: Model, policy: Policy, feature_index: int) -> Graph[Wording]:
    feature = model.features[feature_index]
    if is_banned_as_reason(policy, feature.name):
        return Wording(BANNED_REFERRAL, None, "referral")
    input_policy = policy.for_input(feature.name)
    tested_part = _a_tested_part(model, feature_index)
    neutral = Wording(neutral_wording(policy, feature, tested_part), input_policy.code, "neutral")
    exceptions = None
    if tested_part != anything(feature):
        exceptions = claim_exceptions_anywhere(input_policy, feature, profile_of(model, feature_index))

    graph: Graph[Wording] = neutral
    if input_policy.reason and exceptions is not None:
        graph = Wording(input_policy.reason, input_policy.code, "usual")
        for exception in without_codes(exceptions, special_codes_of(policy, feature)):
            graph = ask(model, feature_index, exception, neutral, graph)
    for case in reversed(list(non_amount_cases(model, policy, feature_index, anything(feature), reason_index=0))):
        if case.is_referral:
            wording = Wording(case.wording, None, "referral")
        else:
            wording = Wording(case.wording, input_policy.code, "special")
        graph = ask(model, feature_index, case.condition, wording, graph)
    return graph


def _a_tested_part(model: Model, feature_index: int) -> Condition:
    """Return some of an input's values that a split sets apart from the others.

    If the trees ask only whether it is filled in, that is all of them.
    """
    feature = model.features[feature_index]
    everything = anything(feature)
    lowest, highest = profile_of(model, feature_index).bounds
    for tree in model.trees:
        for node in np.flatnonzero(tree.feature == feature_index).tolist():
            left, _ = everything.split(tree, node)
            if isinstance(left, Members) and 0 < len(left.positions) < len(feature.categories):
                return left
            if isinstance(left, Interval) and (lowest <= left.at_most < highest or left.exceptions):
                return left
    return everything

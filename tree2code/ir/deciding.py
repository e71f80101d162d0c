"""The reference for an ensemble's decisions and reasons, which generated code is verified against.

A row that no override takes, and whose score declines it, gets its reasons in these steps:

    1. Each input's contribution is turned to face the risk: it is negated if a higher raw score is safer.
    2. A factor's total is the sum over its inputs, in their order. Most factors have one input.
    3. The four highest totals above `LEAST_CONTRIBUTION` are the reasons. Of two that tie, the earlier factor is first.
    4. Each input has a wording for its value in the row. A factor takes that of one of its inputs whose contribution is
       above 0: the latest in `WORDING_KINDS`, then the highest contribution, then the earliest input.
    5. If one of the wordings is a referral, the row is referred, with the first such wording alone.
       If there is no reason at all, it is referred with `no_reason`.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from tree2code.ir.arrays import Floats, Ints
from tree2code.ir.contributions import sum_contributions
from tree2code.ir.decisions import (
    LEAST_CONTRIBUTION,
    MAX_REASONS,
    OUTCOME_COLUMNS,
    WORDING_KINDS,
    ByScore,
    Outcome,
)
from tree2code.ir.walker import Walker

if TYPE_CHECKING:
    from tree2code.ir.model import Model

NO_FACTOR = NO_WORDING = -1


def outcome_columns(model: "Model", encoded: Floats) -> dict[str, NDArray[Any]]:
    """Return each of `OUTCOME_COLUMNS` for encoded rows."""
    outcomes, positions = decide_rows(model, encoded)
    table = np.array([outcome.all_columns for outcome in outcomes], object)
    return {name: table[:, column].take(positions) for column, name in enumerate(OUTCOME_COLUMNS)}


def decide_rows(
    model: "Model", encoded: Floats, raw: Floats | None = None, contributions: Floats | None = None
) -> tuple[list[Outcome], Ints]:
    """Return some outcomes, and the position of each row's among them. Sums that are not given are computed."""
    assert model.decisions and model.policy
    outcomes = list(model.decisions.outcomes)
    positions = model.outcome_indices(encoded)
    by_score = model.decisions.by_score
    if by_score is None:
        return outcomes, positions

    if raw is None:
        raw = model.raw_scores(encoded)
    is_open = np.array([outcome.override is None for outcome in outcomes])[positions]
    verdicts = by_score.verdicts(raw[:, model.deciding_score])
    words = model.policy.decision
    plain = {"approve": Outcome(words.approve), "refer": Outcome(words.refer, (by_score.band_reason,))}
    for verdict, outcome in plain.items():
        positions[is_open & (verdicts == verdict)] = len(outcomes)
        outcomes.append(outcome)

    declined = np.flatnonzero(is_open & (verdicts == "decline"))
    of_declined = sum_contributions(model, encoded[declined]) if contributions is None else contributions[declined]
    reasons = _reason_wordings(model, by_score, encoded[declined], of_declined)
    distinct_wordings, which = np.unique(reasons, axis=0, return_inverse=True)
    positions[declined] = len(outcomes) + which.ravel()
    outcomes += [_worded_outcome(model, by_score, wordings) for wordings in distinct_wordings.tolist()]
    return outcomes, positions


def _worded_outcome(model: "Model", by_score: ByScore, positions: list[int]) -> Outcome:
    assert model.policy
    words = model.policy.decision
    wordings = [by_score.wordings[position] for position in positions if position != NO_WORDING]
    if not wordings:
        return Outcome(words.refer, (by_score.no_reason,))
    for wording in wordings:
        if wording.kind == "referral":
            return Outcome(words.refer, (wording.text,))
    texts, codes, _ = zip(*wordings, strict=True)
    return Outcome(words.decline, texts, codes)


def _reason_wordings(model: "Model", by_score: ByScore, encoded: Floats, contributions: Floats) -> Ints:
    """Return the positions in `wordings` of each declined row's four reasons, and then NO_WORDING."""
    if not by_score.factors:
        return np.full((len(encoded), MAX_REASONS), NO_WORDING)
    raising = model.risk_sign * contributions
    walker = Walker(model.features, list(by_score.wording_trees.values()))
    of_input = {
        feature_index: tree.value[walker.leaves(encoded, tree_index), 0].astype(np.intp)
        for tree_index, (feature_index, tree) in enumerate(by_score.wording_trees.items())
    }
    precedence = np.array([WORDING_KINDS.index(wording.kind) for wording in by_score.wordings])

    rows = np.arange(len(encoded))
    of_factor = np.full((len(encoded), len(by_score.factors) + 1), NO_WORDING)  # the last column is NO_FACTOR's
    for factor, inputs in enumerate(by_score.factors):
        wordings = np.column_stack([of_input[feature_index] for feature_index in inputs])
        amounts = raising[:, list(inputs)]
        ranks = np.where(amounts > 0, precedence[wordings], -1)
        amounts_of_best_kind = np.where(ranks == ranks.max(axis=1, keepdims=True), amounts, -np.inf)
        of_factor[:, factor] = wordings[rows, amounts_of_best_kind.argmax(axis=1)]
    return of_factor[rows[:, None], leading_factors(by_score.factors, raising)]


def leading_factors(factors: tuple[tuple[int, ...], ...], raising: Floats) -> Ints:
    """Return the positions of the four factors that raise each row's risk most, and then NO_FACTOR."""
    totals = np.zeros((len(raising), max(len(factors), MAX_REASONS)))
    for factor, inputs in enumerate(factors):
        for feature_index in inputs:
            totals[:, factor] += raising[:, feature_index]
    leading = np.argsort(-totals, axis=1, kind="stable")[:, :MAX_REASONS]
    return np.where(np.take_along_axis(totals, leading, axis=1) > LEAST_CONTRIBUTION, leading, NO_FACTOR)

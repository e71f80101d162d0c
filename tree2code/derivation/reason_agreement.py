"""Measures how often an ensemble's reasons, looked up by leaf, are those of the row's exact Shapley values."""

import numpy as np

from tree2code.analysis.node_means import exact_contributions, rows_left_for_checking
from tree2code.analysis.sample import Sample
from tree2code.ir import Model
from tree2code.ir.contributions import sum_contributions
from tree2code.ir.deciding import leading_factors
from tree2code.ir.metadata import ReasonAgreement

# A row's exact values take a pass over every node of the model, so a large model is measured on fewer rows.
_NODES_TIMES_ROWS = 10_000_000
_FEWEST_ROWS = 100
_MOST_ROWS = 1_000
_MOST_ROWS_TO_SCORE = 50_000


def measure_reason_agreement(model: Model, development: Sample) -> ReasonAgreement | None:
    """Return the agreement on some of the rows whose score declines, or None if there are none, or no such reasons."""
    by_score = model.decisions.by_score if model.decisions else None
    if by_score is None:
        return None
    rows = rows_left_for_checking(model, development).at_most(_MOST_ROWS_TO_SCORE)
    n_rows = int(np.clip(_NODES_TIMES_ROWS // sum(map(len, model.trees)), _FEWEST_ROWS, _MOST_ROWS))
    declined = rows.subset(model.class_indices(rows.raw_scores(model)) == model.positive).at_most(n_rows)
    if not len(declined.encoded):
        return None
    given = leading_factors(by_score.factors, model.risk_sign * sum_contributions(model, declined.encoded))
    exact = model.risk_sign * exact_contributions(model, development, declined.encoded)
    matches = given == leading_factors(by_score.factors, exact)[:, :1]
    return ReasonAgreement(
        rows=len(matches),
        same_first=float(np.average(matches[:, 0], weights=declined.weights)),
        first_among_four=float(np.average(matches.any(axis=1), weights=declined.weights)),
    )

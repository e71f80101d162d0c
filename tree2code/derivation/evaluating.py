"""Measures a finished model on its rows: how well it fits, how it decides, and what the rows are like."""

import numpy as np

from tree2code.analysis.counting import sample_role
from tree2code.analysis.metrics import measure_figures
from tree2code.analysis.sample import Sample
from tree2code.ir import Bools, Model
from tree2code.ir.metadata import CompetingQuestions, DecisionCounts, DecisionRate, Evaluation, Figures
from tree2code.ir.policy import Verdict
from tree2code.policy.applying import ROWS_FOR_FACTORS
from tree2code.policy.overrides import first_override
from tree2code.policy.reasons import decision_order
from tree2code.reports.explanations.splits import competing_questions

_VERDICTS: tuple[Verdict, ...] = ("decline", "refer", "approve")


def evaluate(model: Model, sample: Sample) -> Evaluation:
    """Return the model's evaluation on its own rows, apart from the baselines and the findings."""
    development, judged = sample.development, sample.evaluation_rows
    has_holdout = sample_role(model) == "training" and sample.fresh.any()
    return Evaluation(
        training=_figures(model, development),
        holdout=_figures(model, judged) if has_holdout else None,
        weighted_totals=_weighted_totals(model, judged),
        outcomes=_outcomes(model, judged),
        decision_counts=_decision_counts(model, development),
        missing_shares={name: float(gaps.mean()) for name, gaps in _gaps_by_input(model, development).items()},
        typical=_typical(model, development),
        first_question=_first_question(model, development),
    )


def _figures(model: Model, rows: Sample) -> Figures | None:
    return None if rows.target is None else measure_figures(model, rows.encoded, rows.target, rows.weights)


def _weighted_totals(model: Model, rows: Sample) -> list[list[float]] | None:
    if rows.target is None or rows.weights is None or not model.can_decide:
        return None
    leaves, tree = model.walker.leaves(rows.encoded), model.only_tree
    by_class = [np.bincount(leaves, rows.weights * (rows.target == index), len(tree)) for index in (0, 1)]
    return list(tree.sum_below(np.column_stack(by_class)).tolist())


def _outcomes(model: Model, rows: Sample) -> dict[Verdict, DecisionRate] | None:
    if rows.target is None or not (model.policy and model.decisions):
        return None
    decisions, weights = model.decide(rows.encoded)["decision"], rows.row_weights
    is_positive = rows.target == model.positive
    outcomes = {}
    for verdict in _VERDICTS:
        chosen = decisions == getattr(model.policy.decision, verdict)
        rate = float(np.average(is_positive[chosen], weights=weights[chosen])) if chosen.any() else None
        outcomes[verdict] = DecisionRate(int(chosen.sum()), float(np.average(chosen, weights=weights)), rate)
    return outcomes


def _decision_counts(model: Model, rows: Sample) -> DecisionCounts | None:
    policy = model.policy
    if not (policy and model.decisions):
        return None
    decisions = model.decide(rows.encoded)["decision"]
    rows_of: dict[str, Bools] = {word: decisions == word for word in decision_order(policy)}
    hits = np.bincount(first_override(model, policy, rows.encoded), minlength=len(policy.overrides) + 1)

    weighted_shares = None
    if rows.weights is not None:
        weighted_shares = {word: float(np.average(chosen, weights=rows.weights)) for word, chosen in rows_of.items()}

    leaves = model.walker.leaves(rows.encoded)
    by_leaf: dict[int, dict[str, int]] = {}
    for word, chosen in rows_of.items():
        for leaf, count in zip(*np.unique(leaves[chosen], return_counts=True), strict=True):
            by_leaf.setdefault(int(leaf), {})[word] = int(count)

    by_missing_input = {}
    for name, gaps in _gaps_by_input(model, rows).items():
        lacking = {word: int(np.sum(gaps & chosen)) for word, chosen in rows_of.items()}
        by_missing_input[name] = {word: count for word, count in lacking.items() if count}

    overall = {word: int(chosen.sum()) for word, chosen in rows_of.items()}
    return DecisionCounts(overall, tuple(hits[:-1].tolist()), weighted_shares, by_leaf, by_missing_input)


def _gaps_by_input(model: Model, rows: Sample) -> dict[str, Bools]:
    """Return which rows lack each input that the model uses."""
    gaps = {}
    for feature_index in model.used_features:
        feature = model.features[feature_index]
        gaps[feature.name] = np.isnan(feature.prepare(rows.encoded[:, feature_index]))
    return gaps


def _is_one_tree_with_splits(model: Model) -> bool:
    return model.is_single_tree and len(model.only_tree) > 1


def _typical(model: Model, rows: Sample) -> tuple[float | None, ...] | None:
    if not _is_one_tree_with_splits(model):
        return None
    typical: list[float | None] = []
    for feature, column in zip(model.features, rows.at_most(ROWS_FOR_FACTORS).encoded.T, strict=True):
        values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
        if not len(values):
            typical.append(None)
        elif feature.is_categorical:
            typical.append(float(values[counts.argmax()]))
        else:
            typical.append(float(values[np.searchsorted(counts.cumsum(), counts.sum() / 2)]))
    return tuple(typical)


def _first_question(model: Model, rows: Sample) -> CompetingQuestions | None:
    if not _is_one_tree_with_splits(model) or rows.target is None or len(rows.target) < 2:
        return None
    return competing_questions(model, rows, 0)

"""Measures a finished model on its rows: how well it fits, how it decides, and what the rows are like."""

import numpy as np

from tree2code.analysis.counting import sample_role
from tree2code.analysis.metrics import measure_figures
from tree2code.analysis.sample import Sample
from tree2code.analysis.special_codes import amounts_in
from tree2code.derivation.effects import measure_effects
from tree2code.derivation.input_bands import measure_input_bands
from tree2code.derivation.override_effects import measure_override_effects
from tree2code.derivation.reason_agreement import measure_reason_agreement
from tree2code.derivation.score_tables import measure_score_tables
from tree2code.ir import Bools, Feature, Floats, Model
from tree2code.ir.metadata import CompetingQuestions, DecisionCounts, DecisionRate, Evaluation, Figures
from tree2code.ir.policy import VERDICTS, Verdict
from tree2code.policy.overrides import first_override
from tree2code.policy.reasons import decision_order
from tree2code.reports.explanations.splits import competing_questions
from tree2code.tables.scoring.output_columns import ScoredRows

_MAX_ROWS_FOR_TYPICAL = 50_000


def evaluate(model: Model, sample: Sample) -> Evaluation:
    """Return the model's evaluation on its own rows, apart from the baselines and the findings."""
    development = sample.development
    evaluation_rows = sample.evaluation_rows
    has_holdout = sample_role(model) == "training" and sample.out_of_sample.any()
    scored = ScoredRows(model, development.encoded, development.raw_scores(model))
    return Evaluation(
        training=_figures(model, development),
        holdout=_figures(model, evaluation_rows) if has_holdout else None,
        weighted_totals=_weighted_totals(model, evaluation_rows),
        outcomes=decision_rates(model, evaluation_rows, None if _is_divided(sample) else scored),
        decision_counts=_decision_counts(model, development, scored),
        override_effects=measure_override_effects(model, development),
        input_bands=measure_input_bands(model, development),
        reason_agreement=measure_reason_agreement(model, development),
        score_tables=measure_score_tables(model, development, scored),
        effects=measure_effects(model, development),
        missing_shares=_missing_shares(model, development),
        typical=_typical_values(model, development),
        first_question=_first_question(model, development),
    )


def _is_divided(sample: Sample) -> bool:
    """Return whether the development rows and the evaluation rows are different rows."""
    return bool(sample.out_of_sample.any() and not sample.out_of_sample.all())


def _figures(model: Model, rows: Sample) -> Figures | None:
    return None if rows.target is None else measure_figures(model, rows.raw_scores(model), rows.target, rows.weights)


def _weighted_totals(model: Model, rows: Sample) -> list[list[float]] | None:
    """Return the weight of each class at each node of a two-class tree, if the rows have weights and outcomes."""
    if rows.target is None or rows.weights is None or not (model.can_decide and model.is_single_tree):
        return None
    tree = model.only_tree
    leaves = model.walker.leaves(rows.encoded)
    by_class = [np.bincount(leaves, rows.weights * (rows.target == index), len(tree)) for index in (0, 1)]
    return list(tree.sum_below(np.column_stack(by_class)).tolist())


def decision_rates(model: Model, rows: Sample, scored: ScoredRows | None = None) -> dict[Verdict, DecisionRate] | None:
    """Return, for each decision, how many of the rows get it and how often those turn out positive."""
    if rows.target is None or not (model.policy and model.decisions):
        return None
    decisions = (scored or ScoredRows(model, rows.encoded)).column("decision")
    weights = rows.row_weights
    is_positive = rows.target == model.positive
    rates = {}
    for verdict in reversed(VERDICTS):
        has_verdict = decisions == getattr(model.policy.decision, verdict)
        share = float(np.average(has_verdict, weights=weights))
        positive_rate = None
        if has_verdict.any():
            positive_rate = float(np.average(is_positive[has_verdict], weights=weights[has_verdict]))
        rates[verdict] = DecisionRate(int(has_verdict.sum()), share, positive_rate)
    return rates


def _decision_counts(model: Model, rows: Sample, scored: ScoredRows) -> DecisionCounts | None:
    """Return how many rows get each decision: in all, in each leaf, and among those that lack each input."""
    policy = model.policy
    if not (policy and model.decisions):
        return None
    decisions = scored.column("decision")
    masks: dict[str, Bools] = {word: decisions == word for word in decision_order(policy)}
    n_overrides = len(policy.overrides)
    override_hits = np.bincount(first_override(model, policy, rows.encoded), minlength=n_overrides)[:n_overrides]
    weighted_shares = None
    if rows.weights is not None:
        weighted_shares = {word: float(np.average(mask, weights=rows.weights)) for word, mask in masks.items()}
    return DecisionCounts(
        overall={word: int(mask.sum()) for word, mask in masks.items()},
        override_hits=tuple(override_hits.tolist()),
        weighted_shares=weighted_shares,
        by_leaf=_counts_by_leaf(model, rows, masks) if model.is_single_tree else {},
        by_missing_input=_counts_by_missing_input(model, rows, masks),
    )


def _counts_by_leaf(model: Model, rows: Sample, decision_masks: dict[str, Bools]) -> dict[int, dict[str, int]]:
    leaves = model.walker.leaves(rows.encoded)
    by_leaf: dict[int, dict[str, int]] = {}
    for word, mask in decision_masks.items():
        reached_leaves, counts = np.unique(leaves[mask], return_counts=True)
        for leaf, count in zip(reached_leaves.tolist(), counts.tolist(), strict=True):
            by_leaf.setdefault(leaf, {})[word] = count
    return by_leaf


def _counts_by_missing_input(model: Model, rows: Sample, decision_masks: dict[str, Bools]) -> dict[str, dict[str, int]]:
    by_input = {}
    for name, is_missing in _missing_masks(model, rows).items():
        counts = {word: int(np.sum(is_missing & mask)) for word, mask in decision_masks.items()}
        by_input[name] = {word: count for word, count in counts.items() if count}
    return by_input


def _missing_shares(model: Model, rows: Sample) -> dict[str, float]:
    return {name: float(is_missing.mean()) for name, is_missing in _missing_masks(model, rows).items()}


def _missing_masks(model: Model, rows: Sample) -> dict[str, Bools]:
    """Return which rows lack each input that the model uses, by the input's name."""
    masks = {}
    for feature_index in model.used_features:
        feature = model.features[feature_index]
        masks[feature.name] = np.isnan(feature.prepare(rows.encoded[:, feature_index]))
    return masks


def _is_one_tree_with_splits(model: Model) -> bool:
    return model.is_single_tree and len(model.only_tree) > 1


def _typical_values(model: Model, rows: Sample) -> tuple[float | None, ...] | None:
    if not _is_one_tree_with_splits(model):
        return None
    columns = rows.at_most(_MAX_ROWS_FOR_TYPICAL).encoded.T
    pairs = zip(model.features, columns, strict=True)
    return tuple(_typical_value(model, feature, column) for feature, column in pairs)


def _typical_value(model: Model, feature: Feature, column: Floats) -> float | None:
    """Return a column's commonest category or the median of its amounts, or None if it has no values."""
    if not feature.is_categorical:
        column = amounts_in(feature, column, model.policy)
    values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
    if not len(values):
        return None
    if feature.is_categorical:
        return float(values[counts.argmax()])
    return float(values[np.searchsorted(counts.cumsum(), counts.sum() / 2)])


def _first_question(model: Model, rows: Sample) -> CompetingQuestions | None:
    """Return the leading inputs' best splits of the root, which show why the tree starts as it does."""
    if not _is_one_tree_with_splits(model) or rows.target is None or len(rows.target) < 2:
        return None
    return competing_questions(model, rows, 0)

"""Checks of whether a model has learned something that holds beyond its own rows."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tree2code.analysis.counting import count_rows, sample_role, uncalibrated_probabilities
from tree2code.analysis.metrics import measure_figures
from tree2code.analysis.sample import Sample
from tree2code.ir import Floats, Ints, Model
from tree2code.ir.metadata import Finding, Severity
from tree2code.ir.walker import Walker
from tree2code.reports.checks.findings import rule_list
from tree2code.training.cart.growing import grow
from tree2code.training.cart.ranking import RankedTable
from tree2code.training.pruning import prune
from tree2code.training.regrowing import as_dataset, growth_settings_of

THIN, TOO_THIN = 30, 5  # rows in a rule
GAP, TOO_WIDE_A_GAP = 0.05, 0.10  # in AUC, accuracy or R-squared
REFITS = 20
_ROWS_FOR_REFITS = 10_000


def check_overfitting(model: Model, sample: Sample) -> Iterator[Finding]:
    trained = model.evaluation.training if sample_role(model) == "training" else None
    unseen = sample.subset(sample.fresh)
    if unseen.target is None or not len(unseen.target) or not trained:
        yield Finding("warning", "overfitting", "Training was not compared with rows that the model has not seen.")
        return
    fresh = measure_figures(model, unseen.encoded, unseen.target, unseen.weights)
    measures = (
        ("AUC", trained.auc, fresh.auc),
        ("R-squared", trained.r2, fresh.r2),
        ("Accuracy", trained.accuracy, fresh.accuracy),
    )
    for name, in_training, on_unseen in measures:
        if in_training is not None and on_unseen is not None:
            gap = in_training - on_unseen
            level: Severity = "failure" if gap > TOO_WIDE_A_GAP else "warning" if gap > GAP else "note"
            both = f"{in_training:.3f} in training and {on_unseen:.3f} on {fresh.rows:,} unseen rows"
            yield Finding(level, "overfitting", f"{name} is {both}.")
            return


def check_one_rule(model: Model) -> Iterator[Finding]:
    if len(model.only_tree) == 1:
        message = "The tree has only one rule, so every row gets the same prediction"
        cause = ": no split did better on unseen rows." if model.provenance.selection else "."
        yield Finding("warning", "one rule", message + cause)


def check_thin_rules(model: Model, sample: Sample) -> Iterator[Finding]:
    tree = model.only_tree
    rows = (tree.counts or count_rows(model, sample.encoded)).rows[tree.leaves]
    if len(thin := tree.leaves[rows < THIN]):
        basis = sample_role(model)
        message = f"Fewer than {THIN} {basis} rows support {rule_list(model, thin)}; the thinnest has {rows.min()}."
        # A small later sample does not show that a rule was grown on too few.
        level: Severity = "failure" if rows.min() < TOO_THIN and basis == "training" else "warning"
        yield Finding(level, "thin rules", message)


def check_stability(model: Model, sample: Sample) -> Iterator[Finding]:
    rows = sample.development.at_most(_ROWS_FOR_REFITS)
    if rows.target is None or len(model.only_tree) == 1:
        return
    data, growth, rng = as_dataset(model, rows), growth_settings_of(model), np.random.default_rng(0)
    alpha = model.provenance.settings.ccp_alpha if model.provenance.settings else 0.0
    predicted, ranked = model.class_indices(model.raw_scores(rows.encoded)), RankedTable(data)
    other_tops, changes = 0, []
    for _ in range(REFITS):
        draws = np.bincount(rng.integers(len(predicted), size=len(predicted)), minlength=len(predicted))
        weights = draws.astype(np.float64) if data.weights is None else draws * data.weights
        tree = prune(grow(replace(data, weights=weights), ranked, growth), alpha).tree
        other_tops += tree.feature[0] != model.only_tree.feature[0]
        refit = tree.value[Walker(model.features, [tree]).leaves(rows.encoded)]
        if model.classes:
            changes.append(np.average(_refit_classes(model, refit) != predicted, weights=rows.weights))
    moved = f", and {np.mean(changes):.1%} of decisions changed on average" if changes else ""
    message = f"In {REFITS} refits on resampled rows, {other_tops} asked about another input first{moved}."
    yield Finding(
        "warning" if other_tops > REFITS / 2 or np.mean(changes or [0]) > 0.1 else "note",
        "stability",
        message,
    )


def _refit_classes(model: Model, shares: Floats) -> Ints:
    """The classes that a refit's shares give, under the model's own calibration and cut-off."""
    if model.positive is None:
        return np.asarray(shares.argmax(axis=1))
    risks = shares[:, model.positive]
    if (before := uncalibrated_probabilities(model)) is not None:
        order = np.argsort(before)
        risks = np.interp(risks, before[order], model.node_scores[order, model.positive])
    return np.where(risks > model.probability_cutoff, model.positive, 1 - model.positive)

"""Checks of whether a model has learned something that holds beyond its own rows."""

from collections.abc import Iterator

import numpy as np

from tree2code.analysis.counting import count_rows, sample_role, uncalibrated_probabilities
from tree2code.analysis.metrics import THIN_RULE_ROWS, measure_figures
from tree2code.analysis.sample import Sample
from tree2code.ir import Floats, Ints, Model, Tree
from tree2code.ir.metadata import Finding, Severity
from tree2code.ir.validation import Measure, RateName, SampleFigures
from tree2code.ir.walker import Walker
from tree2code.reports.checks.findings import kind_of_rows, list_rules, rows_tried, with_remedy
from tree2code.reports.verdicts import is_in_band
from tree2code.training.regrowing import growth_settings_of, refits
from tree2code.wording import words

_TOO_THIN_RULE_ROWS = 5

_YARDSTICKS: dict[Measure | RateName, str] = {"auc": "AUC", "r2": "R-squared", "accuracy": "Accuracy"}
# How far the first of those that applies may fall from the training rows to unseen ones
_DROP_THAT_WARNS = 0.05
_DROP_THAT_FAILS = 0.10
_DOES_WORSE = "The model predicts less well on other rows than on its own"

_MAX_REFIT_ROWS = 10_000
_MAX_SHARE_CHANGED_BY_REFITS = 0.1
_REFERRED = -1  # in place of a class


def check_overfitting(model: Model, sample: Sample) -> Iterator[Finding]:
    """Compare the model's AUC, or else its R-squared or accuracy, on the training rows and on unseen ones.

    It fails if the figure drops by over 0.10. It warns if it drops by over 0.05, or if there is nothing to compare.
    It does not apply after a refresh, whose rows the splits were not grown on. On the model's own table, it
    also names each sample of `--validate` on which the figure drops as far.
    """
    further = further_samples(model) if sample.is_own_table else []
    if further:
        yield from check_further_samples(model)
    if sample_role(model) == "refresh":
        return
    # A calibration leaves an ensemble's ranking as it was, so the figures of those rows are a fair yardstick too.
    is_calibrated_ensemble = sample_role(model) == "calibration" and not model.is_single_tree
    training = model.evaluation.training if sample_role(model) == "training" or is_calibrated_ensemble else None
    rows = sample.subset(sample.out_of_sample)
    if rows.target is None or not len(rows.target) or not training:
        is_compared = training is not None and any(figures.doubt is None for figures in further)
        if not is_compared and not is_calibrated_ensemble:  # `check_fitted_rows` judges an ensemble's rows
            fact = "The model's fit was not compared with its fit on rows that it has not seen."
            yield with_remedy("warning", "overfitting", fact, "Give it such rows with --validate.")
        return
    unseen = measure_figures(model, rows.raw_scores(model), rows.target, rows.weights)
    metrics = (
        ("AUC", training.auc, unseen.auc),
        ("R-squared", training.r2, unseen.r2),
        ("Accuracy", training.accuracy, unseen.accuracy),
    )
    for name, in_training, on_unseen in metrics:
        if in_training is not None and on_unseen is not None:
            kind = "other" if is_calibrated_ensemble else kind_of_rows(model, rows)  # it may have been fitted on them
            before = f"{_score_text(in_training)} in {sample_role(model)}"
            fact = f"{name} is {before} and {_score_text(on_unseen)} on {unseen.rows:,} {kind} rows."
            level = _level_of_drop(in_training - on_unseen)
            remedy = None
            if level != "note":
                fact = f"{_DOES_WORSE}: {fact}"
                if not model.is_single_tree:
                    remedy = "Its recorded figures flatter it. Import it with rows that it was not fitted on."
            yield with_remedy(level, "overfitting", fact, remedy)
            return


def further_samples(model: Model) -> list[SampleFigures]:
    """Return the figures that a model has of other tables than its own, which `--validate` gave it."""
    samples = model.evaluation.validation.samples if model.evaluation.validation else ()
    return [sample for sample in samples[1:] if sample.role == "other"]


def check_further_samples(model: Model) -> Iterator[Finding]:
    """Name each sample of `--validate` on which the model does much worse than on its own rows."""
    for further in further_samples(model):
        yield from _check_further_sample(model, further)


def _check_further_sample(model: Model, further: SampleFigures) -> Iterator[Finding]:
    assert model.evaluation.validation
    own = model.evaluation.validation.samples[0]
    for key, name in _YARDSTICKS.items():
        before, after = own.estimate(key), further.estimate(key)
        if before and after:
            rows = f"{words.count_of(further.outcomes, 'row')} of {words.quoted(further.name)}"
            message = (
                f"{_DOES_WORSE}: {name} is {_score_text(before.value)} on the {sample_role(model)} rows and "
                f"{_score_text(after.value)} on {rows}."
            )
            if (level := _level_of_drop(before.value - after.value)) != "note":
                yield Finding(level, "overfitting", message)
            return


def _score_text(score: float) -> str:
    return f"{score:.3f}" if abs(score) < 10 else words.rounded(score)  # R-squared has no lower limit


def _level_of_drop(drop: float) -> Severity:
    if drop > _DROP_THAT_FAILS:
        return "failure"
    return "warning" if drop > _DROP_THAT_WARNS else "note"


def check_one_rule(model: Model) -> Iterator[Finding]:
    """Warn of a tree that has no split. It never fails."""
    if len(model.only_tree) == 1:
        message = "The tree has only one rule, so every row gets the same prediction"
        if model.provenance.selection:
            message += ": no split did better on unseen rows"
        yield Finding("warning", "one rule", f"{message}.")


def check_thin_rules(model: Model, sample: Sample) -> Iterator[Finding]:
    """Look for rules that rest on few rows.

    It warns of a rule with under 30 rows, and fails if one has under 5 training rows. Counts from any other rows
    cannot fail it, since a small later sample does not show that a rule was grown on too few.
    """
    tree = model.only_tree
    counts = count_rows(model, sample.encoded) if tree.counts is None else tree.counts
    leaf_rows = counts.rows[tree.leaves]
    thin_leaves = tree.leaves[leaf_rows < THIN_RULE_ROWS]
    if not len(thin_leaves):
        return
    role = sample_role(model)
    fewest = leaf_rows.min()
    level: Severity = "failure" if fewest < _TOO_THIN_RULE_ROWS and role == "training" else "warning"
    message = f"Fewer than {THIN_RULE_ROWS} {role} rows support {list_rules(model, thin_leaves)}"
    yield Finding(level, "thin rules", f"{message}; the thinnest has {fewest:,}.")


def check_stability(model: Model, sample: Sample) -> Iterator[Finding]:
    """Grow the tree again on resamples of its rows, and report how much it changes.

    It warns if on average the refits give another class to over a tenth of the rows, or if most of CART's split on
    another input at the root. The guided search may reach the same rules in any order. The check never fails.
    """
    rows = sample.development.at_most(_MAX_REFIT_ROWS)
    if rows.target is None or len(model.only_tree) == 1:
        return
    raw = rows.raw_scores(model)
    predicted = np.where(is_in_band(model, raw), _REFERRED, model.class_indices(raw))
    n_other_roots = 0
    changed_shares = []
    refitted = refits(model, rows)
    for refit in refitted:
        if refit.feature[0] != model.only_tree.feature[0]:
            n_other_roots += 1
        if model.classes:
            is_changed = _refit_classes(model, refit, rows.encoded) != predicted
            changed_shares.append(np.average(is_changed, weights=rows.weights))

    message = (
        f"Of {len(refitted)} trees grown again on resamples of {rows_tried(model, rows, sample.development)}, "
        f"{n_other_roots} asked about another input first"
    )
    mean_changed = 0.0
    if changed_shares:
        mean_changed = float(np.mean(changed_shares))
        message += f", and on average they changed {words.percent(mean_changed)} of decisions"
    has_unstable_root = n_other_roots > len(refitted) / 2 and growth_settings_of(model).search == "cart"
    is_unstable = has_unstable_root or mean_changed > _MAX_SHARE_CHANGED_BY_REFITS
    yield Finding("warning" if is_unstable else "note", "stability", f"{message}.")


def _refit_classes(model: Model, refit: Tree, encoded: Floats) -> Ints:
    """Return the class that a refit gives each row, or _REFERRED, under the model's own calibration and cut-off."""
    class_shares = refit.value[Walker(model.features, [refit]).leaves(encoded)]
    if model.positive is None:
        return np.asarray(class_shares.argmax(axis=1))
    probabilities = class_shares[:, model.positive]
    uncalibrated = uncalibrated_probabilities(model)
    if uncalibrated is not None:
        order = np.argsort(uncalibrated)
        probabilities = np.interp(probabilities, uncalibrated[order], model.node_scores[order, model.positive])
    refer_above = model.policy.decision.refer_above if model.policy else None
    is_referred = probabilities > (np.inf if refer_above is None else refer_above)
    below_cutoff = np.where(is_referred, _REFERRED, 1 - model.positive)
    return np.where(probabilities > model.probability_cutoff, model.positive, below_cutoff)

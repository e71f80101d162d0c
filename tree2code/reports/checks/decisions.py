"""Checks of who is approved and who is declined."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tree2code.analysis.counting import sample_role
from tree2code.analysis.labels import looks_like_good_class
from tree2code.analysis.metrics import wilson_interval
from tree2code.analysis.repeats import repeat_groups
from tree2code.analysis.sample import Sample
from tree2code.ir import Floats, Model
from tree2code.ir.metadata import Finding, Severity
from tree2code.ir.policy import Policy
from tree2code.policy.adverse import stated_class
from tree2code.policy.cutoffs import is_tuned
from tree2code.reports.checks.findings import rule_list
from tree2code.wording import words

TOO_MANY_TURNED = 0.1  # of the declined, by blanking one input
_APPROVAL_MISS = 0.05
_ROWS_FOR_BLANKING = 50_000


def check_adverse(model: Model, policy: Policy | None) -> Iterator[Finding]:
    if model.positive is None:
        return
    own = words.literal(model.classes[model.positive])
    if policy and stated_class(model.classes, None, policy) not in (None, model.positive):
        yield Finding("failure", "adverse class", f"The model's positive class is {own}, and the policy's is not.")
    if model.decisions and looks_like_good_class(model.classes, model.target, model.positive):
        level: Severity = "warning" if model.positive_stated else "failure"
        message = f"The model declines those for whom {words.target(model)} is likely to be {own}"
        yield Finding(level, "adverse class", f"{message}, which reads as the good outcome.")


def _verdicts(model: Model, encoded: Floats) -> tuple[NDArray[Any], Any, Any]:
    """Each row's decision, or else its class; and the ones that decline and approve."""
    if model.policy and model.decisions:
        return model.decide(encoded)["decision"], model.policy.decision.decline, model.policy.decision.approve
    assert model.positive is not None
    return model.class_indices(model.raw_scores(encoded)), model.positive, 1 - model.positive


def check_approval_rate(model: Model, sample: Sample) -> Iterator[Finding]:
    wanted = model.provenance.tuning.approval_rate if model.provenance.tuning else None
    if wanted is None or not is_tuned(model):
        return
    verdicts, _, approve = _verdicts(model, sample.encoded)
    approved = float(np.average(verdicts == approve, weights=sample.weights))
    message = f"{approved:.1%} of the rows are approved, and the cut-off was tuned for {wanted:.1%}."
    if approved > wanted + _APPROVAL_MISS:
        message += " Rules are approved whole, so a tree with more of them may come closer."
    yield Finding("warning" if abs(approved - wanted) > _APPROVAL_MISS else "note", "approval rate", message)


class BlankingEffect(NamedTuple):
    """The declined rows that blanking one input would approve."""

    input: int
    rows: int
    declined: int
    share: float  # of the declined, by weight


def blanking_effects(model: Model, sample: Sample) -> list[BlankingEffect]:
    """For each input that turns any, the largest share first."""
    some = sample.at_most(max(1000, _ROWS_FOR_BLANKING // len(model.trees)))
    verdicts, decline, approve = _verdicts(model, some.encoded)
    declined, turned = some.subset(verdicts == decline), []
    for at in model.used_features if len(declined.encoded) else ():
        blanked = declined.encoded.copy()
        blanked[:, at] = np.nan
        if (approved := _verdicts(model, blanked)[0] == approve).any():
            share = float(np.average(approved, weights=declined.weights))
            turned.append(BlankingEffect(at, int(approved.sum()), len(approved), share))
    return sorted(turned, key=lambda each: -each.share)


def check_blanking(model: Model, sample: Sample) -> Iterator[Finding]:
    if model.positive is None or not (turned := blanking_effects(model, sample)):
        return
    listed = words.listing([f"{each.rows:,} for {words.input_name(model, each.input)}" for each in turned[:6]], "and")
    subject = f"predictions of {words.literal(model.classes[model.positive])} the other way"
    if model.decisions:
        subject = "declines into approvals"
    level: Severity = "failure" if model.decisions and turned[0].share > TOO_MANY_TURNED else "warning"
    message = f"Blanking one input turns some of {turned[0].declined:,} {subject}: {listed}."
    yield Finding(level, "blanking", f"{message} An override can refer rows that lack an input.")


def check_cutoff_sides(model: Model, sample: Sample) -> Iterator[Finding]:
    unseen = sample.subset(sample.fresh)
    if model.positive is None or unseen.target is None or not len(unseen.target):
        return
    cutoff, above = _cutoff_as_a_rate(model), model.class_indices(model.node_scores) == model.positive
    groups: dict[tuple[Severity, str], list[int]] = {}
    for leaf, rate, rows in rates_by_rule(model, unseen):
        low, high = wilson_interval(rate * rows, rows)
        if high <= cutoff if above[leaf] else low > cutoff:
            groups.setdefault(("failure", "clearly on the other side of"), []).append(leaf)
        elif (rate > cutoff) != above[leaf]:
            groups.setdefault(("warning", "on the other side of"), []).append(leaf)
        elif low <= cutoff < high:
            groups.setdefault(("note", "within its 95% interval of"), []).append(leaf)
    basis = "the sample" if sample_role(model) == "sample" else "unseen"  # a sample may hold training rows
    for (level, where), leaves in groups.items():
        message = f"On {basis} rows, the rate of {rule_list(model, leaves)} is {where} the cut-off of "
        message += f"{model.probability_cutoff:.4g}"
        if cutoff != model.probability_cutoff:
            message += f", which is a rate of {cutoff:.4g} without the class weights"
        elif level == "failure" and _uncalibrated_class_factors(model):
            message += ". Class weights move the probabilities away from the rates: --calibrate brings them back"
        yield Finding(level, "cut-off", f"{message}.")


def rates_by_rule(model: Model, sample: Sample) -> Iterator[tuple[int, float, int]]:
    """Each leaf that has rows, its weighted rate, and how many independent rows that evidence is worth."""
    assert sample.target is not None
    leaves, weights = model.walker.leaves(sample.encoded), sample.row_weights / sample.row_weights.max()
    groups = repeat_groups(model.features, sample.encoded, sample.target)
    group_weights = weights if groups is None else np.bincount(groups, weights, len(weights))  # copies count as one
    totals, squares = np.bincount(leaves, weights), np.bincount(leaves, group_weights**2)
    hits = np.bincount(leaves, weights * (sample.target == model.positive))
    for leaf in np.flatnonzero(squares).tolist():
        yield leaf, float(hits[leaf] / totals[leaf]), round(totals[leaf] ** 2 / squares[leaf])


def _uncalibrated_class_factors(model: Model) -> tuple[float, ...]:
    """Return the class weights that still show in the probabilities, which is none after calibration."""
    weighting = model.provenance.weighting
    return weighting.class_factors if weighting and not model.provenance.calibration else ()


def _cutoff_as_a_rate(model: Model) -> float:
    """The rate at which a rule should change sides.

    Class weights inflate the probabilities, and with them a cut-off that was tuned or left at its default.
    A number that the user gave is taken at its word.
    """
    cutoff = model.probability_cutoff
    was_given = model.cutoff is not None and not is_tuned(model)
    factors = _uncalibrated_class_factors(model)
    if not factors or was_given or not 0 < cutoff < 1:
        return cutoff
    of_negative, of_positive = factors if model.positive else factors[::-1]
    return float(cutoff * of_negative / (cutoff * of_negative + (1 - cutoff) * of_positive))


def check_idle_splits(model: Model) -> Iterator[Finding]:
    tree = model.only_tree
    if model.classes and len(tree.splits):
        predicted = tree.sum_below(np.eye(model.n_outputs)[model.class_indices(model.node_scores)])
        if idle := int(np.sum(np.count_nonzero(predicted[tree.splits], axis=1) == 1)):
            message = f"{idle:,} of {len(tree.splits):,} splits change no decision. They only refine the probability."
            yield Finding("warning" if idle == len(tree.splits) else "note", "idle splits", message)

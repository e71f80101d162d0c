"""Checks of who is approved and who is declined.

A model without a policy makes no decisions. Its positive class then counts as a decline, and the other as an approval.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tree2code.analysis.counting import sample_role
from tree2code.analysis.labels import looks_like_good_class
from tree2code.analysis.metrics import wilson_interval
from tree2code.analysis.repeats import repeat_groups
from tree2code.analysis.sample import Sample
from tree2code.ir import Bools, Floats, Model
from tree2code.ir.metadata import Finding, Severity
from tree2code.ir.policy import Policy
from tree2code.policy.adverse import stated_class
from tree2code.policy.reasons import codes_caught_as_amounts
from tree2code.policy.tuning import is_tuned
from tree2code.reports.checks.findings import list_rules
from tree2code.wording import words

MAX_SHARE_APPROVED_BY_BLANKING = 0.1  # of the declined rows
_APPROVAL_RATE_TOLERANCE = 0.05
_BLANKING_BUDGET = 50_000  # rows times trees
_MIN_BLANKING_ROWS = 1000
_MAX_INPUTS_LISTED = 6

_POSITION_TO_CUTOFF: dict[Severity, str] = {
    "failure": "clearly on the other side of",
    "warning": "on the other side of",
    "note": "within its 95% interval of",
}


def check_adverse_class(model: Model, policy: Policy | None) -> Iterator[Finding]:
    """Check that the class which the model declines is the bad outcome.

    It fails if the policy names the other class. It also fails if the declined class reads as the good outcome,
    such as "repaid", but only warns of that if the user named the class.
    """
    if model.positive is None:
        return
    label = words.literal(model.classes[model.positive])
    if policy and stated_class(model.classes, None, policy) not in (None, model.positive):
        yield Finding("failure", "adverse class", f"The model's positive class is {label}, and the policy's is not.")
    if model.decisions and looks_like_good_class(model.classes, model.target, model.positive):
        level: Severity = "warning" if model.positive_stated else "failure"
        message = f"The model declines those for whom {words.target(model)} is likely to be {label}"
        yield Finding(level, "adverse class", f"{message}, which reads as the good outcome.")


def check_overridden_codes(model: Model) -> Iterator[Finding]:
    """Warn of each special code that an override approves because its number falls in a range of amounts.

    Only an override without a reason does that. One with a reason refers such a code.
    """
    if not (model.policy and model.decisions):
        return
    for number, override in enumerate(model.policy.overrides, 1):
        if override.decision != "approve" or override.reason:
            continue
        for feature_index, code in codes_caught_as_amounts(model, model.policy, override):
            message = (
                f"P{number} approves rows whose {words.input_name(model, feature_index)} is "
                f"{words.value(model, feature_index, code)}, which is no amount. If that is meant, add "
                f"one_of = [{words.number(code)}] to its test. To refer them, give it a reason."
            )
            yield Finding("warning", "special code", message)


def check_approval_rate(model: Model, sample: Sample) -> Iterator[Finding]:
    """Compare the share of rows approved with the share that the cut-off was tuned for.

    It warns if they are over 5 points apart, and never fails.
    """
    tuning = model.provenance.tuning
    if tuning is None or tuning.approval_rate is None or not is_tuned(model):
        return
    wanted = tuning.approval_rate
    actual = float(np.average(_is_approved(model, sample.encoded), weights=sample.weights))
    message = f"{actual:.1%} of the rows are approved, and the cut-off was tuned for {wanted:.1%}."
    if actual > wanted + _APPROVAL_RATE_TOLERANCE:
        message += " Rules are approved whole, so a tree with more of them may come closer."
    level: Severity = "warning" if abs(actual - wanted) > _APPROVAL_RATE_TOLERANCE else "note"
    yield Finding(level, "approval rate", message)


def _is_approved(model: Model, encoded: Floats) -> Bools:
    if model.policy and model.decisions:
        return np.asarray(model.decide(encoded)["decision"] == model.policy.decision.approve)
    return ~_is_declined(model, encoded)


def _is_declined(model: Model, encoded: Floats) -> Bools:
    if model.policy and model.decisions:
        return np.asarray(model.decide(encoded)["decision"] == model.policy.decision.decline)
    return np.asarray(model.class_indices(model.raw_scores(encoded)) == model.positive)


def check_blanking(model: Model, sample: Sample) -> Iterator[Finding]:
    """Look for declined applicants who would be approved if they left one input blank.

    It warns if there are any. With a policy, it fails if one input would approve over a tenth of the declined.
    """
    if model.positive is None:
        return
    effects = blanking_effects(model, sample)
    if not effects:
        return
    largest = effects[0]
    level: Severity = "warning"
    if model.decisions:
        change = "declines into approvals"
        if largest.share > MAX_SHARE_APPROVED_BY_BLANKING:
            level = "failure"
    else:
        change = f"predictions of {words.literal(model.classes[model.positive])} the other way"
    counts = [
        f"{effect.approved:,} for {words.input_name(model, effect.feature_index)}"
        for effect in effects[:_MAX_INPUTS_LISTED]
    ]
    message = f"Blanking one input turns some of {largest.declined:,} {change}: {words.listing(counts, 'and')}."
    yield Finding(level, "blanking", f"{message} An override can refer rows that lack an input.")


class BlankingEffect(NamedTuple):
    """How many of the declined rows would be approved if one input were blank."""

    feature_index: int
    approved: int
    declined: int
    share: float  # of the declined, by weight


def blanking_effects(model: Model, sample: Sample) -> list[BlankingEffect]:
    """Return the effect of blanking each input that would approve some declined row, the largest share first."""
    rows = sample.at_most(max(_MIN_BLANKING_ROWS, _BLANKING_BUDGET // len(model.trees)))
    declined = rows.subset(_is_declined(model, rows.encoded))
    if not len(declined.encoded):
        return []
    effects = []
    for feature_index in model.used_features:
        blanked = declined.encoded.copy()
        blanked[:, feature_index] = np.nan
        is_approved = _is_approved(model, blanked)
        if is_approved.any():
            share = float(np.average(is_approved, weights=declined.weights))
            effects.append(BlankingEffect(feature_index, int(is_approved.sum()), len(is_approved), share))
    return sorted(effects, key=lambda effect: -effect.share)


def check_cutoff_sides(model: Model, sample: Sample) -> Iterator[Finding]:
    """Check that on unseen rows a declining rule's bad rate is above the cut-off, and an approving rule's is not.

    It fails if a rule's whole 95% interval is on the wrong side, and warns if its rate is. A rule that is on the
    right side, but whose interval holds the cut-off, gets a note.
    """
    unseen = sample.subset(sample.out_of_sample)
    if model.positive is None or unseen.target is None or not len(unseen.target):
        return
    cutoff = _cutoff_as_a_rate(model)
    declines = model.class_indices(model.node_scores) == model.positive
    leaves_by_level: defaultdict[Severity, list[int]] = defaultdict(list)
    for leaf, rate, low, high in leaf_rates(model, unseen):
        is_clearly_wrong = high <= cutoff if declines[leaf] else low > cutoff
        if is_clearly_wrong:
            leaves_by_level["failure"].append(leaf)
        elif (rate > cutoff) != declines[leaf]:
            leaves_by_level["warning"].append(leaf)
        elif low <= cutoff < high:
            leaves_by_level["note"].append(leaf)

    which_rows = "the sample" if sample_role(model) == "sample" else "unseen"  # a sample may hold training rows
    for level, leaves in leaves_by_level.items():
        message = (
            f"On {which_rows} rows, the rate of {list_rules(model, leaves)} is {_POSITION_TO_CUTOFF[level]} "
            f"the cut-off of {model.probability_cutoff:.4g}"
        )
        if cutoff != model.probability_cutoff:
            message += f", which is a rate of {cutoff:.4g} without the class weights"
        elif level == "failure" and _uncalibrated_class_weights(model):
            message += ". Class weights move the probabilities away from the rates: --calibrate brings them back"
        yield Finding(level, "cut-off", f"{message}.")


class LeafRate(NamedTuple):
    """The weighted share of a leaf's rows that are of the positive class, with its 95% Wilson interval."""

    leaf: int
    rate: float
    low: float
    high: float


def leaf_rates(model: Model, sample: Sample) -> Iterator[LeafRate]:
    """Yield the rate of each leaf that has rows.

    The interval rests on Kish's effective sample size, in which all the copies of a row count as one heavier row.
    """
    assert sample.target is not None
    leaves = model.walker.leaves(sample.encoded)
    weights = sample.row_weights / sample.row_weights.max()
    first_copies = repeat_groups(model.features, sample.encoded, sample.target)
    merged_weights = weights if first_copies is None else np.bincount(first_copies, weights, len(weights))

    total_weight = np.bincount(leaves, weights)
    squared_weight = np.bincount(leaves, merged_weights**2)
    positive_weight = np.bincount(leaves, weights * (sample.target == model.positive))
    for leaf in np.flatnonzero(squared_weight).tolist():
        rate = float(positive_weight[leaf] / total_weight[leaf])
        effective_size = round(total_weight[leaf] ** 2 / squared_weight[leaf])
        yield LeafRate(leaf, rate, *wilson_interval(rate * effective_size, effective_size))


def _uncalibrated_class_weights(model: Model) -> tuple[float, ...]:
    """Return the class weights that still show in the probabilities. After calibration there are none."""
    weighting = model.provenance.weighting
    if weighting is None or model.provenance.calibration:
        return ()
    return weighting.class_factors


def _cutoff_as_a_rate(model: Model) -> float:
    """Return the bad rate above which a rule should decline.

    Class weights inflate the probabilities, and with them a cut-off that was tuned or left at its default, so they
    are divided out of its odds. A cut-off that the user gave is taken to be a rate already.
    """
    cutoff = model.probability_cutoff
    was_given = model.cutoff is not None and not is_tuned(model)
    class_weights = _uncalibrated_class_weights(model)
    if not class_weights or was_given or not 0 < cutoff < 1:
        return cutoff
    assert model.positive is not None
    positive_weight = class_weights[model.positive]
    negative_weight = class_weights[1 - model.positive]
    return float(cutoff * negative_weight / (cutoff * negative_weight + (1 - cutoff) * positive_weight))


def check_idle_splits(model: Model) -> Iterator[Finding]:
    """Count the splits under which every leaf predicts the same class.

    It warns if all of the tree's splits are such, and never fails.
    """
    tree = model.only_tree
    n_splits = len(tree.splits)
    if not model.classes or not n_splits:
        return
    one_hot_class = np.eye(model.n_outputs)[model.class_indices(model.node_scores)]
    leaves_by_class = tree.sum_below(one_hot_class)
    n_classes_below = np.count_nonzero(leaves_by_class[tree.splits], axis=1)
    n_idle = int(np.sum(n_classes_below == 1))
    if n_idle:
        message = f"{n_idle:,} of {n_splits:,} splits change no decision. They only refine the probability."
        yield Finding("warning" if n_idle == n_splits else "note", "idle splits", message)

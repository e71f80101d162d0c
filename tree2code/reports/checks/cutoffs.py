"""Checks of whether the cut-off and the referral band do what they were set to do."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tree2code.analysis.counting import first_rows
from tree2code.analysis.groups import linked_groups
from tree2code.analysis.metrics import THIN_RULE_ROWS, effective_rows, wilson_interval
from tree2code.analysis.sample import Sample
from tree2code.ir import Bools, Model
from tree2code.ir.metadata import Finding, Severity
from tree2code.policy.tuning import is_tuned
from tree2code.reports.checks.findings import (
    kind_of_rows,
    list_rules,
    rows_tried,
    share_of_rows,
    with_remedy,
)
from tree2code.reports.verdicts import is_approved, is_in_band, risk_scores
from tree2code.wording import words

_APPROVAL_RATE_TOLERANCE = 0.05
_SHARE_NEAR_CUTOFF = 0.1  # of all the rows, on each side
_MAX_ROWS_FOR_BAND = 5000


def check_approval_rate(model: Model, sample: Sample) -> Iterator[Finding]:
    """Compare the share of rows approved with the share that the cut-off was tuned for.

    It warns if they are over 5 points apart, and never fails.
    """
    tuning = model.provenance.tuning
    if tuning is None or tuning.approval_rate is None or not is_tuned(model):
        return
    wanted = tuning.approval_rate
    approved = is_approved(model, sample.encoded, sample.raw_scores(model))
    actual = float(np.average(approved, weights=sample.weights))
    fact = (
        f"{share_of_rows(model, sample, approved)} are approved, "
        f"and the cut-off was tuned for {words.rounded_percent(wanted)}."
    )
    remedy = None
    if actual > wanted + _APPROVAL_RATE_TOLERANCE and model.is_single_tree:
        remedy = "Rules are approved whole, so a tree with more of them may come closer."
    level: Severity = "warning" if abs(actual - wanted) > _APPROVAL_RATE_TOLERANCE else "note"
    yield with_remedy(level, "approval rate", fact, remedy)


def check_bad_rate(model: Model, sample: Sample) -> Iterator[Finding]:
    """Compare the bad rate of the approved, on unseen rows if there are any, with that which the cut-off was tuned for.

    It warns if the whole 95% interval is above that, and never fails.
    """
    tuning = model.provenance.tuning
    rows = sample.evaluation_rows
    if tuning is None or tuning.bad_rate is None or not is_tuned(model) or rows.target is None:
        return
    approved = rows.subset(is_approved(model, rows.encoded, rows.raw_scores(model)))
    if not len(approved.encoded):
        return
    low, _ = _rate_interval(model, approved)
    fact = (
        f"On the {kind_of_rows(model, rows)} rows, the bad rate of the approved is {_rate_text(model, approved)}, "
        f"and the cut-off was tuned for {words.rounded_percent(tuning.bad_rate)}."
    )
    if low > tuning.bad_rate:
        yield with_remedy("warning", "bad rate", fact, "Tune it on newer rows, or lower bad_rate.")
    else:
        yield Finding("note", "bad rate", fact)


def check_referral_band(model: Model, sample: Sample) -> Iterator[Finding]:
    """Warn of a referral band that no row falls in, as when it lies between two rules or two isotonic steps."""
    if not (model.policy and model.decisions) or model.policy.decision.refer_above is None:
        return
    rows = sample.at_most(_MAX_ROWS_FOR_BAND)
    if not is_in_band(model, rows.raw_scores(model)).any():
        start, end = map(words.rounded_percent, (model.policy.decision.refer_above, model.probability_cutoff))
        fact = (
            f"The referral band, from a probability of {start} to the cut-off of {end}, "
            f"holds none of {rows_tried(model, rows, sample)}."
        )
        yield with_remedy("warning", "referral band", fact, "Lower refer_above in the policy, or leave it out.")


def check_rates_near_cutoff(model: Model, sample: Sample) -> Iterator[Finding]:
    """Warn if, on unseen rows, those just on one side of an ensemble's cut-off clearly have a rate on the other.

    A tuned cut-off is not checked, since it makes no claim about a rate.
    """
    unseen = sample.subset(sample.out_of_sample)
    if not model.decisions or model.positive is None or is_tuned(model) or unseen.target is None:
        return
    raw = unseen.raw_scores(model)
    risks = risk_scores(model, raw, model.positive)
    declines = model.class_indices(raw) == model.positive
    cutoff = model.probability_cutoff
    for side, is_on_side, distances in (("above", declines, risks), ("below", ~declines, -risks)):
        if is_on_side.sum() < THIN_RULE_ROWS:
            continue
        n_near = min(int(is_on_side.sum()), max(THIN_RULE_ROWS, int(_SHARE_NEAR_CUTOFF * len(risks))))
        near = unseen.subset(is_on_side & (distances <= np.sort(distances[is_on_side])[n_near - 1]))
        low, high = _rate_interval(model, near)
        is_clearly_wrong = high <= cutoff if side == "above" else low > cutoff
        if is_clearly_wrong:
            fact = (
                f"The {kind_of_rows(model, near)} rows that the model puts just {side} the cut-off of "
                f"{words.rounded_percent(cutoff)} have a bad rate of {_rate_text(model, near)}, which is clearly "
                f"{'below' if side == 'above' else 'above'} it."
            )
            remedy = "Import the model with --calibrate, on rows that it was not fitted on."
            yield with_remedy("warning", "cut-off", fact, remedy)


def _rate_interval(model: Model, rows: Sample) -> tuple[float, float]:
    """Return the 95% interval of the weighted share of some rows that are of the positive class."""
    rate = float(np.average(rows.target == model.positive, weights=rows.weights))
    n_rows = round(effective_rows(rows.row_weights))
    return wilson_interval(rate * n_rows, n_rows)


def _rate_text(model: Model, rows: Sample) -> str:
    """Return the share of some rows that are of the positive class, with its counts: "4.25% (17 of 400)"."""
    is_positive = np.asarray(rows.target == model.positive)
    rate = words.rounded_percent(float(np.average(is_positive, weights=rows.weights)))
    by_weight = "" if rows.weights is None else " by weight"
    return f"{rate}{by_weight} ({is_positive.sum():,} of {len(is_positive):,})"


def check_cutoff_sides(model: Model, sample: Sample) -> Iterator[Finding]:
    """Check that on unseen rows a declining rule's bad rate is above the cut-off, and an approving rule's is not.

    It fails if a rule's whole 95% interval is on the wrong side, and warns if its rate is. A rule that is on the
    right side, but whose interval holds the cut-off, gets a note. A rule in the referral band is left out.
    """
    unseen = sample.subset(sample.out_of_sample)
    if model.positive is None or unseen.target is None or not len(unseen.target):
        return
    cutoff = _cutoff_as_a_rate(model)
    declines = model.class_indices(model.node_scores) == model.positive
    refers = is_in_band(model, model.node_scores)
    leaves_by_level: defaultdict[Severity, list[int]] = defaultdict(list)
    for leaf, rate, low, high in leaf_rates(model, unseen):
        if refers[leaf]:
            continue
        is_clearly_wrong = high <= cutoff if declines[leaf] else low > cutoff
        if is_clearly_wrong:
            leaves_by_level["failure"].append(leaf)
        elif (rate > cutoff) != declines[leaf]:
            leaves_by_level["warning"].append(leaf)
        elif low <= cutoff < high:
            leaves_by_level["note"].append(leaf)

    for level, leaves in leaves_by_level.items():
        fact = f"On the {kind_of_rows(model, unseen)} rows, {_describe_sides(model, level, leaves, declines)}."
        remedy = None
        if cutoff != model.probability_cutoff:
            fact += f" That cut-off is a rate of {words.rounded_percent(cutoff)} without the class weights."
        elif level == "failure" and _uncalibrated_class_weights(model):
            remedy = "Class weights move the probabilities away from the rates: --calibrate brings them back."
        yield with_remedy(level, "cut-off", fact, remedy)


def _describe_sides(model: Model, level: Severity, leaves: list[int], declines: Bools) -> str:
    """Return where the rates of some rules lie against the cut-off, and where the model expects them."""
    assert model.positive is not None
    rate = "the bad rate" if model.decisions else f"the rate of class {words.literal(model.classes[model.positive])}"
    cutoff = f"the cut-off of {words.rounded_percent(model.probability_cutoff)}"
    if level == "note":
        return f"{rate} in {list_rules(model, leaves)} is so near {cutoff} that chance could put it on either side"
    clearly = "clearly " if level == "failure" else ""
    clauses = []
    for found, expected, is_declining in (("above", "less", False), ("below", "more", True)):
        if wrong := [leaf for leaf in leaves if declines[leaf] == is_declining]:
            clauses.append(
                f"{clearly}{found} {cutoff} in {list_rules(model, wrong)}, where the model expects {expected}"
            )
            cutoff = "it"
    return f"{rate} is {', and '.join(clauses)}"


class LeafRate(NamedTuple):
    """The weighted share of a leaf's rows that are of the positive class, with its 95% Wilson interval."""

    leaf: int
    rate: float
    low: float
    high: float


def leaf_rates(model: Model, sample: Sample) -> Iterator[LeafRate]:
    """Yield the rate of each leaf that has rows.

    The interval rests on Kish's effective sample size, in which a group's rows in one leaf count as one heavier row.
    """
    assert sample.target is not None
    leaves = model.walker.leaves(sample.encoded)
    weights = sample.row_weights / sample.row_weights.max()
    groups = linked_groups(model.features, sample.encoded, sample.target, sample.group_ids)
    merged_weights = weights
    if groups is not None:
        merged_weights = np.bincount(first_rows(groups * len(model.only_tree) + leaves), weights, len(weights))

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

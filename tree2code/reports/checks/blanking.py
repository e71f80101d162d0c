"""Checks whether a declined applicant would be approved by leaving one input blank."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tree2code.analysis.sample import Sample
from tree2code.ir import Bools, Model
from tree2code.ir.metadata import Finding, Severity
from tree2code.reports.checks.findings import count_of_rows, share_of_rows, with_remedy
from tree2code.reports.verdicts import is_approved, is_declined
from tree2code.wording import words

MAX_SHARE_APPROVED_BY_BLANKING = 0.1  # of the declined rows
_SHARE_TO_CURE = 0.05  # well under that, since new overrides change who is declined and can move a tuned cut-off
_BUDGET = 50_000  # rows times trees
_FEWEST_ROWS = 1000
# An ensemble that decides is tried on enough declined rows that chance does not fail it.
_MAX_ROWS_TO_DECIDE = 5000
_MAX_DECLINED_ROWS = 400
_MAX_INPUTS_LISTED = 6


class BlankingEffect(NamedTuple):
    """Which of the declined rows would be approved if one input were blank."""

    feature_index: int
    approves: Bools
    share: float  # by weight


def check_blanking(model: Model, sample: Sample) -> Iterator[Finding]:
    """Look for declined applicants who would be approved if they left one input blank.

    It warns if there are any. With a policy, it fails if one input would approve over a tenth of the declined.
    """
    if model.positive is None:
        return
    declined = declined_rows(model, sample)
    effects = blanking_effects(model, declined)
    if not effects:
        return
    fails = model.decisions and effects[0].share > MAX_SHARE_APPROVED_BY_BLANKING
    level: Severity = "failure" if fails else "warning"
    remedy = "An override in the policy can refer the rows that lack an input."
    if fails:
        remedy = _describe_cure(model, sample, inputs_to_require(model, declined, effects))
    if len(effects) > 1:
        remedy += f" The rows that other blanks would turn are {_list_counts(model, effects[1:])}."
    yield with_remedy(level, "blanking", _describe_worst(model, sample, declined, effects), remedy)


def _describe_worst(model: Model, sample: Sample, declined: Sample, effects: list[BlankingEffect]) -> str:
    """Return how many declines the worst input's blank would turn, and how many other inputs would turn some."""
    assert model.positive is not None
    if model.decisions:
        before, after = "declined", "approved"
    else:
        before, after = (f"predicted {words.literal(model.classes[i])}" for i in (model.positive, 1 - model.positive))
    tried = f"{words.count_of(len(declined.encoded), 'row')} {before}"
    if _is_subsampled(model, sample, declined):
        tried += f", drawn at random from the {count_of_rows(model, sample)}"
    else:
        tried = f"the {tried} among the {count_of_rows(model, sample)}"
    worst = effects[0]
    name = words.input_name(model, worst.feature_index)
    fact = f"Of {tried}, {worst.approves.sum():,} would be {after} if {name} were left blank."
    if len(effects) > 1:
        fact += f" A blank can do the same in {words.count_of(len(effects) - 1, 'other input')}."
    return fact


def _list_counts(model: Model, effects: list[BlankingEffect]) -> str:
    counts = [
        f"{effect.approves.sum():,} for {words.input_name(model, effect.feature_index)}"
        for effect in effects[:_MAX_INPUTS_LISTED]
    ]
    if len(effects) > _MAX_INPUTS_LISTED:
        counts.append(f"smaller shares for {len(effects) - _MAX_INPUTS_LISTED:,} more")
    return words.listing(counts, "and")


def _describe_cure(model: Model, sample: Sample, required: list[int]) -> str:
    """Return which overrides would pass the check, and how many rows they would refer."""
    columns = [words.quoted(model.features[index].name) for index in required]
    lacks_one = np.any([_is_blank(model, sample, index) for index in required], axis=0)
    return (
        f"Refer the rows that lack {words.listing(columns, 'or')}, which are "
        f"{share_of_rows(model, sample, lacks_one)}. For each, put first among "
        f'the overrides one with when = [{{ column = {columns[0]}, missing = true }}] and decision = "refer".'
    )


def _is_blank(model: Model, rows: Sample, feature_index: int) -> Bools:
    return np.isnan(model.features[feature_index].prepare(rows.encoded[:, feature_index]))


def declined_rows(model: Model, sample: Sample) -> Sample:
    """Return as many of the declined rows as blanking is tried on."""
    most_rows, most_declined = _sample_limits(model)
    rows = sample.at_most(most_rows)
    return rows.subset(is_declined(model, rows.encoded, rows.raw_scores(model))).at_most(most_declined)


def _sample_limits(model: Model) -> tuple[int, int]:
    """Return the most rows to decide, and the most declined ones among them to try."""
    if model.decisions and model.decisions.by_score:
        return _MAX_ROWS_TO_DECIDE, _MAX_DECLINED_ROWS
    most_rows = max(_FEWEST_ROWS, _BUDGET // len(model.trees))
    return most_rows, most_rows


def _is_subsampled(model: Model, sample: Sample, declined: Sample) -> bool:
    most_rows, most_declined = _sample_limits(model)
    return len(sample.encoded) > most_rows or len(declined.encoded) == most_declined


def blanking_effects(model: Model, declined: Sample) -> list[BlankingEffect]:
    """Return the effect of blanking each input that would approve some declined row, the largest share first."""
    if not len(declined.encoded):
        return []
    effects = []
    for feature_index in model.used_features:
        blanked = declined.encoded.copy()
        blanked[:, feature_index] = np.nan
        approves = is_approved(model, blanked, model.raw_scores(blanked))
        if approves.any():
            share = float(np.average(approves, weights=declined.weights))
            effects.append(BlankingEffect(feature_index, approves, share))
    return sorted(effects, key=lambda effect: -effect.share)


def inputs_to_require(model: Model, declined: Sample, effects: list[BlankingEffect]) -> list[int]:
    """Return the inputs whose blanks must be referred for the check to pass, the worst first.

    The rows that already lack one of them are then declined no more, which can raise the share of another input.
    """
    weights = declined.row_weights
    approves = {effect.feature_index: effect.approves for effect in effects}
    required = []
    while approves:
        worst = max(approves, key=lambda index: weights[approves[index]].sum())
        if weights[approves.pop(worst)].sum() <= _SHARE_TO_CURE * weights.sum():
            break
        required.append(worst)
        weights = weights * ~_is_blank(model, declined, worst)
    return required

"""Checks that only an ensemble needs: of the rows that its cut-off rests on, and of its reasons."""

from collections.abc import Iterator

import numpy as np

from tree2code.analysis.counting import sample_role
from tree2code.analysis.sample import Sample
from tree2code.ir import Model
from tree2code.ir.contributions import sum_contributions
from tree2code.ir.decisions import LEAST_CONTRIBUTION
from tree2code.ir.metadata import Finding
from tree2code.policy.overrides import first_override
from tree2code.policy.tuning import is_tuned
from tree2code.reports.checks.findings import share_of_rows, with_remedy
from tree2code.reports.checks.fitted_rows import was_fitted_on
from tree2code.wording import words

_FITTED_ROWS = "fitted rows"
_LEAST_AGREEMENT = 0.8
_MAX_ROWS_FOR_BLANKS = 2000
_SHARE_DECIDED_BY_A_BLANK = 0.01


def check_fitted_rows(model: Model, sample: Sample) -> Iterator[Finding]:
    """Warn if the ensemble was calibrated, or its cut-off tuned, on rows that it was plainly fitted on."""
    if sample.out_of_sample.any():  # these are other rows, so what was found on the model's own stands
        yield from (finding for finding in model.evaluation.findings or () if finding.check == _FITTED_ROWS)
        return
    steps = []
    if model.curve and sample_role(model) == "calibration":
        steps.append("calibrated")
    if is_tuned(model):
        steps.append("given its cut-off")
    if steps and sample.target is not None and was_fitted_on(model, sample):
        fact = (
            f"The model was {words.listing(steps, 'and')} on rows that it had most likely learned from, since it fits "
            "them better than chance allows. New rows will do worse."
        )
        yield with_remedy("warning", _FITTED_ROWS, fact, "Import it with rows that it has not seen.")


def check_reasons(model: Model) -> Iterator[Finding]:
    """Warn if under 80% of the first reasons are the exact ones. Note if the policy leaves the reasons unworded."""
    if not (model.policy and model.decisions):
        return
    agreement = model.evaluation.reason_agreement
    if agreement and agreement.same_first < _LEAST_AGREEMENT:
        fact = (
            "The first reason given is the input that, by exact calculation, did most to raise the risk in only "
            f"{words.percent(agreement.same_first)} of "
            f"a sample of {words.count_of(agreement.rows, f'declined {sample_role(model)} row')}."
        )
        remedy = "Import the model with more rows, give related inputs one `group`, or fit shallower trees."
        yield with_remedy("warning", "reason agreement", fact, remedy)
    if not model.policy.words_reasons:
        fact = 'The policy words no reason, so declines get neutral ones, such as "... is in a range of higher risk".'
        yield with_remedy("note", "reason wording", fact, "Give each input a `reason`.")


def check_leading_blanks(model: Model, sample: Sample) -> Iterator[Finding]:
    """Warn of an input whose being blank is the main cause of a declining score, in at least 1% of the rows."""
    if not (model.policy and model.decisions):
        return
    rows = sample.at_most(_MAX_ROWS_FOR_BLANKS)
    is_open = first_override(model, model.policy, rows.encoded) == len(model.policy.overrides)
    declines = is_open & (model.class_indices(rows.raw_scores(model)) == model.positive)
    declined = rows.subset(declines)
    raising = model.risk_sign * sum_contributions(model, declined.encoded)
    leading = np.where(raising.max(axis=1) > LEAST_CONTRIBUTION, raising.argmax(axis=1), -1)
    for feature_index in model.used_features:
        feature = model.features[feature_index]
        is_cause = declines.copy()
        is_cause[declines] = (leading == feature_index) & np.isnan(feature.prepare(declined.encoded[:, feature_index]))
        if np.average(is_cause, weights=rows.weights) >= _SHARE_DECIDED_BY_A_BLANK:
            fact = (
                f"The model leans on a blank {words.input_name(model, feature_index)}: it is the main cause of a "
                f"declining score in {share_of_rows(model, rows, is_cause, drawn_from=sample)}."
            )
            remedy = None
            if model.policy.for_input(feature.name).when_missing == "refer":
                fact += " They are referred."
                remedy = 'To decline them, give the input when_missing = "reason" and a missing_reason.'
            yield with_remedy("warning", "missing values", fact, remedy)

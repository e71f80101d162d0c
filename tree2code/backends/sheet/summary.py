"""Words the sheet's section Summary and findings: the model's figures, its cut-off, and what the checks found."""

from collections.abc import Iterator

from tree2code.analysis.counting import sample_role
from tree2code.backends.rendering import one_line
from tree2code.backends.sheet.cutoff_table import cutoff_text
from tree2code.backends.sheet.history import history_in_brief
from tree2code.backends.sheet.samples import can_have_holdout
from tree2code.ir import Model
from tree2code.ir.metadata import Calibration
from tree2code.ir.policy import Policy
from tree2code.ir.seal import HOW_TO_DERIVE
from tree2code.policy.reasons import decision_order
from tree2code.wording import words
from tree2code.wording.figures import figures_text
from tree2code.wording.section import Section

_TITLE = "Summary and findings"


def summary_section(model: Model) -> Section:
    """Return the section, with a table of findings if the checks have been run."""
    paragraphs = list(_figure_sentences(model))
    if model.positive is not None and model.is_single_tree:
        paragraphs.append(_cutoff_sentence(model, model.positive))
    if model.provenance.calibration:
        paragraphs.append(_calibration_sentence(model, model.provenance.calibration))
    if model.policy and model.decisions:
        paragraphs += _decision_sentences(model, model.policy)
    paragraphs += history_in_brief(model)

    findings = model.evaluation.findings
    if findings is None:
        return Section(_TITLE, [*paragraphs, "The checks have not been run on this model."])
    rows = [(finding.level.upper(), one_line(finding.check), one_line(finding.message)) for finding in findings]
    return Section(_TITLE, paragraphs, [("Level", "Check", "Finding"), *rows])


def _figure_sentences(model: Model) -> Iterator[str]:
    evaluation = model.evaluation
    if evaluation.training:
        yield f"{sample_role(model).capitalize()}: {figures_text(evaluation.training)}."
    if evaluation.holdout and can_have_holdout(model):
        yield f"Holdout: {figures_text(evaluation.holdout)}."
    elif evaluation.holdout:  # only in a format 1 file
        yield (
            "This file's first version parted these rows into training rows and a holdout, which they are not. "
            f"The figures and findings here are those of that version. {HOW_TO_DERIVE}."
        )


def _cutoff_sentence(model: Model, positive: int) -> str:
    class_above = model.cutoff.above if model.cutoff else 1
    relation = "more than" if class_above == positive else "at least"  # a tie goes to the class that is not above
    label = words.literal(model.classes[positive])
    return f"A rule predicts {label} when its probability is {relation} {cutoff_text(model)}."


def _calibration_sentence(model: Model, calibration: Calibration) -> str:
    if calibration.method == "refresh":
        table = words.quoted(calibration.table) if calibration.table else "the rows of a refresh"
        return f"The rules' own rates in {table} have taken the place of calibration."
    if calibration.out_of_fold:
        rows = "out-of-fold predictions for the rows that the tree was grown on"
    elif sample_role(model) == "calibration" or model.provenance.is_recounted_on_data:
        rows = f"the {sample_role(model)} rows, so the figures on those rows flatter its fit"
    elif calibration.before or sample_role(model) == "sample":
        rows = words.quoted(calibration.table) if calibration.table else "earlier rows"
    else:  # only in a format 1 file
        rows = "the holdout, which flatters its fit"
    return f"Probabilities were calibrated ({calibration.method}) on {rows}."


def _decision_sentences(model: Model, policy: Policy) -> Iterator[str]:
    counts = model.evaluation.decision_counts
    if model.evaluation.decisions_outdated:
        yield (
            "Some rows are referred that this file's first version decided with an untrue reason, and the findings "
            f"are those of that version. {HOW_TO_DERIVE}."
        )
    elif counts:
        rows = f"{sample_role(model)} rows"
        if counts.weighted_shares:
            shares = counts.weighted_shares
            rows += ", weighted"
        else:
            total = sum(counts.overall.values())
            shares = {decision: count / total for decision, count in counts.overall.items()}
        rates = [f"{words.quoted(decision)} {words.percent(shares[decision])}" for decision in decision_order(policy)]
        yield f"Decisions on the {rows}: {', '.join(rates)}."

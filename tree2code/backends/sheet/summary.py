"""Words page one of the sheet: what the model decides, for how many, how well, and what needs attention."""

from collections.abc import Iterator

from tree2code.analysis.counting import sample_role
from tree2code.backends.options import Comparison
from tree2code.backends.rendering import one_line
from tree2code.backends.sheet.cutoff_sentences import cutoff_sentences
from tree2code.backends.sheet.decision_shares import decision_shares_section
from tree2code.backends.sheet.findings import attention_section
from tree2code.backends.sheet.history import history_in_brief
from tree2code.backends.sheet.samples import can_have_holdout
from tree2code.ir import Model
from tree2code.ir.policy import Policy
from tree2code.ir.seal import HOW_TO_DERIVE
from tree2code.wording import words
from tree2code.wording.fairness import fairness_headlines
from tree2code.wording.figures import figures_text
from tree2code.wording.section import Section
from tree2code.wording.validation import headline_table


def summary_section(model: Model, comparison: Comparison | None) -> Section:
    """Return the section. A part that the model has no figures for is left out."""
    purpose = list(_purpose_sentences(model))
    if comparison:
        purpose.append(comparison.headline)
    parts = [
        Section("What it decides" if model.decisions else "What it predicts", purpose),
        decision_shares_section(model),
        _quality_part(model),
        attention_section(model, list(_cautions(model))),
        _statements_part(model.policy) if model.policy else None,
    ]
    return Section("Summary", subsections=[part for part in parts if part is not None])


def _purpose_sentences(model: Model) -> Iterator[str]:
    if model.policy and model.policy.purpose:
        yield f"Purpose: {one_line(model.policy.purpose)}"
    target = words.target(model)
    reads = f"The model reads {words.count_of(len(model.used_features), 'input')}, and gives each row"
    if model.positive is not None:
        label = words.literal(model.classes[model.positive])
        yield f'{reads} the probability that {target} is {label}. This sheet calls a row with that outcome "bad".'
    elif model.classes:
        yield f"{reads} a probability for each class of {target}. It predicts the likeliest."
    else:
        yield f"{reads} a prediction of {target}."
    yield from cutoff_sentences(model)
    if model.decisions and model.policy and model.policy.overrides:
        overrides = words.count_of(len(model.policy.overrides), "policy rule")
        yield f"The lender has written {overrides}. A row that meets one is decided by it, and not by the model."


def _statements_part(policy: Policy) -> Section:
    """Return what the policy says of the model as a whole. What a reviewer will look for is listed even if unstated."""
    fields = {
        "Outcome": policy.outcome,
        "Owner": policy.owner,
        "Sample window": policy.sample_window,
        "Exclusions": policy.exclusions,
        "Limitations": policy.limitations,
        "Review date": policy.review_date,
    }
    lines = [
        f"{label}: {'; '.join(map(one_line, [texts] if isinstance(texts, str) else texts))}"
        for label, texts in fields.items()
        if texts
    ]
    if unstated := [label.lower() for label, texts in fields.items() if not texts]:
        lines.append(f"Not stated: {words.listing(unstated, 'and')}")
    return Section("What the policy states", lines)


def _quality_part(model: Model) -> Section | None:
    title = "How well it predicts"
    validation = model.evaluation.validation
    if validation is None or not any(sample.outcomes for sample in validation.samples):
        sentences = list(_figure_sentences(model))
        return Section(title, sentences) if sentences else None
    guide = "Brackets hold a 95% interval. The section Validation has more, and the glossary explains each figure."
    if model.can_decide:
        guide = f"An AUC of 0.5 is no better than chance, and 1 is perfect. {guide}"
    return Section(title, [guide], headline_table(model, validation))


def _figure_sentences(model: Model) -> Iterator[str]:
    """Yield the few figures that a model from an older file has."""
    evaluation = model.evaluation
    if evaluation.training:
        yield f"{sample_role(model).capitalize()}: {figures_text(evaluation.training)}."
    if evaluation.holdout and can_have_holdout(model):
        yield f"Holdout: {figures_text(evaluation.holdout)}."


def _cautions(model: Model) -> Iterator[str]:
    """Yield what a reader should know that is no finding of a check."""
    evaluation = model.evaluation
    if evaluation.validation:
        yield from fairness_headlines(model, evaluation.validation.fairness)
    yield from _gaps_in_the_evidence(model)
    yield from history_in_brief(model)
    if evaluation.holdout and not can_have_holdout(model):  # only in a format 1 file
        yield (
            "This file's first version parted these rows into training rows and a holdout, which they are not. "
            f"The figures and findings here are those of that version. {HOW_TO_DERIVE}."
        )
    if evaluation.decisions_outdated:
        yield (
            "Some rows are referred that this file's first version decided with an untrue reason, and the findings "
            f"are those of that version. {HOW_TO_DERIVE}."
        )


def _gaps_in_the_evidence(model: Model) -> Iterator[str]:
    validation = model.evaluation.validation
    if validation is None:
        missing = "validation tables" if model.is_single_tree else "score bands and the effects of the inputs"
        remedy = "To add them, run `tree2code import model.json --data DATA -o NEW`."
        yield f"The {missing} have not been measured. {remedy}"
    elif not any(sample.outcomes for sample in validation.samples):
        yield "The rows have no outcomes, so this sheet cannot say how well the model predicts."
    elif not any(sample.role in ("holdout", "other") for sample in validation.samples):
        yield (
            f"There is no holdout. If the model was fitted on the {sample_role(model)} rows, every figure here "
            "flatters it. To measure it on other rows too, pass them to --validate."
        )

"""Words how a model does on each of its samples, for the rule sheet and for `evaluate`."""

from collections.abc import Iterator, Sequence

from tree2code.ir import Model
from tree2code.ir.validation import SampleFigures, Validation
from tree2code.wording import words
from tree2code.wording.section import Section
from tree2code.wording.validation_cells import (
    NONE,
    a_few_at_a_time,
    figure_cell,
    figure_names,
    figure_title,
    sample_name,
)
from tree2code.wording.validation_classes import class_sections
from tree2code.wording.validation_fit import fit_section
from tree2code.wording.validation_gains import gains_section
from tree2code.wording.validation_notes import exposure_mark, sample_notes

_HEADLINES_WITH_INTERVAL = ("auc", "r2", "macro_auc")


def validation_section(model: Model, validation: Validation) -> Section:
    """Return the section "Validation": the samples, their figures side by side, and the tables in detail."""
    samples = validation.samples
    with_outcomes = [sample for sample in samples if sample.outcomes]
    parts = [_samples_section(model, samples), _figures_section(model, samples)]
    if with_outcomes and model.classes and not model.can_decide:
        parts += class_sections(model, with_outcomes)
    elif with_outcomes:
        if model.can_decide:
            parts.append(gains_section(with_outcomes))
        parts.append(fit_section(model, with_outcomes, validation.band_edges))
    return Section("Validation", list(_reading_guide(model, samples)), subsections=parts)


def headline_table(model: Model, validation: Validation) -> list[list[str]]:
    """Return a table of the main figures, with a row for each sample. Its first row names the columns."""
    names = [name for name in figure_names(model) if name != "brier"]
    table = [["Sample", "Rows", *(figure_title(model, name) for name in names)]]
    for sample in validation.samples:
        cells = [figure_cell(sample, name, name in _HEADLINES_WITH_INTERVAL).replace(" (", "\n(") for name in names]
        table.append([_marked_name(sample), f"{sample.rows:,}", *cells])
    return table


def _marked_name(sample: SampleFigures) -> str:
    mark = exposure_mark(sample)
    return f"{sample_name(sample)}\n({mark})" if mark else sample_name(sample)


def _reading_guide(model: Model, samples: Sequence[SampleFigures]) -> Iterator[str]:
    if model.positive is not None:
        yield f"A row is bad if {words.target(model)} is {words.literal(model.classes[model.positive])}."
    yield "Brackets hold a figure's 95% interval."
    if any(sample.weight for sample in samples):
        yield (
            "In a weighted sample, every figure goes by weight. Weights add no evidence, so its intervals are as wide "
            "as its number of rows calls for, and wider if the weights are uneven."
        )


def _samples_section(model: Model, samples: Sequence[SampleFigures]) -> Section:
    return Section("The samples", [f"{sample_name(each)}: {' '.join(sample_notes(model, each))}" for each in samples])


def _figures_section(model: Model, samples: Sequence[SampleFigures]) -> Section:
    tables = [Section("", table=_figures_table(model, few)) for few in a_few_at_a_time(samples)]
    return Section("Figures by sample", list(_figure_explanations(model)), subsections=tables)


def _figure_explanations(model: Model) -> Iterator[str]:
    if model.decisions:
        yield "A row is approved if that is its final decision, after the policy rules. A referral is no approval."
    elif model.can_decide:
        yield (
            "The model has no policy that decides. A row counts as approved if its probability is at most the "
            f"cut-off of {words.percent_or_about(model.probability_cutoff)}."
        )
    elif model.classes:
        yield "The macro AUC is the mean of each class's AUC against all the others."
    else:
        yield "The mean error is the prediction less the outcome, so it is above zero if predictions run high."


def _figures_table(model: Model, samples: Sequence[SampleFigures]) -> list[list[str]]:
    table = [["Figure", *map(_marked_name, samples)], ["Rows", *(f"{sample.rows:,}" for sample in samples)]]
    if any(sample.outcomes < sample.rows for sample in samples):
        table.append(["Rows without an outcome", *(f"{sample.rows - sample.outcomes:,}" for sample in samples)])
    for name in figure_names(model):
        table.append([figure_title(model, name), *(figure_cell(sample, name) for sample in samples)])
        if name == "bad_rate":
            table.append(["Expected bad rate", *map(_expected_rate, samples)])
    return table


def _expected_rate(sample: SampleFigures) -> str:
    return NONE if sample.expected is None else words.percent(sample.expected)

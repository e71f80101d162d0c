"""Says what each sample is to the model, which of its rows count, and why it lacks any figure."""

from collections.abc import Iterator

from tree2code.ir import Model
from tree2code.ir.validation import BLANK_VALUE, FEWEST_ROWS, SampleFigures
from tree2code.wording import words
from tree2code.wording.holdout import holdout_sentence
from tree2code.wording.validation_cells import figure_title

_FLATTERS = "so these figures flatter it"


def sample_notes(model: Model, sample: SampleFigures) -> list[str]:
    """Return the sentences that a reader needs beside a sample's figures."""
    return [
        *_origin_sentences(sample),
        exposure_sentence(model, sample),
        *_row_sentences(model, sample),
        *_gap_sentences(model, sample),
    ]


def exposure_mark(sample: SampleFigures) -> str | None:
    """Return a few words to put beside the name of a sample that the model has seen, or may have."""
    if sample.role in ("training", "calibration", "refresh"):
        return "seen by the model"
    if sample.seen:
        return "partly seen by the model"
    return "perhaps seen by the model" if sample.doubt in ("file", "fit", "name") else None


def _origin_sentences(sample: SampleFigures) -> Iterator[str]:
    table = words.quoted(sample.table) if sample.table else "a table with no name"
    if sample.part:
        column, value = sample.part
        shown = "blank" if value == BLANK_VALUE else words.quoted(value)
        yield f"From {table}, where {words.name(column)} is {shown}."
    elif sample.table:
        yield f"From {table}."


def exposure_sentence(model: Model, sample: SampleFigures) -> str:
    """Return whether the model has seen the sample's outcomes, as far as is known."""
    seen = f"{sample.seen:,} of these rows"
    if sample.role == "training":
        return _training_sentence(model, sample)
    if sample.role == "calibration":
        return f"The model's probabilities or its cut-off were set on these rows, {_FLATTERS}."
    if sample.role == "refresh":
        return f"The rules' rates were counted on these rows, {_FLATTERS}."
    if sample.role == "mixed":
        return f"The model learned from {seen}, {_FLATTERS}. The others are of its holdout."
    if sample.role == "holdout":
        how_chosen = None if sample.part else holdout_sentence(model)
        return f"{how_chosen or 'These rows were held out.'} The model was neither grown nor calibrated on the holdout."
    if sample.role == "no outcome":
        return "These rows have no outcome, and so are in neither the training rows nor the holdout."
    if sample.doubt == "repeats" and sample.seen:
        return f"{seen} have the same inputs and outcome as a row that the model was made with, {_FLATTERS}."
    if sample.doubt == "file":
        return "The model was made with this very file, read in another way. These figures may flatter it."
    if sample.doubt == "fit":
        return f"The model fits this table too well for chance. It was very likely fitted on it, {_FLATTERS}."
    if sample.doubt == "name":
        return "The model was made with a table of this name. If they share rows, these figures flatter it."
    if model.provenance.data is None:
        return "The model does not record which rows it learned from."
    return "The model has no record of having learned from these rows."


def _training_sentence(model: Model, sample: SampleFigures) -> str:
    provenance = model.provenance
    if not provenance.records_holdout:
        return f"The model was imported with these rows. They are taken to be its training rows, {_FLATTERS}."
    assert provenance.data
    if provenance.data.holdout and sample.outcomes + sample.weightless >= provenance.data.rows:
        return f"This is the model's own table in another order. Its holdout cannot be set apart, {_FLATTERS}."
    return f"The model learned from these rows, {_FLATTERS}."


def _row_sentences(model: Model, sample: SampleFigures) -> Iterator[str]:
    if sample.weight:
        yield f"Rows are weighted by {words.name(sample.weight)}."
    if sample.weightless:
        yield f"Left out, for a weight of zero: {words.count_of(sample.weightless, 'row')}."
    if 0 < sample.outcomes < sample.rows:
        use = "Counted only in the approval rate" if model.can_decide else "Left out"
        yield f"{use}, for lack of an outcome: {words.count_of(sample.rows - sample.outcomes, 'row')}."


def _gap_sentences(model: Model, sample: SampleFigures) -> Iterator[str]:
    """Yield why a figure, or its interval, is missing."""
    if not sample.rows:
        yield "No row is left to measure."
        return
    if not sample.outcomes:
        measured = "only the approval rate" if model.can_decide else "nothing"
        yield f"No row has a value of {words.target(model)}, so {measured} can be measured."
        return
    if model.can_decide:
        yield from _two_class_gaps(sample)
    elif model.classes:
        yield from _absent_classes(model, sample)
    elif "r2" not in sample.measures:
        yield "All rows have the same outcome, so there is no R-squared."
    without_interval = [figure_title(model, name) for name, figure in sample.measures.items() if figure.low is None]
    if without_interval:
        of_each = ", and for the AUC or KS as many of each class" if model.classes else ""
        yield (
            f"There is no interval for: {', '.join(without_interval)}. "
            f"One takes {FEWEST_ROWS} rows that are not all predicted equally well{of_each}."
        )


def _two_class_gaps(sample: SampleFigures) -> Iterator[str]:
    if "auc" not in sample.measures:
        which = "All rows are bad" if sample.rates["bad_rate"].hits else "No row is bad"
        yield f"{which}, so there is no AUC, Gini or KS."
    if "approved_bad_rate" not in sample.rates:
        yield "No row with an outcome is approved, so the approved have no bad rate."


def _absent_classes(model: Model, sample: SampleFigures) -> Iterator[str]:
    n_present = sum(figures.recall is not None for figures in sample.classes)
    if n_present == 1:
        yield "All rows have the same class, so there is no macro AUC."
    elif n_present < len(model.classes):
        yield f"The macro AUC is of the {n_present:,} classes that occur, out of {len(model.classes):,}."

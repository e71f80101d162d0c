"""Lays out an ensemble's sheet as rules.csv: its measured tables as numbers, and then its exact statements."""

from collections.abc import Iterator

from tree2code.backends.sheet.content import Sheet
from tree2code.backends.sheet.input_bands import band_name
from tree2code.backends.sheet.listings import Entry, Listing
from tree2code.backends.sheet.scales import grade_ranges
from tree2code.backends.sheet.score_tables import cutoff_name, route_names, score_band_name
from tree2code.ir import Model
from tree2code.ir.metadata import Tally
from tree2code.tables.scoring.predictions_csv import csv_cell
from tree2code.wording import words

_STATED = ("Policy rules", "Reason wordings", "Steps")
_TEXT_COLUMNS = ("Section", "Heading", "Line")
_NUMBER_COLUMNS = ("Rows", "Share", "Predicted", "Actual", "Contribution", "Importance")


def ensemble_csv(model: Model, sheet: Sheet) -> str:
    """Return a table with a row for each line of those sections. Shares and rates are fractions of 1."""
    statements = [
        _row(listing.title, entry.heading, line)
        for listing in sheet.parts
        if isinstance(listing, Listing) and listing.title in _STATED
        for entry in listing.entries or [Entry("")]
        for line in [*entry.lines, *entry.remarks] or [""]
    ]
    return "".join([",".join(_TEXT_COLUMNS + _NUMBER_COLUMNS) + "\n", *_measured_rows(model), *statements])


def _measured_rows(model: Model) -> Iterator[str]:
    if tables := model.evaluation.score_tables:
        for route in tables.routes:
            yield _row("Decisions", *route_names(model, route), *_figures(route.tally))
        for band in tables.bands:
            yield _row("Score bands", "", score_band_name(model, band), *_figures(band.tally))
        for line in tables.cutoffs:
            yield _row("Cut-off table", "", cutoff_name(model, line), *_figures(line.passed))
        for name, probabilities in grade_ranges(model.policy).items() if model.policy and tables.grades else ():
            if name in tables.grades:
                yield _row("Grades", words.quoted(name), probabilities, *_figures(tables.grades[name]))
    for effect in model.evaluation.effects.inputs if model.evaluation.effects else ():
        input_name = words.input_name(model, effect.input)
        for part in effect.bands:
            figures = (*_figures(part.tally), part.contribution, effect.weight)
            yield _row("Effects of the inputs", input_name, band_name(model, effect.input, part), *figures)


def _figures(tally: Tally) -> tuple[float | None, ...]:
    return tally.rows, tally.share, tally.predicted, tally.actual


def _row(section: str, heading: str, line: str, *figures: float | None) -> str:
    numbers = ["" if figure is None else words.number(figure) for figure in figures]
    padding = [""] * (len(_NUMBER_COLUMNS) - len(numbers))
    return ",".join([*map(csv_cell, (section, heading, line)), *numbers, *padding]) + "\n"

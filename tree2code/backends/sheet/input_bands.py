"""Words the section that shows how the rows turned out in each band of each input's values."""

from tree2code.analysis.counting import sample_role
from tree2code.backends.sheet.samples import development_outcomes
from tree2code.ir import Model
from tree2code.ir.evidence import InputBand, InputBands
from tree2code.ir.metadata import EffectBand
from tree2code.ir.policy import special_codes_of
from tree2code.wording import words
from tree2code.wording.conditions import range_phrase
from tree2code.wording.outcomes import OutcomeColumns, has_weights
from tree2code.wording.section import Section


def input_bands_section(model: Model) -> Section | None:
    """Return the section, with a small table for each input, or None if no rate or mean was measured."""
    measured, whole = model.evaluation.input_bands, development_outcomes(model)
    if whole is None or whole.total is None:
        return None
    columns = OutcomeColumns(model, whole, has_weights(model))
    subject = "bad rate" if model.classes else f"mean of {words.target(model)}"
    paragraphs = [
        f"The {subject} of the {columns.whole.rows:,} {sample_role(model)} rows, by the values of each input alone. "
        f'The bands are not the model\'s thresholds. "Over 16 to 24" holds 24, and not 16.{columns.weighting_note}'
    ]
    if n_left_out := len(model.features) - len(measured):
        paragraphs.append(f"Only the first {len(measured):,} inputs have a table, and {n_left_out:,} more have none.")
    longest_bar = max(abs(_mean(band)) for of_input in measured for band in of_input.bands) or 1.0
    tables = [_input_table(model, of_input, columns, longest_bar) for of_input in measured]
    return Section("Bad rate by input" if model.classes else "Outcome by input", paragraphs, subsections=tables)


def _input_table(model: Model, of_input: InputBands, columns: OutcomeColumns, longest_bar: float) -> Section:
    title = words.input_name(model, of_input.input)
    if of_input.input not in model.used_features:
        title += ", which the model does not use"
    rows = [[band_name(model, of_input.input, band), *columns.cells(band.outcomes)] for band in of_input.bands]
    bars = [_mean(band) / longest_bar for band in of_input.bands]
    return Section(title, table=[["Values", *columns.names], *rows], bars=bars)


def _mean(band: InputBand) -> float:
    return (band.outcomes.total or 0.0) / band.outcomes.weight


def band_name(model: Model, feature_index: int, band: InputBand | EffectBand) -> str:
    """Return the values of an input that a band holds."""
    feature = model.features[feature_index]
    if band.kind == "range":
        return range_phrase(feature, band.above, band.at_most)
    if band.value is None:
        others = "the other categories" if feature.is_categorical else "the other special codes"
        return {"others": others, "new": "a new value", "missing": "missing"}[band.kind]
    if band.kind == "category":
        return words.literal(feature.categories[int(band.value)])
    return words.special_code(band.value, special_codes_of(model.policy, feature))

"""Words an ensemble's sections Decisions, Score bands, Cut-off table and Grades, from what was measured on its rows."""

from collections.abc import Iterator

from tree2code.analysis.counting import sample_role
from tree2code.backends.sheet.cutoff_table import cutoff_columns, cutoff_text
from tree2code.backends.sheet.scales import grade_ranges, probability_ranges
from tree2code.ir import Model
from tree2code.ir.metadata import CutoffLine, DecisionRoute, ScoreBand, ScoreTables, Tally
from tree2code.ir.score_scales import Bands
from tree2code.wording import words
from tree2code.wording.section import Section

_TALLY_COLUMNS = ("Rows", "Share", "Predicted", "Actual")
_CAUSES = {"override": "A policy rule", "reason": "A reason that refers, in place of a decline"}


def score_sections(model: Model) -> Iterator[Section]:
    """Yield those of the sections that the model has figures for."""
    tables = model.evaluation.score_tables
    if tables is None:
        return
    if tables.routes:
        yield _decisions_section(model, tables)
    yield _bands_section(model, tables)
    if tables.cutoffs and tables.overall.actual is not None:
        yield _cutoff_section(model, tables)
    if tables.grades:
        yield _grades_section(model, tables)


def outcome_text(model: Model, figure: float | None) -> str:
    """Return a rate as a percentage, or a regression's mean in brief."""
    if figure is None:
        return "unknown"
    return words.percent(figure) if model.classes else words.rounded(figure)


def actual_meaning(model: Model) -> str:
    """Return what the column Actual holds, as the end of a sentence."""
    if not model.classes:
        return f"the mean of {words.target(model)}"
    if model.positive is None:
        return "the share whose predicted class is right"
    return f"the share in which {words.target(model)} is {words.literal(model.classes[model.positive])}"


def weighting_sentence(model: Model) -> str:
    """Return the sentence that says that weights count, with a space before it, or "" if the rows have none."""
    data, figures = model.provenance.data, model.evaluation.training
    is_weighted = (figures and figures.weighted) or (data and data.weight)
    return " All figures but the counts of rows are weighted." if is_weighted else ""


def route_names(model: Model, route: DecisionRoute) -> tuple[str, str]:
    """Return a route's decision, and what gives it."""
    assert model.policy and model.decisions and model.decisions.by_score
    decision = words.quoted(getattr(model.policy.decision, route.verdict))
    if route.cause != "score":
        return decision, _CAUSES[route.cause]
    verdicts = model.decisions.by_score.verdicts
    return decision, f"Probability {probability_ranges(model, verdicts.edges)[verdicts.values.index(route.verdict)]}"


def band_name(model: Model, band: ScoreBand) -> str:
    """Return the predictions that a score band holds."""
    exactly = words.exact_percent if model.classes else words.number
    return words.band(*(None if edge is None else exactly(edge) for edge in (band.above, band.at_most)))


def cutoff_name(model: Model, line: CutoffLine) -> str:
    """Return the probability at which a line of the cut-off table cuts."""
    if line.probability is None:
        return f"{cutoff_text(model, words.exact_percent)} [the cut-off]"
    return words.exact_percent(line.probability)


def _tally_cells(model: Model, tally: Tally) -> tuple[str, ...]:
    outcomes = (outcome_text(model, figure) for figure in (tally.predicted, tally.actual))
    return f"{tally.rows:,}", words.percent(tally.share), *outcomes


def _rows_text(model: Model, tables: ScoreTables) -> str:
    return f"the {words.count_of(tables.overall.rows, f'{sample_role(model)} row')}"


def _columns_sentence(model: Model) -> str:
    predicted = "probability" if model.classes else "prediction"
    return f"Predicted is the rows' mean {predicted}, and Actual is {actual_meaning(model)}.{weighting_sentence(model)}"


def _decisions_section(model: Model, tables: ScoreTables) -> Section:
    rows = [(*route_names(model, route), *_tally_cells(model, route.tally)) for route in tables.routes]
    paragraph = f"How {_rows_text(model, tables)} are decided. {_columns_sentence(model)}"
    return Section("Decisions", [paragraph], [("Decision", "Given by", *_TALLY_COLUMNS), *rows])


def _bands_section(model: Model, tables: ScoreTables) -> Section:
    measure = "probability" if model.classes else "prediction"
    subject = "the probability of the class that each is given" if len(model.classes) > 2 else f"their {measure}"
    has_points = tables.bands[0].points is not None
    table = [(measure.capitalize(), *["Points"] * has_points, *_TALLY_COLUMNS)]
    for band in tables.bands:
        points = [" to ".join(map(str, dict.fromkeys(band.points)))] if band.points else []
        table.append((band_name(model, band), *points, *_tally_cells(model, band.tally)))
    table.append(("All", *[""] * has_points, *_tally_cells(model, tables.overall)))
    paragraph = f"Here are {_rows_text(model, tables)} in up to ten bands, by {subject}. {_columns_sentence(model)}"
    return Section("Score bands", [paragraph], table)


def _cutoff_section(model: Model, tables: ScoreTables) -> Section:
    overall = tables.overall
    table = [("Cut-off", "Rows", *cutoff_columns(model))]
    for line in tables.cutoffs:
        passed = line.passed
        stopped = "none"
        if overall.actual and passed.actual is not None:
            # The stored figures are rounded, so a share of none may come out just beside 0.
            stopped = words.percent(abs(round(1 - passed.share * passed.actual / overall.actual, 6)))
        rate = outcome_text(model, passed.actual)
        table.append((cutoff_name(model, line), f"{passed.rows:,}", words.percent(passed.share), rate, stopped))
    paragraph = (
        f"On {_rows_text(model, tables)}, before any override or referral. Each line holds the rows whose probability "
        f"is at most its cut-off.{weighting_sentence(model)}"
    )
    if all(line.probability is not None for line in tables.cutoffs):
        paragraph += " The model's own cut-off has no row below it."
    steps = model.curve.shape if model.curve else None
    if isinstance(steps, Bands) and model.cutoff and model.cutoff.threshold not in steps.edges:
        paragraph += " The model's own cut-off is on the raw score, and may part rows that have just its probability."
    return Section("Cut-off table", [paragraph], table)


def _grades_section(model: Model, tables: ScoreTables) -> Section:
    assert model.policy
    table: list[tuple[str, ...]] = [("Grade", "Probability", *_TALLY_COLUMNS)]
    for name, probabilities in grade_ranges(model.policy).items():
        cells = _tally_cells(model, tables.grades[name]) if name in tables.grades else ("0", "0.0%", "none", "none")
        table.append((words.quoted(name), probabilities, *cells))
    paragraph = f"On {_rows_text(model, tables)}. A row has its grade whatever decides it. {_columns_sentence(model)}"
    return Section("Grades", [paragraph], table)

"""Words an ensemble's sections Decisions, Score bands, Cut-off table and Grades, from what was measured on its rows."""

from collections.abc import Iterator

from tree2code.analysis.counting import sample_role
from tree2code.backends.sheet.cutoff_table import cutoff_cells, cutoff_column_names, cutoff_text
from tree2code.backends.sheet.samples import development_outcomes
from tree2code.backends.sheet.scales import grade_ranges, probability_ranges
from tree2code.ir import Model
from tree2code.ir.evidence import Outcomes
from tree2code.ir.metadata import CutoffLine, DecisionRoute, ScoreBand, ScoreTables, Tally
from tree2code.ir.score_scales import Bands
from tree2code.wording import words
from tree2code.wording.outcomes import OutcomeColumns, has_weights
from tree2code.wording.section import Section

_CAUSES = {"override": "A policy rule", "reason": "A reason that refers, in place of a decline"}


class _TallyColumns:
    """The columns that say how some of an ensemble's rows turned out, and what it predicted for them."""

    def __init__(self, model: Model, tables: ScoreTables) -> None:
        self._model = model
        whole = development_outcomes(model)
        self._total_weight = whole.weight if whole else tables.overall.rows
        self.outcome_columns = OutcomeColumns(model, self.outcomes(tables.overall), has_weights(model))
        self.names = [*self.outcome_columns.names, "Predicted"]
        self.rows_text = f"the {words.count_of(tables.overall.rows, f'{sample_role(model)} row')}"

    @property
    def meaning(self) -> str:
        """The sentences that say what the last columns hold."""
        model = self._model
        predicted = f"Predicted is the rows' mean {'probability' if model.classes else 'prediction'}."
        if "Actual" in self.names:
            predicted += f" Actual is their mean of {words.target(model)}."
        return predicted + self.outcome_columns.weighting_note

    def outcomes(self, tally: Tally) -> Outcomes:
        """Return the counts behind a tally's shares."""
        weight = tally.share * self._total_weight
        return Outcomes(tally.rows, weight, None if tally.actual is None else tally.actual * weight)

    def cells(self, tally: Tally | None) -> list[str]:
        """Return a cell for each column. None stands for no rows."""
        if tally is None:
            return [*self.outcome_columns.cells(Outcomes(0, 0.0, 0.0)), "none"]
        predicted = words.percent(tally.predicted) if self._model.classes else words.rounded(tally.predicted)
        return [*self.outcome_columns.cells(self.outcomes(tally)), predicted]


def score_sections(model: Model) -> Iterator[Section]:
    """Yield those of the sections that the model has figures for."""
    tables = model.evaluation.score_tables
    if tables is None:
        return
    columns = _TallyColumns(model, tables)
    if tables.routes:
        yield _decisions_section(model, tables, columns)
    yield _bands_section(model, tables, columns)
    if tables.cutoffs and tables.overall.actual is not None:
        yield _cutoff_section(model, tables, columns)
    if tables.grades:
        yield _grades_section(model, tables, columns)


def route_names(model: Model, route: DecisionRoute) -> tuple[str, str]:
    """Return a route's decision, and what gives it."""
    assert model.policy and model.decisions and model.decisions.by_score
    decision = words.quoted(getattr(model.policy.decision, route.verdict))
    if route.cause != "score":
        return decision, _CAUSES[route.cause]
    verdicts = model.decisions.by_score.verdicts
    return decision, f"Probability {probability_ranges(model, verdicts.edges)[verdicts.values.index(route.verdict)]}"


def score_band_name(model: Model, band: ScoreBand) -> str:
    """Return the predictions that a score band holds."""
    exactly = words.exact_percent if model.classes else words.threshold
    return words.band(*(None if edge is None else exactly(edge) for edge in (band.above, band.at_most)))


def cutoff_name(model: Model, line: CutoffLine) -> str:
    """Return the probability at which a line of the cut-off table cuts."""
    if line.probability is None:
        return f"{cutoff_text(model)} [the cut-off]"
    return words.exact_percent(line.probability)


def _decisions_section(model: Model, tables: ScoreTables, columns: _TallyColumns) -> Section:
    rows = [(*route_names(model, route), *columns.cells(route.tally)) for route in tables.routes]
    paragraph = f"How {columns.rows_text} are decided. {columns.meaning}"
    return Section("Decisions", [paragraph], [("Decision", "Given by", *columns.names), *rows])


def _bands_section(model: Model, tables: ScoreTables, columns: _TallyColumns) -> Section:
    measure = "probability" if model.classes else "prediction"
    subject = "the probability of the class that each is given" if len(model.classes) > 2 else f"their {measure}"
    has_points = tables.bands[0].points is not None
    table = [(measure.capitalize(), *(["Score"] if has_points else []), *columns.names)]
    for band in tables.bands:
        points = [" to ".join(map(str, dict.fromkeys(band.points)))] if band.points else []
        table.append((score_band_name(model, band), *points, *columns.cells(band.tally)))
    table.append(("All", *([""] if has_points else []), *columns.cells(tables.overall)))
    paragraph = f"Here are {columns.rows_text} in up to ten bands, by {subject}. {columns.meaning}"
    return Section("Score bands", [paragraph], table)


def _cutoff_section(model: Model, tables: ScoreTables, columns: _TallyColumns) -> Section:
    table = [["Cut-off", *cutoff_column_names(columns.outcome_columns)]]
    for line in tables.cutoffs:
        table.append([cutoff_name(model, line), *cutoff_cells(columns.outcome_columns, columns.outcomes(line.passed))])
    paragraph = (
        f"What other cut-offs would do to {columns.rows_text}, before any policy rule or referral. Each line holds the "
        f"rows whose probability is at most its cut-off.{columns.outcome_columns.weighting_note}"
    )
    if all(line.probability is not None for line in tables.cutoffs):
        paragraph += " The model's own cut-off has no row below it."
    steps = model.curve.shape if model.curve else None
    if isinstance(steps, Bands) and model.cutoff and model.cutoff.threshold not in steps.edges:
        paragraph += " The model's own cut-off is on the raw score, and may part rows that have just its probability."
    return Section("Cut-off table", [paragraph], table)


def _grades_section(model: Model, tables: ScoreTables, columns: _TallyColumns) -> Section:
    assert model.policy
    table = [("Grade", "Probability", *columns.names)]
    for name, probabilities in grade_ranges(model.policy).items():
        table.append((words.quoted(name), probabilities, *columns.cells(tables.grades.get(name))))
    paragraph = f"On {columns.rows_text}. A row has its grade whatever decides it. {columns.meaning}"
    return Section("Grades", [paragraph], table)

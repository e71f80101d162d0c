"""Lays out the approval rate, the bad rate and the AUC, each rate with the counts that give it."""

from tree2code.analysis.counting import weight_column
from tree2code.reports.monitoring.drift import SCORE
from tree2code.reports.monitoring.figures import Figures
from tree2code.reports.monitoring.setting import Setting
from tree2code.wording import words
from tree2code.wording.section import Section

_NONE = "none"
_HEADLINES = {
    "Approval rate": "approval rate",
    "Bad rate": "bad rate",
    "AUC": "AUC",
    "Accuracy": "accuracy",
    "Mean outcome": "mean outcome",
}


def figure_cells(setting: Setting, figures: Figures) -> dict[str, str]:
    """Return the cells of one line of figures, by their headings. If the batch has no outcomes, those get no cells."""
    model = setting.model
    performance = setting.drift.performance
    is_baseline = figures is performance.baseline
    is_weighted = is_baseline and weight_column(model) is not None

    def rate(hits: float | None, rows: float | None) -> str:
        if hits is None or not rows:
            return _NONE
        return f"{words.percent(hits / rows)} ({'weighted' if is_weighted else f'{hits:,.0f} of {rows:,.0f}'})"

    def amount(value: float | None) -> str:
        as_text = words.percent if model.classes else words.rounded
        return _NONE if value is None else as_text(value)

    if model.positive is None:
        cells = {"Rows": "weighted" if is_weighted else f"{figures.rows:,.0f}"}
    else:
        cells = {"Approval rate": rate(figures.approved, figures.rows)}
    if not performance.batch.known:
        return cells
    expected = "" if is_baseline else amount(figures.expected_outcome)
    if model.positive is None:
        return cells | {
            "With an outcome": "weighted" if is_weighted else f"{figures.known:,.0f}",
            "Accuracy" if model.classes else "Mean outcome": amount(figures.mean_outcome),
            "Expected": expected,
        }
    return cells | {
        "Bad rate": rate(figures.bad, figures.known),
        "Expected bad rate": expected,
        "Bad rate of the approved": rate(figures.approved_bad, figures.approved_known),
        "AUC": _NONE if figures.auc is None else f"{figures.auc:.3f}",
    }


def headline_figures(setting: Setting) -> list[str]:
    """Return a sentence that sets the whole batch's main figures beside the baseline's, if it has any."""
    performance = setting.drift.performance
    batch, baseline = (figure_cells(setting, figures) for figures in (performance.batch, performance.baseline))
    pairs = [
        f"{name} {batch[heading].partition(' (')[0]} against {baseline[heading].partition(' (')[0]}"
        for heading, name in _HEADLINES.items()
        if batch.get(heading, _NONE) != _NONE and baseline[heading] != _NONE
    ]
    return [f"All rows against the baseline: {'; '.join(pairs)}."] if pairs else []


def figure_table(heading: str, lines: list[tuple[str, dict[str, str]]]) -> list[list[str]]:
    """Return a table of these lines of cells, each after its name."""
    _, first_cells = lines[0]
    return [[heading, *first_cells], *([name, *cells.values()] for name, cells in lines)]


def figures_section(setting: Setting) -> Section:
    """Return the figures of the baseline, of the whole batch, and of each period or group."""
    drift = setting.drift
    performance = drift.performance

    def cells(figures: Figures, psi: float | None, n_alerts: int | None) -> dict[str, str]:
        stability = {"PSI of scores": "" if psi is None else f"{psi:.3f}"}
        return figure_cells(setting, figures) | stability | {"Alerts": "" if n_alerts is None else f"{n_alerts:,}"}

    lines = [
        ("Baseline", cells(performance.baseline, None, None)),
        ("All rows", cells(performance.batch, drift.psi[SCORE], len(drift.alerts))),
    ]
    for point in drift.trend:
        lines.append(
            (setting.part_name(point.period), cells(performance.periods[point.period], point.psi, point.alerts))
        )
    title = "Figures"
    if drift.trend:
        title += " by period" if drift.by_time else f" by {setting.part_heading}"
    return Section(title, _notes(setting), figure_table("", lines))


def _notes(setting: Setting) -> list[str]:
    model, drift = setting.model, setting.drift
    performance = drift.performance
    notes = []
    if model.positive is not None and not model.decisions:
        positive = words.literal(model.classes[model.positive])
        notes.append(f"The model has no policy, so a row counts as approved unless its prediction is {positive}.")
    if performance.batch.known and performance.baseline.known:
        segment = "rule" if model.is_single_tree else "band of scores"
        notes.append(f"The expected figure is what these rows would give if each {segment} did as in the baseline.")
        if model.evaluation.holdout:
            notes.append("The baseline's outcomes are those of the holdout.")
        elif setting.is_baseline_flattering:
            notes.append("The baseline has no holdout. If the model was fitted on its rows, they flatter it.")
        if performance.baseline.approved and performance.baseline.approved_known is None:
            notes.append("The model does not record the bad rate of the approved in its baseline.")
    if performance.batch.auc is not None and performance.auc_from_bands:
        notes.append("Each AUC comes from bands of scores, the baseline's too, so it is a little below the exact one.")
    notes.append(
        "The PSI (population stability index) says how far the mix of rows has moved: 0 is not at all, and by custom "
        "over 0.25 is far. No alert rests on it."
    )
    n_without_period = sum(alert.period is None for alert in drift.alerts)
    if drift.trend and n_without_period:
        parts = "periods" if drift.by_time else "groups"
        notes.append(f"All {parts} together raise {words.count_of(n_without_period, 'alert')} that no single one does.")
    return notes

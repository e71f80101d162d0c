"""The tables of the monitoring report, which the text, the HTML page and a notebook all show."""

from collections.abc import Callable, Sequence

from tree2code.backends.charts import Chart
from tree2code.backends.rendering import comment, render, summary
from tree2code.ir import Model
from tree2code.reports.monitoring.drift import SCORE, Drift, FigurePair
from tree2code.wording import words
from tree2code.wording.section import Section


def drift_sections(drift: Drift) -> list[Section]:
    """Return the alerts, each input's figures and special codes and, if the rows have periods, the trend."""
    sections = [_alerts_section(drift), _inputs_section(drift)]
    if any(figures.special_codes for figures in drift.inputs):
        sections.append(_codes_section(drift))
    if drift.trend:
        sections.append(_trend_section(drift))
    return sections


def html_report(model: Model, drift: Drift, charts: Sequence[Chart]) -> str:
    """Return the report as one HTML page that needs no other file."""
    description, notice = summary(model)
    origin, _, _ = notice.partition(". ")  # the rest of the notice is for generated code
    sections = drift_sections(drift)
    return render("reports/monitor.html.j2", description=description, origin=origin, sections=sections, charts=charts)


def _alerts_section(drift: Drift) -> Section:
    method = (
        f"{drift.rows:,} rows, {drift.tests:,} tests. An alert is a shift of over {drift.limit:.1f} standard errors."
    )
    if not drift.alerts:
        return Section("Alerts", [method, "No alerts."])
    table = [("", "Size", "What moved")]
    for alert in drift.alerts:
        message = f"{comment(alert.period)}: {alert.message}" if alert.period else alert.message
        table.append(("ALERT", f"{alert.strength:.1f}", message))
    return Section("Alerts", [method], table)


def _inputs_section(drift: Drift) -> Section:
    table = [("Input", "PSI", "Missing", "Mean", "Spread", "New or out of range")]
    for figures in drift.inputs:
        row = (
            words.name(figures.input),
            f"{drift.psi[figures.input]:.3f}",
            _describe_change(figures.missing, "{:.1%}".format),
            _describe_change(figures.mean, words.rounded),
            _describe_change(figures.spread, words.rounded),
            f"{figures.new_or_out_of_range:,}",
        )
        table.append(row)
    note = f"From baseline to batch. The PSI of the scores is {drift.psi[SCORE]:.3f}; no alert rests on a PSI."
    return Section("Inputs", [note], table)


def _codes_section(drift: Drift) -> Section:
    table = [("Input", "Code", "Share of the rows")]
    for figures in drift.inputs:
        for code, shares in figures.special_codes.items():
            table.append((words.name(figures.input), code, _describe_change(shares, "{:.1%}".format)))
    return Section(
        "Special codes", ["From baseline to batch. No code counts toward a mean, a spread or a range."], table
    )


def _describe_change(pair: FigurePair | None, format_figure: Callable[[float], str]) -> str:
    """Return a pair of figures as in "28 to 43.75", or nothing if the input has no such figures."""
    if pair is None:
        return ""
    return " to ".join("none" if figure is None else format_figure(figure) for figure in pair)


def _trend_section(drift: Drift) -> Section:
    table = [("Period", "Rows", "PSI of the scores", "Alerts")]
    table += [
        (comment(point.period), f"{point.rows:,}", f"{point.psi:.3f}", str(point.alerts)) for point in drift.trend
    ]
    notes = []
    n_without_period = sum(alert.period is None for alert in drift.alerts)
    if n_without_period:
        notes.append(f"All periods together raise {words.count_of(n_without_period, 'alert')} that no single one does.")
    return Section("Trend", notes, table)

"""Totals by period from a file or a database, and the report on them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from datetime import date
from typing import Any

import numpy as np

from tree2code.backends.charts import Axis, Box, Chart, Series, lay_out_chart
from tree2code.backends.rendering import comment, render, summary
from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Model
from tree2code.ir.metadata import Baselines, Totals
from tree2code.ir.values import days_to_date
from tree2code.reports.monitoring.baselines import add_totals, count_totals
from tree2code.reports.monitoring.drift import Drift, counts_of, segments
from tree2code.tables import Batch, Source
from tree2code.tables.cells.date_notation import find_pattern, is_date, read_dates
from tree2code.tables.cells.text_column import TextColumn
from tree2code.wording import words
from tree2code.wording.section import Section

MOST_PERIODS = 4000
_MOST_DAYS_SHOWN = 45
_MOST_CHARTS = 12


def count_batches(model: Model, layout: Baselines, batches: Iterable[Batch], by: str | None) -> dict[str, Totals]:
    periods: defaultdict[str, Totals] = defaultdict(dict)
    for batch in batches:
        labels, period = np.array([""]), None
        if by and len(batch.encoded):
            cells = (cell[:10] if cell[4:5] == cell[7:8] == "-" else cell for cell in batch.carried[by])
            labels, period = np.unique(list(cells), return_inverse=True)
        if len(periods.keys() | set(labels.tolist())) > MOST_PERIODS:
            raise Tree2CodeError(f"{by!r} has over {MOST_PERIODS:,} values. Give --by a column of days or months.")
        for label, totals in zip(
            labels.tolist(), count_totals(model, layout, batch.encoded, batch.target, period), strict=True
        ):
            periods[label] = add_totals(periods[label], totals)
    return {label: totals for label, totals in periods.items() if totals}


def ordered_periods(periods: Mapping[str, Totals], by: str, source: Source | None) -> dict[str, Totals]:
    """Dates in any spelling become days, or months if there are many. Other labels are only sorted."""
    labels, given = {label: label for label in periods}, source.date_format if source else None
    texts = {label: 1 for label in periods if label}
    if texts and all(is_date(text, given) for text in texts):
        cells = TextColumn.from_texts(
            source.name if source else "The table", by, list(texts), np.arange(1, len(texts) + 1)
        )
        days: dict[str, date] = {
            t: days_to_date(d) for t, d in read_dates(cells, texts, find_pattern(cells, texts, given), "").items()
        }
        length = 7 if len(set(days.values())) > _MOST_DAYS_SHOWN else 10
        labels |= {text: day.isoformat()[:length] for text, day in days.items()}
    merged: defaultdict[str, Totals] = defaultdict(dict)
    for text, totals in periods.items():
        merged[labels[text] or "(blank)"] = add_totals(merged[labels[text] or "(blank)"], totals)
    return {label: merged[label] for label in sorted(merged, key=lambda label: (len(label) * label.isdecimal(), label))}


def sections(drift: Drift) -> Iterator[Section]:
    method = (
        f"{drift.rows:,} rows, {drift.tests:,} tests. An alert is a shift of over {drift.limit:.1f} standard errors."
    )
    rows = [
        ("ALERT", f"{a.strength:.1f}", (f"{comment(a.period)}: " if a.period else "") + a.message) for a in drift.alerts
    ]
    yield Section("Alerts", [method, *["No alerts."] * (not rows)], [("", "Size", "What moved"), *rows] if rows else [])

    def change(facts: Mapping[str, Any], key: str, form: Callable[[float], str] = words.rounded) -> str:
        return " to ".join("none" if each is None else form(each) for each in facts.get(key, ()))

    rows_by_input = [
        (
            words.name(str(f["input"])),
            f"{drift.psi[str(f['input'])]:.3f}",
            change(f, "missing", "{:.1%}".format),
            change(f, "mean"),
            change(f, "spread"),
            f"{f['new_or_out_of_range']:,}",
        )
        for f in drift.inputs
    ]
    note = f"From baseline to batch. The PSI of the scores is {drift.psi['(score)']:.3f}; no alert rests on a PSI."
    yield Section(
        "Inputs", [note], [("Input", "PSI", "Missing", "Mean", "Spread", "New or out of range"), *rows_by_input]
    )
    if drift.trend:
        table = [(comment(p["period"]), f"{p['rows']:,}", f"{p['psi']:.3f}", str(p["alerts"])) for p in drift.trend]
        notes = []
        if unplaced := sum(alert.period is None for alert in drift.alerts):
            notes.append(f"All periods together raise {words.count_of(unplaced, 'alert')} that no single one does.")
        yield Section("Trend", notes, [("Period", "Rows", "PSI of the scores", "Alerts"), *table])


def html_report(model: Model, drift: Drift, pictures: Sequence[Chart]) -> str:
    return render("reports/monitor.html.j2", summary=summary(model), sections=list(sections(drift)), charts=pictures)


def charts(model: Model, baselines: Baselines, whole: Totals, drift: Drift) -> Iterator[Chart]:
    def shares(name: str, cells: int) -> Floats:
        return np.array([counts_of(each, name, cells) / each["rows_0"] for each in (baselines.totals, whole)])

    kind, cells = segments(model, baselines)
    first = int(kind == "rule")
    x = Axis.of_labels("Rule" if first else "Score band", [f"{'R' * first}{at + 1}" for at in range(cells - first)])
    yield _bars("Traffic", "The share of rows.", x, shares(kind, cells)[:, first:])
    if counts_of(whole, "known", cells).any() and counts_of(baselines.outcomes, "known", cells).any():
        rates = (
            counts_of(t, "hits", cells) / counts_of(t, "known", cells).clip(1) for t in (baselines.outcomes, whole)
        )
        form = "{:.0%}" if model.classes else "{:.4g}"
        yield _bars("Outcomes", "Actual against expected.", x, np.array([*rates])[:, first:], form)
    if len(drift.trend) > 1:
        points = [(float(at), float(str(each["psi"]))) for at, each in enumerate(drift.trend)]
        alerted = [point for point, each in zip(points, drift.trend, strict=True) if each["alerts"]]
        x, y = (
            Axis.of_labels("Period", [str(p["period"])[-7:] for p in drift.trend]),
            Axis.around("PSI", [0, *(b for _, b in points)]),
        )
        yield lay_out_chart(
            "Trend",
            "The PSI of the scores.",
            x,
            y,
            [Series("PSI", points, "main"), Series("Alert", alerted, "mark", False)],
        )
    for watched in sorted(baselines.watched, key=lambda each: -drift.psi[model.features[each.input].name])[
        :_MOST_CHARTS
    ]:
        labels = [*(str(model.features[watched.input].categories[at]) for at in watched.categories), "rarer", "new"]
        if watched.edges:
            labels = ["below", *(words.value(model, watched.input, edge) for edge in watched.edges[1:]), "above"]
        x = Axis.of_labels("Up to" if watched.edges else "Category", [*labels, "missing"])
        both = shares(f"input{watched.input}", watched.cells)
        yield _bars(
            words.input_name(model, watched.input), "The share of rows. The last pair is missing values.", x, both
        )


def _bars(title: str, caption: str, x: Axis, both: Floats, form: str = "{:.0%}") -> Chart:
    old, new = both
    boxes = [
        Box(at + offset, min(0, height), 0.4, abs(height), fill)
        for offset, heights, fill in ((-0.4, old, "#a9b2bd"), (0.0, new, "#2a6ba6"))
        for at, height in enumerate(heights.tolist())
    ]
    legend = [Series("Baseline", [], "pale", False), Series("This batch", [], "main", False)]
    return lay_out_chart(title, caption, x, Axis.around("", [0, *old.tolist(), *new.tolist()], form), legend, boxes)

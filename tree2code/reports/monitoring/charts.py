"""The charts of the monitoring report. All but those of the trend set the baseline's bars beside the batch's."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from tree2code.backends.charts import Axis, Box, Chart, Series, lay_out_chart
from tree2code.ir import Floats, Model
from tree2code.ir.metadata import Baselines, Totals, WatchedInput
from tree2code.reports.monitoring.baselines import baselines_of
from tree2code.reports.monitoring.setting import Setting
from tree2code.reports.monitoring.totals import ROWS, Bins, code_bin_names, input_bins, segment_bins
from tree2code.wording import words

_MAX_INPUT_CHARTS = 12
_BAR_WIDTH = 0.4  # as a share of the distance between two labels
_BASELINE_FILL = "#a9b2bd"
_BATCH_FILL = "#2a6ba6"
_LONG_LABEL_LENGTH = len("2025-01-31")


def drift_charts(setting: Setting) -> list[Chart]:
    """Return the charts of the trend, of the rules or bands, and of the numeric inputs that have moved most."""
    model, drift, batch = setting.model, setting.drift, setting.totals
    baselines = baselines_of(model)
    charts = _trend_charts(setting) if len(setting.timeline) > 1 else []
    charts += _segment_charts(model, baselines, batch)
    numeric = [watched for watched in baselines.watched if watched.edges]
    by_psi = sorted(numeric, key=lambda watched: -drift.psi[model.features[watched.input].name])
    charts += [_input_chart(model, watched, baselines.totals, batch) for watched in by_psi[:_MAX_INPUT_CHARTS]]
    return charts


def _segment_charts(model: Model, baselines: Baselines, batch: Totals) -> list[Chart]:
    """Return a chart of each segment's share of the rows and, if both samples have outcomes, one of those."""
    segments = segment_bins(model, baselines)
    if model.is_single_tree:
        shown = slice(1, None)  # there is no rule 0
        axis = Axis.of_labels("Rule", [f"R{rule}" for rule in range(1, segments.size)])
    else:
        shown = slice(None)
        axis = Axis.of_labels("Score band", [str(band + 1) for band in range(segments.size)])

    before = _shares(segments, baselines.totals)[shown]
    after = _shares(segments, batch)[shown]
    segment = axis.title.lower()
    charts = [_bar_chart(f"Rows by {segment}", "The share of rows.", axis, before, after)]

    known = Bins("known", segments.size)
    if known.read(batch).any() and known.read(baselines.outcomes).any():
        expected = _mean_outcomes(baselines.outcomes, segments.size)[shown]
        actual = _mean_outcomes(batch, segments.size)[shown]
        caption = "The outcome's rate, or its mean. There is no bar where no outcome is known."
        charts.append(_bar_chart(f"Outcomes by {segment}", caption, axis, expected, actual, bool(model.classes)))
    return charts


def _shares(bins: Bins, totals: Totals) -> Floats:
    return bins.read(totals) / totals[ROWS]


def _mean_outcomes(totals: Totals, n_segments: int) -> Floats:
    """Return each segment's rate or mean of the outcome, which is 0 where none is known."""
    hits = Bins("hits", n_segments).read(totals)
    known = Bins("known", n_segments).read(totals)
    return np.asarray(hits / known.clip(min=1))


def _trend_charts(setting: Setting) -> list[Chart]:
    """Return a line through the periods for each figure that they have, beside the baseline's level."""
    model, performance = setting.model, setting.drift.performance
    labels = setting.timeline
    x_axis = Axis.of_labels("Period", _without_shared_words(labels))
    alerted = {point.period for point in setting.drift.trend if point.alerts}

    def line_chart(title: str, by_period: Mapping[str, float | None], level: float | None, as_percent: bool) -> Chart:
        points = [(position, value) for position, label in enumerate(labels) if (value := by_period[label]) is not None]
        marked = [(position, value) for position, value in points if labels[position] in alerted]
        series = [Series("These rows", points, "main"), Series("Has alerts", marked, "mark", joined=False)]
        if level is not None:
            series.insert(0, Series("Baseline", [(0, level), (len(labels) - 1, level)], "pale"))
        values = [value for line in series for _, value in line.points]
        return lay_out_chart(title, "", x_axis, _value_axis(values, as_percent), series)

    outcome = "Bad rate" if model.positive is not None else "Accuracy" if model.classes else "Mean outcome"
    charts = []
    for title, name in (("Approval rate", "approval_rate"), (outcome, "mean_outcome"), ("AUC", "auc")):
        by_period = {label: getattr(performance.periods[label], name) for label in labels}
        if any(value is not None for value in by_period.values()):
            as_percent = bool(model.classes) and name != "auc"
            charts.append(line_chart(title, by_period, getattr(performance.baseline, name), as_percent))
    psi = {point.period: point.psi for point in setting.drift.trend}
    return [*charts, line_chart("PSI of scores", psi, None, as_percent=False)]


def _value_axis(values: Sequence[float], as_percent: bool) -> Axis:
    """Return an axis from zero, so that a small move does not look like a large one."""
    axis = Axis.around("", [0, *values])
    if not as_percent:
        return axis
    return replace(axis, ticks=[(position, f"{words.rounded(100 * position)}%") for position, _ in axis.ticks])


def _without_shared_words(labels: Sequence[str]) -> Sequence[str]:
    """Return the labels with an ellipsis for the words that start them all, so that what differs is not cut off."""
    if max(map(len, labels)) <= _LONG_LABEL_LENGTH:
        return labels
    prefixes = [labels[0][: separator.end()] for separator in re.finditer("[ _]", labels[0])]
    for prefix in reversed(prefixes):
        if all(label.startswith(prefix) for label in labels):
            return ["\N{HORIZONTAL ELLIPSIS}" + label.removeprefix(prefix) for label in labels]
    return labels


def _input_chart(model: Model, watched: WatchedInput, baseline: Totals, batch: Totals) -> Chart:
    """Return a chart of the share of rows in each of a numeric input's bins."""
    upper_edges = [words.value(model, watched.input, edge) for edge in watched.edges[1:]]
    axis = Axis.of_labels("Up to", ["below", *upper_edges, "above", *code_bin_names(model, watched), "missing"])
    bins = input_bins(watched)
    title = words.input_name(model, watched.input)
    caption = "The share of rows. The last pair is missing values."
    return _bar_chart(title, caption, axis, _shares(bins, baseline), _shares(bins, batch))


def _bar_chart(
    title: str, caption: str, x_axis: Axis, baseline: Floats, batch: Floats, as_percent: bool = True
) -> Chart:
    """Return a chart with two bars at each label: the baseline's on the left, and the batch's on the right."""
    bars = [*_bars(baseline, -_BAR_WIDTH, _BASELINE_FILL), *_bars(batch, 0.0, _BATCH_FILL)]
    y_axis = _value_axis([*baseline.tolist(), *batch.tolist()], as_percent)
    legend = [Series("Baseline", [], "pale", joined=False), Series("These rows", [], "main", joined=False)]
    return lay_out_chart(title, caption, x_axis, y_axis, legend, bars)


def _bars(heights: Floats, offset: float, fill: str) -> list[Box]:
    return [
        Box(position + offset, min(0, height), _BAR_WIDTH, abs(height), fill)
        for position, height in enumerate(heights.tolist())
    ]

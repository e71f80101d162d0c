"""The charts of the monitoring report. All but the trend set the baseline's bars beside the batch's."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tree2code.backends.charts import Axis, Box, Chart, Series, lay_out_chart
from tree2code.ir import Floats, Model
from tree2code.ir.metadata import Baselines, Totals, WatchedInput
from tree2code.reports.monitoring.drift import Drift, PeriodDrift
from tree2code.reports.monitoring.totals import ROWS, Bins, code_bin_names, input_bins, segment_bins
from tree2code.wording import words

_MAX_INPUT_CHARTS = 12
_BAR_WIDTH = 0.4  # as a share of the distance between two labels
_BASELINE_FILL = "#a9b2bd"
_BATCH_FILL = "#2a6ba6"
_PERCENT = "{:.0%}"

# An axis has room for its usual number of labels if they are as short as a month, and for fewer as long as a day.
_SHORT_LABEL_LENGTH = len("2025-01")
_LONG_LABEL_LENGTH = len("2025-01-31")
_MAX_LONG_LABELS = 5


def drift_charts(model: Model, baselines: Baselines, batch: Totals, drift: Drift) -> list[Chart]:
    """Return the charts of the traffic, the outcomes, the trend, and the inputs with the highest PSI."""
    charts = _segment_charts(model, baselines, batch)
    if len(drift.trend) > 1:
        charts.append(_trend_chart(drift.trend))
    by_psi = sorted(baselines.watched, key=lambda watched: -drift.psi[model.features[watched.input].name])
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
    charts = [_bar_chart("Traffic", "The share of rows.", axis, before, after)]

    known = Bins("known", segments.size)
    if known.read(batch).any() and known.read(baselines.outcomes).any():
        expected = _mean_outcomes(baselines.outcomes, segments.size)[shown]
        actual = _mean_outcomes(batch, segments.size)[shown]
        label_format = _PERCENT if model.classes else "{:.4g}"
        charts.append(_bar_chart("Outcomes", "Actual against expected.", axis, expected, actual, label_format))
    return charts


def _shares(bins: Bins, totals: Totals) -> Floats:
    return bins.read(totals) / totals[ROWS]


def _mean_outcomes(totals: Totals, n_segments: int) -> Floats:
    """Return each segment's rate or mean of the outcome, which is 0 where none is known."""
    hits = Bins("hits", n_segments).read(totals)
    known = Bins("known", n_segments).read(totals)
    return np.asarray(hits / known.clip(min=1))


def _trend_chart(trend: Sequence[PeriodDrift]) -> Chart:
    """Return a line through each period's PSI, with a mark on the periods that have alerts."""
    points = [(float(position), period.psi) for position, period in enumerate(trend)]
    alerted = [point for point, period in zip(points, trend, strict=True) if period.alerts]
    x_axis = _period_axis([period.period for period in trend])
    y_axis = Axis.around("PSI", [0, *(period.psi for period in trend)])
    series = [Series("PSI", points, "main"), Series("Alert", alerted, "mark", joined=False)]
    return lay_out_chart("Trend", "The PSI of the scores.", x_axis, y_axis, series)


def _period_axis(labels: Sequence[str]) -> Axis:
    """Return an axis on which the labels of the periods neither overlap nor run off the chart."""
    if max(map(len, labels)) > _LONG_LABEL_LENGTH:
        labels = _without_shared_words(labels)
    axis = Axis.of_labels("Period", labels)
    if max(map(len, labels)) <= _SHORT_LABEL_LENGTH:
        return axis
    stride = math.ceil(len(labels) / _MAX_LONG_LABELS)
    margin = stride // 2  # a label is centred on its period, and needs room on both sides
    positions = range(margin, len(labels) - margin, stride)
    return replace(axis, ticks=[(position, labels[position]) for position in positions])


def _without_shared_words(labels: Sequence[str]) -> Sequence[str]:
    """Return the labels with an ellipsis for the words that start them all, so that what differs is not cut off."""
    prefixes = [labels[0][: separator.end()] for separator in re.finditer("[ _]", labels[0])]
    for prefix in reversed(prefixes):
        if all(label.startswith(prefix) for label in labels):
            return ["\N{HORIZONTAL ELLIPSIS}" + label.removeprefix(prefix) for label in labels]
    return labels


def _input_chart(model: Model, watched: WatchedInput, baseline: Totals, batch: Totals) -> Chart:
    """Return a chart of the share of rows in each of an input's bins."""
    if watched.edges:
        upper_edges = [words.value(model, watched.input, edge) for edge in watched.edges[1:]]
        axis = Axis.of_labels("Up to", ["below", *upper_edges, "above", *code_bin_names(model, watched), "missing"])
    else:
        categories = model.features[watched.input].categories
        common = [str(categories[code]) for code in watched.categories]
        axis = Axis.of_labels("Category", [*common, "rarer", "new", "missing"])
    bins = input_bins(watched)
    title = words.input_name(model, watched.input)
    caption = "The share of rows. The last pair is missing values."
    return _bar_chart(title, caption, axis, _shares(bins, baseline), _shares(bins, batch))


def _bar_chart(
    title: str, caption: str, x_axis: Axis, baseline: Floats, batch: Floats, label_format: str = _PERCENT
) -> Chart:
    """Return a chart with two bars at each label: the baseline's on the left, and the batch's on the right."""
    bars = [*_bars(baseline, -_BAR_WIDTH, _BASELINE_FILL), *_bars(batch, 0.0, _BATCH_FILL)]
    y_axis = Axis.around("", [0, *baseline.tolist(), *batch.tolist()], label_format)
    legend = [Series("Baseline", [], "pale", joined=False), Series("This batch", [], "main", joined=False)]
    return lay_out_chart(title, caption, x_axis, y_axis, legend, bars)


def _bars(heights: Floats, offset: float, fill: str) -> list[Box]:
    return [
        Box(position + offset, min(0, height), _BAR_WIDTH, abs(height), fill)
        for position, height in enumerate(heights.tolist())
    ]

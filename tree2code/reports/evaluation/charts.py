"""Draws each sample's gains, and what the model expected of it against what happened."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tree2code.backends.charts import Axis, Chart, Series, lay_out_chart
from tree2code.ir import Model
from tree2code.ir.validation import FEWEST_ROWS, SampleFigures, Validation
from tree2code.wording import words
from tree2code.wording.validation_cells import figure_names, figure_title, sample_name

_MAX_SAMPLES_DRAWN = 4  # more are compared in a chart for each main figure
_FIGURES_DRAWN = ("auc", "bad_rate", "approval_rate", "rmse", "mean_error", "accuracy")


def validation_charts(model: Model, validation: Validation) -> list[Chart]:
    """Return the pictures of the samples that have outcomes."""
    samples = [sample for sample in validation.samples if sample.outcomes]
    if len(samples) > _MAX_SAMPLES_DRAWN:
        return list(_trend_charts(model, samples))
    noun = "rule" if validation.band_edges is None else "band"
    charts = [chart for sample in samples for chart in (_gains_chart(sample), _fit_chart(model, sample, noun))]
    return [chart for chart in charts if chart]


def _gains_chart(sample: SampleFigures) -> Chart | None:
    if "ks" not in sample.measures:
        return None
    points = [(step.rows_so_far or 0.0, step.bads_so_far or 0.0) for step in sample.gains_progress]
    series = [Series("By chance", [(0, 0), (1, 1)], "pale"), Series("The model", [(0, 0), *points], "main")]
    x_axis = _axis("Share of the rows, from the riskiest down", [0, 1], is_share=True)
    y_axis = _axis("Share of the bad rows", [0, 1], is_share=True)
    caption = "The higher the curve, the sooner the model finds the bad rows."
    return lay_out_chart(f"Gains in {sample_name(sample)}", caption, x_axis, y_axis, series)


def _fit_chart(model: Model, sample: SampleFigures, noun: str) -> Chart | None:
    fits = [fit for fit in sample.fit if fit.rows >= FEWEST_ROWS]
    if not fits:
        return None
    values = [value for fit in fits for value in (fit.expected, fit.actual.value)]
    x_axis, y_axis = (_axis(title, values, is_share=bool(model.classes)) for title in ("Expected", "Actual"))
    series = [Series("As expected", [(x_axis.low, x_axis.low), (x_axis.high, x_axis.high)], "pale")]
    for name, style, is_marked in (("Within chance", "main", False), ("Outside the interval", "mark", True)):
        chosen = [fit for fit in fits if bool(fit.actual.side_of(fit.expected)) == is_marked]
        points = [(fit.expected, fit.actual.value) for fit in chosen]
        if points:
            series.append(Series(name, points, style, joined=False))
    caption = f"A point for each {noun} that has at least {FEWEST_ROWS} rows."
    return lay_out_chart(f"Expected against actual in {sample_name(sample)}", caption, x_axis, y_axis, series)


def _trend_charts(model: Model, samples: Sequence[SampleFigures]) -> Iterator[Chart]:
    x_axis = Axis.of_labels("Sample", [sample.name for sample in samples])
    for name in figure_names(model):
        estimates = {position: sample.estimate(name) for position, sample in enumerate(samples)}
        known = {position: estimate for position, estimate in estimates.items() if estimate}
        if name not in _FIGURES_DRAWN or not known:
            continue
        values = [(position, estimate.value) for position, estimate in known.items()]
        limits = [(at, end) for at, each in known.items() for end in (each.low, each.high) if end is not None]
        title = figure_title(model, name)
        y_axis = _axis(
            title, [value for _, value in values + limits], is_share=any(name in sample.rates for sample in samples)
        )
        series = [Series("95% interval", limits, "pale", joined=False), Series(title, values, "main", joined=False)]
        yield lay_out_chart(f"{title} by sample", "The samples are in the tables' order.", x_axis, y_axis, series)


def _axis(title: str, values: Sequence[float], is_share: bool) -> Axis:
    axis = Axis.around(title, values)
    if not is_share:
        return axis
    return replace(axis, ticks=[(position, words.rounded_percent(position)) for position, _ in axis.ticks])

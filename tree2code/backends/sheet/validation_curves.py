"""Charts what cross-validation measured at each depth, each amount of pruning and each budget of rules."""

import math
from collections.abc import Iterator, Sequence

from tree2code.backends.charts import Axis, Chart, Series, lay_out_chart
from tree2code.ir import Model
from tree2code.ir.metadata import Candidate, Selection, SizeCurve
from tree2code.wording.sizes import leading_figures

_MAX_TICKS = 9


def validation_curves(model: Model) -> Iterator[Chart]:
    """Yield a chart for each of budget, depth and pruning, where cross-validation compared several."""
    size_curve, settings = model.provenance.size_curve, model.provenance.settings
    if size_curve and settings and settings.max_leaf_nodes:
        yield _budget_curve(size_curve, settings.max_leaf_nodes)
    selection = model.provenance.selection
    if selection is None:
        return
    if len(selection.by_depth) > 1:
        yield _depth_curve(selection)
    if len(selection.by_alpha) > 1:
        yield _pruning_curve(selection)


def _budget_curve(curve: SizeCurve, budget: int) -> Chart:
    measure, *_ = leading_figures(curve.sizes[0].figures)
    points = [(x, leading_figures(size.figures)[measure]) for x, size in enumerate(curve.sizes)]
    budgets = [size.rules for size in curve.sizes]
    chosen = points[budgets.index(budget)]
    series = [Series("Cross-validation", points, "main"), Series("Chosen", [chosen], "mark", joined=False)]
    x_axis = Axis.of_labels("Rules", [f"{rules:,}" for rules in budgets])
    y_axis = Axis.around(measure, [value for _, value in points])
    caption = "Where the curve levels off, more rules add nothing."
    return lay_out_chart("Quality by number of rules", caption, x_axis, y_axis, series)


def _depth_curve(selection: Selection) -> Chart:
    depths = [candidate.max_depth for candidate in selection.by_depth]
    x_axis = Axis.of_labels("Greatest depth", [str(depth) if depth else "none" for depth in depths])
    chosen_x = depths.index(selection.chosen.max_depth)
    series = _loss_series(range(len(depths)), selection.by_depth, chosen_x)
    caption = "Before pruning. Where the curves part, a deeper tree is learning noise."
    return lay_out_chart("Validation curve over depth", caption, x_axis, _loss_axis(selection, series), series)


def _pruning_curve(selection: Selection) -> Chart:
    """Return the chart of loss against the number of rules, on a log scale."""
    candidates = selection.by_alpha[::-1]  # from the fewest rules to the most
    positions = [math.log2(candidate.leaves) for candidate in candidates]
    highest_power = max(1, math.ceil(positions[-1]))
    powers = range(0, highest_power + 1, 1 + highest_power // _MAX_TICKS)
    x_axis = Axis("Rules after pruning", 0, highest_power, [(power, f"{2**power:,}") for power in powers])
    series = _loss_series(positions, candidates, math.log2(selection.chosen.leaves))
    caption = "The smallest tree that is about as good as the best was chosen."
    return lay_out_chart("Validation curve over pruning", caption, x_axis, _loss_axis(selection, series), series)


def _loss_series(positions: Sequence[float], candidates: Sequence[Candidate], chosen_x: float) -> list[Series]:
    """Return the two curves, and a mark on the cross-validated one at the point nearest to the choice."""
    training = [(x, candidate.training_loss) for x, candidate in zip(positions, candidates, strict=True)]
    validation = [(x, candidate.loss) for x, candidate in zip(positions, candidates, strict=True)]
    chosen = min(validation, key=lambda point: abs(point[0] - chosen_x))
    return [
        Series("Training", training, "pale"),
        Series("Cross-validation", validation, "main"),
        Series("Chosen", [chosen], "mark", joined=False),
    ]


def _loss_axis(selection: Selection, series: list[Series]) -> Axis:
    losses = [loss for curve in series for _, loss in curve.points]
    return Axis.around(selection.measure.capitalize(), losses)

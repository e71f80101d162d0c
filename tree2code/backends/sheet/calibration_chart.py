"""Charts what each rule predicts against what its counted rows show."""

import numpy as np

from tree2code.backends.charts import Axis, Chart, Series, lay_out_chart
from tree2code.backends.sheet.node_outputs import shown_column, shown_outputs
from tree2code.backends.sheet.samples import evaluation_counts, evaluation_sample_name
from tree2code.ir import Model
from tree2code.wording import words

_MIN_ROWS_FOR_A_POINT = 10
_MAX_POINTS = 300


def calibration_chart(model: Model) -> Chart | None:
    """Return the chart for a single tree with two classes or a numeric target, or None if it has no counts."""
    counts = evaluation_counts(model)
    if len(model.classes) not in (0, 2) or counts is None or counts.totals is None:
        return None
    all_leaves = model.only_tree.leaves
    min_rows = int(min(_MIN_ROWS_FOR_A_POINT, counts.rows[all_leaves].max()))
    large_leaves = all_leaves[counts.rows[all_leaves] >= min_rows]
    leaves = large_leaves[:_MAX_POINTS]
    predicted = shown_outputs(model)[leaves].tolist()
    observed = (counts.totals[leaves, shown_column(model)] / np.maximum(counts.rows[leaves], 1)).tolist()

    label_format = "{:.0%}" if model.classes else None
    x_axis = Axis.around("Predicted", [*predicted, *observed], label_format)
    y_axis = Axis.around("Observed", [*predicted, *observed], label_format)
    series = [
        Series("Exact", [(x_axis.low, x_axis.low), (x_axis.high, x_axis.high)], "pale"),
        Series("A rule", list(zip(predicted, observed, strict=True)), "main", joined=False),
    ]
    rules = "Each rule" if len(leaves) == len(large_leaves) else f"{len(leaves)} of the {len(large_leaves):,} rules"
    rows = words.count_of(min_rows, f"{evaluation_sample_name(model)} row")
    caption = f"{rules} with at least {rows}. Every row counts once."
    return lay_out_chart("Calibration", caption, x_axis, y_axis, series)

"""Charts the decision regions: which rule applies over the two most important inputs, with the others held typical.

Each axis is divided into bands, one unit wide, inside which the tree treats all values alike. The first band is for
missing. The others are the categories, or the special codes and then the stretches between the tree's thresholds.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from tree2code.backends.charts import Axis, Box, Chart, lay_out_chart
from tree2code.backends.sheet.node_outputs import node_colours
from tree2code.ir import LEAF, Floats, Model
from tree2code.ir.policy import special_codes_of
from tree2code.wording import words

_MAX_CATEGORIES = 12
_MAX_BANDS = 14


class _Bands(NamedTuple):
    values: Floats  # an encoded value inside each band
    axis: Axis


def region_chart(model: Model) -> Chart | None:
    """Return the chart for a single tree.

    Return None if it tests fewer than two inputs, has too many thresholds on them, or records no typical row.
    """
    feature_indices = _features_by_importance(model)[:2]
    if len(feature_indices) < 2 or model.evaluation.typical is None:
        return None
    x_bands, y_bands = (_bands(model, feature_index) for feature_index in feature_indices)
    if max(len(x_bands.values), len(y_bands.values)) > _MAX_BANDS:
        return None

    cells = list(product(range(len(x_bands.values)), range(len(y_bands.values))))
    rows = np.tile(np.array(model.evaluation.typical, np.float64), (len(cells), 1))
    rows[:, feature_indices] = [(x_bands.values[x], y_bands.values[y]) for x, y in cells]
    colours = node_colours(model)
    boxes = [
        Box(x, y, 1, 1, colours[leaf], f"R{model.rule_numbers[leaf]}")
        for (x, y), leaf in zip(cells, model.walker.leaves(rows).tolist(), strict=True)
    ]
    caption = "The rules over two inputs, cut where the tree cuts them, not to scale. Others are at typical values."
    if any(len(model.features[feature_index].categories) > _MAX_CATEGORIES for feature_index in feature_indices):
        caption += f" Only the first {_MAX_CATEGORIES} categories are shown."
    for feature_index in feature_indices:  # an axis has no room for a code's meaning
        codes = special_codes_of(model.policy, model.features[feature_index])
        key = [f"{_code_label(code)} is {words.quoted(meaning)}" for code, meaning in codes.items() if meaning]
        if key:
            caption += f" For {words.input_name(model, feature_index)}, {words.listing(key, 'and')}."
    return lay_out_chart("Decision regions", caption, x_bands.axis, y_bands.axis, boxes=boxes)


def _features_by_importance(model: Model) -> list[int]:
    """Return the features that the tree tests, from the most important down."""
    importances = model.provenance.importances or {}
    tested = set(model.only_tree.feature.tolist()) - {LEAF}
    return sorted(tested, key=lambda index: (-importances.get(model.features[index].name, 0), index))


def _code_label(code: float) -> str:
    return f"code {words.number(code)}"


def _bands(model: Model, feature_index: int) -> _Bands:
    feature = model.features[feature_index]
    ticks: list[tuple[float, str]] = [(0.5, "missing")]
    if feature.is_categorical:
        values = feature.codes[:_MAX_CATEGORIES]
        # A category's label is at the middle of its band.
        ticks += [(band + 0.5, str(category)) for band, category in enumerate(feature.categories[: len(values)], 1)]
    else:
        tree = model.only_tree
        thresholds = np.unique(tree.threshold[(tree.feature == feature_index) & np.isfinite(tree.threshold)])
        codes = special_codes_of(model.policy, feature)
        ticks += [(band + 0.5, _code_label(code)) for band, code in enumerate(codes, 1)]
        # A threshold lies in the band below it, and its label is at that band's upper edge.
        above_all = thresholds[-1] + 1 + abs(thresholds[-1]) / 8 if len(thresholds) else 0
        amounts = np.append(thresholds, above_all)
        is_no_amount = np.isin(amounts, [*codes, *feature.missing_values])
        amounts = np.where(is_no_amount, np.nextafter(amounts, -np.inf), amounts)
        values = np.append(list(codes), amounts)
        for band, threshold in enumerate(thresholds.tolist(), 1 + len(codes)):
            label = f"{threshold:.5g}" if feature.kind == "number" else words.number_or_date(feature, threshold)
            ticks.append((band + 1, label))
    values = np.append(np.nan, values)
    return _Bands(values, Axis(words.input_name(model, feature_index), 0, len(values), ticks))

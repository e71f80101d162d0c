"""The one number that the sheet shows for each node of a single tree, and the colour that stands for it."""

import numpy as np

from tree2code.backends.charts import fill_colour
from tree2code.ir import Floats, Model

_GOLDEN_ANGLE = 137.5  # degrees: hues that are this far apart stay distinct for any number of classes


def shown_column(model: Model) -> int:
    """Return which output the sheet shows: the positive class's probability, or else the first output."""
    return 0 if model.positive is None else model.positive


def shown_outputs(model: Model) -> Floats:
    """Return each node's probability of the positive class, or in a regression its value."""
    return model.outputs(model.node_scores)[:, shown_column(model)]


def node_colours(model: Model) -> list[str]:
    """Return each node's colour. With more than two classes, each class has its own.

    Otherwise the colours run from the lowest leaf to the highest, and the middle colour is at the cut-off, or
    in a regression halfway.
    """
    if len(model.classes) > 2:
        class_indices = model.class_indices(model.node_scores).tolist()
        return [f"hsl({class_index * _GOLDEN_ANGLE % 360:.0f},60%,84%)" for class_index in class_indices]
    values = np.nan_to_num(shown_outputs(model))
    leaf_values = values[model.only_tree.leaves]
    low, high = leaf_values.min(), leaf_values.max()
    middle = np.clip(model.probability_cutoff, low, high) if model.classes else low / 2 + high / 2
    return [fill_colour(share) for share in np.interp(values, [low, middle, high], [0, 0.5, 1]).tolist()]

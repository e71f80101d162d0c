"""What a model's splits ask of each input. A reading need keep only the differences that some split can see."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from tree2code.ir import Feature, Floats, Model

_FLOAT32_ERROR = 1e-7  # how far from a round number a threshold that was a 32-bit float may lie


class InputUse(NamedTuple):
    """The tests on one input."""

    boundaries: Floats  # in order: the finite numbers that it is compared with
    named: frozenset[int]  # the positions of the categories that some split parts from unseen ones
    parts_missing_from_unseen: bool
    is_flag: bool  # a table may hold it as a Boolean
    n_splits: int = 0
    singled_out: frozenset[float] = frozenset()  # those boundaries that it is tested for being equal to


def input_uses(model: Model) -> dict[int, InputUse]:
    """Return the tests on each input in use, by its index."""
    named: defaultdict[int, set[int]] = defaultdict(set)
    exceptions: defaultdict[int, set[float]] = defaultdict(set)
    parts_missing = set()
    for tree in model.every_tree:
        for node, codes in tree.exceptions.items():
            exceptions[int(tree.feature[node])].update(codes)
        for node, left in tree.left_categories.items():
            index = int(tree.feature[node])
            everything = range(len(model.features[index].categories))
            named[index].update(set(everything) - left if tree.unseen_left[node] else left)
            if tree.missing_left[node] != tree.unseen_left[node]:
                parts_missing.add(index)

    tested = np.concatenate([tree.feature for tree in model.every_tree])
    thresholds = np.concatenate([tree.threshold for tree in model.every_tree])
    uses = {}
    for index in model.used_features:
        feature = model.features[index]
        own_thresholds = thresholds[tested == index]
        compared = feature.codes if feature.is_categorical else np.append(own_thresholds, list(exceptions[index]))
        boundaries = np.unique(np.concatenate([compared, feature.missing_between or (), feature.missing_values]))
        boundaries = boundaries[np.isfinite(boundaries)]
        is_flag = _is_flag(feature, compared[compared < math.inf])
        singled_out = frozenset([*exceptions[index], *feature.missing_values])
        uses[index] = InputUse(
            boundaries, frozenset(named[index]), index in parts_missing, is_flag, len(own_thresholds), singled_out
        )
    return uses


def every_use(feature: Feature, is_flag: bool = False) -> InputUse:
    """Return the use under which a reading keeps every category apart, as counting them needs."""
    return InputUse(np.empty(0), frozenset(range(len(feature.categories))), True, is_flag)


def _is_flag(feature: Feature, thresholds: Floats) -> bool:
    """Return whether a number was only ever 0 or 1, or is split only where the libraries part 0 from 1.

    They do that at 0, at 0.5, or just under 1.
    """
    if feature.whole and feature.seen_range == (0, 1):
        return True
    nearest_half = np.round(2 * thresholds.clip(0, 1)) / 2
    parts_zero_from_one = (np.abs(thresholds - nearest_half) < _FLOAT32_ERROR) & (thresholds < 1)
    return feature.kind == "number" and bool(parts_zero_from_one.all())

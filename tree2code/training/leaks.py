"""Columns that give the target away, and so were probably written down after the outcome was known."""

from dataclasses import replace

import numpy as np

from tree2code.analysis.repeats import repeat_groups
from tree2code.analysis.sampling import folds_of
from tree2code.ir import Bools, Floats, Ints
from tree2code.ir.values import category_text
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.cart.growing import grow
from tree2code.training.cart.ranking import Ranked
from tree2code.training.cart.settings import Growth
from tree2code.training.selection import node_figures

_FEWEST_ROWS = 40  # below this, any column can look perfect
_FEWEST_OF_A_CLASS = 20
_SAMPLE = 5_000
# Of the loss that one column alone removes, on rows that its tree has not seen. An honest measurement can
# explain much of an amount or a species. Of a two-class outcome, 0.8 is a copy with one label in 50 changed.
_LEAK_SHARE, _LEAK_SHARE_OF_TWO_CLASSES = 0.95, 0.8
_NEARLY_ALL, _FEW = 0.99, 0.2


def leaks(data: Dataset) -> dict[str, str]:
    """For each such column, what it does, in words that follow its name."""
    if len(data.target) < _FEWEST_ROWS:
        return {}
    rows = _sampled_rows(data)
    weights = None if data.weights is None else data.weights[rows]
    data = replace(data, encoded=data.encoded[rows], target=data.target[rows], weights=weights)
    tested = folds_of(data.target, 3, 0, repeat_groups(data.features, data.encoded, data.target)) == 0
    limit = _LEAK_SHARE_OF_TWO_CLASSES if len(data.classes) == 2 else _LEAK_SHARE
    found = {}
    for at, feature in enumerate(data.features):
        alone = replace(data, features=(feature,), encoded=data.encoded[:, at, None])
        if (share := _share_explained(alone, tested)) >= limit:
            found[feature.name] = f"alone explains {share:.0%} of the target"
        elif marked := _marks_a_class(alone):
            found[feature.name] = marked
    return found


def _sampled_rows(data: Dataset) -> Ints:
    """Some thousands of the rows, with all of any rare class."""
    kept = folds_of(data.target, max(1, len(data.target) // _SAMPLE), 0) == 0
    if data.classes:
        kept |= np.bincount(data.target)[data.target.astype(np.intp)] <= _SAMPLE // len(data.classes)
    return np.flatnonzero(kept)


def _share_explained(alone: Dataset, tested: Bools) -> float:
    """How much of the loss on the tested rows a small tree removes, which was grown on the others."""
    depth = max(5, len(alone.classes).bit_length() + 2)
    growth = Growth("entropy" if alone.classes else "squared_error", max_depth=depth, min_samples_leaf=3)
    grown = grow(alone, Ranked(alone), growth, np.flatnonzero(~tested))
    loss = node_figures(alone, grown, np.flatnonzero(tested))[:, 1]
    if loss[0] <= 1e-12 * abs(loss).max() or len(np.unique(alone.target[tested])) < 2:
        return 0.0
    return float(1 - loss[grown.tree.leaves].sum() / loss[0])


def _marks_a_class(alone: Dataset) -> str | None:
    """Says so if nearly all rows of a class share one value that few others have, as repaid loans recover nothing."""
    [feature] = alone.features
    column = feature.prepare(alone.encoded[:, 0])
    values, value_of_row = np.unique(column, return_inverse=True)
    weights: Floats = np.ones(len(column)) if alone.weights is None else alone.weights
    for index, label in enumerate(alone.classes):
        own = alone.target == index
        if min(own.sum(), (~own).sum()) < _FEWEST_OF_A_CLASS:
            continue
        commonest = np.bincount(value_of_row[own], weights[own]).argmax()
        is_blank = np.isnan(values[commonest])
        if len(alone.classes) > 2 and not (is_blank or (values[commonest] == 0 and not feature.is_categorical)):
            continue  # one species of several may well live on one island
        inside, outside = (np.average(value_of_row[rows] == commonest, weights=weights[rows]) for rows in (own, ~own))
        if inside >= _NEARLY_ALL and outside <= _FEW:
            state = "is blank" if is_blank else "has the same value"
            return (
                f"alone nearly gives the target away: it {state} in {inside:.1%} of the rows of class "
                f"{category_text(label)!r}, and in {outside:.1%} of the others"
            )
    return None

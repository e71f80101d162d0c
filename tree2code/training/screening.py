"""Columns that should not be learned from: identifiers, and those that give the target away."""

import re
from dataclasses import replace

import numpy as np

from tree2code.ir import Feature, Floats
from tree2code.tables.dataset import Dataset
from tree2code.training.growing import grow
from tree2code.training.ranking import Ranked
from tree2code.training.sampling import folds_of
from tree2code.training.selection import node_figures
from tree2code.training.settings import Growth

_FEWEST_ROWS = 20  # below this, any column can look unique or perfect
_NEARLY_UNIQUE = 0.95
_MOSTLY_UNIQUE_TEXT = 0.5
_LEAK_SAMPLE = 5_000
_LEAK_SHARE = 0.95  # of the loss that one column alone removes, on rows that its tree has not seen
_NAMED_AS_IDENTIFIER = re.compile(
    r"(^|[^a-z])(id|key|uuid|ref|reference|index|row|no|nr|num|number|timestamp|unnamed: \d+)$", re.IGNORECASE
)


def identifiers(data: Dataset) -> dict[str, str]:
    """Why each such column names rows rather than describes them."""
    found = {}
    for at, feature in enumerate(data.features):
        if feature.name in data.timestamps:
            found[feature.name] = "its timestamps are nearly unique"
        elif (feature.is_categorical or feature.whole) and (reason := _identifies(feature, data.encoded[:, at])):
            found[feature.name] = reason
    return found


def _identifies(feature: Feature, column: Floats) -> str | None:
    values = column[~np.isnan(column)]
    if len(values) < _FEWEST_ROWS // 2:
        return None
    distinct = np.unique(values)
    unique_share = len(distinct) / len(values)
    if feature.is_categorical:
        unique = unique_share > (_MOSTLY_UNIQUE_TEXT if len(values) >= 2 * _FEWEST_ROWS else _NEARLY_UNIQUE)
        return f"it has {len(distinct):,} different values in {len(values):,} rows" if unique else None
    if feature.kind == "date" or len(distinct) < _FEWEST_ROWS // 2:
        return None
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", feature.name)
    if unique_share > _MOSTLY_UNIQUE_TEXT and _NAMED_AS_IDENTIFIER.search(words):
        return "it is named like an identifier, and few of its values repeat"
    if unique_share < _NEARLY_UNIQUE or len(values) < _FEWEST_ROWS:
        return None
    # Measurements that are this dense collide; only numbers that were handed out do not.
    if len(distinct) > 0.3 * (distinct[-1] - distinct[0]):
        return "it numbers the rows"
    if distinct[0] >= 1e7 and len(str(int(distinct[0]))) == len(str(int(distinct[-1]))):
        evenly = np.abs(np.linspace(distinct[0], distinct[-1], len(distinct)) - distinct).max()
        if evenly < 2 * (distinct[-1] - distinct[0]) / np.sqrt(len(distinct)) or distinct[0] >= 1e9:
            return "it holds long numbers of one length that do not repeat"
    return None


def leaks(data: Dataset) -> dict[str, float]:
    """The columns that alone predict the target almost perfectly, with the share that each explains."""
    if len(data.target) < 2 * _FEWEST_ROWS:
        return {}
    sample = np.flatnonzero(folds_of(data.target, max(1, len(data.target) // _LEAK_SAMPLE), 0) == 0)
    if data.classes:  # a rare class must be in the sample
        rare = np.bincount(data.target)[data.target.astype(np.intp)] <= _LEAK_SAMPLE // len(data.classes)
        sample = np.union1d(sample, np.flatnonzero(rare))
    target = data.target[sample]
    tested = folds_of(target, 3, 0) == 0
    depth = max(5, len(data.classes).bit_length() + 2)
    growth = Growth("entropy" if data.classes else "squared_error", max_depth=depth, min_samples_leaf=3)
    found = {}
    for at, feature in enumerate(data.features):
        alone = replace(data, features=(feature,), encoded=data.encoded[sample, at, None], target=target, weights=None)
        grown = grow(alone, Ranked(alone), growth, np.flatnonzero(~tested))
        loss = node_figures(alone, grown, np.flatnonzero(tested))[:, 1]
        if loss[0] > 1e-12 * abs(loss).max() and (share := 1 - loss[grown.tree.leaves].sum() / loss[0]) >= _LEAK_SHARE:
            found[feature.name] = float(share)
    return found

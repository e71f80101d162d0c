"""Columns that name rows, and so should not be learned from."""

import re

import numpy as np

from tree2code.ir import Feature, Floats
from tree2code.tables.datasets.dataset import Dataset

_FEWEST_ROWS = 20  # below this, any column can look unique
_NEARLY_UNIQUE = 0.95
_MOSTLY_UNIQUE_TEXT = 0.5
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

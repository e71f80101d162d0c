"""Finds identifier columns, such as account numbers. They name rows, so a tree could only learn them by heart."""

import re

import numpy as np

from tree2code.ir import Feature, Floats
from tree2code.tables.datasets.dataset import Dataset

# In a short column anything can look unique, so each test needs some number of values.
_MIN_VALUES = 10
_MIN_VALUES_FOR_A_PATTERN = 20
_MIN_VALUES_FOR_MOSTLY_UNIQUE_TEXT = 40
# The share of a column's values that are distinct
_MOSTLY_UNIQUE = 0.5
_NEARLY_UNIQUE = 0.95
# Measurements that filled this share of the whole numbers in their range would repeat. Only serial numbers do not.
_SERIAL_DENSITY = 0.3
_LONG_NUMBER = 1e7
_VERY_LONG_NUMBER = 1e9

_STORED_INDEX = re.compile(r"__index_level_\d+__")  # as Arrow and Parquet name it
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z])(?=[A-Z])")
_IDENTIFIER_NAME = re.compile(
    r"(^|[^a-z])(id|key|uuid|ref|reference|index|row|no|nr|num|number|timestamp|unnamed: \d+)$", re.IGNORECASE
)


def find_identifiers(data: Dataset) -> dict[str, str]:
    """Return the name of each column that looks like an identifier, with the reason for thinking so."""
    reasons = {}
    for feature_index, feature in enumerate(data.features):
        if feature.name in data.timestamps:
            reasons[feature.name] = "its timestamps are nearly unique"
        elif _STORED_INDEX.fullmatch(feature.name):
            reasons[feature.name] = "it is the index of a pandas frame"
        elif reason := _identifier_reason(feature, data.encoded[:, feature_index]):
            reasons[feature.name] = reason
    return reasons


def _identifier_reason(feature: Feature, column: Floats) -> str | None:
    """Return why the column looks like an identifier, or None if it does not."""
    if feature.kind == "date" or not (feature.is_categorical or feature.whole):
        return None
    values = column[~np.isnan(column)]
    if len(values) < _MIN_VALUES:
        return None
    distinct = np.unique(values)
    if feature.is_categorical:
        return _categorical_reason(len(distinct), len(values))
    return _whole_number_reason(feature.name, distinct, len(values))


def _categorical_reason(n_distinct: int, n_values: int) -> str | None:
    limit = _MOSTLY_UNIQUE if n_values >= _MIN_VALUES_FOR_MOSTLY_UNIQUE_TEXT else _NEARLY_UNIQUE
    if n_distinct / n_values > limit:
        return f"it has {n_distinct:,} different values in {n_values:,} rows"
    return None


def _whole_number_reason(name: str, distinct: Floats, n_values: int) -> str | None:
    if len(distinct) < _MIN_VALUES:
        return None
    unique_share = len(distinct) / n_values
    if unique_share > _MOSTLY_UNIQUE and _IDENTIFIER_NAME.search(_CAMEL_CASE_BOUNDARY.sub(" ", name)):
        return "it is named like an identifier, and few of its values repeat"
    if unique_share < _NEARLY_UNIQUE or n_values < _MIN_VALUES_FOR_A_PATTERN:
        return None
    if len(distinct) > _SERIAL_DENSITY * (distinct[-1] - distinct[0]):
        return "it numbers the rows"
    if _look_like_account_numbers(distinct):
        return "it holds long numbers of one length that do not repeat"
    return None


def _look_like_account_numbers(distinct: Floats) -> bool:
    """Return whether ascending numbers are long, all of one length, and either spread evenly or very long."""
    lowest, highest = distinct[0], distinct[-1]
    if lowest < _LONG_NUMBER or len(str(int(lowest))) != len(str(int(highest))):
        return False
    # This is the Kolmogorov-Smirnov test for a uniform distribution. Amounts of money bunch up, and fail it.
    distance_from_even = np.abs(np.linspace(lowest, highest, len(distinct)) - distinct).max()
    is_even = distance_from_even < 2 * (highest - lowest) / np.sqrt(len(distinct))
    return bool(is_even or lowest >= _VERY_LONG_NUMBER)

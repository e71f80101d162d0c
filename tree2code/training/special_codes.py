"""Marks the special codes of a training table, such as -9 for "no record", so that none is split as an amount."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tree2code.analysis.special_codes import undeclared_codes_notices
from tree2code.ir.policy import Policy
from tree2code.tables.column_names import find_columns
from tree2code.tables.datasets.dataset import Dataset
from tree2code.tables.datasets.training_ranges import with_training_ranges


def with_special_codes(data: Dataset, codes: Sequence[float], policy: Policy | None = None) -> Dataset:
    """Return the table with special codes on its numeric inputs.

    An input gets all that the policy lists for it, and those of `codes` that it holds. A code that also counts as
    missing is left at that. The table gains a notice if numbers that look like codes are still taken for amounts.
    """
    listed = _codes_in_policy(data, policy) if policy else {}
    features = list(data.features)
    for index, feature in enumerate(features):
        if feature.kind == "number" and (codes or index in listed):
            held = np.intersect1d(codes, data.encoded[:, index])
            candidates = np.union1d(held, listed.get(index, []))
            is_present = ~np.isnan(feature.prepare(candidates))
            features[index] = replace(feature, special_codes=tuple(candidates[is_present].tolist()))

    marked = {code for feature in features for code in feature.special_codes}
    notices = [f"No numeric input holds the special code {code:g}." for code in codes if code not in marked]
    marked_features = with_training_ranges(features, data.encoded) if marked else data.features
    notices += undeclared_codes_notices(marked_features, data.encoded)
    return replace(data, features=marked_features, notices=(*data.notices, *notices))


def _codes_in_policy(data: Dataset, policy: Policy) -> dict[int, list[float]]:
    """Return the codes that the policy lists, by the position of their input."""
    columns = [column for column, input_policy in policy.inputs.items() if input_policy.special]
    names = [feature.name for feature in data.features]
    positions = find_columns(columns, names, "The policy does not fit: the model")
    return {position: list(policy.inputs[column].special) for position, column in zip(positions, columns, strict=True)}

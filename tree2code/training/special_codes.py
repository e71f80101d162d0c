"""Marks the special codes of a training table, such as -9 for "no record", so that none is split as an amount."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tree2code.ir.policy import Policy
from tree2code.tables.column_names import find_columns
from tree2code.tables.datasets.dataset import Dataset
from tree2code.tables.datasets.training_ranges import with_training_ranges


def with_special_codes(data: Dataset, codes: Sequence[float], policy: Policy | None = None) -> Dataset:
    """Return the table with special codes on its numeric inputs.

    An input gets all that the policy lists for it, and those of `codes` that it holds. A code that also counts as
    missing is left at that.
    """
    listed = _codes_in_policy(data, policy) if policy else {}
    if not codes and not listed:
        return data
    features = list(data.features)
    for index, feature in enumerate(features):
        if feature.kind == "number":
            held = np.intersect1d(codes, data.encoded[:, index])
            candidates = np.union1d(held, listed.get(index, []))
            is_present = ~np.isnan(feature.prepare(candidates))
            features[index] = replace(feature, special_codes=tuple(candidates[is_present].tolist()))

    marked = {code for feature in features for code in feature.special_codes}
    notices = [f"No numeric input holds the special code {code:g}." for code in codes if code not in marked]
    return replace(data, features=with_training_ranges(features, data.encoded), notices=(*data.notices, *notices))


def _codes_in_policy(data: Dataset, policy: Policy) -> dict[int, list[float]]:
    """Return the codes that the policy lists, by the position of their input."""
    columns = [column for column, input_policy in policy.inputs.items() if input_policy.special]
    names = [feature.name for feature in data.features]
    positions = find_columns(columns, names, "The policy does not fit: the model")
    return {position: list(policy.inputs[column].special) for position, column in zip(positions, columns, strict=True)}

"""Computes exact Shapley values of a tree's inputs, against a reference group of rows.

A row's Shapley values share out, among the inputs, the difference between its output and the reference group's mean.
Start from a reference row z, and change its inputs to those of the row x, one at a time. An input's value is the
change in the output at its turn, averaged over all orders and all reference rows. Several inputs can move together as
one *factor*.

For a tree, no orders need be tried, because each leaf can be taken alone. A mix of x and z reaches a leaf only if each
factor on its path is passed by x or by z. Say that a factors are passed only by x, and b only by z. Then the mix is in
the leaf when all of the a have been changed and none of the b. So, of the leaf's value,

    each of the a gains   1 / (a * C(a + b, a))
    each of the b loses   1 / (b * C(a + b, b))

If the leaf for `debt > 40 and arrears > 0` has the value 0.6, and x passes both tests and z neither, each gains 0.3.
Rows that pass and fail the same factors have the same *pattern*, and each pair of patterns is worked out once.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from math import comb

import numpy as np

from tree2code.analysis.sample import Sample
from tree2code.ir import LEAF, Bools, Floats, Ints, Model, Tree
from tree2code.ir.metadata import Factor
from tree2code.ir.regions import Region, meets, regions

_NEGLIGIBLE = 1e-9  # a smaller Shapley value is a rounding error
_DECIMALS = 12  # of a rule's mean values, so that rounding errors cannot break a tie


def shapley_values(
    model: Model,
    tree: Tree,
    node_values: Floats,
    rows: Floats,
    reference: Floats,
    factor_numbers: Sequence[int],
    reference_weights: Floats | None = None,
) -> Floats:
    """Return the Shapley values of encoded rows in one tree, with a column for each factor.

    A row's values sum to its leaf's entry in `node_values`, less the mean of that over the reference rows.
    """
    stacked = np.vstack([rows, reference])
    tested = np.unique(tree.feature[tree.splits]).tolist()
    prepared = {index: model.features[index].prepare(stacked[:, index]) for index in tested}
    shapley = np.zeros((len(rows), max(factor_numbers) + 1))
    for node, region in regions(model.features, tree):
        if tree.feature[node] != LEAF or not region or node_values[node] == 0:
            continue
        passes_by_factor = _passes_by_factor(model, region, prepared, factor_numbers)
        passes = np.column_stack(list(passes_by_factor.values()))
        shares = _shares_of_leaf(passes[: len(rows)], passes[len(rows) :], reference_weights)
        shapley[:, list(passes_by_factor)] += node_values[node] * shares
    return shapley


def _passes_by_factor(
    model: Model, region: Region, prepared: Mapping[int, Floats], factor_numbers: Sequence[int]
) -> dict[int, Bools]:
    """Return, for each factor that a region tests, which rows meet all its conditions on that factor's inputs."""
    passes: dict[int, Bools] = {}
    for feature_index, condition in region.items():
        factor = factor_numbers[feature_index]
        meets_condition = meets(condition, model.features[feature_index], prepared[feature_index])
        passes[factor] = passes.get(factor, np.True_) & meets_condition
    return passes


def _shares_of_leaf(row_passes: Bools, reference_passes: Bools, reference_weights: Floats | None) -> Floats:
    """Return the Shapley values that a leaf of value 1 gives to each row. Each array has a column for each factor."""
    x_passes, pattern_of_row = _distinct_patterns(row_passes)
    z_passes, pattern_of_reference = _distinct_patterns(reference_passes)
    x_fails = 1 - x_passes
    z_fails = 1 - z_passes

    # These have a row for each pattern of x, and a column for each pattern of z.
    only_x_passes = (x_passes @ z_fails.T).astype(np.intp)
    only_z_passes = (x_fails @ z_passes.T).astype(np.intp)
    can_reach_leaf = x_fails @ z_fails.T == 0
    total_weight = len(reference_passes) if reference_weights is None else reference_weights.sum()
    pair_weights = can_reach_leaf * np.bincount(pattern_of_reference, reference_weights) / total_weight

    coefficients = _coefficients(row_passes.shape[1])
    gains = x_passes * ((pair_weights * coefficients[only_x_passes, only_z_passes]) @ z_fails)
    losses = x_fails * ((pair_weights * coefficients[only_z_passes, only_x_passes]) @ z_passes)
    shares: Floats = (gains - losses)[pattern_of_row]
    return shares


def _distinct_patterns(passes: Bools) -> tuple[Floats, Ints]:
    """Return the distinct rows of a Boolean matrix as ones and zeros, and the position of each row among them."""
    packed = np.ascontiguousarray(np.packbits(passes, axis=1))
    n_bytes = packed.shape[1]
    key_type = f"u{n_bytes}" if n_bytes <= 2 else f"V{n_bytes}"  # integers sort quicker than raw bytes
    _, first_rows, pattern_of_row = np.unique(packed.view(key_type).ravel(), return_index=True, return_inverse=True)
    return passes[first_rows].astype(np.float64), pattern_of_row


@cache
def _coefficients(n_factors: int) -> Floats:
    """Return the table of 1 / (a * C(a + b, a)), indexed by a and b. It is 0 where a is 0."""
    coefficients = np.zeros((n_factors + 1, n_factors + 1))
    for a in range(1, n_factors + 1):
        for b in range(n_factors + 1):
            coefficients[a, b] = 1 / (a * comb(a + b, a))
    return coefficients


def rule_factors(
    model: Model, sample: Sample, reference: Sample, input_means: Mapping[int, Floats]
) -> dict[int, tuple[Factor, ...]]:
    """Return the factors that raise each rule above the reference, by leaf. A rule with no rows is left out.

    The largest comes first, and ties are in the order of the rule's tests. A factor that is a group lists those of its
    inputs that the rule tests and that raise it, in the same way. `input_means` is from `mean_values_by_leaf`.
    """
    names = [feature.name for feature in model.features]
    factor_numbers = factor_of_input(model)
    factor_means = input_means
    if factor_numbers != list(range(len(names))):
        factor_means = mean_values_by_leaf(model, sample, reference, factor_numbers)

    factors_by_leaf: dict[int, tuple[Factor, ...]] = {}
    for node, region in regions(model.features, model.only_tree):
        if node not in factor_means:
            continue
        tested_factors = list(dict.fromkeys(factor_numbers[feature_index] for feature_index in region))
        factors = []
        for factor in _rank_raising(tested_factors, factor_means[node]):
            members = [feature_index for feature_index in region if factor_numbers[feature_index] == factor]
            if raising_members := _rank_raising(members, input_means[node]):
                members = raising_members
            factors.append(Factor(tuple(names[member] for member in members), float(factor_means[node][factor])))
        factors_by_leaf[node] = tuple(factors)
    return factors_by_leaf


def factor_of_input(model: Model) -> list[int]:
    """Return the number of each input's factor: its own position, or that of the first input of its group."""
    first_of_group: dict[str, int] = {}
    factors = []
    for feature_index, feature in enumerate(model.features):
        group = model.policy.for_input(feature.name).group if model.policy else None
        factors.append(feature_index if group is None else first_of_group.setdefault(group, feature_index))
    return factors


def mean_values_by_leaf(
    model: Model, sample: Sample, reference: Sample, factor_numbers: Sequence[int]
) -> dict[int, Floats]:
    """Return each factor's mean Shapley value over the rows of each leaf that has any."""
    node_values = model.outputs(model.node_scores)[:, model.positive or 0]
    shapley = shapley_values(
        model, model.only_tree, node_values, sample.encoded, reference.encoded, factor_numbers, reference.weights
    )
    leaves = model.walker.leaves(sample.encoded)
    weights = sample.row_weights
    means = {}
    for leaf in np.unique(leaves).tolist():
        in_leaf = leaves == leaf
        means[leaf] = np.average(shapley[in_leaf], axis=0, weights=weights[in_leaf]).round(_DECIMALS)
    return means


def _rank_raising(positions: Sequence[int], means: Floats) -> list[int]:
    """Return those of the positions whose mean is positive, largest first."""
    raising = [position for position in positions if means[position] > _NEGLIGIBLE]
    return sorted(raising, key=lambda position: -means[position])

"""Exact Shapley values of a tree's inputs, against a reference group of rows."""

from collections.abc import Sequence
from functools import cache
from math import comb

import numpy as np

from tree2code.analysis.sample import Sample
from tree2code.ir import LEAF, Bools, Floats, Ints, Model, Tree
from tree2code.ir.metadata import Factor
from tree2code.ir.regions import meets, regions

_NEGLIGIBLE = 1e-9


def shapley_values(
    model: Model,
    tree: Tree,
    values: Floats,
    rows: Floats,
    reference: Floats,
    factor_of: Sequence[int],
    reference_weights: Floats | None = None,
) -> Floats:
    """(rows, factors). They sum to a row's leaf value less the reference's mean.

    A row x and a reference row z reach a leaf together if each of its factors is met by one of
    them. If a factors need x and b need z, each of the a gains value / (a * C(a + b, a)), and each
    of the b loses value / (b * C(a + b, b)). Rows that pass and fail alike are taken once.
    """
    both = np.vstack([rows, reference])
    total = len(reference) if reference_weights is None else reference_weights.sum()
    prepared = {at: model.features[at].prepare(both[:, at]) for at in np.unique(tree.feature[tree.splits]).tolist()}
    shares = np.zeros((len(rows), max(factor_of) + 1))
    for node, region in regions(model.features, tree):
        if tree.feature[node] != LEAF or not region or not values[node]:
            continue
        passes: dict[int, Bools] = {}
        for at, condition in region.items():
            passes[factor_of[at]] = passes.get(factor_of[at], np.True_) & meets(
                condition, model.features[at], prepared[at]
            )
        passed = np.column_stack(list(passes.values()))
        (x, of_row), (z, of_reference) = _patterns(passed[: len(rows)]), _patterns(passed[len(rows) :])
        only_x, only_z = (x @ (1 - z).T).astype(np.intp), ((1 - x) @ z.T).astype(np.intp)
        chance = ((1 - x) @ (1 - z).T == 0) * np.bincount(of_reference, reference_weights) / total
        weights = _weights(len(passes))
        gained = x * ((chance * weights[only_x, only_z]) @ (1 - z))
        lost = (1 - x) * ((chance * weights[only_z, only_x]) @ z)
        shares[:, list(passes)] += values[node] * (gained - lost)[of_row]
    return shares


def _patterns(passed: Bools) -> tuple[Floats, Ints]:
    packed = np.packbits(passed, axis=1)
    keys = np.ascontiguousarray(packed).view(f"V{packed.shape[1]}" if packed.shape[1] > 2 else f"u{packed.shape[1]}")
    _, firsts, pattern = np.unique(keys.ravel(), return_index=True, return_inverse=True)
    return passed[firsts].astype(np.float64), pattern


@cache
def _weights(factors: int) -> Floats:
    sizes = range(factors + 1)
    return np.array([[1 / (a * comb(a + b, a)) if a else 0.0 for b in sizes] for a in sizes])


def rule_factors(model: Model, rows: Sample, reference: Sample) -> dict[int, tuple[Factor, ...]]:
    """By leaf: the factors of its rule that raise it above the reference, largest first, ties in path order.

    A factor lists the inputs of its group that the rule tests and that raise it, likewise in order.
    """
    tree, names = model.only_tree, [feature.name for feature in model.features]
    groups = [(model.policy and model.policy.of(name).group) or at for at, name in enumerate(names)]
    factor_of, alone = [groups.index(group) for group in groups], list(range(len(names)))
    by_factor = _rule_means(model, rows, reference, factor_of)
    by_input = by_factor if factor_of == alone else _rule_means(model, rows, reference, alone)
    found: dict[int, tuple[Factor, ...]] = {}
    for node, region in regions(model.features, tree):
        if node not in by_factor:
            continue
        factors = []
        for factor in _raising(list(dict.fromkeys(factor_of[at] for at in region)), by_factor[node]):
            tested = [at for at in region if factor_of[at] == factor]
            members = _raising(tested, by_input[node]) or tested
            factors.append(Factor(tuple(names[at] for at in members), float(by_factor[node][factor])))
        found[node] = tuple(factors)
    return found


def _rule_means(model: Model, rows: Sample, reference: Sample, factor_of: Sequence[int]) -> dict[int, Floats]:
    """For each leaf that has rows, the mean Shapley value of each factor."""
    values = model.outputs(model.node_scores)[:, model.positive or 0]
    shares = shapley_values(
        model, model.only_tree, values, rows.encoded, reference.encoded, factor_of, reference.weights
    )
    leaves, weights = model.walker.leaves(rows.encoded), rows.row_weights
    return {
        leaf: np.average(shares[leaves == leaf], axis=0, weights=weights[leaves == leaf]).round(12)
        for leaf in np.unique(leaves).tolist()
    }


def _raising(positions: Sequence[int], means: Floats) -> list[int]:
    return sorted((at for at in positions if means[at] > _NEGLIGIBLE), key=lambda at: -means[at])

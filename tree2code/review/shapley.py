"""Exact Shapley values of a tree's inputs, against a reference group of rows."""

from collections.abc import Sequence
from functools import cache
from math import comb

import numpy as np

from tree2code.ir import LEAF, Bools, Floats, Ints, Model, Tree
from tree2code.ir.regions import meets, regions


def shapley_values(
    model: Model, tree: Tree, values: Floats, rows: Floats, reference: Floats, factor_of: Sequence[int]
) -> Floats:
    """(rows, factors). They sum to a row's leaf value less the reference's mean.

    A row x and a reference row z reach a leaf together if each of its factors is met by one of
    them. If a factors need x and b need z, each of the a gains value / (a * C(a + b, a)), and each
    of the b loses value / (b * C(a + b, b)). Rows that pass and fail alike are taken once.
    """
    both = np.vstack([rows, reference])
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
        chance = ((1 - x) @ (1 - z).T == 0) * np.bincount(of_reference) / len(reference)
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


def rule_factors(model: Model, rows: Floats, reference: Floats) -> dict[str, list[tuple[list[str], float]]]:
    """By leaf: the factors of its rule that raise it above the reference, largest first, ties in path order."""
    tree, names = model.only_tree, [feature.name for feature in model.features]
    groups = [(model.policy and model.policy.of(name).group) or at for at, name in enumerate(names)]
    factor_of = [groups.index(group) for group in groups]
    values = model.outputs(model.node_scores)[:, model.positive or 0]
    shares, leaves = (
        shapley_values(model, tree, values, rows, reference, factor_of),
        model.walker.leaves(rows),
    )
    found = {}
    for node, region in regions(model.features, tree):
        if tree.feature[node] == LEAF and (own := leaves == node).any():
            mean = shares[own].mean(axis=0).round(12)
            kept = [factor for factor in dict.fromkeys(factor_of[at] for at in region) if mean[factor] > 1e-9]
            found[str(node)] = [
                (
                    [name for name, its in zip(names, factor_of, strict=True) if its == factor],
                    float(mean[factor]),
                )
                for factor in sorted(kept, key=lambda factor: -mean[factor])
            ]
    return found

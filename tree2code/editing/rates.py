"""Counts the rates at a tree's nodes, and blends the rate of a thin rule with its old one.

Here a node's *rates* are the weighted share of each class among its rows or, in a regression, their weighted mean.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tree2code.analysis.counting import uncalibrated_probabilities
from tree2code.editing.table import CountedTable
from tree2code.ir import Bools, Floats, Ints, Model, Tree
from tree2code.ir.walker import Walker
from tree2code.tables import Dataset
from tree2code.training.cart.settings import GrownTree
from tree2code.training.pruning import importances
from tree2code.training.regrowing import growth_settings_of

_ROUNDING_ERROR = 1e-9  # relative; two ways of summing the same rows differ by less


class NodeRates(NamedTuple):
    """What a table's rows show at each node of a tree."""

    rates: Floats  # a column for each class, or one of means; 0 where there are no rows
    weight: Floats
    rows: Ints  # those that have a weight


def count_rates(tree: Tree, data: Dataset) -> NodeRates:
    """Return the rates of the table's rows at each node."""
    leaves = Walker(data.features, [tree]).leaves(data.encoded)
    weights = data.row_weights()

    def sum_by_node(amounts: Floats) -> Floats:
        return tree.sum_below(np.bincount(leaves, amounts, len(tree)).astype(np.float64))

    weight = sum_by_node(weights)
    totals = np.column_stack([sum_by_node(weights * column) for column in data.outcome_columns().T])
    rates = totals / np.where(weight > 0, weight, 1)[:, None]
    return NodeRates(rates, weight, sum_by_node(np.sign(weights)).astype(np.int64))


def old_values(model: Model, table: CountedTable) -> Floats:
    """Return the model's outputs at each node, as they were before any curve that will be fitted again."""
    uncalibrated = uncalibrated_probabilities(model) if table.curve else None
    if uncalibrated is None:
        return model.outputs(model.node_scores)
    columns = [1 - uncalibrated, uncalibrated] if model.positive == 1 else [uncalibrated, 1 - uncalibrated]
    return np.column_stack(columns)


def blend(rates: Floats, rows: Ints, old: Floats, min_rows: int) -> Floats:
    """Return the rates, with the rows that each lacks of `min_rows` counted at its old value.

    So 3 good rows under an old rate of 20% give 18% at a `min_rows` of 30, and 30 good rows give 0%.
    """
    credibility = np.minimum(rows / min_rows, 1.0)[:, None]
    return np.asarray(credibility * rates + (1 - credibility) * old)


def differs(values: Floats, others: Floats) -> Bools:
    """Return, for each node, whether its values differ from the others by more than rounding."""
    scale = max(np.abs(values).max(), np.abs(others).max())
    return np.asarray((np.abs(values - others) > _ROUNDING_ERROR * scale).any(axis=1))


def importances_of(model: Model, data: Dataset, counted: NodeRates) -> dict[str, float]:
    """Return each input's share of the impurity that the model's tree removes from the rows that were counted."""
    grown = GrownTree(model.only_tree, _impurities(model, data, counted.rates), counted.weight)
    shares = importances(grown, len(model.features)).tolist()
    return {feature.name: share for feature, share in zip(model.features, shares, strict=True) if share}


def _impurities(model: Model, data: Dataset, rates: Floats) -> Floats:
    criterion = growth_settings_of(model).criterion
    if criterion == "gini":
        return np.asarray(1 - (rates**2).sum(axis=1))
    if criterion == "entropy":
        return np.asarray(-(rates * np.log2(np.where(rates > 0, rates, 1))).sum(axis=1))
    overall_mean = rates[0, 0]  # squares are taken from here, to keep their precision
    mean_squares = count_rates(model.only_tree, replace(data, target=(data.target - overall_mean) ** 2)).rates
    return np.asarray(mean_squares - (rates - overall_mean) ** 2)[:, 0]

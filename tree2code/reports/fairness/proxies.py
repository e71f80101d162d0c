"""Measures how well one input, alone, tells a group from the benchmark: whether it is a proxy for the group.

The input's values are put in cells: a cell for each category, band of amounts and special code, and one for missing
values. A row's score is the group's share of its cell, so a link need not be monotone to be seen. The measure is the
AUC of that score: the chance that a row of the group outscores a row of the benchmark.

Scoring the very rows that gave the shares would flatter an input with many cells. An identifier would get an AUC of 1.
So each pair of rows is scored by the shares without those two, which is leave-pair-out cross-validation. It needs no
random folds, and it follows from the totals of each cell.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tree2code.analysis.metrics import area_under_curve
from tree2code.ir import Floats, Ints, Model
from tree2code.ir.policy import special_codes_of

_FEWEST_BANDS, _MOST_BANDS = 5, 20
_ROWS_PER_BAND = 100
_SCORE_DECIMALS = 12  # so that shares which are equal tie, however they were summed


class CellTotals(NamedTuple):
    """One group's rows in each cell of an input."""

    weight: Floats
    one_row: Floats  # the weight of one of them, drawn by weight. It is 1 without weights


def input_cells(model: Model, feature_index: int, encoded: Floats, weights: Floats) -> Ints:
    """Return the cell of each row's value of one input."""
    feature = model.features[feature_index]
    values = feature.prepare(encoded[:, feature_index])
    is_missing = np.isnan(values)
    distinct, which = np.unique(values[~is_missing], return_inverse=True)
    cell_of_value = np.arange(len(distinct))
    n_bands = int(np.clip(len(values) // _ROWS_PER_BAND, _FEWEST_BANDS, _MOST_BANDS))
    is_amount = ~np.isin(distinct, list(special_codes_of(model.policy, feature)))
    if not feature.is_categorical and is_amount.sum() > n_bands:
        value_weights = np.bincount(which, weights[~is_missing])[is_amount]
        middles = (value_weights.cumsum() - value_weights / 2) / value_weights.sum()
        cell_of_value[is_amount] = (middles * n_bands).astype(np.intp).clip(max=n_bands - 1)
        cell_of_value[~is_amount] = n_bands + np.arange(np.count_nonzero(~is_amount))
    cells = np.zeros(len(values), np.intp)  # the first is for missing values
    cells[~is_missing] = cell_of_value[which] + 1
    return cells


def proxy_aucs(cells: Ints, weights: Floats, groups: Sequence[Ints], benchmark: Ints) -> list[float]:
    """Return how well the cells tell each group from the benchmark. Groups are given as the positions of their rows."""
    n_cells = int(cells.max()) + 1
    of_benchmark = _cell_totals(cells[benchmark], weights[benchmark], n_cells)
    return [_leave_pair_out_auc(_cell_totals(cells[rows], weights[rows], n_cells), of_benchmark) for rows in groups]


def _cell_totals(cells: Ints, weights: Floats, n_cells: int) -> CellTotals:
    scaled = weights / weights.mean()  # so that a group's total is its number of rows, whatever the weights' unit
    totals = np.bincount(cells, scaled, n_cells).astype(np.float64)
    squares = np.bincount(cells, scaled**2, n_cells)
    return CellTotals(totals, np.divide(squares, totals, out=np.zeros(n_cells), where=totals > 0))


def _leave_pair_out_auc(group: CellTotals, benchmark: CellTotals) -> float:
    """Return the AUC. Cross-validation can put a useless input under 0.5, which is reported as 0.5."""
    overall_share = group.weight.sum() / (group.weight.sum() + benchmark.weight.sum())

    def share(in_group: Floats, in_benchmark: Floats) -> Floats:
        # Each cell gets one more row, of the overall mix, so that an emptied cell says nothing.
        shares: Floats = (in_group + overall_share) / (in_group + in_benchmark + 1)
        return shares.round(_SCORE_DECIMALS)

    group_scores = share(group.weight - group.one_row, benchmark.weight)
    benchmark_scores = share(group.weight, benchmark.weight - benchmark.one_row)
    auc = area_under_curve(
        np.concatenate([group_scores, benchmark_scores]),
        np.repeat([True, False], len(group_scores)),
        np.concatenate([group.weight, benchmark.weight]),
    )
    # A pair within one cell was counted as wrong, since its group's row has the lower score. With both out, they tie.
    same_cell = (group.weight / group.weight.sum()) @ (benchmark.weight / benchmark.weight.sum())
    return float(np.clip(auc + same_cell / 2, 0.5, 1.0))

"""Chooses the thresholds that the guided search may use on each numeric input.

They are round numbers near the input's quantiles, such as 44 and not 43.6817. Finer ones would only fit noise, unless
the outcome really jumps at some exact value. CART finds such *cliffs*, and they are added.
"""

from collections import defaultdict

import numpy as np

from tree2code.analysis.special_codes import amounts_in
from tree2code.analysis.thresholds import short_thresholds
from tree2code.ir import Floats, Tree
from tree2code.ir.regions import anything, meets
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.guided.goals import outcomes_by_output

_N_BINS = 64
# Rounding a cliff must add this many times a row's usual squared error, which chance seldom does.
_CLIFF_ERRORS = 10


def choose_edges(data: Dataset, cart: Tree) -> dict[int, Floats]:
    """Return the ascending thresholds of each number and date, by its position. `cart` is a CART tree of the table."""
    edges = {
        index: _round_edges(amounts_in(feature, data.encoded[:, index]))
        for index, feature in enumerate(data.features)
        if not feature.is_categorical
    }
    for index, cliffs in _find_cliffs(data, cart, edges).items():
        edges[index] = np.union1d(edges[index], cliffs)
    return edges


def _round_edges(amounts: Floats) -> Floats:
    """Return short thresholds that divide the amounts into bins. A common value, such as 0, gets a bin of its own."""
    amounts = amounts[~np.isnan(amounts)]
    values, counts = np.unique(amounts, return_counts=True)
    if len(values) <= _N_BINS:
        return short_thresholds(values[:-1], values[1:])

    even_shares = (np.arange(_N_BINS + 1) + 0.5) / (_N_BINS + 1)
    shares = (even_shares + np.sin(even_shares * np.pi / 2) ** 2) / 2  # closer together in the tails, where risk is
    quantiles = values[np.unique(counts.cumsum().searchsorted(shares * len(amounts)))]
    is_common = counts >= 2 * len(amounts) / _N_BINS
    beside_common = is_common[:-1] | is_common[1:]
    edges = np.union1d(
        _roundest_between(quantiles[np.isfinite(quantiles)]),
        short_thresholds(values[:-1][beside_common], values[1:][beside_common]),
    )
    _, first_in_gap = np.unique(values.searchsorted(edges, "right"), return_index=True)
    return edges[first_in_gap]


def _roundest_between(points: Floats) -> Floats:
    """Return a round number between each two neighbouring points."""
    low, high = points[:-1], points[1:]
    # A short threshold stays in the middle half of its gap, so the gap is made twice as wide.
    margin = high / 2 - low / 2
    with np.errstate(over="ignore"):
        return short_thresholds(low - margin, high + margin)


def _find_cliffs(data: Dataset, tree: Tree, edges: dict[int, Floats]) -> dict[int, list[float]]:
    """Return those of CART's thresholds that fit their node's rows far better than either round edge beside them."""
    outcomes = outcomes_by_output(data)
    rows_of_node = {0: np.arange(len(data.target))}
    cliffs = defaultdict(list)
    for node in tree.splits.tolist():
        index, threshold = int(tree.feature[node]), float(tree.threshold[node])
        left, right = int(tree.left[node]), int(tree.right[node])
        feature = data.features[index]
        rows = rows_of_node.pop(node)
        left_side, _ = anything(feature).split(tree, node)
        goes_left = meets(left_side, feature, feature.prepare(data.encoded[rows, index]))
        rows_of_node[left], rows_of_node[right] = rows[goes_left], rows[~goes_left]
        if feature.is_categorical or np.isinf(threshold) or threshold in edges[index]:
            continue

        side_means = tree.value[[left, right], -len(outcomes) :, None]
        errors = ((outcomes[:, rows] - side_means) ** 2).sum(axis=1)  # of each row, on the left and on the right
        if data.weights is not None:
            errors *= data.weights[rows]
        usual_error = np.where(goes_left, *errors).mean()
        amounts = amounts_in(feature, data.encoded[rows, index])
        if _cost_of_rounding(threshold, edges[index], amounts, errors[1] - errors[0]) > _CLIFF_ERRORS * usual_error:
            cliffs[index].append(threshold)
    return cliffs


def _cost_of_rounding(threshold: float, edges: Floats, amounts: Floats, cost_of_going_right: Floats) -> float:
    """Return the error that is added by moving a threshold to the better of the two edges beside it."""
    below = edges[edges < threshold].max(initial=-np.inf)
    above = edges[edges > threshold].min(initial=np.inf)
    cost_of_lowering = cost_of_going_right[(below < amounts) & (amounts <= threshold)].sum()
    cost_of_raising = -cost_of_going_right[(threshold < amounts) & (amounts <= above)].sum()
    return float(min(cost_of_lowering, cost_of_raising))

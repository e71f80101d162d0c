"""Which way an input should move the output, and two rows that show it moving the other way."""

from collections.abc import Sequence

import numpy as np

from tree2code.analysis.probes import Prober
from tree2code.ir import LEAF, Bools, Feature, Floats, Ints, Model
from tree2code.ir.regions import Interval, intersection, regions

_BANDS = 5
_CLEAR_CORRELATION = 0.08
ELDERLY = 62  # Regulation B: from this age on, age may not count against an applicant


def apparent_directions(
    features: Sequence[Feature], encoded: Floats, risk: Floats | Ints | Bools, weights: Floats | None = None
) -> dict[int, int]:
    """1 or -1 for the numbers along which the target clearly and steadily rises or falls."""
    found, weights = {}, np.ones(len(encoded)) if weights is None else weights
    for at, feature in enumerate(features):
        present = ~np.isnan(column := feature.prepare(encoded[:, at])) & (weights > 0)
        if feature.kind != "number" or present.sum() < 100:
            continue
        if direction := _direction(column[present], risk[present].astype(np.float64), weights[present]):
            found[at] = direction
    return found


def _direction(x: Floats, y: Floats, weights: Floats) -> int:
    band = np.searchsorted(np.unique(np.quantile(x, np.arange(1, _BANDS) / _BANDS, method="lower")), x)
    if not band.any() or y.min() == y.max():
        return 0
    covariance = np.cov(band, y, aweights=weights, bias=True)
    correlation = covariance[0, 1] / np.sqrt(covariance[0, 0] * covariance[1, 1])
    totals = np.bincount(band, weights)
    sizes = totals**2 / np.bincount(band, weights**2)  # effective numbers of rows
    steps = np.diff(np.bincount(band, weights * y) / totals) * np.sign(correlation)
    noise = 2 * np.sqrt(covariance[1, 1] * (1 / sizes[1:] + 1 / sizes[:-1]))
    is_clear = abs(correlation) > max(_CLEAR_CORRELATION, 3 / sizes.sum() ** 0.5)
    return int(np.sign(correlation)) if is_clear and (steps > -noise).all() else 0


def worst_reversal(model: Model, at: int, direction: int, beyond: float = -np.inf) -> Floats | None:
    """Two rows that differ only in the input, the second being higher and above `beyond`.

    Between them the output moves against the direction, by as much as it does anywhere. None if it never does.
    """
    tree, prober = model.only_tree, Prober(model)
    values = direction * model.outputs(model.node_scores)[:, model.positive or 0]
    worst, pair = 0.0, None
    for low, region in regions(model.features, tree):
        own = region.get(at)
        if tree.feature[low] != LEAF or not isinstance(own, Interval) or own.at_most == np.inf:
            continue
        higher = {**region, at: Interval(max(own.at_most, beyond), missing=False)}
        for high, shared in regions(model.features, tree, within=higher):
            if tree.feature[high] == LEAF and values[low] - values[high] > worst:
                second = prober.row_inside(shared)
                first = prober.row_inside(intersection({at: own}, {at: Interval(missing=False)}))
                if first and second:
                    worst, pair = values[low] - values[high], np.array([second, second])
                    pair[0, at] = first[at]
    return pair if pair is None else _plausible(model, at, pair, beyond)


def _plausible(model: Model, varied: int, pair: Floats, beyond: float) -> Floats:
    """The rows with typical or round values, wherever that keeps both in their rules."""
    leaves = model.walker.leaves(pair)
    typical = np.array(model.evaluation.typical or [None] * len(model.features), np.float64)
    for at in model.used_features:
        for rows in ([0], [1]) if at == varied else ([0, 1],):
            value = np.clip(pair[rows[0], at], *model.features[at].seen_range or (-np.inf, np.inf))
            for candidate in (typical[at], np.floor(value), np.ceil(value), np.round(value, 2)):
                moved = pair.copy()
                moved[rows, at] = candidate
                if (
                    candidate == candidate
                    and moved[1, varied] > beyond
                    and (model.walker.leaves(moved) == leaves).all()
                ):
                    pair = moved
                    break
    return pair

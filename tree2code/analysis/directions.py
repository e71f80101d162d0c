"""Finds which way the risk moves with each input in the data, and where a tree moves it the other way.

A direction is 1 if the risk rises with the input, and -1 if it falls. `apparent_directions` reads directions off the
rows. `worst_reversal` looks for two applicants who differ in one input only, and whom the tree ranks against its
direction: say, one who has more arrears than the other and yet gets the lower risk.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tree2code.analysis.probes import Prober
from tree2code.ir import LEAF, Bools, Feature, Floats, Ints, Model
from tree2code.ir.regions import Interval, regions

ELDERLY_AGE = 62  # Regulation B: from this age on, age may not count against an applicant

_MIN_ROWS = 100
_BANDS = 5
_CLEAR_CORRELATION = 0.08
_SIGNIFICANT_ERRORS = 3  # a correlation must also be this many standard errors from 0
_NOISE_ERRORS = 2  # a step the wrong way is put down to noise if it is under this many standard errors


def apparent_directions(
    features: Sequence[Feature], encoded: Floats, risk: Floats | Ints | Bools, weights: Floats | None = None
) -> dict[int, int]:
    """Return the direction of each numeric input along which the risk clearly and steadily moves, by its position."""
    if weights is None:
        weights = np.ones(len(encoded))
    directions = {}
    for feature_index, feature in enumerate(features):
        values = feature.prepare(encoded[:, feature_index])
        usable = ~np.isnan(values) & (weights > 0)
        if feature.kind != "number" or usable.sum() < _MIN_ROWS:
            continue
        if direction := _steady_direction(values[usable], risk[usable].astype(np.float64), weights[usable]):
            directions[feature_index] = direction
    return directions


def _steady_direction(values: Floats, risk: Floats, weights: Floats) -> int:
    """Return the direction in which the risk moves with the values, or 0 if it is not clear and steady.

    The values are cut into five bands of equal size. The direction is clear if the risk correlates with the band, and
    steady if no step from one band to the next goes the other way by more than noise.
    """
    edges = np.unique(np.quantile(values, np.arange(1, _BANDS) / _BANDS, method="lower"))
    band = np.searchsorted(edges, values)
    if not band.any() or risk.min() == risk.max():
        return 0
    covariance = np.cov(band, risk, aweights=weights, bias=True)
    risk_variance = covariance[1, 1]
    correlation = covariance[0, 1] / np.sqrt(covariance[0, 0] * risk_variance)
    direction = np.sign(correlation)

    band_weights = np.bincount(band, weights)
    effective_rows = band_weights**2 / np.bincount(band, weights**2)
    is_clear = abs(correlation) > max(_CLEAR_CORRELATION, _SIGNIFICANT_ERRORS / effective_rows.sum() ** 0.5)

    band_risks = np.bincount(band, weights * risk) / band_weights
    steps = np.diff(band_risks) * direction
    standard_errors = np.sqrt(risk_variance * (1 / effective_rows[1:] + 1 / effective_rows[:-1]))
    is_steady = (steps > -_NOISE_ERRORS * standard_errors).all()
    return int(direction) if is_clear and is_steady else 0


def worst_reversal(model: Model, feature_index: int, direction: int, beyond: float = -np.inf) -> Floats | None:
    """Return the two encoded rows between which a tree moves furthest against an input's direction.

    The rows differ only in that input. The second has the higher value, which is also above `beyond`.
    Return None if the tree never moves against the direction.
    """
    tree = model.only_tree
    prober = Prober(model)
    signed_outputs = direction * model.outputs(model.node_scores)[:, model.positive or 0]  # these should only rise
    worst_drop = 0.0
    worst_pair = None
    for low_leaf, region in regions(model.features, tree):
        interval = region.get(feature_index)
        if tree.feature[low_leaf] != LEAF or not isinstance(interval, Interval) or interval.at_most == np.inf:
            continue
        # Where the rows of this leaf can end up when only this input rises
        raised_region = {**region, feature_index: Interval(above=max(interval.at_most, beyond), missing=False)}
        for high_leaf, shared_region in regions(model.features, tree, within=raised_region):
            if tree.feature[high_leaf] != LEAF:
                continue
            drop = signed_outputs[low_leaf] - signed_outputs[high_leaf]
            if drop <= worst_drop:
                continue
            high_row = prober.row_inside(shared_region)
            low_row = prober.row_inside({feature_index: replace(interval, missing=False)})
            if high_row and low_row:
                worst_drop = drop
                worst_pair = np.array([high_row, high_row])
                worst_pair[0, feature_index] = low_row[feature_index]
    if worst_pair is None:
        return None
    return _make_plausible(model, worst_pair, feature_index, beyond)


def _make_plausible(model: Model, pair: Floats, varied_index: int, beyond: float) -> Floats:
    """Return the pair of rows with typical or round values, wherever that keeps both in their leaves."""
    leaves = model.walker.leaves(pair)
    typical = np.array(model.evaluation.typical or [None] * len(model.features), np.float64)
    for feature_index in model.used_features:
        lowest, highest = model.features[feature_index].seen_range or (-np.inf, np.inf)
        # The varied input moves in each row separately. Any other must stay the same in both.
        row_groups = [[0], [1]] if feature_index == varied_index else [[0, 1]]
        for rows in row_groups:
            value = np.clip(pair[rows[0], feature_index], lowest, highest)
            for candidate in (typical[feature_index], np.floor(value), np.ceil(value), np.round(value, 2)):
                if np.isnan(candidate):
                    continue
                moved = pair.copy()
                moved[rows, feature_index] = candidate
                if moved[1, varied_index] > beyond and (model.walker.leaves(moved) == leaves).all():
                    pair = moved
                    break
    return pair

"""Finds which way the risk moves with each input in the data, and where a tree moves it the other way.

A direction is 1 if the risk rises with the input, and -1 if it falls. `apparent_directions` reads directions off the
rows. `worst_reversal` looks for two applicants who differ in one input only, and whom the tree ranks against its
direction: say, one who has more arrears than the other and yet gets the lower risk.

A direction is about amounts alone. It says nothing of missing values or special codes.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tree2code.analysis.probes import Prober
from tree2code.analysis.special_codes import amounts_in
from tree2code.ir import LEAF, Bools, Feature, Floats, Ints, Model
from tree2code.ir.metadata import Profile
from tree2code.ir.policy import Policy, special_codes_of
from tree2code.ir.regions import Interval, Region, meets, overlap, regions

ELDERLY_AGE = 62  # Regulation B: from this age on, age may not count against an applicant

_MIN_ROWS = 100
_BANDS = 5
_CLEAR_CORRELATION = 0.08
_SIGNIFICANT_ERRORS = 3  # a correlation must also be this many standard errors from 0
_NOISE_ERRORS = 2  # a step the wrong way is put down to noise if it is under this many standard errors


def apparent_directions(
    features: Sequence[Feature],
    encoded: Floats,
    risk: Floats | Ints | Bools,
    weights: Floats | None = None,
    policy: Policy | None = None,
) -> dict[int, int]:
    """Return the direction of each numeric input along which the risk clearly and steadily moves, by its position."""
    if weights is None:
        weights = np.ones(len(encoded))
    directions = {}
    for feature_index, feature in enumerate(features):
        values = amounts_in(feature, encoded[:, feature_index], policy)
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


def amount_condition(feature: Feature, policy: Policy | None, seen: tuple[float, float]) -> Interval:
    """Return the condition that an input's amounts meet. `seen` is the lowest and the highest amount in the data.

    A tree that was not told of a code can set it apart only by a threshold in the gap between it and the amounts. So
    on the side where such a code lies, the amounts end where those that were seen do.
    """
    codes = special_codes_of(policy, feature)
    split_as_numbers = codes.keys() - set(feature.special_codes)
    lowest, highest = seen
    above = float(np.nextafter(lowest, -np.inf)) if any(code < lowest for code in split_as_numbers) else None
    at_most = highest if any(code > highest for code in split_as_numbers) else np.inf
    return Interval(above, at_most, missing=False).with_codes(dict.fromkeys(codes, False))


def _own_amounts(model: Model, feature_index: int) -> Interval:
    feature = model.features[feature_index]
    return amount_condition(feature, model.policy, model.grounds.profiles.get(feature.name, Profile()).bounds)


class _Rise(NamedTuple):
    """A move from one leaf to another, which a row makes when only one input's amount rises."""

    low_leaf: int
    high_leaf: int
    low_amounts: Interval  # that the row can start from
    high_region: Region  # where it can end


def _rises(model: Model, feature_index: int, amounts: Interval, beyond: float = -np.inf) -> Iterator[_Rise]:
    """Yield every move between leaves that raising one input can make. It must be raised to above `beyond`."""
    tree = model.only_tree
    for low_leaf, region in regions(model.features, tree, within={feature_index: amounts}):
        low_amounts = region[feature_index]
        assert isinstance(low_amounts, Interval)
        if tree.feature[low_leaf] != LEAF or low_amounts.at_most >= amounts.at_most:
            continue
        higher_amounts = overlap(amounts, Interval(above=max(low_amounts.at_most, beyond)))
        for high_leaf, high_region in regions(model.features, tree, within={**region, feature_index: higher_amounts}):
            if tree.feature[high_leaf] == LEAF:
                yield _Rise(low_leaf, high_leaf, low_amounts, high_region)


def _example_rows(prober: Prober, feature_index: int, rise: _Rise) -> Floats | None:
    """Return an encoded row before and after a rise, or None if no row can make it."""
    low_row = prober.row_inside({feature_index: rise.low_amounts})
    high_row = prober.row_inside(rise.high_region)
    if not low_row or not high_row:
        return None
    pair = np.array([high_row, high_row])
    pair[0, feature_index] = low_row[feature_index]
    return pair


def ordered_leaves(model: Model, feature_index: int) -> Iterator[tuple[int, int]]:
    """Yield each pair of leaves such that a rise in only this input's amount can move a row from one to the other."""
    prober = Prober(model)
    for rise in _rises(model, feature_index, _own_amounts(model, feature_index)):
        if _example_rows(prober, feature_index, rise) is not None:
            yield rise.low_leaf, rise.high_leaf


def worst_reversal(
    model: Model, feature_index: int, direction: int, beyond: float = -np.inf, amounts: Interval | None = None
) -> Floats | None:
    """Return the two encoded rows between which a tree moves furthest against an input's direction.

    The rows differ only in that input, of which both have an amount. The second has the higher one, which is also
    above `beyond`. Return None if the tree never moves against the direction. `amounts` is an `amount_condition`, for
    a policy or for data other than the model's own.
    """
    if amounts is None:
        amounts = _own_amounts(model, feature_index)
    prober = Prober(model)
    signed_outputs = direction * model.outputs(model.node_scores)[:, model.positive or 0]  # these should only rise
    worst_drop = 0.0
    worst_pair = None
    for rise in _rises(model, feature_index, amounts, beyond):
        drop = signed_outputs[rise.low_leaf] - signed_outputs[rise.high_leaf]
        if drop > worst_drop and (pair := _example_rows(prober, feature_index, rise)) is not None:
            worst_drop = drop
            worst_pair = pair
    if worst_pair is None:
        return None
    return _make_plausible(model, worst_pair, feature_index, amounts, beyond)


def _make_plausible(model: Model, pair: Floats, varied_index: int, amounts: Interval, beyond: float) -> Floats:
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
                are_amounts = meets(amounts, model.features[varied_index], moved[:, varied_index]).all()
                if are_amounts and moved[1, varied_index] > beyond and (model.walker.leaves(moved) == leaves).all():
                    pair = moved
                    break
    return pair

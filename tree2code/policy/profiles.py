"""What the rows show of each input, so that a reason is given only for values that it is true of."""

import numpy as np

from tree2code.analysis.directions import apparent_directions
from tree2code.analysis.sample import Sample
from tree2code.ir import Feature, Floats, Model
from tree2code.ir.metadata import Profile, Side
from tree2code.ir.policy import Policy

_COMMON = 0.02  # a rarer category's rate is mostly noise


def measure_profiles(model: Model, policy: Policy, rows: Sample) -> dict[str, Profile]:
    """By name, for the inputs of the tree and the overrides. Without outcomes, the model's own risk stands in."""
    assert model.positive is not None
    if rows.target is None:
        risk = model.outputs(model.raw_scores(rows.encoded))[:, model.positive]
    else:
        risk = (rows.target == model.positive).astype(np.float64)
    in_overrides = {model.input_positions[test.column] for override in policy.overrides for test in override.when}
    profiles = {}
    for at in sorted({*model.used_features, *in_overrides}):
        feature = model.features[at]
        values = feature.prepare(rows.encoded[:, at])
        if feature.is_categorical:
            kept, measure = values < len(feature.categories), _of_categories
        else:
            kept, measure = np.isfinite(values) & ~np.isin(values, list(policy.of(feature.name).special)), _of_amounts
        kept &= rows.row_weights > 0
        if kept.any():
            profiles[feature.name] = measure(values[kept], risk[kept], rows.row_weights[kept])
    return profiles


def _of_categories(values: Floats, risk: Floats, weights: Floats) -> Profile:
    positions = values.astype(np.intp)
    totals = np.bincount(positions, weights)
    common = np.flatnonzero(totals >= _COMMON * totals.sum())
    if len(common) < 2:
        return Profile()
    rates = np.bincount(positions, weights * risk)[common] / totals[common]
    return Profile(safest=int(common[rates.argmin()]))


def _of_amounts(values: Floats, risk: Floats, weights: Floats) -> Profile:
    distinct, place = np.unique(values, return_inverse=True)
    totals = np.bincount(place, weights)
    ranks = (totals.cumsum() - totals / 2) / totals.sum()
    steady = apparent_directions([Feature("amount")], values[:, None], risk).get(0)
    slope = steady or round(float(np.average((ranks[place] - 0.5) * risk, weights=weights)), 12)
    riskier: Side | None = "high" if slope > 0 else "low" if slope < 0 else None
    median = weighted_quantile(values, weights, 0.5)
    return Profile(float(distinct[0]), float(distinct[-1]), median, riskier, steady is not None)


def weighted_quantile(values: Floats, weights: Floats, share: float) -> float:
    """The least value that has this share of the weight at or below it."""
    order = np.argsort(values)
    reached = weights[order].cumsum()
    return float(values[order][np.searchsorted(reached / reached[-1], share)])

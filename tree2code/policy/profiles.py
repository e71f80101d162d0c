"""Profiles each input on the rows: its range, its median, and where the risk is higher.

claims.py reads the profiles, so that a reason is given only for the values that it is true of. "Income is too low" is
withheld, for instance, if the rows clearly show that low incomes are the safer ones.
"""

import numpy as np

from tree2code.analysis.directions import apparent_directions
from tree2code.analysis.metrics import weighted_quantile
from tree2code.analysis.sample import Sample
from tree2code.analysis.special_codes import amounts_in
from tree2code.ir import Feature, Floats, Model
from tree2code.ir.metadata import Profile, Side
from tree2code.ir.policy import Policy, override_columns

_COMMON_CATEGORY_SHARE = 0.02  # a rarer category's rate is mostly noise
_DECIMALS = 12  # of a trend, so that a rounding error has no sign


def measure_profiles(model: Model, policy: Policy, sample: Sample) -> dict[str, Profile]:
    """Return the profile of each input that the tree or an override tests, by name.

    A row's risk is its outcome. Where the rows have no outcomes, it is the model's probability.
    """
    assert model.positive is not None
    if sample.target is None:
        risks = model.outputs(sample.raw_scores(model))[:, model.positive]
    else:
        risks = (sample.target == model.positive).astype(np.float64)
    weights = sample.row_weights
    tested_by_overrides = {model.input_positions[column] for column in override_columns(policy)}

    profiles = {}
    for feature_index in sorted({*model.used_features, *tested_by_overrides}):
        feature = model.features[feature_index]
        values = amounts_in(feature, sample.encoded[:, feature_index], policy)
        if feature.is_categorical:
            is_ordinary = values < len(feature.categories)  # neither missing nor unseen
            measure = _profile_categories
        else:
            is_ordinary = np.isfinite(values)
            measure = _profile_amounts
        kept = is_ordinary & (weights > 0)
        if kept.any():
            profiles[feature.name] = measure(values[kept], risks[kept], weights[kept])
    return profiles


def _profile_categories(values: Floats, risks: Floats, weights: Floats) -> Profile:
    """Return a profile that names the safest of the common categories, if there are several to compare."""
    positions = values.astype(np.intp)
    totals = np.bincount(positions, weights)
    common = np.flatnonzero(totals >= _COMMON_CATEGORY_SHARE * totals.sum())
    if len(common) < 2:
        return Profile()
    rates = np.bincount(positions, weights * risks)[common] / totals[common]
    return Profile(safest=int(common[rates.argmin()]))


def _profile_amounts(values: Floats, risks: Floats, weights: Floats) -> Profile:
    steady_direction = apparent_directions([Feature("amount")], values[:, None], risks).get(0)
    distinct, value_index = np.unique(values, return_inverse=True)
    trend: float
    if steady_direction is None:
        # The covariance of the risk with the value's rank. Ranks run from 0 to 1, so their mean is a half.
        totals = np.bincount(value_index, weights)
        ranks = (totals.cumsum() - totals / 2) / totals.sum()
        trend = round(float(np.average((ranks[value_index] - 0.5) * risks, weights=weights)), _DECIMALS)
    else:
        trend = steady_direction
    return Profile(
        lowest=float(distinct[0]),
        highest=float(distinct[-1]),
        median=weighted_quantile(values, weights, 0.5),
        riskier=_riskier_side(trend),
        steady=steady_direction is not None,
    )


def _riskier_side(trend: float) -> Side | None:
    if trend > 0:
        return "high"
    if trend < 0:
        return "low"
    return None

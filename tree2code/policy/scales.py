"""Restates a policy's probabilities as raw scores: its cut-off, its referral band, its grades and its points.

Platforms differ in the last bit of `exp`, so a probability could fall on either side of a limit. A raw score is a plain
sum, and has the same bits everywhere. So for a boosted model, `cutoff = 0.3` becomes "raw score above -0.847297860387".
Here a "risk" is a probability of the positive class.
"""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Model
from tree2code.ir.contributions import leaf_scores
from tree2code.ir.policy import Policy, ScorePolicy, Verdict
from tree2code.ir.score_scales import Bands, Linear, Logistic
from tree2code.policy.tuning import is_tuned

_Value = TypeVar("_Value")

_DIGITS = 12  # so that platforms whose `log` differs in the last digit give the same model
_LEAST_RISK_FOR_POINTS = 1e-4  # and as far from 1. Risks of 0 and 1 would have infinite points
_MOST_POINTS = 2**31 - 1


def rounded(number: float) -> float:
    """Return a number to 12 significant digits."""
    return float(f"{number:.{_DIGITS}g}") + 0.0


def edge_of_risk(model: Model, risk: float) -> float:
    """Return the edge between the deciding scores whose risk is above this one, and the others.

    It belongs to the lower scores, and is infinite if all scores are on one side.
    """
    sign = model.risk_sign
    if model.curve and isinstance(steps := model.curve.shape, Bands):
        n_lower_bands = sum((value <= risk) == (sign > 0) for value in steps.values)
        return (-math.inf, *steps.edges, math.inf)[n_lower_bands]
    logistic = _logistic_of(model)
    if logistic is None:  # the score is a probability
        return risk if sign > 0 else math.nextafter(rounded(1 - risk), -math.inf)
    if risk <= 0 or risk >= 1:
        return sign * math.copysign(math.inf, risk - 0.5)
    edge = rounded(math.log(risk / (1 - risk)) / logistic.slope - logistic.shift)
    # A score of 0 has a risk of exactly a half, which is not above a half.
    return math.nextafter(edge, -math.inf) if sign < 0 and edge == 0 else edge


def cuts_inside_a_step(model: Model) -> bool:
    """Return whether tuning has put the cut-off among scores that an isotonic calibration gives one probability."""
    if not (model.cutoff and model.curve and isinstance(model.curve.shape, Bands)):
        return False
    threshold = model.cutoff.threshold
    below, above = model.curve.shape(np.array([threshold, math.nextafter(threshold, math.inf)]))
    return bool(below == above) and is_tuned(model)


def _logistic_of(model: Model) -> Logistic | None:
    """Return the curve from the deciding score to the risk, if it is a logistic one."""
    if model.curve:
        return model.curve.shape if isinstance(model.curve.shape, Logistic) else None
    return Logistic(model.risk_sign * model.link.scale, 0.0) if model.link.name == "sigmoid" else None


def bands_between(model: Model, edges: Sequence[float], values: Sequence[_Value]) -> Bands[_Value]:
    """Return the bands of edges and values that are listed from the lowest risk up. Empty and equal bands go."""
    if model.risk_sign < 0:
        edges, values = edges[::-1], values[::-1]
    upper_edges: list[float] = []
    kept: list[_Value] = []
    for upper_edge, value in zip([*edges, math.inf], values, strict=True):
        if upper_edge <= (upper_edges[-1] if upper_edges else -math.inf):
            continue
        if kept and kept[-1] == value:
            upper_edges[-1] = upper_edge
        else:
            upper_edges.append(upper_edge)
            kept.append(value)
    return Bands(tuple(upper_edges[:-1]), tuple(kept))


def _bands_of_risks(model: Model, highest_risks: Sequence[float], values: Sequence[_Value]) -> Bands[_Value]:
    """Return the bands that give each value up to its highest risk. The last value has no limit."""
    return bands_between(model, [edge_of_risk(model, risk) for risk in highest_risks[: len(values) - 1]], values)


def verdict_bands(model: Model, policy: Policy) -> Bands[Verdict]:
    """Return what each score of an ensemble decides."""
    assert model.cutoff
    cutoff = model.cutoff.threshold
    refer_above = policy.decision.refer_above
    band_edge = cutoff if refer_above is None else edge_of_risk(model, refer_above)
    verdicts: list[Verdict] = ["approve", "refer", "decline"]
    return bands_between(model, [band_edge, cutoff], verdicts)


def grade_bands(model: Model, policy: Policy) -> Bands[str] | None:
    """Return the grade of each score, if the policy has grades."""
    if not policy.grades:
        return None
    names = sorted(policy.grades, key=policy.grades.__getitem__)
    return _bands_of_risks(model, [policy.grades[name] for name in names], names)


def points_scale(model: Model, policy: Policy) -> Linear | Bands[int] | None:
    """Return the points of each score, if the policy has a `[score]`.

    Where the log-odds are a straight line in the score, so are the points. Elsewhere they would take a logarithm, so
    they are bands, each with its whole points.
    """
    if policy.score is None:
        return None
    at_even_odds, per_log_odds = _points_line(policy.score)
    if logistic := _logistic_of(model):
        per_score = per_log_odds * logistic.slope
        line = Linear(rounded(at_even_odds + 0.5 - per_score * logistic.shift), rounded(1 / per_score))
        _check_points_fit(model, line)
        return line
    risks = _possible_risks(model)
    if risks is not None:
        return _bands_of_risks(model, risks.tolist(), _whole_points(policy.score, risks))
    most, fewest = _whole_points(policy.score, np.array([0.0, 1.0]))
    points = range(most, fewest - 1, -1)
    highest_risks = [rounded(1 / (1 + math.exp((whole - 0.5 - at_even_odds) / per_log_odds))) for whole in points]
    return _bands_of_risks(model, highest_risks, points)


def _points_line(scale: ScorePolicy) -> tuple[float, float]:
    """Return the points at even odds, and those that one unit of log-odds is worth."""
    per_log_odds = scale.pdo / math.log(2)
    return scale.base - per_log_odds * math.log(scale.odds), per_log_odds


def _whole_points(scale: ScorePolicy, risks: Floats) -> list[int]:
    at_even_odds, per_log_odds = _points_line(scale)
    clipped = np.clip(risks, _LEAST_RISK_FOR_POINTS, 1 - _LEAST_RISK_FOR_POINTS)
    points = at_even_odds + per_log_odds * np.log((1 - clipped) / clipped)
    return [math.floor(rounded(exact) + 0.5) for exact in points.tolist()]


def _possible_risks(model: Model) -> Floats | None:
    """Return the risks that a single tree or an isotonic curve can give, ascending. Other models can give any."""
    if model.is_single_tree:
        return np.unique(model.outputs(model.node_scores)[model.only_tree.leaves, model.positive])
    if model.curve and isinstance(model.curve.shape, Bands):
        return np.unique(model.curve.shape.values)
    return None


def _check_points_fit(model: Model, line: Linear) -> None:
    largest_score = abs(model.base[model.deciding_score]) / model.divisor
    largest_score += sum(np.abs(leaf_scores(model, tree)[tree.leaves]).max() for tree in model.trees)
    if abs(line.intercept) + largest_score / abs(line.step) >= _MOST_POINTS:
        raise Tree2CodeError("The model's scores could pass two billion points. Lower pdo, or calibrate the model.")

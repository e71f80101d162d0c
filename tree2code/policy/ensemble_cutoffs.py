"""Calibrates a two-class ensemble, and sets its cut-off. Its trees and its raw scores stay as they are.

The calibration is a curve from the deciding score to the probability, and the cut-off is an edge on that score.
"""

from dataclasses import replace

import numpy as np
from msgspec import structs

from tree2code.analysis.sample import Sample
from tree2code.analysis.thresholds import short_thresholds
from tree2code.errors import Tree2CodeError
from tree2code.ir import Cutoff, Floats, Link, Model
from tree2code.ir.metadata import Calibration
from tree2code.ir.policy import CalibrationMethod, DecisionPolicy
from tree2code.ir.score_scales import Bands, Curve, Logistic
from tree2code.policy.calibration import fit_logistic, pooled_rates, positive_rows, tally
from tree2code.policy.scales import bands_between, edge_of_risk, rounded
from tree2code.policy.tuning import Candidates, tune_threshold, tuning_of

_FARTHEST_SCORE = 1e300  # stands for infinity in a cut-off


def set_ensemble_cutoff(model: Model, development: Sample, request: DecisionPolicy) -> Model:
    """Return the ensemble with the requested calibration and cut-off. The cut-off is then on its deciding score."""
    stated = model.policy.decision.cutoff if model.policy else None
    risk = next(risk for risk in (request.cutoff, stated, model.probability_cutoff) if risk is not None)
    keeps_cutoff = not (request.calibration or request.sets_cutoff) and stated is None and _cuts_deciding_score(model)
    if model.curve and model.curve.class_index != model.positive and not request.calibration:
        raise Tree2CodeError("The model was calibrated for its other class. Pass --calibrate to do it again.")
    if keeps_cutoff:
        return model

    model = _with_one_deciding_score(model)
    is_tuned = request.sets_cutoff and request.cutoff is None
    if request.calibration or is_tuned:
        facing_risk = model.risk_sign * development.raw_scores(model)[:, model.deciding_score]
    if request.calibration:
        model = _calibrate(model, development, facing_risk, request.calibration)
    if is_tuned:
        candidates = Candidates(np.concatenate([[-np.inf], np.unique(facing_risk), [np.inf]]), facing_risk)
        tuned = tune_threshold(
            model, development, request, candidates, lambda: positive_rows(model, development).astype(float)
        )
        edge = model.risk_sign * tuned
        if not model.curve and model.link == Link():  # the score is a probability
            edge = min(edge, 1.0)
    else:
        edge = edge_of_risk(model, risk)
    model = replace(model, cutoff=_cutoff_at(model, edge))
    tuning = tuning_of(request, model.probability_cutoff) if is_tuned else None
    return replace(model, provenance=structs.replace(model.provenance, tuning=tuning))


def _cutoff_at(model: Model, edge: float) -> Cutoff:
    class_above = 1 if model.n_scores == 1 else model.deciding_score
    return Cutoff(model.deciding_score, float(np.clip(edge, -_FARTHEST_SCORE, _FARTHEST_SCORE)) + 0.0, class_above)


def _cuts_deciding_score(model: Model) -> bool:
    if model.cutoff is None or model.link.name == "softmax":
        return False
    return model.cutoff == _cutoff_at(model, model.cutoff.threshold)


def _with_one_deciding_score(model: Model) -> Model:
    """Return a model whose risk follows from one score. A softmax of two becomes the sigmoid of their difference."""
    if model.link.name != "softmax":
        return model
    trees = []
    for tree in model.trees:
        signs = np.array([-1.0, 1.0])[tree.first_score : tree.first_score + tree.width]
        trees.append(replace(tree, value=(tree.value * signs).sum(axis=1, keepdims=True), first_score=0))
    base = (model.base[1] - model.base[0],)
    return replace(model, trees=tuple(trees), base=base, link=Link("sigmoid", model.link.scale), cutoff=Cutoff())


def _calibrate(model: Model, rows: Sample, facing_risk: Floats, method: CalibrationMethod) -> Model:
    """Return the model with a curve that is fitted to the rows. `facing_risk` is their scores, times `risk_sign`."""
    assert model.positive is not None
    observed = tally(facing_risk, positive_rows(model, rows), rows.row_weights, out_of_fold=False)
    sign = model.risk_sign
    shape: Logistic | Bands[float]
    if method == "platt":
        slope, intercept = fit_logistic(observed.risks, observed)
        if slope <= 0 or len(observed.risks) == 1:
            raise Tree2CodeError(
                "The model cannot be calibrated: among these rows, those that it finds riskier are not. "
                "Check --target and --positive."
            )
        shape = Logistic(sign * rounded(slope), sign * rounded(intercept / slope))
    else:
        edges = sign * short_thresholds(observed.risks[:-1], observed.risks[1:]) + 0.0
        shape = bands_between(model, edges.tolist(), pooled_rates(observed))
    table = model.provenance.data.name if model.provenance.data else None
    return replace(
        model,
        curve=Curve(model.deciding_score, model.positive, shape),
        cutoff=model.cutoff or _cutoff_at(model, 0.0),
        provenance=structs.replace(model.provenance, calibration=Calibration(method, table=table)),
    )

"""What people need around a model: decisions, reasons, checks, explanations, monitoring and changes."""

from dataclasses import asdict, replace

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Model
from tree2code.ir.metrics import performance
from tree2code.ir.policy import Deciding, Policy
from tree2code.ir.reasons import override_region
from tree2code.ir.regions import meets
from tree2code.review.baselines import measure_baselines
from tree2code.review.checks import run_checks
from tree2code.review.cutoffs import with_cutoff
from tree2code.review.lowering import lower
from tree2code.review.policy_files import for_inputs
from tree2code.review.questions import competing_questions
from tree2code.review.sample import Sample
from tree2code.review.shapley import rule_factors

_ROWS_FOR_FACTORS = 50_000
_MOST_RULES_WITH_FACTORS = 200  # unless a policy needs reasons


def reviewed(model: Model, sample: Sample, policy: Policy | None = None, deciding: Deciding | None = None) -> Model:
    """The model with its policy applied, and with all that its rule sheet needs from the rows."""
    if policy:
        policy = for_inputs(policy, [feature.name for feature in model.features])
    model = replace(with_cutoff(model, deciding or Deciding()), policy=policy, decisions=None)
    record, development = dict(model.record), sample.development
    for part, rows in (("training", development), ("holdout", sample.part(sample.fresh))):
        if part in record and rows.target is not None and len(rows.target):  # a cut-off moves the accuracy
            record[part] = performance(model, rows.encoded, rows.target)
    gaps = (np.isnan(model.features[at].prepare(development.encoded[:, at])).mean() for at in model.used_features)
    record["missing_shares"] = {
        model.features[at].name: float(gap) for at, gap in zip(model.used_features, gaps, strict=True)
    }
    decides = policy is not None and model.is_single_tree and model.positive is not None
    if policy and policy.overrides and not decides:
        raise Tree2CodeError("Overrides are for a single tree with two classes. Leave them out of the policy.")
    if model.is_single_tree and len(model.only_tree) > 1:
        some = development.at_most(_ROWS_FOR_FACTORS).encoded
        record["typical"] = _typical(model, some)
        if development.target is not None and len(development.target) > 1:
            record["first_question"] = competing_questions(model, development.encoded, development.target, 0)
        if decides or (len(model.classes) < 3 and len(model.only_tree.leaves) <= _MOST_RULES_WITH_FACTORS):
            record["factors"] = rule_factors(model, _covering(model, some, development), _reference(model, some))
    model = replace(model, record=record)
    if policy and decides:
        model = replace(model, decisions=lower(model, policy))
        record |= _decision_counts(model, policy, development.encoded)
    record["baselines"] = measure_baselines(model, sample)
    findings = [asdict(finding) for finding in run_checks(model, sample, policy)]
    return replace(model, record={**record, "findings": findings})


def _covering(model: Model, some: Floats, development: Sample) -> Floats:
    """A sample of the rows, with one at least from every rule that has any."""
    if len(some) == len(development.encoded):
        return some
    firsts = np.unique(model.walker.leaves(development.encoded), return_index=True)[1]
    return np.vstack([some, development.encoded[firsts]])


def _reference(model: Model, rows: Floats) -> Floats:
    """All the rows, or else the riskiest tenth of those that are approved, ties included."""
    if not model.policy or model.policy.decision.reference == "all" or model.positive is None:
        return rows
    raw = model.raw_scores(rows)
    approved, risk = model.class_indices(raw) != model.positive, model.outputs(raw)[:, model.positive]
    if not approved.any():
        raise Tree2CodeError("The cut-off approves no row, so there is no marginal group. Raise it.")
    return np.asarray(rows[approved & (risk >= np.quantile(risk[approved], 0.9, method="higher"))])


def _typical(model: Model, rows: Floats) -> list[float | None]:
    """Each input's median, or its commonest category."""
    typical: list[float | None] = []
    for feature, column in zip(model.features, rows.T, strict=True):
        values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
        middle = (
            counts.argmax()
            if feature.is_categorical and len(values)
            else np.searchsorted(counts.cumsum(), counts.sum() / 2)
        )
        typical.append(float(values[middle]) if len(values) else None)
    return typical


def _decision_counts(model: Model, policy: Policy, rows: Floats) -> dict[str, object]:
    decisions, waiting, hits = model.decide(rows)["decision"], np.ones(len(rows), bool), []
    for override in policy.overrides:
        hit = waiting.copy()
        for at, condition in override_region(model, override).items():
            hit &= meets(condition, model.features[at], model.features[at].prepare(rows[:, at]))
        hits.append(int(hit.sum()))
        waiting &= ~hit
    words = (policy.decision.approve, policy.decision.decline, policy.decision.refer)
    return {
        "override_hits": hits,
        "decision_counts": {word: int(np.sum(decisions == word)) for word in words},
    }

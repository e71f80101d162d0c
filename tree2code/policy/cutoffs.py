"""A two-class tree's probabilities and its cut-off: calibration, and tuning. Neither sees the holdout."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial

import numpy as np
from msgspec import structs

from tree2code.analysis.sample import Sample
from tree2code.analysis.thresholds import short_thresholds
from tree2code.errors import Tree2CodeError
from tree2code.ir import Cutoff, Floats, Link, Model
from tree2code.ir.metadata import Calibration, Tuning
from tree2code.ir.policy import DecisionPolicy
from tree2code.policy.calibration import Observed, isotonic, node_risks, observe, platt
from tree2code.policy.overrides import first_override

_ROUNDING = 1e-12  # a sum of weights may miss its share by this much


def with_cutoff(model: Model, development: Sample, deciding: DecisionPolicy) -> Model:
    """Calibrates, and then sets the cut-off. What `deciding` does not ask for stays as it is."""
    if deciding.calibration is None and not deciding.sets_cutoff:
        return model
    if (positive := model.positive) is None or not model.is_single_tree:
        raise Tree2CodeError("Calibration and cut-offs are for a single tree with two classes. Leave them out.")
    observed = cache(partial(observe, model, development))  # it grows trees, so at most once
    threshold = model.probability_cutoff if model.cutoff else None
    values = model.outputs(model.node_scores)
    provenance = structs.replace(model.provenance, tuning=None)
    if deciding.calibration:
        before, curve = node_risks(model), platt if deciding.calibration == "platt" else isotonic
        risks = curve(before, observed())
        values = np.column_stack([1 - risks, risks] if positive else [risks, 1 - risks])
        table = provenance.data.name if provenance.data else None
        of_second_class = tuple((before if positive else 1 - before).tolist())
        calibration = Calibration(deciding.calibration, observed().out_of_fold, table, of_second_class)
        provenance = structs.replace(provenance, calibration=calibration)
    tree = replace(model.only_tree, value=values, first_score=0)
    model = replace(model, trees=(tree,), base=(0.0, 0.0), divisor=1.0, link=Link(), cutoff=None, provenance=provenance)
    if deciding.cutoff is not None:
        threshold = deciding.cutoff
    elif deciding.sets_cutoff:
        threshold = _tuned(model, development, deciding, observed)
        tuning = Tuning(threshold, deciding.tune, deciding.recall, deciding.approval_rate, deciding.cost_ratio)
        provenance = structs.replace(provenance, tuning=tuning)
    cutoff = None if threshold is None else Cutoff(positive, threshold, positive)
    return replace(model, cutoff=cutoff, provenance=provenance)


def is_tuned(model: Model) -> bool:
    """Whether the cut-off is one that tuning found, rather than one that was given or edited."""
    tuning = model.provenance.tuning
    return bool(model.cutoff and tuning and model.cutoff.threshold == tuning.tuned_cutoff)


def _tuned(model: Model, development: Sample, deciding: DecisionPolicy, observed: Callable[[], Observed]) -> float:
    """The best cut-off. Choice 0 declines every rule, and choice k approves the k lowest probabilities."""
    tree = model.only_tree
    risks = model.outputs(model.node_scores)[:, model.positive]
    probabilities, leaves = np.unique(risks[tree.leaves]), model.walker.leaves(development.encoded)
    level = np.searchsorted(probabilities, risks[leaves])

    def passed(amounts: Floats) -> Floats:
        """For each choice, the sum over the rows of the rules that it approves."""
        return np.append(0.0, np.bincount(level, amounts, len(probabilities)).cumsum())

    weights = development.row_weights
    if deciding.approval_rate is not None:
        choice = _for_approval_rate(model, development, deciding.approval_rate, passed)
    else:
        # On its own rows a rule looks purer than it is, so it counts at the rate that such rules have out of fold.
        is_own = observed().out_of_fold
        rates = isotonic(node_risks(model), observed())[leaves] if is_own else development.target == model.positive
        choice = _for_outcomes(deciding, passed(weights), passed(weights * rates))
    edges = np.concatenate([[-1.0], probabilities, [2.0]])
    return min(1.0, float(short_thresholds(edges[choice, None], edges[choice + 1, None])[0]))


def _for_approval_rate(model: Model, development: Sample, wanted: float, passed: Callable[[Floats], Floats]) -> int:
    """Counts final approvals: a row that an override decides is approved, or not, at any cut-off."""
    verdicts = np.full(len(development.encoded), "tree")
    if policy := model.policy:
        by_position = np.array([*(override.decision for override in policy.overrides), "tree"])
        verdicts = by_position[first_override(model, policy, development.encoded)]
    shares = development.row_weights / development.row_weights.sum()
    approved = shares[verdicts == "approve"].sum() + passed(shares * (verdicts == "tree"))
    if approved[-1] < wanted - _ROUNDING:
        raise Tree2CodeError(
            f"No cut-off approves {wanted:.1%} of the rows: the overrides leave {approved[-1]:.1%} at most. "
            "Lower approval_rate, or loosen them."
        )
    return int(np.flatnonzero(approved >= wanted - _ROUNDING)[0])


def _for_outcomes(deciding: DecisionPolicy, approved: Floats, missed: Floats) -> int:
    """`approved` has each choice's approved rows, and `missed` the positive ones among them."""
    caught, declined = missed[-1] - missed, approved[-1] - approved
    if deciding.recall is not None:
        return int(np.flatnonzero(caught >= deciding.recall * missed[-1] * (1 - _ROUNDING))[-1])
    if deciding.cost_ratio is not None:
        return int(np.argmin(deciding.cost_ratio * missed + declined - caught))
    return int(np.argmax(2 * caught / (declined + missed[-1])))  # F1

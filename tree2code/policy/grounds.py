"""Measures the grounds of a tree's reasons: which inputs raise each rule's probability, and by how much.

A declined applicant is owed the principal reasons. They are found by comparing the rule with a reference group, which
is all the rows, or with `reference = "marginal"` the riskiest tenth of the approved. Shapley values share the
difference out among the inputs:

    reference group's mean probability      0.13
    debt_ratio                            + 0.24      reason 1
    arrears                               + 0.11      reason 2
    job                                   - 0.03      it lowers the probability, so it is no reason
    the rule's probability                  0.45

The values are averaged over the rule's rows, so that every row of a rule gets its reasons in the same order. An input
that the rule tests and that raises it is a *factor* of the rule. Inputs that the policy puts in a group are one factor.

A small tree without a policy gets factors too, for the notes on its rule sheet.
"""

import numpy as np

from tree2code.analysis.metrics import weighted_quantile
from tree2code.analysis.probes import Prober
from tree2code.analysis.sample import Sample
from tree2code.analysis.shapley import rule_factors
from tree2code.errors import Tree2CodeError
from tree2code.ir import LEAF, Model
from tree2code.ir.metadata import Grounds
from tree2code.ir.regions import regions
from tree2code.policy.profiles import measure_profiles
from tree2code.policy.reasons import predicts_positive

_MAX_ROWS_FOR_FACTORS = 50_000
_MAX_RULES_WITH_FACTORS = 200  # unless a policy needs reasons
_MARGINAL_SHARE = 0.1


def measure_grounds(model: Model, development: Sample) -> Grounds:
    """Return each rule's factors and, if a policy will make decisions, each input's profile."""
    policy = model.policy if model.can_decide else None
    profiles = measure_profiles(model, policy, development) if policy else {}
    if not model.is_single_tree or len(model.only_tree) == 1:
        return Grounds(profiles=profiles)
    if not policy and (len(model.classes) > 2 or len(model.only_tree.leaves) > _MAX_RULES_WITH_FACTORS):
        return Grounds()

    subsample = development.at_most(_MAX_ROWS_FOR_FACTORS)
    reference = _reference_group(model, subsample)
    reference_outputs = model.outputs(model.raw_scores(reference.encoded))[:, model.positive or 0]
    reference_mean = float(np.average(reference_outputs, weights=reference.weights))
    factors = rule_factors(model, _add_rows_for_empty_rules(model, subsample, development), reference)
    return Grounds(factors, reference_mean, profiles)


def _reference_group(model: Model, sample: Sample) -> Sample:
    """Return all the rows, or the marginal group: the riskiest tenth of the approved, by weight and with all ties."""
    if not model.policy or model.policy.decision.reference == "all" or model.positive is None:
        return sample
    raw_scores = model.raw_scores(sample.encoded)
    risks = model.outputs(raw_scores)[:, model.positive]
    weights = sample.row_weights
    is_approved = (model.class_indices(raw_scores) != model.positive) & (weights > 0)
    if not is_approved.any():
        raise Tree2CodeError("The cut-off approves no row, so there is no marginal group. Raise it.")
    # Negating the risks counts the quantile from the top.
    lowest_marginal_risk = -weighted_quantile(-risks[is_approved], weights[is_approved], _MARGINAL_SHARE)
    return sample.subset(is_approved & (risks >= lowest_marginal_risk))


def _add_rows_for_empty_rules(model: Model, subsample: Sample, development: Sample) -> Sample:
    """Return the subsample, with a row added for each rule that it misses, since a rule needs a row to get factors.

    That is a real row if the whole table has one. Otherwise a rule that declines gets a row that is made up to fit.
    """
    tree = model.only_tree
    subsample = subsample.subset(subsample.row_weights > 0)
    covered_leaves = set(model.walker.leaves(subsample.encoded).tolist())
    if len(covered_leaves) == len(tree.leaves):
        return subsample

    reached_leaves, first_rows = np.unique(model.walker.leaves(development.encoded), return_index=True)
    real_row_of_leaf = dict(zip(reached_leaves.tolist(), development.encoded[first_rows].tolist(), strict=True))
    prober = Prober(model)
    added_rows = []
    for node, region in regions(model.features, tree):
        if tree.feature[node] != LEAF or node in covered_leaves:
            continue
        row = real_row_of_leaf.get(node)
        if row is None and model.policy and model.can_decide and predicts_positive(model, node):
            row = prober.row_inside(region)
        if row is not None:
            added_rows.append(row)
    encoded = np.vstack([subsample.encoded, *added_rows])
    weights = np.append(subsample.row_weights, np.ones(len(added_rows)))
    return Sample(encoded, None, np.zeros(len(encoded), bool), weights)

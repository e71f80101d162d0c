"""Measures the grounds of a model's reasons: which inputs raise each rule's probability, and by how much.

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

An ensemble has no rules, so its reasons are ranked for each row, by the contributions of ir/contributions.py.
"""

from dataclasses import replace

import numpy as np
from msgspec import structs

from tree2code.analysis.metrics import weighted_quantile
from tree2code.analysis.node_means import measure_node_means
from tree2code.analysis.probes import Prober
from tree2code.analysis.sample import Sample
from tree2code.analysis.shapley import mean_values_by_leaf, rule_factors
from tree2code.errors import Tree2CodeError
from tree2code.ir import LEAF, Link, Model
from tree2code.ir.contributions import sum_contributions
from tree2code.ir.metadata import Grounds, NodeMeans
from tree2code.ir.regions import regions
from tree2code.policy.profiles import measure_profiles
from tree2code.policy.reasons import predicts_positive

_MAX_ROWS_FOR_FACTORS = 50_000
_MAX_RULES_WITH_FACTORS = 200  # unless a policy needs reasons
_MARGINAL_SHARE = 0.1
_DECIMALS = 12


def measure_grounds(model: Model, development: Sample) -> Grounds:
    """Return the contributions, a single tree's factors and, if a policy will make decisions, each input's profile."""
    if not model.has_deciding_score:
        return Grounds()
    policy = model.policy if model.decides_under(model.policy) else None
    grounds = Grounds(profiles=measure_profiles(model, policy, development) if policy else {})
    subsample = development.at_most(_MAX_ROWS_FOR_FACTORS)
    if model.is_single_tree and model.n_leaves > 1 and (policy or model.n_leaves <= _MAX_RULES_WITH_FACTORS):
        grounds = _with_rule_factors(model, grounds, subsample, development)
    if grounds.node_means:
        return grounds

    grounds = structs.replace(grounds, node_means=measure_node_means(model, development))
    if policy is None or policy.decision.reference == "all" or model.n_leaves == 1:
        return grounds
    reference = _reference_group(model, subsample)
    contributions = sum_contributions(replace(model, grounds=grounds), reference.encoded)
    means = np.average(contributions, axis=0, weights=reference.weights).round(_DECIMALS)
    return structs.replace(grounds, reference_contributions=tuple(means.tolist()))


def _with_rule_factors(model: Model, grounds: Grounds, subsample: Sample, development: Sample) -> Grounds:
    """Return the grounds with each rule's factors. Where outputs are raw scores, they give the contributions too."""
    reference = _reference_group(model, subsample)
    reference_outputs = model.outputs(reference.raw_scores(model))[:, model.positive or 0]
    reference_mean = float(np.average(reference_outputs, weights=reference.weights))
    rows = _add_rows_for_empty_rules(model, subsample, development)
    means = mean_values_by_leaf(model, rows, reference, range(len(model.features)))
    grounds = structs.replace(
        grounds, factors=rule_factors(model, rows, reference, means), reference_mean=reference_mean
    )
    if not _outputs_are_raw_scores(model):
        return grounds
    tree = model.only_tree
    inputs = np.unique(tree.feature[tree.splits])
    base = reference_mean - model.base[model.deciding_score] / model.divisor
    by_leaf = tuple(tuple(of_leaf[inputs].tolist()) for of_leaf in means.values())
    node_means = NodeMeans(base, _DECIMALS, tuple(inputs.tolist()), tuple(means), by_leaf)
    return structs.replace(grounds, node_means=(node_means,))


def _outputs_are_raw_scores(model: Model) -> bool:
    return model.link == Link() and model.risk_sign > 0


def input_means_by_leaf(model: Model) -> dict[int, dict[int, float]]:
    """Return what each input adds to the output of each rule of a single tree, by leaf, if the grounds hold that."""
    if not (model.grounds.factors and model.grounds.node_means and _outputs_are_raw_scores(model)):
        return {}
    [measured] = model.grounds.node_means
    pairs = zip(measured.nodes, measured.means, strict=True)
    return {leaf: dict(zip(measured.inputs, means, strict=True)) for leaf, means in pairs}


def _reference_group(model: Model, sample: Sample) -> Sample:
    """Return all the rows, or the marginal group: the riskiest tenth of the approved, by weight and with all ties."""
    if not model.policy or model.policy.decision.reference == "all" or model.positive is None:
        return sample
    raw_scores = sample.raw_scores(model)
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

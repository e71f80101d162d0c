"""Trains a tree as a policy asks: for its positive class, and monotone in the directions that it declares."""

from dataclasses import replace

from tree2code.analysis.sample import EncodedTable, without_left_out_rows
from tree2code.ir import Model
from tree2code.ir.policy import DecisionPolicy, Policy, override_columns
from tree2code.policy.adverse import infer_positive_class, stated_class
from tree2code.tables import Dataset
from tree2code.training.plan import Plan, train

_SIGN_OF_DIRECTION = {"up": 1, "down": -1}


def train_with_policy(
    data: Dataset,
    plan: Plan,
    policy: Policy | None,
    request: DecisionPolicy,
    table_name: str | None,
    weight_column: str | None = None,
) -> tuple[Model, EncodedTable]:
    """Train a tree, and return it with the table encoded for it. The tree has no cut-off or decisions yet.

    `request` is the calibration and the cut-off that will follow, since they may need a plain positive class.
    """
    stated = stated_class(data.classes, plan.positive, policy)
    positive = stated
    if positive is None:
        positive = infer_positive_class(data.classes, data.target_name, policy is not None, request)
    if positive is not None:
        plan = replace(plan, positive=data.classes[positive])
    if policy:
        plan = _plan_under_policy(plan, policy)
    model = replace(train(data, plan, table_name, weight_column), positive_stated=stated is not None)

    kept_columns = [data.features.index(feature) for feature in model.features]
    encoded = data.encoded if len(kept_columns) == len(data.features) else data.encoded[:, kept_columns]
    rows = EncodedTable(encoded, data.target.astype(float), data.weights, table_name, data.file_sha256)
    rows = replace(rows, carried=data.carried, group_ids=data.group_ids, is_later=data.is_later)
    return model, without_left_out_rows(model, rows)


def _plan_under_policy(plan: Plan, policy: Policy) -> Plan:
    """Return the plan with the policy's directions, where it has none of its own, and keeping what overrides test."""
    directions = {
        column: _SIGN_OF_DIRECTION[input_policy.direction]
        for column, input_policy in policy.inputs.items()
        if input_policy.direction
    }
    return replace(plan, monotone={**directions, **plan.monotone}, keep=(*plan.keep, *override_columns(policy)))

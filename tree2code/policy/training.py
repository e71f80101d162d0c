"""Trains a tree as a policy asks."""

from dataclasses import replace

from tree2code.analysis.sample import EncodedTable
from tree2code.ir import Model
from tree2code.ir.policy import DecisionPolicy, Policy
from tree2code.policy.adverse import required_class, stated_class
from tree2code.tables import Dataset
from tree2code.training.plan import Plan, train


def train_with_policy(
    data: Dataset,
    plan: Plan,
    policy: Policy | None,
    deciding: DecisionPolicy,
    name: str | None,
    weight: str | None = None,
) -> tuple[Model, EncodedTable]:
    """Return a tree with the policy's positive class and directions, and its rows. `weight` names their weights."""
    stated = stated_class(data.classes, plan.positive, policy)
    positive = required_class(data.classes, data.target_name, bool(policy), deciding) if stated is None else stated
    if positive is not None:
        plan = replace(plan, positive=data.classes[positive])
    if policy:
        directions = {name: 1 if own.direction == "up" else -1 for name, own in policy.inputs.items() if own.direction}
        tested = (test.column for override in policy.overrides for test in override.when)
        plan = replace(plan, monotone={**directions, **plan.monotone}, keep=(*plan.keep, *dict.fromkeys(tested)))
    model = replace(train(data, plan, name, weight), positive_stated=stated is not None)
    kept = [data.features.index(feature) for feature in model.features]
    encoded = data.encoded if len(kept) == len(data.features) else data.encoded[:, kept]
    return model, EncodedTable(encoded, data.target.astype(float), data.weights, name, data.file_sha256)

"""What two models are compared by. If either has a policy, it is their decisions, and otherwise their predictions.

Comparing predictions would miss a policy's overrides. So beside a model that has a policy, one that has none is
taken to decline its positive class and approve the other, in the words of that policy.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Floats, Model
from tree2code.ir.policy import DecisionPolicy


def shared_decision_policy(old: Model, new: Model) -> DecisionPolicy | None:
    """Return the policy that words the decisions: the new model's, or else the old one's, or else None."""
    for model in (new, old):
        if model.policy and model.decisions:
            return model.policy.decision
    return None


def answers_from_scores(model: Model, raw_scores: Floats, decision_policy: DecisionPolicy | None) -> NDArray[Any]:
    """Return the answers of a model that has no policy of its own."""
    if decision_policy is None:
        return model.predictions(raw_scores)
    is_positive = model.class_indices(raw_scores) == model.positive
    return np.where(is_positive, decision_policy.decline, decision_policy.approve)

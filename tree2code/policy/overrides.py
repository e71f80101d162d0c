"""Which rows a policy's overrides decide."""

import numpy as np

from tree2code.ir import Floats, Ints, Model
from tree2code.ir.policy import Policy
from tree2code.ir.regions import meets
from tree2code.policy.reasons import override_region


def first_override(model: Model, policy: Policy, encoded: Floats) -> Ints:
    """The position of the first override that each row meets, or the number of overrides if it meets none."""
    first = np.full(len(encoded), len(policy.overrides))
    for position, override in reversed(list(enumerate(policy.overrides))):
        met = np.ones(len(encoded), bool)
        for at, condition in override_region(model, override).items():
            met &= meets(condition, model.features[at], model.features[at].prepare(encoded[:, at]))
        first[met] = position
    return first

"""What the teacher learns and the search aims at, for two classes, for more, and for a numeric target.

Arrays here have a row for each output and a column for each row of the table, or for each leaf. There is one output
for an amount or for the second of two classes, and otherwise one for each class. A *score* is on the teacher's own
scale, such as log-odds. An *estimate* is on the outcome's, such as a probability.
"""

from abc import ABC, abstractmethod

import numpy as np

from tree2code.analysis.metrics import area_under_curve
from tree2code.ir import Floats
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.cart.frontier import class_targets

_MAX_TARGETS = 8  # of more classes, only the main ways in which they vary are used to find splits
_TINY = 1e-12
# Probabilities under 1% count as 1%, since telling the safest rows apart is worth little. For a rare class the
# floor is lower: this share of its overall rate.
_LOWEST_PROBABILITY = 0.01
_LOWEST_SHARE_OF_RATE = 0.1


def outcomes_by_output(data: Dataset) -> Floats:
    """Return the real outcomes: the amounts, or else 1 where a row is of the output's class and 0 where it is not."""
    return np.ascontiguousarray(class_targets(data.outcome_columns().T))


def main_axes(values: Floats, at_most: int = _MAX_TARGETS) -> Floats:
    """Return the values as they are or, if there are many outputs, their leading principal components."""
    if len(values) <= at_most:
        return values
    _, axes = np.linalg.eigh(values @ values.T)
    return np.asarray(axes[:, -at_most:].T @ values)


class Goal(ABC):
    """The arithmetic that depends on the kind of target. `means` are the outcomes' overall means, as one column."""

    def __init__(self, means: Floats) -> None:
        self.means = means

    @abstractmethod
    def scores(self, estimates: Floats) -> Floats:
        """Return the scores that stand for these estimates."""

    @abstractmethod
    def estimates(self, scores: Floats) -> Floats:
        """Return the estimates that these scores stand for."""

    @abstractmethod
    def curvatures(self, estimates: Floats) -> Floats:
        """Return the second derivative of the teacher's loss."""

    @abstractmethod
    def losses(self, estimates: Floats, outcomes: Floats) -> Floats:
        """Return the teacher's loss on each row."""

    @abstractmethod
    def targets(self, estimates: Floats) -> Floats:
        """Return the values whose squared error ranks a node's candidate splits."""

    @abstractmethod
    def tree_score(self, weights: Floats, rates: Floats, estimates: Floats) -> float:
        """Return how well leaves with these real rates would do on new rows, if the teacher's estimates were true."""


class _Amounts(Goal):
    def scores(self, estimates: Floats) -> Floats:
        return estimates

    def estimates(self, scores: Floats) -> Floats:
        return scores

    def curvatures(self, estimates: Floats) -> Floats:
        return np.ones_like(estimates)

    def losses(self, estimates: Floats, outcomes: Floats) -> Floats:
        return np.asarray((estimates[0] - outcomes[0]) ** 2)

    def targets(self, estimates: Floats) -> Floats:
        return estimates - self.means

    def tree_score(self, weights: Floats, rates: Floats, estimates: Floats) -> float:
        """Return the squared error that the leaves would remove."""
        rates, estimates = rates - self.means, estimates - self.means
        return float((weights * rates * (2 * estimates - rates)).sum())


class _ManyClasses(Goal):
    def scores(self, estimates: Floats) -> Floats:
        return np.log(np.maximum(estimates, _TINY))

    def estimates(self, scores: Floats) -> Floats:
        powers = np.exp(scores - scores.max(axis=0))
        return np.asarray(powers / powers.sum(axis=0))

    def curvatures(self, estimates: Floats) -> Floats:
        return estimates * (1 - estimates)

    def losses(self, estimates: Floats, outcomes: Floats) -> Floats:
        return np.asarray(-np.log((estimates * outcomes).sum(axis=0) + _TINY))

    def targets(self, estimates: Floats) -> Floats:
        # Square roots give each class about the say that it has in the log loss.
        roots = np.sqrt(estimates)
        return main_axes(roots - roots.mean(axis=1, keepdims=True))

    def tree_score(self, weights: Floats, rates: Floats, estimates: Floats) -> float:
        """Return the log likelihood. Each leaf gets one more row of the overall rates, so that none is 0."""
        smoothed = (weights * rates + self.means) / (weights + 1)
        return float((weights * estimates * np.log(smoothed + _TINY)).sum())


class _TwoClasses(_ManyClasses):
    def scores(self, estimates: Floats) -> Floats:
        return np.log((estimates + _TINY) / (1 - estimates + _TINY))

    def estimates(self, scores: Floats) -> Floats:
        return np.asarray(1 / (1 + np.exp(-scores)))

    def losses(self, estimates: Floats, outcomes: Floats) -> Floats:
        return np.asarray(-np.log(np.abs(1 - outcomes[0] - estimates[0]) + _TINY))

    def targets(self, estimates: Floats) -> Floats:
        lowest = np.minimum(_LOWEST_PROBABILITY, _LOWEST_SHARE_OF_RATE * self.means)
        highest = 1 - np.minimum(_LOWEST_PROBABILITY, _LOWEST_SHARE_OF_RATE * (1 - self.means))
        return self.scores(estimates.clip(lowest, highest)) - self.scores(self.means)

    def tree_score(self, weights: Floats, rates: Floats, estimates: Floats) -> float:
        """Return the AUC. Each leaf stands for a positive row and a negative one, weighted by its estimate."""
        is_positive = np.arange(2 * len(weights)) < len(weights)
        shares = np.concatenate([weights * estimates[0], weights * (1 - estimates[0])])
        return area_under_curve(np.concatenate([rates[0], rates[0]]), is_positive, shares)


def goal_for(n_classes: int, means: Floats) -> Goal:
    """Return the goal for a target with this many classes, which is 0 for an amount."""
    if not n_classes:
        return _Amounts(means)
    return _TwoClasses(means) if n_classes == 2 else _ManyClasses(means)

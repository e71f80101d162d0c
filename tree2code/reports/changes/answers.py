"""What two models are compared by. If either has a policy, it is their decisions, and otherwise their predictions.

Comparing predictions would miss a policy's overrides. So beside a model that has a policy, one that has none is
taken to decline the bad class and approve the other, in the words of that policy.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Floats, Label, Model
from tree2code.ir.policy import DecisionPolicy
from tree2code.reports.changes.classes import Lineup
from tree2code.reports.verdicts import verdict_of_word


class Answerer:
    """One of the two models, with its answers in its own words, and what they mean in terms that both share."""

    def __init__(self, model: Model, other: Model, shared_classes: tuple[Label, ...], bad_class: int | None) -> None:
        self.model = model
        self.bad_class = bad_class
        self._decision_policy = decision_policy_of(model) or decision_policy_of(other)
        self._meanings: dict[Any, Label] = dict(zip(model.classes, shared_classes, strict=True))
        if self._decision_policy:
            self._meanings = dict(verdict_of_word(self._decision_policy))

    def meanings(self, answers: list[Label]) -> list[Label]:
        """Return answers as verdicts, or else as classes of the new model. A regression's stay as they are."""
        return [self._meanings.get(answer, answer) for answer in answers]

    def own_word(self, meaning: Label) -> Label:
        """Return the model's own answer that has this meaning."""
        return next((answer for answer, meant in self._meanings.items() if meant == meaning), meaning)

    def of_scores(self, raw_scores: Floats) -> list[Label]:
        """Return the meaning of the answer for each row of raw scores, if the model has no policy of its own."""
        answers = answers_from_scores(self.model, raw_scores, self._decision_policy, self.bad_class)
        return self.meanings(answers.tolist())

    def of_rows(self, encoded: Floats, raw_scores: Floats) -> list[Label]:
        """Return the meaning of the answer for each row."""
        if self.model.decisions:
            return self.meanings(self.model.decide(encoded)["decision"].tolist())
        return self.of_scores(raw_scores)

    @property
    def approval(self) -> Label:
        """The meaning of the answer by which a two-class model approves a row."""
        assert self.bad_class is not None
        return "approve" if self._decision_policy else self._meanings[self.model.classes[1 - self.bad_class]]


def answerers(old: Model, new: Model, lineup: Lineup) -> tuple[Answerer, Answerer]:
    """Return the old and the new model, ready to have their answers compared."""
    old_as_new = tuple(new.classes[index] for index in lineup.new_of_old)
    return Answerer(old, new, old_as_new, lineup.old_bad), Answerer(new, old, new.classes, lineup.new_bad)


def decision_policy_of(model: Model) -> DecisionPolicy | None:
    """Return the part of a model's policy that words its decisions, or None if it makes none."""
    return model.policy.decision if model.policy and model.decisions else None


def answers_from_scores(
    model: Model, raw_scores: Floats, decision_policy: DecisionPolicy | None, bad_class: int | None = None
) -> NDArray[Any]:
    """Return the answers of a model that has no policy of its own. The bad class is by default its positive one."""
    if decision_policy is None:
        return model.predictions(raw_scores)
    is_bad = model.class_indices(raw_scores) == (model.positive if bad_class is None else bad_class)
    return np.where(is_bad, decision_policy.decline, decision_policy.approve)

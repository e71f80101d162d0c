"""What two models are compared by. If either has a policy, it is their decisions, and otherwise their predictions.

Comparing predictions would miss a policy's overrides. So beside a model that has a policy, one that has none is
taken to decline the bad class and approve the other, in the words of that policy.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Floats, Ints, Label, Model
from tree2code.ir.deciding import decide_rows
from tree2code.ir.decisions import Outcome
from tree2code.ir.policy import DecisionPolicy, Verdict
from tree2code.reports.changes.classes import Lineup
from tree2code.reports.changes.results import Answer, Cause, ChangedRegion, Move
from tree2code.reports.verdicts import verdict_of_word

_Moved = TypeVar("_Moved", Move, Cause, ChangedRegion)
_MILDEST_FIRST: tuple[Verdict, ...] = ("approve", "refer", "decline")
_OVER_THE_CUTOFF = "probability over the cut-off"
_NOT_OVER_THE_CUTOFF = "probability not over the cut-off"


class Route(NamedTuple):
    """The meaning of a row's answer, what decided it, and its reasons."""

    meaning: Label
    cause: str
    reasons: tuple[str, ...] = ()


class RoutedRows(NamedTuple):
    """Some routes, and the position of each row's among them."""

    routes: list[Route]
    positions: Ints

    @property
    def meanings(self) -> NDArray[Any]:
        """The meaning of each row's answer."""
        return np.array([route.meaning for route in self.routes], object)[self.positions]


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

    def of_rows(self, encoded: Floats, raw_scores: Floats) -> RoutedRows:
        """Return the route by which each row gets its answer."""
        model = self.model
        if model.decisions:
            model.require_decisions()
            outcomes, positions = decide_rows(model, encoded, raw_scores)
            return RoutedRows([self._route_of(outcome) for outcome in outcomes], positions)
        _, first_rows, positions = np.unique(model.predictions(raw_scores), return_index=True, return_inverse=True)
        routes = [
            Route(meaning, _NOT_OVER_THE_CUTOFF if model.can_decide and meaning == self.approval else _OVER_THE_CUTOFF)
            for meaning in self.of_scores(raw_scores[first_rows])
        ]
        return RoutedRows(routes, positions)

    def _route_of(self, outcome: Outcome) -> Route:
        assert self._decision_policy
        verdict = self._meanings[outcome.decision]
        if outcome.override is not None:
            cause = f"override P{outcome.override}"
        elif verdict == "approve":
            cause = _NOT_OVER_THE_CUTOFF
        elif verdict == "refer" and outcome.reasons == (self._decision_policy.refer_reason,):
            cause = "probability in the referral band"
        elif verdict == "refer":
            cause = f"{_OVER_THE_CUTOFF}, but referred for its reason"
        else:
            cause = _OVER_THE_CUTOFF
        return Route(verdict, cause, outcome.reasons)

    @property
    def gives_decisions(self) -> bool:
        """Whether its answers are decisions, under its own policy or the other model's."""
        return self._decision_policy is not None

    @property
    def rejection(self) -> Label:
        """The meaning of the answer by which a two-class model declines a row."""
        assert self.bad_class is not None
        return "decline" if self._decision_policy else self._meanings[self.model.classes[self.bad_class]]

    @property
    def approval(self) -> Label:
        """The meaning of the answer by which a two-class model approves a row."""
        assert self.bad_class is not None
        return "approve" if self._decision_policy else self._meanings[self.model.classes[1 - self.bad_class]]


def answerers(old: Model, new: Model, lineup: Lineup) -> tuple[Answerer, Answerer]:
    """Return the old and the new model, ready to have their answers compared."""
    old_as_new = tuple(new.classes[index] for index in lineup.new_of_old)
    return Answerer(old, new, old_as_new, lineup.old_bad), Answerer(new, old, new.classes, lineup.new_bad)


def paired_answers(was: Answerer, now: Answerer) -> list[Answer]:
    """Return the answers that the models can give, with the adverse one last. A regression has none to list."""
    meanings: list[Label] = list(now.model.classes)
    adverse = None
    if now.bad_class is not None:
        meanings = list(_MILDEST_FIRST) if now.gives_decisions else [now.approval, now.rejection]
        adverse = now.rejection
    return [Answer(meaning, was.own_word(meaning), now.own_word(meaning), meaning == adverse) for meaning in meanings]


def most_adverse_first(answers: Sequence[Answer], moved: Iterable[_Moved]) -> list[_Moved]:
    """Return the newly declined, then the newly referred, and then the newly approved. Ties keep their order."""
    severity = {answer.new: position for position, answer in enumerate(answers)}
    return sorted(moved, key=lambda each: -severity.get(each.new, 0))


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

"""Words the scales that a policy puts on the probability: its points, its grades and the edges between its bands."""

from collections.abc import Iterator, Sequence

import numpy as np

from tree2code.ir import Floats, Model
from tree2code.ir.policy import Policy, ScorePolicy
from tree2code.wording import words


def points_meaning(scale: ScorePolicy) -> str:
    """Return the sentence that says what the points stand for."""
    base, odds, pdo = map(words.number, (scale.base, scale.odds, scale.pdo))
    return f"A score of {base} points stands for odds of {odds} good to 1 bad, and {pdo} more points double the odds."


def grade_ranges(policy: Policy) -> dict[str, str]:
    """Return the probabilities that each grade is for, from the safest grade up."""
    names = sorted(policy.grades, key=policy.grades.__getitem__)
    limits = [words.exact_percent(policy.grades[name]) for name in names[:-1]]
    return dict(zip(names, map(words.band, [None, *limits], [*limits, None]), strict=True))


def rule_scale_notes(model: Model) -> Iterator[str]:
    """Yield the notes that say what the score and the grade of a single tree's rule stand for."""
    policy = model.policy
    if not (policy and model.decisions):
        return
    if policy.score:
        yield points_meaning(policy.score)
    if policy.grades:
        grades = [f"{words.quoted(name)} for {probabilities}" for name, probabilities in grade_ranges(policy).items()]
        yield f"The grade goes by the probability: {'; '.join(grades)}."
    if policy.overrides and (policy.score or policy.grades):
        yield "A policy rule changes no row's score or grade."


def rule_scale_lines(model: Model, leaf: int) -> Iterator[str]:
    """Yield the lines that give the score and the grade of a single tree's rule, if the policy has them."""
    if decisions := model.decisions:
        score = model.node_scores[[leaf], model.deciding_score]
        if decisions.points:
            yield f"Score: {decisions.points(score)[0]} points"
        if decisions.grades:
            yield f"Grade: {words.quoted(decisions.grades(score)[0])}"


def probability_at(model: Model, score: float) -> str:
    """Return the probability of the positive class at one deciding score of an ensemble, to four digits."""
    return words.rounded_percent(_probabilities(model, np.array([score]))[0])


def probability_ranges(model: Model, edges: Sequence[float]) -> list[str]:
    """Return the least and the greatest probability in each band of an ensemble's scores, as in "20% to 30%"."""
    starts = _probabilities(model, np.array([-np.inf, *np.nextafter(edges, np.inf)]))
    ends = _probabilities(model, np.array([*edges, np.inf]))
    return [" to ".join(map(words.rounded_percent, sorted(pair))) for pair in zip(starts, ends, strict=True)]


def _probabilities(model: Model, scores: Floats) -> Floats:
    raw = np.tile(scores[:, None], model.n_scores)
    return model.outputs(raw)[:, model.positive or 0].clip(0, 1)  # where the score is the probability, it has no ends

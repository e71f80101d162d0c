"""The from/to table: which answers can become which, how many rows make each move, and by what cause."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import product

import numpy as np

from tree2code.ir import Floats, Label
from tree2code.reports.changes.answers import Answerer, Route, most_adverse_first
from tree2code.reports.changes.results import Answer, Cause, Counts, Move, Part, ValueShifts, total
from tree2code.reports.changes.rows import ScoredRows

RoutePairs = Sequence[tuple[Route, Route, Counts]]  # an old route, a new route, and the rows that take both
WordPairs = set[tuple[Label, Label]]  # an old answer and a new answer, each in its model's own word

_PARTS_THAT_MOVE_ANY_ROW: set[Part] = {"tree", "inputs", "overrides"}


def count_routes(rows: ScoredRows) -> RoutePairs:
    """Return each pair of routes that some row takes, with its counts."""
    old, new = rows.old.routed, rows.new.routed
    counts = rows.outcomes.counts_by_pair(old.positions, new.positions)
    return [(old.routes[was], new.routes[now], of_pair) for (was, now), of_pair in counts.items()]


def moves_between(answers: Sequence[Answer], possible: WordPairs, routes: RoutePairs | None) -> list[Move]:
    """Return every cell of the from/to table. Without `routes`, they have no counts."""
    parts = defaultdict(list)
    for was, now, of_pair in routes or ():
        parts[was.meaning, now.meaning].append(of_pair)
    moves = []
    for before, after in product(answers, repeat=2):
        taken = parts.get((before.meaning, after.meaning), [])
        is_possible = before == after or (before.old, after.new) in possible or bool(taken)
        moves.append(Move(before.old, after.new, is_possible, None if routes is None else total(taken)))
    return moves


def causes_of_moves(answers: Sequence[Answer], routes: RoutePairs) -> list[Cause]:
    """Return the rows that are decided differently, by what decides them. The newly declined come first."""
    parts = defaultdict(list)
    for was, now, counts in routes:
        if was.meaning != now.meaning:
            first_reason = next(iter(was.reasons if now.meaning == "approve" else now.reasons), None)
            parts[was.meaning, now.meaning, was.cause, now.cause, first_reason].append(counts)
    of_meaning = {answer.meaning: answer for answer in answers}
    causes = [
        Cause(of_meaning[before].old, of_meaning[after].new, old_cause, new_cause, first_reason, total(counts))
        for (before, after, old_cause, new_cause, first_reason), counts in parts.items()
    ]
    return most_adverse_first(answers, sorted(causes, key=lambda cause: -cause.counts.weight))


def count_other_reasons(routes: RoutePairs) -> int:
    """Return how many rows get the same decision from both models, with reasons from both, but not the same ones."""
    return sum(
        counts.rows
        for was, now, counts in routes
        if was.meaning == now.meaning and was.reasons and now.reasons and was.reasons != now.reasons
    )


def value_shifts(rows: ScoredRows) -> ValueShifts:
    """Return how the values of two regressions compare."""
    old_values, new_values = (side.answerer.model.predictions(side.raw) for side in (rows.old, rows.new))
    counts = rows.outcomes.counts
    return ValueShifts(
        counts(new_values > old_values), counts(new_values == old_values), counts(new_values < old_values)
    )


def moves_not_ruled_out(was: Answerer, now: Answerer, answers: Sequence[Answer], changed: set[Part]) -> WordPairs:
    """Return the moves that two models may make, if they have no regions to show which they do.

    Where the trees, the inputs and the overrides are the same, a row has one raw score under both, and only the
    edges between the decisions can have moved.
    """
    if changed & _PARTS_THAT_MOVE_ANY_ROW or now.bad_class is None:
        pairs = set(product(_can_give(was, answers), _can_give(now, answers)))
    else:
        pairs = set()
        scores = np.unique([*_scores_at_edges(was), *_scores_at_edges(now)])
        for before, after in zip(_verdicts_at(was, scores), _verdicts_at(now, scores), strict=True):
            pairs.update(product(before, after))
    return {(was.own_word(before), now.own_word(after)) for before, after in pairs}


def _can_give(answerer: Answerer, answers: Sequence[Answer]) -> list[Label]:
    never_refers = answerer.gives_decisions and not answerer.model.decisions
    return [answer.meaning for answer in answers if not (never_refers and answer.meaning == "refer")]


def _scores_at_edges(answerer: Answerer) -> list[float]:
    """Return a deciding score on each side of every edge between a model's answers."""
    model = answerer.model
    edges = [0.0, 0.5]  # without a cut-off, the classes meet at log-odds of 0, or at a share of a half
    if model.decisions and model.decisions.by_score:
        edges = list(model.decisions.by_score.verdicts.edges)
    elif model.cutoff:
        edges = [model.cutoff.threshold]
    return [-np.inf, *edges, *np.nextafter(edges, np.inf), np.inf]


def _verdicts_at(answerer: Answerer, scores: Floats) -> list[list[Label]]:
    """Return the answers that a row may get at each deciding score, if no override takes it."""
    model = answerer.model
    if model.decisions and model.decisions.by_score:
        verdicts = model.decisions.by_score.verdicts(scores).tolist()
        return [["decline", "refer"] if verdict == "decline" else [verdict] for verdict in verdicts]
    if model.n_scores > 1:  # the other class's score is not known
        return [[answerer.approval, answerer.rejection]] * len(scores)
    return [[meaning] for meaning in answerer.of_scores(scores[:, None])]

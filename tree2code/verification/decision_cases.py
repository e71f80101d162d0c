"""Derives the cases that test how an ensemble decides: its cut-offs, grades, points, ties and wordings.

No row may have a score that lies exactly on a cut-off, or two contributions that tie. So most cases are made-up sums,
which a runner feeds to its code in the place of the trees' own. Whole rows on both sides of each edge then show that
the two stages are joined up.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tree2code.analysis.probes import Prober
from tree2code.ir import Floats, Model, Tree
from tree2code.ir.decisions import LEAST_CONTRIBUTION, ByScore
from tree2code.ir.score_scales import Bands, Linear

_RANKING_CASES = 400
_AMOUNTS = (-1.0, 0.0, LEAST_CONTRIBUTION, 0.25, 0.5, 0.5, 1.0)  # few, so that ties are common
_SCORES_BETWEEN_EDGES = np.linspace(-8, 8, 33)
_POINTS_TO_CHECK = 20
_SEARCH_ROUNDS = 4
_TREE_WALKS_PER_ROUND = 100_000
_ROWS_ON_EACH_SIDE = 3


class MadeUpSums(NamedTuple):
    """Rows, each with the sums that it is to be decided by, whatever its trees give."""

    rows: Floats
    raw: Floats  # (rows, raw scores)
    contributions: Floats  # (rows, inputs). An input that no tree contributes to has 0


def decision_edges(model: Model) -> list[float]:
    """Return the deciding scores at which the class, the decision or the grade changes."""
    edges = [model.cutoff.threshold] if model.cutoff else []
    if decisions := model.decisions:
        edges += decisions.by_score.verdicts.edges if decisions.by_score else ()
        edges += decisions.grades.edges if decisions.grades else ()
    return sorted(set(edges))


def made_up_sums(model: Model, some_rows: Floats) -> MadeUpSums:
    """Return the cases for an ensemble that has a calibration or decisions. `some_rows` are any varied rows."""
    rng = np.random.default_rng(0)
    parts = list(_parts(model, some_rows, rng))
    rows, scores, raising = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    raw = np.zeros((len(rows), model.n_scores))
    raw[:, model.deciding_score] = scores
    return MadeUpSums(rows, raw, model.risk_sign * raising + 0.0)


def _parts(model: Model, some_rows: Floats, rng: np.random.Generator) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Yield rows, their deciding scores, and how much each input raises their risk."""
    by_score = model.decisions.by_score if model.decisions else None
    ranked = list(by_score.wording_trees) if by_score else []

    def random_amounts(count: int) -> Floats:
        amounts = np.zeros((count, len(model.features)))
        amounts[:, ranked] = rng.choice(_AMOUNTS, (count, len(ranked)))
        # Some rows have many factors that raise them, and some have few or none.
        return np.where(rng.random(amounts.shape) < rng.random((count, 1)), amounts, 0.0)

    scores = _scores_at_edges(model)
    plain_rows = some_rows[[_row_without_override(model, some_rows)]]
    yield plain_rows.repeat(len(scores), axis=0), scores, random_amounts(len(scores))
    if model.decisions is None or by_score is None:
        return

    declining, approving = _extreme_scores(model, by_score)
    override_rows = _probes(model, model.decisions.tree)
    for score in (declining, approving):
        yield override_rows, np.full(len(override_rows), score), random_amounts(len(override_rows))

    varied = _mixed(np.vstack([some_rows, plain_rows.repeat(len(some_rows), axis=0)]), _RANKING_CASES, rng)
    yield varied, np.full(len(varied), declining), random_amounts(len(varied))
    for feature_index, tree in by_score.wording_trees.items():
        values = np.unique(_probes(model, tree)[:, feature_index]).repeat(2)
        rows = plain_rows.repeat(len(values), axis=0)
        rows[:, feature_index] = values
        amounts = np.zeros(rows.shape)
        amounts[:, feature_index] = np.tile([1.0, np.nextafter(LEAST_CONTRIBUTION, 1)], len(values) // 2)
        yield rows, np.full(len(rows), declining), amounts


def _scores_at_edges(model: Model) -> Floats:
    """Return each edge of each scale with the scores just beside it, and some scores between."""
    edges = decision_edges(model)
    points = model.decisions.points if model.decisions else None
    for scale in (model.curve.shape if model.curve else None, points):
        if isinstance(scale, Bands):
            edges += scale.edges
    usual = _SCORES_BETWEEN_EDGES if model.link.uses_exp else np.linspace(0, 1, len(_SCORES_BETWEEN_EDGES))
    if isinstance(points, Linear):
        edges = [edge for edge in edges if abs(edge / points.step) < 1e9]  # its points must fit an integer
        edges += _steps_of(points, usual[0], usual[-1]).tolist()
    at_edges = np.array(edges)
    scores = np.concatenate([at_edges, np.nextafter(at_edges, np.inf), np.nextafter(at_edges, -np.inf), usual])
    # Some engines take a number just beside zero for zero.
    is_tiny = (scores != 0) & (np.abs(scores) < 1e-300)
    return np.unique(np.where(is_tiny, np.sign(scores) * 1e-300, scores))


def _steps_of(points: Linear, lowest: float, highest: float) -> Floats:
    """Return some of the scores after which the points change, each found by bisection."""
    low = np.linspace(lowest, highest, _POINTS_TO_CHECK)
    high = low + 2 * abs(points.step)
    for _ in range(80):
        middle = (low + high) / 2
        is_same = points(middle) == points(low)
        low, high = np.where(is_same, middle, low), np.where(is_same, high, middle)
    return low


def _extreme_scores(model: Model, by_score: ByScore) -> tuple[float, float]:
    """Return a score on the riskier side of every verdict's edge, and one on the safer side."""
    # A cut-off of 0 or 1 is an edge that no score reaches, and whose points would fit no integer.
    edges = [edge for edge in by_score.verdicts.edges if abs(edge) < 1e100] or [0.0]
    low, high = edges[0] - 1, edges[-1] + 1
    return (high, low) if model.risk_sign > 0 else (low, high)


def _row_without_override(model: Model, rows: Floats) -> int:
    """Return the position of a row that no override takes, if there is one. Of those, it has fewest gaps."""
    penalties = np.isnan(rows).mean(axis=1)
    if model.decisions:
        is_overridden = np.array([outcome.override is not None for outcome in model.decisions.outcomes])
        penalties += 2 * is_overridden[model.outcome_indices(rows)]
    return int(penalties.argmin())


def _probes(model: Model, tree: Tree) -> Floats:
    """Return rows on both sides of each split of a tree of the decisions."""
    prober = Prober(Model(model.features, trees=(tree,), base=(0.0,)))
    return np.concatenate([probes.rows for probes in (*prober.at_splits(0), *prober.at_rule_edges(0))])


def _mixed(rows: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Return new rows, each of whose cells comes from any of the given rows."""
    return np.take_along_axis(rows, rng.integers(len(rows), size=(count, rows.shape[1])), axis=0)


def rows_beside_edges(model: Model, some_rows: Floats) -> Floats:
    """Return whole rows whose scores lie close to each cut-off and grade boundary, on each side that a search finds."""
    rng = np.random.default_rng(0)
    edges = decision_edges(model)
    count = max(100, min(1_000, _TREE_WALKS_PER_ROUND // len(model.trees)))
    nearest = _nearest_to_edges(model, _mixed(some_rows, count, rng), edges)
    for _ in range(_SEARCH_ROUNDS):
        parents = nearest[rng.integers(len(nearest), size=count)]
        children = np.where(rng.random(parents.shape) < 0.2, _mixed(some_rows, count, rng), parents)
        nearest = _nearest_to_edges(model, np.vstack([nearest, children]), edges)
    return nearest


def _nearest_to_edges(model: Model, rows: Floats, edges: list[float]) -> Floats:
    scores, first_rows = np.unique(model.raw_scores(rows)[:, model.deciding_score], return_index=True)
    beside = np.searchsorted(scores, edges, side="right")[:, None] + np.arange(-_ROWS_ON_EACH_SIDE, _ROWS_ON_EACH_SIDE)
    nearest: Floats = rows[first_rows[np.unique(beside.clip(0, len(scores) - 1))]]
    return nearest

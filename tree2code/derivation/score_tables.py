"""Groups an ensemble's rows by score band, cut-off, decision and grade, for its sheet."""

from collections.abc import Iterator
from typing import Literal

import numpy as np

from tree2code.analysis.sample import Sample
from tree2code.derivation.banding import Tallier, ranges_between, round_edges
from tree2code.ir import Bools, Floats, Model
from tree2code.ir.metadata import CutoffLine, DecisionRoute, ScoreBand, ScoreTables, Tally
from tree2code.ir.policy import VERDICTS
from tree2code.tables.scoring.output_columns import ScoredRows

_TENTHS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_APPROVAL_RATES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95)


def measure_score_tables(model: Model, rows: Sample, scored: ScoredRows) -> ScoreTables | None:
    """Return the tables of an ensemble, on all of the rows. A single tree has its rules' counts instead."""
    if model.is_single_tree:
        return None
    tallier = Tallier(model, rows, scored.raw)
    return ScoreTables(
        overall=tallier.tally(np.ones(len(rows.encoded), bool)),
        bands=tuple(_bands(model, tallier, scored)),
        cutoffs=_cutoffs(model, tallier, scored.raw) if model.can_decide else (),
        routes=tuple(_routes(model, tallier, scored)),
        grades=_grades(model, tallier, scored),
    )


def _bands(model: Model, tallier: Tallier, scored: ScoredRows) -> Iterator[ScoreBand]:
    edges = round_edges(tallier.predicted, tallier.weights, _TENTHS)
    band_of_row = np.searchsorted(edges, tallier.predicted)
    points = scored.column("score") if model.decisions and model.decisions.points else None
    for band, (above, at_most) in enumerate(ranges_between(edges)):
        is_inside = band_of_row == band
        points_range = None if points is None else (int(points[is_inside].min()), int(points[is_inside].max()))
        yield ScoreBand(above, at_most, tallier.tally(is_inside), points_range)


def _cutoffs(model: Model, tallier: Tallier, raw: Floats) -> tuple[CutoffLine, ...]:
    """Return a line for the model's own cut-off and for some round ones, from the strictest up."""
    passes = model.class_indices(raw) != model.positive
    lines = [CutoffLine(None, tallier.tally(passes))] if passes.any() else []
    for probability in round_edges(tallier.predicted, tallier.weights, _APPROVAL_RATES).tolist():
        would_pass = tallier.predicted <= probability
        if not np.array_equal(would_pass, passes):
            lines.append(CutoffLine(probability, tallier.tally(would_pass)))
    return tuple(sorted(lines, key=lambda line: line.passed.rows))


def _routes(model: Model, tallier: Tallier, scored: ScoredRows) -> Iterator[DecisionRoute]:
    if not (model.policy and model.decisions and model.decisions.by_score):
        return
    decisions = scored.column("decision")
    is_overridden = scored.column("override_id").astype(bool)
    verdicts = model.decisions.by_score.verdicts(scored.raw[:, model.deciding_score])
    for verdict in VERDICTS:
        has_decision = decisions == getattr(model.policy.decision, verdict)
        has_verdict = verdicts == verdict
        parts: dict[Literal["score", "reason", "override"], Bools] = {
            "score": has_decision & ~is_overridden & has_verdict,
            "reason": has_decision & ~is_overridden & ~has_verdict,
            "override": has_decision & is_overridden,
        }
        yield from (DecisionRoute(verdict, cause, tallier.tally(part)) for cause, part in parts.items() if part.any())


def _grades(model: Model, tallier: Tallier, scored: ScoredRows) -> dict[str, Tally]:
    if not (model.decisions and model.decisions.grades):
        return {}
    bands = model.decisions.grades
    band_of_row = np.searchsorted(bands.edges, scored.raw[:, model.deciding_score])
    return {bands.values[band]: tallier.tally(band_of_row == band) for band in np.unique(band_of_row).tolist()}

"""Divides rows into bands with round edges, and tallies what a model predicts for each and how it turned out."""

from collections.abc import Sequence

import numpy as np

from tree2code.analysis.sample import Sample
from tree2code.analysis.thresholds import short_thresholds
from tree2code.ir import Bools, Floats, Ints, Model
from tree2code.ir.evidence import Outcomes
from tree2code.ir.metadata import Tally
from tree2code.ir.records import brief

_LEEWAY = 0.01  # the share of the rows by which an edge may miss its place, to be a rounder number


def round_edges(values: Floats, weights: Floats, shares: Sequence[float]) -> Floats:
    """Return short numbers that have about these shares of the weight at or below them. No band between is empty.

    If there are no more distinct values than bands, each gets its own.
    """
    is_finite = np.isfinite(values)
    distinct, which = np.unique(values[is_finite], return_inverse=True)
    if len(distinct) <= len(shares) + 1:
        return short_thresholds(distinct[:-1], distinct[1:])
    cumulative = np.bincount(which, weights[is_finite]).cumsum()
    cumulative /= cumulative[-1]
    # An edge that would fall among the rows of the highest value goes just below them.
    low = np.searchsorted(cumulative, np.array(shares) - _LEEWAY).clip(max=len(distinct) - 2)
    high = np.searchsorted(cumulative, np.array(shares) + _LEEWAY).clip(low + 1, len(distinct) - 1)
    edges = short_thresholds(distinct[low], distinct[high])
    _, firsts = np.unique(np.searchsorted(distinct, edges, side="right"), return_index=True)
    return edges[firsts]


def ranges_between(edges: Floats) -> list[tuple[float | None, float | None]]:
    """Return the lower and the upper edge of each band. The two outer ends are None."""
    inner: list[float] = edges.tolist()
    return list(zip([None, *inner], [*inner, None], strict=True))


def tally_outcomes(model: Model, rows: Sample, group_of_row: Ints, n_groups: int) -> list[Outcomes]:
    """Return how each group of rows turned out. That takes outcomes, and two classes or a regression."""
    weights = rows.row_weights
    counts = np.bincount(group_of_row, minlength=n_groups).tolist()
    group_weights = map(brief, np.bincount(group_of_row, weights, n_groups).tolist())
    if rows.target is None or (model.classes and model.positive is None):
        return [Outcomes(count, weight, None) for count, weight in zip(counts, group_weights, strict=True)]
    outcome = rows.target == model.positive if model.classes else rows.target
    totals = map(brief, np.bincount(group_of_row, weights * outcome, n_groups).tolist())
    return list(map(Outcomes, counts, group_weights, totals))


class Tallier:
    """Tallies any part of some rows, given their raw scores."""

    def __init__(self, model: Model, rows: Sample, raw: Floats) -> None:
        outputs = model.outputs(raw)
        self.weights = rows.row_weights
        self._total_weight = self.weights.sum()
        self._actual = rows.target
        if model.classes:
            # With more than two classes there is no positive one, so each row is judged by the class that it is given.
            classes = model.class_indices(raw) if model.positive is None else np.full(len(raw), model.positive)
            self.predicted: Floats = outputs[np.arange(len(raw)), classes]
            self._actual = None if rows.target is None else (rows.target == classes).astype(float)
        else:
            self.predicted = outputs[:, 0]

    def mean(self, values: Floats, part: Bools) -> float:
        """Return the weighted mean of a part's values. The part must have some rows."""
        weights = self.weights * part
        return brief(float(weights @ values / weights.sum()))

    def tally(self, part: Bools) -> Tally:
        """Return the tally of a part, which must have some rows."""
        return Tally(
            rows=int(np.count_nonzero(part)),
            share=brief(float(self.weights @ part / self._total_weight)),
            predicted=self.mean(self.predicted, part),
            actual=None if self._actual is None else self.mean(self._actual, part),
        )

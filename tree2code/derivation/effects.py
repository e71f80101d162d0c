"""Measures the shape of each input's effect in an ensemble: its mean contribution in each band of its values."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from tree2code.analysis.sample import Sample
from tree2code.analysis.special_codes import amounts_in
from tree2code.derivation.banding import Tallier, ranges_between, round_edges
from tree2code.ir import Bools, Feature, Floats, Model
from tree2code.ir.contributions import sum_contributions
from tree2code.ir.metadata import EffectBand, Effects, InputEffect
from tree2code.ir.records import brief

_MOST_INPUTS = 30
_MOST_VALUES = 10  # the categories or special codes of one input that have bands of their own
_SHARES = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)  # an effect is often strongest in the tails
# A row takes a walk down every tree, so a large model is measured on fewer rows.
_TREE_WALKS = 1_000_000
_FEWEST_ROWS = 2_000
_MOST_ROWS = 10_000


class _Part(NamedTuple):
    """The rows of one band, and the fields of `EffectBand` that say which values they have."""

    kind: Literal["range", "code", "category", "others", "new", "missing"]
    rows: Bools
    above: float | None = None
    at_most: float | None = None
    value: float | None = None


def measure_effects(model: Model, development: Sample) -> Effects | None:
    """Return the effects of an ensemble's weightiest inputs, or None if it has no contributions."""
    if model.is_single_tree or not model.grounds.node_means:
        return None
    rows = development.at_most(int(np.clip(_TREE_WALKS // len(model.trees), _FEWEST_ROWS, _MOST_ROWS)))
    contributions = sum_contributions(model, rows.encoded)
    tallier = Tallier(model, rows, rows.raw_scores(model))
    sizes = np.average(np.abs(contributions), axis=0, weights=rows.weights)
    effects = []
    for feature_index in np.argsort(-sizes, kind="stable")[: min(_MOST_INPUTS, np.count_nonzero(sizes))].tolist():
        parts = _parts(model, model.features[feature_index], rows.encoded[:, feature_index], tallier.weights)
        bands = tuple(_band(tallier, part, contributions[:, feature_index]) for part in parts if part.rows.any())
        effects.append(InputEffect(feature_index, brief(sizes[feature_index] / sizes.sum()), bands))
    return Effects(len(rows.encoded), tuple(effects))


def _band(tallier: Tallier, part: _Part, contributions: Floats) -> EffectBand:
    mean = tallier.mean(contributions, part.rows)
    return EffectBand(part.kind, tallier.tally(part.rows), mean, part.above, part.at_most, part.value)


def _parts(model: Model, feature: Feature, column: Floats, weights: Floats) -> Iterator[_Part]:
    """Yield the bands of one input. Each row is in exactly one."""
    values = feature.prepare(column)
    is_missing = np.isnan(values)
    if feature.is_categorical:
        is_new = values == len(feature.categories)
        yield from _commonest("category", values, ~is_missing & ~is_new, weights)
        yield _Part("new", is_new)
    else:
        amounts = amounts_in(feature, column, model.policy)
        yield from _ranges(feature, amounts, weights)
        yield from _commonest("code", values, np.isnan(amounts) & ~is_missing, weights)
    yield _Part("missing", is_missing)


def _ranges(feature: Feature, amounts: Floats, weights: Floats) -> Iterator[_Part]:
    edges = round_edges(amounts, weights, _SHARES)
    if feature.whole or feature.kind == "date":  # the sheet words such an edge in whole numbers, or in days
        edges = np.unique(np.floor(edges) + 0.5)
    band_of_row = np.where(np.isnan(amounts), -1, np.searchsorted(edges, amounts))
    for band, (above, at_most) in enumerate(ranges_between(edges)):
        yield _Part("range", band_of_row == band, above, at_most)


def _commonest(kind: Literal["code", "category"], values: Floats, among: Bools, weights: Floats) -> Iterator[_Part]:
    """Yield a band for each of the commonest values among some rows, and one for all the others."""
    distinct, which = np.unique(values[among], return_inverse=True)
    commonest = distinct[np.argsort(-np.bincount(which, weights[among]), kind="stable")[:_MOST_VALUES]]
    for value in commonest.tolist():
        yield _Part(kind, values == value, value=value)
    yield _Part("others", among & ~np.isin(values, commonest))

"""Measures the shape of each input's effect in an ensemble: its mean contribution in each band of its values."""

from collections.abc import Iterator

import numpy as np

from tree2code.analysis.sample import Sample
from tree2code.derivation.banding import Tallier
from tree2code.derivation.input_bands import divide_by_input
from tree2code.ir import Floats, Model
from tree2code.ir.contributions import sum_contributions
from tree2code.ir.metadata import EffectBand, Effects, InputEffect
from tree2code.ir.records import brief

_MOST_INPUTS = 30
# A row takes a walk down every tree, so a large model is measured on fewer rows.
_TREE_WALKS = 1_000_000
_FEWEST_ROWS = 2_000
_MOST_ROWS = 10_000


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
        bands = tuple(_bands(model, rows, tallier, feature_index, contributions[:, feature_index]))
        effects.append(InputEffect(feature_index, brief(sizes[feature_index] / sizes.sum()), bands))
    return Effects(len(rows.encoded), tuple(effects))


def _bands(model: Model, rows: Sample, tallier: Tallier, feature_index: int, amounts: Floats) -> Iterator[EffectBand]:
    bands, band_of_row = divide_by_input(model, rows, feature_index)
    for position in np.unique(band_of_row).tolist():
        band, is_inside = bands[position], band_of_row == position
        mean = tallier.mean(amounts, is_inside)
        yield EffectBand(band.kind, tallier.tally(is_inside), mean, band.above, band.at_most, band.value)

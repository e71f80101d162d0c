"""Divides the rows into bands by the values of each input, and tallies how each band turned out."""

from typing import NamedTuple

import numpy as np

from tree2code.analysis.sample import Sample
from tree2code.analysis.special_codes import amounts_in
from tree2code.derivation.banding import ranges_between, round_edges, tally_outcomes
from tree2code.ir import Bools, Feature, Floats, Ints, Model
from tree2code.ir.evidence import BandKind, InputBand, InputBands

_MOST_INPUTS = 100
_MOST_VALUES = 10  # the categories or special codes of one input that have bands of their own
_SHARES = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)  # the risk often changes most in the tails
_ROWS_FOR_EDGES = 10_000
_LARGEST_COUNT = 1000  # a larger whole number is an amount, whose bands read better with round edges


class Values(NamedTuple):
    """The values that one band holds, as `InputBand` describes them."""

    kind: BandKind
    above: float | None = None
    at_most: float | None = None
    value: float | None = None


def measure_input_bands(model: Model, development: Sample) -> tuple[InputBands, ...]:
    """Return the bands of the inputs in use, and then of the others."""
    unused = sorted(set(range(len(model.features))) - set(model.used_features))
    measured = []
    for feature_index in [*model.used_features, *unused][:_MOST_INPUTS]:
        values, band_of_row = divide_by_input(model, development, feature_index)
        outcomes = tally_outcomes(model, development, band_of_row, len(values))
        bands = [
            InputBand(band.kind, tally, band.above, band.at_most, band.value)
            for band, tally in zip(values, outcomes, strict=True)
            if tally.rows
        ]
        measured.append(InputBands(feature_index, tuple(bands)))
    return tuple(measured)


def divide_by_input(model: Model, rows: Sample, feature_index: int) -> tuple[list[Values], Ints]:
    """Return an input's bands, some of which may be empty, and the band of each row."""
    feature = model.features[feature_index]
    column = np.ascontiguousarray(rows.encoded[:, feature_index])
    prepared = feature.prepare(column)
    is_missing = np.isnan(prepared)
    weights = rows.row_weights

    if feature.is_categorical:
        is_new = prepared == len(feature.categories)
        bands, band_of_row = _commonest("category", prepared, ~is_missing & ~is_new, weights)
        band_of_row[is_new] = len(bands)
        bands.append(Values("new"))
    else:
        amounts = amounts_in(feature, column, model.policy)
        bands, band_of_row = _ranges(feature, amounts, weights)
        is_code = np.isnan(amounts) & ~is_missing
        codes, code_of_row = _commonest("code", prepared, is_code, weights)
        band_of_row[is_code] = len(bands) + code_of_row[is_code]
        bands += codes
    band_of_row[is_missing] = len(bands)
    return [*bands, Values("missing")], band_of_row


def _ranges(feature: Feature, amounts: Floats, weights: Floats) -> tuple[list[Values], Ints]:
    stride = len(amounts) // _ROWS_FOR_EDGES + 1
    edges = round_edges(amounts[::stride], weights[::stride], _SHARES)
    if feature.kind == "date" or (feature.whole and np.all(np.abs(edges) < _LARGEST_COUNT)):
        edges = np.unique(np.floor(edges) + 0.5)  # the sheet words such an edge in days, or as "from 2 to 4"
    return [Values("range", *ends) for ends in ranges_between(edges)], np.searchsorted(edges, amounts)


def _commonest(kind: BandKind, values: Floats, among: Bools, weights: Floats) -> tuple[list[Values], Ints]:
    """Return a band for each of the commonest values among some rows, and a last one for all the others."""
    distinct, which = np.unique(values[among], return_inverse=True)
    commonest = np.argsort(-np.bincount(which, weights[among]), kind="stable")[:_MOST_VALUES]
    band_of_value = np.full(len(distinct), len(commonest))
    band_of_value[commonest] = np.arange(len(commonest))
    band_of_row = np.zeros(len(values), np.intp)
    band_of_row[among] = band_of_value[which]
    return [*(Values(kind, value=value) for value in distinct[commonest].tolist()), Values("others")], band_of_row

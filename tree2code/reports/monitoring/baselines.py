"""Measures the baselines that a model stores: the bins to watch, and the totals of its own rows in them."""

import numpy as np
from msgspec import structs

from tree2code.analysis.metrics import effective_rows
from tree2code.analysis.sample import Sample
from tree2code.analysis.special_codes import amounts_in
from tree2code.analysis.thresholds import short_thresholds
from tree2code.errors import Tree2CodeError
from tree2code.ir import Feature, Floats, Model
from tree2code.ir.metadata import Baselines, Totals, WatchedInput
from tree2code.ir.policy import special_codes_of
from tree2code.reports.monitoring.totals import HUGE, count_totals, watched_scores
from tree2code.tables.cells.float32 import as_written

_MAX_INPUTS = 60  # so that the counting query stays within every engine's limit on columns
_MAX_CATEGORIES = 20
_MAX_CODE_BINS = 420  # over all inputs, for the same reason
_MAX_ROWS_FOR_DECILES = 100_000
_DECILES = np.arange(1, 10) / 10
_JUST_BELOW_ZERO = -1e-300  # the nearest float is subnormal, and not every engine reads those
_MAX_CENTRE = 1e38  # a centre is rounded to float32


def baselines_of(model: Model) -> Baselines:
    """Return the model's baselines, or raise an error that says how to get some."""
    baselines = model.evaluation.baselines
    if baselines is None:
        raise Tree2CodeError("The model has no baselines. Make it with `tree2code train`, or `import --data`.")
    if any(watched.input >= len(model.features) for watched in baselines.watched):
        raise Tree2CodeError("The model's baselines watch an input that it lacks. Make the model again.")
    return baselines


def measure_baselines(model: Model, sample: Sample) -> Baselines:
    """Choose the bins to watch, and count the sample in them.

    Inputs and outputs are counted on all the rows. Outcomes are counted on the holdout, if there is one.
    """
    subsample = sample.at_most(_MAX_ROWS_FOR_DECILES).encoded
    watched = []
    indices = _inputs_to_watch(model)
    codes = {index: list(special_codes_of(model.policy, model.features[index])) for index in indices}
    n_inputs_with_codes = sum(map(bool, codes.values()))
    for index in indices:
        feature = model.features[index]
        values = feature.prepare(sample.encoded[:, index])
        if feature.is_categorical:
            watched.append(_watch_categories(index, values, len(feature.categories)))
        else:
            amounts = amounts_in(feature, sample.encoded[:, index], model.policy)
            bins = _watch_number(index, feature, amounts, amounts_in(feature, subsample[:, index], model.policy))
            if codes[index]:
                bins = structs.replace(
                    bins, codes=_bin_codes(codes[index], values, _MAX_CODE_BINS // n_inputs_with_codes)
                )
            watched.append(bins)
    score_edges = []
    if len(model.classes) <= 2:
        score_edges = _decile_edges(watched_scores(model, model.raw_scores(subsample)))

    all_bins = Baselines(watched, score_edges, totals={}, outcomes={})
    output_bins = Baselines([], score_edges, totals={}, outcomes={})
    unseen = sample.evaluation_rows
    totals = _count(model, all_bins, sample, None)
    return Baselines(watched, score_edges, totals, _count(model, output_bins, unseen, unseen.target))


def _count(model: Model, bins: Baselines, rows: Sample, target: Floats | None) -> Totals:
    weights = _effective_weights(rows)
    [totals] = count_totals(model, bins, rows.encoded, target, weights=weights, raw_scores=rows.raw_scores(model))
    return totals


def _inputs_to_watch(model: Model) -> list[int]:
    """Return the indices of the inputs to watch. If there are too many, those that the model uses are preferred."""
    readable = [
        index for index, feature in enumerate(model.features) if feature.categories or not feature.is_categorical
    ]
    used_first = sorted(readable, key=lambda index: index not in model.used_features)
    return sorted(used_first[:_MAX_INPUTS])


def _effective_weights(sample: Sample) -> Floats | None:
    """Return the weights, scaled to add up to the effective sample size, which the tests take as the number of rows."""
    weights = sample.weights
    if weights is None:
        return None
    scale = float(effective_rows(weights) / weights.sum())
    return weights * scale


def _watch_categories(feature_index: int, codes: Floats, n_categories: int) -> WatchedInput:
    """Return bins for the commonest categories of an input."""
    known_codes = codes[codes < n_categories].astype(np.intp)
    counts = np.bincount(known_codes, minlength=n_categories)
    commonest = np.argsort(-counts, kind="stable")[:_MAX_CATEGORIES]
    return WatchedInput(feature_index, edges=[], categories=sorted(commonest.tolist()), centre=0.0)


def _watch_number(feature_index: int, feature: Feature, values: Floats, subsample: Floats) -> WatchedInput:
    """Return bins for a numeric input. The range is that of all its amounts, and the deciles those of a subsample."""
    values = values[np.abs(values) < HUGE]  # this drops NaN too
    subsample = subsample[np.abs(subsample) < HUGE]
    if not len(subsample):
        return WatchedInput(feature_index, edges=[0.0, 0.0], categories=[], centre=0.0)
    ends = np.array([values.min(), values.max()])
    if not feature.float32_as_written:
        ends = _with_float32_readings(ends)
    lowest = ends.min()
    below_lowest = _JUST_BELOW_ZERO if lowest == 0 else float(np.nextafter(lowest, -np.inf))
    edges = [below_lowest, *_decile_edges(subsample), float(ends.max())]
    median = np.median(subsample).clip(-_MAX_CENTRE, _MAX_CENTRE)
    return WatchedInput(feature_index, edges, categories=[], centre=float(np.float32(median)))


def _bin_codes(codes: list[float], values: Floats, max_bins: int) -> list[list[float]]:
    """Return a bin for each special code. If there are too many, the rarest share the last."""
    if len(codes) <= max_bins:
        return [[code] for code in sorted(codes)]
    commonest_first = sorted(codes, key=lambda code: -np.count_nonzero(values == code))
    own_bins = [[code] for code in sorted(commonest_first[: max_bins - 1])]
    return [*own_bins, sorted(commonest_first[max_bins - 1 :])]


def _with_float32_readings(values: Floats) -> Floats:
    """Add each value's two readings as a 32-bit float. The same cell is 0.6 in a file, and 0.60000002 in a frame."""
    narrow = values[np.abs(values) <= np.finfo(np.float32).max].astype(np.float32)
    return np.concatenate([values, narrow.astype(np.float64), as_written(narrow)])


def _decile_edges(values: Floats) -> list[float]:
    """Return up to nine edges that cut the values into tenths.

    Each lies between two distinct values, so that no rounding can move a value across it.
    """
    distinct = np.unique(values)
    first_above = np.searchsorted(distinct, np.quantile(values, _DECILES), side="right")
    first_above = np.unique(first_above.clip(max=len(distinct) - 1))
    first_above = first_above[first_above > 0]
    return list(short_thresholds(distinct[first_above - 1], distinct[first_above]).tolist())

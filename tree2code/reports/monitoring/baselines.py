"""What monitoring counts. A layout says which cells there are; totals are the counts in them, by name."""

from collections import Counter

import numpy as np

from tree2code.analysis.metrics import effective_rows
from tree2code.analysis.sample import Sample
from tree2code.analysis.thresholds import short_thresholds
from tree2code.errors import Tree2CodeError
from tree2code.ir import Feature, Floats, Ints, Model
from tree2code.ir.metadata import Baselines, Totals, WatchedInput

MOST_INPUTS = 60  # so that the counting query stays within every engine's limit on columns
_MOST_CATEGORIES = 20
_BINS = 10


def baselines_of(model: Model) -> Baselines:
    """Return the model's baselines, or raise an error that says how to get some."""
    baselines = model.evaluation.baselines
    if baselines is None:
        raise Tree2CodeError("The model has no baselines. Make it with `tree2code train`, or `import --data`.")
    if any(watched.input >= len(model.features) for watched in baselines.watched):
        raise Tree2CodeError("The model's baselines watch an input that it lacks. Make the model again.")
    return baselines


def measure_baselines(model: Model, sample: Sample) -> Baselines:
    """Choose the cells to watch, and count the sample in them."""
    spread = sample.at_most(100_000).encoded
    readable = [at for at, feature in enumerate(model.features) if feature.categories or not feature.is_categorical]
    chosen = sorted(sorted(readable, key=lambda at: at not in model.used_features)[:MOST_INPUTS])
    watched = [_watch(at, model.features[at], sample.encoded[:, at], spread[:, at]) for at in chosen]
    edges = _deciles(scores(model, model.raw_scores(spread))) if len(model.classes) < 3 else []
    judged = sample.evaluation_rows
    [totals] = count_totals(
        model, Baselines(watched, edges, {}, {}), sample.encoded, None, weights=_as_evidence(sample)
    )
    [outcomes] = count_totals(
        model, Baselines([], edges, {}, {}), judged.encoded, judged.target, weights=_as_evidence(judged)
    )
    return Baselines(watched, edges, totals, outcomes)


def _as_evidence(sample: Sample) -> Floats | None:
    """The weights, scaled to add up to the effective number of rows, which the tests take for the baseline's size."""
    weights = sample.weights
    return None if weights is None else weights * (effective_rows(weights) / weights.sum())


def _watch(at: int, feature: Feature, column: Floats, some: Floats) -> WatchedInput:
    values, some = feature.prepare(column), feature.prepare(some)
    if feature.is_categorical:
        counts = np.bincount(
            values[values < len(feature.categories)].astype(np.intp), minlength=len(feature.categories)
        )
        return WatchedInput(at, [], sorted(np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES].tolist()), 0.0)
    values, some = values[np.abs(values) < 1e100], some[np.abs(some) < 1e100]
    if not len(some):
        return WatchedInput(at, [0.0, 0.0], [], 0.0)
    below = float(np.nextafter(values.min(), -np.inf)) if values.min() else -1e-300
    return WatchedInput(
        at, [below, *_deciles(some), float(values.max())], [], float(np.float32(np.median(some).clip(-1e38, 1e38)))
    )


def _cell_of(watched: WatchedInput, feature: Feature, prepared: Floats) -> Ints:
    if watched.edges:
        return np.searchsorted([*watched.edges, np.inf], prepared)  # NaN sorts last
    cell = np.full(len(feature.categories) + 2, len(watched.categories))
    cell[watched.categories] = np.arange(len(watched.categories))
    cell[-2:] = watched.cells - 2, watched.cells - 1
    return cell.take(np.where(np.isnan(prepared), -1, prepared).astype(np.intp))


def _deciles(values: Floats) -> list[float]:
    """Cuts between distinct values, so that no rounding can move a value across one."""
    distinct = np.unique(values)
    above = np.unique(np.searchsorted(distinct, np.quantile(values, np.arange(1, _BINS) / _BINS), side="right"))
    above = np.unique(above.clip(max=len(distinct) - 1))
    above = above[above > 0]
    return list(short_thresholds(distinct[above - 1], distinct[above]).tolist())


def scores(model: Model, raw: Floats) -> Floats:
    return model.outputs(raw)[:, model.positive or 0]


def decision_words(model: Model) -> list[str]:
    return sorted({outcome.decision for outcome in model.decisions.outcomes}) if model.decisions else []


def count_totals(
    model: Model,
    layout: Baselines,
    encoded: Floats,
    target: Floats | None,
    period: Ints | None = None,
    weights: Floats | None = None,
) -> list[Totals]:
    """The totals of each period, numbered from 0. monitor_sql.py counts the same in SQL."""
    period = np.zeros(len(encoded), np.intp) if period is None else period
    periods = int(period.max(initial=0)) + 1
    totals: list[Totals] = [{} for _ in range(periods)]

    def add(name: str, cell: Ints, amounts: Floats | None = None) -> None:
        if weights is not None:
            amounts = weights if amounts is None else amounts * weights
        size = int(cell.max(initial=0)) + 1
        if periods * size == 1 and amounts is not None:  # far quicker than counting into one cell
            sums = amounts.sum(keepdims=True)
        else:
            sums = np.bincount(cell if periods == 1 else period * size + cell, amounts, periods * size)
        for at in np.flatnonzero(sums).tolist():
            totals[at // size][f"{name}_{at % size}"] = float(sums[at])

    zero = np.zeros(len(encoded), np.intp)
    leaves = model.walker.leaves(encoded) if model.is_single_tree else None
    raw = model.raw_scores(encoded) if leaves is None else model.node_scores.take(leaves, 0)
    add("rows", zero)
    for each in layout.watched:
        prepared = model.features[each.input].prepare(np.ascontiguousarray(encoded[:, each.input]))
        add(f"input{each.input}", _cell_of(each, model.features[each.input], prepared))
        if each.edges:
            offsets = np.where(np.abs(prepared) < 1e100, prepared - each.centre, 0.0)
            add(f"sum{each.input}", zero, offsets)
            add(f"squares{each.input}", zero, offsets * offsets)
    segment = band = np.searchsorted(layout.score_edges, scores(model, raw))
    add("band", band)
    if leaves is not None:
        add("rule", segment := model.rule_numbers[leaves])
    if model.classes:
        add("class", model.class_indices(raw))
    if model.decisions:
        position = np.searchsorted(decision_words(model), [each.decision for each in model.decisions.outcomes])
        add("decision", position[model.outcome_indices(encoded)])
    if target is not None:
        hits = np.nan_to_num(target)
        if model.classes:  # the positive class; with many, the predicted one
            hits = 1.0 * (target == (model.class_indices(raw) if model.positive is None else model.positive))
        for name, amounts in (("known", 1.0 * ~np.isnan(target)), ("hits", hits), ("hitsquares", hits * hits)):
            add(name, segment, amounts)
    return totals


def add_totals(*parts: Totals) -> Totals:
    whole: Counter[str] = Counter()
    for part in parts:
        whole.update(part)
    return dict(whole)

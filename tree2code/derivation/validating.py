"""Measures a model on the samples of its own table, and chooses the bands in which all samples are compared."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from tree2code.analysis.sample import EncodedTable, Sample, out_of_sample_rows
from tree2code.derivation.banding import round_edges
from tree2code.ir import Model
from tree2code.ir.records import brief
from tree2code.ir.validation import SampleFigures, Validation
from tree2code.reports.evaluation.exposure import with_doubt
from tree2code.reports.evaluation.measuring import measure_sample, predictions_of
from tree2code.reports.evaluation.samples import ScoredSample, by_holdout, score_table

MAX_RULES_COMPARED = 250  # a larger tree's rules are too many to read, and too thin to judge one by one
_TENTHS = tuple(tenth / 10 for tenth in range(1, 10))


def validate_on_own_table(model: Model, rows: EncodedTable, sample: Sample) -> Validation:
    """Return the figures of the table that the model is derived on. `sample` has its rows with outcomes and weight."""
    if len(sample.encoded) == len(rows.encoded):
        is_seen, raw = ~sample.out_of_sample, sample.raw_scores(model)
    else:
        is_seen, raw = ~out_of_sample_rows(model, rows), None
    table = score_table(model, rows, own_table_name(model), is_seen, raw)
    samples = by_holdout(model, with_doubt(model, table, rows, seen=None))
    edges = band_edges(model, samples[:1])
    return Validation(tuple(to_store(measure_sample(model, each, edges)) for each in samples), edges)


def own_table_name(model: Model) -> str:
    """Return what a model's own table is called as a whole: by its role, or by its name if it was only measured."""
    data = model.provenance.data
    assert data
    return data.name if data.role == "sample" and data.name else data.role


def band_edges(model: Model, samples: Sequence[ScoredSample]) -> tuple[float, ...] | None:
    """Return the edges of about ten bands of the samples' predictions, or None if they are compared by rule."""
    if len(model.classes) > 2 or (model.is_single_tree and model.n_leaves <= MAX_RULES_COMPARED):
        return None
    predictions = np.concatenate([predictions_of(model, sample.raw) for sample in samples])
    weights = np.concatenate([sample.weights for sample in samples])
    edges = round_edges(predictions[weights > 0], weights[weights > 0], _TENTHS)
    return tuple(sorted(set(map(brief, edges.tolist()))))


def to_store(figures: SampleFigures) -> SampleFigures:
    """Return a sample's figures with no more digits than a model's file keeps."""
    return msgspec.convert(_with_brief_floats(msgspec.to_builtins(figures)), SampleFigures)


def _with_brief_floats(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _with_brief_floats(item) for key, item in data.items()}
    if isinstance(data, list | tuple):
        return [_with_brief_floats(item) for item in data]
    return brief(data) if isinstance(data, float) else data

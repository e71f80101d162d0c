"""Prepares the table that an edit or a refresh counts its rates on."""

from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from tree2code.analysis.counting import describe_data
from tree2code.analysis.sample import EncodedTable, Sample, holds_training_rows
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.ir.metadata import DataOrigin, Role, Weighting
from tree2code.ir.policy import CalibrationMethod
from tree2code.tables import Dataset
from tree2code.training.fitting import class_factors
from tree2code.training.regrowing import as_dataset


@dataclass(frozen=True, eq=False)
class CountedTable:
    """A table, and how a model's rates are to be counted on it."""

    rows: EncodedTable  # all of them, even those with no outcome
    sample: Sample  # those with an outcome and a weight; the holdout is out of sample
    development: Dataset  # the rows that rates are counted on and splits are chosen by, with any class weights
    origin: DataOrigin  # what the new model will record of the table
    weighting: Weighting | None  # the model's, with the factors of any class weights
    curve: CalibrationMethod | None  # the calibration to fit again to the counted rates


def table_for_edit(model: Model, rows: EncodedTable) -> CountedTable:
    """Return the table for an edit. If it is the training table, its holdout stays apart."""
    provenance = model.provenance
    earlier = provenance.data
    is_first_table = earlier is None and not provenance.measured_before
    origin = _describe(model, rows, "training" if is_first_table else "refresh")
    if earlier and earlier.sha256 == origin.sha256 and earlier.role != "sample":
        origin = structs.replace(earlier, weight=origin.weight)
    elif earlier and earlier.holdout and holds_training_rows(earlier, rows):
        raise Tree2CodeError(
            "The data holds the training rows in another order, so the holdout cannot be told from the others. "
            "Give them in the order that they had in training."
        )
    curve = None
    if provenance.calibration and provenance.calibration.method != "refresh":
        curve = provenance.calibration.method
    return _counted_table(model, rows, origin, curve)


def table_for_refresh(model: Model, rows: EncodedTable) -> CountedTable:
    """Return the table for a refresh, which counts on all of its rows and fits no curve."""
    return _counted_table(model, rows, _describe(model, rows, "refresh"), curve=None)


def _describe(model: Model, rows: EncodedTable, role: Role) -> DataOrigin:
    known = rows.with_known_outcomes()
    origin = describe_data(rows.name, known.encoded, known.target, rows.file_sha256)
    earlier = model.provenance.data
    return structs.replace(origin, role=role, weight=rows.weight_column, group=earlier.group if earlier else None)


def _counted_table(
    model: Model, rows: EncodedTable, origin: DataOrigin, curve: CalibrationMethod | None
) -> CountedTable:
    sample = Sample.of_own_rows(replace(model, provenance=structs.replace(model.provenance, data=origin)), rows)
    development = sample.development
    data = as_dataset(model, development, class_weights=False)
    weighting = _weighting(model, sample)
    # Calibration takes the class weights out again. Without a curve to do that, they must not go in.
    stands_in_for_curve = model.provenance.calibration is not None and curve is None
    if weighting and weighting.class_factors and not stands_in_for_curve:
        factors = np.array(weighting.class_factors)
        data = replace(data, weights=development.row_weights * factors[data.target.astype(np.intp)])
    return CountedTable(rows, sample, data, origin, weighting, curve)


def _weighting(model: Model, sample: Sample) -> Weighting | None:
    """Return how the model was weighted, with the factors that training gave the classes.

    Those hold even for "balanced", since balancing new rows would hide a change in their rate. A format 1 file lacks
    them, so they are worked out from the rows that it counted or, if those had weights, from these.
    """
    weighting = model.provenance.weighting
    if weighting is None or weighting.class_weight is None or weighting.class_factors:
        return weighting
    data = as_dataset(model, sample, class_weights=False)
    tree = model.only_tree
    totals = [counts.totals[0] for counts in (tree.counts, tree.holdout) if counts and counts.totals is not None]
    if totals and not weighting.column:  # one row for each class, weighted by its count
        data = replace(data, target=np.arange(len(model.classes)), weights=np.sum(totals, axis=0))
    return structs.replace(weighting, class_factors=tuple(class_factors(data, weighting.class_weight).tolist()))

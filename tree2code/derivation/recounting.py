"""Ties a model to a table: its inputs take the table's names and ranges, and its nodes the table's counts."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from tree2code.analysis.counting import count_rows, describe_data, sample_role
from tree2code.analysis.labels import positive_class
from tree2code.analysis.sample import EncodedTable
from tree2code.errors import Tree2CodeError
from tree2code.importers.hints import with_table_names
from tree2code.ir import Model
from tree2code.ir.limits import MAX_TARGET
from tree2code.ir.metadata import DataOrigin, Provenance, Role
from tree2code.tables.datasets.training_ranges import with_training_ranges


def recount(model: Model, rows: EncodedTable, calibrating: bool) -> Model:
    """Return the model with the counts of these rows, and of no others.

    A tree that our trainer grew on these very rows keeps the trainer's counts, and its holdout. So does one
    whose values an edit or a refresh counted on them.
    """
    counted_rows = rows.with_known_outcomes()
    if counted_rows.target is not None and np.abs(counted_rows.target).max() >= MAX_TARGET:
        raise Tree2CodeError("The target has a value of 1e100 or more in size. Mend or rescale it.")
    origin = describe_data(rows.name, counted_rows.encoded, counted_rows.target, rows.file_sha256)
    provenance = model.provenance
    earlier = provenance.data
    has_own_counts = provenance.is_recounted_on_data or (
        provenance.records_holdout and sample_role(model) == "training"
    )
    if earlier and earlier.sha256 == origin.sha256 and has_own_counts:
        file_sha256 = rows.file_sha256 or earlier.file_sha256
        weight = rows.weight_column or earlier.weight
        return _with_origin(model, structs.replace(earlier, name=rows.name, file_sha256=file_sha256, weight=weight))

    role = "calibration" if calibrating else _role_of_table(provenance, origin)
    if earlier or provenance.measured_before:
        model = _forget_earlier_table(model)
    elif counted_rows.target is not None and not provenance.settings and not model.positive_stated:
        # An imported model's first table shows which class is the rarer, which the default positive class rests on.
        class_sizes = [int(np.sum(counted_rows.target == index)) for index in range(len(model.classes))]
        model = replace(model, positive=positive_class(model.classes, class_sizes))
    if rows.input_names is not None:
        model = with_table_names(model, rows.input_names)
    trees = tuple(
        replace(tree, counts=count_rows(model, counted_rows.encoded, counted_rows.target, tree_index), holdout=None)
        for tree_index, tree in enumerate(model.trees)
    )
    model = replace(model, features=with_training_ranges(model.features, rows.encoded), trees=trees)
    group = earlier.group if earlier else None
    return _with_origin(model, structs.replace(origin, role=role, weight=rows.weight_column, group=group))


def _role_of_table(provenance: Provenance, origin: DataOrigin) -> Role:
    """Return what a table is to a model. Its first table is taken for its training rows, and any other for a sample."""
    if provenance.data and provenance.data.sha256 == origin.sha256:
        return provenance.data.role
    return "sample" if provenance.data or provenance.measured_before else "training"


def _forget_earlier_table(model: Model) -> Model:
    """Return the model with nothing that was measured on its earlier table.

    That includes our cross-validation and importances. Importances from another library stay.
    """
    model = model.without_figures()
    if not model.provenance.settings and not model.provenance.recount:
        return model
    provenance = structs.replace(model.provenance, selection=None, size_curve=None, importances=None)
    return replace(model, provenance=provenance)


def _with_origin(model: Model, origin: DataOrigin) -> Model:
    return replace(model, table_name=origin.name, provenance=structs.replace(model.provenance, data=origin))

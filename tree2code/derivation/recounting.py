"""Ties a model to a table: its inputs take the table's names and ranges, and its nodes the table's counts."""

from dataclasses import replace

import numpy as np
from msgspec import structs

from tree2code.analysis.counting import count_rows, describe_data
from tree2code.analysis.labels import positive_class
from tree2code.analysis.sample import EncodedTable
from tree2code.errors import Tree2CodeError
from tree2code.importers.hints import with_table_names
from tree2code.ir import Model
from tree2code.ir.metadata import DataOrigin, Provenance, Role
from tree2code.tables.datasets.training_ranges import with_training_ranges

_LARGEST_TARGET = 1e100  # as in training: sums of squares must not overflow


def recount(model: Model, rows: EncodedTable, calibrating: bool) -> Model:
    """Return the model with the counts of these rows, and of no others.

    A tree that our trainer grew on these very rows keeps the trainer's counts, and its holdout.
    """
    usable = rows.with_known_outcomes()
    if usable.target is not None and np.abs(usable.target).max() >= _LARGEST_TARGET:
        raise Tree2CodeError("The target has a value of 1e100 or more in size. Mend or rescale it.")
    data = describe_data(rows.name, usable.encoded, usable.target, rows.file_sha256)
    earlier = model.provenance.data
    if earlier and earlier.sha256 == data.sha256 and earlier.role == "training" and earlier.holdout is not None:
        file_sha256, weight = rows.file_sha256 or earlier.file_sha256, rows.weight_column or earlier.weight
        return _with_origin(model, structs.replace(earlier, name=rows.name, file_sha256=file_sha256, weight=weight))

    role = "calibration" if calibrating else _role(model.provenance, data)
    if earlier or model.provenance.measured_before:
        model = _without_earlier_table(model)
    elif usable.target is not None and not model.provenance.settings and not model.positive_stated:
        class_sizes = [int(np.sum(usable.target == index)) for index in range(len(model.classes))]
        model = replace(model, positive=positive_class(model.classes, class_sizes))
    if rows.input_names is not None:
        model = with_table_names(model, rows.input_names)
    trees = tuple(
        replace(tree, counts=count_rows(model, usable.encoded, usable.target, tree_index), holdout=None)
        for tree_index, tree in enumerate(model.trees)
    )
    model = replace(model, features=with_training_ranges(model.features, rows.encoded), trees=trees)
    return _with_origin(model, structs.replace(data, role=role, weight=rows.weight_column))


def _role(provenance: Provenance, data: DataOrigin) -> Role:
    """A model's first table is taken for its training rows, and any other for a sample."""
    if provenance.data and provenance.data.sha256 == data.sha256:
        return provenance.data.role
    return "sample" if provenance.data or provenance.measured_before else "training"


def _without_earlier_table(model: Model) -> Model:
    """What our trainer measured as it grew the tree goes too. A source library's importances are the tree's own."""
    model = model.without_figures()
    if not model.provenance.settings:
        return model
    return replace(model, provenance=structs.replace(model.provenance, selection=None, importances=None))


def _with_origin(model: Model, data: DataOrigin) -> Model:
    return replace(model, table_name=data.name, provenance=structs.replace(model.provenance, data=data))

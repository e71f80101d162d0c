"""Adds to an imported model what a table of real rows shows: names, ranges and counts."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tree2code.ir import Floats, Model
from tree2code.ir.counting import count_rows, describe_data
from tree2code.ir.labels import positive_class
from tree2code.ir.metrics import performance
from tree2code.tables.summary import summarised


def with_data(
    model: Model,
    encoded: Floats,
    target: Floats | None,
    names: Sequence[str] | None,
    table: str | None,
    unseen: bool = False,
) -> Model:
    """`names` are the table's own for the inputs: LightGBM, for one, turns their spaces into underscores."""
    features = summarised(list(model.features), encoded)
    record = dict(model.record)
    if names is not None:
        renamed = {feature.name: name for feature, name in zip(features, names, strict=True)}
        features = tuple(replace(feature, name=renamed[feature.name]) for feature in features)
        if "importances" in record:
            record["importances"] = {renamed[name]: share for name, share in record["importances"].items()}
    if target is not None and (known := ~np.isnan(target)).any():
        encoded, target = encoded[known], target[known]
        record["training"] = performance(model, encoded, target)
    else:
        target = None
    record["data"] = describe_data(table, encoded, target)
    counted = [count_rows(model, encoded, target, at) for at in range(len(model.trees))]
    trees = [
        replace(tree, counts=counted[at], holdout=counted[at] if unseen else None)
        for at, tree in enumerate(model.trees)
    ]
    model = replace(model, features=features, trees=tuple(trees), named=model.named or names is not None, record=record)
    if target is None or model.positive != positive_class(model.classes):  # else nothing has chosen one yet
        return model
    rows = [int(np.sum(target == at)) for at in range(len(model.classes))]
    return replace(model, positive=positive_class(model.classes, rows))

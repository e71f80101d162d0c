"""Reads one table for two models. Each reads its own inputs in its own way, and they share the outcomes and weights.

The column of outcomes may be spelled as either model's classes are.
"""

from dataclasses import replace
from typing import Literal

import numpy as np

from tree2code.analysis.counting import weight_column
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.reports.changes.classes import Lineup, match_labels
from tree2code.reports.changes.rows import SharedRows
from tree2code.tables import Batch, Source, read_scoring
from tree2code.tables.column_names import find_columns, loose_name
from tree2code.tables.opening import open_table
from tree2code.tables.scoring.outcomes import UnknownClassError
from tree2code.wording import words

_Side = Literal["old", "new"]


def read_for_both(
    source: Source, old: Model, new: Model, lineup: Lineup, target: str | None, weight: str | None
) -> tuple[SharedRows, list[str]]:
    """Return a table's rows for both models, and what the user should know about how they were read.

    Without `target`, the outcomes are in the new model's target, or else in the old one's, if the table has either.
    Without `weight`, the same goes for their columns of weights.
    """
    with open_table(source, [feature.name for feature in (*old.features, *new.features)]) as table:
        find_columns([name for name in (target, weight) if name], table.names, source.name)
        columns = set(map(loose_name, table.names))
    inputs = {loose_name(feature.name) for feature in (*old.features, *new.features)}
    own_targets = [name for name in (new.target, old.target) if name and loose_name(name) in columns - inputs]
    target = target or next(iter(own_targets), None)
    own_weights = [name for name in (weight_column(new), weight_column(old)) if name and loose_name(name) in columns]
    weight = weight or next(iter(own_weights), None)

    labelled, new_rows = _read_with_either_labels(source, old, new, lineup, target, weight)
    old_rows = _read(source, old, "old", labelled, target, weight)
    outcomes = new_rows.target
    if outcomes is not None and labelled is old and old.classes:
        is_known = ~np.isnan(outcomes)
        outcomes[is_known] = np.take(lineup.new_of_old, outcomes[is_known].astype(np.intp))
    if new_rows.weights is not None and len(new_rows.weights) and not new_rows.weights.any():
        raise Tree2CodeError("All the weights are zero. Give at least one row a positive weight.")

    notices = _notices(old_rows, new_rows)
    if target is None and new.can_decide:
        notices.append(f"{source.name} has no column that either model names as its outcome. Pass --target for rates.")
    if weight:
        notices.append(f"Weighted the rows by {weight!r}.")
    return SharedRows(old_rows.encoded, new_rows.encoded, outcomes, new_rows.weights), notices


def _read_with_either_labels(
    source: Source, old: Model, new: Model, lineup: Lineup, target: str | None, weight: str | None
) -> tuple[Model, Batch]:
    """Return the model whose labels the outcomes have, and the new model's rows with outcomes in those labels."""
    candidates = [new, old]
    if target and lineup.by == "positive class" and match_labels(old, new):
        # The labels are alike and mean opposite things, so only the column's name tells whose they are.
        candidates = [model for model in candidates if loose_name(model.target or "") == loose_name(target)]
        if not candidates:
            raise Tree2CodeError(
                f"The two models have opposite bad outcomes among {words.class_list(new)}, and {target!r} is the "
                "target of neither. Give --target the column of one of them."
            )
    errors = []
    for labelled in candidates:
        try:
            return labelled, _read(source, new, "new", labelled, target, weight)
        except UnknownClassError as error:
            errors.append(error)
    if words.class_list(old) == words.class_list(new):
        raise errors[0]
    raise Tree2CodeError(
        f"Column {target!r} of {source.name} fits neither model: the old one has the classes {words.class_list(old)}, "
        f"and the new one {words.class_list(new)}. Give --target a column that holds only those of one."
    )


def _read(source: Source, model: Model, side: _Side, labelled: Model, target: str | None, weight: str | None) -> Batch:
    """Read a model's inputs, and the outcomes as classes of `labelled`."""
    reader = replace(model, target=target, classes=labelled.classes)
    try:
        return read_scoring(source, reader, target="required" if target else "optional", weight=weight)
    except UnknownClassError:
        raise
    except Tree2CodeError as error:
        raise Tree2CodeError(f"For the {side} model: {error}") from None


def _notices(old_rows: Batch, new_rows: Batch) -> list[str]:
    """Return the notices of both readings. One that only one model has says which."""
    notices = [notice for notice in new_rows.notices if notice in old_rows.notices]
    for side, rows in (("old", old_rows), ("new", new_rows)):
        notices += [f"For the {side} model: {notice}" for notice in rows.notices if notice not in notices]
    return notices

"""Scores a table and divides it into samples, each of which knows what it is to the model."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from msgspec import structs

from tree2code.analysis.counting import sample_role, weight_column
from tree2code.analysis.sample import EncodedTable
from tree2code.ir import Bools, Floats, Ints, Model
from tree2code.ir.validation import SampleFigures, SampleRole
from tree2code.reports.verdicts import is_approved


@dataclass(frozen=True, eq=False)
class ScoredSample:
    """What a model gives some rows, and how they turned out. It has none of their inputs."""

    about: SampleFigures  # its name and its origin, with no figures yet
    raw: Floats
    target: Floats  # NaN where the outcome is not known
    weights: Floats
    is_seen: Bools  # the model was made with the row's outcome
    approved: Bools | None  # for two classes
    leaves: Ints | None  # of a single tree

    def subset(self, rows: Bools | Ints, about: SampleFigures | None = None) -> "ScoredSample":
        """Return some of the rows, perhaps under another description."""
        return ScoredSample(
            about or self.about,
            self.raw[rows],
            self.target[rows],
            self.weights[rows],
            self.is_seen[rows],
            None if self.approved is None else self.approved[rows],
            None if self.leaves is None else self.leaves[rows],
        )


def score_table(model: Model, rows: EncodedTable, name: str, is_seen: Bools, raw: Floats | None = None) -> ScoredSample:
    """Return a whole table as one sample. An ensemble's raw scores may be given, if they are at hand."""
    n_rows = len(rows.encoded)
    leaves = None
    if model.is_single_tree:
        leaves = model.walker.leaves(rows.encoded)
        raw = model.node_scores[leaves]
    elif raw is None:
        raw = model.raw_scores(rows.encoded)
    weight = None if rows.weights is None else rows.weight_column or weight_column(model) or "weight"
    return ScoredSample(
        about=SampleFigures(name, _role(model, is_seen), n_rows, outcomes=0, table=rows.name, weight=weight),
        raw=raw,
        target=np.full(n_rows, np.nan) if rows.target is None else rows.target,
        weights=np.ones(n_rows) if rows.weights is None else rows.weights,
        is_seen=is_seen,
        approved=is_approved(model, rows.encoded, raw) if model.can_decide else None,
        leaves=leaves,
    )


def _role(model: Model, is_seen: Bools) -> SampleRole:
    role = sample_role(model)
    return "other" if role == "sample" or not is_seen.any() else role


def by_holdout(model: Model, table: ScoredSample) -> list[ScoredSample]:
    """Return the training rows and the holdout of the model's own table. A table without a holdout stays whole.

    Rows that have no outcome belong to neither, and would tilt the approval rate of the one that they joined. So they
    are a third sample.
    """
    has_outcome = ~np.isnan(table.target)
    is_held_out = has_outcome & ~table.is_seen
    if table.about.role != "training" or not is_held_out.any():
        return [table]
    parts: list[tuple[str, SampleRole, Bools]] = [
        ("training", "training", table.is_seen),
        ("holdout", _holdout_role(model), is_held_out),
        ("no outcome", "no outcome", ~has_outcome),
    ]
    return [
        table.subset(rows, structs.replace(table.about, name=name, role=role))
        for name, role, rows in parts
        if rows.any()
    ]


def _holdout_role(model: Model) -> SampleRole:
    """Return "holdout", unless the model was calibrated on it, as one from a file of format 1 may have been."""
    calibration = model.provenance.calibration
    if calibration and model.is_single_tree and not (calibration.out_of_fold or calibration.before):
        return "calibration"
    return "holdout"


def by_value(
    model: Model, table: ScoredSample, column: str, rows_of_value: Mapping[str, Ints], prefix: str = ""
) -> list[ScoredSample]:
    """Return a sample for each value of a column. Each is named by its value, after any prefix."""
    samples = []
    for value, rows in rows_of_value.items():
        sample = table.subset(rows)
        role = _role_of_part(model, sample) if table.about.role != "other" else "other"
        about = structs.replace(table.about, name=prefix + value, role=role, part=(column, value))
        samples.append(replace(sample, about=about))
    return samples


def _role_of_part(model: Model, part: ScoredSample) -> SampleRole:
    """Return the role of some rows of the model's own table."""
    is_seen = part.is_seen[~np.isnan(part.target)]
    if not len(is_seen):
        return "no outcome"
    if is_seen.all():
        return part.about.role
    return "mixed" if is_seen.any() else _holdout_role(model)


def distinct_names(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Return the names, with a number after each that is taken or has come before: "march" and "march (2)"."""
    used = set(taken)
    distinct = []
    for name in names:
        numbered, number = name, 1
        while numbered in used:
            number += 1
            numbered = f"{name} ({number})"
        used.add(numbered)
        distinct.append(numbered)
    return distinct

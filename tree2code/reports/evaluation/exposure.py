"""Looks for signs that a model has seen the rows of a table which is not its own.

A model keeps only its table's hash, so a part of that table, or a longer extract, passes for a new one. Finding no
sign proves nothing.
"""

from dataclasses import replace

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from tree2code.analysis.counting import row_keys, sample_role
from tree2code.analysis.metrics import wilson_interval
from tree2code.analysis.sample import EncodedTable, Sample
from tree2code.ir import Bools, Model
from tree2code.ir.validation import Doubt
from tree2code.reports.checks.fitted_rows import was_fitted_on
from tree2code.reports.evaluation.samples import ScoredSample

_TOLERATED_REPEATS = 0.02  # the share of a table that may repeat seen rows, beyond those that do so by chance
_MAX_ROWS_FOR_FIT = 100_000  # that test takes longer than scoring does, and cannot be made on a part of the rows


class SeenRows:
    """The rows that a model was made with, each as a hash of its inputs and its outcome."""

    def __init__(self, rows: EncodedTable, is_seen: Bools) -> None:
        self._keys, copies = np.unique(_keys_of(rows)[is_seen], return_counts=True)
        # Where inputs have few values, new rows equal old ones by chance, as often as old ones equal each other.
        self._chance = float(copies[copies > 1].sum() / max(1, copies.sum()))

    def repeated_in(self, rows: EncodedTable) -> Bools | None:
        """Return which rows of another table repeat one of these, if clearly more do than chance explains."""
        n_outcomes = 0 if rows.target is None else int(np.sum(~np.isnan(rows.target)))
        if not n_outcomes:
            return None
        is_repeat = np.isin(_keys_of(rows), self._keys)
        least_share, _ = wilson_interval(int(is_repeat.sum()), n_outcomes)
        return is_repeat if least_share > self._chance + _TOLERATED_REPEATS else None


def _keys_of(rows: EncodedTable) -> NDArray[np.uint64]:
    outcomes = [] if rows.target is None else [rows.target]
    return row_keys([*rows.encoded.T, *outcomes], len(rows.encoded))


def with_doubt(model: Model, table: ScoredSample, rows: EncodedTable, seen: SeenRows | None) -> ScoredSample:
    """Return a scored table, marked with any sign that the model has seen it, although it records no such thing."""
    if table.about.role != "other" or np.isnan(table.target).all():
        return table
    doubt: Doubt | None = None
    is_repeat = seen.repeated_in(rows) if seen else None
    if is_repeat is not None:
        table, doubt = replace(table, is_seen=is_repeat), "repeats"
    elif _is_the_file_learned_from(model, rows):
        doubt = "file"
    elif _fits_too_well(model, table, rows):
        doubt = "fit"
    elif rows.name and rows.name in _tables_learned_from(model, apart_from_own=seen is not None):
        doubt = "name"
    return replace(table, about=structs.replace(table.about, doubt=doubt))


def _is_the_file_learned_from(model: Model, rows: EncodedTable) -> bool:
    data = model.provenance.data
    return bool(data and data.role != "sample" and data.file_sha256 and data.file_sha256 == rows.file_sha256)


def _fits_too_well(model: Model, table: ScoredSample, rows: EncodedTable) -> bool:
    if model.is_single_tree or not model.can_decide or len(rows.encoded) > _MAX_ROWS_FOR_FIT:
        return False
    sample = Sample(rows.encoded, table.target, ~table.is_seen, rows.weights)
    return was_fitted_on(model, sample.subset(~np.isnan(table.target) & (table.weights > 0)))


def _tables_learned_from(model: Model, apart_from_own: bool) -> set[str | None]:
    """Return the names of the tables that made the model. Its own may be left out, if the rows have been compared."""
    provenance = model.provenance
    names = {revision.table for revision in provenance.history}
    if provenance.calibration:
        names.add(provenance.calibration.table)
    if provenance.data and sample_role(model) != "sample":
        names |= {provenance.data.name, model.table_name}
    if provenance.data and apart_from_own:
        names.discard(provenance.data.name)
    return names

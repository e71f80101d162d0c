"""Names and reads the several tables that `evaluate` and `--validate` take."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tree2code.analysis.counting import weight_column
from tree2code.analysis.sample import EncodedTable, out_of_sample_rows
from tree2code.api.arguments import Data, as_source, as_tuple, is_path, paths_among
from tree2code.api.measured_rows import read_measured
from tree2code.api.notices import notify
from tree2code.api.options import ReadOptions, Tables
from tree2code.errors import Tree2CodeError
from tree2code.ir import Bools, Model
from tree2code.ir.limits import MAX_TARGET
from tree2code.reports.evaluation.samples import distinct_names
from tree2code.tables import Source
from tree2code.tables.column_names import loose_name
from tree2code.tables.frames import frame_names
from tree2code.tables.opening import open_table

_WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


class NamedTable(NamedTuple):
    """A table that has been read for a model."""

    name: str
    source: Source
    rows: EncodedTable
    is_seen: Bools  # for each row, whether the model records having been made with it


def table_paths(tables: Tables) -> list[Path]:
    """Return the files among the tables. No output may overwrite one."""
    return paths_among(*(table for _, table in _with_given_names(tables)))


def sources_of(tables: Tables, options: ReadOptions, beside: Sequence[str] = ()) -> dict[str, Source]:
    """Return each table by a name of its own: the one that a dict gives it, or its file's stem, or "data".

    `beside` names the samples that are there already.
    """
    given = _with_given_names(tables)
    shares_options = bool(beside) or len(given) > 1
    names, sources = [], []
    for name, table in given:
        sources.append(as_source(table, _options_for(table, options) if shares_options else options))
        names.append(name or sources[-1].stem or "data")
    return dict(zip(distinct_names(names, beside), sources, strict=True))


def _with_given_names(tables: Tables) -> list[tuple[str | None, Data]]:
    """Return each table, with the name that a dict gives it. A dict of columns is itself one table."""
    if isinstance(tables, Mapping) and any(map(_is_table, tables.values())):
        return [(str(name), table) for name, table in tables.items()]
    return [(None, table) for table in as_tuple(tables)]


def _is_table(candidate: Data) -> bool:
    return is_path(candidate) or type(candidate).__name__ == "LazyFrame" or frame_names(candidate) is not None


def _options_for(table: Data, options: ReadOptions) -> ReadOptions:
    """Return those of the options that can be meant for this table, since tables of several kinds share them."""
    meant = options.copy()
    if not is_path(table):
        meant.update({"separator": None, "no_header": False})
    if not (is_path(table) and str(table).lower().endswith(_WORKBOOK_ENDINGS)):
        meant["sheet"] = None
    return meant


def read_named(
    model: Model, name: str, source: Source, target: str | None, weight: str | None, carry: Sequence[str]
) -> NamedTable:
    """Read a table to measure a model on. It must have rows that weigh something."""
    rows = read_measured(model, source, target, weight, list(dict.fromkeys(carry)))
    if not len(rows.encoded):
        raise Tree2CodeError(f"{source.name} has no rows. Give a table that has some.")
    if rows.weights is not None and not rows.weights.any():
        raise Tree2CodeError(f"{source.name} has only weights of zero. Give at least one row a positive weight.")
    if rows.target is not None and (np.abs(rows.target) >= MAX_TARGET).any():
        raise Tree2CodeError(f"{source.name} has an outcome of 1e100 or more in size. Mend or rescale it.")
    if rows.weights is None and (column := weight_column(model)):
        notify([f"{source.name} has no column {column!r} of weights, so its rows count once each."])
    return NamedTable(name, source, rows, ~out_of_sample_rows(model, rows))


def columns_among(source: Source, model: Model, wanted: Sequence[str]) -> list[str]:
    """Return those of the wanted columns that a table has. A pipe can be read only once, so it must have them all."""
    if not wanted or (source.path is not None and not Path(source.path).is_file()):
        return list(wanted)
    with open_table(source, [*(feature.name for feature in model.features), *wanted]) as table:
        names = set(map(loose_name, table.names))
    return [column for column in wanted if loose_name(column) in names]

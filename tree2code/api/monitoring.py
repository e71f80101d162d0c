"""`monitor`."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any, Unpack

from tree2code.analysis.counting import weight_column
from tree2code.api.arguments import Data, ModelOrPath, as_model, as_source, paths_among
from tree2code.api.notices import notify, with_notices
from tree2code.api.options import Column, NameCase, ReadOptions, Switch, Text
from tree2code.api.results import Result
from tree2code.api.validation import checks_options
from tree2code.backends import Options, options_from
from tree2code.backends.charts import Chart
from tree2code.backends.rendering import render
from tree2code.backends.sql.dialects import dialect_named
from tree2code.backends.sql.names import table_and_view
from tree2code.engines.databases.servers import connect, dialect_of
from tree2code.errors import Tree2CodeError
from tree2code.files import StrPath, refuse_to_overwrite, write_all
from tree2code.ir import Model
from tree2code.ir.metadata import Baselines, Totals
from tree2code.ir.seal import refuse_if_stale
from tree2code.progress import progress
from tree2code.reports.monitoring.baselines import baselines_of
from tree2code.reports.monitoring.causes import Cause
from tree2code.reports.monitoring.charts import drift_charts
from tree2code.reports.monitoring.counting_sql import counting_query, totals_by_period
from tree2code.reports.monitoring.drift import Drift, assess_drift
from tree2code.reports.monitoring.new_categories import NewCategoryCounter
from tree2code.reports.monitoring.next_steps import next_step
from tree2code.reports.monitoring.periods import are_periods, count_batches, order_periods
from tree2code.reports.monitoring.sections import drift_sections, lead_line
from tree2code.reports.monitoring.setting import Origin, Setting
from tree2code.reports.monitoring.shifts import Shift
from tree2code.reports.monitoring.totals import add_totals
from tree2code.reports.monitoring.unchecked import unchecked
from tree2code.reports.monitoring.verdict import cause_title
from tree2code.tables import Source, read_texts, scoring_batches
from tree2code.tables.source import STANDARD_INPUT
from tree2code.verification.deployed_table import has_column
from tree2code.wording.glossary import glossary_section
from tree2code.wording.section import Section


@dataclass(frozen=True, repr=False)
class Monitoring(Result):
    """How new rows differ from a model's baselines: the alerts and their causes, the figures, and the trend."""

    _setting: Setting
    _charts: Sequence[Chart]

    @property
    def drift(self) -> Drift:
        """All that was measured."""
        return self._setting.drift

    @property
    def alerts(self) -> list[Shift]:
        """The shifts that chance does not explain."""
        return self.drift.alerts

    @property
    def causes(self) -> list[Cause]:
        """What has changed. Every alert belongs to one of these."""
        return self.drift.causes

    @property
    def ok(self) -> bool:
        """Whether there is no alert."""
        return not self.alerts

    def __str__(self) -> str:
        return "\n\n".join(section.text for section in self._sections())

    def _sections(self) -> Sequence[Section]:
        return [Section("", [lead_line(self._setting)]), *drift_sections(self._setting)]

    def _facts(self) -> Any:
        setting = self._setting
        causes = [
            {"title": cause_title(setting, cause), "advice": next_step(setting, cause).advice, **vars(cause)}
            for cause in self.causes
        ]
        added = {"not_checked": unchecked(setting), "new_categories": setting.origin.new_categories}
        return {"ok": self.ok, **vars(self.drift), "causes": causes, **added}

    def _repr_html_(self) -> str:
        return render("html/notebook.html.j2", sections=self._sections(), charts=self._charts)

    def _page(self) -> str:
        """Return the report as one HTML page that needs no other file."""
        sections = drift_sections(self._setting)
        return render(
            "html/report.html.j2",
            title="Monitoring report",
            lead=lead_line(self._setting),
            sections=[*sections, glossary_section(sections)],
            charts=self._charts,
        )


@dataclass(frozen=True, repr=False)
class CountingQuery(Result):
    """A query that counts inside a database what `monitor` compares. Its result is read with `totals=True`."""

    sql: str

    def __str__(self) -> str:
        return self.sql

    def _facts(self) -> Any:
        return {"sql": self.sql}


@checks_options
def monitor(
    model: ModelOrPath,
    data: Data = None,
    *,
    by: Column = None,
    target: Column = None,
    output: StrPath | None = None,
    database: Text = None,
    table: Text = None,
    case: NameCase = None,
    emit_sql: Text = None,
    totals: Switch = False,
    trust_pickle: Switch = False,
    **options: Unpack[ReadOptions],
) -> Monitoring | CountingQuery:
    """Compare new rows, from `data` or from a `table` in a `database`, with the model's baselines.

    `by` names a column of days or months, for a trend, or one of groups. `output` also gets the report, as HTML.
    `emit_sql` names a dialect, and returns the counting query for you to run; `totals` says that `data` is its result.
    """
    inputs = paths_among(model, data)
    model_file = os.fspath(model) if isinstance(model, str | os.PathLike) else None
    model = as_model(model, trust_pickle)
    baselines = baselines_of(model)
    refuse_if_stale(model)
    if output is not None:
        refuse_to_overwrite(Path(output), inputs)
    if options.get("missing") and (emit_sql or data is None):
        raise Tree2CodeError(
            "--missing applies to a file. A database is read as the model's SQL reads it: give --missing in training."
        )
    if emit_sql:
        sql_options = options_from(dialect=emit_sql, table=table, case=case)
        return CountingQuery(counting_query(model, baselines, sql_options, target, by))

    source = None if data is None else as_source(data, options)
    if source is not None and totals:
        periods, origin = _read_totals(source)
    elif source is not None:
        periods, origin = _count_rows(source, model, baselines, target, by)
    elif database:
        sql_options = options_from(dialect=dialect_of(database), table=table, case=case)
        periods, origin = _count_in_database(database, model, baselines, sql_options, target, by)
    else:
        raise Tree2CodeError("Give the rows to monitor, or --database and --table.")

    overall = add_totals(*periods.values())
    if not overall:
        raise Tree2CodeError("There are no rows to monitor. Check the file or the table.")
    if weight := weight_column(model):
        notify([f"The baselines are weighted by {weight!r}. These rows count once each, as the population's own."])
    trend = order_periods(periods, by or "period", source) if any(periods) else {}
    drift = assess_drift(model, baselines, overall, trend, by, are_periods(trend, by))
    setting = Setting(model, overall, drift, origin, model_file, by, target)
    result = Monitoring(setting, drift_charts(setting))
    if output is not None:
        write_all({Path(output): result._page().encode()})
    return result


def _count_rows(
    source: Source, model: Model, baselines: Baselines, target: str | None, by: str | None
) -> tuple[dict[str, Totals], Origin]:
    counter = NewCategoryCounter(model, baselines)
    carry = [by] if by else []
    if model.named and source.header:  # or else the columns have no names to be asked for by
        carry += [column for column in counter.columns if column != by]
    batches = scoring_batches(
        source,
        replace(model, target=target) if target else model,
        target="required" if target else "optional",
        carry=carry,
    )
    batches = counter.watch(with_notices(batches))
    first = next(batches)
    periods = count_batches(model, baselines, progress(chain([first], batches), "Counting batches"), by)
    is_file = source.path not in (None, STANDARD_INPUT)
    origin = Origin(
        name=_name_of(source),
        file=source.path if is_file else None,
        has_rows=True,
        has_outcome_column=first.target is not None,
        new_categories=counter.found(),
    )
    return periods, origin


def _read_totals(source: Source) -> tuple[dict[str, Totals], Origin]:
    columns = read_texts(source)
    has_outcomes = "known" in map(str.lower, columns)
    origin = Origin(f"the totals in {_name_of(source)}", is_totals=True, has_outcome_column=has_outcomes)
    return totals_by_period(columns), origin


def _name_of(source: Source) -> str:
    """Return what a table is called in the middle of a sentence."""
    return source.name.lower() if source.path in (None, STANDARD_INPUT) else source.name


def _count_in_database(
    url: str, model: Model, baselines: Baselines, options: Options, target: str | None, by: str | None
) -> tuple[dict[str, Totals], Origin]:
    with closing(connect(url)) as server:
        if not target and model.target and has_column(server, model, options, model.target):
            target = model.target
        periods = totals_by_period(server.query(counting_query(model, baselines, options, target, by)))
        table, _ = table_and_view(model, options, dialect_named(server.dialect))
    name = f"the database's table {'.'.join(table)}"  # not the URL, which may hold a password
    return periods, Origin(name, has_outcome_column=bool(target))

"""`monitor`."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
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
from tree2code.engines.databases.servers import connect, dialect_of
from tree2code.errors import Tree2CodeError
from tree2code.files import StrPath, refuse_to_overwrite, write_all
from tree2code.ir import Model
from tree2code.ir.metadata import Baselines, Totals
from tree2code.progress import progress
from tree2code.reports.monitoring.baselines import baselines_of
from tree2code.reports.monitoring.charts import drift_charts
from tree2code.reports.monitoring.counting_sql import counting_query, totals_by_period
from tree2code.reports.monitoring.drift import Drift, assess_drift
from tree2code.reports.monitoring.periods import count_batches, order_periods
from tree2code.reports.monitoring.sections import drift_sections, html_report
from tree2code.reports.monitoring.shifts import Shift
from tree2code.reports.monitoring.totals import add_totals
from tree2code.tables import Source, read_texts, scoring_batches
from tree2code.verification.deployed_table import has_column


@dataclass(frozen=True, repr=False)
class Monitoring(Result):
    """How new rows differ from a model's baselines: the alerts, each input's figures, and the trend."""

    drift: Drift
    _charts: Sequence[Chart]

    @property
    def alerts(self) -> list[Shift]:
        """The shifts that chance does not explain."""
        return self.drift.alerts

    @property
    def ok(self) -> bool:
        """Whether there is no alert."""
        return not self.alerts

    def __str__(self) -> str:
        return "\n\n".join(f"{section.title}\n{section.body}" for section in drift_sections(self.drift))

    def _facts(self) -> Any:
        return {"ok": self.ok, **vars(self.drift)}

    def _repr_html_(self) -> str:
        return render("html/notebook.html.j2", sections=drift_sections(self.drift), charts=self._charts)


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

    `by` names a column of days or months, for a trend. With `output`, the report is also written there as HTML.
    `emit_sql` names a dialect, and returns the counting query for you to run; `totals` says that `data` is its result.
    """
    inputs = paths_among(model, data)
    model = as_model(model, trust_pickle)
    baselines = baselines_of(model)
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
        periods = totals_by_period(read_texts(source))
    elif source is not None:
        periods = _count_rows(source, model, baselines, target, by)
    elif database:
        sql_options = options_from(dialect=dialect_of(database), table=table, case=case)
        periods = _count_in_database(database, model, baselines, sql_options, target, by)
    else:
        raise Tree2CodeError("Give the rows to monitor, or --database and --table.")

    overall = add_totals(*periods.values())
    if not overall:
        raise Tree2CodeError("There are no rows to monitor. Check the file or the table.")
    if weight := weight_column(model):
        notify([f"The baselines are weighted by {weight!r}. These rows count once each, as the population's own."])
    trend = order_periods(periods, by or "period", source) if any(periods) else {}
    drift = assess_drift(model, baselines, overall, trend)
    charts = drift_charts(model, baselines, overall, drift)
    if output is not None:
        write_all({Path(output): html_report(model, drift, charts).encode()})
    return Monitoring(drift, charts)


def _count_rows(
    source: Source, model: Model, baselines: Baselines, target: str | None, by: str | None
) -> dict[str, Totals]:
    batches = scoring_batches(
        source,
        replace(model, target=target) if target else model,
        target="required" if target else "optional",
        carry=[by] if by else [],
    )
    return count_batches(model, baselines, progress(with_notices(batches), "Counting batches"), by)


def _count_in_database(
    url: str, model: Model, baselines: Baselines, options: Options, target: str | None, by: str | None
) -> dict[str, Totals]:
    with closing(connect(url)) as server:
        if not target and model.target and has_column(server, model, options, model.target):
            target = model.target
        return totals_by_period(server.query(counting_query(model, baselines, options, target, by)))

"""Totals by period, for a trend. A period is a value of the column that `--by` names, usually a day or a month."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.ir.metadata import Baselines, Totals
from tree2code.ir.values import days_to_date
from tree2code.reports.monitoring.totals import add_totals, count_totals
from tree2code.tables import Batch, Source
from tree2code.tables.cells.date_notation import find_pattern, is_date, read_dates
from tree2code.tables.cells.text_column import TextColumn

_MAX_PERIODS = 4000
_MAX_DAYS = 45  # more days than this are merged into months
_DAY_LENGTH = len("2025-01-31")
_MONTH_LENGTH = len("2025-01")


def count_batches(model: Model, baselines: Baselines, batches: Iterable[Batch], by: str | None) -> dict[str, Totals]:
    """Count a stream of rows, and return the totals of each period. Without `by` there is one, whose label is ""."""
    periods: defaultdict[str, Totals] = defaultdict(dict)
    for batch in batches:
        labels = [""]
        period_of_row = None
        if by and len(batch.encoded):
            distinct, period_of_row = np.unique(_without_times(batch.carried[by]), return_inverse=True)
            labels = distinct.tolist()
        if len(periods.keys() | set(labels)) > _MAX_PERIODS:
            raise Tree2CodeError(f"{by!r} has over {_MAX_PERIODS:,} values. Give --by a column of days or months.")
        batch_totals = count_totals(model, baselines, batch.encoded, batch.target, period_of_row)
        for label, totals in zip(labels, batch_totals, strict=True):
            periods[label] = add_totals(periods[label], totals)
    return {label: totals for label, totals in periods.items() if totals}


def _without_times(cells: Iterable[str]) -> list[str]:
    """Return the cells, with each ISO timestamp cut to its day."""
    return [cell[:_DAY_LENGTH] if cell[4:5] == cell[7:8] == "-" else cell for cell in cells]


def order_periods(periods: Mapping[str, Totals], by: str, source: Source | None) -> dict[str, Totals]:
    """Return the periods in order, under the labels that the report shows.

    Dates in any spelling become ISO days, or months if there are many days. Other labels are only sorted.
    """
    iso_labels = _iso_labels([text for text in periods if text], by, source)
    merged: defaultdict[str, Totals] = defaultdict(dict)
    for text, totals in periods.items():
        label = iso_labels.get(text, text) if text else "(blank)"
        merged[label] = add_totals(merged[label], totals)
    return {label: merged[label] for label in sorted(merged, key=_sort_key)}


def _iso_labels(texts: Sequence[str], by: str, source: Source | None) -> dict[str, str]:
    """Return the day or the month of each text, or nothing unless they are all dates."""
    date_format = source.date_format if source else None
    if not texts or not all(is_date(text, date_format) for text in texts):
        return {}
    table_name = source.name if source else "The table"
    column = TextColumn.from_texts(table_name, by, list(texts), np.arange(1, len(texts) + 1))
    days = read_dates(column, texts, find_pattern(column, texts, date_format), remedy="")
    dates = {text: days_to_date(day) for text, day in days.items()}
    length = _MONTH_LENGTH if len(set(dates.values())) > _MAX_DAYS else _DAY_LENGTH
    return {text: date.isoformat()[:length] for text, date in dates.items()}


def _sort_key(label: str) -> tuple[int, str]:
    """Sort texts alphabetically, and after them whole numbers by their size, so that 9 comes before 10."""
    n_digits = len(label) if label.isdecimal() else 0
    return n_digits, label

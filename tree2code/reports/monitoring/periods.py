"""Totals by period, for a trend. A period is a value of the column that `--by` names, usually a day or a month.

A column that does not tell time, such as a region, divides the rows into groups. They are counted in the same way.
"""

import re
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

BLANK = "(blank)"  # the label of the rows that have none

_MAX_PERIODS = 4000
_MAX_DAYS = 45  # more days than this are merged into months
_MOST_DIGITS = 20
_DAY_LENGTH = len("2025-01-31")
_MONTH_LENGTH = len("2025-01")
_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:length]: number for number, name in enumerate(_MONTHS.split(), 1) for length in (3, 4, None)}
_YEAR = r"(?:19|20)\d\d"
# A label that tells time by itself: 2025, 202503, 2025-03, 2025-03-31, 2025Q1, 2025-W09, Q1 2025, 03/2025 or week 9
_TIME_LABEL = re.compile(
    rf"{_YEAR}(?:[-/. ]?[QHWM]?\d\d?){{0,2}}|[QHWM]?\d\d?[-/. ]{_YEAR}|Q[1-4]|(?:day|week|month|quarter|year)\W?\d+",
    re.IGNORECASE,
)
_TIME_WORDS = frozenset({"day", "date", "week", "month", "quarter", "year", "period", "vintage", "cohort"})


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
        label = iso_labels.get(text, text) if text else BLANK
        merged[label] = add_totals(merged[label], totals)
    key = _time_key if _tell_time(merged) else _sort_key
    return {label: merged[label] for label in sorted(merged, key=key)}


def are_periods(labels: Iterable[str], by: str | None) -> bool:
    """Return whether these labels are of times, and not of groups. Bare numbers are if the column's name says so."""
    filled = [label for label in labels if label != BLANK]
    if _tell_time(filled):
        return True
    name_words = re.findall("[A-Z]?[a-z]+|[A-Z]+", by or "")
    is_named_for_time = any(word.lower() in _TIME_WORDS for word in name_words)
    return is_named_for_time and all(re.search(r"\d", label) for label in filled)


def timeline_of(labels: Iterable[str], by_time: bool) -> list[str]:
    """Return those of the ordered labels that have a place in time, as groups and the blank label do not."""
    return [label for label in labels if label != BLANK] if by_time else []


def _tell_time(labels: Iterable[str]) -> bool:
    filled = [label.strip() for label in labels if label != BLANK]
    return bool(filled) and all(_TIME_LABEL.fullmatch(label) or label.lower() in _MONTH_NUMBERS for label in filled)


def _time_key(label: str) -> list[int]:
    """Sort the labels of times by their year, if it comes last, and then by their numbers from left to right."""
    if month := _MONTH_NUMBERS.get(label.strip().lower()):
        return [month]
    numbers = re.findall(r"\d+", label)
    if numbers and re.fullmatch(_YEAR, numbers[-1]):
        numbers.insert(0, numbers.pop())
    return [int(number) for number in numbers]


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


def _sort_key(label: str) -> tuple[bool, str]:
    """Sort texts alphabetically, and after them whole numbers. In both, 9 comes before 10."""
    return label.isdecimal(), re.sub(r"\d+", lambda digits: digits[0].zfill(_MOST_DIGITS), label)

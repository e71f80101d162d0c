"""Deciding whether a two-digit year lies in the 1900s or the 2000s.

A fixed pivot year, as `strptime` has, would put a borrower who was born on 20/08/59 in 2059. So the first of these
rules that applies decides:

    1. The model has seen dates in training: take the century that lies nearer to them.
    2. The column is named like a date of birth: take the latest day that is not in the future.
    3. Look at the column's years together. 97, 98, 99, 00, 01 can only run from 1997 to 2001.

Where that leaves doubt, the column is refused.
"""

import re
from collections.abc import Mapping
from datetime import date

from tree2code.errors import Tree2CodeError
from tree2code.ir.values import date_to_days, days_to_date
from tree2code.tables.cells.text_column import TextColumn

_BIRTH = re.compile(r"birth|born|(?<![a-z])dob(?![a-z])|geburt|naissance|nacimiento|nascita|nascimento", re.IGNORECASE)
_DAYS_PER_CENTURY = 100 * 365
_LIKELY_YEARS_AHEAD = 10  # due dates often lie this far in the future
_MOST_YEARS_AHEAD = 40  # and not even a mortgage's lie further
_WIDE_GAP = 20  # so many years without a date show where a column's span begins


def assign_centuries(
    cells: TextColumn, days_of_text: Mapping[str, float], seen_range: tuple[float, float] | None
) -> dict[str, float]:
    """Return each text's day, moved to the right century. Days count from 1970-01-01.

    `days_of_text` has the days in either century. `seen_range` has the first and last day that training saw.
    """
    dates = {text: days_to_date(days) for text, days in days_of_text.items()}
    if not dates:
        return {}
    if seen_range and seen_range[1] - seen_range[0] < _DAYS_PER_CENTURY:
        return {text: _nearest_to_range(cells, text, day, *seen_range) for text, day in dates.items()}
    if _BIRTH.search(cells.name):
        today = date_to_days(date.today())
        return {text: max(days for days in _candidates(day) if days <= today) for text, day in dates.items()}

    first_year = _first_year({day.year % 100 for day in dates.values()})
    if first_year is None:
        raise _unclear_century_error(cells, next(iter(dates)))
    start = date_to_days(date(first_year, 1, 1))
    moved = {}
    for text, day in dates.items():
        from_start = [days for days in _candidates(day) if days >= start]
        moved[text] = min(from_start, default=days_of_text[text])
    return moved


def _candidates(day: date) -> list[float]:
    """Return the day in the 1900s and in the 2000s. 29 February 00 has only the second: 1900 was no leap year."""
    years = (1900 + day.year % 100, 2000 + day.year % 100)
    return [date_to_days(day.replace(year=year)) for year in years if (year, day.month, day.day) != (1900, 2, 29)]


def _nearest_to_range(cells: TextColumn, text: str, day: date, low: float, high: float) -> float:
    """Return the candidate that is nearer to the range. The other must be more than twice as far from it."""

    def distance(days: float) -> float:
        return max(low - days, days - high, 0)

    nearest, *others = sorted(_candidates(day), key=distance)
    if others and distance(others[0]) <= 2 * distance(nearest):
        raise _unclear_century_error(cells, text)
    return nearest


def _first_year(short_years: set[int]) -> int | None:
    """Return the full year in which a column with these two-digit years begins, or None if that is unclear.

    The years lie on a circle from 00 to 99, and the column begins after the widest gap on it.
    """
    years = sorted(short_years)
    gap_before = {year: (year - years[index - 1]) % 100 for index, year in enumerate(years)}
    first = max(years, key=gap_before.__getitem__)
    if len(years) > 1 and gap_before[first] < _WIDE_GAP:
        return None
    if first > years[0]:  # the years run through 99 to 00
        return 1900 + first
    this_year = date.today().year % 100
    if first <= this_year + 1 and years[-1] <= this_year + _LIKELY_YEARS_AHEAD:
        return 2000 + first
    if years[-1] > this_year + _MOST_YEARS_AHEAD:
        return 1900 + first
    return None


def _unclear_century_error(cells: TextColumn, text: str) -> Tree2CodeError:
    return cells.cell_error(text, "whose year may be in the 1900s or the 2000s. Write the years with four digits.")

"""Which century a date with a two-digit year lies in."""

import re
from collections.abc import Mapping
from datetime import date

from tree2code.errors import Tree2CodeError
from tree2code.ir.values import date_of, days_of
from tree2code.tables.cells.text_column import Cells

_BIRTH = re.compile(r"birth|born|(?<![a-z])dob(?![a-z])|geburt|naissance|nacimiento|nascita|nascimento", re.IGNORECASE)
_YEARS_AHEAD = 10  # due dates may lie this far in the future
_WIDE_GAP = 20  # years without a date, which show where a column's span begins


def with_centuries(cells: Cells, days: Mapping[str, float], seen_range: tuple[float, float] | None) -> dict[str, float]:
    """The texts' days, moved to the century that the training range, or else the column itself, makes plain."""
    dates = {text: date_of(day) for text, day in days.items()}
    if not dates:
        return {}
    if seen_range and seen_range[1] - seen_range[0] < 100 * 365:
        return {text: _nearest_to_range(cells, text, day, *seen_range) for text, day in dates.items()}
    if _BIRTH.search(cells.name):
        today = days_of(date.today())
        return {text: max(each for each in _candidates(day) if each <= today) for text, day in dates.items()}
    first = _first_year({day.year % 100 for day in dates.values()})
    if first is None:
        raise _unclear(cells, next(iter(dates)))
    start = days_of(date(first, 1, 1))
    return {
        text: min((each for each in _candidates(day) if each >= start), default=days[text])
        for text, day in dates.items()
    }


def _candidates(day: date) -> list[float]:
    """The day in the last century and in this one."""
    years = (1900 + day.year % 100, 2000 + day.year % 100)
    return [days_of(day.replace(year=year)) for year in years if (year, day.month, day.day) != (1900, 2, 29)]


def _nearest_to_range(cells: Cells, text: str, day: date, low: float, high: float) -> float:
    def distance(days: float) -> float:
        return max(low - days, days - high, 0)

    nearest, *others = sorted(_candidates(day), key=distance)
    if others and distance(others[0]) <= 2 * distance(nearest):
        raise _unclear(cells, text)
    return nearest


def _first_year(years: set[int]) -> int | None:
    """The full year in which a column with these two-digit years begins, or None if that is open."""
    ordered = sorted(years)
    gaps = {year: (year - before) % 100 or 100 for before, year in zip([ordered[-1], *ordered], ordered, strict=False)}
    starts = [year for year, gap in gaps.items() if gap >= _WIDE_GAP]
    if not starts:
        return None
    first, this_year = max(starts, key=gaps.__getitem__), date.today().year % 100
    if first > ordered[0]:  # the years run through 99 to 00
        return 1900 + first
    if first <= this_year + 1 and ordered[-1] <= this_year + _YEARS_AHEAD:
        return 2000 + first
    if ordered[-1] > this_year + 4 * _YEARS_AHEAD:  # too far ahead even for a mortgage
        return 1900 + first
    return None


def _unclear(cells: Cells, text: str) -> Tree2CodeError:
    return cells.fault(text, "whose year may be in the 1900s or the 2000s. Write the years with four digits.")

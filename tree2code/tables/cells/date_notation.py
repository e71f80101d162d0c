"""Dates in the usual spellings, as days since 1970-01-01. `Feature.notation` is a `strptime` pattern, or SERIAL."""

import math
import re
from collections.abc import Collection, Iterable
from datetime import datetime
from functools import lru_cache

from tree2code.ir.values import days_of
from tree2code.tables.cells.centuries import with_centuries
from tree2code.tables.cells.text_column import Cells

ISO = "%Y-%m-%d"
SERIAL = "spreadsheet serial number"
SERIAL_OF_EPOCH = 25_569  # what a spreadsheet stores for 1970-01-01
PLAUSIBLE_SERIALS = (1_828, 73_050)  # the years 1905 to 2099
_SERIAL = re.compile(r"([0-9]{4,5})(?:[.,][0-9]+)?")  # a fraction is the time of day
_LEEWAY = 20 * 365  # how far from the training range a serial number is still taken for a date
_PATTERNS = (
    *(f"%Y{gap}%m{gap}%d" for gap in "-/."),
    *(f"{a}{gap}{b}{gap}{y}" for y in ("%Y", "%y") for gap in "/.-" for a, b in (("%d", "%m"), ("%m", "%d"))),
    *(f"%d{gap}{month}{gap}{year}" for month in ("%b", "%B") for gap in " -" for year in ("%Y", "%y")),
    *(f"{month} %d{comma} %Y" for month in ("%b", "%B") for comma in (",", "")),
    *("%d%b%Y", "%b-%Y", "%b %Y", "%B %Y"),
)
_TIME = re.compile(r"(?:T|,? +)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[AaPp][Mm])? ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)?$")
_SHAPE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}|(?:\d\d?[ -]?)?[A-Za-z]{3,9}[ -]?(?:\d\d?,? )?\d{2,4}")


@lru_cache(maxsize=2**16)
def _days(text: str, pattern: str) -> float | None:
    if pattern.endswith(".%y") and len(text) < 8:  # 1.2.10 is a version
        return None
    try:
        return days_of(datetime.strptime(text, pattern).date())
    except (ValueError, re.error):
        return None


def parse_date(text: str, pattern: str) -> float | None:
    """ISO dates mean the same under every pattern."""
    day = _TIME.sub("", text)
    readings = (_days(*attempt) for attempt in ((day, pattern), (day, ISO), (text, pattern)))
    return next((days for days in readings if days is not None), None)


def is_date(text: str, given: str | None) -> bool:
    if given and parse_date(text, given) is not None:
        return True
    day = _TIME.sub("", text)
    return bool(_SHAPE.fullmatch(day)) and any(_days(day, pattern) is not None for pattern in _PATTERNS)


def find_pattern(cells: Cells, texts: Collection[str], *preferred: str | None) -> str:
    """The pattern that reads the most texts. A preferred one settles day against month."""
    days = list(dict.fromkeys(_TIME.sub("", text) for text in texts))
    others = [day for day in days if _days(day, ISO) is None]
    if not others:
        return ISO
    for pattern in filter(None, preferred):
        if all(parse_date(text, pattern) is not None for text in texts):
            return pattern
    likely = [p for p in _PATTERNS if any(_days(day, p) is not None for day in others[:20])] or [ISO]
    readings = {pattern: [_days(day, pattern) for day in others] for pattern in likely}
    best, *rivals = sorted(readings, key=lambda pattern: readings[pattern].count(None))
    for rival in rivals:
        if None not in readings[rival] and readings[rival] != readings[best]:
            text = next(text for text in texts if parse_date(text, best) != parse_date(text, rival))
            way_out = f"Pass --date-format {best} or {rival}." if cells.file else "Give dates like 2024-03-31."
            raise cells.fault(text, f"which may be day or month first. {way_out}")
    return best


def read_dates(
    cells: Cells, texts: Collection[str], pattern: str, remedy: str, seen_range: tuple[float, float] | None = None
) -> dict[str, float]:
    """Each text's day. `seen_range` is that of training, which shows the century of a two-digit year."""
    values = {}
    for text in texts:
        if (days := parse_date(text, pattern)) is None:
            example = datetime(2024, 3, 31).strftime(pattern)
            raise cells.fault(text, f"which is not a date written like {example}. {remedy}")
        values[text] = days
    if "%y" in pattern:
        short = {text: days for text, days in values.items() if parse_date(text, ISO) is None}
        values |= with_centuries(cells, short, seen_range)
    return values


def read_serial_dates(
    texts: Iterable[str], notation: str | None, seen_range: tuple[float, float] | None
) -> dict[str, float]:
    """The days of those texts that can only be a spreadsheet's serial numbers, given what training saw."""
    low, high = seen_range or (math.inf, -math.inf)
    values = {}
    for text in texts:
        number = int(match[1]) if (match := _SERIAL.fullmatch(text)) else 0
        if PLAUSIBLE_SERIALS[0] <= number <= PLAUSIBLE_SERIALS[1]:
            days = float(number - SERIAL_OF_EPOCH)
            # Generated C takes days since 1970, so a number could also be that.
            only_serial = low - _LEEWAY <= days <= high + _LEEWAY and not low <= number <= high + 365
            if notation == SERIAL or only_serial:
                values[text] = days
    return values

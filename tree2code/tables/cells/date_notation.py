"""Reading dates in the usual spellings, as days since 1970-01-01.

    2024-03-31    31/03/2024    31 Mar 2024    2024-03-31T14:05:00Z    45382    are all day 19813

The time of day is dropped. 03/04/2024 alone could be in March or April, so one `strptime` pattern is chosen for the
whole column. 45382 is a serial number, the form in which a spreadsheet stores a date.

`Feature.notation` records how the training file wrote its dates: the pattern, or SERIAL.
"""

import re
from collections.abc import Collection, Iterable
from datetime import datetime
from functools import lru_cache

from tree2code.ir.values import date_to_days
from tree2code.tables.cells.centuries import assign_centuries
from tree2code.tables.cells.text_column import TextColumn

ISO = "%Y-%m-%d"
SERIAL = "spreadsheet serial number"
SERIAL_OF_EPOCH = 25_569  # what a spreadsheet stores for 1970-01-01
FIRST_PLAUSIBLE_SERIAL = 1_828  # in 1905
LAST_PLAUSIBLE_SERIAL = 73_050  # in 2099

_SERIAL_NUMBER = re.compile(r"([0-9]{4,5})(?:[.,][0-9]+)?")  # a fraction is the time of day
_SERIAL_LEEWAY = 20 * 365  # how many days from the training range a serial number is still taken for a date
_TEXTS_TO_SCREEN_PATTERNS = 20

# Of patterns that read a column equally well, the first is taken.
# fmt: off
_PATTERNS = (
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d",
    "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%m.%d.%Y", "%d-%m-%Y", "%m-%d-%Y",
    "%d/%m/%y", "%m/%d/%y", "%d.%m.%y", "%m.%d.%y", "%d-%m-%y", "%m-%d-%y",
    "%d %b %Y", "%d %b %y", "%d-%b-%Y", "%d-%b-%y",
    "%d %B %Y", "%d %B %y", "%d-%B-%Y", "%d-%B-%y",
    "%b %d, %Y", "%b %d %Y", "%B %d, %Y", "%B %d %Y",
    "%d%b%Y", "%b-%Y", "%b %Y", "%B %Y",
)
# fmt: on
# A time of day at the end of a text, with or without seconds, AM or PM, and a zone.
_TIME = re.compile(r"(?:T|,? +)\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)? ?(?:[AaPp][Mm])? ?(?:Z|UTC|[+-]\d\d(?::?\d\d)?)?$")
# Whatever one of the patterns can read has this shape, which is far quicker to test.
_DATE_SHAPE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{1,4}|(?:\d\d?[ -]?)?[A-Za-z]{3,9}[ -]?(?:\d\d?,? )?\d{2,4}")


@lru_cache(maxsize=2**16)
def _parse_exactly(text: str, pattern: str) -> float | None:
    if pattern.endswith(".%y") and len(text) < len("01.02.10"):  # 1.2.10 is a version number
        return None
    try:
        return date_to_days(datetime.strptime(text, pattern).date())
    except (ValueError, re.error):
        return None


def parse_date(text: str, pattern: str) -> float | None:
    """Return the day that a text names, or None. An ISO date is read whatever the pattern is."""
    date_part = _TIME.sub("", text)
    days = _parse_exactly(date_part, pattern)
    if days is None:
        days = _parse_exactly(date_part, ISO)
    if days is None:
        days = _parse_exactly(text, pattern)  # a user's pattern may include the time
    return days


def is_date(text: str, user_pattern: str | None) -> bool:
    """Return whether a text is a date in the user's pattern, or in one of the usual ones."""
    if user_pattern and parse_date(text, user_pattern) is not None:
        return True
    date_part = _TIME.sub("", text)
    if not _DATE_SHAPE.fullmatch(date_part):
        return False
    return any(_parse_exactly(date_part, pattern) is not None for pattern in _PATTERNS)


def example_date(pattern: str) -> str:
    """Return 31 March 2024 written in this pattern, for a message."""
    return datetime(2024, 3, 31).strftime(pattern)


def find_pattern(cells: TextColumn, texts: Collection[str], *preferred: str | None) -> str:
    """Return the pattern in which a column's dates are written.

    That is the first preferred pattern that reads every text, or else the usual pattern that reads the most.
    If two read them all and disagree, as day first and month first do on 03/04/2024, the column is refused.
    """
    date_parts = dict.fromkeys(_TIME.sub("", text) for text in texts)
    not_iso = [part for part in date_parts if _parse_exactly(part, ISO) is None]
    if not not_iso:
        return ISO
    for pattern in preferred:
        if pattern and all(parse_date(text, pattern) is not None for text in texts):
            return pattern

    days_by_pattern = {}
    for pattern in _PATTERNS:
        if any(_parse_exactly(part, pattern) is not None for part in not_iso[:_TEXTS_TO_SCREEN_PATTERNS]):
            days_by_pattern[pattern] = [_parse_exactly(part, pattern) for part in not_iso]
    if not days_by_pattern:
        return ISO
    best, *rivals = sorted(days_by_pattern, key=lambda pattern: days_by_pattern[pattern].count(None))
    for rival in rivals:
        if None not in days_by_pattern[rival] and days_by_pattern[rival] != days_by_pattern[best]:
            text = next(text for text in texts if parse_date(text, best) != parse_date(text, rival))
            remedy = f"Pass --date-format {best} or {rival}." if cells.file else "Give dates like 2024-03-31."
            raise cells.cell_error(text, f"which may be day or month first. {remedy}")
    return best


def read_dates(
    cells: TextColumn, texts: Collection[str], pattern: str, remedy: str, seen_range: tuple[float, float] | None = None
) -> dict[str, float]:
    """Return the day of each text. One that does not fit the pattern is an error, whose message ends in `remedy`.

    `seen_range` has the first and last day that training saw, which settle the century of a two-digit year.
    """
    days_of_text = {}
    for text in texts:
        days = parse_date(text, pattern)
        if days is None:
            raise cells.cell_error(text, f"which is not a date written like {example_date(pattern)}. {remedy}")
        days_of_text[text] = days
    if "%y" in pattern:
        with_short_years = {text: days for text, days in days_of_text.items() if parse_date(text, ISO) is None}
        days_of_text |= assign_centuries(cells, with_short_years, seen_range)
    return days_of_text


def read_serial_dates(
    texts: Iterable[str], notation: str | None, seen_range: tuple[float, float] | None
) -> dict[str, float]:
    """Return the day of each text that is clearly a spreadsheet's serial number, and leave the other texts out.

    A number is one if the training file had serial numbers too, or if the dates that training saw show it to be.
    """
    days_of_text = {}
    for text in texts:
        match = _SERIAL_NUMBER.fullmatch(text)
        if match is None:
            continue
        number = int(match[1])
        is_plausible = FIRST_PLAUSIBLE_SERIAL <= number <= LAST_PLAUSIBLE_SERIAL
        if is_plausible and (notation == SERIAL or _fits_only_as_serial(number, seen_range)):
            days_of_text[text] = float(number - SERIAL_OF_EPOCH)
    return days_of_text


def _fits_only_as_serial(number: int, seen_range: tuple[float, float] | None) -> bool:
    """Return whether the number lies near the training range as a serial number, but not as days since 1970.

    Generated C takes days since 1970, so a user's column could hold those.
    """
    if not seen_range:
        return False
    low, high = seen_range
    fits_as_serial = low - _SERIAL_LEEWAY <= number - SERIAL_OF_EPOCH <= high + _SERIAL_LEEWAY
    fits_as_days = low <= number <= high + 365
    return fits_as_serial and not fits_as_days

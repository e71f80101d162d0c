"""Conversions of single values: a cell to a category's text, and dates to and from days since 1970-01-01."""

from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np

_EPOCH = date(1970, 1, 1).toordinal()


def category_text(value: Any) -> str:
    """Return a cell as a category's text.

    3 and 3.0 both give "3", since one missing value turns a column of integers into floats.
    """
    if isinstance(value, float | np.floating | Decimal) and float(value).is_integer():
        return str(int(value))
    return str(value)


def date_to_days(value: Any) -> float:
    """Return a date, a timestamp or ISO text as days since 1970-01-01. The time of day is dropped."""
    text = str(value)
    # `fromisoformat` alone would also take 20240331, and would not see what follows the date.
    if text[4:5] != "-" or text[10:11] not in ("", " ", "T"):
        raise ValueError(text)
    return float(date.fromisoformat(text[:10]).toordinal() - _EPOCH)


def is_day(days: float) -> bool:
    """Return whether a number of days since 1970-01-01 is whole, and is that of a date in the years 1 to 9999."""
    return float(days).is_integer() and date.min.toordinal() <= _EPOCH + days <= date.max.toordinal()


def days_to_date(days: float) -> date:
    """Return the date that lies so many days after 1970-01-01. A fraction is rounded down."""
    return date.fromordinal(_EPOCH + int(np.floor(days)))

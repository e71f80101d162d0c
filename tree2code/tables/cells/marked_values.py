"""Finds the numbers or the dates that the user's marks for a missing value stand for."""

import math
from collections.abc import Iterable

from tree2code.ir import Feature
from tree2code.tables.cells.date_notation import ISO, parse_date
from tree2code.tables.cells.number_notation import number_value


def marked_values(feature: Feature, user_marks: Iterable[str]) -> list[float]:
    """Return the encoded values of those marks that are of the feature's own type, such as -999 or 9999-12-31."""
    if feature.kind == "category":
        return []
    if feature.kind == "date":
        values = [parse_date(mark, feature.notation or ISO) for mark in user_marks]
    else:
        values = [number_value(mark) for mark in user_marks]
    return [float(value) + 0.0 for value in values if value is not None and math.isfinite(value)]

"""Finds the numbers in a column that are likely to be codes, such as -999, rather than amounts."""

import numpy as np

from tree2code.ir import Floats

_USUAL_CODES = (-9999, -999, -99, -9, -1, 96, 97, 98, 99, 999, 9999, 99999)


def likely_codes(column: Floats) -> list[int]:
    """Customary codes that lie far beyond the column's other values."""
    others = column[~np.isin(column, _USUAL_CODES) & ~np.isnan(column)]
    low, high = (others.min(), others.max()) if len(others) else (-np.inf, np.inf)
    return [code for code in _USUAL_CODES if (code < 0 <= low or code > 3 * abs(high)) and (column == code).any()]

"""Finds the numbers in a column that are likely to be codes, such as -999, rather than amounts."""

import numpy as np

from tree2code.ir import Floats

_USUAL_CODES = (-9999, -999, -99, -9, -1, 96, 97, 98, 99, 999, 9999, 99999)
_FAR_BEYOND = 3  # a high code is more than this many times the largest amount


def likely_codes(column: Floats) -> list[int]:
    """Return the customary codes in a column that stand apart from its amounts.

    Those are the negative codes if no amount is negative, and the high codes that lie far above every amount.
    """
    amounts = column[~np.isin(column, _USUAL_CODES) & ~np.isnan(column)]
    if not len(amounts):
        return []
    lowest = amounts.min()
    highest = amounts.max()
    apart = [code for code in _USUAL_CODES if code < 0 <= lowest or code > _FAR_BEYOND * abs(highest)]
    return [code for code in apart if (column == code).any()]

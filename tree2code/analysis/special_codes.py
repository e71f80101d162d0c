"""Tells a column's special codes, such as -999, from its amounts, and finds the numbers that are likely to be codes."""

from collections.abc import Sequence

import numpy as np

from tree2code.ir import Feature, Floats
from tree2code.ir.policy import Policy, special_codes_of

_FAR_BEYOND = 3  # a code on the same side of 0 as the amounts is more than this many times the furthest of them

_NINES = [10**digits - 1 for digits in range(2, 10)]
_LARGE_CODES = [nines - step for nines in _NINES for step in range(4)]  # 99 down to 96, 999 down to 996, and so on
_REPEATED_DIGITS = [nines // 9 * digit for nines in _NINES for digit in (7, 8)]  # 77, 88, 777, and so on
# -2, -3 and -4 are left out. Where they occur they are mostly counts, as of the months that a bill was paid early.
_SMALL_CODES = [1, 5, 6, 7, 8, 9]
_USUAL_CODES = sorted([*_LARGE_CODES, *(-code for code in (*_SMALL_CODES, *_LARGE_CODES, *_REPEATED_DIGITS))])


def amounts_in(feature: Feature, encoded: Floats, policy: Policy | None = None) -> Floats:
    """Return an input's values as splits test them, with NaN in place of each special code."""
    values = feature.prepare(encoded)
    codes = list(special_codes_of(policy, feature))
    return np.where(np.isin(values, codes), np.nan, values) if codes else values


def likely_codes(column: Floats) -> list[int]:
    """Return the customary codes in a column that stand apart from its amounts, in ascending order.

    Those are the negative codes if no amount is negative, and the codes that lie far beyond every amount.
    """
    values = np.unique(column[np.isfinite(column)])
    is_usual = np.isin(values, _USUAL_CODES)
    amounts = values[~is_usual]
    if not len(amounts):
        return []
    lowest, highest = amounts[0], amounts[-1]
    is_apart = (values < _FAR_BEYOND * min(lowest, 0)) | (values > _FAR_BEYOND * abs(highest))
    if highest <= 1:  # on a scale from -1 to 1, -1 is an amount
        is_apart &= values != -1
    return [int(code) for code in values[is_usual & is_apart]]


def undeclared_codes_notices(features: Sequence[Feature], encoded: Floats) -> list[str]:
    """Return one notice if some inputs hold likely codes that would be split as amounts, and otherwise none."""
    codes: set[int] = set()
    columns = []
    for index, feature in enumerate(features):
        # A code lies at an end of the range, so most columns need not be read.
        may_hold_codes = feature.kind == "number" and np.isin(feature.seen_range or (), _USUAL_CODES).any()
        if may_hold_codes and (found := likely_codes(amounts_in(feature, encoded[:, index]))):
            codes.update(found)
            columns.append(feature.name)
    if not columns:
        return []
    where = (
        f"Column {columns[0]!r} holds" if len(columns) == 1 else f"{len(columns)} columns, such as {columns[0]!r}, hold"
    )
    numbers = ",".join(map(str, sorted(codes)))
    return [
        f"{where} numbers that look like codes, and are split as amounts. If they are codes, pass --special={numbers}."
    ]

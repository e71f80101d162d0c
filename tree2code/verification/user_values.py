"""Encoded rows turned back into values as users hold them, for the files that take those."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Feature, Floats
from tree2code.ir.encoding import date_of


def user_values(feature: Feature, encoded: Floats) -> NDArray[np.object_]:
    """Floats, dates or text. Rows with one value take turns at its spellings.

    So a missing number is None and NaN by turns, and a missing category None and its marks.
    """
    values = encoded.astype(object)
    if feature.kind == "date":
        days, positions = np.unique(encoded, return_inverse=True)
        values = np.array([date_of(day) if day == day else None for day in days], object)[positions]
    elif feature.kind == "category":
        order = np.argsort(encoded, kind="stable")
        codes, starts = np.unique(encoded[order], return_index=True)
        for code, rows in zip(codes, np.split(order, starts[1:]), strict=False):
            values[rows] = np.resize(np.array(spellings(feature, code), object), len(rows))
    else:
        values[np.flatnonzero(np.isnan(encoded))[::2]] = None
    return values


def spellings(feature: Feature, code: float) -> list[Any]:
    """The ways in which a user may write one encoded value."""
    if feature.kind != "category":
        return [None, np.nan] if code != code else [code]
    if code != code:
        return [None, *(text for text, same in feature.spellings.items() if same is None)]
    if 0 <= code < len(feature.categories) and code == int(code):
        category = feature.categories[int(code)]
        return [category, *(text for text, same in feature.spellings.items() if same == category)]
    # Unseen text that a loose comparison would take for a known category.
    first = str(feature.categories[0]) if feature.categories else "a"
    near_misses = ["(unseen)", first.swapcase(), first + " "]
    return [text for text in near_misses if text not in feature.code_of_text] or ["".join(feature.code_of_text) + "?"]

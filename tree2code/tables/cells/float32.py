"""Widening 32-bit floats to the numbers that they print as.

A cast widens the 32-bit float 4.4 to 4.400000095367432, which fails the test `x <= 4.4`. A feature with
`float32_as_written` takes it as 4.4: the shortest decimal that stands for that float. Printing each value and parsing
it again would give the same, but is slow.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.ir.arrays import Floats
from tree2code.ir.features import Feature
from tree2code.ir.tree import Tree

LARGEST_EXACT_INTEGER = 2**24  # a 32-bit float holds every whole number up to this
_EXACT_POWERS_OF_TEN = 10.0 ** np.arange(23)
# How many values are rounded, or scanned, at a time, so that the arrays stay in the processor's cache.
_ROUNDING_BLOCK = 2**14
_SCANNING_BLOCK = 2**18


def widen(features: Sequence[Feature], numbers: NDArray[Any]) -> Floats:
    """Return a matrix of numbers as float64. Each column's feature says how its 32-bit floats are widened."""
    if numbers.dtype != np.float32:
        return np.asarray(numbers, np.float64)
    is_as_written = [feature.float32_as_written for feature in features]
    if not any(is_as_written):
        return np.asarray(numbers, np.float64)
    if all(is_as_written):
        return as_written(numbers)
    return np.where(is_as_written, as_written(numbers), numbers)


class FastWidener:
    """A faster `widen` for scoring: its values may differ from those of `widen`, but they reach the same leaves.

    A cast and the shortest decimal lead to different leaves only for the one float that is nearest to a threshold or
    to a code. So every cell is cast, and only those whose low 16 bits match such a float's get the shortest decimal.
    """

    def __init__(self, features: Sequence[Feature], trees: Sequence[Tree]) -> None:
        self._is_as_written = np.array([feature.float32_as_written for feature in features])
        boundaries = [tree.threshold for tree in trees]
        boundaries += [feature.codes for feature in features]
        boundaries += [np.array([*feature.special_codes, *feature.missing_values]) for feature in features]
        boundaries += [np.array(feature.missing_between) for feature in features if feature.missing_between]
        with np.errstate(over="ignore"):
            nearest = np.concatenate(boundaries).astype(np.float32)
        sensitive = nearest[as_written(nearest) != nearest]
        self._is_suspect = np.zeros(2**16, bool)  # indexed by a float's low 16 bits
        self._is_suspect[_low_bits(sensitive)] = True

    def __call__(self, numbers: NDArray[np.float32]) -> Floats:
        """Return the matrix as float64."""
        narrow = np.ascontiguousarray(numbers).ravel()
        wide = narrow.astype(np.float64)
        n_features = len(self._is_as_written)
        for start in range(0, len(narrow), _SCANNING_BLOCK):
            block = narrow[start : start + _SCANNING_BLOCK]
            suspects = start + np.flatnonzero(self._is_suspect.take(_low_bits(block)))
            suspects = suspects[self._is_as_written[suspects % n_features]]
            if len(suspects):
                wide[suspects] = as_written(narrow[suspects])
        return wide.reshape(numbers.shape)


def _low_bits(narrow: NDArray[np.float32]) -> NDArray[np.uint16]:
    return narrow.view(np.uint32).astype(np.uint16)


def as_written(values: NDArray[np.float32]) -> Floats:
    """Return each 32-bit float as the shortest decimal that stands for it: 4.4, and not 4.400000095367432."""
    narrow = np.ascontiguousarray(values).ravel()
    wide = np.empty(len(narrow))
    with np.errstate(all="ignore"):
        for start in range(0, len(narrow), _ROUNDING_BLOCK):
            block = slice(start, start + _ROUNDING_BLOCK)
            wide[block] = _shortest_decimals(narrow[block])
    return wide.reshape(values.shape)


def _shortest_decimals(narrow: NDArray[np.float32]) -> Floats:
    """Round each value to 6, 7, 8 and then 9 significant digits, until the result narrows to the same float.

    Six digits also find any shorter decimal, and nine always suffice.
    """
    wide = narrow.astype(np.float64)
    size = np.abs(wide)
    # Within these bounds the powers of ten are exact, and a whole number prints as itself.
    is_ordinary = (size >= 1e-13) & (size < 1e6)
    pending = np.flatnonzero(is_ordinary & (wide != np.rint(wide)))
    decimals = 5 - np.floor(np.log10(size[pending])).astype(np.intp)  # the places that leave six significant digits
    for _digits in (6, 7, 8, 9):
        scale = _EXACT_POWERS_OF_TEN.take(decimals, mode="clip")
        rounded = np.rint(wide[pending] * scale) / scale
        fits = rounded.astype(np.float32) == narrow[pending]
        wide[pending[fits]] = rounded[fits]
        pending = pending[~fits]
        decimals = decimals[~fits] + 1
    # The very small and very large values are few, and are printed and parsed.
    is_exact = (size == 0) | ~np.isfinite(size) | ((size < LARGEST_EXACT_INTEGER) & (wide == np.rint(wide)))
    extreme = np.flatnonzero(~is_ordinary & ~is_exact)
    wide[extreme] = narrow[extreme].astype(str).astype(np.float64)
    return wide

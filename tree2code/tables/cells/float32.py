"""32-bit floats as the numbers that they print as."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.ir.arrays import Floats
from tree2code.ir.features import Feature
from tree2code.ir.tree import Tree

_EXACT_POWERS_OF_TEN = 10.0 ** np.arange(23)
_BLOCK = 2**14  # values at a time, so that the arrays stay in the processor's cache


def widened(features: Sequence[Feature], numbers: NDArray[Any]) -> Floats:
    """A matrix of numbers as float64, with a column for each feature."""
    short = [feature.float32_as_written for feature in features] if numbers.dtype == np.float32 else []
    if not any(short):
        return np.asarray(numbers, np.float64)
    return as_written(numbers) if all(short) else np.where(short, as_written(numbers), numbers)


class QuickWidening:
    """Widens a matrix of 32-bit floats so that it scores as `widened` gives it, in a fraction of the time.

    The two readings of a float lead to different leaves only if it is the one nearest to a threshold or a code.
    Such cells are few, and their last 16 bits pick them out.
    """

    def __init__(self, features: Sequence[Feature], trees: Sequence[Tree]) -> None:
        self._short = np.array([feature.float32_as_written for feature in features])
        own = [(*feature.codes, *(feature.missing_between or ())) for feature in features]
        with np.errstate(over="ignore"):
            nearest = np.concatenate([*own, *(tree.threshold for tree in trees)]).astype(np.float32)
        self._is_suspect = np.zeros(2**16, bool)
        self._is_suspect[_last_bits(nearest[as_written(nearest) != nearest])] = True

    def __call__(self, numbers: NDArray[np.float32]) -> Floats:
        narrow = np.ascontiguousarray(numbers).ravel()
        wide = narrow.astype(np.float64)
        for start in range(0, len(narrow), 16 * _BLOCK):
            cells = start + np.flatnonzero(self._is_suspect.take(_last_bits(narrow[start : start + 16 * _BLOCK])))
            if len(cells := cells[self._short[cells % len(self._short)]]):
                wide[cells] = as_written(narrow[cells])
        return wide.reshape(numbers.shape)


def _last_bits(narrow: NDArray[np.float32]) -> NDArray[np.uint16]:
    return narrow.view(np.uint32).astype(np.uint16)


def as_written(values: NDArray[np.float32]) -> Floats:
    """Each 32-bit float as the shortest decimal that stands for it: 4.4, and not 4.400000095367432."""
    narrow = np.ascontiguousarray(values).ravel()
    wide = np.empty(len(narrow))
    with np.errstate(all="ignore"):
        for start in range(0, len(narrow), _BLOCK):
            wide[start : start + _BLOCK] = _shortest_decimals(narrow[start : start + _BLOCK])
    return wide.reshape(values.shape)


def _shortest_decimals(narrow: NDArray[np.float32]) -> Floats:
    """What printing each value and reading it back would give, at a fraction of the cost."""
    wide = narrow.astype(np.float64)
    size = np.abs(wide)
    # Within these bounds the powers of ten are exact, and a whole number prints as itself.
    ordinary = (size >= 1e-13) & (size < 1e6)
    pending = np.flatnonzero(ordinary & (wide != np.rint(wide)))
    decimals = 5 - np.floor(np.log10(size[pending])).astype(np.intp)
    # Six digits hold any shorter decimal, and nine always suffice.
    for _ in range(4):
        scale = _EXACT_POWERS_OF_TEN.take(decimals, mode="clip")
        rounded = np.rint(wide[pending] * scale) / scale
        fits = rounded.astype(np.float32) == narrow[pending]
        wide[pending[fits]] = rounded[fits]
        pending, decimals = pending[~fits], decimals[~fits] + 1
    exact = (size == 0) | ~np.isfinite(size) | ((size < 2**24) & (wide == np.rint(wide)))
    others = np.flatnonzero(~ordinary & ~exact)
    wide[others] = narrow[others].astype(str).astype(np.float64)
    return wide

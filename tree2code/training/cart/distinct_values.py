"""Finds the distinct values of a column, and which of them each cell holds.

The general way is to sort the column. Many columns hold only a few values that lie well apart, such as counts,
flags and amounts in cents. Those are quicker to count on an evenly spaced grid, with a slot for each value.
"""

from typing import NamedTuple

import numpy as np

from tree2code.ir import Floats, Ints
from tree2code.training.cart.runs import run_starts, sorting_order

_MIN_CELLS_TO_COUNT = 4096  # below this, sorting is as quick
_SAMPLE_SIZE = 512
_MAX_DISTINCT_SHARE = 0.9  # of the sample: a column with more distinct values is not worth counting


class DistinctValues(NamedTuple):
    """A column as its distinct values: `values[indices]` is the column."""

    values: Floats  # ascending, with missing (NaN) last
    counts: Ints  # how many cells hold each value; an entry with a count of 0 is an empty slot, to be ignored
    indices: Ints  # per cell


def distinct_values(cells: Floats) -> DistinctValues:
    """Return the distinct values of a column, by counting if that is possible and otherwise by sorting."""
    counted = distinct_by_counting(cells)
    return _distinct_by_sorting(cells) if counted is None else counted


def distinct_by_counting(cells: Floats) -> DistinctValues | None:
    """Return the distinct values without sorting, or None if no small grid gives each value a slot to itself."""
    grid = _choose_grid(cells)
    if grid is None:
        return None
    n_slots = int((grid.high - grid.low) / grid.step) + 3  # with one more for rounding, and the last for NaN
    scaled = cells - (grid.low - grid.step / 2)
    scaled *= 1 / grid.step
    slots = np.fmin(scaled, n_slots - 1, out=scaled).astype(np.intp)
    values = np.full(n_slots, np.nan)
    values[slots] = cells
    counts = np.bincount(slots, minlength=n_slots)

    # Every cell must equal the value in its slot, except that a NaN equals nothing. Otherwise two values share one.
    n_unequal = np.count_nonzero(values.take(slots, out=scaled, mode="clip") != cells)
    n_missing = counts[-1] if np.isnan(values[-1]) else 0
    return DistinctValues(values, counts, slots) if n_unequal == n_missing else None


class _Grid(NamedTuple):
    low: float
    high: float
    step: float


def _choose_grid(cells: Floats) -> _Grid | None:
    """Guess from a sample what grid would separate the values. Return None if it would need too many slots."""
    if len(cells) < _MIN_CELLS_TO_COUNT:
        return None
    sample = np.sort(cells[:: len(cells) // _SAMPLE_SIZE])
    with np.errstate(all="ignore"):
        gaps = sample[1:] - sample[:-1]
        if np.count_nonzero(gaps > 0) > _MAX_DISTINCT_SHARE * len(gaps):
            return None
        step = gaps[gaps > 0].min(initial=np.inf) / 2  # halved, in case the sample missed closer values
        low, high = np.fmin.reduce(cells), np.fmax.reduce(cells)
        if high - low < len(cells) / 4:  # there is room for a slot for every whole number
            step = min(step, 1.0)
        is_usable = (high - low) / step < len(cells) / 2 and 0 < 1 / step < np.inf
    return _Grid(low, high, step) if is_usable else None


def _distinct_by_sorting(cells: Floats) -> DistinctValues:
    is_missing = np.isnan(cells)
    n_present = len(cells) - np.count_nonzero(is_missing)
    if n_present < len(cells):
        cells[is_missing] = np.nan  # gives every NaN the one bit pattern that sorts above infinity
    order, ascending = sorting_order(cells)
    starts = run_starts(ascending[: n_present + 1])  # the first NaN stands for all of them
    counts = np.empty_like(starts)
    np.subtract(starts[1:], starts[:-1], out=counts[:-1])
    counts[-1] = len(cells) - starts[-1]

    indices = np.empty(len(cells), np.int32)
    increments = np.zeros(len(cells), np.int32)
    increments[starts[1:]] = 1
    indices[order] = np.add.accumulate(increments, out=increments)
    return DistinctValues(ascending.take(starts), counts, indices)

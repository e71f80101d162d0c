"""The distinct values of a column without a sort, where they are few and far enough apart for a slot each."""

import numpy as np

from tree2code.ir import Floats, Ints

_SAMPLED = 512
_FEWEST_CELLS = 4096  # below this, sorting is as quick


def by_counting(cells: Floats) -> tuple[Floats, Ints, Ints] | None:
    """Ascending values with NaN last, how many cells hold each (perhaps none), and which each cell holds."""
    if len(cells) < _FEWEST_CELLS:
        return None
    sample = np.sort(cells[:: len(cells) // _SAMPLED])
    with np.errstate(all="ignore"):
        steps = sample[1:] - sample[:-1]
        step = steps[steps > 0].min(initial=np.inf) / 2  # in case the sample missed closer values
        if np.count_nonzero(steps > 0) > 0.9 * len(steps):
            return None
        low, high = np.fmin.reduce(cells), np.fmax.reduce(cells)
        step = min(step, 1.0) if high - low < len(cells) / 4 else step
        if not (high - low) / step < len(cells) / 2 or not 1 / step < np.inf:
            return None
    slots = int((high - low) / step) + 3
    scaled = cells - (low - step / 2)
    scaled *= 1 / step
    keys = np.fmin(scaled, slots - 1, out=scaled).astype(np.intp)
    values = np.full(slots, np.nan)
    values[keys] = cells
    counts = np.bincount(keys, minlength=slots)
    # Two values in one slot leave cells unequal to it, beyond the NaN in the last.
    unequal = np.count_nonzero(values.take(keys, out=scaled, mode="clip") != cells)
    return (values, counts, keys) if unequal == counts[-1] * np.isnan(values[-1]) else None

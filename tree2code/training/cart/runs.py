"""Array steps on runs: stretches of one array that belong together, such as the rows of a node."""

from typing import Any

import numpy as np

from tree2code.ir import Floats, Ints


def run_starts(labels: Any) -> Ints:
    """Where each run of equal labels begins."""
    opens = np.empty(len(labels), bool)
    opens[0] = True
    np.not_equal(labels[1:], labels[:-1], out=opens[1:])
    return opens.nonzero()[0]


def starts_of(sizes: Ints) -> Ints:
    starts: Ints = np.add.accumulate(sizes)
    starts -= sizes
    return starts


def spans(starts: Ints, sizes: Ints) -> Ints:
    """The positions in each of the runs, one run after another."""
    positions = (starts - starts_of(sizes)).repeat(sizes)
    positions += np.arange(len(positions))
    return positions


def running_sums(steps: Any, restarts: Ints, dropped: Any) -> Ints:
    """In place along the last axis, less what is `dropped` at each restart. Floats would take seven times as long."""
    if len(restarts):
        steps[..., restarts] -= dropped
    sums: Ints = np.add.accumulate(steps, -1, steps.dtype, steps)
    return sums


def sorting_order(values: Floats, run: Ints | None = None) -> tuple[Ints, Floats]:
    """A stable order, within each run if they are numbered, and the values in it. NaN must have its sign clear."""
    # Sorting integers that hold a value's leading bits and its position is several times faster than argsort.
    position_mask = (1 << len(values).bit_length()) - 1
    bits = values.view(np.int64)
    order = bits >> 63
    order &= np.int64(2**63 - 1)
    order ^= bits
    if run is not None:
        run_bits = int(run[-1]).bit_length() + 1
        order >>= run_bits
        order += run << (64 - run_bits)
    order &= ~position_mask
    order |= np.arange(len(values))
    order.sort()
    order &= position_mask
    ascending = values.take(order)
    falls = ascending[1:] < ascending[:-1]
    if run is not None:
        falls &= run[1:] == run[:-1]
    if falls.any():  # some values differ only in the bits that were displaced
        mend = np.lexsort((ascending,) if run is None else (ascending, run))
        return order.take(mend), ascending.take(mend)
    return order, ascending

"""NumPy operations on runs: consecutive stretches of one array that belong together.

The trainer keeps the rows of many nodes in one array, node after node, so that one NumPy call serves them all.
The rows of each node are a run:

    rows      3 8 9 | 0 5 | 1 2 4 7
    sizes     3       2     4
    starts    0       3     5
"""

from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Bools, Floats, Ints

_Arrays = TypeVar("_Arrays", bound=tuple[Any, ...])


def run_starts(labels: NDArray[Any]) -> Ints:
    """Return where each run of equal labels starts: [7, 7, 2, 5, 5] gives [0, 2, 3]."""
    is_start = np.empty(len(labels), bool)
    is_start[0] = True
    np.not_equal(labels[1:], labels[:-1], out=is_start[1:])
    return is_start.nonzero()[0]


def is_run_end(labels: NDArray[Any]) -> Bools:
    """Return whether each label is the last of its run, along the last axis: [7, 7, 2] gives [False, True, True]."""
    is_end = np.ones(labels.shape, bool)
    np.not_equal(labels[..., 1:], labels[..., :-1], out=is_end[..., :-1])
    return is_end


def starts_of(sizes: Ints) -> Ints:
    """Return where runs of these sizes start when they are laid end to end: [3, 2, 4] gives [0, 3, 5]."""
    starts: Ints = np.add.accumulate(sizes)
    starts -= sizes
    return starts


def run_positions(starts: Ints, sizes: Ints) -> Ints:
    """Return every position in the runs, in turn: the starts [5, 0] and sizes [2, 3] give [5, 6, 0, 1, 2]."""
    positions = (starts - starts_of(sizes)).repeat(sizes)
    positions += np.arange(len(positions))
    return positions


def running_sums(terms: NDArray[Any], restarts: Ints, subtracted: NDArray[Any]) -> Ints:
    """Overwrite integer terms with their cumulative sums along the last axis, and return them.

    At each position in `restarts`, the matching entry of `subtracted` is taken off the sum. Given the total of the
    run that has just ended, this makes every run start from zero. Floats would take seven times as long.
    """
    if len(restarts):
        terms[..., restarts] -= subtracted
    sums: Ints = np.add.accumulate(terms, -1, terms.dtype, terms)
    return sums


def batch_ranges(costs: Ints, budget: int) -> Iterator[tuple[int, int]]:
    """Yield the start and end of consecutive batches of items, whose costs add up to at most the budget.

    An item that costs more than the budget is a batch by itself.
    """
    cost_before = starts_of(costs)
    start = 0
    while start < len(costs):
        remaining_cost = cost_before[-1] + costs[-1] - cost_before[start]
        if remaining_cost <= budget:
            end = len(costs)
        else:
            end = max(start + 1, int(cost_before.searchsorted(cost_before[start] + budget, "right")) - 1)
        yield start, end
        start = end


def concatenate_fields(batches: Sequence[_Arrays]) -> _Arrays:
    """Join named tuples of arrays into one, by concatenating each field along its last axis."""
    if len(batches) == 1:
        return batches[0]
    fields = [np.concatenate(arrays, -1) for arrays in zip(*batches, strict=True)]
    return type(batches[0])(*fields)


def sorting_order(values: Floats, run_numbers: Ints | None = None) -> tuple[Ints, Floats]:
    """Return the stable order that sorts the values, and the sorted values.

    Given the ascending number of each value's run, every run is sorted separately. NaN sorts last, provided that
    its sign bit is clear.

    This is several times faster than `argsort`, because it sorts plain 64-bit integers that are packed like this:

        | run number | leading bits of the value | position |
    """
    # Flipping all but the sign bit of a negative float gives integers in the same order as the floats.
    bits = values.view(np.int64)
    keys = bits >> 63
    keys &= np.int64(2**63 - 1)
    keys ^= bits
    if run_numbers is not None:
        run_bits = int(run_numbers[-1]).bit_length() + 1
        keys >>= run_bits
        keys += run_numbers << (64 - run_bits)
    position_mask = (1 << len(values).bit_length()) - 1
    keys &= ~position_mask
    keys |= np.arange(len(values))
    keys.sort()
    order = np.bitwise_and(keys, position_mask, out=keys)
    ascending = values.take(order)

    # Values that differ only in the bits that were left out may be in the wrong order, and need a full sort.
    is_out_of_order = ascending[1:] < ascending[:-1]
    if run_numbers is not None:
        is_out_of_order &= run_numbers[1:] == run_numbers[:-1]
    if not is_out_of_order.any():
        return order, ascending
    correction = np.lexsort((ascending,) if run_numbers is None else (ascending, run_numbers))
    return order.take(correction), ascending.take(correction)

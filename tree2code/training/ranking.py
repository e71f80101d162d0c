"""The training table as integers. Each column is sorted once, for every tree and every fold."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tree2code.ir import Bools, Feature, Floats, Ints
from tree2code.tables.dataset import Dataset

MOST_BIN_BITS, FEWEST_BIN_BITS = 11, 4
_TRANSPOSED_CELLS = 32_768

Mapper = Callable[..., Iterator[Any]]


@contextmanager
def mapper(n_jobs: int) -> Iterator[Mapper]:
    """`map`, on threads if asked. Results keep their order, so `n_jobs` never changes a tree."""
    if n_jobs == 1:
        yield map
    else:
        with ThreadPoolExecutor(n_jobs) as pool:
            yield pool.map


class Ranked:
    """Numeric cells as *places*, and categorical cells as *levels*.

    A place is an index into `values`, which holds each column in sorted order, `stride` apart.
    Equal cells share the place at the middle of their run. So one integer gives a cell's column,
    its order and its value, and `place >> shift` is a quantile bin at any resolution.

    An input with gaps gets two columns, with missing last and with missing first. The search
    for a cut then needs to know nothing about missing values.
    """

    def __init__(self, data: Dataset, n_jobs: int = 1) -> None:
        self.n_rows = len(data.encoded)
        self.rank_bits = max(self.n_rows.bit_length(), FEWEST_BIN_BITS)
        widest_bin = 1 << (self.rank_bits - FEWEST_BIN_BITS)
        self.stride = -(-self.n_rows // widest_bin) * widest_bin
        self.finest_shift = max(0, self.rank_bits - MOST_BIN_BITS)
        self._number_levels(data)
        self._place_numbers(data, n_jobs)

    def _number_levels(self, data: Dataset) -> None:
        """An input's levels are its categories, then unseen, then missing."""
        features = [(at, feature) for at, feature in enumerate(data.features) if feature.is_categorical]
        self.categorical = np.array([at for at, _ in features], np.intp)
        self.level_starts = np.cumsum([0, *(len(feature.categories) + 2 for _, feature in features)])
        self.levels = np.empty((self.n_rows, len(features)), np.int32)
        for column, (at, feature) in enumerate(features):
            positions = np.nan_to_num(feature.prepare(data.encoded[:, at]), nan=len(feature.categories) + 1)
            self.levels[:, column] = positions + self.level_starts[column]

    def _place_numbers(self, data: Dataset, n_jobs: int) -> None:
        numeric = np.array([at for at, f in enumerate(data.features) if not f.is_categorical], np.intp)
        cells = np.empty((len(numeric), self.n_rows))
        wanted = slice(None) if len(numeric) == len(data.features) else numeric
        step = max(64, _TRANSPOSED_CELLS // len(data.features))
        for start in range(0, self.n_rows, step):
            cells[:, start : start + step] = data.encoded[start : start + step, wanted].T
        for column, at in zip(cells, numeric, strict=True):
            column[:] = data.features[at].prepare(column)
        gaps = np.array([np.count_nonzero(np.isnan(column)) for column in cells], np.intp)
        source = np.repeat(np.arange(len(numeric)), 1 + (gaps > 0))
        self.feature: Ints = numeric[source]
        self.missing_first: Bools = np.diff(source, prepend=-1) == 0
        self.missing_place = np.full(len(source), -1)
        self.values = cells  # sorted in place below
        self._source, self._lift = source, gaps[source] * self.missing_first

        columns = np.empty((len(source), self.n_rows), np.int32 if len(source) * self.stride < 2**31 else np.int64)
        self._distinct = np.zeros((len(source), self.stride >> self.finest_shift), np.intp)

        def place(at: int) -> None:
            counted = _count_in_place(cells[at], data.features[numeric[at]])
            ranks, runs = counted or _sort_in_place(cells[at], gaps[at], columns.dtype)
            for column in np.flatnonzero(source == at).tolist():
                if lift := int(self._lift[column]):
                    ranks, runs = (
                        np.where(ranks == runs[-1], runs[-1] - self.n_rows, ranks) + lift,
                        (runs + lift) % self.n_rows,
                    )
                if gaps[at]:
                    self.missing_place[column] = runs[-1] + column * self.stride
                np.add(ranks, column * self.stride, out=columns[column], casting="unsafe")
                self._distinct[column] = np.bincount(runs >> self.finest_shift, minlength=self._distinct.shape[1])

        with mapper(n_jobs) as run:
            list(run(place, range(len(numeric))))
        self.places = np.empty(columns.shape[::-1], columns.dtype)
        for start in range(0, self.n_rows, step):
            self.places[start : start + step] = columns[:, start : start + step].T

    @property
    def n_columns(self) -> int:
        return len(self.feature)

    def value_at(self, places: Ints) -> Floats:
        column, rank = np.divmod(places, self.stride)
        rank -= self._lift[column]  # a negative rank wraps around to NaN
        return np.asarray(self.values[self._source[column], rank])

    def mixed_bins(self, shift: int) -> Bools:
        """(columns, bins): which bins hold more than one value, and so could hide a cut."""
        merged = self._distinct.reshape(self.n_columns, self.stride >> shift, -1)
        return np.asarray(merged.sum(axis=2) > 1)


def _count_in_place(column: Floats, feature: Feature) -> tuple[Ints, Ints] | None:
    """As `_sort_in_place`, for whole numbers in a short range, which need only be counted."""
    low, high = feature.seen_range or (-np.inf, np.inf)
    if not feature.whole or high - low > len(column) or np.isinf(column).any():
        return None
    values = np.append(np.arange(int(high - low) + 1) + low, np.nan)
    offsets = np.fmin(column - low, len(values) - 1).astype(np.intp)
    lengths = np.bincount(offsets, minlength=len(values))
    middles = lengths.cumsum() - lengths + (lengths >> 1)
    column[:] = values.repeat(lengths)
    return middles.take(offsets), middles[lengths > 0]


def _sort_in_place(column: Floats, gaps: int, dtype: DTypeLike) -> tuple[Ints, Ints]:
    """Returns the rank of each row, and the distinct ranks."""
    size = len(column)
    present = size - gaps
    if gaps:
        column[np.isnan(column)] = np.nan  # one bit pattern, above infinity
    # Sorting integers that hold the value's leading bits and the row is several times faster than argsort.
    positions, row_mask = np.arange(size), (1 << size.bit_length()) - 1
    bits = column.view(np.int64)
    order = bits >> 63
    order &= np.int64(2**63 - 1)
    order ^= bits
    order &= ~row_mask
    order |= positions
    order.sort()
    order &= row_mask
    column[:] = column.take(order)
    if (column[1:] < column[:-1]).any():  # some values differ only in the bits that the row displaced
        mend = np.argsort(column, kind="stable")
        order, column[:] = order[mend], column[mend]
    opens_run = np.ones(size, bool)
    np.not_equal(column[1:], column[:-1], out=opens_run[1:])
    opens_run[present + 1 :] = False
    ranks, runs = np.empty(size, dtype), positions
    if not opens_run.all():
        starts = np.flatnonzero(opens_run)
        lengths = np.diff(starts, append=size)
        runs = starts + (lengths >> 1)
        positions = runs.repeat(lengths)
    ranks[order] = positions
    return ranks, runs

"""The training table as small integers. Each column is ranked once, for every tree and every fold."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Bools, Floats, Ints
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.cart.distinct_values import by_counting
from tree2code.training.cart.runs import run_starts, sorting_order, starts_of

_MOST_BIN_BITS, _FEWEST_BIN_BITS = 11, 4
_VALUES_WORTH_A_BIN = 3  # a bin that may hide a cut costs about as much as this many that hold one value
_COLUMNS_IN_A_CACHE_LINE = 8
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


class _Column(NamedTuple):
    feature: int
    places: Ints
    shift: int
    mixed: Bools  # per bin
    missing_place: int
    missing_first: bool = False


class Columns:
    """Columns of one kind, a row at a time. A cell lies in bin `first_bins[column] + (place >> shifts[column])`."""

    def __init__(self, columns: list[_Column], places: Ints) -> None:
        self.count = len(columns)
        self.by_column = places
        self.by_row = _transposed(places)
        self.shifts = np.array([column.shift for column in columns], places.dtype)
        self.bins = np.array([len(column.mixed) for column in columns], np.intp)
        self.first_bins = starts_of(self.bins)
        self.column_of_bin = np.arange(self.count).repeat(self.bins)
        self.width = len(self.column_of_bin)
        # Bins that hold more than one value, and so could hide a cut.
        self.mixed = np.concatenate([np.zeros(0, bool), *(column.mixed for column in columns)]).nonzero()[0]
        self.shift = int(self.shifts.max(initial=0))
        self.place_bits = int((self.bins << self.shifts).max(initial=1) - 1).bit_length()


class Ranked:
    """Each cell as its *place* in its column.

    A category's place is its position; then come unseen and missing. Among few numbers, a place is the
    rank of the value. Among many it is the rank of the row, equal cells sharing the middle of their
    run, so that its leading bits are a quantile bin.

    A numeric input with gaps gets two columns, with missing last and with missing first. The search
    for a cut then needs to know nothing about missing values.
    """

    def __init__(self, data: Dataset, n_jobs: int = 1) -> None:
        self._data = data
        self.n_rows = len(data.encoded)
        bin_bits = min(max(self.n_rows.bit_length() // 2, _FEWEST_BIN_BITS), _MOST_BIN_BITS)
        self._shift = max(0, self.n_rows.bit_length() - bin_bits)
        columns: list[_Column] = []
        with mapper(n_jobs) as run:
            for first in range(0, len(data.features), _COLUMNS_IN_A_CACHE_LINE):
                block = _transposed(data.encoded[:, first : first + _COLUMNS_IN_A_CACHE_LINE])
                for own in run(self._columns_of, range(first, first + len(block)), block):
                    columns += own
        columns.sort(key=lambda column: data.features[column.feature].is_categorical)
        # The numeric columns, and then the categorical ones
        self.places: Ints = np.stack([column.places for column in columns])
        # Lets go of the separate copies before the rows are laid out.
        columns = [column._replace(places=own) for column, own in zip(columns, self.places, strict=True)]
        self.feature = np.array([column.feature for column in columns])
        self.missing_place = np.array([column.missing_place for column in columns])
        self.missing_first = np.array([column.missing_first for column in columns])
        numeric = sum(not data.features[column.feature].is_categorical for column in columns)
        self.numbers = Columns(columns[:numeric], self.places[:numeric])
        self.categories = Columns(columns[numeric:], self.places[numeric:])

    def value_at(self, columns: Ints, rows: Ints) -> Floats:
        values: Floats = self._data.encoded[rows, self.feature[columns]]
        gappy = (self.missing_place[columns] >= 0).nonzero()[0]  # a special code may be missing too
        values[gappy[self.places[columns[gappy], rows[gappy]] == self.missing_place[columns[gappy]]]] = np.nan
        return values

    def _columns_of(self, at: int, cells: Floats) -> list[_Column]:
        feature = self._data.features[at]
        if feature.is_categorical:
            values, _, keys = by_counting(cells) or _by_sorting(cells)
            missing = len(feature.categories) + 1
            positions = np.fmin(feature.prepare(values), missing).astype(_type_for(missing))
            return [_Column(at, positions.take(keys), 0, np.zeros(missing + 1, bool), missing)]
        cells = feature.prepare(cells)
        values, counts, keys = by_counting(cells) or _by_sorting(cells)
        has_gaps = bool(counts[-1] and np.isnan(values[-1]))
        columns = []
        for missing_first in (False, True)[: 1 + has_gaps]:
            places, shift, mixed = self._places(np.roll(counts, 1) if missing_first else counts)
            places = np.roll(places, -1) if missing_first else places
            columns.append(
                _Column(at, places.take(keys), shift, mixed, int(places[-1]) if has_gaps else -1, missing_first)
            )
        return columns

    def _places(self, counts: Ints) -> tuple[Ints, int, Bools]:
        """The place of each value, the shift that makes it a bin, and which bins are mixed."""
        occurs, bins = counts > 0, ((self.n_rows - 1) >> self._shift) + 1
        if (distinct := int(np.count_nonzero(occurs))) <= _VALUES_WORTH_A_BIN * bins:
            return (occurs.cumsum() - 1).astype(_type_for(distinct)), 0, np.zeros(distinct, bool)
        places = starts_of(counts)
        places += counts >> 1
        occurring = places if distinct == len(counts) else places.compress(occurs)
        mixed = np.diff(occurring.searchsorted(np.arange(bins + 1) << self._shift)) > 1
        return places.astype(_type_for(self.n_rows)), self._shift, mixed


def _type_for(highest: int) -> Any:
    return np.uint8 if highest < 2**8 else np.uint16 if highest < 2**16 else np.int32


def _by_sorting(cells: Floats) -> tuple[Floats, Ints, Ints]:
    """As `by_counting`, for any values."""
    gaps = np.isnan(cells)
    present = len(cells) - np.count_nonzero(gaps)
    if present < len(cells):
        cells[gaps] = np.nan  # one bit pattern, above infinity
    order, ascending = sorting_order(cells)
    starts = run_starts(ascending[: present + 1])
    counts = np.empty_like(starts)
    np.subtract(starts[1:], starts[:-1], out=counts[:-1])
    counts[-1] = len(cells) - starts[-1]
    keys, steps = np.empty(len(cells), np.int32), np.zeros(len(cells), np.int32)
    steps[starts[1:]] = 1
    keys[order] = np.add.accumulate(steps, out=steps)
    return ascending.take(starts), counts, keys


def _transposed(matrix: NDArray[Any]) -> NDArray[Any]:
    """A copy, made in blocks that fit the cache."""
    copy = np.empty(matrix.shape[::-1], matrix.dtype)
    source, target = (matrix, copy.T) if len(matrix) > len(copy) else (matrix.T, copy)
    step = max(64, _TRANSPOSED_CELLS // max(1, source.shape[1]))
    for start in range(0, len(source), step):
        target[start : start + step] = source[start : start + step]
    return copy

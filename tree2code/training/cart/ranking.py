"""Replaces each cell of the training table by its rank in its column.

A split depends only on the order of a feature's values, so the trainer works on ranks, which are small integers.
The table is ranked once, for every tree and every fold. The ranks also give each cell its histogram bin:

- In a numeric column with few distinct values, the rank counts distinct values, and each value has its own bin.
- In a numeric column with many, the rank counts rows, and equal cells share the middle rank of their run. The
  leading bits of the rank, `rank >> shift`, are then a quantile bin. A bin with several values in it is *mixed*.
- In a categorical column, the rank and the bin are the category's position. Two more follow: unseen, and missing.

    sorted cells     1.5  2.0  2.0  2.0 | 3.1  4.4  4.4  9.0
    rank             0    2    2    2   | 4    6    6    7
    bin (shift 2)    0                  | 1

A numeric feature with missing values becomes two columns. One ranks missing last and the other ranks it first.
Searching both tries the missing rows on either side of every threshold, so the search needs no case for them.

A feature with special codes becomes one *coded* column. Its amounts are ranked as above. After them come its *slots*,
a bin for each code that the table holds and one for missing. The commonest has the first slot, so that nothing depends
on the numbers that the codes happen to have.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Bools, Floats, Ints
from tree2code.tables.datasets.dataset import Dataset
from tree2code.training.cart.distinct_values import distinct_values
from tree2code.training.cart.parallel import threaded_map
from tree2code.training.cart.runs import starts_of

NO_MISSING_RANK = -1  # the missing rank of a numeric column in which nothing is missing

_MIN_BIN_BITS = 4
_MAX_BIN_BITS = 11
_MIXED_BIN_COST = 3  # a mixed bin costs the search about as much as this many bins of one value
_COLUMNS_PER_CACHE_LINE = 8
_CELLS_TRANSPOSED_AT_ONCE = 32_768
_MIN_ROWS_TRANSPOSED_AT_ONCE = 64


class _RankedColumn(NamedTuple):
    feature_index: int
    ranks: Ints  # per row
    shift: int
    is_mixed: Bools  # per bin
    missing_rank: int
    missing_first: bool = False
    codes: tuple[float, ...] | None = None  # in a coded column, what each slot holds; NaN is missing


class BinnedColumns:
    """The columns of one kind, with their bins numbered in one sequence.

    A cell lies in bin `first_bins[column] + (rank >> shifts[column])`.
    """

    def __init__(self, columns: list[_RankedColumn], ranks: Ints) -> None:
        self.n_columns = len(columns)
        self.features = np.array([column.feature_index for column in columns], np.intp)
        # Some steps read whole columns and others whole rows, so the ranks are kept in both layouts.
        self.ranks_by_column = ranks
        self.ranks_by_row = _transpose(ranks)
        self.shifts = np.array([column.shift for column in columns], ranks.dtype)
        self.max_shift = int(self.shifts.max(initial=0))

        self.bins_per_column = np.array([len(column.is_mixed) for column in columns], np.intp)
        self.first_bins = starts_of(self.bins_per_column)
        self.column_of_bin = np.arange(self.n_columns).repeat(self.bins_per_column)
        self.n_bins = len(self.column_of_bin)
        is_mixed = np.concatenate([np.zeros(0, bool), *(column.is_mixed for column in columns)])
        self.mixed_bins = is_mixed.nonzero()[0]

        highest_rank = int((self.bins_per_column << self.shifts).max(initial=1) - 1)
        self.rank_bits = highest_rank.bit_length()


class CodedColumns(BinnedColumns):
    """The columns with special codes. Each ends with its slots, and then with one bin that stays empty."""

    def __init__(self, columns: list[_RankedColumn], ranks: Ints) -> None:
        super().__init__(columns, ranks)
        self.codes = [column.codes or () for column in columns]
        slots_in_use = np.array([len(codes) for codes in self.codes], np.intp)
        self.n_slots = int(slots_in_use.max(initial=1))
        first_code_bins = self.bins_per_column - slots_in_use - 1
        self.first_code_ranks = first_code_bins << self.shifts
        # (slots, columns): a column with fewer codes than others has its empty bin for the slots that are left over.
        self.code_bins = self.first_bins + first_code_bins + np.minimum.outer(np.arange(self.n_slots), slots_in_use)

        # The same cells once more, with 0 for every amount and a code's slot plus 1 for the others
        slot_ranks = np.empty(ranks.shape, _smallest_type(self.n_slots))
        for index, column in enumerate(columns):
            bins = (column.ranks >> column.shift).astype(np.int32)
            slot_ranks[index] = np.maximum(bins - int(first_code_bins[index] - 1), 0)
        never_mixed = np.zeros(self.n_slots + 1, bool)
        self.slots = BinnedColumns([column._replace(shift=0, is_mixed=never_mixed) for column in columns], slot_ranks)


class RankedTable:
    """The training table as ranks. Its numeric columns come first, then its categorical ones, and then its coded."""

    def __init__(self, data: Dataset, n_jobs: int = 1) -> None:
        self.features = data.features
        self._data = data
        self.n_rows = len(data.encoded)
        # A column with many values gets about as many bins as each bin has rows, within limits.
        bin_bits = min(max(self.n_rows.bit_length() // 2, _MIN_BIN_BITS), _MAX_BIN_BITS)
        self._shift = max(0, self.n_rows.bit_length() - bin_bits)

        columns = self._rank_features(n_jobs)
        columns.sort(key=lambda column: (column.codes is not None, data.features[column.feature_index].is_categorical))
        self.ranks: Ints = np.stack([column.ranks for column in columns])  # (columns, rows)
        # Pointing each column into the stack frees its own array, before the layout by row takes more memory.
        columns = [column._replace(ranks=ranks) for column, ranks in zip(columns, self.ranks, strict=True)]

        self.feature_of_column = np.array([column.feature_index for column in columns])
        self.missing_rank = np.array([column.missing_rank for column in columns])
        self.missing_first = np.array([column.missing_first for column in columns])
        self.first_coded = sum(column.codes is None for column in columns)
        n_numeric = self.first_coded - sum(feature.is_categorical for feature in data.features)
        self.numeric = BinnedColumns(columns[:n_numeric], self.ranks[:n_numeric])
        self.categorical = BinnedColumns(
            columns[n_numeric : self.first_coded], self.ranks[n_numeric : self.first_coded]
        )
        self.coded = CodedColumns(columns[self.first_coded :], self.ranks[self.first_coded :])

    def cell_values(self, columns: Ints, rows: Ints) -> Floats:
        """Return the original value at each pair of a column and a row, or NaN where that counts as missing."""
        values: Floats = self._data.encoded[rows, self.feature_of_column[columns]]
        # A number can count as missing without being NaN, so the ranks decide.
        may_be_missing = (self.missing_rank[columns] != NO_MISSING_RANK).nonzero()[0]
        columns, rows = columns[may_be_missing], rows[may_be_missing]
        is_missing = self.ranks[columns, rows] == self.missing_rank[columns]
        values[may_be_missing[is_missing]] = np.nan
        return values

    def _rank_features(self, n_jobs: int) -> list[_RankedColumn]:
        columns: list[_RankedColumn] = []
        with threaded_map(n_jobs) as parallel_map:
            for first in range(0, len(self._data.features), _COLUMNS_PER_CACHE_LINE):
                block = _transpose(self._data.encoded[:, first : first + _COLUMNS_PER_CACHE_LINE])
                for feature_columns in parallel_map(self._rank_feature, range(first, first + len(block)), block):
                    columns += feature_columns
        return columns

    def _rank_feature(self, feature_index: int, cells: Floats) -> list[_RankedColumn]:
        if self._data.features[feature_index].is_categorical:
            return [self._rank_categories(feature_index, cells)]
        if self._data.features[feature_index].special_codes:
            return [self._rank_amounts_and_codes(feature_index, cells)]
        return self._rank_numbers(feature_index, cells)

    def _rank_categories(self, feature_index: int, cells: Floats) -> _RankedColumn:
        feature = self._data.features[feature_index]
        values, _, indices = distinct_values(cells)
        missing_rank = len(feature.categories) + 1
        ranks = np.fmin(feature.prepare(values), missing_rank).astype(_smallest_type(missing_rank))
        return _RankedColumn(feature_index, ranks.take(indices), 0, np.zeros(missing_rank + 1, bool), missing_rank)

    def _rank_numbers(self, feature_index: int, cells: Floats) -> list[_RankedColumn]:
        """Return the feature's one column, or its two if it has missing values."""
        values, counts, indices = distinct_values(self._data.features[feature_index].prepare(cells))
        ranks, shift, is_mixed = self._rank_values(counts)
        has_missing = counts[-1] > 0 and np.isnan(values[-1])
        if not has_missing:
            return [_RankedColumn(feature_index, ranks.take(indices), shift, is_mixed, NO_MISSING_RANK)]
        missing_last = _RankedColumn(feature_index, ranks.take(indices), shift, is_mixed, int(ranks[-1]))

        # Missing is the last of the distinct values. Move it to the front to be ranked, and then back.
        ranks, shift, is_mixed = self._rank_values(np.roll(counts, 1))
        ranks = np.roll(ranks, -1)
        missing_first = _RankedColumn(
            feature_index, ranks.take(indices), shift, is_mixed, int(ranks[-1]), missing_first=True
        )
        return [missing_last, missing_first]

    def _rank_amounts_and_codes(self, feature_index: int, cells: Floats) -> _RankedColumn:
        feature = self._data.features[feature_index]
        values, counts, indices = distinct_values(feature.prepare(cells))
        is_code = (np.isin(values, feature.special_codes) | np.isnan(values)) & (counts > 0)
        amount_counts = np.where(is_code, 0, counts)
        amount_ranks, shift, is_mixed = self._rank_values(amount_counts)
        n_amount_bins = (int(amount_ranks.max(initial=0, where=amount_counts > 0)) >> shift) + 1

        code_indices = _commonest_first(np.flatnonzero(is_code), counts, indices)
        n_bins = n_amount_bins + len(code_indices) + 1
        ranks = amount_ranks.astype(_smallest_type((n_bins << shift) - 1))
        ranks[code_indices] = np.arange(n_amount_bins, n_bins - 1) << shift
        is_mixed = np.isin(np.arange(n_bins), np.flatnonzero(is_mixed))

        missing_rank = int(ranks[-1]) if is_code[-1] and np.isnan(values[-1]) else NO_MISSING_RANK
        codes = tuple(values[code_indices].tolist())
        return _RankedColumn(feature_index, ranks.take(indices), shift, is_mixed, missing_rank, codes=codes)

    def _rank_values(self, counts: Ints) -> tuple[Ints, int, Bools]:
        """From the count of each distinct value, return their ranks, the column's shift, and which bins are mixed."""
        occurs = counts > 0
        n_distinct = int(np.count_nonzero(occurs))
        n_quantile_bins = ((self.n_rows - 1) >> self._shift) + 1
        if n_distinct <= _MIXED_BIN_COST * n_quantile_bins:
            ranks = occurs.cumsum() - 1
            return ranks.astype(_smallest_type(n_distinct)), 0, np.zeros(n_distinct, bool)

        ranks = starts_of(counts)
        ranks += counts >> 1  # the middle of the value's run
        used_ranks = ranks if n_distinct == len(counts) else ranks.compress(occurs)
        bin_edges = np.arange(n_quantile_bins + 1) << self._shift
        values_per_bin = np.diff(used_ranks.searchsorted(bin_edges))
        return ranks.astype(_smallest_type(self.n_rows)), self._shift, values_per_bin > 1


def _commonest_first(value_indices: Ints, counts: Ints, index_of_cells: Ints) -> Ints:
    """Return some of a column's distinct values by falling count. Of two as common, the one in an earlier row leads."""
    value_counts = counts[value_indices]
    first_rows = np.zeros(len(counts), np.intp)
    if len(np.unique(value_counts)) < len(value_counts):
        first_rows += len(index_of_cells)
        np.minimum.at(first_rows, index_of_cells, np.arange(len(index_of_cells)))
    return value_indices[np.lexsort((first_rows[value_indices], -value_counts))]


def _smallest_type(highest: int) -> Any:
    if highest < 2**8:
        return np.uint8
    return np.uint16 if highest < 2**16 else np.int32


def _transpose(matrix: NDArray[Any]) -> NDArray[Any]:
    """Return a transposed copy. It is copied in blocks along the longer side, each of which fits the cache."""
    transposed = np.empty(matrix.shape[::-1], matrix.dtype)
    if len(matrix) > len(transposed):
        source, target = matrix, transposed.T
    else:
        source, target = matrix.T, transposed
    step = max(_MIN_ROWS_TRANSPOSED_AT_ONCE, _CELLS_TRANSPOSED_AT_ONCE // max(1, source.shape[1]))
    for start in range(0, len(source), step):
        target[start : start + step] = source[start : start + step]
    return transposed

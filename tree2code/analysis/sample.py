"""The rows that a model is measured on, each marked with whether the model was grown on it.

A tree looks too good on its own training rows, so the two kinds serve different ends:

    Sample.development       the rows that it was grown on    calibration, cut-off tuning and reasons
    Sample.evaluation_rows   the others, such as the holdout  the figures that say how good it is

A model does not store which rows were held out. It stores the table's hash, the holdout's share and the seed, so when
it meets its own table again, the same holdout is drawn again. If columns divided the rows, the table must still have
them, and they must say the same.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from tree2code.analysis.counting import division_hash, is_own_table, unordered_hash
from tree2code.analysis.groups import later_rows_of_earlier_groups, link_groups, linked_groups
from tree2code.analysis.repeats import repeat_groups
from tree2code.analysis.sampling import draw_holdout
from tree2code.errors import Tree2CodeError
from tree2code.ir import Bools, Floats, Ints, Model
from tree2code.ir.metadata import DataOrigin


@dataclass(frozen=True, eq=False)
class EncodedTable:
    """A table's rows, encoded for a model, and where they come from."""

    encoded: Floats
    target: Floats | None = None  # class indices or values; NaN where the outcome is not known
    weights: Floats | None = None
    name: str | None = None
    file_sha256: str | None = None
    weight_column: str | None = None
    input_names: Sequence[str] | None = None  # as the table spells them
    carried: Mapping[str, NDArray[np.object_]] = field(default_factory=dict)  # other columns' cells, as written
    group_ids: Ints | None = None  # rows with the same number have the same id in the model's `--group` column
    is_later: Bools | None = None  # in the model's own table, the rows that come after its `--holdout-after`

    def only_rows(self, kept: Bools) -> "EncodedTable":
        """Return the rows for which `kept` is true."""
        if kept.all():
            return self
        return replace(
            self,
            encoded=self.encoded[kept],
            target=None if self.target is None else self.target[kept],
            weights=None if self.weights is None else self.weights[kept],
            carried={name: cells[kept] for name, cells in self.carried.items()},
            group_ids=None if self.group_ids is None else self.group_ids[kept],
            is_later=None if self.is_later is None else self.is_later[kept],
        )

    def with_known_outcomes(self) -> "EncodedTable":
        """Return the rows whose outcome is known. If none is, return them all, with no target."""
        if self.target is None:
            return self
        known = ~np.isnan(self.target)
        if not known.any():
            return replace(self, target=None)
        return self.only_rows(known)


@dataclass(frozen=True, eq=False)
class Sample:
    """Rows to measure a model on, each marked with whether the model was grown on it."""

    encoded: Floats
    target: Floats | None
    out_of_sample: Bools  # for each row, whether the model was grown without it
    weights: Floats | None = None  # how many of the population each row stands for; class weights are not in them
    group_ids: Ints | None = None  # as in `EncodedTable`
    is_own_table: bool = False  # they are from the table that the model's counts and figures come from
    _raw_scores: dict[Hashable, Floats] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of_table(cls, model: Model, rows: EncodedTable) -> "Sample":
        """Return the sample for any rows. Those with no outcome or no weight are left out, unless none has an outcome.

        If they are the model's own table, its holdout is found again. If they are that table in another order, the
        holdout cannot be found, so they all count as training rows. Any other table is wholly out of sample.
        """
        rows = rows.with_known_outcomes()
        return cls._from_rows(model, rows, is_own_table(model, rows.encoded, rows.target))

    @classmethod
    def of_own_rows(cls, model: Model, rows: EncodedTable) -> "Sample":
        """Return the sample for rows that are known to be the model's own, without hashing them again."""
        return cls._from_rows(model, rows.with_known_outcomes(), is_own_rows=True)

    @classmethod
    def _from_rows(cls, model: Model, rows: EncodedTable, is_own_rows: bool) -> "Sample":
        if not len(rows.encoded):
            raise Tree2CodeError("The data has no rows. Give some.")
        weights = rows.weights
        out_of_sample = _find_out_of_sample(model, rows, is_own_rows)
        sample = cls(rows.encoded, rows.target, out_of_sample, weights, rows.group_ids, is_own_rows)
        if weights is None or weights.all():
            return sample
        if not weights.any():
            raise Tree2CodeError("All the weights are zero. Give at least one row a positive weight.")
        return sample.subset(weights > 0)

    @property
    def row_weights(self) -> Floats:
        """The weight of each row, which is 1 if the sample has no weights."""
        return np.ones(len(self.encoded)) if self.weights is None else self.weights

    @property
    def development(self) -> "Sample":
        """The rows that the model was grown on, or all the rows if there are none of those."""
        return self if self.out_of_sample.all() else self.subset(~self.out_of_sample)

    @property
    def evaluation_rows(self) -> "Sample":
        """The rows that the model was not grown on, or all the rows if there are none of those."""
        return self.subset(self.out_of_sample) if self.out_of_sample.any() else self

    def raw_scores(self, model: Model) -> Floats:
        """Return a model's raw scores of the rows. They are kept, since many steps need them."""
        summed = (model.trees, model.base, model.divisor)
        if summed not in self._raw_scores:
            self._raw_scores[summed] = model.raw_scores(self.encoded)
        return self._raw_scores[summed]

    def subset(self, kept: Bools) -> "Sample":
        """Return the rows for which `kept` is true."""
        if kept.all():
            return self
        target = None if self.target is None else self.target[kept]
        weights = None if self.weights is None else self.weights[kept]
        group_ids = None if self.group_ids is None else self.group_ids[kept]
        subset = Sample(self.encoded[kept], target, self.out_of_sample[kept], weights, group_ids, self.is_own_table)
        subset._raw_scores.update((summed, raw[kept]) for summed, raw in self._raw_scores.items())
        return subset

    def at_most(self, n_rows: int) -> "Sample":
        """Return a random subset of this many rows, or all if there are no more. It is the same on every run."""
        if len(self.encoded) <= n_rows:
            return self
        return self.subset(np.random.default_rng(0).permutation(len(self.encoded)) < n_rows)


def out_of_sample_rows(model: Model, rows: EncodedTable) -> Bools:
    """Return, for every row of a table, whether the model was grown without it, as it was if the row has no outcome."""
    known = rows.with_known_outcomes()
    among_known = _find_out_of_sample(model, known, is_own_table(model, known.encoded, known.target))
    if rows.target is None or known.target is None:
        return among_known
    out_of_sample = np.ones(len(rows.encoded), bool)
    out_of_sample[~np.isnan(rows.target)] = among_known
    return out_of_sample


def holds_training_rows(data: DataOrigin, rows: EncodedTable) -> bool:
    """Return whether a table is the one that our trainer divided, in any order, with or without any rows left out."""
    known = rows.with_known_outcomes()
    if known.target is None or data.unordered_sha256 is None:
        return False
    with_left_out = data.left_out.table_sha256 if data.left_out else None
    return unordered_hash(known.encoded, known.target) in (data.unordered_sha256, with_left_out)


def without_left_out_rows(model: Model, rows: EncodedTable) -> EncodedTable:
    """Return the model's own table without the later rows of groups that are in training, as the trainer had it."""
    data = model.provenance.data
    known = rows.with_known_outcomes()
    if data is None or data.left_out is None or len(known.encoded) == data.rows:
        return rows
    assert rows.target is not None and known.target is not None and known.is_later is not None
    groups = linked_groups(model.features, known.encoded, known.target, known.group_ids)
    assert groups is not None
    is_kept = np.ones(len(rows.encoded), bool)
    is_kept[~np.isnan(rows.target)] = ~later_rows_of_earlier_groups(groups, known.is_later)
    rows = rows.only_rows(is_kept)
    if len(rows.with_known_outcomes().encoded) != data.rows or not holds_training_rows(data, rows):
        raise other_division_error(data)
    return rows


def other_division_error(data: DataOrigin) -> Tree2CodeError:
    """Return the error for the model's own table, if the columns that divided it have changed."""
    columns = " or ".join(map(repr, data.dividing_columns))
    return Tree2CodeError(
        f"These are the model's training rows, but {columns} does not divide them as it did in training, so the "
        "holdout cannot be told from the others. Give the table as it was then."
    )


def _find_out_of_sample(model: Model, rows: EncodedTable, is_own_rows: bool) -> Bools:
    """Return, for each row, whether the model was grown without it."""
    data = model.provenance.data
    settings = model.provenance.settings
    n_rows = len(rows.encoded)
    if data is None or data.role == "sample":
        return np.ones(n_rows, bool)
    if not is_own_rows:
        return np.full(n_rows, not holds_training_rows(data, rows))
    if data.division_sha256 and data.division_sha256 != division_hash(rows.group_ids, rows.is_later):
        raise other_division_error(data)
    if rows.target is None or not settings or not data.holdout:
        return np.zeros(n_rows, bool)
    if rows.is_later is not None:
        return rows.is_later
    # A model that records no repeats had its holdout drawn row by row, as every model of format 1 had.
    copies = None if data.repeats is None else repeat_groups(model.features, rows.encoded, rows.target)
    groups = link_groups(rows.group_ids, copies)
    return draw_holdout(rows.target, data.holdout, settings.seed, bool(model.classes), groups)

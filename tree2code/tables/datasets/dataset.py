"""The typed and encoded table from which a tree is trained."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from tree2code.ir import Bools, Feature, Floats, Ints, Label
from tree2code.ir.metadata import Grouping, HoldoutAfter


@dataclass(frozen=True, eq=False)
class Dataset:
    """Training data: a feature for each input, the encoded rows, and the target and weight of each row."""

    features: tuple[Feature, ...]
    encoded: Floats  # (rows, features), as `Model.encode` gives it
    target: Floats | Ints  # regression values, or indices into `classes`
    classes: tuple[Label, ...] = ()  # sorted; empty for regression
    target_name: str | None = None
    weights: Floats | None = None
    named: bool = True  # False when the column names are made up
    notices: tuple[str, ...] = ()  # what the user should know about how the table was read, a sentence each
    timestamps: frozenset[str] = frozenset()  # the date columns that, with their time of day, are nearly unique
    file_sha256: str | None = None  # the hash of the file's bytes, if the table came from a file
    carried: Mapping[str, NDArray[np.object_]] = field(default_factory=dict)  # other columns' cells, as written
    grouping: Grouping | None = None
    group_ids: Ints | None = None  # rows with the same number have the same id in the column of `grouping`
    holdout_after: HoldoutAfter | None = None
    is_later: Bools | None = None  # for each row, whether it comes after `holdout_after`

    def row_weights(self) -> Floats:
        """Return the weight of each row, which is 1 if the table has no weights."""
        return np.ones(len(self.target)) if self.weights is None else self.weights

    def outcome_columns(self) -> Floats:
        """Return the columns whose means are the rates: whether a row is of each class, or else its target."""
        if self.classes:
            return np.asarray(self.target[:, None] == np.arange(len(self.classes)), np.float64)
        return np.asarray(self.target[:, None], np.float64)

    def only_rows(self, rows: Ints) -> "Dataset":
        """Return the table with only these rows."""
        return replace(
            self,
            encoded=self.encoded[rows],
            target=self.target[rows],
            weights=None if self.weights is None else self.weights[rows],
            carried={name: cells[rows] for name, cells in self.carried.items()},
            group_ids=None if self.group_ids is None else self.group_ids[rows],
            is_later=None if self.is_later is None else self.is_later[rows],
        )

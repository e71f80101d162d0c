"""The typed and encoded table from which a tree is trained."""

from dataclasses import dataclass, replace

import numpy as np

from tree2code.ir import Feature, Floats, Ints, Label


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
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, encoded=self.encoded[rows], target=self.target[rows], weights=weights)

"""A typed table, ready for training."""

from dataclasses import dataclass

from tree2code.ir import Feature, Floats, Ints, Label


@dataclass(frozen=True, eq=False)
class Dataset:
    features: tuple[Feature, ...]
    encoded: Floats  # (rows, features), as `Model.encode` gives it
    target: Floats | Ints  # regression values, or indices into `classes`
    classes: tuple[Label, ...] = ()  # sorted; empty for regression
    target_name: str | None = None
    weights: Floats | None = None
    named: bool = True  # False when the column names are made up
    notices: tuple[str, ...] = ()  # what reading did that the user should know, a sentence each
    timestamps: frozenset[str] = frozenset()  # date columns that are nearly unique, time of day included
    file_sha256: str | None = None  # of the file's bytes, if the table came from one

"""The contract between the verifier and its runners. A runner loads one generated file and scores rows with it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.backends import Options
from tree2code.errors import Tree2CodeError
from tree2code.ir import Bools, Floats, Ints, Model


@dataclass(frozen=True, eq=False)
class Answers:
    """The outputs of a file, or of the model, for a batch of rows.

    An output that the file does not have is left out, and is not compared. Where the file has an output but gives
    no valid value for some row, put -1 or NaN, which match nothing.
    """

    rule_ids: Ints | None = None
    classes: Ints | None = None  # indices into the model's classes
    raw: Floats | None = None  # (rows, raw scores)
    outputs: Mapping[int, Floats] = field(default_factory=dict)  # by class index; a regression's value is under 0
    # Any other outputs, under their names in ir/outputs.py, with None for null. They must be equal, bit for bit.
    columns: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    # How far each raw score may be off. Only a source library that sums in float32 gives this.
    raw_tolerance: Floats | None = None


class Runner(ABC):
    """Runs one file exactly as it is on disk.

    Rows arrive encoded. `user_values` decodes them, for a file that takes values as users hold them.
    If the file cannot be loaded or run, the runner raises Tree2CodeError with the reason.
    """

    engine: str  # what runs the file, such as "SQLite 3.45.3"
    findings: Sequence[str] = ()  # differences from the model that no row would show, such as a wrong constant
    notes: Sequence[str] = ()  # what a reader of the report should know of how it was compared
    reference: Model | None = None  # the model that it should agree with, if that is not the one being verified
    # Whether each rule repeats the conditions of its whole path, so that the edges of every rule need rows too.
    restates_paths = False
    # Whether the file holds the model's trees at all. An ensemble's sheet may not.
    has_trees = True
    # Whether `run_tree` works. If so, each tree of an ensemble is run alone on all the rows derived for it.
    runs_trees = True
    # Whether `run_on_sums` works.
    runs_on_sums = False
    # Whether `run_text` works.
    reads_text = False
    # A whole ensemble is run on a sample of the derived rows, to test its sum and link. This limits rows * trees.
    max_tree_walks = 1_000_000
    rows_per_run = 1_000_000  # the most rows to pass in one call

    @abstractmethod
    def run(self, rows: Floats) -> Answers:
        """Score the rows with the whole model."""

    def run_real(self, rows: Floats, numbers: Ints) -> Answers:
        """Score some of the user's rows with the whole model, given their positions in the user's table too.

        A runner that holds the table can use the positions to score the original rows, and not the encoded ones.
        """
        return self.run(rows)

    def run_text(self, rows: Floats, cells: Mapping[int, NDArray[np.object_]]) -> Answers:
        """Score rows as text, numbers and dates too. `cells` has that text, as a column per used feature index."""
        raise Tree2CodeError(f"{self.engine} does not read text.")

    def run_tree(self, tree_index: int, rows: Floats) -> Floats:
        """Return the leaf values, (rows, width), of one tree of an ensemble. This must not run the other trees."""
        raise Tree2CodeError(f"{self.engine} cannot run one tree alone.")

    def run_tree_columns(self, tree_index: int, rows: Floats) -> Mapping[str, NDArray[Any]]:
        """Return whatever else the file takes from one tree of an ensemble, without running the other trees.

        That is the tree's `leaf_N`, and what it adds to each `contribution_<input>`.
        """
        return {}

    def run_on_sums(self, rows: Floats, raw: Floats, contributions: Floats) -> Answers:
        """Run all that an ensemble does after its trees, on these sums in the place of theirs.

        `contributions` has a column for each of the model's inputs. The rows are for the overrides and the wordings.
        """
        raise Tree2CodeError(f"{self.engine} cannot decide from given sums.")

    def accepts(self, rows: Floats) -> Bools:
        """Return whether the engine can represent each row. The report counts the others as left out."""
        return np.ones(len(rows), bool)

    def nearest_held(self, rows: Floats) -> Floats:
        """Return the rows as the engine's table would hold them, such as with whole numbers in an integer column."""
        return rows

    def close(self) -> None:  # noqa: B027
        """Release any connections and scratch files."""


# For each thing to verify, under the label that the report shows, a function that loads its runner.
RunnerLoaders = dict[str, Callable[[], Runner]]
# Each backend has a function of this type, which lists the things to verify in a compiled folder.
ListRunners = Callable[[Model, Path, Options], RunnerLoaders]

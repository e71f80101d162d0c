"""What the verifier asks of the code that runs one generated file."""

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
    """What a file said for each row. What a file does not give is left out; -1 and NaN are never right."""

    rule_ids: Ints | None = None
    classes: Ints | None = None  # indices into the model's classes
    raw: Floats | None = None  # (rows, raw scores)
    outputs: Mapping[int, Floats] = field(default_factory=dict)  # by class index; a regression value is 0
    texts: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # the decision and the reasons
    slack: Floats | None = None  # only from a source that sums in float32: how far each raw score may stray


class Runner(ABC):
    """Runs a file as it is on disk. Rows are encoded; `user_values.py` turns them into users' values.

    A file that cannot be loaded or run raises Tree2CodeError, with the reason.
    """

    engine: str  # such as "SQLite 3.45.3"
    findings: Sequence[str] = ()  # where the file's constants differ from the model, which no row would show
    # True where each rule restates its whole path, so that every rule's own edges need rows.
    restates_paths = False
    # Each tree of an ensemble is run alone on all of its derived rows, which costs one pass over the
    # model. The whole ensemble, which tests the sum and the link, gets as many as `tree_walks` allows.
    runs_trees = True
    # True where the file reads cells from text, and `run_text` runs it on them.
    reads_text = False
    tree_walks = 1_000_000
    rows_per_run = 1_000_000

    @abstractmethod
    def run(self, rows: Floats) -> Answers:
        """The whole model."""

    def run_real(self, rows: Floats, numbers: Ints) -> Answers:
        """The whole model, on those of the user's rows that have these positions."""
        return self.run(rows)

    def run_text(self, cells: Mapping[int, NDArray[np.object_]]) -> Answers:
        """The whole model, on text as people write it, numbers and dates too. `cells` has a column per used input."""
        raise Tree2CodeError(f"{self.engine} does not read text.")

    def run_tree(self, tree: int, rows: Floats) -> Floats:
        """The leaf values, (rows, width), from one tree of an ensemble, at the cost of that tree alone."""
        raise Tree2CodeError(f"{self.engine} cannot run one tree alone.")

    def accepts(self, rows: Floats) -> Bools:
        """Which rows this engine can hold at all."""
        return np.ones(len(rows), bool)

    def close(self) -> None:  # noqa: B027
        """Give back connections and scratch files."""


# A backend's module in this package has `runners(model, folder, options) -> Starters`:
# for each thing to check, by the label that reports show, a function that loads it.
Starters = dict[str, Callable[[], Runner]]
RunnerSource = Callable[[Model, Path, Options], Starters]

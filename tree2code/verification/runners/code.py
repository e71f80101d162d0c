"""What the runners of all programming languages share: which of a file's functions they call, and on which rows."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tree2code.backends import Options
from tree2code.backends.languages.size_limit import source_program
from tree2code.ir import Floats, Ints, Model
from tree2code.ir.outputs import contribution_columns, leaf_columns
from tree2code.verification.runners.runner import Answers, Runner

Columns = dict[str, NDArray[Any]]

# An ensemble's function for one output repeats the work of `decide`, and so is run on only some rows of a large batch.
ROWS_FOR_EACH_FUNCTION = 1_000
_MOST_LEAVES_IN_A_BATCH = 2_000_000


class TreeAnswers(NamedTuple):
    """What a file takes from one tree of an ensemble."""

    values: Floats  # (rows, width)
    numbers: Ints  # of the leaves
    contributions: Floats | None  # (rows, inputs)


class CodeRunner(Runner):
    """Runs a file that was written from the model's `Program`."""

    reads_text = True

    def __init__(self, model: Model, options: Options) -> None:
        self._model = model
        self._program = source_program(model, options.outputs)
        self.runs_on_sums = bool(model.curve or self._program.deciding)
        self._leaf_names = list(leaf_columns(model))
        self._last_tree_run: tuple[int, Floats, TreeAnswers] | None = None

    @abstractmethod
    def _run_one_tree(self, tree_index: int, rows: Floats) -> TreeAnswers:
        """Run one tree of an ensemble, and no other."""

    def run_tree(self, tree_index: int, rows: Floats) -> Floats:
        return self._tree_answers(tree_index, rows).values

    def run_tree_columns(self, tree_index: int, rows: Floats) -> Mapping[str, NDArray[Any]]:
        _, numbers, contributions = self._tree_answers(tree_index, rows)
        columns = {} if contributions is None else self._contribution_columns(contributions)
        return {self._leaf_names[tree_index]: numbers, **columns}

    def _tree_answers(self, tree_index: int, rows: Floats) -> TreeAnswers:
        """Run the tree, unless it was just run on these very rows."""
        last = self._last_tree_run
        if last is None or last[0] != tree_index or last[1] is not rows:
            last = self._last_tree_run = (tree_index, rows, self._run_one_tree(tree_index, rows))
        return last[2]

    def _checks_leaves(self, n_rows: int) -> bool:
        """Return whether a batch is small enough to compare a column for each tree. The first derived rows are."""
        return n_rows <= ROWS_FOR_EACH_FUNCTION or n_rows * len(self._leaf_names) <= _MOST_LEAVES_IN_A_BATCH

    def _with_one_probability(self, answers: Answers, columns: Columns) -> Answers:
        """Return the answers with these columns. An outcome's probability must be the one that the file predicts."""
        outputs = dict(answers.outputs)
        if "probability" in columns:
            assert self._model.positive is not None
            own = outputs[self._model.positive]
            outputs[self._model.positive] = np.where(columns["probability"] == own, own, np.nan)
        others = {name: values for name, values in columns.items() if name != "probability"}
        return replace(answers, outputs=outputs, columns=others)

    def _leaf_columns(self, leaves: Ints) -> Columns:
        return dict(zip(self._leaf_names, leaves.T, strict=True))

    def _contribution_columns(self, contributions: Floats) -> Columns:
        if any(input.name == "base" for input in self._program.used_inputs):  # they have no names as columns
            return {}
        return {name: contributions[:, index] for name, index in contribution_columns(self._model).items()}


def agreed(columns: Mapping[str, NDArray[Any]], others: Mapping[str, NDArray[Any]]) -> Columns:
    """Return the columns, spoiled wherever other functions of the file answer otherwise for the first rows."""
    merged = dict(columns)
    for name, other in others.items():
        differing = np.flatnonzero(merged[name][: len(other)] != other)
        if len(differing):
            merged[name] = column = merged[name].astype(object)
            column[differing] = [f"both {column[row]} and {other[row]}" for row in differing]
    return merged

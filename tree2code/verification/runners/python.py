"""Executes generated Python, a row at a time, on values as users hold them."""

import platform
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import compress, repeat
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.analysis.user_values import user_values
from tree2code.backends import Options
from tree2code.backends.program import PolicyOutput
from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Model
from tree2code.verification.runners.code import ROWS_FOR_EACH_FUNCTION, CodeRunner, Columns, TreeAnswers, agreed
from tree2code.verification.runners.runner import Answers, RunnerLoaders


def runners(model: Model, folder: Path, options: Options) -> RunnerLoaders:
    """Return the loader of the Python."""
    file = f"{options.name}.py"
    return {file: partial(_PythonRunner, model, folder / file, options)}


class _PythonRunner(CodeRunner):
    def __init__(self, model: Model, file: Path, options: Options) -> None:
        super().__init__(model, options)
        self.engine = f"Python {platform.python_version()}"
        self._module: dict[str, Any] = {"__name__": file.stem}
        with _as_our_errors():
            exec(compile(file.read_bytes(), file.name, "exec"), self._module)
        inputs = tuple(model.features[index].name for index in model.used_features)
        constants: dict[str, Any] = {"INPUTS": inputs, "CLASSES": model.classes}
        if self._program.contributions:
            constants["CONTRIBUTION_BASE"] = model.contribution_tables.base
        self.findings = []
        for constant, expected in constants.items():
            found = self._module.get(constant, ())
            if found != expected:
                self.findings.append(f"{constant} is {found!r} in {file.name}, and {expected!r} in the model.")

    def run(self, rows: Floats) -> Answers:
        return self._answers(self._mappings(rows))

    def run_text(self, rows: Floats, cells: Mapping[int, NDArray[np.object_]]) -> Answers:
        return self._answers(self._by_name(cells))

    def run_on_sums(self, rows: Floats, raw: Floats, contributions: Floats) -> Answers:
        scores = list(map(tuple, raw.tolist()))
        with _as_our_errors():
            # The scores take the place of the rows, and of the function that sums the trees.
            summing_function, self._module["raw_scores"] = self._module["raw_scores"], lambda given: given
            answers = self._predictions(scores)
            self._module["raw_scores"] = summing_function
            if not self._program.deciding:
                return answers
            outcomes = []
            for row, row_scores, amounts in zip(self._mappings(rows), scores, contributions.tolist(), strict=True):
                by_name = {input.name: amounts[input.index] for input in self._program.used_inputs}
                outcomes.append(self._module["_decide"](self._module["_read"](row), row_scores, by_name.copy))
            return self._with_one_probability(answers, self._fields(outcomes))

    def _call(self, function: str, rows: Sequence[Any]) -> list[Any]:
        return list(map(self._module[function], rows))

    def _answers(self, rows: list[dict[str, Any]]) -> Answers:
        with _as_our_errors():
            return self._with_one_probability(self._predictions(rows), self._columns(rows))

    def _predictions(self, rows: Sequence[Any]) -> Answers:
        model = self._model
        raw = np.array(self._call("raw_scores", rows), np.float64).reshape(len(rows), model.n_scores)
        rule_ids = np.array(self._call("rule_id", rows), np.int64) if model.is_single_tree else None
        if not model.classes:
            return Answers(rule_ids, None, raw, {0: np.array(self._call("predict", rows), np.float64)})
        # By type too, since True equals 1.
        index_of = {(type(label), label): index for index, label in enumerate(model.classes)}
        classes = np.array([index_of.get((type(label), label), -1) for label in self._call("predict", rows)])
        outputs = np.array(self._call("predict_proba", rows), np.float64).reshape(len(rows), model.n_outputs)
        return Answers(rule_ids, classes, raw, dict(enumerate(outputs.T)))

    def _columns(self, rows: list[dict[str, Any]]) -> Columns:
        """Return the outputs of the file's other functions."""
        if self._program.deciding:
            columns = agreed(self._fields(self._call("decide", rows)), self._by_function(rows[:ROWS_FOR_EACH_FUNCTION]))
        else:
            columns = self._by_function(rows)
        if self._program.contributions:
            columns |= self._contribution_columns(self._by_input(self._call("contributions", rows)))
        if self._checks_leaves(len(rows)):
            leaves = np.array(self._call("leaves", rows), np.int64)
            columns |= self._leaf_columns(leaves.reshape(len(rows), len(self._model.trees)))
        return columns

    def _by_function(self, rows: list[dict[str, Any]]) -> Columns:
        """Return the policy's outputs, each from its own function."""
        columns: Columns = {}
        for output in self._program.policy_outputs:
            columns |= _as_columns(output, self._call(output.name, rows))
        return columns

    def _fields(self, outcomes: list[Any]) -> Columns:
        """Return each field of some outcomes."""
        columns: Columns = {}
        for output in self._program.policy_outputs:
            columns |= _as_columns(output, [getattr(outcome, output.name) for outcome in outcomes])
        for name in ("probability", "raw_score"):
            columns[name] = np.array([getattr(outcome, name) for outcome in outcomes], np.float64)
        return columns

    def _by_input(self, contributions: list[dict[str, float]]) -> Floats:
        table = np.zeros((len(contributions), len(self._program.inputs)))
        for input in self._program.used_inputs:
            table[:, input.index] = list(map(itemgetter(input.name), contributions))
        return table

    def _run_one_tree(self, tree_index: int, rows: Floats) -> TreeAnswers:
        module, tree = self._module, self._model.trees[tree_index]
        with _as_our_errors():
            function = module[f"_tree_{tree_index + 1}"]
            # A tree takes the inputs that it tests, in the model's order.
            tested = np.isin(self._model.used_features, tree.feature).tolist()
            numbers = [function(*compress(read, tested)) for read in self._call("_read", self._mappings(rows))]
            values = np.array(list(map(module[f"_VALUES_{tree_index + 1}"].__getitem__, numbers)), np.float64)
            contributions = None
            if self._program.contributions:
                distinct, positions = np.unique(numbers, return_inverse=True)
                tables = [module["_CONTRIBUTION_TABLES"][tree_index]]
                sums = [module["_sum_contributions"]([number], tables) for number in distinct.tolist()]
                contributions = self._by_input(sums)[positions]
            return TreeAnswers(values.reshape(len(rows), tree.width), np.array(numbers), contributions)

    def _mappings(self, rows: Floats) -> list[dict[str, Any]]:
        """Return encoded rows as a user would pass them."""
        model = self._model
        if not model.used_features:
            return [{}] * len(rows)
        return self._by_name(
            {index: user_values(model.features[index], rows[:, index]) for index in model.used_features}
        )

    def _by_name(self, cells: Mapping[int, NDArray[np.object_]]) -> list[dict[str, Any]]:
        # Interned, as the file's literals are, which speeds its look-ups.
        names = [sys.intern(self._model.features[index].name) for index in cells]
        rows = zip(*(column.tolist() for column in cells.values()), strict=True)
        return list(map(dict, map(zip, repeat(names), rows)))


def _as_columns(output: PolicyOutput, answers: list[Any]) -> Columns:
    """Return the answers of an output's function as its columns. A list is filled out with None."""
    width = len(output.columns)
    rows = [(*answer, *[None] * (width - len(answer))) for answer in answers] if output.item_name else answers
    return dict(zip(output.columns, np.array(rows, object).reshape(len(answers), width).T, strict=True))


@contextmanager
def _as_our_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # an edited file can raise anything
        raise Tree2CodeError(f"{type(error).__name__}: {error}") from error

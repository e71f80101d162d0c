"""Executes generated Python, a row at a time, on values as users hold them."""

import platform
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from itertools import compress, repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.analysis.user_values import user_values
from tree2code.backends import Options
from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Model
from tree2code.ir.decisions import DECISION_COLUMNS, Outcome
from tree2code.verification.runners.runner import Answers, Runner, RunnerLoaders


def runners(model: Model, folder: Path, options: Options) -> RunnerLoaders:
    """Return the loader of the Python."""
    file = f"{options.name}.py"
    return {file: partial(_PythonRunner, model, folder / file)}


class _PythonRunner(Runner):
    reads_text = True

    def __init__(self, model: Model, file: Path) -> None:
        self.engine = f"Python {platform.python_version()}"
        self._model = model
        self._module: dict[str, Any] = {"__name__": file.stem}
        with _as_our_errors():
            exec(compile(file.read_bytes(), file.name, "exec"), self._module)
        inputs = tuple(model.features[index].name for index in model.used_features)
        self.findings = []
        for constant, expected in (("INPUTS", inputs), ("CLASSES", model.classes)):
            found = self._module.get(constant, ())
            if found != expected:
                self.findings.append(f"{constant} is {found!r} in {file.name}, and {expected!r} in the model.")

    def run(self, rows: Floats) -> Answers:
        return self._answers(self._mappings(rows))

    def run_text(self, rows: Floats, cells: Mapping[int, NDArray[np.object_]]) -> Answers:
        return self._answers(self._by_name(cells))

    def _answers(self, rows: list[dict[str, Any]]) -> Answers:
        model = self._model

        def call(function: str) -> list[Any]:
            return list(map(self._module[function], rows))

        with _as_our_errors():
            raw = np.array(call("raw_scores"), np.float64).reshape(len(rows), model.n_scores)
            rule_ids = np.array(call("rule_id"), np.int64) if model.is_single_tree else None
            if not model.classes:
                return Answers(rule_ids, None, raw, {0: np.array(call("predict"), np.float64)})
            # By type too, since True equals 1.
            index_of = {(type(label), label): index for index, label in enumerate(model.classes)}
            classes = np.array([index_of.get((type(label), label), -1) for label in call("predict")])
            outputs = np.array(call("predict_proba"), np.float64).reshape(len(rows), model.n_outputs)
            texts = {}
            if model.decisions:
                outcomes = [Outcome(*pair).columns for pair in zip(call("decision"), call("reasons"), strict=True)]
                texts = dict(zip(DECISION_COLUMNS, np.array(outcomes, object).T, strict=True))
        return Answers(rule_ids, classes, raw, dict(enumerate(outputs.T)), texts)

    def run_tree(self, tree: int, rows: Floats) -> Floats:
        with _as_our_errors():
            function = self._module[f"_tree_{tree + 1}"]
            # A tree takes the inputs that it tests, in the model's order.
            tested = np.isin(self._model.used_features, self._model.trees[tree].feature).tolist()
            leaves = [function(*compress(read, tested)) for read in map(self._module["_read"], self._mappings(rows))]
            return np.array(leaves, np.float64).reshape(len(rows), self._model.trees[tree].width)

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


@contextmanager
def _as_our_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # an edited file can raise anything
        raise Tree2CodeError(f"{type(error).__name__}: {error}") from error

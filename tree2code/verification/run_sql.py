"""Runs each SQL script on its engine: creates the view over a table of the rows, and selects from it.

The view hides an ensemble's raw scores and its trees, so those are cut from the script's own text.
"""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tree2code.backends import Options
from tree2code.backends.sql import file_name
from tree2code.backends.sql.dialects import dialect_named
from tree2code.backends.sql.names import folded, names_for
from tree2code.backends.sql.scores import raw_name, tree_marker
from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Model
from tree2code.verification.runner import Answers, Runner, Starters
from tree2code.verification.sql_engines import ENGINES, Cells, Result
from tree2code.verification.user_values import user_values

# A marker, then one line, or a CASE down to the line of its END.
_PIECE = re.compile(
    r"^    -- (input \d+(?:, prepared)?|tree \d+, score \d+)\r?\n    (?:\+ )?"
    r'((?:CASE\r?\n.*?\n    END)?(?:"[^"]*"|[^"\n])*)',
    re.MULTILINE | re.DOTALL,
)
_STEPS = re.compile(r"^-- the steps begin\r?$(.*)^-- the steps end\r?$", re.MULTILINE | re.DOTALL)
_TREE_ROWS = ("tree2code rows of one tree",)


def runners(model: Model, folder: Path, options: Options) -> Starters:
    paths = {dialect: folder / file_name(options, dialect) for dialect in options.dialects}
    return {path.name: partial(SqlRunner, model, path, options, dialect) for dialect, path in paths.items()}


class SqlRunner(Runner):
    def __init__(self, model: Model, path: Path, options: Options, dialect: str) -> None:
        self._model, self._dialect = model, dialect_named(dialect)
        self._names = names_for(model, options, self._dialect)
        try:
            self._script = path.read_bytes().decode()
        except (OSError, UnicodeDecodeError) as error:
            raise Tree2CodeError(f"Cannot read {path.name} ({error}). Compile the model again.") from error
        pieces = [] if model.is_single_tree else _PIECE.findall(self._script)
        self._pieces: dict[str, str] = {marker: text.rstrip(",\r") for marker, text in pieces}
        self._database = ENGINES[dialect]([self._names.table, self._names.view])
        self.engine = f"{self._dialect.title} {self._database.version}"
        try:
            with self._engine_errors():
                self._load(np.empty((0, len(model.features))))
                self._database.run_script(self._script)
        except Tree2CodeError:
            self.close()
            raise

    def run(self, rows: Floats) -> Answers:
        model, names, name = self._model, self._names, self._dialect.name
        with self._engine_errors():
            self._load(rows)
            outputs = ", ".join(f"v.{name(output)}" for output in names.outputs)
            got = self._query(f"SELECT {outputs} FROM {name(*names.view)} AS v", len(rows))
            raw = None if model.is_single_tree else _matrix(self._query(self._raw_query(), len(rows)))
        rule_ids = classes = None
        if model.is_single_tree:
            rule_ids = np.nan_to_num(_floats(got["rule_id"]), nan=-1).astype(np.int64)
        if model.classes:
            index = {label: at for at, label in enumerate(model.classes)}
            classes = np.array([index.get(label, -1) for label in got["prediction"].tolist()])
        numbers = names.probabilities or {"prediction": 0}
        return Answers(rule_ids, classes, raw, {at: _floats(got[column]) for column, at in numbers.items()})

    def run_tree(self, tree: int, rows: Floats) -> Floats:
        chosen, fence = self._model.trees[tree], self._dialect.fence
        inputs = np.unique(chosen.feature[chosen.splits]).tolist()
        read = [self._piece(f"input {at + 1}") for at in inputs] or ["1"]
        prepared = [self._pieces[m] for at in inputs if (m := f"input {at + 1}, prepared") in self._pieces]
        scores = range(chosen.first_score, chosen.first_score + chosen.width)
        leaves = [f"{self._piece(tree_marker(tree, score))} AS leaf_{score}" for score in scores]
        query = f"SELECT {', '.join(read)} FROM {self._dialect.name(*_TREE_ROWS)} AS t"
        for columns in ([*prepared, "*"], leaves):
            query = f"SELECT {', '.join(columns)} FROM ({query} {fence}) AS step"
        with self._engine_errors():
            self._database.load(_TREE_ROWS, self._cells(rows, inputs))
            return _matrix(self._query(query, len(rows)))

    def close(self) -> None:
        self._database.close()

    def _load(self, rows: Floats) -> None:
        self._database.load(self._names.table, self._cells(rows, self._model.used_features, self._names.key))

    def _cells(self, rows: Floats, inputs: Iterable[int], key: Iterable[str] = ()) -> Cells:
        features = {at: self._model.features[at] for at in inputs}
        cells = {f.name: (f.kind, user_values(f, rows[:, at])) for at, f in features.items()}
        taken = set(map(folded, cells))
        others = [name for name in key if folded(name) not in taken] or ["row"] * (not cells)
        return cells | dict.fromkeys(others, ("number", np.zeros(len(rows), object)))

    def _raw_query(self) -> str:
        if not (steps := _STEPS.search(self._script)):
            raise Tree2CodeError("The script lacks the comments around its steps. Compile the model again.")
        source = f"\n  FROM {self._dialect.name(*self._names.table)} AS t {self._dialect.fence}"
        scores = ", ".join(raw_name(score, self._dialect) for score in range(self._model.n_scores))
        return steps[1].replace("\n  -- from one row of t", source) + f"SELECT {scores} FROM tree2code_raw"

    def _piece(self, marker: str) -> str:
        if marker not in self._pieces:
            raise Tree2CodeError(f"The script lacks the comment '-- {marker}'. Compile the model again.")
        return self._pieces[marker]

    def _query(self, query: str, count: int) -> Result:
        result = self._database.query(query)
        if (returned := len(next(iter(result.values())))) != count:
            raise Tree2CodeError(
                f"The view returns {returned:,} rows for {count:,}. Compile the model again."
            )
        return result

    @contextmanager
    def _engine_errors(self) -> Iterator[None]:
        try:
            yield
        except self._database.error as error:
            raise Tree2CodeError(f"{self.engine} says: {str(error).partition(chr(10))[0]}") from error


def _floats(values: NDArray[Any]) -> Floats:
    """NaN, which is never right, for whatever is not a number."""
    if values.dtype == object:
        return np.array([value if type(value) in (int, float) else np.nan for value in values], np.float64)
    return values.astype(np.float64)


def _matrix(result: Result) -> Floats:
    return np.column_stack([_floats(values) for values in result.values()])

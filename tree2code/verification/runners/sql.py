"""Runs each SQL file on its engine.

SQLite and DuckDB run the whole script, over a private table of the rows. Any other engine gets the script's query,
with the rows written in the place of the table, and so nothing is created there.

A view does not show an ensemble's raw scores or its trees one by one, and cannot be given sums to decide by. The
generator can write queries that do so, from the same pieces of text, and those stand for the file only if the file is
just what the generator writes.
"""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from jinja2 import TemplateError
from numpy.typing import NDArray

from tree2code.backends import Options
from tree2code.backends.sql import file_name
from tree2code.backends.sql.dbt import plain_sql
from tree2code.backends.sql.dialects import canonical
from tree2code.backends.sql.ensembles import follows_the_sums, given_contribution, given_raw_score
from tree2code.backends.sql.names import Names, folded
from tree2code.backends.sql.script import Script
from tree2code.engines.databases.in_memory import IN_MEMORY_ENGINES, PACK_FUNCTION, QueryColumns, QueryResult
from tree2code.engines.databases.servers import LOCAL_SERVERS, Server, connect, dialect_among
from tree2code.errors import Tree2CodeError
from tree2code.ir import Bools, Floats, Model
from tree2code.ir.document import model_id
from tree2code.ir.outputs import output_kind
from tree2code.verification.runners.runner import Answers, Runner, RunnerLoaders
from tree2code.verification.runners.sql_rows import (
    input_columns,
    literal_table,
    spellable_rows,
    storable_rows,
    with_types,
)
from tree2code.verification.runners.stored_values import StoredValues

_CELLS = "tree2code cells"  # a table for rows that the script does not read directly
_CELLS_PER_QUERY = 30_000
_AGAIN = "Compile the model again."


def runners(model: Model, folder: Path, options: Options) -> RunnerLoaders:
    """Return a loader for each dialect's file."""
    paths = {dialect: folder / file_name(model, options, dialect) for dialect in map(canonical, options.dialects)}
    return {path.name: partial(_start, model, path, options, dialect) for dialect, path in paths.items()}


def server_runners(model: Model, folder: Path, options: Options, url: str) -> RunnerLoaders:
    """Return the loader that runs a file on the user's server. An engine that runs in memory needs none."""
    dialect = dialect_among(url, options.dialects)
    path = folder / file_name(model, options, dialect)
    return {} if dialect in IN_MEMORY_ENGINES else {path.name: lambda: ServerRunner(model, path, options, connect(url))}


def _start(model: Model, path: Path, options: Options, dialect: str) -> Runner:
    if dialect in IN_MEMORY_ENGINES:
        return PrivateRunner(model, path, options, dialect)
    return ServerRunner(model, path, options, LOCAL_SERVERS[dialect]())


def answers_from(model: Model, names: Names, result: QueryResult, raw: Floats | None = None) -> Answers:
    """Return the answers in a query's result, which need not have every output."""
    rule_ids = classes = None
    if model.is_single_tree and names.rule in result:
        rule_ids = np.nan_to_num(_floats(result[names.rule]), nan=-1).astype(np.int64)
    if model.classes and names.prediction in result:
        index_of = {label: index for index, label in enumerate(model.classes)}
        classes = np.array([index_of.get(label, -1) for label in result[names.prediction].tolist()])
    numbers = names.probabilities if model.classes else {names.prediction: 0}
    outputs = {index: _floats(result[name]) for name, index in numbers.items() if name in result}
    columns = {}
    for name, output in zip(names.outputs, names.chosen, strict=True):
        if name in result and output not in ("prediction", "rule_id", "model_id", *model.probability_columns):
            columns[output] = (
                _floats(result[name]) if output_kind(model, output) == "double" else result[name].astype(object)
            )
    return Answers(rule_ids, classes, raw, outputs, columns)


class _TreeAnswers(NamedTuple):
    """What one tree of an ensemble gave for some rows."""

    tree_index: int
    rows: Floats
    values: Floats
    columns: Mapping[str, Floats]


class _SqlRunner(Runner):
    """Runs a SQL file. A subclass says where the rows are, and which engine is asked."""

    reads_text = True

    def __init__(self, model: Model, path: Path, options: Options, dialect: str) -> None:
        self._model, self._form, self._file_name = model, options.form, path.name
        self._script = script = Script(model, options, dialect)
        self._dialect, self._names = script.dialect, script.names
        self._stored = StoredValues(model, self._names.columns)
        try:
            self._text = path.read_bytes().decode()
            if "\r\n" not in script.text:  # so any such line ends were added by a checkout on Windows
                self._text = self._text.replace("\r\n", "\n")
            is_as_generated = self._text == script.text
            if options.form == "dbt":
                self._text = plain_sql(self._text, script.table)
        except (OSError, UnicodeDecodeError, TemplateError) as error:
            raise Tree2CodeError(f"Cannot read {path.name} ({error}). {_AGAIN}") from error
        self.runs_trees = is_as_generated and options.form != "expression"
        self._has_raw_scores = self.runs_trees and not model.is_single_tree and bool(script.builder.raw_names)
        self.runs_on_sums = self._has_raw_scores
        self._last_tree: _TreeAnswers | None = None
        if not is_as_generated and not model.is_single_tree:
            self.findings = [
                f"{path.name} is not what this tree2code writes for the model, so its trees were not run one by one. "
                + _AGAIN
            ]

    @abstractmethod
    def _source(self, cells: QueryColumns) -> str:
        """Return SQL for a table of the cells, with each input in the type of its column."""

    @abstractmethod
    def _scored(self, source: str, cells: QueryColumns) -> str:
        """Return SQL for the rows of `source` with their outputs, as the file gives them."""

    @abstractmethod
    def _ask(self, query: str) -> QueryResult:
        """Run a query on the engine."""

    def nearest_held(self, rows: Floats) -> Floats:
        return self._stored.nearest(rows)

    def run(self, rows: Floats) -> Answers:
        return self._run(input_columns(self._model, self._names, rows, self._model.used_features), len(rows))

    def run_text(self, rows: Floats, cells: Mapping[int, NDArray[np.object_]]) -> Answers:
        return self._run(input_columns(self._model, self._names, rows, cells, cells), len(rows))

    def run_tree(self, tree_index: int, rows: Floats) -> Floats:
        return self._run_one_tree(tree_index, rows).values

    def run_tree_columns(self, tree_index: int, rows: Floats) -> Mapping[str, NDArray[Any]]:
        return self._run_one_tree(tree_index, rows).columns

    def run_on_sums(self, rows: Floats, raw: Floats, contributions: Floats) -> Answers:
        model, used = self._model, self._model.used_features
        sums = {given_raw_score(index): values for index, values in enumerate(raw.T)}
        sums |= {given_contribution(index): contributions[:, index] for index in self._script.builder.contributing}
        cells = dict(input_columns(model, self._names, rows, used))
        cells |= {name: ("number", values.astype(object)) for name, values in sums.items()}
        result = self._query(self._script.builder.on_given_sums.text(self._source(cells)), len(rows))
        names = [
            name
            for name, output in zip(self._names.outputs, self._names.chosen, strict=True)
            if follows_the_sums(output)
        ]
        return answers_from(model, self._names, dict(zip(names, result.values(), strict=True)))

    def _run_one_tree(self, tree_index: int, rows: Floats) -> _TreeAnswers:
        """Return all that one tree gives. It is kept, since the verifier asks for it in two parts."""
        last = self._last_tree
        if last and last.tree_index == tree_index and last.rows is rows:
            return last
        tree = self._model.trees[tree_index]
        inputs = np.unique(tree.feature[tree.splits]).tolist()
        source = self._source(_with_columns(input_columns(self._model, self._names, rows, inputs), (), len(rows)))
        query, outputs = self._script.builder.on_one_tree(tree_index)
        numbers = _matrix(self._query(query.text(source), len(rows)))
        columns = dict(zip(outputs, numbers[:, tree.width :].T, strict=True))
        self._last_tree = _TreeAnswers(tree_index, rows, numbers[:, : tree.width], columns)
        return self._last_tree

    def _run(self, cells: QueryColumns, count: int) -> Answers:
        names = self._names
        cells = _with_columns(cells, names.returned or (), count)
        source = self._source(cells)
        if self._form == "expression":
            query = f"SELECT\n{self._text}\nAS tree2code_answer FROM {source} AS t {self._dialect.settings}"
            result = self._query(query, count)
            return self._answers([result["tree2code_answer"]])
        outputs = ", ".join(f"v.{self._dialect.name(output)}" for output in names.outputs)
        result = self._query(f"SELECT {outputs} FROM {self._scored(source, cells)} AS v", count)
        raw = self._raw_scores(source, count) if self._has_raw_scores else None
        return self._answers(list(result.values()), raw)

    def _answers(self, columns: Sequence[NDArray[Any]], raw: Floats | None = None) -> Answers:
        """Return the answers in a column for each output. A `model_id` that is not the model's is a finding."""
        names = self._names
        if "model_id" in names.chosen:
            wrong = set(columns[names.chosen.index("model_id")]) - {model_id(self._model)}
            if wrong:
                finding = f"{self._file_name} gives the model_id {min(map(repr, wrong))}, which is not the model's."
                self.findings = [*self.findings, f"{finding} {_AGAIN}"]
        return answers_from(self._model, names, dict(zip(names.outputs, columns, strict=True)), raw)

    def _raw_scores(self, source: str, count: int) -> Floats:
        builder = self._script.builder
        if self._dialect.layout != "correlated":
            return _matrix(self._query(builder.on_raw_scores(builder.raw_names).text(source), count))
        # Each output would sum the trees again, so one holds all the scores.
        query = builder.on_raw_scores([f"{PACK_FUNCTION}({', '.join(builder.raw_names)})"]).text(source)
        (packed,) = self._query(query, count).values()
        return np.frombuffer(b"".join(packed)).reshape(count, self._model.n_scores)

    def _query(self, query: str, count: int) -> QueryResult:
        result = self._ask(query)
        returned = len(next(iter(result.values())))
        if returned != count:
            raise Tree2CodeError(f"The view returns {returned:,} rows for {count:,}. {_AGAIN}")
        return result


class PrivateRunner(_SqlRunner):
    """Runs the whole script in a database of its own, in memory."""

    def __init__(self, model: Model, path: Path, options: Options, dialect: str) -> None:
        super().__init__(model, path, options, dialect)
        self._database = IN_MEMORY_ENGINES[dialect]([self._names.table, self._names.view])
        self.engine = f"{self._dialect.title} {self._database.version}"
        self._kinds: Sequence[str] | None = None  # of the table's columns, when the script was last run

    def accepts(self, rows: Floats) -> Bools:
        return spellable_rows(self._names, rows)  # these engines hold any double and any date

    def close(self) -> None:
        self._database.close()

    def _source(self, cells: QueryColumns) -> str:
        with self._engine_errors():
            self._database.load([_CELLS], cells)
        return with_types(self._dialect, self._names, cells, self._dialect.name(_CELLS))

    def _scored(self, source: str, cells: QueryColumns) -> str:
        table, kinds = self._dialect.name(*self._names.table), [kind for kind, _ in cells.values()]
        with self._engine_errors():
            if kinds == self._kinds:
                self._database.run_script(f"DELETE FROM {table}; INSERT INTO {table} SELECT * FROM {source}")
            else:  # a view may be tied to its table's types
                self._database.run_script(
                    f"DROP TABLE IF EXISTS {table}; CREATE TABLE {table} AS SELECT * FROM {source}"
                )
                if self._form == "view":
                    self._database.run_script(self._text)
                self._kinds = kinds
        return self._dialect.name(*self._names.view) if self._form == "view" else f"(\n{self._text}\n)"

    def _ask(self, query: str) -> QueryResult:
        with self._engine_errors():
            return self._database.query(query)

    @contextmanager
    def _engine_errors(self) -> Iterator[None]:
        try:
            yield
        except self._database.error as error:
            first_line, _, _ = str(error).partition("\n")
            raise Tree2CodeError(f"{self.engine} says: {first_line}") from error


class ServerRunner(_SqlRunner):
    """Runs the script's query on a server, with the rows written into it."""

    def __init__(self, model: Model, path: Path, options: Options, server: Server) -> None:
        super().__init__(model, path, options, server.dialect)
        self._server = server
        self.engine = server.engine
        self.rows_per_run = max(1, _CELLS_PER_QUERY // max(1, len(model.used_features)))

    def accepts(self, rows: Floats) -> Bools:
        return storable_rows(self._model, self._dialect, self._names, rows)

    def close(self) -> None:
        self._server.close()

    def _source(self, cells: QueryColumns) -> str:
        return with_types(self._dialect, self._names, cells, literal_table(self._dialect, cells))

    def _scored(self, source: str, cells: QueryColumns) -> str:
        script, query = self._script, self._text
        if self._form == "view":
            if not (query.startswith(script.opening) and query.endswith(script.closing)):
                raise Tree2CodeError(f"The statements around the query are not those that tree2code writes. {_AGAIN}")
            query = query.removeprefix(script.opening).removesuffix(script.closing)
        query += "\n"
        reads_table = f"FROM {script.source} AS t\n"
        if query.count(reads_table) != 1:
            raise Tree2CodeError(f"The query does not read the table {script.table}. {_AGAIN}")
        return "(\n" + query.replace(reads_table, f"FROM {source} AS t\n") + ")"

    def _ask(self, query: str) -> QueryResult:
        return self._server.query(query)


def _with_columns(cells: QueryColumns, returned: Iterable[str], count: int) -> QueryColumns:
    """Return the cells with zeros for each returned column that they lack. A table needs at least one column."""
    taken = set(map(folded, cells))
    others = [name for name in returned if folded(name) not in taken]
    if not cells and not others:
        others = ["row"]
    return {**cells, **dict.fromkeys(others, ("number", np.zeros(count).astype(object)))}


def _floats(values: NDArray[Any]) -> Floats:
    """Return the values as floats. Whatever is not a number becomes NaN, which is never right."""
    if values.dtype == object:
        return np.array([value if type(value) in (int, float) else np.nan for value in values], np.float64)
    return values.astype(np.float64)


def _matrix(result: QueryResult) -> Floats:
    return np.column_stack([_floats(values) for values in result.values()])

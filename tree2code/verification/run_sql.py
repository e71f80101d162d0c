"""Runs each SQL file on its engine.

SQLite and DuckDB run the whole script, over a private table of the rows. Any other engine gets
the script's query, with the rows written in the place of the table, and so nothing is created there.
An ensemble's raw scores and trees are hidden in the query, and are cut from its text.
"""

import re
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import TemplateError
from jinja2.sandbox import SandboxedEnvironment
from numpy.typing import NDArray

from tree2code.backends import Options
from tree2code.backends.sql import file_name, output_position, table_reference
from tree2code.backends.sql.dialects import canonical, dialect_named
from tree2code.backends.sql.names import Names, folded, names_for
from tree2code.backends.sql.scores import raw_name, tree_marker
from tree2code.errors import Tree2CodeError
from tree2code.ir import Bools, Floats, Model
from tree2code.verification.runner import Answers, Runner, Starters
from tree2code.verification.sql_engines import ENGINES, Result
from tree2code.verification.sql_rows import Cells, can_hold, input_cells, literal_table
from tree2code.verification.sql_servers import LOCAL_SERVERS, Server, connect, dialect_of

# A marker, then one line, or a CASE down to the line of its END.
_PIECE = re.compile(
    r"^    -- (input \d+(?:, prepared)?|tree \d+, score \d+)\r?\n    (?:[+,] )?"
    r'((?:CASE\r?\n.*?\n    END)?(?:"[^"]*"|`[^`]*`|[^\n])*)',
    re.MULTILINE | re.DOTALL,
)
_TREE_ROWS = ("tree2code rows of one tree",)
_CELLS_PER_QUERY = 30_000


def runners(model: Model, folder: Path, options: Options) -> Starters:
    return {
        file_name(options, dialect): partial(_start, model, folder / file_name(options, dialect), options, dialect)
        for dialect in map(canonical, options.dialects)
    }


def server_runners(model: Model, folder: Path, options: Options, url: str) -> Starters:
    dialect = dialect_of(url)
    if dialect not in map(canonical, options.dialects):
        raise Tree2CodeError(f"There is no SQL for that database. Compile with --dialect {dialect}.")
    path = folder / file_name(options, dialect)
    return {} if dialect in ENGINES else {path.name: lambda: ServerRunner(model, path, options, connect(url))}


def _start(model: Model, path: Path, options: Options, dialect: str) -> Runner:
    if dialect in ENGINES:
        return PrivateRunner(model, path, options, dialect)
    if dialect in LOCAL_SERVERS:
        return ServerRunner(model, path, options, LOCAL_SERVERS[dialect]())
    way = (
        "Pass --database URL" if dialect in ("postgresql", "mysql") else "Compile with --self-test, and run that there"
    )
    raise Tree2CodeError(f"It was not run here, as there is no {dialect_named(dialect).title} to run it on. {way}.")


def answers_from(model: Model, names: Names, got: Result, raw: Floats | None = None) -> Answers:
    """From those of a query's outputs that are in `got`."""
    rule_ids = classes = None
    if model.is_single_tree and names.rule in got:
        rule_ids = np.nan_to_num(_floats(got[names.rule]), nan=-1).astype(np.int64)
    if model.classes and names.prediction in got:
        index = {label: at for at, label in enumerate(model.classes)}
        classes = np.array([index.get(label, -1) for label in got[names.prediction].tolist()])
    numbers = names.probabilities or {names.prediction: 0}
    outputs = {at: _floats(got[name]) for name, at in numbers.items() if name in got}
    texts = {column: got[name].astype(object) for name, column in names.texts.items() if name in got}
    return Answers(rule_ids, classes, raw, outputs, texts)


class _SqlRunner(Runner):
    def __init__(self, model: Model, path: Path, options: Options, dialect: str) -> None:
        self._model, self._options, self._dialect = model, options, dialect_named(dialect)
        self._names = names_for(model, options, self._dialect)
        self._table = table_reference(self._dialect, self._names)
        try:
            self._script = path.read_bytes().decode()
            if options.form == "dbt":
                functions = {
                    "config": lambda **_: "",
                    "ref": lambda _: self._table,
                    "source": lambda *_: self._table,
                }
                self._script = SandboxedEnvironment().from_string(self._script).render(functions)
        except (OSError, UnicodeDecodeError, TemplateError) as error:
            raise Tree2CodeError(f"Cannot read {path.name} ({error}). Compile the model again.") from error
        self.runs_trees = options.form != "expression"
        pieces = [] if model.is_single_tree else _PIECE.findall(self._script)
        self._pieces: dict[str, str] = {marker: text.rstrip(",\r") for marker, text in pieces}

    @abstractmethod
    def _source(self, cells: Cells, for_tree: bool) -> str:
        """SQL for a table of the cells."""

    @abstractmethod
    def _ask(self, query: str) -> Result: ...

    def run(self, rows: Floats) -> Answers:
        model, names, name = self._model, self._names, self._dialect.name
        source = self._source(self._cells(rows, model.used_features, names.key), for_tree=False)
        if self._options.form == "expression":
            output = names.outputs[output_position(names, self._options)]
            query = f"SELECT\n{self._between('query')}\nAS tree2code_answer FROM {source} AS t"
            return answers_from(model, names, {output: self._query(query, len(rows))["tree2code_answer"]})
        outputs = ", ".join(f"v.{name(output)}" for output in names.outputs)
        got = self._query(f"SELECT {outputs} FROM {self._scored(source)} AS v", len(rows))
        raw = None if model.is_single_tree else _matrix(self._query(self._raw_query(source), len(rows)))
        return answers_from(model, names, dict(zip(names.outputs, got.values(), strict=True)), raw)

    def run_tree(self, tree: int, rows: Floats) -> Floats:
        chosen = self._model.trees[tree]
        inputs = np.unique(chosen.feature[chosen.splits]).tolist()
        scores = range(chosen.first_score, chosen.first_score + chosen.width)
        prepared = [at for at in inputs if f"input {at + 1}, prepared" in self._pieces]
        read = [
            self._input(at, "?" if at in prepared else "@", "") for at in inputs if f"input {at + 1}" in self._pieces
        ]
        steps = [read, [self._input(at, "@", ", prepared") for at in prepared]]
        query = self._source(self._cells(rows, inputs), for_tree=True)
        for columns in filter(None, steps):
            query = f"(SELECT {', '.join(columns)}, t.* FROM {query} AS t {self._dialect.fence})"
        leaves = [f"{self._piece(tree_marker(tree, score))} AS leaf_{score}" for score in scores]
        return _matrix(self._query(f"SELECT {', '.join(leaves)} FROM {query} AS t", len(rows)))

    def _input(self, at: int, mark: str, suffix: str) -> str:
        alias = f" AS {self._dialect.own_name(mark, self._model.features[at].name, at)}"
        return self._pieces[f"input {at + 1}{suffix}"].removesuffix(alias) + alias

    def _cells(self, rows: Floats, inputs: Iterable[int], key: Iterable[str] = ()) -> Cells:
        cells = input_cells(self._model, self._names, rows, inputs)
        taken = set(map(folded, cells))
        others = [name for name in key if folded(name) not in taken] or ["row"] * (not cells)
        return {**cells, **dict.fromkeys(others, ("number", np.zeros(len(rows)).astype(object)))}

    def _scored(self, source: str) -> str:
        return f"(\n{self._over(source, self._between('query'))}\n)"

    def _raw_query(self, source: str) -> str:
        scores = ", ".join(raw_name(score, self._dialect) for score in range(self._model.n_scores))
        steps = self._between("steps")
        if self._dialect.layout == "lateral":
            return f"SELECT {scores}\n{self._over(source, steps)}"
        steps = steps.replace("\n  -- from one row of t", f"\n  FROM {self._table} AS t {self._dialect.fence}")
        return f"{self._over(source, steps)}\nSELECT {scores} FROM tree2code_raw {self._dialect.settings}"

    def _over(self, source: str, text: str) -> str:
        pattern = rf"^ *FROM {re.escape(self._table)} AS t\b"
        text, found = re.subn(pattern, lambda _: f"FROM {source} AS t", text, flags=re.MULTILINE)
        if found != 1:
            raise Tree2CodeError(f"The query does not read the table {self._table}. Compile the model again.")
        return text

    def _between(self, part: str) -> str:
        if not (
            found := re.search(rf"^-- the {part} begins?\r?$(.*)^-- the {part} ends?\r?$", self._script, re.M | re.S)
        ):
            raise Tree2CodeError(f"The script lacks the comments around its {part}. Compile the model again.")
        return found[1]

    def _piece(self, marker: str) -> str:
        if marker not in self._pieces:
            raise Tree2CodeError(f"The script lacks the comment '-- {marker}'. Compile the model again.")
        return self._pieces[marker]

    def _query(self, query: str, count: int) -> Result:
        result = self._ask(query)
        if (returned := len(next(iter(result.values())))) != count:
            raise Tree2CodeError(f"The view returns {returned:,} rows for {count:,}. Compile the model again.")
        return result


class PrivateRunner(_SqlRunner):
    def __init__(self, model: Model, path: Path, options: Options, dialect: str) -> None:
        super().__init__(model, path, options, dialect)
        self._database = ENGINES[dialect]([self._names.table, self._names.view])
        self.engine = f"{self._dialect.title} {self._database.version}"
        try:
            self._source(self._cells(np.empty((0, len(model.features))), model.used_features, self._names.key), False)
            if options.form == "view":
                with self._engine_errors():
                    self._database.run_script(self._script)
        except Tree2CodeError:
            self.close()
            raise

    def close(self) -> None:
        self._database.close()

    def _source(self, cells: Cells, for_tree: bool) -> str:
        table = _TREE_ROWS if for_tree else self._names.table
        with self._engine_errors():
            self._database.load(table, cells)
        return self._dialect.name(*table)

    def _scored(self, source: str) -> str:
        return self._dialect.name(*self._names.view) if self._options.form == "view" else super()._scored(source)

    def _ask(self, query: str) -> Result:
        with self._engine_errors():
            return self._database.query(query)

    @contextmanager
    def _engine_errors(self) -> Iterator[None]:
        try:
            yield
        except self._database.error as error:
            raise Tree2CodeError(f"{self.engine} says: {str(error).partition(chr(10))[0]}") from error


class ServerRunner(_SqlRunner):
    def __init__(self, model: Model, path: Path, options: Options, server: Server) -> None:
        super().__init__(model, path, options, server.dialect)
        self._server, self.engine = server, server.engine
        self.rows_per_run = max(1, _CELLS_PER_QUERY // max(1, len(model.used_features)))

    def accepts(self, rows: Floats) -> Bools:
        return can_hold(self._model, self._dialect, rows)

    def close(self) -> None:
        self._server.close()

    def _source(self, cells: Cells, for_tree: bool) -> str:
        return literal_table(self._dialect, cells)

    def _ask(self, query: str) -> Result:
        return self._server.query(query)


def _floats(values: NDArray[Any]) -> Floats:
    """NaN, which is never right, for whatever is not a number."""
    if values.dtype == object:
        return np.array([value if type(value) in (int, float) else np.nan for value in values], np.float64)
    return values.astype(np.float64)


def _matrix(result: Result) -> Floats:
    return np.column_stack([_floats(values) for values in result.values()])

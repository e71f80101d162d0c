"""Scoring from Python at the speed of C: the model's fast C is compiled to a shared library and called through cffi.

Compiling is slow. So the first library only scores, and one that decides is compiled when it is first needed.
"""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, cached_property
from typing import Any

import numpy as np
from cffi import FFI
from numpy.typing import NDArray

from tree2code.backends import c_fast
from tree2code.backends.languages.size_limit import source_program
from tree2code.backends.lowering import scoring_program
from tree2code.backends.program import Program
from tree2code.engines.c_columns import COLUMN_FUNCTIONS, CellReader, column_source, declarations
from tree2code.engines.library_cache import cached_library
from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Model
from tree2code.ir.decisions import DECISION_COLUMNS, OUTCOME_COLUMNS
from tree2code.ir.document import model_id
from tree2code.ir.outputs import (
    BASE_COLUMN,
    contribution_columns,
    is_contribution_column,
    is_leaf_column,
    leaf_columns,
    output_names,
)
from tree2code.tables.encoding import takes_encoded_arrays
from tree2code.tables.scoring.output_columns import from_raw_scores

_NAME = "model"
_FEWEST_TREE_WALKS_FOR_THREADS = 200_000  # rows times trees. Below this, starting threads costs more than it saves.

_Columns = dict[str, NDArray[Any]]


class Scorer:
    """A predictor that gives the answers of `model`, through compiled C.

    One scorer may be called from many threads at once, and releases the GIL. With `n_jobs`
    (-1 for every core) it shares a large batch among threads of its own.
    """

    def __init__(self, model: Model, n_jobs: int | None = 1) -> None:
        if not isinstance(model, Model):
            raise Tree2CodeError(
                f"Scorer takes a Model, not a {type(model).__name__}. "
                "`tree2code.load` and `tree2code.convert` give one."
            )
        self.model = model
        self.n_jobs = _count_threads(n_jobs)
        ffi = _c_interface()
        self._library = _load(scoring_program(model))
        # The rest is looked up once, since a call on one row takes only microseconds.
        self._from_buffer: Any = ffi.from_buffer
        self._bytes_type = ffi.typeof("char[]")
        self._encoded_row_shape = (len(model.features),) if takes_encoded_arrays(model.features) else None
        self._n_outputs = model.n_outputs

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the model alone. The library is found in the cache, or compiled again, on unpickling."""
        return Scorer, (self.model, self.n_jobs)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class label, or the regression value, of each row."""
        rows = self._encode(X)
        if not self.model.classes:
            return self._call(self._library.model_predict_batch, rows, np.empty(len(rows)))
        class_indices = self._call(self._library.model_class_batch, rows, np.empty(len(rows), np.intc))
        return self.model.labels.take(class_indices)

    def predict_proba(self, X: Any) -> Floats:
        """Return the probabilities of each row, with a column for each class."""
        self.model.require_classes()
        rows = self._encode(X)
        return self._call(self._library.model_predict_batch, rows, np.empty((len(rows), self._n_outputs)))

    def predict_raw(self, X: Any) -> Floats:
        """Return the raw scores of each row, before the link function."""
        return self._raw_scores(self._encode(X))

    def decision(self, X: Any) -> dict[str, NDArray[Any]]:
        """Return each row's decision under the policy, as the columns `decision` and `reason_1` to `reason_4`.

        A reason that is not given is None.
        """
        return self._outcome_columns(self._encode(X), DECISION_COLUMNS)

    def contributions(self, X: Any) -> dict[str, Floats]:
        """Return what each input adds to each row's raw score, as `contribution_<input>` and `contribution_base`."""
        return self._contribution_columns(self._encode(X))

    def outputs(self, X: Any, names: str | Sequence[str] = ()) -> dict[str, NDArray[Any]]:
        """Return the output columns that `names` chooses, as in `tree2code.predict`, or else the usual ones."""
        chosen = output_names(self.model, (names,) if isinstance(names, str) else tuple(names))
        rows = self._encode(X)
        columns: _Columns = {}
        if outcome_names := [name for name in chosen if name in OUTCOME_COLUMNS]:
            columns |= self._outcome_columns(rows, outcome_names)
        if any(map(is_contribution_column, chosen)):
            columns |= self._contribution_columns(rows)
        if "rule_id" in chosen or any(map(is_leaf_column, chosen)):
            columns |= self._leaf_columns(rows)
        if "model_id" in chosen:
            columns["model_id"] = np.full(len(rows), model_id(self.model), object)
        if others := [name for name in chosen if name not in columns]:
            raw = self._raw_scores(rows)
            columns |= {name: from_raw_scores(self.model, name, raw) for name in others}
        return {name: columns[name] for name in chosen}

    def _raw_scores(self, rows: Floats) -> Floats:
        return self._call(self._library.model_scores_batch, rows, np.empty((len(rows), self.model.n_scores)))

    def _leaf_columns(self, rows: Floats) -> _Columns:
        leaves = self._call(self._library.leaves_of_rows, rows, np.empty((len(rows), len(self.model.trees)), np.intc))
        columns = {name: leaves[:, index].astype(np.int64) for name, index in leaf_columns(self.model).items()}
        if self.model.is_single_tree:
            columns["rule_id"] = leaves[:, 0].astype(np.int64)
        return columns

    def _contribution_columns(self, rows: Floats) -> _Columns:
        sums = self._call(self._contributing_library.contributions_of_rows, rows, np.empty(rows.shape))
        columns = {name: sums[:, index] for name, index in self._inputs_by_column.items()}
        return columns | {BASE_COLUMN: np.full(len(rows), self.model.contribution_tables.base)}

    def _outcome_columns(self, rows: Floats, names: Sequence[str]) -> _Columns:
        library, reader = self._deciding_library
        function = library.cells_by_function if self.model.is_single_tree else library.cells_by_deciding
        return reader.columns(self._call(function, rows, reader.blank_cells(len(rows))), names)

    @cached_property
    def _inputs_by_column(self) -> dict[str, int]:
        return contribution_columns(self.model)

    @cached_property
    def _contributing_library(self) -> Any:
        return _load(source_program(self.model, ["contributions"]))

    @cached_property
    def _deciding_library(self) -> tuple[Any, CellReader]:
        self.model.require_decisions()
        program = source_program(self.model, OUTCOME_COLUMNS)
        return _load(program), CellReader(_c_interface(), program)

    def _encode(self, X: Any) -> Floats:
        is_encoded = type(X) is np.ndarray and X.shape[1:] == self._encoded_row_shape and X.dtype == np.float64
        return np.ascontiguousarray(X if is_encoded else self.model.encode_to_score(X))

    def _call(self, function: Any, rows: Floats, out: NDArray[Any]) -> NDArray[Any]:
        """Let one of the library's batch functions fill `out`, in several threads if the batch is large."""
        from_buffer = self._from_buffer
        bytes_type = self._bytes_type
        if self.n_jobs == 1 or len(rows) * len(self.model.trees) < _FEWEST_TREE_WALKS_FOR_THREADS:
            function(from_buffer(bytes_type, rows), len(rows), from_buffer(bytes_type, out))
            return out

        def score_part(part: Floats, part_out: NDArray[Any]) -> None:
            function(from_buffer(bytes_type, part), len(part), from_buffer(bytes_type, part_out))

        with ThreadPoolExecutor(self.n_jobs) as pool:
            list(pool.map(score_part, np.array_split(rows, self.n_jobs), np.array_split(out, self.n_jobs)))
        return out


def _count_threads(n_jobs: int | None) -> int:
    """Return the threads that `n_jobs` asks for. As in scikit-learn, -1 is every core, and -2 all but one."""
    if not n_jobs:
        return 1
    if n_jobs < 0:
        n_jobs += (os.cpu_count() or 1) + 1
    return max(1, n_jobs)


@cache
def _c_interface() -> FFI:
    ffi = FFI()
    ffi.cdef(declarations(["model_predict_batch", "model_class_batch", "model_scores_batch", *COLUMN_FUNCTIONS]))
    return ffi


def _load(program: Program) -> Any:
    """Return the library of a program's fast C."""
    source = c_fast.standalone(program, _NAME) + column_source(program, _NAME)
    return _c_interface().dlopen(str(cached_library(source)))

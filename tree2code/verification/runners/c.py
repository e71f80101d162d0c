"""Compiles generated C with the machine's compiler, and runs it through cffi."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from cffi import FFI
from numpy.typing import NDArray

from tree2code.analysis.user_values import user_values
from tree2code.backends import Options
from tree2code.backends.languages.c import INPUT_MACRO, C
from tree2code.backends.languages.writer import SourceWriter
from tree2code.backends.program import Program
from tree2code.backends.rendering import render
from tree2code.engines.c_columns import COLUMN_FUNCTIONS, CellReader, declarations
from tree2code.engines.compilers import LIBRARY_SUFFIX, build_library, compiler_version, find_compiler
from tree2code.errors import Tree2CodeError
from tree2code.ir import UNSEEN, Floats, Ints, Model
from tree2code.ir.values import category_text
from tree2code.tables.encoding import encode_column
from tree2code.tables.frames import as_column
from tree2code.verification.runners.code import ROWS_FOR_EACH_FUNCTION, CodeRunner, Columns, TreeAnswers, agreed
from tree2code.verification.runners.runner import Answers, RunnerLoaders

# Arrays are passed as bytes.
_HARNESS = """
void harness_one_by_one(char *, size_t, char *, char *, char *, char *);
void harness_batch(char *, size_t, char *, char *, char *, char *);
void harness_decide_one_by_one(char *, size_t, char *, char *);
void harness_decide_batch(char *, size_t, char *, char *);
void harness_decide_on_sums(char *, size_t, char *, char *, char *, char *);
void harness_link(char *, size_t, char *, char *);
void harness_tree(char *, size_t, size_t, char *, char *, char *);
double harness_code(int, char *);
extern double harness_constants[];
extern char *harness_labels[];
"""
_BATCH_SIZES = (1, 2, 7, 9, 31, 67, 257, 1031)  # none fills a block, so the ragged ends are run too
_BATCH_ENDS = np.cumsum(_BATCH_SIZES).tolist()


def runners(model: Model, folder: Path, options: Options) -> RunnerLoaders:
    """Return the loader of the if/else C."""
    file = f"{options.name}.c"
    return {file: partial(CRunner, model, folder / file, options, fast=False, flags=["-O0"])}


def _constants(model: Model, program: Program, name: str) -> dict[str, float]:
    """Return every number that the header should define, by its macro."""
    numbers: dict[str, float] = {
        "N_FEATURES": len(model.features),
        "N_SCORES": model.n_scores,
        "N_OUTPUTS": model.n_outputs,
        "N_TREES": len(model.trees),
        "MISSING": math.nan,
        "UNSEEN": UNSEEN,
    }
    if model.positive is not None:
        numbers["POSITIVE_CLASS"] = model.positive
    if program.contributions:
        numbers["CONTRIBUTION_BASE"] = model.contribution_tables.base
    constants = {f"{name.upper()}_{suffix}": value for suffix, value in numbers.items()}
    writer = SourceWriter(C, program, name)
    for index, input in enumerate(program.inputs):
        constants[writer.phrase(INPUT_MACRO, input)] = index
        if input.kind == "category":
            constants.update({macro: code for code, macro in enumerate(writer.categories[index])})
    return constants


class _Results(NamedTuple):
    """The arrays that a function of the harness fills, in the order of its arguments."""

    outputs: Floats
    scores: Floats
    classes: Ints
    rule_ids: Ints


class CRunner(CodeRunner):
    """Runs a C file through a harness, which includes it and so can reach its static functions."""

    def __init__(self, model: Model, file: Path, options: Options, fast: bool, flags: list[str]) -> None:
        super().__init__(model, options)
        self._ffi = FFI()
        self._ffi.cdef(_HARNESS + declarations(COLUMN_FUNCTIONS))
        self._cell_reader = CellReader(self._ffi, self._program)
        constants = _constants(model, self._program, options.name)
        harness = render(
            "verification/harness.c.j2",
            model=model,
            program=self._program,
            name=options.name,
            file=file.name,
            fast=fast,
            constants=constants,
            runs_on_sums=self.runs_on_sums,
        )
        self._library = self._load(harness, [*flags, "-Werror=implicit-function-declaration", f"-I{file.parent}"])
        self.engine = compiler_version(find_compiler())
        defined = dict(zip(constants, self._library.harness_constants[0 : len(constants)], strict=True))
        self.findings = [
            f"{macro} is {defined[macro]:.17g} in {options.name}.h, and {expected:.17g} in the model."
            for macro, expected in constants.items()
            if not np.array_equal(defined[macro], expected, equal_nan=True)
        ]

    def _load(self, harness: str, flags: list[str]) -> Any:
        with TemporaryDirectory(prefix="tree2code-", ignore_cleanup_errors=True) as scratch:
            source_file = Path(scratch, "tree2code-harness.c")
            library = Path(scratch, "harness" + LIBRARY_SUFFIX)
            source_file.write_bytes(harness.encode())
            build_library(source_file, library, flags)
            try:
                return self._ffi.dlopen(str(library))
            except OSError as error:
                raise Tree2CodeError(f"The compiled file did not load: {error}") from error

    def run(self, rows: Floats) -> Answers:
        return self._answers(self._with_file_codes(rows))

    def run_text(self, rows: Floats, cells: Mapping[int, NDArray[np.object_]]) -> Answers:
        """Run the model on text. The file reads the categories; it takes numbers and dates as doubles."""
        as_read = np.zeros_like(rows)
        for index, texts in cells.items():
            feature = self._model.features[index]
            if feature.is_categorical:
                as_read[:, index] = self._codes(index, texts)
            else:
                as_read[:, index] = encode_column(feature, as_column(texts))
        return self._answers(as_read)

    def run_on_sums(self, rows: Floats, raw: Floats, contributions: Floats) -> Answers:
        raw, contributions = np.ascontiguousarray(raw), np.ascontiguousarray(contributions)
        outputs, classes = np.full((len(rows), 2), np.nan), np.zeros(len(rows), np.intc)
        self._fill(self._library.harness_link, raw, [outputs, classes])
        columns = {}
        if self._program.deciding:
            function = self._library.harness_decide_on_sums
            columns = self._outcomes(function, self._with_file_codes(rows), sums=[raw, contributions])
        return self._with_one_probability(Answers(classes=classes, outputs=dict(enumerate(outputs.T))), columns)

    def _run_one_tree(self, tree_index: int, rows: Floats) -> TreeAnswers:
        rows = self._with_file_codes(rows)
        scores, numbers = np.zeros((len(rows), self._model.n_scores)), np.zeros(len(rows), np.intc)
        contributions = np.full(rows.shape if self._program.contributions else 0, np.nan)
        arrays = map(self._pointer, (scores, numbers, contributions))
        self._library.harness_tree(self._pointer(rows), len(rows), tree_index, *arrays)
        tree = self._model.trees[tree_index]
        values = scores[:, tree.first_score : tree.first_score + tree.width]
        return TreeAnswers(values, numbers, contributions if self._program.contributions else None)

    def close(self) -> None:
        self._ffi.dlclose(self._library)

    def _answers(self, rows: Floats) -> Answers:
        """Return the file's answers. Where its one-row and batch functions differ, the answer is NaN or -1."""
        model = self._model
        one_by_one = self._results(self._library.harness_one_by_one, rows)
        batched = self._results(self._library.harness_batch, rows, _BATCH_ENDS)
        outputs = np.where(batched.outputs == one_by_one.outputs, batched.outputs, np.nan)
        classes = np.where(batched.classes == one_by_one.classes, batched.classes, -1)
        answers = Answers(
            rule_ids=one_by_one.rule_ids if model.is_single_tree else None,
            classes=np.where(np.isin(classes, self._well_labelled_classes()), classes, -1) if model.classes else None,
            raw=np.where(batched.scores == one_by_one.scores, batched.scores, np.nan),
            outputs=dict(enumerate(outputs.T)),
        )
        return self._with_one_probability(answers, self._columns(rows))

    def _columns(self, rows: Floats) -> Columns:
        """Return the outputs of the file's other functions."""
        library, program = self._library, self._program
        columns = {}
        if program.deciding:
            batched = self._outcomes(library.harness_decide_batch, rows, _BATCH_ENDS)
            columns = agreed(batched, self._outcomes(library.harness_decide_one_by_one, rows))
            columns = agreed(columns, self._by_function(rows[:ROWS_FOR_EACH_FUNCTION]))
        elif program.lookups:
            columns = self._by_function(rows)
        if program.contributions:
            contributions = np.full(rows.shape, np.nan)
            self._fill(library.contributions_of_rows, rows, [contributions])
            columns |= self._contribution_columns(contributions)
        if self._checks_leaves(len(rows)):
            leaves = np.zeros((len(rows), len(self._model.trees)), np.intc)
            self._fill(library.leaves_of_rows, rows, [leaves])
            columns |= self._leaf_columns(leaves)
        return columns

    def _by_function(self, rows: Floats) -> Columns:
        """Return the policy's outputs, each from its own function."""
        cells = self._cell_reader.blank_cells(len(rows))
        self._fill(self._library.cells_by_function, rows, [cells])
        return self._cell_reader.columns(cells)

    def _outcomes(
        self, function: Any, rows: Floats, batch_ends: Sequence[int] = (), sums: Sequence[Floats] = ()
    ) -> Columns:
        """Return each field of the outcomes that a function of the harness gets."""
        cells, numbers = self._cell_reader.blank_cells(len(rows)), np.full((len(rows), 2), np.nan)
        self._fill(function, rows, [*sums, cells, numbers], batch_ends)
        return self._cell_reader.columns(cells) | {"probability": numbers[:, 0], "raw_score": numbers[:, 1]}

    def _well_labelled_classes(self) -> list[int]:
        """Return the classes whose label in the header is the model's, as far as a C string can hold it."""
        labels = [category_text(label).encode().partition(b"\0")[0] for label in self._model.classes]
        in_header = self._library.harness_labels
        return [index for index, label in enumerate(labels) if self._ffi.string(in_header[index]) == label]

    def _results(self, function: Any, rows: Floats, batch_ends: Sequence[int] = ()) -> _Results:
        results = _Results(
            outputs=np.full((len(rows), self._model.n_outputs), np.nan),
            scores=np.full((len(rows), self._model.n_scores), np.nan),
            classes=np.zeros(len(rows), np.intc),
            rule_ids=np.zeros(len(rows), np.intc),
        )
        self._fill(function, rows, results, batch_ends)
        return results

    def _fill(self, function: Any, rows: Floats, arrays: Sequence[Any], batch_ends: Sequence[int] = ()) -> None:
        """Call a function on each batch of the rows, with the same part of each array."""
        for start, stop in pairwise([0, *batch_ends, None]):
            batch = rows[start:stop]
            function(self._pointer(batch), len(batch), *(self._pointer(array[start:stop]) for array in arrays))

    def _pointer(self, array: Any) -> Any:
        return self._ffi.from_buffer(array)

    def _with_file_codes(self, rows: Floats) -> Floats:
        """Return the rows with each category's text coded by the file's own function."""
        rows = np.array(rows, order="C")
        for index in self._model.used_features:
            feature = self._model.features[index]
            if feature.kind == "category":
                rows[:, index] = self._codes(index, user_values(feature, rows[:, index]))
        return rows

    def _codes(self, feature_index: int, texts: NDArray[np.object_]) -> list[float]:
        codes = {text: self._code(feature_index, text) for text in set(texts.tolist())}
        return [codes[text] for text in texts.tolist()]

    def _code(self, feature_index: int, text: str | None) -> float:
        if text and "\0" in text:  # no C string can hold it, so callers use the header's macro
            code = self._model.features[feature_index].reading.look_up(text)
            return UNSEEN if code is None else code
        return float(self._library.harness_code(feature_index, self._ffi.NULL if text is None else text.encode()))

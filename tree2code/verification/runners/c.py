"""Compiles generated C with the machine's compiler, and runs it through cffi."""

import math
from collections.abc import Mapping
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
from tree2code.backends.lowering import program_of
from tree2code.backends.rendering import render
from tree2code.engines.compilers import LIBRARY_SUFFIX, build_library, compiler_version, find_compiler
from tree2code.errors import Tree2CodeError
from tree2code.ir import UNSEEN, Floats, Ints, Model
from tree2code.ir.decisions import DECISION_COLUMNS
from tree2code.ir.values import category_text
from tree2code.tables.encoding import encode_column
from tree2code.tables.frames import as_column
from tree2code.verification.runners.runner import Answers, Runner, RunnerLoaders

_HARNESS = """
void harness_one_by_one(double *, size_t, double *, double *, int *, int *);
void harness_batch(double *, size_t, double *, double *, int *, int *);
void harness_tree(size_t, double *, size_t, double *);
void harness_texts(double *, size_t, uintptr_t *);
double harness_code(int, char *);
extern double harness_constants[];
extern char *harness_labels[];
"""
_BATCH_SIZES = (1, 2, 7, 9, 31, 67, 257, 1031)  # none fills a block, so the ragged ends are run too


def runners(model: Model, folder: Path, options: Options) -> RunnerLoaders:
    """Return the loader of the if/else C."""
    file = f"{options.name}.c"
    return {file: partial(CRunner, model, folder / file, options, fast=False, flags=["-O0"])}


def _constants(model: Model, name: str) -> dict[str, float]:
    """Return every number that the header should define, by its macro."""
    numbers: dict[str, float] = {
        "N_FEATURES": len(model.features),
        "N_SCORES": model.n_scores,
        "N_OUTPUTS": model.n_outputs,
        "MISSING": math.nan,
        "UNSEEN": UNSEEN,
    }
    if model.positive is not None:
        numbers["POSITIVE_CLASS"] = model.positive
    constants = {f"{name.upper()}_{suffix}": value for suffix, value in numbers.items()}
    program = program_of(model)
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


class CRunner(Runner):
    """Runs a C file through a harness, which includes it and so can reach its static functions."""

    reads_text = True

    def __init__(self, model: Model, file: Path, options: Options, fast: bool, flags: list[str]) -> None:
        self._model = model
        self._ffi = FFI()
        self._ffi.cdef(_HARNESS)
        constants = _constants(model, options.name)
        harness = render(
            "verification/harness.c.j2", model=model, name=options.name, file=file.name, fast=fast, constants=constants
        )
        self._library = self._load(harness, [*flags, "-Werror=implicit-function-declaration", f"-I{file.parent}"])
        self.engine = compiler_version(find_compiler())
        defined = dict(zip(constants, self._library.harness_constants[0 : len(constants)], strict=True))
        self.findings = [
            f"{macro} is {defined[macro]:g} in {options.name}.h, and {expected:g} in the model."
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

    def run_tree(self, tree: int, rows: Floats) -> Floats:
        rows = self._with_file_codes(rows)
        scores = np.zeros((len(rows), self._model.n_scores))
        self._library.harness_tree(tree, self._pointer(rows), len(rows), self._pointer(scores))
        first_score = self._model.trees[tree].first_score
        return scores[:, first_score : first_score + self._model.trees[tree].width]

    def close(self) -> None:
        self._ffi.dlclose(self._library)

    def _answers(self, rows: Floats) -> Answers:
        """Return the file's answers. Where its one-row and batch functions differ, the answer is NaN or -1."""
        model = self._model
        one_by_one = self._call(self._library.harness_one_by_one, rows, batch_ends=[])
        batched = self._call(self._library.harness_batch, rows, batch_ends=np.cumsum(_BATCH_SIZES).tolist())
        outputs = np.where(batched.outputs == one_by_one.outputs, batched.outputs, np.nan)
        classes = np.where(batched.classes == one_by_one.classes, batched.classes, -1)
        return Answers(
            rule_ids=one_by_one.rule_ids if model.is_single_tree else None,
            classes=np.where(np.isin(classes, self._well_labelled_classes()), classes, -1) if model.classes else None,
            raw=np.where(batched.scores == one_by_one.scores, batched.scores, np.nan),
            outputs=dict(enumerate(outputs.T)),
            columns=self._texts(rows) if model.decisions else {},
        )

    def _well_labelled_classes(self) -> list[int]:
        """Return the classes whose label in the header is the model's, as far as a C string can hold it."""
        labels = [category_text(label).encode().partition(b"\0")[0] for label in self._model.classes]
        in_header = self._library.harness_labels
        return [index for index, label in enumerate(labels) if self._ffi.string(in_header[index]) == label]

    def _texts(self, rows: Floats) -> dict[str, Any]:
        """Return the decision and the reasons. The harness gives their addresses, of which few are distinct."""
        addresses = np.zeros((len(rows), len(DECISION_COLUMNS)), np.uintp)
        buffer = self._ffi.from_buffer("uintptr_t[]", addresses.data)
        self._library.harness_texts(self._pointer(rows), len(rows), buffer)
        distinct, positions = np.unique(addresses, return_inverse=True)
        texts = np.array([self._text_at(address) for address in distinct.tolist()], object)
        return dict(zip(DECISION_COLUMNS, texts[positions.reshape(addresses.shape)].T, strict=True))

    def _text_at(self, address: int) -> str | None:
        if not address:
            return None
        text = self._ffi.string(self._ffi.cast("char *", address))
        assert isinstance(text, bytes)
        return text.decode(errors="replace")

    def _call(self, function: Any, rows: Floats, batch_ends: list[int]) -> _Results:
        results = _Results(
            outputs=np.full((len(rows), self._model.n_outputs), np.nan),
            scores=np.full((len(rows), self._model.n_scores), np.nan),
            classes=np.zeros(len(rows), np.intc),
            rule_ids=np.zeros(len(rows), np.intc),
        )
        for start, stop in pairwise([0, *batch_ends, None]):
            batch = rows[start:stop]
            function(self._pointer(batch), len(batch), *(self._pointer(array[start:stop]) for array in results))
        return results

    def _pointer(self, array: Any) -> Any:
        return self._ffi.from_buffer("double[]" if array.dtype == np.float64 else "int[]", array)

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

"""Compiles generated C with the machine's compiler, and runs it through cffi."""

import math
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from cffi import FFI
from numpy.typing import NDArray

from tree2code.analysis.user_values import user_values
from tree2code.backends import Options
from tree2code.backends.languages.c_common import Names
from tree2code.backends.rendering import render
from tree2code.engines.compilers import LIBRARY_SUFFIX, build_library, compiler, version_of
from tree2code.errors import Tree2CodeError
from tree2code.ir import UNSEEN, Floats, Model
from tree2code.ir.policy import DECISION_COLUMNS
from tree2code.ir.values import category_text
from tree2code.tables.encoding import encode_column
from tree2code.tables.frames import as_column
from tree2code.verification.runners.runner import Answers, Runner, Starters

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


def runners(model: Model, folder: Path, options: Options) -> Starters:
    file = f"{options.name}.c"
    return {file: partial(CRunner, model, folder / file, options, fast=False, flags=["-O0"])}


def _constants(model: Model, names: Names) -> dict[str, float]:
    """Every number that the header defines, by its macro."""
    numbers: dict[str, float] = {
        "N_FEATURES": len(model.features),
        "N_SCORES": model.n_scores,
        "N_OUTPUTS": model.n_outputs,
        "MISSING": math.nan,
        "UNSEEN": UNSEEN,
    }
    if model.positive is not None:
        numbers["POSITIVE_CLASS"] = model.positive
    constants = {f"{names.macro}_{suffix}": value for suffix, value in numbers.items()}
    for at, source in enumerate(names.inputs):
        constants[source.index] = at
        if source.feature.kind == "category":
            constants |= {macro: code for code, macro in enumerate(source.codes)}
    return constants


class CRunner(Runner):
    reads_text = True

    def __init__(self, model: Model, file: Path, options: Options, fast: bool, flags: list[str]) -> None:
        self._model, self._ffi = model, FFI()
        self._ffi.cdef(_HARNESS)
        constants = _constants(model, Names(model, options))
        harness = render(
            "verification/harness.c.j2", model=model, name=options.name, file=file.name, fast=fast, constants=constants
        )
        with TemporaryDirectory(prefix="tree2code-", ignore_cleanup_errors=True) as scratch:
            source_file, library = (
                Path(scratch, "tree2code-harness.c"),
                Path(scratch, "harness" + LIBRARY_SUFFIX),
            )
            source_file.write_bytes(harness.encode())
            build_library(source_file, library, [*flags, "-Werror=implicit-function-declaration", f"-I{file.parent}"])
            try:
                loaded: Any = self._ffi.dlopen(str(library))
            except OSError as error:
                raise Tree2CodeError(f"The compiled file did not load: {error}") from error
        self._library = loaded
        self.engine = version_of(compiler())
        defined = dict(zip(constants, self._library.harness_constants[0 : len(constants)], strict=True))
        self.findings = [
            f"{macro} is {defined[macro]:g} in {options.name}.h, and {expected:g} in the model."
            for macro, expected in constants.items()
            if not np.array_equal(defined[macro], expected, equal_nan=True)
        ]
        wanted = [category_text(label).encode().partition(b"\0")[0] for label in model.classes]
        found = [self._ffi.string(self._library.harness_labels[at]) for at in range(len(wanted))]
        self._class_of = np.array([at if found[at] == wanted[at] else -1 for at in range(len(wanted))] + [-1])

    def run(self, rows: Floats) -> Answers:
        return self._answers(self._through_codes(rows))

    def run_text(self, cells: Mapping[int, NDArray[np.object_]]) -> Answers:
        """The file reads the categories. It takes numbers and dates as doubles, so we read those."""
        rows = np.zeros((len(next(iter(cells.values()))), len(self._model.features)))
        for at, texts in cells.items():
            feature = self._model.features[at]
            rows[:, at] = self._codes(at, texts) if feature.is_categorical else encode_column(feature, as_column(texts))
        return self._answers(rows)

    def _answers(self, rows: Floats) -> Answers:
        """The one-row and the batch functions must agree, or the answer is NaN or -1."""
        model = self._model
        single = self._call(self._library.harness_one_by_one, rows, [])
        outputs, scores, classes, _ = self._call(self._library.harness_batch, rows, np.cumsum(_BATCH_SIZES).tolist())
        outputs[outputs != single[0]], scores[scores != single[1]], classes[classes != single[2]] = (
            np.nan,
            np.nan,
            -1,
        )
        return Answers(
            rule_ids=single[3] if model.is_single_tree else None,
            classes=self._class_of[np.clip(classes, -1, len(model.classes))] if model.classes else None,
            raw=scores,
            outputs=dict(enumerate(outputs.T)),
            texts=self._texts(rows) if model.decisions else {},
        )

    def _texts(self, rows: Floats) -> dict[str, Any]:
        addresses = np.zeros((len(rows), len(DECISION_COLUMNS)), np.uintp)
        self._library.harness_texts(
            self._pointer(rows), len(rows), self._ffi.from_buffer("uintptr_t[]", addresses.data)
        )
        distinct, which = np.unique(addresses, return_inverse=True)
        read: Any = self._ffi.string
        texts = [
            read(self._ffi.cast("char *", at)).decode(errors="replace") if at else None for at in distinct.tolist()
        ]
        return dict(zip(DECISION_COLUMNS, np.array(texts, object)[which.reshape(addresses.shape)].T, strict=True))

    def run_tree(self, tree: int, rows: Floats) -> Floats:
        rows, scores = self._through_codes(rows), np.zeros((len(rows), self._model.n_scores))
        self._library.harness_tree(tree, self._pointer(rows), len(rows), self._pointer(scores))
        return scores[:, self._model.trees[tree].first_score :][:, : self._model.trees[tree].width]

    def close(self) -> None:
        self._ffi.dlclose(self._library)

    def _call(self, function: Any, rows: Floats, breaks: list[int]) -> list[Any]:
        answers = [np.full((len(rows), width), np.nan) for width in (self._model.n_outputs, self._model.n_scores)]
        arrays = [rows, *answers, *np.zeros((2, len(rows)), np.intc)]
        for part, *results in zip(*(np.split(array, breaks) for array in arrays), strict=True):
            function(self._pointer(part), len(part), *map(self._pointer, results))
        return arrays[1:]

    def _pointer(self, array: Any) -> Any:
        return self._ffi.from_buffer("double[]" if array.dtype == np.float64 else "int[]", array)

    def _through_codes(self, rows: Floats) -> Floats:
        """The rows with each category's text coded by the file's own function."""
        rows = np.array(rows, order="C")
        for at in self._model.used_features:
            if (feature := self._model.features[at]).kind == "category":
                rows[:, at] = self._codes(at, user_values(feature, rows[:, at]))
        return rows

    def _codes(self, at: int, texts: NDArray[np.object_]) -> list[float]:
        codes = {text: self._code(at, text) for text in set(texts.tolist())}
        return [codes[text] for text in texts.tolist()]

    def _code(self, at: int, text: str | None) -> float:
        if text and "\0" in text:  # no C string can hold it, so callers use the header's macro
            code = self._model.features[at].reading.look_up(text)
            return UNSEEN if code is None else code
        return float(self._library.harness_code(at, self._ffi.NULL if text is None else text.encode()))

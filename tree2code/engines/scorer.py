"""Scoring from Python at the speed of C: the model's fast C is compiled to a shared library and called through cffi.

Compiling is slow, so each library is kept in the user's cache folder under a hash of its source and its compiler.
"""

import hashlib
import os
import platform
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from cffi import FFI
from numpy.typing import NDArray
from platformdirs import user_cache_path

from tree2code.backends import c_fast
from tree2code.backends.options import Options
from tree2code.engines.compilers import LIBRARY_SUFFIX, build_library, compiler_version, find_compiler
from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Model
from tree2code.tables.encoding import takes_encoded_arrays

_FLAGS = ("-O2",)
_FEWEST_TREE_WALKS_FOR_THREADS = 200_000  # rows times trees. Below this, starting threads costs more than it saves.
_LIBRARIES_KEPT = 200
_HASH_DIGITS = 64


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
        self._library: Any = ffi.dlopen(str(_cached_library(c_fast.emit(model, Options()))))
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
        rows = self._encode(X)
        return self._call(self._library.model_scores_batch, rows, np.empty((len(rows), self.model.n_scores)))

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
    """Declare the batch functions. Their arrays are passed as bytes, so that one pointer type serves them all."""
    ffi = FFI()
    for function in ("predict", "class", "scores"):
        ffi.cdef(f"void model_{function}_batch(char *, size_t, char *);")
    return ffi


def _cached_library(source: str) -> Path:
    """Return the path of the library for this C source, and compile it first unless the cache has it."""
    folder = _cache_folder()
    command = find_compiler()
    cache_key = "\0".join((source, *command, compiler_version(command), *_FLAGS, platform.machine()))
    library = folder / (hashlib.sha256(cache_key.encode()).hexdigest() + LIBRARY_SUFFIX)
    if not library.exists():
        # It is built aside and then moved, so that no other process loads half a file.
        with TemporaryDirectory(dir=folder) as scratch:
            source_file = Path(scratch, "model.c")
            new_library = Path(scratch, library.name)
            source_file.write_bytes(source.encode())
            build_library(source_file, new_library, _FLAGS)
            new_library.replace(library)
        _remove_old_libraries(folder)
    return library


def _remove_old_libraries(folder: Path) -> None:
    with suppress(OSError):  # another process may be removing them too
        oldest_first = sorted(folder.glob("?" * _HASH_DIGITS + LIBRARY_SUFFIX), key=os.path.getmtime)
        for library in oldest_first[:-_LIBRARIES_KEPT]:
            library.unlink()


def _cache_folder() -> Path:
    """Return the folder of libraries. What is in it gets loaded and run, so nobody else may be able to write there."""
    folder = Path(os.environ.get("TREE2CODE_CACHE") or user_cache_path("tree2code"), "libraries")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Tree2CodeError(f"Cannot create {folder} ({error.strerror}). Set $TREE2CODE_CACHE.") from error
    if hasattr(os, "getuid"):  # not on Windows
        status = folder.stat()
        if status.st_uid != os.getuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
            raise Tree2CodeError(f"Other users can write to {folder}. Set $TREE2CODE_CACHE to a private folder.")
    return folder

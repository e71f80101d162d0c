"""The fast C, compiled and called from Python."""

import hashlib
import os
import platform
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
from tree2code.engines.compilers import LIBRARY_SUFFIX, build_library, compiler, version_of
from tree2code.errors import Tree2CodeError
from tree2code.ir import Floats, Model
from tree2code.tables.encoding import takes_encoded_arrays

_FLAGS = ("-O2",)
_FEWEST_TREE_WALKS_PER_THREAD = 100_000
_LIBRARIES_KEPT = 200


class Scorer:
    """Predicts what `model` does, through compiled C.

    One scorer may be called from many threads at once, and releases the GIL. With `n_jobs`
    (-1 for every core) it shares a large batch among threads of its own.
    """

    def __init__(self, model: Model, n_jobs: int | None = 1) -> None:
        self.model = model
        cores = os.cpu_count() or 1
        self.n_jobs = max(1, cores + 1 + n_jobs if n_jobs and n_jobs < 0 else n_jobs or 1)
        ffi = _interface()
        self._library: Any = ffi.dlopen(str(_compiled(c_fast.emit(model, Options()))))
        self._buffer: Any = ffi.from_buffer
        self._pointer = ffi.typeof("char[]")
        self._row_shape = (len(model.features),) if takes_encoded_arrays(model.features) else None
        self._n_outputs = model.n_outputs

    def __reduce__(self) -> tuple[Any, ...]:
        return Scorer, (self.model, self.n_jobs)

    def predict(self, X: Any) -> NDArray[Any]:
        """The class label, or the regression value, of each row."""
        rows = self._rows(X)
        if not self.model.classes:
            return self._call(self._library.model_predict_batch, rows, np.empty(len(rows)))
        return self.model.labels.take(self._call(self._library.model_class_batch, rows, np.empty(len(rows), np.intc)))

    def predict_proba(self, X: Any) -> Floats:
        """A column of probabilities per class."""
        self.model.require_classes()
        rows = self._rows(X)
        return self._call(self._library.model_predict_batch, rows, np.empty((len(rows), self._n_outputs)))

    def predict_raw(self, X: Any) -> Floats:
        """The raw scores, before the link."""
        rows = self._rows(X)
        return self._call(self._library.model_scores_batch, rows, np.empty((len(rows), self.model.n_scores)))

    def _rows(self, X: Any) -> Floats:
        ready = type(X) is np.ndarray and X.shape[1:] == self._row_shape and X.dtype == np.float64
        return np.ascontiguousarray(X if ready else self.model.encode_to_score(X))

    def _call(self, function: Any, rows: Floats, out: NDArray[Any]) -> NDArray[Any]:
        buffer, pointer = self._buffer, self._pointer
        if self.n_jobs == 1 or len(rows) * len(self.model.trees) < 2 * _FEWEST_TREE_WALKS_PER_THREAD:
            function(buffer(pointer, rows), len(rows), buffer(pointer, out))
            return out

        def call(part: Floats, into: NDArray[Any]) -> None:
            function(buffer(pointer, part), len(part), buffer(pointer, into))

        with ThreadPoolExecutor(self.n_jobs) as pool:
            list(pool.map(call, np.array_split(rows, self.n_jobs), np.array_split(out, self.n_jobs)))
        return out


@cache
def _interface() -> FFI:
    ffi = FFI()
    for function in ("predict", "class", "scores"):
        ffi.cdef(f"void model_{function}_batch(char *, size_t, char *);")
    return ffi


def _compiled(source: str) -> Path:
    folder = _cache_folder()
    recipe = (source, *compiler(), version_of(compiler()), *_FLAGS, platform.machine())
    library = folder / (hashlib.sha256("\0".join(recipe).encode()).hexdigest() + LIBRARY_SUFFIX)
    if not library.exists():
        with TemporaryDirectory(dir=folder) as scratch:
            Path(scratch, "model.c").write_bytes(source.encode())
            build_library(Path(scratch, "model.c"), Path(scratch, library.name), _FLAGS)
            Path(scratch, library.name).replace(library)
        with suppress(OSError):  # another process may be tidying too
            for old in sorted(folder.glob("?" * 64 + LIBRARY_SUFFIX), key=os.path.getmtime)[:-_LIBRARIES_KEPT]:
                old.unlink()
    return library


def _cache_folder() -> Path:
    folder = Path(os.environ.get("TREE2CODE_CACHE") or user_cache_path("tree2code"), "libraries")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Tree2CodeError(f"Cannot create {folder} ({error.strerror}). Set $TREE2CODE_CACHE.") from error
    # What is in it gets loaded and run, so nobody else may write there.
    if hasattr(os, "getuid") and (folder.stat().st_uid != os.getuid() or folder.stat().st_mode & 0o022):
        raise Tree2CodeError(f"Other users can write to {folder}. Set $TREE2CODE_CACHE to a private folder.")
    return folder

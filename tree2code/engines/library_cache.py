"""Keeps each compiled library in the user's cache folder, under a hash of its source and its compiler."""

import hashlib
import os
import platform
import stat
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from platformdirs import user_cache_path

from tree2code.engines.compilers import LIBRARY_SUFFIX, build_library, compiler_version, find_compiler
from tree2code.errors import Tree2CodeError

_FLAGS = ("-O2",)
_LIBRARIES_KEPT = 200
_HASH_DIGITS = 64


def cached_library(source: str) -> Path:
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

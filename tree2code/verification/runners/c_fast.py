"""Runs the tuned C, by every path that it has."""

from functools import partial
from pathlib import Path

from tree2code.backends import Options
from tree2code.ir import Model
from tree2code.verification.runners.c import CRunner
from tree2code.verification.runners.runner import RunnerLoaders

# A file takes the best path that the processor has, and offers the others by these macros.
_OTHER_PATHS = {"no AVX2": "NO_AVX2", "plain C": "PLAIN_C"}


def runners(model: Model, folder: Path, options: Options) -> RunnerLoaders:
    """Return a loader for each path that the file has."""
    file = folder / f"{options.name}_fast.c"
    prefix = options.name.upper()
    has_vectors = file.is_file() and f"{prefix}_NO_AVX2".encode() in file.read_bytes()
    load = partial(CRunner, model, file, options, fast=True)
    loaders: RunnerLoaders = {file.name: partial(load, flags=["-O2"])}
    if has_vectors:
        for path, macro in _OTHER_PATHS.items():
            loaders[f"{file.name} ({path})"] = partial(load, flags=["-O1", f"-D{prefix}_{macro}"])
    return loaders

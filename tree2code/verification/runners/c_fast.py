"""Runs the tuned C, by every path that it has."""

from functools import partial
from pathlib import Path

from tree2code.backends import Options
from tree2code.ir import Model
from tree2code.verification.runners.c import CRunner
from tree2code.verification.runners.runner import Starters

# The first takes the best path that this processor has. A file offers the others by these macros.
_PATHS = {"": None, " (no AVX2)": "NO_AVX2", " (plain C)": "PLAIN_C"}


def runners(model: Model, folder: Path, options: Options) -> Starters:
    file, prefix = folder / f"{options.name}_fast.c", options.name.upper()
    has_vectors = file.is_file() and f"{prefix}_NO_AVX2".encode() in file.read_bytes()
    return {
        file.name + path: partial(
            CRunner,
            model,
            file,
            options,
            fast=True,
            flags=["-O1", f"-D{prefix}_{macro}"] if macro else ["-O2"],
        )
        for path, macro in _PATHS.items()
        if has_vectors or not macro
    }

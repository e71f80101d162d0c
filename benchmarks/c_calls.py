"""Compiling C, and timing its functions from a loop in C."""

import ctypes
import hashlib
import subprocess
from pathlib import Path

import numpy as np

from benchmarks.timing import Timed

CACHE = Path(__file__).with_name(".cache")  # the peers take many minutes to compile large models


def c_library(source, *flags):
    CACHE.mkdir(exist_ok=True)
    library = CACHE / f"{hashlib.sha256(repr((source, flags)).encode()).hexdigest()[:20]}.so"
    if not library.exists():
        command = ["cc", "-O3", "-shared", "-fPIC", *flags, "-xc", "-", "-o", library, "-lm"]
        subprocess.run(command, input=source.encode(), check=True)
    return ctypes.CDLL(str(library))


def from_c(function, call, rows, percentile, together=1):
    """A contender that times `function` from a loop in C."""
    timer = c_library(Path(__file__).with_name("one_row.c").read_text(), f"-DSCORE=({call})").time_calls
    timer.argtypes = [
        ctypes.c_void_p,
        ctypes.c_void_p,
        *[ctypes.c_int64] * 3,
        ctypes.c_void_p,
        ctypes.c_void_p,
    ]
    answers, seconds = np.zeros(len(rows)), np.zeros(len(rows) // together)

    def contend():
        address = ctypes.cast(function, ctypes.c_void_p)
        timer(
            address,
            rows.ctypes.data,
            rows.strides[0],
            len(rows),
            together,
            answers.ctypes.data,
            seconds.ctypes.data,
        )
        return answers, Timed(np.percentile(seconds, percentile))

    return contend

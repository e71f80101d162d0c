"""Comparing an imported file with the library that wrote it.

The library runs in a process of its own, since a damaged file can crash its reader.
"""

import multiprocessing
import signal
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path

from tree2code.caller import is_command
from tree2code.errors import Tree2CodeError
from tree2code.importers.hints import NO_HINTS, Hints
from tree2code.importers.model_files import read_model_file
from tree2code.ir import Floats
from tree2code.progress import show_progress
from tree2code.verification import verify_source
from tree2code.verification.report import Report


def compare_with_library(
    file: Path, trust_pickle: bool, real_rows: list[Floats], hints: Hints = NO_HINTS
) -> Report | str:
    """Return the report of the comparison, or else a message that says why the library could not open the file."""
    with ProcessPoolExecutor(
        max_workers=1,
        mp_context=multiprocessing.get_context("spawn"),
        initializer=_set_up_process,
        initargs=(show_progress.get(),),
    ) as process:
        try:
            return process.submit(_compare, file, trust_pickle, real_rows, hints).result()
        except BrokenExecutor:
            raise Tree2CodeError(
                f"{file} crashed its own library, so it is probably damaged. Save the model again, or pass --no-verify."
            ) from None


def _set_up_process(shows_progress: bool) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # the parent reports Ctrl-C
    is_command.set(True)
    show_progress.set(shows_progress)


def _compare(file: Path, trust_pickle: bool, real_rows: list[Floats], hints: Hints) -> Report | str:
    model_file = read_model_file(file, trust_pickle, hints=hints)
    try:
        fitted = model_file.open_source() if model_file.open_source else None
    except Exception as error:  # the library is absent, or of another version than the file
        return str(error).strip().partition("\n")[0]
    return verify_source(model_file.model, fitted, real_rows)

"""Compiling generated C into a library, and loading it through cffi."""

import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from tree2code.errors import Tree2CodeError

LIBRARY_SUFFIX = ".dll" if sys.platform == "win32" else ".so"


def compiler() -> tuple[str, ...]:
    """$CC, or the system's compiler, or the one in the ziglang package."""
    if chosen := os.environ.get("CC"):
        return tuple(shlex.split(chosen, posix=os.name == "posix"))
    if found := next(filter(None, map(shutil.which, ("cc", "gcc", "clang"))), None):
        return (found,)
    if importlib.util.find_spec("ziglang"):
        return (sys.executable, "-m", "ziglang", "cc")
    raise Tree2CodeError("No C compiler was found. Set $CC, or run `pip install ziglang`.")


@cache
def version_of(command: tuple[str, ...]) -> str:
    first_line = _run([*command, "--version"]).partition("\n")[0].split()
    number = next((word for word in reversed(first_line) if word[0].isdigit() and "." in word), "")
    return f"{'clang' if 'clang' in first_line else Path(command[0]).name} {number}".strip()


def build_library(source: Path, library: Path, flags: Sequence[str]) -> None:
    _run([*compiler(), "-std=c99", "-shared", "-fPIC", *flags, "-o", str(library), str(source), "-lm"])


def _run(command: list[str]) -> str:
    try:
        done = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
    except OSError as error:
        raise Tree2CodeError(f"The C compiler {command[0]!r} did not start ({error.strerror}). Check $CC.") from error
    if done.returncode:
        lines = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
        raise Tree2CodeError(f"The C compiler failed: {next((line for line in lines if 'error' in line), lines[0])}")
    return done.stdout

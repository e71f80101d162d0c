"""Finding a C compiler, and building generated C into a shared library with it."""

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


def find_compiler() -> tuple[str, ...]:
    """Return the command that runs a C compiler: $CC, or else the system's, or else the one in the ziglang package."""
    if configured := os.environ.get("CC"):
        return tuple(shlex.split(configured, posix=os.name == "posix"))
    for name in ("cc", "gcc", "clang"):
        if path := shutil.which(name):
            return (path,)
    if importlib.util.find_spec("ziglang"):
        return (sys.executable, "-m", "ziglang", "cc")
    raise Tree2CodeError("No C compiler was found. Set $CC, or run `pip install ziglang`.")


@cache
def compiler_version(command: tuple[str, ...]) -> str:
    """Return a compiler's name and version, such as "gcc 13.2.0"."""
    words = _run([*command, "--version"]).partition("\n")[0].split()
    name = "clang" if "clang" in words else Path(command[0]).name
    versions = [word for word in words if word[0].isdigit() and "." in word]
    return f"{name} {versions[-1]}" if versions else name


def build_library(source: Path, library: Path, flags: Sequence[str]) -> None:
    """Compile one C99 file into a shared library."""
    _run([*find_compiler(), "-std=c99", "-shared", "-fPIC", *flags, "-o", str(library), str(source), "-lm"])


def _run(command: list[str]) -> str:
    """Run the compiler and return what it prints. If it fails, raise an error that quotes its first error."""
    try:
        process = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False)
    except OSError as error:
        raise Tree2CodeError(f"The C compiler {command[0]!r} did not start ({error.strerror}). Check $CC.") from error
    if process.returncode:
        lines = process.stderr.strip().splitlines() or [f"exit status {process.returncode}"]
        first_error = next((line for line in lines if "error" in line), lines[0])
        raise Tree2CodeError(f"The C compiler failed: {first_error}")
    return process.stdout

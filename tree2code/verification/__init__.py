"""Shows that generated files predict what the model does, by running them."""

from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from tree2code.backends import BACKENDS, Options, generate, options_from
from tree2code.ir import Floats, Model
from tree2code.verification.report import Report
from tree2code.verification.runner import RunnerSource, Starters
from tree2code.verification.trial import run_trial

__all__ = ["Report", "verify", "verify_files"]


def verify(model: Model, X: Any = None, *, to: Sequence[str] = tuple(BACKENDS), **options: Any) -> Report:
    """Compile the model and run every backend on rows derived from it, and on X. Read `.ok`, or print it."""
    chosen = options_from(**options)
    backends = [to] if isinstance(to, str) else to
    real_rows = [] if X is None else [model.encode(X)]
    with TemporaryDirectory(prefix="tree2code-") as folder:
        for name, text in generate(model, backends, chosen).items():
            Path(folder, name).write_bytes(text.encode())
        return verify_files(model, Path(folder), backends, chosen, real_rows)


def verify_files(
    model: Model, folder: Path, to: Iterable[str], options: Options, real_rows: Iterable[Floats] = ()
) -> Report:
    """Run the files in a folder, as they are on disk."""
    starters: Starters = {}
    for name in to:
        runners: RunnerSource = import_module(f"{__name__}.run_{BACKENDS[name]}").runners
        starters |= runners(model, folder, options)
    return run_trial(model, starters, real_rows)

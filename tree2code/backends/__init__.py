"""From a model to text. A backend is a module with `emit` and `files`, and its templates."""

from collections.abc import Iterable
from dataclasses import fields
from importlib import import_module
from typing import Any, Protocol, cast

from tree2code.backends.options import Options
from tree2code.errors import Tree2CodeError, nearest_hint
from tree2code.ir import Model

__all__ = ["BACKENDS", "Options", "emit", "generate", "options_from"]

BACKENDS = {"c": "c", "c-fast": "c_fast", "python": "python", "sql": "sql", "rules": "rules"}


class Backend(Protocol):
    def emit(self, model: Model, options: Options) -> str:
        """The one self-contained text that `tree2code.emit` returns."""

    def files(self, model: Model, options: Options) -> dict[str, str]:
        """What `tree2code compile` writes, by file name."""


def backend(name: str) -> Backend:
    if name not in BACKENDS:
        raise Tree2CodeError(f"There is no backend {name!r}. {nearest_hint(name, BACKENDS)}")
    return cast(Backend, import_module(f"{__name__}.{BACKENDS[name]}"))


def emit(model: Model, to: str, **options: Any) -> str:
    """The model as "c", "c-fast", "python", "sql" or "rules". Options are those of `tree2code compile`."""
    return backend(to).emit(model, options_from(**options))


def options_from(**given: Any) -> Options:
    """Options from keywords. `dialect` and `key` take one name or several."""
    if "dialect" in given:
        given["dialects"] = given.pop("dialect")
    known = [field.name for field in fields(Options)]
    for name, value in given.items():
        if name not in known:
            raise Tree2CodeError(f"There is no option {name!r}. {nearest_hint(name, known)}")
        if isinstance(getattr(Options, name), tuple) and value is not None:
            given[name] = (value,) if isinstance(value, str) else tuple(value)
    return Options(**{name: value for name, value in given.items() if value is not None})


def generate(model: Model, to: Iterable[str], options: Options) -> dict[str, str]:
    """The files of several backends, by name."""
    return {name: text for each in to for name, text in backend(each).files(model, options).items()}

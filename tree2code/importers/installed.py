"""Access to other libraries: importing them, their versions, and which of them an object comes from.

They are slow to load and may be absent, so each is imported on first use.
"""

import re
from importlib import import_module
from typing import Any

from tree2code.errors import Tree2CodeError

_MODEL_LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost")


def library(name: str) -> Any:
    """Import and return a module, or raise an error that says how to install it."""
    try:
        return import_module(name)
    except ImportError:
        package = name.partition(".")[0]
        raise Tree2CodeError(f"{package} is not installed. Run `pip install {package}`.") from None


def package_of(instance: Any) -> str:
    """Return the top-level package that defines an object's class, such as "sklearn"."""
    return type(instance).__module__.partition(".")[0]


def is_library_class(instance: Any) -> bool:
    """Return whether an object's class is one of those of the four libraries that we import from."""
    return package_of(instance) in _MODEL_LIBRARIES


def class_name(instance: Any) -> str:
    """Return the name of an object's class, with its module unless it is one of the libraries' own.

    So a subclass from elsewhere, which may predict differently, never passes for a class that we know.
    """
    name = type(instance).__name__
    return name if is_library_class(instance) else f"{type(instance).__module__}.{name}"


def installed_version(name: str) -> str:
    """Return the version of an installed library, such as "1.5.2"."""
    return str(library(name).__version__)


def release(version: str) -> tuple[int, ...]:
    """Return the major and minor numbers of a version: (1, 5) of "1.5.2"."""
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])


def require_scikit_learn_up_to(last_version: str, evidence: str) -> None:
    """Raise an error if the installed scikit-learn is newer than the last one that can have fitted the model.

    A newer one unpickles such a model, and then scores it wrongly. `evidence` completes "This model ...".
    """
    installed = installed_version("sklearn")
    if release(installed) > release(last_version):
        raise Tree2CodeError(
            f"This model {evidence}, so it is from scikit-learn {last_version} or earlier, and version {installed} "
            "scores it wrongly. Install the version that fitted it, and load it again."
        )

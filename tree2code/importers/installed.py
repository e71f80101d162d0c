"""The libraries that fit models. They are slow to load and may be absent, so each is imported on first use."""

import re
from importlib import import_module
from typing import Any

from tree2code.errors import Tree2CodeError


def library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        package = name.partition(".")[0]
        raise Tree2CodeError(f"{package} is not installed. Run `pip install {package}`.") from None


def installed_version(name: str) -> str:
    return str(library(name).__version__)


def release(version: str) -> tuple[int, ...]:
    """The major and minor numbers of a version: (1, 5) of "1.5.2"."""
    return tuple(int(number) for number in re.findall(r"\d+", version)[:2])


def require_scikit_learn_up_to(last_version: str, sign: str) -> None:
    """For a sign that an older release fitted the model. Newer ones unpickle it, and then score it wrongly."""
    installed = installed_version("sklearn")
    if release(installed) > release(last_version):
        raise Tree2CodeError(
            f"This model {sign}, so it is from scikit-learn {last_version} or earlier, and version {installed} "
            "scores it wrongly. Install the version that fitted it, and load it again."
        )

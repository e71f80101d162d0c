"""What the functions return: a result that is `ok` or not, prints as its command does, and shows in a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from tree2code.backends.rendering import render
from tree2code.wording.section import Section


class Result(ABC):
    """The outcome of one call. `str` gives the text that the command of the same name prints."""

    @property
    def ok(self) -> bool:
        """False where the command exits with a status other than 0."""
        return True

    def to_dict(self) -> dict[str, Any]:
        """Return what the command prints with `--json`, as plain dicts, lists, numbers and text."""
        return msgspec.json.decode(msgspec.json.encode(self._facts(), enc_hook=_as_json), type=dict[str, Any])

    @abstractmethod
    def __str__(self) -> str: ...

    @abstractmethod
    def _facts(self) -> Any:
        """Return the content of `to_dict`, which may still hold dataclasses and NumPy values."""

    def _sections(self) -> Sequence[Section]:
        """Return what a notebook shows."""
        return [Section("", str(self).splitlines())]

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return render("html/notebook.html.j2", sections=self._sections())


def _as_json(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


@dataclass(frozen=True, repr=False)
class Written(Result):
    """The files that a call wrote, by their names within `folder`."""

    folder: Path
    files: list[str]

    def __str__(self) -> str:
        return f"Wrote {self.folder}: {', '.join(self.files)}"

    def _facts(self) -> Any:
        return {"ok": True, "folder": self.folder, "files": self.files}

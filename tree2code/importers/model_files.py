"""Reading a model file of any kind. Its content shows the kind, whatever its name is.

Our own code reads the files of LightGBM, XGBoost and CatBoost, so those libraries need not be installed. Each result
also says how the library would open the file, so that the verifier can compare the two.
"""

import codecs
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.files import StrPath
from tree2code.importers import pickles
from tree2code.importers.hints import NO_HINTS, Hints
from tree2code.importers.imported import Imported
from tree2code.importers.installed import library
from tree2code.importers.libraries import from_catboost, from_lightgbm, from_xgboost, ubjson
from tree2code.importers.model_json.opening import SIGNS_OF_DAMAGE, damaged_file_error, from_document
from tree2code.importers.objects import from_object
from tree2code.ir import Model
from tree2code.ir.json_text import parse_json
from tree2code.ir.limits import check_limit

_LIGHTGBM_START = re.compile(rb"tree\r?\n")
_UBJSON_START = re.compile(rb"\{[iUIlL]")  # a brace, and then the type of the first key's length


@dataclass(frozen=True)
class ModelFile:
    """The model in a file, and a way to open the same file with the library that wrote it."""

    model: Model
    open_source: Callable[[], Any] | None = None  # None for our own files
    lacks_missing_value: bool = False  # it may have been fitted with a number for missing, and does not say


def read_model_file(
    path: StrPath, trust_pickle: bool = False, hints: Hints = NO_HINTS, for_deriving: bool = False
) -> ModelFile:
    """Read a model.json, or a file that another library saved.

    With `for_deriving`, a model.json that was edited opens without its figures, for the caller to derive again.
    """
    _refuse_folder(Path(path))
    check_limit(str(path), Path(path).stat().st_size, "bytes")
    content = Path(path).read_bytes().removeprefix(codecs.BOM_UTF8)
    if content.startswith(pickles.MAGIC_BYTES):
        pickled = pickles.open_pickled(path, content, trust_pickle)
        return _foreign_file(from_object(pickled.fitted, hints), pickled.for_comparison)
    if content.startswith(b"binf"):
        raise Tree2CodeError(
            f"{path} is in XGBoost's old binary format. Load it with a version before 3.1, and save it as model.json."
        )
    if content.startswith(b"CBM1"):
        raise Tree2CodeError(f"{path} is in CatBoost's binary format. Save it with format='json'.")

    with _errors_naming(path):
        if _LIGHTGBM_START.match(content):
            return _foreign_file(from_lightgbm.from_text(content.decode()), lambda: _open_in_lightgbm(content))
        if not content.lstrip().startswith((b"{", b"[")):
            raise Tree2CodeError("This is not a model file. docs/importing.md lists those that can be read.")
        document = ubjson.loads(content) if _UBJSON_START.match(content) else parse_json(content)
        if isinstance(document, list) or "tree_info" in document:
            raise Tree2CodeError("This is a dump of trees, which lacks some of the model. Write it with save_model.")
        if "learner" in document:
            imported = from_xgboost.from_document(document, hints)
            return _foreign_file(imported, lambda: _open_in_xgboost(content, document["version"]))
        if "features_info" in document:
            return _foreign_file(from_catboost.from_document(document), lambda: _open_in_catboost(path, document))
    return ModelFile(from_document(document, str(path), for_deriving))


def _refuse_folder(path: Path) -> None:
    """Raise if the path is a folder, naming the model in it if `build` or `compile` wrote one there."""
    if path.is_dir():
        inside = path / "model.json"
        remedy = f"Give the model in it: {inside}" if inside.is_file() else "It has no model.json. Give a model's file"
        raise Tree2CodeError(f"{path} is a folder, not a model file. {remedy}.")


def _foreign_file(imported: Imported, open_source: Callable[[], Any]) -> ModelFile:
    return ModelFile(imported.model, open_source, imported.lacks_missing_value)


@contextmanager
def _errors_naming(path: StrPath) -> Iterator[None]:
    """Put the file's name into our own errors, and report those that a reader raises by accident as damage."""
    try:
        yield
    except Tree2CodeError as error:
        raise Tree2CodeError(f"{path}: {error}") from None
    except (*SIGNS_OF_DAMAGE, RecursionError, ArithmeticError) as error:
        raise damaged_file_error(str(path), error) from error


def _open_in_lightgbm(content: bytes) -> Any:
    # No prediction needs the trees' sizes or the training parameters, and damage there would crash the library.
    unneeded = r"\ntree_sizes=[^\n]*|(?<=\nend of trees\n).*?(?=\npandas_categorical:|\Z)"
    text = re.sub(unneeded, "", content.decode().replace("\r\n", "\n"), flags=re.DOTALL)
    return library("lightgbm").Booster(model_str=text)


def _open_in_xgboost(content: bytes, version: Sequence[int]) -> Any:
    """Return the file as a Booster, cut after the best round if training stopped early."""
    with warnings.catch_warnings(action="ignore"):
        booster = library("xgboost").Booster(model_file=bytearray(content))
    if booster.attr("best_iteration") is None:
        return booster
    # XGBoost opens a forest from before 1.6 as a round for each tree, which is what `best_ntree_limit` counts.
    if list(version) < [1, 6] and booster.attr("best_ntree_limit"):
        return booster[: int(booster.attr("best_ntree_limit"))]
    return booster[: int(booster.best_iteration + 1)]


def _open_in_catboost(path: StrPath, document: dict[str, Any]) -> Any:
    fitted = library("catboost").CatBoost().load_model(str(path), format="json")
    if trees := document.get("oblivious_trees"):  # its own reader of JSON misses the last digit of some leaves
        fitted.set_leaf_values(np.concatenate([tree["leaf_values"] for tree in trees], dtype=np.float64))
    return fitted

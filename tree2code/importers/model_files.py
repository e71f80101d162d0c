"""Which kind of model a file holds, by its content, and how the library that wrote it would open it."""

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
from tree2code.importers.model_json.opening import SIGNS_OF_DAMAGE, damaged, from_document
from tree2code.importers.objects import from_object
from tree2code.ir import Model
from tree2code.ir.json_text import parse_json
from tree2code.ir.limits import check_limit


@dataclass(frozen=True)
class ModelFile:
    model: Model
    # Opens the file with its own library, to compare with. None for our own files.
    open_source: Callable[[], Any] | None = None
    lacks_missing_value: bool = False  # as in Imported


def read_model_file(
    path: StrPath, trust_pickle: bool = False, hints: Hints = NO_HINTS, afresh: bool = False
) -> ModelFile:
    """With `afresh`, a model.json that was edited opens without its figures, for the caller to derive again."""
    check_limit(str(path), Path(path).stat().st_size, "bytes")
    content = Path(path).read_bytes().removeprefix(b"\xef\xbb\xbf")
    if content.startswith(pickles.STARTS):
        pickled = pickles.open_pickled(path, content, trust_pickle)
        return _other(from_object(pickled.fitted, hints), pickled.oracle)
    if content.startswith(b"binf"):
        raise Tree2CodeError(
            f"{path} is in XGBoost's old binary format. Load it with a version before 3.1, and save it as model.json."
        )
    if content.startswith(b"CBM1"):
        raise Tree2CodeError(f"{path} is in CatBoost's binary format. Save it with format='json'.")
    with _naming(path):
        if re.match(rb"tree\r?\n", content):
            return _other(from_lightgbm.from_text(content.decode()), lambda: _lightgbm(content))
        if not content.lstrip().startswith((b"{", b"[")):
            raise Tree2CodeError("This is not a model file. docs/importing.md lists those that can be read.")
        fields = ubjson.loads(content) if re.match(rb"\{[iUIlL]", content) else parse_json(content)
        if isinstance(fields, list) or "tree_info" in fields:
            raise Tree2CodeError("This is a dump of trees, which lacks some of the model. Write it with save_model.")
        if "learner" in fields:
            return _other(from_xgboost.from_document(fields, hints), lambda: _xgboost(content, fields["version"]))
        if "features_info" in fields:
            return _other(from_catboost.from_document(fields), lambda: _catboost(path, fields))
    return ModelFile(from_document(fields, str(path), afresh))


def _other(imported: Imported, open_source: Callable[[], Any]) -> ModelFile:
    return ModelFile(imported.model, open_source, imported.lacks_missing_value)


@contextmanager
def _naming(path: StrPath) -> Iterator[None]:
    try:
        yield
    except Tree2CodeError as error:
        raise Tree2CodeError(f"{path}: {error}") from None
    except (*SIGNS_OF_DAMAGE, RecursionError, ArithmeticError) as error:
        raise damaged(str(path), error) from error


def _lightgbm(content: bytes) -> Any:
    # Damage in these parts, which no prediction needs, crashes the library instead of raising.
    needless = r"\ntree_sizes=[^\n]*|(?<=\nend of trees\n).*?(?=\npandas_categorical:|\Z)"
    text = re.sub(needless, "", content.decode().replace("\r\n", "\n"), flags=re.DOTALL)
    return library("lightgbm").Booster(model_str=text)


def _xgboost(content: bytes, version: Sequence[int]) -> Any:
    with warnings.catch_warnings(action="ignore"):
        booster = library("xgboost").Booster(model_file=bytearray(content))
    if booster.attr("best_iteration") is None:
        return booster
    # XGBoost opens a forest from before 1.6 as a round for each tree, which is what `best_ntree_limit` counts.
    rounds = booster.attr("best_ntree_limit") if list(version) < [1, 6] else None
    return booster[: int(rounds or booster.best_iteration + 1)]


def _catboost(path: StrPath, fields: dict[str, Any]) -> Any:
    fitted = library("catboost").CatBoost().load_model(str(path), format="json")
    if trees := fields.get("oblivious_trees"):  # its own reader of JSON misses the last digit of some leaves
        fitted.set_leaf_values(np.concatenate([tree["leaf_values"] for tree in trees], dtype=np.float64))
    return fitted

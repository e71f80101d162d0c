"""Which kind of model a file holds, by its content, and how the library that wrote it would open it."""

import json
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from tree2code.errors import Tree2CodeError
from tree2code.files import StrPath
from tree2code.importers import from_catboost, from_lightgbm, from_xgboost, ubjson
from tree2code.importers.imported import Imported
from tree2code.importers.objects import from_object
from tree2code.ir import Model, document
from tree2code.ir.limits import check_limit

_PICKLES = (
    b"\x80",
    b"\x78",
    b"\x1f\x8b",
    b"BZh",
    b"\xfd7zXZ",
    b"\x5d\x00",
)  # plain, and as joblib compresses them
# The parts of fitted models that skops does not trust of its own accord. None of them runs what it is given.
_SKOPS_TRUSTED = re.compile(
    r"numpy\.dtype|collections\.OrderedDict|sklearn\.tree\._tree\.Tree|sklearn\._loss\.[\w.]+"
    r"|sklearn\.ensemble\._hist_gradient_boosting\.(predictor\.TreePredictor|binning\._BinMapper)"
    r"|sklearn\.calibration\._(CalibratedClassifier|SigmoidCalibration|TemperatureScaling)"
    r"|sklearn\.metrics\._scorer\._\w*Scorer|sklearn\.metrics\._classification\.\w+|sklearn\.model_selection\._split\.\w+"
    r"|sklearn\.utils\.validation\.check_array|functools\.partial"
    r"|lightgbm\.(basic\.Booster|sklearn\.LGBM\w+)|xgboost\.(core\.Booster|sklearn\.XGB\w+)"
)


@dataclass(frozen=True)
class ModelFile:
    model: Model
    # Opens the file with its own library, to compare with. None for our own files.
    open_source: Callable[[], Any] | None = None


def read_model_file(path: StrPath, trust_pickle: bool = False) -> ModelFile:
    check_limit(str(path), Path(path).stat().st_size, "bytes")
    content = Path(path).read_bytes().removeprefix(b"\xef\xbb\xbf")
    if content.startswith((b"PK", *_PICKLES)):
        fitted = _open_skops(path) if content.startswith(b"PK") else _open_pickle(path, trust_pickle)
        return ModelFile(from_object(fitted).model, lambda: fitted)
    if content.startswith(b"CBM1"):
        raise Tree2CodeError(f"{path} is in CatBoost's binary format. Save it with format='json'.")
    with _naming(path):
        if re.match(rb"tree\r?\n", content):
            return _other(from_lightgbm.from_text(content.decode()), lambda: _lightgbm(content))
        if not content.lstrip().startswith((b"{", b"[")):
            raise Tree2CodeError("This is not a model file. docs/importing.md lists those that can be read.")
        fields = ubjson.loads(content) if re.match(rb"\{[iUIlL]", content) else _json(content)
        if isinstance(fields, list) or "tree_info" in fields:
            raise Tree2CodeError("This is a dump of trees, which lacks some of the model. Write it with save_model.")
        if "learner" in fields:
            return _other(from_xgboost.from_document(fields), lambda: _xgboost(content))
        if "features_info" in fields:
            return _other(from_catboost.from_document(fields), lambda: _catboost(path, fields))
    return ModelFile(document.from_document(fields, str(path)))


def _other(imported: Imported, open_source: Callable[[], Any]) -> ModelFile:
    return ModelFile(imported.model, open_source)


@contextmanager
def _naming(path: StrPath) -> Iterator[None]:
    try:
        yield
    except Tree2CodeError as error:
        raise Tree2CodeError(f"{path}: {error}") from None
    except (*document.SIGNS_OF_DAMAGE, RecursionError, ArithmeticError) as error:
        raise document.damaged(str(path), error) from error


def _json(content: bytes) -> Any:
    try:
        return orjson.loads(content)
    except orjson.JSONDecodeError:
        return json.loads(content)  # XGBoost writes NaN and Infinity, which strict JSON lacks


def library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        package = name.partition(".")[0]
        raise Tree2CodeError(f"{package} is not installed. Run `pip install {package}`.") from None


def _lightgbm(content: bytes) -> Any:
    # Damage in these parts, which no prediction needs, crashes the library instead of raising.
    needless = r"\ntree_sizes=[^\n]*|(?<=\nend of trees\n).*?(?=\npandas_categorical:|\Z)"
    text = re.sub(needless, "", content.decode().replace("\r\n", "\n"), flags=re.DOTALL)
    return library("lightgbm").Booster(model_str=text)


def _xgboost(content: bytes) -> Any:
    with warnings.catch_warnings(action="ignore"):
        booster = library("xgboost").Booster(model_file=bytearray(content))
    return booster if booster.attr("best_iteration") is None else booster[: booster.best_iteration + 1]


def _catboost(path: StrPath, fields: dict[str, Any]) -> Any:
    fitted = library("catboost").CatBoost().load_model(str(path), format="json")
    if trees := fields.get("oblivious_trees"):  # its own reader of JSON misses the last digit of some leaves
        fitted.set_leaf_values(np.concatenate([tree["leaf_values"] for tree in trees], dtype=np.float64))
    return fitted


def _open_skops(path: StrPath) -> Any:
    skops = library("skops.io")
    try:
        kinds = skops.get_untrusted_types(file=path)
        if not (unknown := [kind for kind in kinds if not _SKOPS_TRUSTED.fullmatch(kind)]):
            return skops.load(path, trusted=kinds)
    except Exception as error:  # whatever the archive's classes raise
        raise document.damaged(str(path), error) from error
    raise Tree2CodeError(
        f"{path} holds {unknown[0]}, which could run code. Load it yourself, and call tree2code.convert."
    )


def _open_pickle(path: StrPath, trusted: bool) -> Any:
    if not trusted:
        raise Tree2CodeError(
            f"{path} looks like a pickle, and opening one runs code. "
            "If you trust it, pass --trust-pickle (trust_pickle=True in Python)."
        )
    try:
        return library("joblib").load(path)
    except Exception as error:  # a pickle can raise anything
        raise document.damaged(str(path), error) from error

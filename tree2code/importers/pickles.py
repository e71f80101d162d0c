"""Opens pickle, joblib and skops files. Their objects are sound only under the versions that saved them."""

import bz2
import gzip
import lzma
import re
import sys
import warnings
import zipfile
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

from tree2code.errors import Tree2CodeError
from tree2code.files import StrPath
from tree2code.importers.installed import installed_version, library, release
from tree2code.importers.model_json.opening import damaged

# How a pickle starts: plain, and as joblib compresses it.
_UNPACKERS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x80": bytes,
    b"\x78": zlib.decompress,
    b"\x1f\x8b": gzip.decompress,
    b"BZh": bz2.decompress,
    b"\xfd7zXZ": lzma.decompress,
    b"\x5d\x00": lzma.decompress,
}
_SKOPS = b"PK"
STARTS = (_SKOPS, *_UNPACKERS)

# The parts of fitted models that skops does not trust of its own accord. None of them runs what it is given.
_SKOPS_TRUSTED = re.compile(
    r"numpy\.(dtype|bool_|int64|float64)|collections\.OrderedDict|sklearn\.tree\._tree\.Tree|sklearn\._loss\.[\w.]+|_loss\.Cy\w+"
    r"|sklearn\.ensemble\._hist_gradient_boosting\.(predictor\.TreePredictor|binning\._BinMapper)"
    r"|sklearn\.ensemble\._gb_losses\.\w+"
    r"|sklearn\.calibration\._(CalibratedClassifier|SigmoidCalibration|TemperatureScaling)"
    r"|sklearn\.metrics\._scorer\._\w*Scorer|sklearn\.metrics\._classification\.\w+|sklearn\.model_selection\._split\.\w+"
    r"|sklearn\.utils\.validation\.check_array|functools\.partial|sklearn\.compose\._column_transformer\._RemainderColsList"
    r"|lightgbm\.(basic\.Booster|sklearn\.LGBM\w+)|xgboost\.(core\.Booster|sklearn\.XGB\w+)"
)
_SKLEARN_WARNING = re.compile(r"Trying to unpickle estimator (\w+) from version (\S+) when")
_SKLEARN_VERSION = re.compile(rb"_sklearn_version.{1,300}?(\d+\.\d+(?:\.\d+|\.dev\d+)?(?:rc\d+|\.post\d+)?)", re.DOTALL)
_XGBOOST_VERSION = re.compile(rb'"version": ?\[(\d+), ?(\d+), ?(\d+)\]|version\[#L\0{7}\x03i(.)i(.)i(.)', re.DOTALL)


class Pickled(NamedTuple):
    fitted: Any
    doubt: str | None = None  # why its own predictions prove nothing

    def oracle(self) -> Any:
        """The fitted object, to compare a model with."""
        if self.doubt:
            raise Tree2CodeError(self.doubt)
        return self.fitted


def open_pickled(path: StrPath, content: bytes, trust_pickle: bool) -> Pickled:
    is_skops = content.startswith(_SKOPS)
    if not is_skops and not trust_pickle:
        raise Tree2CodeError(
            f"{path} looks like a pickle, and opening one runs code. If you trust it, pass --trust-pickle."
        )
    opener = library("skops.io" if is_skops else "joblib")
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            fitted = _open_skops(opener, path) if is_skops else opener.load(path)
    except Exception as error:  # whatever the file's classes raise
        raise _why_not(path, _unpacked(path, content), error) from error
    complaints = (_SKLEARN_WARNING.match(str(each.message)) for each in caught)
    # LightGBM's classifier keeps its labels in a LabelEncoder, which is only a list of them.
    saved_by = next((each[2] for each in complaints if each and each[1] != "LabelEncoder"), None)
    if saved_by is None:
        return Pickled(fitted, _other_xgboost(path, content) or _other_lightgbm(path, fitted))
    if release(saved_by) != release(installed_version("sklearn")):
        raise Tree2CodeError(_other_scikit_learn(path, saved_by))
    return Pickled(fitted, _other_scikit_learn(path, saved_by))  # a bug-fix release lays its objects out alike


def _open_skops(skops: Any, path: StrPath) -> Any:
    kinds = skops.get_untrusted_types(file=path)
    if unknown := [kind for kind in kinds if not _SKOPS_TRUSTED.fullmatch(kind)]:
        raise Tree2CodeError(
            f"{path} holds {unknown[0]}, which could run code. Load it yourself, and call tree2code.convert."
        )
    return skops.load(path, trusted=kinds)


def _unpacked(path: StrPath, content: bytes) -> bytes:
    """The bytes in which the file names its versions, or none if they cannot be had."""
    try:
        if content.startswith(_SKOPS):
            with zipfile.ZipFile(path) as archive:
                return archive.read("schema.json")
        return next(unpack(content) for start, unpack in _UNPACKERS.items() if content.startswith(start))
    except (OSError, EOFError, KeyError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile):
        return b""


def _why_not(path: StrPath, content: bytes, error: Exception) -> Tree2CodeError:
    """Why a file did not open. Damage is the last guess."""
    is_absent = isinstance(error, ModuleNotFoundError) and error.name == "xgboost"
    raised_in_xgboost = "xgboost" in f"{type(error).__module__} {error}" and not is_absent
    saved_by = _xgboost_version(content) if raised_in_xgboost else None
    if saved_by and saved_by != installed_version("xgboost"):
        return Tree2CodeError(
            f"{path} was saved by XGBoost {saved_by}, and version {installed_version('xgboost')} cannot open it. "
            f"Run `pip install xgboost=={saved_by}`, or save the model there as JSON with save_model."
        )
    found = _SKLEARN_VERSION.search(content)
    if found and release(found[1].decode()) != release(installed_version("sklearn")):
        return Tree2CodeError(_other_scikit_learn(path, found[1].decode()))
    if isinstance(error, Tree2CodeError):
        return error
    if isinstance(error, ImportError) or (isinstance(error, AttributeError) and "module" in str(error)):
        cause = re.sub(r" (from '|\(/).*", "", str(error))
        return Tree2CodeError(
            f"{path} needs code that this Python lacks ({cause}). Install the packages that saved it, "
            "in the same versions, or load it where it was saved and call tree2code.convert."
        )
    return damaged(str(path), error)


def _xgboost_version(content: bytes) -> str | None:
    """From the model inside the pickle: JSON up to 1.5, and UBJSON since."""
    if not (found := _XGBOOST_VERSION.search(content)):
        return None
    numbers = map(int, found.groups()[:3]) if found[1] else map(ord, found.groups()[3:])
    return ".".join(map(str, numbers))


def _other_xgboost(path: StrPath, content: bytes) -> str | None:
    """XGBoost keeps the trees of another version's pickle, and promises nothing about its settings."""
    saved_by = _xgboost_version(_unpacked(path, content)) if "xgboost" in sys.modules else None
    if saved_by and release(saved_by) != release(installed := installed_version("xgboost")):
        return (
            f"{path} was saved by XGBoost {saved_by}, and version {installed} is installed. "
            f"Run `pip install xgboost=={saved_by}`."
        )
    return None


def _other_lightgbm(path: StrPath, fitted: Any) -> str | None:
    """A regressor of LightGBM 3 holds the same trees under LightGBM 4, whose `predict` fails on it."""
    is_from_3 = type(fitted).__module__ == "lightgbm.sklearn" and fitted._n_classes is None
    if is_from_3 and release(installed_version("lightgbm")) >= (4, 0):
        return f"{path} was saved by LightGBM 3, and later versions cannot run it. Run `pip install 'lightgbm<4'`."
    return None


def _other_scikit_learn(path: StrPath, saved_by: str) -> str:
    return (
        f"{path} was saved by scikit-learn {saved_by}, and version {installed_version('sklearn')} is installed, "
        f"which may score it differently. Run `pip install scikit-learn=={saved_by}`."
    )

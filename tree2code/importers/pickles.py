"""Opening pickle, joblib and skops files, and checking the versions that saved them.

A pickled model is sound only under the version of its library that fitted it: another may load it without complaint,
and then predict differently. So a file from another release of scikit-learn is refused. Where the trees survive but
the library's own predictions are in doubt, the model is imported, and is not compared with the library.
"""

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
from tree2code.importers.model_json.opening import damaged_file_error

# How to decompress a pickle, by its first bytes: plain, and in each way that joblib compresses it.
_DECOMPRESSORS: dict[bytes, Callable[[bytes], bytes]] = {
    b"\x80": bytes,
    b"\x78": zlib.decompress,
    b"\x1f\x8b": gzip.decompress,
    b"BZh": bz2.decompress,
    b"\xfd7zXZ": lzma.decompress,
    b"\x5d\x00": lzma.decompress,
}
_SKOPS_MAGIC = b"PK"
MAGIC_BYTES = (_SKOPS_MAGIC, *_DECOMPRESSORS)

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
_SKLEARN_WARNING = re.compile(r"Trying to unpickle estimator (?P<estimator>\w+) from version (?P<version>\S+) when")
_SKLEARN_VERSION = re.compile(rb"_sklearn_version.{1,300}?(\d+\.\d+(?:\.\d+|\.dev\d+)?(?:rc\d+|\.post\d+)?)", re.DOTALL)
# The version in the model inside a pickle, which is JSON up to XGBoost 1.5, and UBJSON after that.
_XGBOOST_VERSION = re.compile(rb'"version": ?\[(\d+), ?(\d+), ?(\d+)\]|version\[#L\0{7}\x03i(.)i(.)i(.)', re.DOTALL)


class Pickled(NamedTuple):
    """An object that was loaded from a file."""

    fitted: Any
    version_mismatch: str | None = None  # why its own predictions prove nothing, if they do not

    def for_comparison(self) -> Any:
        """Return the fitted object for the verifier to compare with, or raise an error if it cannot be trusted."""
        if self.version_mismatch:
            raise Tree2CodeError(self.version_mismatch)
        return self.fitted


def open_pickled(path: StrPath, content: bytes, trust_pickle: bool) -> Pickled:
    """Load the object in a file with this content. Opening a pickle runs code, so it needs trust; skops does not."""
    is_skops = content.startswith(_SKOPS_MAGIC)
    if not is_skops and not trust_pickle:
        raise Tree2CodeError(
            f"{path} looks like a pickle, and opening one runs code. If you trust it, pass --trust-pickle."
        )
    loader = library("skops.io" if is_skops else "joblib")
    try:
        with warnings.catch_warnings(record=True, action="always") as caught:
            fitted = _load_skops(loader, path) if is_skops else loader.load(path)
    except Exception as error:  # whatever the file's classes raise
        raise _explain_failure(path, _decompress(path, content), error) from error

    saved_by = _other_scikit_learn_version(caught)
    if saved_by is None:
        return Pickled(fitted, _xgboost_mismatch(path, content) or _lightgbm_mismatch(path, fitted))
    mismatch = _scikit_learn_mismatch(path, saved_by)
    if release(saved_by) != release(installed_version("sklearn")):
        raise Tree2CodeError(mismatch)
    return Pickled(fitted, mismatch)  # a bug-fix release lays its objects out alike


def _load_skops(skops: Any, path: StrPath) -> Any:
    type_names = skops.get_untrusted_types(file=path)
    for name in type_names:
        if not _SKOPS_TRUSTED.fullmatch(name):
            raise Tree2CodeError(
                f"{path} holds {name}, which could run code. Load it yourself, and call tree2code.convert."
            )
    return skops.load(path, trusted=type_names)


def _other_scikit_learn_version(caught: list[warnings.WarningMessage]) -> str | None:
    """Return the version of scikit-learn that saved a file, if a warning in loading says that it is another."""
    for warning in caught:
        match = _SKLEARN_WARNING.match(str(warning.message))
        # LightGBM's classifier keeps its labels in a LabelEncoder, which is only a list of them.
        if match and match["estimator"] != "LabelEncoder":
            return match["version"]
    return None


def _decompress(path: StrPath, content: bytes) -> bytes:
    """Return the part of a file that names its versions. It is empty if the file is too damaged for that."""
    try:
        if content.startswith(_SKOPS_MAGIC):
            with zipfile.ZipFile(path) as archive:
                return archive.read("schema.json")
        magic = next(filter(content.startswith, _DECOMPRESSORS))
        return _DECOMPRESSORS[magic](content)
    except (OSError, EOFError, KeyError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile):
        return b""


def _explain_failure(path: StrPath, content: bytes, error: Exception) -> Tree2CodeError:
    """Return the likeliest reason why a file did not load: another version, a missing package, or else damage."""
    lacks_xgboost = isinstance(error, ModuleNotFoundError) and error.name == "xgboost"
    if "xgboost" in f"{type(error).__module__} {error}" and not lacks_xgboost:
        saved_by = _xgboost_version(content)
        if saved_by and saved_by != installed_version("xgboost"):
            return Tree2CodeError(
                f"{path} was saved by XGBoost {saved_by}, and version {installed_version('xgboost')} cannot open it. "
                f"Run `pip install xgboost=={saved_by}`, or save the model there as JSON with save_model."
            )
    if match := _SKLEARN_VERSION.search(content):
        saved_by = match[1].decode()
        if release(saved_by) != release(installed_version("sklearn")):
            return Tree2CodeError(_scikit_learn_mismatch(path, saved_by))
    if isinstance(error, Tree2CodeError):
        return error
    if isinstance(error, ImportError) or (isinstance(error, AttributeError) and "module" in str(error)):
        cause = re.sub(r" (from '|\(/).*", "", str(error))  # without the path of the module's file
        return Tree2CodeError(
            f"{path} needs code that this Python lacks ({cause}). Install the packages that saved it, "
            "in the same versions, or load it where it was saved and call tree2code.convert."
        )
    return damaged_file_error(str(path), error)


def _xgboost_version(content: bytes) -> str | None:
    match = _XGBOOST_VERSION.search(content)
    if match is None:
        return None
    digits_in_json, bytes_in_ubjson = match.groups()[:3], match.groups()[3:]
    numbers = map(int, digits_in_json) if match[1] else map(ord, bytes_in_ubjson)
    return ".".join(map(str, numbers))


def _xgboost_mismatch(path: StrPath, content: bytes) -> str | None:
    """Return a message if another release of XGBoost saved the file. Its trees survive, but its settings may not."""
    if "xgboost" not in sys.modules:  # loading a model of its would have imported it
        return None
    saved_by = _xgboost_version(_decompress(path, content))
    if not saved_by or release(saved_by) == release(installed_version("xgboost")):
        return None
    return (
        f"{path} was saved by XGBoost {saved_by}, and version {installed_version('xgboost')} is installed. "
        f"Run `pip install xgboost=={saved_by}`."
    )


def _lightgbm_mismatch(path: StrPath, fitted: Any) -> str | None:
    """Return a message for a regressor of LightGBM 3 under a later version, whose `predict` fails on it."""
    is_from_version_3 = type(fitted).__module__ == "lightgbm.sklearn" and fitted._n_classes is None
    if is_from_version_3 and release(installed_version("lightgbm")) >= (4, 0):
        return f"{path} was saved by LightGBM 3, and later versions cannot run it. Run `pip install 'lightgbm<4'`."
    return None


def _scikit_learn_mismatch(path: StrPath, saved_by: str) -> str:
    return (
        f"{path} was saved by scikit-learn {saved_by}, and version {installed_version('sklearn')} is installed, "
        f"which may score it differently. Run `pip install scikit-learn=={saved_by}`."
    )

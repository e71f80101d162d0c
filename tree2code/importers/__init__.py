"""Models fitted elsewhere, translated exactly or refused by name."""

from typing import Any

from tree2code.files import StrPath
from tree2code.importers.model_files import read_model_file
from tree2code.importers.objects import from_object
from tree2code.ir import Model


def convert(fitted: Any) -> Model:
    """A fitted scikit-learn, LightGBM, XGBoost or CatBoost model, with any pipeline folded into it."""
    return from_object(fitted).model


def load(path: StrPath, *, trust_pickle: bool = False) -> Model:
    """A model.json, or a file that another library saved. Opening a pickle runs code, so it needs trust."""
    return read_model_file(path, trust_pickle).model

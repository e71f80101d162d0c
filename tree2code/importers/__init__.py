"""Importing models that other libraries fitted. Each is translated exactly, or refused with the reason.

    model_files.py    recognises a file by its content; pickles.py opens the pickled ones
    objects.py        unwraps a fitted object: searches, thresholds, calibration and pipelines
    libraries/        reads the trees of scikit-learn, LightGBM, XGBoost and CatBoost
    boundaries.py     turns a library's test, such as `float32(x) < t`, into our `x <= t` in float64
    pipelines/        rewrites splits on transformed columns as splits on the raw inputs
    model_json/       opens our own model files

"The source" is the model as its own library holds it. The verifier compares every import with its source.
"""

from tree2code.files import StrPath
from tree2code.importers.hints import NO_HINTS, Hints, with_table_names
from tree2code.importers.model_files import read_model_file
from tree2code.ir import Model


def read_model(path: StrPath, trust_pickle: bool = False) -> Model:
    """Return the model in a model.json, or in a file that another library saved."""
    return finish_import(read_model_file(path, trust_pickle).model, NO_HINTS)


def finish_import(model: Model, hints: Hints) -> Model:
    """Return a fresh import sealed, with its inputs named as in the user's table. Our own models stay as they are."""
    if model.seal is not None or model.provenance.source is None:
        return model
    if hints.names:
        model = with_table_names(model, hints.names)
    return model.with_seal()

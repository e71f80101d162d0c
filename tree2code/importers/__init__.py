"""Models fitted elsewhere, translated exactly or refused by name."""

from tree2code.files import StrPath
from tree2code.importers.hints import NO_HINTS, Hints, with_table_names
from tree2code.importers.model_files import read_model_file
from tree2code.ir import Model


def read_model(path: StrPath, trust_pickle: bool = False) -> Model:
    """Open a model.json, or a file that another library saved."""
    return finish_import(read_model_file(path, trust_pickle).model, NO_HINTS)


def finish_import(model: Model, hints: Hints) -> Model:
    """Seal a fresh import, under the table's own names. A model that is ours already stays as it is."""
    if model.seal is not None or model.provenance.source is None:
        return model
    return (with_table_names(model, hints.names) if hints.names else model).sealed()

"""Opens model.json, and refuses a file whose figures are not those of its model.

A file is in one of three states:

    intact    it opens whole
    edited    it is a valid model, but its checksum or its seal shows that it changed after it was saved. It opens only
              to be derived again, as by `import --data`, and then without what is stale
    damaged   it does not fit the schema, or its parts do not fit together. It does not open
"""

from typing import Any

import msgspec
from msgspec import structs

from tree2code.errors import Tree2CodeError
from tree2code.importers.model_json.format_1 import from_format_1, upgrade_format_1
from tree2code.importers.model_json.format_1_edits import find_edit_in_format_1, record_is_intact
from tree2code.ir import schema
from tree2code.ir.document import FORMAT, VERSION, without_stale_importances
from tree2code.ir.json_text import checksum
from tree2code.ir.model import Model
from tree2code.ir.seal import (
    HOW_TO_DERIVE,
    discard_stale,
    edited_parts,
    has_figures,
    refuse_if_undecided,
    remove_seal,
    without_figures,
)

SIGNS_OF_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, OverflowError, msgspec.DecodeError)
_METADATA_EDITED = "its metadata does not match its checksum"
_MAX_CAUSE_LENGTH = 200
_LARGEST_EXACT_INTEGER = 2**53  # of a float64


def from_document(data: Any, origin: str, for_deriving: bool = False) -> Model:
    """Return the model in a parsed file. `origin` is what messages call the file.

    A file that was edited after its figures were derived is refused. With `for_deriving`, the caller will derive them
    again, so the model comes back unsealed, and an edited one without what is stale.
    """
    _check_format(data, origin)
    try:
        model, edit = _read_model(data)
    except SIGNS_OF_DAMAGE as error:
        raise damaged_file_error(origin, error) from error
    if for_deriving:
        return _prepare_for_deriving(model, edit)
    if edit:
        raise Tree2CodeError(f"{origin} was edited after it was saved: {edit}. {HOW_TO_DERIVE}.")
    refuse_if_undecided(model, origin)
    return model.with_seal()


def damaged_file_error(origin: str, error: Exception) -> Tree2CodeError:
    """Return the error for a model file that could not be read."""
    cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")[:_MAX_CAUSE_LENGTH]
    return Tree2CodeError(f"{origin} is damaged ({cause}). Save the model again.")


def _check_format(data: Any, origin: str) -> None:
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise Tree2CodeError(f"{origin} is not a model. Give a file that `tree2code train` or `import` wrote.")
    version = data.get("version")
    if version not in (1, VERSION):
        raise Tree2CodeError(
            f"{origin} has format version {version!r}, and this release reads up to {VERSION}. Upgrade tree2code."
        )


def _read_model(data: dict[str, Any]) -> tuple[Model, str | None]:
    """Return the file's model, and what shows that the file was edited, as the end of a sentence, or else None."""
    if isinstance(data["version"], float):  # a tool has written every number as a float
        data = _with_integers(data)
    is_format_1 = data["version"] == 1
    document = schema.validate(from_format_1(data) if is_format_1 else data)
    try:
        model = schema.read_model(document)
    except Tree2CodeError:
        return _read_trees_alone(document), "its counts or decisions do not fit its trees"

    edit = _find_format_1_edit(data, model) if is_format_1 else _find_edit(data, document, model)
    if edit:
        return model, edit
    if is_format_1:
        return upgrade_format_1(model), None
    return without_stale_importances(model), None


def _read_trees_alone(document: schema.Document) -> Model:
    """Return the model without its counts and decisions. This raises an error if the fault is not in those."""
    trees = [structs.replace(tree, counts=None, holdout=None) for tree in document.trees]
    return schema.read_model(structs.replace(document, trees=trees, decisions=None))


def _find_format_1_edit(data: dict[str, Any], model: Model) -> str | None:
    return find_edit_in_format_1(model) if record_is_intact(data) else _METADATA_EDITED


def _find_edit(data: dict[str, Any], document: schema.Document, model: Model) -> str | None:
    if not _metadata_is_intact(data, document):
        return _METADATA_EDITED
    if not has_figures(model):
        return None
    if not model.seal:
        return "it has figures and no seal"
    if parts := edited_parts(model):
        return f"its {' and '.join(parts)} changed, and its figures did not"
    return None


def _metadata_is_intact(data: dict[str, Any], document: schema.Document) -> bool:
    metadata = schema.metadata_of(document)
    if schema.Metadata(**metadata) == schema.Metadata():  # a file with none needs no checksum
        return True
    return checksum({key: data.get(key) for key in metadata}) == document.metadata_sha256


def _prepare_for_deriving(model: Model, edit: str | None) -> Model:
    """Return the model unsealed, and without whatever the edit has made untrustworthy."""
    if edit is None:
        return remove_seal(model)
    if edit == _METADATA_EDITED:
        return without_figures(model)
    return discard_stale(model)


def _with_integers(value: Any) -> Any:
    """Return plain data with each whole float as an integer, apart from -0.0, which no integer stands for."""
    if isinstance(value, dict):
        return {key: _with_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_integers(item) for item in value]
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < _LARGEST_EXACT_INTEGER
    return int(value) if is_whole and repr(value) != "-0.0" else value

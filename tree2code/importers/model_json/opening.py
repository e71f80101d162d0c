"""Opens model.json, and refuses a file whose figures are not those of its model."""

from typing import Any

import msgspec
from msgspec import structs

from tree2code.errors import Tree2CodeError
from tree2code.importers.model_json.format_1 import (
    find_edit_in_format_1,
    from_format_1,
    record_is_intact,
    upgrade_format_1,
)
from tree2code.ir import schema
from tree2code.ir.document import FORMAT, VERSION, without_stale_importances
from tree2code.ir.json_text import checksum
from tree2code.ir.model import Model
from tree2code.ir.seal import (
    HOW_TO_DERIVE,
    edited_parts,
    has_figures,
    prepare_for_deriving,
    refuse_if_undecided,
    remove_seal,
    without_figures,
)

SIGNS_OF_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, OverflowError, msgspec.DecodeError)
_METADATA_EDITED = "its metadata does not match its checksum"


def from_document(document: Any, origin: str, afresh: bool = False) -> Model:
    """Return the model in a parsed file. One that was edited after its figures were derived is refused.

    With `afresh` it comes back without those that are stale instead, for the caller to derive them again.
    """
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise Tree2CodeError(f"{origin} is not a model. Give a file that `tree2code train` or `import` wrote.")
    if (version := document.get("version")) not in (1, VERSION):
        raise Tree2CodeError(
            f"{origin} has format version {version!r}, and this release reads up to {VERSION}. Upgrade tree2code."
        )
    try:
        if isinstance(version, float):  # a tool has written every number as a float
            document = _with_integers(document)
        model, edit = _read_with_edit(document)
        if not edit:
            model = upgrade_format_1(model) if version == 1 else without_stale_importances(model)
    except SIGNS_OF_DAMAGE as error:
        raise damaged(origin, error) from error
    if afresh and not edit:
        return remove_seal(model)
    if afresh:
        return without_figures(model) if edit == _METADATA_EDITED else prepare_for_deriving(model)
    if edit:
        raise Tree2CodeError(f"{origin} was edited after it was saved: {edit}. {HOW_TO_DERIVE}.")
    refuse_if_undecided(model, origin)
    return model.sealed()


def damaged(origin: str, error: Exception) -> Tree2CodeError:
    """Return the error for a model file that could not be read."""
    cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")[:200]
    return Tree2CodeError(f"{origin} is damaged ({cause}). Save the model again.")


def _read_with_edit(data: dict[str, Any]) -> tuple[Model, str | None]:
    """Return the file's model, and what shows that the file was edited, if anything does."""
    is_format_1 = data["version"] == 1
    document = schema.validate(from_format_1(data) if is_format_1 else data)
    try:
        model = schema.read_model(document)
    except Tree2CodeError:
        trees = [structs.replace(tree, counts=None, holdout=None) for tree in document.trees]
        # This raises again if the fault lies elsewhere.
        model = schema.read_model(structs.replace(document, trees=trees, decisions=None))
        return model, "its counts or decisions do not fit its trees"
    if is_format_1:
        return model, find_edit_in_format_1(model) if record_is_intact(data) else _METADATA_EDITED
    return model, _edit_in_seal(model) if _metadata_is_intact(data, document) else _METADATA_EDITED


def _metadata_is_intact(data: dict[str, Any], document: schema.Document) -> bool:
    metadata = schema.metadata_of(document)
    if schema.Metadata(**metadata) == schema.Metadata():  # a file with none needs no checksum
        return True
    return checksum({key: data.get(key) for key in metadata}) == document.metadata_sha256


def _edit_in_seal(model: Model) -> str | None:
    if not has_figures(model):
        return None
    if not model.seal:
        return "it has figures and no seal"
    if parts := edited_parts(model):
        return f"its {' and '.join(parts)} changed, and its figures did not"
    return None


def _with_integers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_integers(item) for item in value]
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if is_whole and repr(value) != "-0.0" else value

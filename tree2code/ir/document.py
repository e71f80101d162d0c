"""Saves and opens model.json, and refuses a file whose figures are not those of its model."""

from typing import Any

import msgspec
from msgspec import structs

from tree2code.errors import Tree2CodeError
from tree2code.ir import schema
from tree2code.ir.json_text import as_json, checksum
from tree2code.ir.migration import brought_up_to_date, edit_in_format_1, from_format_1, record_is_intact
from tree2code.ir.model import Model
from tree2code.ir.seal import (
    HOW_TO_DERIVE,
    edited_parts,
    for_deriving_again,
    has_figures,
    refuse_if_stale,
    refuse_if_undecided,
    unsealed,
    without_figures,
)

FORMAT = "tree2code-model"
VERSION = 2
SIGNS_OF_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, OverflowError, msgspec.DecodeError)
_METADATA_EDITED = "its metadata does not match its checksum"


def to_json(model: Model) -> bytes:
    """Return the model's file. It has one line per setting, input and tree, so that it reads and diffs well."""
    refuse_if_stale(model)
    model = _without_stale_importances(model)
    metadata = schema.metadata_of(model)
    _refuse_if_unreadable(metadata)
    decisions = None
    if model.decisions:
        decisions = {"outcomes": model.decisions.outcomes, "tree": schema.tree_fields(model.decisions.tree)}
    head = {
        "format": FORMAT,
        "version": VERSION,
        "target": model.target,
        "classes": model.classes,
        "positive": model.positive,
        "cutoff": model.cutoff,
        "base": model.base,
        "divisor": model.divisor,
        "link": model.link,
        "named": model.named,
        **metadata,
        "metadata_sha256": checksum(metadata),
        "seal": model.part_hashes,
        "policy": msgspec.to_builtins(model.policy, str_keys=True),
        "decisions": decisions,
    }
    entries = [b' "%s": %s' % (key.encode(), as_json(value)) for key, value in head.items()]
    lists = {"features": map(schema.feature_fields, model.features), "trees": map(schema.tree_fields, model.trees)}
    for key, items in lists.items():
        entries.append(b' "%s": [\n  %s\n ]' % (key.encode(), b",\n  ".join(map(as_json, items))))
    return b"{\n" + b",\n".join(entries) + b"\n}\n"


def _refuse_if_unreadable(metadata: dict[str, Any]) -> None:
    """A figure that has overflowed is written as null, and a file with one would not open again."""
    try:
        msgspec.json.decode(as_json(metadata), type=schema.Metadata)
    except msgspec.ValidationError as error:
        raise Tree2CodeError(f"The model cannot be saved ({error}). Rescale the target, and make it again.") from None


def fingerprint(model: Model) -> str:
    """Return the SHA-256 of the model's file, for generated code to quote. The model must be fit to compile."""
    refuse_if_undecided(model)
    return model.file_sha256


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
            model = brought_up_to_date(model) if version == 1 else _without_stale_importances(model)
    except SIGNS_OF_DAMAGE as error:
        raise damaged(origin, error) from error
    if afresh and not edit:
        return unsealed(model)
    if afresh:
        return without_figures(model) if edit == _METADATA_EDITED else for_deriving_again(model)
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
        return model, edit_in_format_1(model) if record_is_intact(data) else _METADATA_EDITED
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


def _without_stale_importances(model: Model) -> Model:
    """An imported model's importances decide nothing, so an edit only drops them."""
    if model.provenance.importances is not None and edited_parts(model):
        return without_figures(model)
    return model


def _with_integers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_integers(item) for item in value]
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if is_whole and repr(value) != "-0.0" else value

"""Writes model.json. schema.py declares its keys, and importers/model_json opens it.

The file has one line for each key, input and tree, so that it reads and diffs well:

    {
     "format": "tree2code-model",
     "version": 2,
     ...
     "features": [
      {"name":"debt_ratio","kind":"number"},
      {"name":"arrears","kind":"number","whole":true}
     ],
     "trees": [
      {"feature":[0,-1,-1],"threshold":[42.95,0.0,0.0],...}
     ]
    }
"""

from collections.abc import Iterable
from typing import Any

import msgspec

from tree2code.errors import Tree2CodeError
from tree2code.ir import schema
from tree2code.ir.json_text import as_json, checksum
from tree2code.ir.model import Model
from tree2code.ir.seal import edited_parts, refuse_if_stale, refuse_if_undecided, without_figures

FORMAT = "tree2code-model"
VERSION = 2
_MODEL_ID_DIGITS = 16


def to_json(model: Model) -> bytes:
    """Return the content of the model's file. A model whose figures are stale is refused."""
    refuse_if_stale(model)
    model = without_stale_importances(model)
    entries = [b' "%s": %s' % (key.encode(), as_json(value)) for key, value in _one_line_entries(model).items()]
    entries.append(_list_entry(b"features", map(schema.feature_fields, model.features)))
    entries.append(_list_entry(b"trees", map(schema.tree_fields, model.trees)))
    return b"{\n" + b",\n".join(entries) + b"\n}\n"


def _one_line_entries(model: Model) -> dict[str, Any]:
    """Return all that the file holds apart from the features and the trees, by key."""
    metadata = schema.metadata_of(model)
    _refuse_if_unreadable(metadata)
    return {
        "format": FORMAT,
        "version": VERSION,
        "target": model.target,
        "classes": model.classes,
        "positive": model.positive,
        "cutoff": model.cutoff,
        "base": model.base,
        "divisor": model.divisor,
        "link": model.link,
        "calibration": model.curve,
        "named": model.named,
        **metadata,
        "metadata_sha256": checksum(metadata),
        "seal": model.part_hashes,
        "policy": msgspec.to_builtins(model.policy, str_keys=True),
        "decisions": schema.decisions_fields(model.decisions) if model.decisions else None,
    }


def _list_entry(key: bytes, items: Iterable[Any]) -> bytes:
    """Return a key and its list as JSON, with each item on a line of its own."""
    return b' "%s": [\n  %s\n ]' % (key, b",\n  ".join(map(as_json, items)))


def _refuse_if_unreadable(metadata: dict[str, Any]) -> None:
    """Refuse metadata that could not be read back, as when a figure has overflowed and would be written as null."""
    try:
        msgspec.json.decode(as_json(metadata), type=schema.Metadata)
    except msgspec.ValidationError as error:
        raise Tree2CodeError(f"The model cannot be saved ({error}). Rescale the target, and make it again.") from None


def fingerprint(model: Model) -> str:
    """Return the SHA-256 of the model's file, for generated code to quote. The model must be fit to compile."""
    refuse_if_undecided(model)
    return model.file_sha256


def model_id(model: Model) -> str:
    """Return the short name by which generated code and its outputs identify the model."""
    return fingerprint(model)[:_MODEL_ID_DIGITS]


def without_stale_importances(model: Model) -> Model:
    """Return the model without the importances that its library gave, if it has been edited since.

    They decide nothing, so they are dropped rather than making the model stale.
    """
    if model.provenance.importances is not None and edited_parts(model):
        return without_figures(model)
    return model

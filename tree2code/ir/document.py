"""Writes model.json. docs/model-format.md describes it, and importers/model_json opens it."""

from typing import Any

import msgspec

from tree2code.errors import Tree2CodeError
from tree2code.ir import schema
from tree2code.ir.json_text import as_json, checksum
from tree2code.ir.model import Model
from tree2code.ir.seal import (
    edited_parts,
    refuse_if_stale,
    refuse_if_undecided,
    without_figures,
)

FORMAT = "tree2code-model"
VERSION = 2


def to_json(model: Model) -> bytes:
    """Return the model's file. It has one line per setting, input and tree, so that it reads and diffs well."""
    refuse_if_stale(model)
    model = without_stale_importances(model)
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


def without_stale_importances(model: Model) -> Model:
    """An imported model's importances decide nothing, so an edit only drops them."""
    if model.provenance.importances is not None and edited_parts(model):
        return without_figures(model)
    return model

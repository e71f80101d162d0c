"""Brings a model file of format 1 into the present schema.

Format 1 has the same trees, inputs and policy. What it knows about the model is in one untyped `record`, whose keys
are sorted here into the typed metadata:

    provenance   source, settings, data, selection, importances, notices
    grounds      factors
    evaluation   all the others, such as training, holdout, baselines and findings
"""

from dataclasses import replace
from typing import Any

from msgspec import structs

from tree2code.importers.model_json.format_1_decisions import correct_reasons
from tree2code.ir.metadata import Role
from tree2code.ir.model import Model
from tree2code.ir.schema import Document

_UNCHANGED_PROVENANCE_KEYS = ("source", "selection", "importances", "notices")


def from_format_1(data: dict[str, Any]) -> dict[str, Any]:
    """Return a parsed format 1 file under the keys of the schema, which then validates it."""
    reading_flags = _reading_flags(data["record"], data["features"])
    unchanged = {key: value for key, value in data.items() if key in Document.__struct_fields__}
    features = [feature | reading_flags for feature in data["features"]]
    return {**unchanged, "features": features, **_metadata_from_record(data["record"])}


def _reading_flags(record: dict[str, Any], features: list[dict[str, Any]]) -> dict[str, bool]:
    """Return the flags that say how the inputs are read. Format 1 has none, but what made the model shows them."""
    source = record.get("source")
    # Only training from a file listed the empty cell as a spelling of missing on every input.
    trained_from_file = source is None and all("" in feature.get("spellings", {}) for feature in features)
    return {
        "loose": trained_from_file,
        "float32_as_written": source is None and "settings" in record,
        "absent_is_missing": str(source).startswith("XGBoost"),
    }


def _metadata_from_record(record: dict[str, Any]) -> dict[str, Any]:
    remaining = dict(record)
    provenance = _pop_provenance(remaining)
    grounds = {"factors": remaining.pop("factors", {})}
    return {
        "table_name": provenance["data"]["name"] if "data" in provenance else None,
        "provenance": provenance,
        "grounds": grounds,
        "evaluation": _as_evaluation(remaining),
    }


def _pop_provenance(record: dict[str, Any]) -> dict[str, Any]:
    """Remove from a record the keys that say how the model was made, and return them as a provenance."""
    provenance = {key: record.pop(key) for key in _UNCHANGED_PROVENANCE_KEYS if key in record}
    settings = dict(record.pop("settings", {}))
    if "data" in record:
        # `upgrade_format_1` corrects the role, which takes the counts to tell.
        provenance["data"] = {**record.pop("data"), "role": "training", "holdout": settings.pop("holdout", None)}
    if "class_weight" in settings:
        provenance["weighting"] = {"class_weight": settings.pop("class_weight")}
    if "calibration" in settings:
        method = settings.pop("calibration")
        provenance["calibration"] = {"method": method} if method else None
        provenance["lists_no_calibration"] = not method
    provenance["settings"] = settings or None
    return provenance


def _as_evaluation(measurements: dict[str, Any]) -> dict[str, Any]:
    """Return the rest of a record, without its provenance and factors, as an evaluation."""
    evaluation = {**measurements, "from_format_1": True}
    if "decision_counts" in evaluation:
        override_hits = evaluation.pop("override_hits")
        evaluation["decision_counts"] = {"overall": evaluation["decision_counts"], "override_hits": override_hits}
    for key in ("first_question", "baselines"):
        if _holds_null(evaluation.get(key)):  # a sum overflowed, on an import with a target near the largest float
            evaluation[key] = None
    return evaluation


def _holds_null(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_null, value.values()))
    if isinstance(value, list):
        return any(map(_holds_null, value))
    return value is None


def upgrade_format_1(model: Model) -> Model:
    """Return an unedited format 1 model, unsealed, with the true role of its rows and with true reasons."""
    provenance = model.provenance
    if provenance.data:
        provenance = structs.replace(provenance, data=structs.replace(provenance.data, role=role_of_counts(model)))
    return correct_reasons(replace(model, provenance=provenance, seal=None))


def role_of_counts(model: Model) -> Role:
    """Return what the counted rows are to a format 1 model, which called any rows given to `import` training rows.

    A calibrated import counted its whole table twice, as training rows and as a holdout. A trained model that was
    imported again lost its holdout's counts, and still has figures for a holdout.
    """
    tree = model.trees[0]
    data = model.provenance.data
    if not data or not tree.counts:
        return "training"
    if tree.holdout and tree.holdout.rows[0] == tree.counts.rows[0] == data.rows:
        return "calibration"
    return "sample" if model.evaluation.holdout and not tree.holdout else "training"

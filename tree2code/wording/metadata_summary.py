"""Turns a model's metadata into plain data, under the keys that the commands print with `--json`."""

from typing import Any

import msgspec

from tree2code.ir.metadata import Conversion, DataOrigin, Provenance
from tree2code.ir.model import Model

# A model from a format 1 file prints its keys in the order that they had in that file.
_MEASURED = ("missing_shares", "first_question", "override_hits", "decision_counts", "findings")
_ORDER_IF_TRAINED = ("data", "settings", "importances", "selection", "training", "notices", "holdout", *_MEASURED)
_ORDER_IF_IMPORTED = ("source", "importances", "notices", "training", "data", "settings", *_MEASURED)


def metadata_summary(model: Model) -> dict[str, Any]:
    """Return the metadata as JSON data. It leaves out what the model lacks, and what is too long to read."""
    provenance = model.provenance
    evaluation = model.evaluation
    weighting = provenance.weighting
    calibration = provenance.calibration
    counts = evaluation.decision_counts
    settings = settings_summary(provenance)
    # A model with a table and a cut-off has the key "settings" even if that is empty.
    may_have_set_cutoff = provenance.data and model.cutoff and model.can_decide and model.is_single_tree
    summary = {
        "source": provenance.source,
        "data": _data_summary(provenance.data) if provenance.data else None,
        "settings": settings if settings or may_have_set_cutoff else None,
        "importances": provenance.importances,
        "selection": provenance.selection,
        "size_curve": provenance.size_curve,
        "training": evaluation.training,
        "notices": provenance.notices if provenance.notices or provenance.records_holdout else None,
        "class_factors": weighting.class_factors if weighting and weighting.class_factors else None,
        "holdout": evaluation.holdout,
        "converted_for": None if model.converted_for == Conversion() else msgspec.structs.asdict(model.converted_for),
        "positive_stated": model.positive_stated,
        "measured_before": provenance.measured_before,
        "calibration": msgspec.structs.asdict(calibration) if calibration and calibration.before else None,
        "reference_mean": model.grounds.reference_mean,
        "override_hits": counts.override_hits if counts else None,
        "decision_counts": counts.overall if counts else None,
        "decision_shares": counts.weighted_shares if counts else None,
        "outcomes": evaluation.outcomes,
        "missing_shares": evaluation.missing_shares,
        "first_question": evaluation.first_question,
        "findings": evaluation.findings,
        "decisions_outdated": evaluation.decisions_outdated,
    }
    if evaluation.from_format_1:
        order = _ORDER_IF_TRAINED if provenance.settings else _ORDER_IF_IMPORTED
        summary = dict.fromkeys(order) | summary
    present = {key: value for key, value in summary.items() if value is not None and value is not False}
    # The round trip turns structs into dicts, tuples into lists, and every key into text.
    return dict(msgspec.json.decode(msgspec.json.encode(present)))


def settings_summary(provenance: Provenance) -> dict[str, Any]:
    """Return every setting that the model was made with, in one flat dict."""
    settings: dict[str, Any] = msgspec.to_builtins(provenance.settings) if provenance.settings else {}
    if provenance.settings and provenance.settings.monotonic:
        settings["monotonic"] = list(provenance.settings.monotonic)
    if provenance.weighting:
        settings["class_weight"] = provenance.weighting.class_weight
    if provenance.data and provenance.records_holdout:
        settings["holdout"] = provenance.data.holdout
    if provenance.data and (after := provenance.data.holdout_after):
        settings["holdout_after"] = f"{after.column}={after.value}"
    if provenance.data and provenance.data.group:
        settings["group"] = provenance.data.group.column
    if provenance.weighting and provenance.weighting.column:
        settings["weight"] = provenance.weighting.column
    if provenance.calibration:
        settings["calibration"] = provenance.calibration.method
    elif provenance.lists_no_calibration:
        settings["calibration"] = None
    if provenance.tuning:
        settings.update(msgspec.to_builtins(provenance.tuning))
    return settings


def _data_summary(data: DataOrigin) -> dict[str, Any]:
    """Return the facts about the table. How it was divided is among the settings, and the usual role goes unsaid."""
    summary: dict[str, Any] = msgspec.to_builtins(
        msgspec.structs.replace(data, holdout=None, group=None, holdout_after=None)
    )
    del summary["role"]
    if data.role != "training":
        summary["role"] = data.role
    return summary

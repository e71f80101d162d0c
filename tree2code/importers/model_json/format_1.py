"""Opens model files of format 1: moves their record into the schema, finds edits, and corrects their reasons."""

import hashlib
import math
import re
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import structs

from tree2code.errors import Tree2CodeError
from tree2code.ir.json_text import ascii_string
from tree2code.ir.metadata import Profile, Role
from tree2code.ir.model import Model
from tree2code.ir.policy import MOST_REASONS, Override, Policy, label_of
from tree2code.ir.regions import Members, Region
from tree2code.ir.schema import Document
from tree2code.policy.lowering import differing_outcomes, lower
from tree2code.policy.reasons import (
    NEW_CATEGORY,
    Reason,
    RuleDecision,
    SpecialCase,
    factors_of,
    missing_condition,
    predicts_positive,
)

# How format 1 worded the left side of a split on a number
_FIRST_BOUND = re.compile(
    r" is (?:at most (?P<exact>-?[0-9][0-9.e+-]*)|(?P<whole>-?[0-9]+)(?: or less)?)"
    r'(?:, or "[^"]*")*(?:, or missing| \(not missing\))$'
)


def from_format_1(data: dict[str, Any]) -> dict[str, Any]:
    """Return a parsed format 1 file under the keys of the schema, which then validates it."""
    record = data["record"]
    source = record.get("source")
    # Format 1 did not say how an input is read. What made the model shows it:
    # only training from a file listed the empty cell as a mark on every input.
    from_a_file = source is None and all("" in feature.get("spellings", {}) for feature in data["features"])
    reading = {
        "loose": from_a_file,
        "float32_as_written": source is None and "settings" in record,
        "absent_is_missing": str(source).startswith("XGBoost"),
    }
    unchanged = {key: value for key, value in data.items() if key in Document.__struct_fields__}
    features = [feature | reading for feature in data["features"]]
    return {**unchanged, "features": features, **_metadata_from(record)}


def _metadata_from(record: dict[str, Any]) -> dict[str, Any]:
    """Sort the keys of a record into provenance, grounds and evaluation."""
    rest = dict(record)
    provenance = {key: rest.pop(key) for key in rest.keys() & {"source", "selection", "importances", "notices"}}
    settings = dict(rest.pop("settings", {}))
    table_name = None
    if "data" in rest:
        provenance["data"] = {**rest.pop("data"), "role": "training", "holdout": settings.pop("holdout", None)}
        table_name = provenance["data"]["name"]
    if "class_weight" in settings:
        provenance["weighting"] = {"class_weight": settings.pop("class_weight")}
    if "calibration" in settings:
        method = settings.pop("calibration")
        provenance["calibration"] = {"method": method} if method else None
        provenance["lists_no_calibration"] = not method
    provenance["settings"] = settings or None

    grounds = {"factors": rest.pop("factors", {})}
    if "decision_counts" in rest:
        rest["decision_counts"] = {"overall": rest["decision_counts"], "override_hits": rest.pop("override_hits")}
    for key in ("first_question", "baselines"):
        if _holds_null(rest.get(key)):  # a sum overflowed, on an import with a target near the largest float
            rest[key] = None
    evaluation = {**rest, "from_format_1": bool(rest)}
    return {"table_name": table_name, "provenance": provenance, "grounds": grounds, "evaluation": evaluation}


def _holds_null(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_null, value.values()))
    if isinstance(value, list):
        return any(map(_holds_null, value))
    return value is None


def record_is_intact(data: dict[str, Any]) -> bool:
    """Return whether a parsed format 1 file's record matches its checksum. An empty record needs none."""
    if not data["record"]:
        return True
    return bool(hashlib.sha256(_canonical_text(data["record"]).encode()).hexdigest() == data.get("record_sha256"))


def _canonical_text(value: Any) -> str:
    """Return the JSON that format 1 hashed: sorted keys, spaces after separators, ASCII, and only floats."""
    if isinstance(value, dict):
        pairs = (f"{ascii_string(key)}: {_canonical_text(value[key])}" for key in sorted(value))
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_canonical_text, value)) + "]"
    if isinstance(value, str):
        return ascii_string(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    return "null" if value is None else repr(float(value))


def upgrade_format_1(model: Model) -> Model:
    """Return an unedited format 1 model, with what it left unsaid or said untruly put right."""
    provenance = model.provenance
    if provenance.data:
        provenance = structs.replace(provenance, data=structs.replace(provenance.data, role=_role_of_counts(model)))
    return _with_true_reasons(replace(model, provenance=provenance, seal=None))


def _role_of_counts(model: Model) -> Role:
    """Format 1 called whatever rows were given to `import --data` the training rows."""
    tree, data = model.trees[0], model.provenance.data
    if not data or not tree.counts:
        return "training"
    if tree.holdout and tree.holdout.rows[0] == tree.counts.rows[0] == data.rows:
        return "calibration"
    return "sample" if model.evaluation.holdout and not tree.holdout else "training"


def _with_true_reasons(model: Model) -> Model:
    """Format 1 gave usual reasons to values that they are not true of, so its policy is lowered again.

    Where that moves a row to another decision, the evaluation says that its counts of decisions are out of date.
    """
    if not (model.policy and model.decisions):
        return model
    policy, stored = model.policy, model.decisions
    model = replace(model, grounds=structs.replace(model.grounds, profiles=_profiles(model, policy)))
    decisions = lower(_as_it_decided(model) or model, policy)
    changes = differing_outcomes(model, stored, decisions)
    if any(old.decision != new.decision for old, new in changes):
        model = replace(model, evaluation=structs.replace(model.evaluation, decisions_outdated=True))
    return replace(model, decisions=decisions)


def _profiles(model: Model, policy: Policy) -> dict[str, Profile]:
    """Format 1 has no profiles, so each is what the input's range and typical value can tell."""
    typical = model.evaluation.typical or (None,) * len(model.features)
    profiles = {}
    for feature, median in zip(model.features, typical, strict=True):
        lowest, highest = feature.seen_range or (None, None)
        if lowest is not None and lowest in policy.of(feature.name).special:
            lowest = max(lowest, 0.0)
        profiles[feature.name] = Profile(lowest, highest, median)
    return profiles


def find_edit_in_format_1(model: Model) -> str | None:
    """What shows that a format 1 file was edited. It has no seal, so its parts are held against each other."""
    if not model.is_single_tree:
        return None
    if _as_it_decided(model) is None:
        return "its decisions do not follow from its tree and policy"
    if not _figures_fit(model):
        return "its figures do not follow from its leaves and cut-off"
    if not _first_question_fits(model):
        return "its counts were made with another first threshold"
    return None


def _as_it_decided(model: Model) -> Model | None:
    """The model that its stored decisions follow from, or None if they follow from none.

    `import --positive` could change which probability a format 1 model reports, and left its decisions alone.
    """
    if _decisions_fit(model):
        return model
    if model.positive is None:
        return None
    turned = replace(model, positive=1 - model.positive)
    return turned if _decisions_fit(turned) else None


def _decisions_fit(model: Model) -> bool:
    if not (model.policy and model.decisions):
        return True
    if model.policy.decision.cutoff not in (None, model.probability_cutoff):
        return False
    try:
        expected = lower(model, model.policy, _ruling_of_format_1, _override_ruling_of_format_1)
    except (Tree2CodeError, KeyError):  # the policy names a category or an input that is gone
        return False
    return not differing_outcomes(model, model.decisions, expected)


def _ruling_of_format_1(model: Model, policy: Policy, leaf: int, region: Region) -> RuleDecision:
    if not predicts_positive(model, leaf):
        return RuleDecision(policy.decision.approve)
    reasons, special_cases = list[Reason](), list[SpecialCase]()
    for place, factor in enumerate(factors_of(model, leaf)[:MOST_REASONS]):
        columns = factor.inputs
        reasons.append(Reason(next(filter(None, (policy.of(column).reason for column in columns)), "")))
        for at in (at for at in map(model.input_positions.__getitem__, columns) if at in region):
            feature, tested = model.features[at], region[at]
            own, label = policy.of(feature.name), label_of(policy, feature)
            if tested.missing:
                replaced = place if own.missing_reason else None
                special_cases.append(
                    SpecialCase(at, missing_condition(feature), own.missing_reason or f"{label} is missing", replaced)
                )
            if isinstance(tested, Members) and tested.unseen:
                special_cases.append(SpecialCase(at, NEW_CATEGORY, f"{label} is a new value"))
    return RuleDecision(policy.decision.decline, tuple(reasons), tuple(special_cases))


def _override_ruling_of_format_1(model: Model, policy: Policy, override: Override) -> RuleDecision:
    return RuleDecision(
        getattr(policy.decision, override.decision), (Reason(override.reason),) if override.reason else ()
    )


def _figures_fit(model: Model) -> bool:
    """A classifier's accuracy and Brier score follow from its leaves' outputs and counts."""
    tree, figures = model.only_tree, model.evaluation.training
    if not figures or figures.brier is None or figures.accuracy is None:
        return True
    if not tree.counts or tree.counts.totals is None:
        return True
    if tree.counts.rows[0] != figures.rows:  # rows of weight 0 are in the figures and not in the counts
        return True
    totals, raw = tree.counts.totals[tree.leaves], model.node_scores[tree.leaves]
    outputs, rows = model.outputs(raw), totals.sum(axis=1, keepdims=True)
    brier = (totals * (1 - outputs) ** 2 + (rows - totals) * outputs**2).sum() / (rows.sum() * model.n_outputs)
    accuracy = totals[np.arange(len(totals)), model.class_indices(raw)].sum() / rows.sum()
    return math.isclose(brier, figures.brier, abs_tol=1e-9) and math.isclose(accuracy, figures.accuracy, abs_tol=1e-9)


def _first_question_fits(model: Model) -> bool:
    """The record words the best question on the root's input. One with the root's counts has its threshold."""
    tree, competing = model.only_tree, model.evaluation.first_question
    questions = competing.questions if competing else ()
    asked = next((question for question in questions if question.chosen), None)
    if model.provenance.source or not asked or not tree.counts or tree.counts.totals is None:
        return True
    if _role_of_counts(model) != "training":
        return True
    bound = _FIRST_BOUND.search(asked.question)
    if not bound or not np.allclose(asked.yes.totals, tree.counts.totals[tree.left[0]]):
        return True
    threshold = float(bound["exact"]) if bound["exact"] else float(bound["whole"]) + 0.5
    return 0 in tree.left_categories or bool(threshold == tree.threshold[0])

"""Words the table of the settings that a model was made with."""

from typing import Any

from tree2code.ir import Model
from tree2code.wording import words
from tree2code.wording.metadata_summary import settings_summary

_MEANINGS = {
    "criterion": "The measure of impurity that a split lowers",
    "max_depth": "The most questions on the way to a rule",
    "min_samples_split": "The fewest rows that may be split",
    "min_samples_leaf": "The fewest training rows in a rule",
    "min_weight_fraction_leaf": "The least share of the weight in a rule",
    "min_impurity_decrease": "The least that a split must gain to be made",
    "ccp_alpha": "The least that a split must gain to survive pruning",
    "seed": "The number that fixes every random draw",
    "max_leaf_nodes": "The most rules",
    "search": "How the splits were found",
    "class_weight": "How much the rows of each class counted in training",
    "holdout": "The share of the rows that were held out",
    "holdout_after": "The rows after this were held out",
    "group": "The column whose groups were kept on one side of the holdout",
    "weight": "The column of row weights",
    "calibration": "How the probabilities were calibrated",
    "tuned_cutoff": "The cut-off that tuning found",
    "tune": "The figure that the cut-off was tuned for",
    "recall": "The least share of bad rows to decline",
    "approval_rate": "The least share of rows to approve",
    "bad_rate": "The highest bad rate among the approved",
    "cost_ratio": "How many wrong declines cost as much as one wrong approval",
}


def settings_table(model: Model) -> list[tuple[str, ...]]:
    """Return each setting with its meaning and its value. Directions are left to the section Identity."""
    settings = settings_summary(model.provenance)
    rows = [(meaning, name, _value_text(settings[name])) for name, meaning in _MEANINGS.items() if name in settings]
    return [("Setting", "Name", "Value"), *rows] if rows else []


def _value_text(value: Any) -> str:
    if value is None:
        return "none"
    if isinstance(value, dict):
        return "; ".join(f"{words.threshold(factor)} for {words.quoted(label)}" for label, factor in value.items())
    return words.threshold(value) if isinstance(value, float) else words.literal(value)

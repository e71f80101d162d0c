"""Finds out whether a format 1 file was edited after it was saved.

Format 1 has a checksum of its record, but no seal over its tree. So the tree is compared with what was derived from
it: the decisions, the accuracy and Brier score, and the wording of the first split. An edit that changes none of those
goes unnoticed.
"""

import hashlib
import math
import re
from typing import Any

import numpy as np

from tree2code.importers.model_json.format_1 import role_of_counts
from tree2code.importers.model_json.format_1_decisions import model_behind_decisions
from tree2code.ir.json_text import ascii_string
from tree2code.ir.model import Model

_TOLERANCE = 1e-9  # for a figure that is summed over leaves here, and was summed over rows when it was saved

# How format 1 worded the left side of a split on a number: "is at most 42.95, or missing", "is 3 or less (not missing)"
_LEFT_SIDE = re.compile(
    r" is (?:at most (?P<exact>-?[0-9][0-9.e+-]*)|(?P<whole>-?[0-9]+)(?: or less)?)"
    r'(?:, or "[^"]*")*(?:, or missing| \(not missing\))$'
)


def record_is_intact(data: dict[str, Any]) -> bool:
    """Return whether a parsed format 1 file's record matches its checksum. An empty record needs none."""
    if not data["record"]:
        return True
    digest = hashlib.sha256(_canonical_text(data["record"]).encode()).hexdigest()
    return bool(digest == data.get("record_sha256"))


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


def find_edit_in_format_1(model: Model) -> str | None:
    """Return what shows that a format 1 model was edited, as the end of a sentence, or None if nothing does."""
    if not model.is_single_tree:
        return None
    if model_behind_decisions(model) is None:
        return "its decisions do not follow from its tree and policy"
    if not _figures_follow(model):
        return "its figures do not follow from its leaves and cut-off"
    if not _first_threshold_follows(model):
        return "its counts were made with another first threshold"
    return None


def _figures_follow(model: Model) -> bool:
    """Return whether a classifier's accuracy and Brier score are those that its leaves and their counts give."""
    tree = model.only_tree
    figures = model.evaluation.training
    if not figures or figures.brier is None or figures.accuracy is None:
        return True
    if not tree.counts or tree.counts.totals is None:
        return True
    if tree.counts.rows[0] != figures.rows:  # rows of weight 0 are in the figures and not in the counts
        return True

    raw = model.node_scores[tree.leaves]
    probabilities = model.outputs(raw)
    in_class = tree.counts.totals[tree.leaves]  # by leaf and class
    in_leaf = in_class.sum(axis=1, keepdims=True)
    squared_errors = in_class * (1 - probabilities) ** 2 + (in_leaf - in_class) * probabilities**2
    brier = squared_errors.sum() / (in_leaf.sum() * model.n_outputs)
    in_predicted_class = in_class[np.arange(len(in_class)), model.class_indices(raw)]
    accuracy = in_predicted_class.sum() / in_leaf.sum()
    brier_follows = math.isclose(brier, figures.brier, abs_tol=_TOLERANCE)
    return brier_follows and math.isclose(accuracy, figures.accuracy, abs_tol=_TOLERANCE)


def _first_threshold_follows(model: Model) -> bool:
    """Return whether the root has the threshold that the record words for it. It is true where that cannot be told.

    The record words the best split on the root's input. If that has the same counts as the root's, it is the root's.
    """
    tree = model.only_tree
    competing = model.evaluation.first_question
    if model.provenance.source or competing is None or role_of_counts(model) != "training":
        return True
    chosen = next((question for question in competing.questions if question.chosen), None)
    if chosen is None or not tree.counts or tree.counts.totals is None:
        return True
    left_side = _LEFT_SIDE.search(chosen.question)
    if not left_side or not np.allclose(chosen.yes.totals, tree.counts.totals[tree.left[0]]):
        return True
    if 0 in tree.left_categories:
        return True
    threshold = float(left_side["exact"]) if left_side["exact"] else float(left_side["whole"]) + 0.5
    return bool(threshold == tree.threshold[0])

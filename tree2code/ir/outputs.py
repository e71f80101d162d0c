"""The columns that a model can give: their names and kinds, and which of them it gives unasked."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from tree2code.errors import Tree2CodeError, nearest_hint
from tree2code.ir.decisions import DECISION_COLUMNS, OUTCOME_COLUMNS

if TYPE_CHECKING:
    from tree2code.ir.model import Model

OutputKind = Literal["label", "double", "integer", "text"]
BASE_COLUMN = "contribution_base"
_LEAF_PREFIX = "leaf_"
_CONTRIBUTION_PREFIX = "contribution_"
_MOST_OUTPUTS_LISTED = 20  # all that a model of two classes can have


def output_names(model: "Model", chosen: Sequence[str] = ()) -> list[str]:
    """Return the names of the output columns, in order: those that are chosen, or else the model's usual ones.

    "leaves" and "contributions" each stand for several columns.
    """
    usual = _usual_names(model)
    if not chosen:
        return usual
    families = {"leaves": list(leaf_columns(model))}
    if any(name.startswith("contribution") for name in chosen):
        families["contributions"] = [*contribution_columns(model), BASE_COLUMN]
    on_offer = [*usual, *(OUTCOME_COLUMNS if model.decisions else ()), "model_id"]
    if model.has_deciding_score:
        on_offer.append("raw_score")
    members = {name for family in families.values() for name in family}

    names = []
    for name in chosen:
        if name not in (*on_offer, *families) and name not in members:
            raise Tree2CodeError(f"The model has no output {name!r}. {_remedy(name, on_offer)}")
        names += families.get(name, [name])
    return list(dict.fromkeys(names))


def _usual_names(model: "Model") -> list[str]:
    names = ["prediction", *model.probability_columns]
    if model.is_single_tree:
        names.append("rule_id")
    if decisions := model.decisions:
        names += DECISION_COLUMNS
        if decisions.points:
            names.append("score")
        if decisions.grades:
            names.append("grade")
    return names


def _remedy(name: str, on_offer: Sequence[str]) -> str:
    if name in OUTCOME_COLUMNS:
        return "It needs a policy: train or import it with --policy."
    if name in ("score", "grade"):
        return f"It needs a policy with [{'score' if name == 'score' else 'grades'}]."
    names = list(dict.fromkeys([*on_offer, "leaves", "contributions"]))
    return nearest_hint(name, names, most_listed=_MOST_OUTPUTS_LISTED)


def leaf_columns(model: "Model") -> dict[str, int]:
    """Return the name of each tree's column of leaves, with the tree's index."""
    return {f"{_LEAF_PREFIX}{index + 1}": index for index in range(len(model.trees))}


def contribution_columns(model: "Model") -> dict[str, int]:
    """Return the name of each used input's column of contributions, with the input's index."""
    model.require_contributions()
    columns = {_CONTRIBUTION_PREFIX + model.features[index].name: index for index in model.used_features}
    if BASE_COLUMN in columns:
        raise Tree2CodeError(f"The input 'base' would take the name of {BASE_COLUMN}. Rename it, and fit again.")
    return columns


def is_leaf_column(name: str) -> bool:
    """Return whether an output is the leaf of some tree."""
    return name.startswith(_LEAF_PREFIX)


def is_contribution_column(name: str) -> bool:
    """Return whether an output is an input's contribution, or their base."""
    return name.startswith(_CONTRIBUTION_PREFIX)


def output_kind(model: "Model", name: str) -> OutputKind:
    """Return what an output holds. The reasons, their codes and `override_id` may also be null."""
    if name == "prediction":
        return "label" if model.classes else "double"
    if name in ("rule_id", "score", "override_id") or is_leaf_column(name):
        return "integer"
    return "text" if name in (*OUTCOME_COLUMNS, "grade", "model_id") else "double"

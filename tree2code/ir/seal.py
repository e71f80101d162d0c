"""The seal, which shows whether a model was edited after its counts, figures and decisions were derived.

Someone may move a threshold or the cut-off, in model.json or in Python. The stored decisions would then still follow
the old one, and the rule sheet would quote counts of other rules. So when they are derived, the model records a hash
of each part that they rest on:

    "seal": {"features": "3f0c...", "trees": "91ab...", "cutoff": ..., "policy": ..., "counts": ..., "decisions": ...}

A part whose hash has changed since is *edited*, and what was derived is *stale*. A stale model cannot be saved,
compiled or asked for decisions until it is derived again. This module also strips what is stale, to prepare for that.

The seal guards against mistakes. It is no signature, since anyone can compute one.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import fields, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir.arrays import Floats
from tree2code.ir.features import Feature
from tree2code.ir.json_text import checksum
from tree2code.ir.metadata import Evaluation, Grounds, Provenance
from tree2code.ir.policy import CUTOFF_KEYS, Policy
from tree2code.ir.tree import NODE_ARRAYS, Tree

if TYPE_CHECKING:
    from tree2code.ir.model import Model

HOW_TO_DERIVE = "Run `tree2code import FILE --data DATA -o NEW` to derive its decisions and figures from rows"
OUR_TRAINER = "A tree that tree2code trained"  # the source of a model that has none, once something has changed it
_BY_HAND = ", edited by hand"
_HASH_DIGITS = 16
_CUTOFF_AND_POLICY = ("cutoff", "policy")  # the parts that a tree's counts do not rest on


def part_hashes(model: "Model") -> dict[str, str]:
    """Return a short hash of each part that counts, figures and decisions rest on."""
    features = [_fields_in_use(feature) for feature in model.features]
    outputs = [model.classes, model.base, model.divisor, model.link]
    if model.curve:
        outputs.append(model.curve)
    return {
        "features": _hash([features]),
        "trees": _hash(chain([outputs], map(_splits_and_values, model.trees))),
        "cutoff": _hash([[model.cutoff, model.positive]]),
        "policy": _hash([msgspec.to_builtins(model.policy, str_keys=True)]),
        "counts": _hash(map(_counts, model.trees)),
        "decisions": _hash(_decision_parts(model)),
    }


def _decision_parts(model: "Model") -> list[Any]:
    decisions = model.decisions
    if decisions is None:
        return []
    parts: list[Any] = [decisions.outcomes, model.grounds, decisions.points, decisions.grades]
    if by_score := decisions.by_score:
        parts.append(vars(by_score) | {"wording_trees": list(by_score.wording_trees)})
    return [*parts, *map(_splits_and_values, decisions.trees)]


def _fields_in_use(feature: Feature) -> dict[str, Any]:
    """Return the fields that are not false or empty, so that adding a field to `Feature` breaks no seal."""
    values = {field.name: getattr(feature, field.name) for field in fields(feature)}
    return {name: value for name, value in values.items() if value}


def _splits_and_values(tree: Tree) -> Floats:
    sets: list[float] = []
    for node, members in [*tree.left_categories.items(), *tree.exceptions.items()]:
        sets += [node, len(members), *sorted(members)]
    node_arrays = [getattr(tree, name) for name in NODE_ARRAYS]
    return _flatten([*node_arrays, [tree.first_score, *sets]])


def _counts(tree: Tree) -> Floats:
    arrays = []
    for counts in filter(None, (tree.counts, tree.holdout)):
        arrays += [array for array in (counts.rows, counts.totals, counts.missing) if array is not None]
    return _flatten(arrays) if arrays else np.empty(0)


def _flatten(arrays: list[Any]) -> Floats:
    """Return the arrays' entries as one vector, which is far quicker to hash than many short ones."""
    return np.concatenate(arrays, axis=None, dtype=np.float64)


def _hash(items: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for item in items:
        if isinstance(item, np.ndarray):
            digest.update(np.ascontiguousarray(item + 0.0, "<f8").data)  # adding 0.0 makes -0.0 into 0.0
        else:
            digest.update(checksum(item).encode())
    return digest.hexdigest()[:_HASH_DIGITS]


def has_figures(model: "Model") -> bool:
    """Return whether anything in the model was counted or measured on rows."""
    return _has_more_than_counts(model) or any(tree.counts or tree.holdout for tree in model.trees)


def _has_more_than_counts(model: "Model") -> bool:
    """Return whether the model has decisions, or was measured on a table. Those rest on its cut-off and policy too."""
    return model.decisions is not None or model.provenance.data is not None


def edited_parts(model: "Model") -> list[str]:
    """Return the names of the parts that have changed since the model was sealed, apart from any that may."""
    if model.seal is None:
        return []
    changed = _changed_parts(model)
    if _has_more_than_counts(model):
        return changed
    return [part for part in changed if part not in _CUTOFF_AND_POLICY]


def _changed_parts(model: "Model") -> list[str]:
    seal = model.seal or {}
    return [part for part, part_hash in model.part_hashes.items() if seal.get(part) != part_hash]


def refuse_if_stale(model: "Model") -> None:
    """Refuse a model that was edited after its figures were derived."""
    edited = edited_parts(model)
    if edited and has_figures(model):
        raise Tree2CodeError(
            f"The model's {' and '.join(edited)} changed after its figures were derived. "
            f"{HOW_TO_DERIVE}. In Python, save `model.without_figures()` as that FILE."
        )


def refuse_if_undecided(model: "Model", name: str = "The model") -> None:
    """Refuse a model whose policy was never lowered, since its scores and its code would silently ignore the policy."""
    if model.evaluation.from_format_1 and not model.is_single_tree:  # its policy only described its inputs
        return
    if model.decides_under(model.policy) and not model.decisions:
        raise Tree2CodeError(f"{name} has a policy that has not been applied to any rows. {HOW_TO_DERIVE}.")


def without_figures(model: "Model") -> "Model":
    """Return the model, unsealed, with nothing that was counted or measured on rows.

    If its inputs or trees were edited, it also forgets how it was made, apart from its history, and its source says
    that it was edited by hand.
    """
    edited = edited_parts(model)
    policy = model.policy
    provenance = model.provenance
    measured_before = provenance.measured_before or provenance.data is not None
    if "features" in edited or "trees" in edited:
        source = (provenance.source or OUR_TRAINER).removesuffix(_BY_HAND)
        provenance = Provenance(source=source + _BY_HAND, history=provenance.history)
        if policy:  # calibrating again would undo an edit of the leaves
            policy = _with_decision_keys(policy, calibration=None)
    bare = replace(
        model,
        trees=tuple(replace(tree, counts=None, holdout=None) for tree in model.trees),
        table_name=None,
        policy=policy,
        grounds=Grounds(),
        provenance=msgspec.structs.replace(provenance, data=None, notices=(), measured_before=measured_before),
        evaluation=Evaluation(),
    )
    return _unseal_and_align_cutoffs(bare, edited)


def discard_derived(model: "Model") -> "Model":
    """Return the model, unsealed, with no grounds, decisions or evaluation. Its counts go too if they are stale."""
    if edited_parts(model):
        model = discard_stale(model)
    return replace(model, grounds=Grounds(), decisions=None, evaluation=Evaluation(), seal=None)


def discard_stale(model: "Model") -> "Model":
    """Return an edited model, unsealed and with no decisions. Its counts stay if only its cut-off or policy changed."""
    edited = edited_parts(model)
    if edited and all(part in _CUTOFF_AND_POLICY for part in edited):
        return _unseal_and_align_cutoffs(model, edited)
    return without_figures(model)


def remove_seal(model: "Model") -> "Model":
    """Return a model that is not stale, without its seal.

    A model with no figures may be edited freely, so its cut-off and its policy's may have to be brought into line.
    """
    if model.decisions or not model.cutoff or not model.is_single_tree:
        return replace(model, seal=None)
    return _unseal_and_align_cutoffs(model, _changed_parts(model))


def _unseal_and_align_cutoffs(model: "Model", edited: list[str]) -> "Model":
    """Return the model with no seal or decisions, and with the same cut-off in the model as in its policy.

    The cut-off is written in both places, and the one that was edited wins.
    """
    model = replace(model, decisions=None, seal=None)
    policy = model.policy
    if policy is None or not model.decides_under(policy):
        return model
    in_policy = policy.decision.cutoff
    in_model = model.probability_cutoff
    if "cutoff" in edited and "policy" in edited and in_policy not in (None, in_model):
        raise Tree2CodeError(f"The model's cut-off is {in_model}, and its policy's is {in_policy}. Make them the same.")
    if "cutoff" in edited:
        cutoff_keys = {**dict.fromkeys(CUTOFF_KEYS), "cutoff": in_model}  # any goal to tune to is cleared
        return replace(model, policy=_with_decision_keys(policy, **cutoff_keys))
    if "policy" not in edited or not model.cutoff or model.n_scores == 1:
        return model
    if not model.is_single_tree:  # deriving sets an ensemble's cut-off from its policy's
        return model
    if in_policy is None:  # with no cut-off, deriving chooses one again in the policy's way
        return replace(model, cutoff=None)
    return replace(model, cutoff=replace(model.cutoff, threshold=in_policy))


def _with_decision_keys(policy: Policy, **changes: Any) -> Policy:
    return msgspec.structs.replace(policy, decision=msgspec.structs.replace(policy.decision, **changes))

"""Ties a model's counts, figures and decisions to the features, trees, cut-off and policy that they came from.

The seal is a hash of each part. It guards against mistakes and is no signature: anyone can compute one.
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
from tree2code.ir.policy import WAYS_TO_A_CUTOFF, Policy
from tree2code.ir.tree import NODE_ARRAYS, Tree

if TYPE_CHECKING:
    from tree2code.ir.model import Model

HOW_TO_DERIVE = "Run `tree2code import FILE --data DATA -o NEW` to derive its decisions and figures from rows"
OUR_TRAINER = "A tree that tree2code trained"  # as a source
_DIGITS = 16
_BY_HAND = ", edited by hand"


def part_hashes(model: "Model") -> dict[str, str]:
    """Return a short hash of each part that counts, figures and decisions rest on."""
    features = [_fields_in_use(feature) for feature in model.features]
    outputs = [model.classes, model.base, model.divisor, model.link]
    decisions: list[Any] = []
    if model.decisions:
        decisions = [model.decisions.outcomes, model.grounds, _splits_and_values(model.decisions.tree)]
    return {
        "features": _hash([features]),
        "trees": _hash(chain([outputs], map(_splits_and_values, model.trees))),
        "cutoff": _hash([[model.cutoff, model.positive]]),
        "policy": _hash([msgspec.to_builtins(model.policy, str_keys=True)]),
        "counts": _hash(map(_counts, model.trees)),
        "decisions": _hash(decisions),
    }


def _fields_in_use(feature: Feature) -> dict[str, Any]:
    values = {field.name: getattr(feature, field.name) for field in fields(feature)}
    return {name: value for name, value in values.items() if value}


def _splits_and_values(tree: Tree) -> Floats:
    sets = [tree.first_score]
    for node, members in tree.left_categories.items():
        sets += [node, len(members), *sorted(members)]
    return _joined([*(getattr(tree, name) for name in NODE_ARRAYS), sets])


def _counts(tree: Tree) -> Floats:
    arrays = []
    for counts in filter(None, (tree.counts, tree.holdout)):
        arrays += [array for array in (counts.rows, counts.totals, counts.missing) if array is not None]
    return _joined(arrays) if arrays else np.empty(0)


def _joined(arrays: list[Any]) -> Floats:
    """Return the arrays' entries in one line, which is far quicker to hash than many short ones."""
    return np.concatenate(arrays, axis=None, dtype=np.float64)


def _hash(items: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for item in items:
        if isinstance(item, np.ndarray):
            digest.update(np.ascontiguousarray(item + 0.0, "<f8").data)  # adding 0.0 makes -0.0 into 0.0
        else:
            digest.update(checksum(item).encode())
    return digest.hexdigest()[:_DIGITS]


def has_figures(model: "Model") -> bool:
    """Whether anything in the model was counted on rows."""
    return _was_reviewed(model) or any(tree.counts or tree.holdout for tree in model.trees)


def _was_reviewed(model: "Model") -> bool:
    return model.decisions is not None or model.provenance.data is not None


def edited_parts(model: "Model") -> list[str]:
    """The parts that have changed since the model was sealed. Bare counts do not rest on the cut-off or policy."""
    if model.seal is None:
        return []
    free = () if _was_reviewed(model) else ("cutoff", "policy")
    return [part for part, digest in model.part_hashes.items() if part not in free and model.seal.get(part) != digest]


def refuse_if_stale(model: "Model") -> None:
    if (parts := edited_parts(model)) and has_figures(model):
        raise Tree2CodeError(
            f"The model's {' and '.join(parts)} changed after its figures were derived. "
            f"{HOW_TO_DERIVE}. In Python, save `model.without_figures()` as that FILE."
        )


def refuse_if_undecided(model: "Model", name: str = "The model") -> None:
    """A policy that was never lowered would be left out of the scores and the code without a word."""
    if model.policy and model.can_decide and not model.decisions:
        raise Tree2CodeError(f"{name} has a policy that has not been applied to any rows. {HOW_TO_DERIVE}.")


def without_figures(model: "Model") -> "Model":
    """Return the model, unsealed, with nothing that was counted on rows. Its source says if its trees were edited."""
    edited, policy = edited_parts(model), model.policy
    provenance = model.provenance
    measured_before = provenance.measured_before or provenance.data is not None
    if "features" in edited or "trees" in edited:
        source = (provenance.source or OUR_TRAINER).removesuffix(_BY_HAND)
        provenance = Provenance(source=source + _BY_HAND)
        policy = policy and _with_decision_keys(policy, calibration=None)  # it would undo an edit of the leaves
    bare = replace(
        model,
        trees=tuple(replace(tree, counts=None, holdout=None) for tree in model.trees),
        table_name=None,
        policy=policy,
        grounds=Grounds(),
        provenance=msgspec.structs.replace(provenance, data=None, notices=(), measured_before=measured_before),
        evaluation=Evaluation(),
    )
    return _with_one_cutoff(bare, edited)


def discard_derived(model: "Model") -> "Model":
    """Return the model, unsealed, with no grounds, decisions or evaluation. Stale counts go too."""
    if edited_parts(model):
        model = prepare_for_deriving(model)
    return replace(model, grounds=Grounds(), decisions=None, evaluation=Evaluation(), seal=None)


def prepare_for_deriving(model: "Model") -> "Model":
    """An edited model, unsealed and with no decisions. Its counts stay if only its cut-off or policy changed."""
    edited = edited_parts(model)
    if edited and set(edited) <= {"cutoff", "policy"}:
        return _with_one_cutoff(model, edited)
    return without_figures(model)


def remove_seal(model: "Model") -> "Model":
    """Without its seal. A model with no decisions may be edited freely, so its two cut-offs are made to agree."""
    if model.decisions or not model.cutoff:
        return replace(model, seal=None)
    seal = model.seal or {}
    return _with_one_cutoff(model, [part for part in ("cutoff", "policy") if seal.get(part) != model.part_hashes[part]])


def _with_one_cutoff(model: "Model", edited: list[str]) -> "Model":
    """The cut-off is written twice, in the model and in its policy. The one that was edited holds."""
    model = replace(model, decisions=None, seal=None)
    if not ((policy := model.policy) and model.can_decide):
        return model
    stated, applied = policy.decision.cutoff, model.probability_cutoff
    if "cutoff" in edited and "policy" in edited and stated not in (None, applied):
        raise Tree2CodeError(f"The model's cut-off is {applied}, and its policy's is {stated}. Make them the same.")
    if "cutoff" in edited:
        ways = {**dict.fromkeys(WAYS_TO_A_CUTOFF), "cutoff": applied}
        return replace(model, policy=_with_decision_keys(policy, **ways))
    if "policy" not in edited or not model.cutoff or model.n_scores == 1:
        return model
    # Without a cut-off, the policy's way of choosing one is applied again.
    return replace(model, cutoff=None if stated is None else replace(model.cutoff, threshold=stated))


def _with_decision_keys(policy: Policy, **changes: Any) -> Policy:
    return msgspec.structs.replace(policy, decision=msgspec.structs.replace(policy.decision, **changes))

"""Says which parts of a model changed, from its trees to its grades, each with its state before and after."""

from collections import Counter
from collections.abc import Hashable, Iterator
from typing import get_args

import numpy as np

from tree2code.errors import Tree2CodeError
from tree2code.ir import Model, Tree
from tree2code.ir.document import model_id
from tree2code.reports.changes.classes import Lineup
from tree2code.reports.changes.overrides import override_changes, overrides_of
from tree2code.reports.changes.results import Part, PartChange, Version
from tree2code.reports.changes.rules import KeyedRules
from tree2code.reports.changes.settings import setting_changes
from tree2code.wording import words

_CUTOFF_DECIMALS = 12  # enough to hide the rounding error of 1 - p
_CALIBRATIONS = {"platt": "Platt scaling", "isotonic": "isotonic", "refresh": "the rates that a refresh counted"}


def version_of(model: Model) -> Version:
    """Return what identifies a model."""
    try:
        identifier = model_id(model)
    except Tree2CodeError:  # it was edited in memory, or its policy was never applied
        identifier = None
    policy = model.policy
    name, version = (policy.name, policy.version) if policy else (None, None)
    return Version(name, version, identifier, len(model.trees), model.n_leaves)


def describe_size(trees: int, leaves: int) -> str:
    """Return what kind of model it is, and how large."""
    if trees == 1:
        return f"a tree of {words.count_of(leaves, 'rule')}"
    return f"an ensemble of {trees:,} trees"


def policy_changes(old: Model, new: Model, lineup: Lineup, has_same_trees: bool) -> list[PartChange]:
    """Return all that changed apart from the trees and their outputs, in the order of `Part`."""
    cutoffs = _cutoff(old, lineup.old_bad), _cutoff(new, lineup.new_bad)
    states: list[tuple[Part, str, str | None, str | None]] = [
        ("calibration", "Calibration", _calibration(old), _calibration(new)),
        ("cutoff", "Cut-off", *_cutoff_texts(cutoffs)),
        ("referral_band", "Start of the referral band", _band_start(old), _band_start(new)),
    ]
    changes = [PartChange.between(part, name, was, now) for part, name, was, now in states if was != now]
    if cutoffs[0] == cutoffs[1]:
        changes += _cutoff_within_a_step(old, new)
    if has_same_trees and old.decisions and new.decisions and not _rank_reasons_alike(old, new):
        was, now = "as measured for the old model", "measured again, with another result"
        changes.append(PartChange("ranking", "Ranking of reasons", "altered", was, now))
    changes += override_changes(old, new)
    changes += setting_changes(old, new)
    return sorted(changes, key=lambda change: get_args(Part).index(change.part))


def unchanged_parts(old: Model, new: Model, changes: list[PartChange]) -> list[Part]:
    """Return the parts that the models have, and in which they do not differ."""
    changed = {change.part for change in changes}
    old_reasons, new_reasons = ({override.reason for override in overrides_of(model)} for model in (old, new))
    if old_reasons != new_reasons:
        changed.add("reasons")
    held = {*_parts_held(old), *_parts_held(new)}
    return [part for part in get_args(Part) if part in held and part not in changed]


def _parts_held(model: Model) -> list[Part]:
    policy = model.policy if model.decisions else None
    states: dict[Part, object] = {
        "tree": True,
        "probabilities": True,
        "calibration": _calibration(model),
        "cutoff": model.can_decide,
        "referral_band": _band_start(model),
        "overrides": overrides_of(model),
        "reasons": policy,
        "score": policy and policy.score,
        "grades": policy and policy.grades,
    }
    return [part for part, state in states.items() if state]


def _outputs_name(model: Model) -> str:
    return "Probabilities" if model.classes else "Predicted values"


def single_tree_changes(
    old: Model, new: Model, lineup: Lineup, rules: tuple[KeyedRules, KeyedRules], same_outputs: bool
) -> Iterator[PartChange]:
    """Yield the changes to a tree's conditions and its outputs. With `same_outputs`, they score every row alike."""
    old_rules, new_rules = rules
    kept = [key for key in new_rules if key in old_rules]
    is_same_tree = old_rules.keys() == new_rules.keys()
    if not is_same_tree:
        was, now = (words.count_of(model.n_leaves, "rule") for model in (old, new))
        yield PartChange("tree", "Tree", "altered", was, f"{now}\n{len(kept):,} with the same conditions as before")

    n_moved = sum(not np.array_equal(old_rules[key].outputs, new_rules[key].outputs) for key in kept)
    if same_outputs or (is_same_tree and not n_moved):
        return
    was, now = _output_range(old, lineup.old_bad), _output_range(new, lineup.new_bad)
    if n_moved:
        now += f"\nchanged in {n_moved:,} of the {words.count_of(len(kept), 'rule')} with the same conditions"
    yield PartChange("probabilities", _outputs_name(new), "altered", was, now)


def _output_range(model: Model, bad_class: int | None) -> str:
    of_rules = model.outputs(model.node_scores[model.only_tree.leaves])
    if bad_class is not None:
        of_rules = of_rules[:, bad_class]
    in_words = words.percent if model.classes else words.rounded
    return f"lowest {in_words(float(of_rules.min()))}, highest {in_words(float(of_rules.max()))}"


def ensemble_changes(old: Model, new: Model, lineup: Lineup) -> Iterator[PartChange]:
    """Yield the changes to the trees and their outputs, where at least one of the models is an ensemble."""
    old_trees, new_trees = (Counter(_tree_identity(model, tree) for tree in model.trees) for model in (old, new))
    is_in_order = list(lineup.new_of_old) == sorted(lineup.new_of_old)
    has_same_start = (old.base, old.divisor) == (new.base, new.divisor)
    if old_trees != new_trees or not has_same_start or not is_in_order:
        was, now = (describe_size(len(model.trees), model.n_leaves) for model in (old, new))
        if not (old.is_single_tree or new.is_single_tree):
            now += f", {(old_trees & new_trees).total():,} of them as before"
        yield PartChange("tree", "Trees", "altered", was, now)
        yield PartChange("probabilities", _outputs_name(new), "altered", "from the old trees", "from the new trees")
    elif (old.link, old.curve) != (new.link, new.curve):
        was, now = "the raw score through one curve", "the same raw score through another"
        yield PartChange("probabilities", _outputs_name(new), "altered", was, now)


def _tree_identity(model: Model, tree: Tree) -> Hashable:
    """Return what is equal for two trees with the same splits and leaves, however their models order the inputs."""
    features = [model.features[index] for index in tree.feature[tree.splits].tolist()]
    categories = [
        frozenset(model.features[tree.feature[node]].categories[position] for position in positions)
        for node, positions in tree.left_categories.items()
    ]
    arrays = (tree.threshold, tree.left, tree.right, tree.missing_left, tree.unseen_left, tree.value[tree.leaves])
    names = tuple(feature.name for feature in features)
    contents = tuple(array.tobytes() for array in arrays)
    return names, contents, tuple(categories), tuple(tree.exceptions.items()), tree.first_score


def _calibration(model: Model) -> str | None:
    calibration = model.provenance.calibration
    return _CALIBRATIONS[calibration.method] if calibration else None


def _cutoff(model: Model, bad_class: int | None) -> float | None:
    """Return the probability of the bad class above which a two-class model predicts it."""
    if bad_class is None:
        return None
    cutoff = model.probability_cutoff if bad_class == model.positive else 1 - model.probability_cutoff
    if model.policy and model.decisions and model.policy.decision.cutoff is not None and bad_class == model.positive:
        cutoff = model.policy.decision.cutoff  # after an isotonic calibration, the model's own lies on a step below it
    return round(cutoff, _CUTOFF_DECIMALS)


def _cutoff_texts(cutoffs: tuple[float | None, float | None]) -> tuple[str | None, str | None]:
    """Return two cut-offs to four digits, or in full if only that tells them apart."""
    was, now = (None if cutoff is None else words.percent_or_about(cutoff) for cutoff in cutoffs)
    if was == now:
        was, now = (None if cutoff is None else words.exact_percent(cutoff) for cutoff in cutoffs)
    return was, now


def _cutoff_within_a_step(old: Model, new: Model) -> Iterator[PartChange]:
    """Yield the move of an ensemble's cut-off among raw scores to which an isotonic curve gives one probability."""
    if old.curve and old.curve == new.curve and old.cutoff and new.cutoff and old.cutoff != new.cutoff:
        was, now = (f"a raw score of {words.number(cutoff.threshold)}" for cutoff in (old.cutoff, new.cutoff))
        yield PartChange("cutoff", "Cut-off", "altered", was, now)


def _rank_reasons_alike(old: Model, new: Model) -> bool:
    """Return whether the same trees choose the same reasons. Those are measured on rows, and other rows may differ."""
    if old.is_single_tree:
        was, now = (
            sorted([factor.inputs for factor in factors] for factors in model.grounds.factors.values())
            for model in (old, new)
        )
        return was == now
    has_same_means = old.grounds.node_means == new.grounds.node_means
    return has_same_means and old.grounds.reference_contributions == new.grounds.reference_contributions


def _band_start(model: Model) -> str | None:
    if model.policy and model.decisions and model.policy.decision.refer_above is not None:
        return words.exact_percent(model.policy.decision.refer_above)
    return None

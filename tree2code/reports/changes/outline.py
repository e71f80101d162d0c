"""Says in sentences how two models were lined up and, where they have no rules to compare, how they differ in kind."""

from collections.abc import Iterator

from tree2code.ir import Model
from tree2code.policy.reasons import decision_order
from tree2code.reports.changes.classes import Lineup, positive_label
from tree2code.tables.column_names import loose_name
from tree2code.wording import words

_MAX_INPUTS_LISTED = 10


def describe_lineup(old: Model, new: Model, lineup: Lineup) -> Iterator[str]:
    """Yield how the classes and the decisions were matched, unless both models spell them alike."""
    pairs = [
        (words.literal(label), words.literal(new.classes[index]))
        for label, index in zip(old.classes, lineup.new_of_old, strict=True)
    ]
    if any(was != now for was, now in pairs):
        how = "their labels" if lineup.by == "label" else "each model's positive class"
        sentence = f"The classes are lined up by {how}: {_describe_pairs(pairs)}."
        if lineup.old_bad is not None:
            sentence += f" The bad outcome is {' or '.join(dict.fromkeys(pairs[lineup.old_bad]))}."
        yield sentence
    if lineup.new_bad is not None and (lineup.old_bad, lineup.new_bad) != (old.positive, new.positive):
        yield (
            f"The old model's positive class is {positive_label(old)}, and the new one's is {positive_label(new)}. "
            f"Here {words.literal(new.classes[lineup.new_bad])} is taken for the bad outcome."
        )
    if old.policy and old.decisions and new.policy and new.decisions:
        decisions = zip(decision_order(old.policy), decision_order(new.policy), strict=True)
        if renamed := [(words.quoted(was), words.quoted(now)) for was, now in decisions if was != now]:
            yield f"The decisions are lined up by what they mean: {_describe_pairs(renamed)}."


def _describe_pairs(pairs: list[tuple[str, str]]) -> str:
    return words.listing([f"the old {was} is the new {now}" for was, now in pairs], "and")


def describe_kinds(old: Model, new: Model) -> Iterator[str]:
    """Yield each model's size and cut-off, and the inputs that only one of them uses."""
    yield f"The old model is {_describe_kind(old)}. The new one is {_describe_kind(new)}."
    for side, model, other in (("old", old, new), ("new", new, old)):
        shared = set(map(loose_name, _used_names(other)))
        names = [words.name(name) for name in _used_names(model) if loose_name(name) not in shared]
        if len(names) > _MAX_INPUTS_LISTED:
            names[_MAX_INPUTS_LISTED:] = [f"{len(names) - _MAX_INPUTS_LISTED:,} more"]
        if names:
            yield f"Only the {side} model uses {words.listing(names, 'and')}."


def _used_names(model: Model) -> list[str]:
    return [model.features[index].name for index in model.used_features]


def _describe_kind(model: Model) -> str:
    kind = f"an ensemble of {len(model.trees):,} trees"
    if model.is_single_tree:
        kind = f"a tree of {words.count_of(model.n_leaves, 'rule')}"
    if not model.can_decide:
        return kind
    parts = [f"a cut-off of {model.probability_cutoff:.4g}"]
    if policy := model.policy:
        if policy.decision.refer_above is not None:
            parts.append(f"referrals above {policy.decision.refer_above:.4g}")
        if policy.overrides:
            parts.append(words.count_of(len(policy.overrides), "override"))
    return f"{kind}, with {words.listing(parts, 'and')}"

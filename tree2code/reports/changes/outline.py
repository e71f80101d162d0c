"""Says in sentences how two models were lined up, and which inputs only one of them uses."""

from collections.abc import Iterator

from tree2code.ir import Model
from tree2code.policy.reasons import decision_order
from tree2code.reports.changes.classes import Lineup, positive_label
from tree2code.tables.column_names import loose_name
from tree2code.wording import words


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


def describe_own_inputs(old: Model, new: Model) -> Iterator[str]:
    """Yield a sentence for each model that uses inputs which the other does not."""
    for side, model, other in (("old", old, new), ("new", new, old)):
        shared = {loose_name(other.features[index].name) for index in other.used_features}
        own = [index for index in model.used_features if loose_name(model.features[index].name) not in shared]
        if own:
            names = [words.input_name(model, index) for index in own]
            yield f"Only the {side} model uses {words.listing(names, 'and')}."

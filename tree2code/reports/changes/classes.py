"""Lines up the classes of two models, which may spell them differently.

Labels that say the same are matched: 1, 1.0, True and "yes", or "BAD" and "bad". Two classes with other labels are
matched by each model's positive class:

    old model             new model             lined up
    False, True           0, 1                  by label
    "bad", "good"         0, 1                  "bad" with 1, as both are positive
    0 (positive), 1       0, 1 (positive)       0 with 1, if each was named so for a target of its own
    "A", "B"              0, 1                  not until the user names the positive one of "A" and "B"
"""

from dataclasses import dataclass
from typing import Literal

from tree2code.analysis.labels import adverse_class, class_shown_by_labels, looks_like_good_class
from tree2code.errors import Tree2CodeError
from tree2code.ir import Label, Model
from tree2code.ir.values import category_text
from tree2code.tables.cells.number_notation import number_value
from tree2code.tables.column_names import loose_name
from tree2code.tables.datasets.categories import boolean_spellings, loose_text
from tree2code.wording import words

NAME_THE_BAD_CLASS = "Name its bad outcome with `tree2code import FILE --positive CLASS -o NEW`."


@dataclass(frozen=True)
class Lineup:
    """Which class of the old model is which of the new. A regression has none."""

    new_of_old: tuple[int, ...] = ()  # for each of the old model's classes, its index among the new one's
    by: Literal["label", "positive class"] = "label"
    new_bad: int | None = None  # of two classes, the index in the new model of the one whose rate is the bad rate

    @property
    def old_bad(self) -> int | None:
        """The index of the bad class in the old model."""
        return None if self.new_bad is None else self.new_of_old.index(self.new_bad)


def line_up(old: Model, new: Model) -> Lineup:
    """Return how the classes of two models correspond. Raise an error if they do not, or if that would be a guess."""
    by_label = match_labels(old, new)
    if old.positive is None or new.positive is None:
        if by_label is None:
            raise Tree2CodeError(
                f"The two models predict different classes: the old one {_predicts(old)}, and the new one "
                f"{_predicts(new)}. Compare models of one outcome."
            )
        return Lineup(by_label)

    if by_label is not None and (by_label[old.positive] == new.positive or _labels_mean_the_same(old, new)):
        takes_old = knows_bad_class(old) and not knows_bad_class(new)
        return Lineup(by_label, "label", by_label[old.positive] if takes_old else new.positive)
    _refuse_a_guess(old, new, labels_match=by_label is not None)
    return Lineup((0, 1) if old.positive == new.positive else (1, 0), "positive class", new.positive)


def match_labels(old: Model, new: Model) -> tuple[int, ...] | None:
    """Return the new model's index for each class of the old, or None unless their labels say the same."""
    for meanings in (_texts, _loose_meanings):
        of_old, of_new = meanings(old.classes), meanings(new.classes)
        if sorted(of_old) == sorted(of_new) and len(set(of_old)) == len(of_old):
            return tuple(map(of_new.index, of_old))
    return None


def _texts(classes: tuple[Label, ...]) -> list[str]:
    return [category_text(label) for label in classes]


def _loose_meanings(classes: tuple[Label, ...]) -> list[str]:
    """Return the labels with one spelling for each number, letter case and spacing, and for false and true."""
    numbers = [number_value(text) for text in _texts(classes)]
    texts = [
        loose_text(text) if number is None else category_text(number)
        for text, number in zip(_texts(classes), numbers, strict=True)
    ]
    truths = [boolean_spellings("0", "1").get(text) or text for text in texts]
    return truths if sorted(truths) == ["0", "1"] else texts


def _labels_mean_the_same(old: Model, new: Model) -> bool:
    """Return whether matching labels are one outcome. A 1 may be bad in one target, and good in another."""
    if _loose_meanings(old.classes) not in (["0", "1"], ["1", "0"]):
        return True
    return bool(old.target and new.target and loose_name(old.target) == loose_name(new.target))


def knows_bad_class(model: Model) -> bool:
    """Return whether a model's positive class was named or is plainly adverse, and so is more than a default."""
    is_plain = adverse_class(model.classes, model.target) == model.positive
    return model.positive_stated or model.decisions is not None or is_plain


def _refuse_a_guess(old: Model, new: Model, labels_match: bool) -> None:
    """Refuse to line up the positive classes unless both stand for the same outcome.

    A 1, true or yes is taken for the bad outcome, except beside a model for which that very label is the good one.
    """
    reads_as_good = {}
    for side, model in (("old", old), ("new", new)):
        assert model.positive is not None
        is_customary = class_shown_by_labels(model.classes) == model.positive and not labels_match
        if not (knows_bad_class(model) or is_customary):
            raise Tree2CodeError(
                f"The classes cannot be lined up: the {side} model does not say which of "
                f"{words.class_list(model)} is the bad outcome. {NAME_THE_BAD_CLASS}"
            )
        reads_as_good[side] = looks_like_good_class(model.classes, model.target, model.positive)
    if reads_as_good["old"] != reads_as_good["new"]:
        side, model = ("old", old) if reads_as_good["old"] else ("new", new)
        raise Tree2CodeError(
            f"The classes cannot be lined up: the {side} model's positive class, {positive_label(model)}, reads as "
            f"the good outcome, and the other model's does not. {NAME_THE_BAD_CLASS}"
        )


def positive_label(model: Model) -> str:
    """Return a two-class model's positive class, as it is printed."""
    assert model.positive is not None
    return words.literal(model.classes[model.positive])


def _predicts(model: Model) -> str:
    return f"has {words.class_list(model)}" if model.classes else "is a regression"

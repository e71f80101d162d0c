"""Settles the positive class before a model declines anyone: it is plain, or the user says, or we refuse."""

from collections.abc import Sequence
from dataclasses import replace

from tree2code.analysis.labels import adverse_class, class_shown_by_labels, positive_class
from tree2code.errors import Tree2CodeError
from tree2code.ir import Label, Model
from tree2code.ir.policy import DecisionPolicy, Policy
from tree2code.ir.values import category_text

_NAME_IT = "Name it with --positive."


def with_positive(model: Model, option: Label | None, policy: Policy | None, deciding: DecisionPolicy) -> Model:
    """An imported model with its positive class settled. A class that was stated for it before still stands."""
    stated = stated_class(model.classes, option, policy)
    if stated is None and model.positive_stated:
        return model
    declines = policy is not None and model.can_decide
    positive = required_class(model.classes, model.target, declines, deciding) if stated is None else stated
    if positive is None:
        return model
    return replace(model, positive=positive, positive_stated=stated is not None)


def stated_class(classes: Sequence[Label], option: Label | None, policy: Policy | None) -> int | None:
    """The class that --positive or the policy names. They may not differ, as the policy's directions speak of it."""
    in_policy = policy.positive if policy else None
    named = [positive_class(classes, wanted=label) for label in (option, in_policy) if label is not None]
    if len(set(named)) > 1:
        raise Tree2CodeError(
            f"--positive is {option!r}, and the policy says positive = {in_policy!r}. Correct one, or leave it out."
        )
    return named[0] if named else None


def required_class(
    classes: Sequence[Label], target: str | None, declines: bool, deciding: DecisionPolicy
) -> int | None:
    """The positive class where nobody has named it. None if nothing hangs on it, so that a default will do."""
    if len(classes) != 2:
        return None
    if declines or deciding.approval_rate is not None or deciding.cost_ratio is not None:
        if (adverse := adverse_class(classes, target)) is None:
            remedy = "Name it with --positive, or with `positive` in the policy." if declines else _NAME_IT
            raise Tree2CodeError(f"{unclear_adverse_message(classes, target)} {remedy}")
        return adverse
    if deciding.sets_cutoff:
        if (shown := class_shown_by_labels(classes)) is None:
            raise Tree2CodeError(f"It is not plain whether the cut-off is for {_either(classes)}. {_NAME_IT}")
        return shown
    return None


def unclear_adverse_message(classes: Sequence[Label], target: str | None) -> str:
    subject = repr(target) if target else "the target"
    return f"It is not plain whether {_either(classes)} is the bad outcome of {subject}, which is what gets declined."


def _either(classes: Sequence[Label]) -> str:
    return " or ".join(repr(label) if isinstance(label, str) else category_text(label) for label in classes)


def refuse_new_positive_class(model: Model, has_new_policy: bool, has_rows: bool) -> None:
    """Refuse to keep a policy or figures that speak of the class that was the positive one."""
    assert model.positive is not None
    was = f"The model was made with {model.classes[model.positive]!r} as its positive class"
    if model.policy and not has_new_policy:
        raise Tree2CodeError(f"{was}, and declines it. Train it again, or pass --data and a new --policy.")
    if model.provenance.data and not has_rows:
        raise Tree2CodeError(f"{was}, and its figures are for that. Pass --data to measure it again.")

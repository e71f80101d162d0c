"""Settles which of two classes is the positive one: the adverse outcome, which is what gets declined.

A wrong guess would decline the good applicants, so there are only three results:

1. The user has named it, with --positive or in the policy.
2. The words make it plain, as "bad" against "good" does, or 1 in a column called `defaulted`.
3. The command stops, and asks for it.

A model with no policy and no cut-off declines nobody. For it a default class will do.
"""

from collections.abc import Sequence
from dataclasses import replace

from tree2code.analysis.labels import adverse_class, class_shown_by_labels, positive_class
from tree2code.errors import Tree2CodeError
from tree2code.ir import Label, Model
from tree2code.ir.policy import DecisionPolicy, Policy
from tree2code.ir.values import category_text

_NAME_IT = "Name it with --positive."
_NAME_IT_EITHER_WAY = "Name it with --positive, or with `positive` in the policy."


def settle_positive_class(model: Model, option: Label | None, policy: Policy | None, request: DecisionPolicy) -> Model:
    """Return an imported model with its positive class settled. `option` is the value of --positive.

    A class that was stated for the model earlier stands, unless another is stated now.
    """
    stated = stated_class(model.classes, option, policy)
    if stated is not None:
        return replace(model, positive=stated, positive_stated=True)
    if model.positive_stated:
        return model
    will_decide = model.decides_under(policy)
    inferred = infer_positive_class(model.classes, model.target, will_decide, request)
    return model if inferred is None else replace(model, positive=inferred)


def stated_class(classes: Sequence[Label], option: Label | None, policy: Policy | None) -> int | None:
    """Return the index of the class that --positive or the policy names, or None if neither names one.

    The option may not overrule the policy, whose directions and reasons were written for its own class.
    """
    in_policy = policy.positive if policy else None
    named = [positive_class(classes, wanted=label) for label in (option, in_policy) if label is not None]
    if len(set(named)) > 1:
        raise Tree2CodeError(
            f"--positive is {option!r}, and the policy says positive = {in_policy!r}. Correct one, or leave it out."
        )
    return named[0] if named else None


def infer_positive_class(
    classes: Sequence[Label], target: str | None, will_decide: bool, request: DecisionPolicy
) -> int | None:
    """Return the index of the class that the labels and the target's name show to be the positive one.

    Return None if no decision or cut-off depends on it. If one does and the words leave doubt, raise an error.
    """
    if len(classes) != 2:
        return None
    speaks_of_approvals = any(
        goal is not None for goal in (request.approval_rate, request.bad_rate, request.cost_ratio)
    )
    if will_decide or speaks_of_approvals:
        adverse = adverse_class(classes, target)
        if adverse is None:
            remedy = _NAME_IT_EITHER_WAY if will_decide else _NAME_IT
            raise Tree2CodeError(f"{unclear_adverse_message(classes, target)} {remedy}")
        return adverse
    if request.sets_cutoff:  # any other cut-off needs a class that it is about, which need not be a bad outcome
        shown = class_shown_by_labels(classes)
        if shown is None:
            raise Tree2CodeError(f"It is not plain whether the cut-off is for {_either_label(classes)}. {_NAME_IT}")
        return shown
    return None


def unclear_adverse_message(classes: Sequence[Label], target: str | None) -> str:
    """Return the sentence which says that the labels do not show the adverse class."""
    subject = repr(target) if target else "the target"
    labels = _either_label(classes)
    return f"It is not plain whether {labels} is the bad outcome of {subject}, which is what gets declined."


def _either_label(classes: Sequence[Label]) -> str:
    return " or ".join(map(_label_text, classes))


def _label_text(label: Label) -> str:
    return repr(label) if isinstance(label, str) else category_text(label)


def refuse_new_positive_class(model: Model, has_new_policy: bool, has_rows: bool) -> None:
    """Refuse to change a model's positive class while it keeps a policy or figures that are about the old one."""
    assert model.positive is not None
    if model.grounds.flipped and has_rows:  # this restores the class that its policy declines
        return
    refuse_if_flipped(model)
    made_with = f"The model was made with {model.classes[model.positive]!r} as its positive class"
    if model.policy and not has_new_policy:
        raise Tree2CodeError(f"{made_with}, and declines it. Train it again, or pass --data and a new --policy.")
    if model.provenance.data and not has_rows:
        raise Tree2CodeError(f"{made_with}, and its figures are for that. Pass --data to measure it again.")


def refuse_if_flipped(model: Model) -> None:
    """Refuse a model whose positive class is not the class that its policy declines, as a format 1 file's may be.

    Its stored decisions still hold. But they cannot be stated rule by rule, since a rule declines when it predicts
    the positive class.
    """
    if not model.grounds.flipped:
        return
    assert model.positive is not None
    positive = _label_text(model.classes[model.positive])
    declined = _label_text(model.classes[1 - model.positive])
    raise Tree2CodeError(
        f"The model's positive class is {positive}, but its policy declines {declined}: an earlier release changed "
        f"the class and kept the decisions. Run `tree2code import FILE --data DATA -o NEW` with --positive {declined} "
        "to change it back."
    )

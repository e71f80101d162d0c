"""Words a model's cut-off, what it was tuned for, and any referral band. The verifier reads the two edges back."""

from collections.abc import Iterator

from tree2code.backends.sheet.cutoff_table import cutoff_text
from tree2code.ir import Model
from tree2code.policy.scales import cuts_inside_a_step
from tree2code.policy.tuning import is_tuned
from tree2code.wording import words


def cutoff_sentences(model: Model) -> Iterator[str]:
    """Yield the paragraphs, of which a model without two classes has none."""
    if model.positive is None:
        return
    yield " ".join([_cutoff_sentence(model, model.positive), *_goal_sentences(model)])
    decision = model.policy.decision if model.policy and model.decisions else None
    if decision and decision.refer_above is not None:
        yield (
            f"The referral band runs from a probability of {words.exact_percent(decision.refer_above)} to the "
            f"cut-off. Above the first, the model decides {words.quoted(decision.refer)}, with the reason "
            f"{words.quoted(decision.refer_reason)}."
        )


def _cutoff_sentence(model: Model, positive: int) -> str:
    class_above = model.cutoff.above if model.cutoff else 1
    # A tree's rule may have just the cut-off's probability. It then predicts the class that is not above.
    side = "At that or above" if model.is_single_tree and class_above != positive else "Above that"
    result = f"predicts {words.literal(model.classes[positive])}"
    if model.policy and model.decisions:
        result += f" and decides {words.quoted(model.policy.decision.decline)}"
    sentence = f"The cut-off is a probability of {cutoff_text(model)}. {side}, the model {result}."
    if model.decisions:
        sentence += " If it cannot give a true reason, as when that value is missing, it refers the row instead."
    if not model.is_single_tree and cuts_inside_a_step(model):
        sentence += " Many rows have just that probability, and their raw scores put them on one side or the other."
    return sentence


def _goal_sentences(model: Model) -> Iterator[str]:
    tuning = model.provenance.tuning
    if tuning is None or not is_tuned(model):
        return
    if tuning.bad_rate is not None:
        bad_rate = words.exact_percent(tuning.bad_rate)
        goal = f"to approve as many rows as it can with a bad rate of at most {bad_rate} among them"
    elif tuning.approval_rate is not None:
        goal = f"to approve at least {words.exact_percent(tuning.approval_rate)} of the rows"
    elif tuning.recall is not None:
        goal = f"to decline at least {words.exact_percent(tuning.recall)} of the bad rows"
    elif tuning.cost_ratio is not None:
        goal = f"for the least cost, if a wrong approval costs {words.number(tuning.cost_ratio)} wrong declines"
    else:
        goal = "for the best F1 score"
    yield f"The cut-off was tuned {goal}."

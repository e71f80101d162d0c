"""Words the section that tells a reader how to look up one applicant."""

from collections.abc import Iterator

from tree2code.ir import Model
from tree2code.wording.section import Section

_PHRASES = (
    'A condition that ends "or missing" is also met by an applicant who lacks the input. One that ends "(not missing)" '
    'is not. A "new value" is one that the model never saw. Inputs, in the appendix, says how each value is read.'
)


def guide_section(model: Model) -> Section:
    """Return the section. A tree's steps can be followed by hand, and an ensemble's need the computer's sum."""
    steps = [*_override_steps(model), *(_tree_steps(model) if model.is_single_tree else _ensemble_steps(model))]
    paragraphs = [f"{number}. {step}" for number, step in enumerate(steps, 1)]
    if not model.is_single_tree:
        return Section("How an applicant is scored", [*paragraphs, _PHRASES, _explain_sentence("contributions")])
    outputs = "The output rule_id of a scored row is the number of its rule"
    if _has_overrides(model):
        outputs += ", and override_id that of its policy rule"
    closing = f"{outputs}. {_explain_sentence('rule')}"
    return Section("How to find an applicant's rule", [*paragraphs, _PHRASES, closing])


def _has_overrides(model: Model) -> bool:
    return bool(model.decisions and model.policy and model.policy.overrides)


def _explain_sentence(subject: str) -> str:
    return f"The command tree2code explain gives one row's {subject}, with the row's own values."


def _override_steps(model: Model) -> Iterator[str]:
    if _has_overrides(model):
        yield (
            "Try the policy rules in order. If the applicant meets every condition of one, it gives the decision and "
            "the reason, and you can stop."
        )


def _tree_steps(model: Model) -> Iterator[str]:
    yield (
        "Start at line 1 of the tree. If a line is true of the applicant, go on to the next. If it is not, go to the "
        'line in its column "If not". Stop at a line that is true and names a rule.'
    )
    if not model.decisions:
        yield "Look that rule up under Rules. It gives the prediction, and how the rule's rows turned out."
        return
    yield (
        "Look that rule up under Rules. It gives the probability and the decision, and for a decline the reasons, "
        "the most important first."
    )
    yield (
        'If the rule has lines that start with "Instead", read them in order. The first one that fits the applicant '
        "and names a decision takes the place of the rule's. The others only change the words of a reason."
    )


def _ensemble_steps(model: Model) -> Iterator[str]:
    result = "a probability" if model.classes else "the prediction"
    yield (
        f"Each of the {len(model.trees):,} trees gives the applicant an amount. Their sum is the raw score, which is "
        f"turned into {result}. That takes a computer: Steps, in the appendix, has the exact arithmetic."
    )
    if not model.decisions:
        return
    yield "The probability gives the decision, as the section Decisions shows."
    yield (
        "A declined applicant's reasons are the inputs, up to four, that raised the risk most. Under Reason wordings, "
        "find the input and the line that fits the applicant's value. A line that is a referral refers the applicant."
    )

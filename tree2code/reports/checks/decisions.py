"""Checks of who is approved and who is declined."""

from collections.abc import Iterator

import numpy as np

from tree2code.analysis.labels import looks_like_good_class
from tree2code.ir import Model
from tree2code.ir.metadata import Finding, Severity
from tree2code.ir.policy import Policy
from tree2code.policy.adverse import stated_class
from tree2code.policy.reasons import codes_caught_as_amounts
from tree2code.reports.checks.findings import with_remedy
from tree2code.reports.verdicts import is_in_band
from tree2code.wording import words


def check_adverse_class(model: Model, policy: Policy | None) -> Iterator[Finding]:
    """Check that the class which the model declines is the bad outcome.

    It fails if the policy names the other class. It also fails if the declined class reads as the good outcome,
    such as "repaid", but only warns of that if the user named the class.
    """
    if model.positive is None:
        return
    label = words.literal(model.classes[model.positive])
    if policy and stated_class(model.classes, None, policy) not in (None, model.positive):
        fact = f"The model treats {label} as the bad outcome, but the policy names the other outcome as bad."
        remedy = "Correct `positive` in the policy, or make the model again with this policy."
        yield with_remedy("failure", "adverse class", fact, remedy)
    if model.decisions and looks_like_good_class(model.classes, model.target, model.positive):
        level: Severity = "warning" if model.positive_stated else "failure"
        fact = (
            f"The model declines those for whom {words.target(model)} is likely to be {label}, "
            "which reads as the good outcome."
        )
        yield with_remedy(level, "adverse class", fact, "If it is, name the bad one with --positive.")


def check_overridden_codes(model: Model) -> Iterator[Finding]:
    """Warn of each special code that an override approves because its number falls in a range of amounts.

    Only an override without a reason does that. One with a reason refers such a code.
    """
    if not (model.policy and model.decisions):
        return
    for number, override in enumerate(model.policy.overrides, 1):
        if override.decision != "approve" or override.reason:
            continue
        for feature_index, code in codes_caught_as_amounts(model, model.policy, override):
            fact = (
                f"Policy rule P{number} approves rows whose {words.input_name(model, feature_index)} is "
                f"{words.value(model, feature_index, code)}, which is a code and not an amount."
            )
            remedy = (
                f"If that is meant, add one_of = [{words.number(code)}] to its test. To refer them, give it a reason."
            )
            yield with_remedy("warning", "special code", fact, remedy)


def check_idle_splits(model: Model) -> Iterator[Finding]:
    """Count the splits under which every leaf predicts the same class, and is on one side of any referral band.

    It warns if all of the tree's splits are such, and never fails.
    """
    tree = model.only_tree
    n_splits = len(tree.splits)
    if not model.classes or not n_splits:
        return
    referral = model.n_outputs  # counts as one more class
    answers = np.where(is_in_band(model, model.node_scores), referral, model.class_indices(model.node_scores))
    leaves_by_answer = tree.sum_below(np.eye(referral + 1)[answers])
    n_answers_below = np.count_nonzero(leaves_by_answer[tree.splits], axis=1)
    n_idle = int(np.sum(n_answers_below == 1))
    if n_idle:
        message = f"{n_idle:,} of {n_splits:,} splits change no decision. They only refine the probability."
        yield Finding("warning" if n_idle == n_splits else "note", "idle splits", message)

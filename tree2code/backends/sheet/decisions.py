"""Words the lines of a rule that give its decision, reasons and exceptions.

    Decision: "DECLINE"
    Reason 1: "Debts are too high for the income" (code "DTI", +24.7 points)
    Instead, decide "REFER" with the one reason "Debt ratio is missing" if Debt ratio is missing

The verifier scores rows by all of these lines but the notes.
"""

from collections.abc import Iterator

from tree2code.analysis.counting import sample_role
from tree2code.backends.sheet.arithmetic import factor_name
from tree2code.backends.sheet.node_outputs import shown_outputs
from tree2code.ir import Model
from tree2code.ir.decisions import MAX_REASONS
from tree2code.ir.policy import Policy
from tree2code.ir.regions import Region
from tree2code.policy.lowering import outcomes_within
from tree2code.policy.reasons import (
    RuleDecision,
    decision_order,
    factors_of,
    predicts_positive,
    rule_decision,
)
from tree2code.wording import words
from tree2code.wording.conditions import condition_in_words


def decision_lines(model: Model, leaf: int, region: Region) -> Iterator[str]:
    """Yield a rule's decision, reasons and exceptions. Without a policy, yield a note of what raises its output."""
    if not (model.policy and model.decisions):
        if names_factors(model, leaf):
            yield _top_factors_note(model, leaf)
        return
    decision = rule_decision(model, model.policy, leaf, region)
    yield f"Decision: {words.quoted(decision.decision)}"
    yield from reason_lines(model, decision)
    yield from exception_lines(model, model.policy, decision)
    counts = counted_decisions(model, leaf)
    if any(word != decision.decision for word in counts):
        breakdown = words.listing([f"{count:,} {words.quoted(word)}" for word, count in counts.items()], "and")
        yield f"Note: after all exceptions and policy rules, its {sample_role(model)} rows get {breakdown}"


def decisions_in_brief(model: Model, leaf: int, region: Region) -> str:
    """Return how a rule's counted rows are decided, as in "231 DECLINE, 113 REFER", or "DECLINE" if all alike.

    Without counts, return the decisions that its rows can get.
    """
    counts = counted_decisions(model, leaf)
    if not counts:
        return words.listing(possible_decisions(model, region), "or")
    if len(counts) == 1:
        return next(iter(counts))
    return ", ".join(f"{count:,} {word}" for word, count in counts.items())


def decision_with_exceptions(model: Model, leaf: int, region: Region) -> str:
    """Return a rule's own decision, and how many of its rows get another: `"DECLINE", but 9 rows get "REFER"`."""
    assert model.policy
    own = rule_decision(model, model.policy, leaf, region).decision
    others = [
        f"{words.count_of(count, 'row')} {'gets' if count == 1 else 'get'} {words.quoted(word)}"
        for word, count in counted_decisions(model, leaf).items()
        if word != own
    ]
    return f"{words.quoted(own)}, but {words.listing(others, 'and')}" if others else words.quoted(own)


def possible_decisions(model: Model, region: Region) -> list[str]:
    """Return the decisions that a row in the region can get, in the policy's order."""
    assert model.policy and model.decisions
    possible = {outcome.decision for outcome in outcomes_within(model, model.decisions, region)}
    return [word for word in decision_order(model.policy) if word in possible]


def counted_decisions(model: Model, leaf: int) -> dict[str, int]:
    """Return how many of the leaf's counted rows get each decision, in the policy's order."""
    assert model.policy
    decision_counts = model.evaluation.decision_counts
    counts = decision_counts.by_leaf.get(leaf, {}) if decision_counts else {}
    return {word: counts[word] for word in decision_order(model.policy) if word in counts}


def reason_lines(model: Model, decision: RuleDecision) -> Iterator[str]:
    """Yield a line for each reason, with any code and points."""
    for number, reason in enumerate(decision.reasons, 1):
        line = f"Reason {number}: {words.quoted(reason.wording)}"
        remarks = [f"code {words.quoted(reason.code)}"] if reason.code else []
        if reason.points is not None:
            remarks.append(_points_text(model, reason.points))
        yield f"{line} ({', '.join(remarks)})" if remarks else line


def exception_lines(model: Model, policy: Policy, decision: RuleDecision) -> Iterator[str]:
    """Yield the lines that start with "Instead", and notes on how to read them where their order matters."""
    cases = decision.special_cases
    for case in cases:
        if case.reason_index is None:
            change = f"decide {words.quoted(policy.decision.refer)} with the one reason"
        else:
            change = f"reason {case.reason_index + 1} is"
        condition = condition_in_words(model, case.input, case.condition)
        yield f"Instead, {change} {words.quoted(case.wording)} if {condition}"
    reworded_reasons = [case.reason_index for case in cases if case.reason_index is not None]
    has_referral = len(reworded_reasons) < len(cases)
    if has_referral and len(cases) > 1:
        yield 'Note: read the "Instead" lines in order, and stop at the first that decides the row'
    if len(set(reworded_reasons)) < len(reworded_reasons):
        yield 'Note: of the "Instead" lines for one reason, the first that applies holds'


def names_factors(model: Model, leaf: int) -> bool:
    """Return whether the sheet says what raises a rule's output.

    It does for a rule that declines. Without decisions, the output must be above the average, and a prediction of a
    class must be of the positive one.
    """
    if not factors_of(model, leaf) or (model.classes and not predicts_positive(model, leaf)):
        return False
    return bool(model.decisions) or _is_above_average(model, leaf)


def _top_factors_note(model: Model, leaf: int) -> str:
    factors = factors_of(model, leaf)[:MAX_REASONS]
    phrases = [f"{factor_name(model, factor)} ({_points_text(model, factor.points)})" for factor in factors]
    return f"Note: it is above the average, and is raised most by {words.listing(phrases, 'and')}"


def _is_above_average(model: Model, leaf: int) -> bool:
    """Return whether the leaf's output is above the mean that its factors were measured from."""
    outputs = shown_outputs(model)
    if model.grounds.reference_mean is not None:
        return bool(outputs[leaf] > model.grounds.reference_mean)
    # A format 1 file does not record that mean, so it is worked out from the counts.
    tree = model.only_tree
    if not tree.counts:
        return False
    total_output = outputs[tree.leaves] @ tree.counts.rows[tree.leaves]
    return bool(outputs[leaf] * tree.counts.rows[0] > total_output)


def _points_text(model: Model, amount: float) -> str:
    """Return a Shapley value in percentage points, or for a regression in the target's units."""
    return f"{100 * amount:+.1f} points" if model.classes else f"+{words.rounded(amount)}"

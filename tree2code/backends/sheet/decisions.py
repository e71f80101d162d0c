"""A policy's overrides, and each rule's decision and reasons, in words that can be scored."""

from collections.abc import Iterator
from dataclasses import dataclass

from tree2code.analysis.counting import sample_role
from tree2code.ir import Model
from tree2code.ir.policy import MOST_REASONS, Policy
from tree2code.ir.regions import Region
from tree2code.policy.lowering import outcomes_within
from tree2code.policy.reasons import (
    RuleDecision,
    decision_order,
    factors_of,
    override_decision,
    override_region,
    predicts_positive,
    rule_decision,
)
from tree2code.wording import words
from tree2code.wording.conditions import IMPOSSIBLE, condition_in_words


@dataclass(frozen=True)
class PolicyRule:
    heading: str
    lines: list[str]


def describe_overrides(model: Model) -> Iterator[PolicyRule]:
    if not ((policy := model.policy) and model.decisions):
        return
    for at, override in enumerate(policy.overrides):
        tests = [condition_in_words(model, *test) for test in override_region(model, override).items()]
        ruled = override_decision(model, policy, override)
        if any(test.endswith(IMPOSSIBLE) for test in tests):  # only a format 1 file can hold one
            yield PolicyRule(f"P{at + 1}", ["No row can meet this policy rule."])
            continue
        lines = [f"If {tests[0]}", *(f"and {test}" for test in tests[1:])]
        lines += [f"then decide {words.quoted(ruled.decision)}", *_reason_lines(model, policy, ruled)]
        about = {"the owner is": override.owner, "the rationale is": override.rationale}
        lines += [f"Note: {key} {words.quoted(text)}" for key, text in about.items() if text]
        if model.evaluation.decision_counts:
            hits = model.evaluation.decision_counts.override_hits
            lines.append(f"Note: it decides {words.count_of(hits[at], f'{sample_role(model)} row')}")
        yield PolicyRule(f"P{at + 1}", lines)


def decision_lines(model: Model, leaf: int, region: Region) -> Iterator[str]:
    """With a policy, the decision and its reasons. Without, the inputs that raise the rule most."""
    if not (model.policy and model.decisions):
        yield from _raising_note(model, leaf)
        return
    ruled = rule_decision(model, model.policy, leaf, region)
    yield f"Decision: {words.quoted(ruled.decision)}"
    yield from _reason_lines(model, model.policy, ruled)
    counts = _counted_decisions(model, leaf)
    if counts.keys() - {ruled.decision}:
        split = words.listing([f"{count:,} {words.quoted(word)}" for word, count in counts.items()], "and")
        yield f"Note: after all exceptions and policy rules, its {sample_role(model)} rows get {split}"


def decisions_in_brief(model: Model, leaf: int, region: Region) -> str:
    """How a rule's counted rows are decided. Without counts, the decisions that its rows can get."""
    counts = _counted_decisions(model, leaf)
    if len(counts) > 1:
        return ", ".join(f"{count:,} {word}" for word, count in counts.items())
    return words.listing(list(counts) or decisions_within(model, region), "or")


def decisions_within(model: Model, region: Region) -> list[str]:
    """The decisions that rows of the region can get."""
    assert model.policy and model.decisions
    possible = {outcome.decision for outcome in outcomes_within(model, model.decisions, region)}
    return [word for word in decision_order(model.policy) if word in possible]


def _counted_decisions(model: Model, leaf: int) -> dict[str, int]:
    assert model.policy
    decision_counts = model.evaluation.decision_counts
    counts = decision_counts.by_leaf.get(leaf, {}) if decision_counts else {}
    return {word: counts[word] for word in decision_order(model.policy) if word in counts}


def _reason_lines(model: Model, policy: Policy, ruled: RuleDecision) -> Iterator[str]:
    for number, reason in enumerate(ruled.reasons, 1):
        line = f"Reason {number}: {words.quoted(reason.wording)}"
        if reason.points is not None:
            code = f"code {words.quoted(reason.code)}, " if reason.code else ""
            line += f" ({code}{_points(model, reason.points)})"
        yield line
    for each in ruled.special_cases:
        if each.replaces is None:
            change = f"decide {words.quoted(policy.decision.refer)} with the one reason"
        else:
            change = f"reason {each.replaces + 1} is"
        test = condition_in_words(model, each.input, each.condition)
        yield f"Instead, {change} {words.quoted(each.wording)} if {test}"
    changed = [each.replaces for each in ruled.special_cases]
    if len(changed) > 1 and None in changed:
        yield 'Note: read the "Instead" lines in order, and stop at the first that decides the row'
    reworded = [place for place in changed if place is not None]
    if len(set(reworded)) < len(reworded):
        yield 'Note: of the "Instead" lines for one reason, the first that applies holds'


def _raising_note(model: Model, leaf: int) -> Iterator[str]:
    """Only for a rule above the average, and with classes only for one that predicts the positive class."""
    factors = factors_of(model, leaf)[:MOST_REASONS]
    if not factors or (model.classes and not predicts_positive(model, leaf)) or not _is_above_average(model, leaf):
        return
    raising = []
    for factor in factors:
        inputs = " with ".join(words.input_name(model, model.input_positions[name]) for name in factor.inputs)
        raising.append(f"{inputs} ({_points(model, factor.points)})")
    yield f"Note: it is above the average, and is raised most by {words.listing(raising, 'and')}"


def _is_above_average(model: Model, leaf: int) -> bool:
    """Above the mean that the factors were measured from. A format 1 file has only counts to tell it by."""
    tree, outputs = model.only_tree, model.outputs(model.node_scores)[:, model.positive or 0]
    if model.grounds.reference_mean is not None:
        return bool(outputs[leaf] > model.grounds.reference_mean)
    if not tree.counts:
        return False
    return bool(outputs[leaf] * tree.counts.rows[0] > outputs[tree.leaves] @ tree.counts.rows[tree.leaves])


def _points(model: Model, amount: float) -> str:
    return f"{100 * amount:+.1f} points" if model.classes else f"+{words.rounded(amount)}"

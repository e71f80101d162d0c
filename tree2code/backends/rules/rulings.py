"""A policy's overrides, and each rule's decision and reasons, in words that can be scored."""

from collections.abc import Iterator
from dataclasses import dataclass

from tree2code.backends.rules import words
from tree2code.backends.rules.conditions import condition_in_words
from tree2code.ir import Model
from tree2code.ir.reasons import factors_of, override_outcome, override_region, ruling
from tree2code.ir.regions import Region


@dataclass(frozen=True)
class PolicyRule:
    heading: str
    lines: list[str]


def describe_overrides(model: Model) -> Iterator[PolicyRule]:
    if not (policy := model.policy):
        return
    for at, override in enumerate(policy.overrides):
        tests = [condition_in_words(model, *test) for test in override_region(model, override).items()]
        outcome = override_outcome(policy, override)
        lines = [
            f"If {tests[0]}",
            *(f"and {test}" for test in tests[1:]),
            f"then decide {words.quoted(outcome.decision)}",
        ]
        lines += [f"Reason 1: {words.quoted(reason)}" for reason in outcome.reasons]
        about = {"the owner is": override.owner, "the rationale is": override.rationale}
        lines += [f"Note: {key} {words.quoted(text)}" for key, text in about.items() if text]
        lines += [
            f"Note: it decides {words.counted(hits, 'training row')}"
            for hits in model.record.get("override_hits", [])[at : at + 1]
        ]
        yield PolicyRule(f"P{at + 1}", lines)


def ruling_lines(model: Model, leaf: int, region: Region) -> Iterator[str]:
    """With a policy, the decision and its reasons. Without, the inputs that raise the rule most."""
    if not (model.policy and model.decisions):
        raising = [
            f"{words.input_name(model, model.input_positions[names[0]])} ({_points(model, points)})"
            for names, points in factors_of(model, leaf)[:4]
        ]
        if raising and (not model.classes or model.class_indices(model.node_scores[leaf, None])[0] == model.positive):
            yield f"Note: raised above the average by {words.listing(raising, 'and')}"
        return
    ruled = ruling(model, model.policy, leaf, region)
    yield f"Decision: {words.quoted(ruled.decision)}"
    for number, reason in enumerate(ruled.reasons, 1):
        code = f"code {words.quoted(reason.code)}, " if reason.code else ""
        yield f"Reason {number}: {words.quoted(reason.wording)} ({code}{_points(model, reason.points)})"
    for each in ruled.provisos:
        change = f"decide {words.quoted(model.policy.decision.refer)} with the one reason"
        change = change if each.replaces is None else f"reason {each.replaces + 1} is"
        test = condition_in_words(model, each.input, each.condition)
        yield f"Instead, {change} {words.quoted(each.wording)} if {test}"


def _points(model: Model, amount: float) -> str:
    return f"{100 * amount:+.1f} points" if model.classes else f"{amount:+.4g}"

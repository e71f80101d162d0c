"""Compares two models' settings one by one: reasons, score, grades, how inputs are read, and the rest of a policy.

A setting that has no name here is listed under its key in the policy file, so that none changes in silence.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import structs

from tree2code.ir import Feature, Model
from tree2code.ir.policy import DecisionPolicy, Policy, label_of
from tree2code.reports.changes.results import Part, PartChange
from tree2code.wording import words

_INPUT_KEYS: dict[str, tuple[Part, str]] = {
    "reason": ("reasons", "Reason"),
    "code": ("reasons", "Reason code"),
    "group": ("reasons", "Reason group"),
    "reason_for": ("reasons", "Amounts that get the reason"),
    "when_missing": ("reasons", "Handling of a missing value"),
    "missing_reason": ("reasons", "Reason for a missing value"),
    "special_reasons": ("reasons", "Reasons of the special codes"),
    "special_referrals": ("reasons", "Referrals of the special codes"),
    "special": ("inputs", "Special codes"),
    "label": ("policy", "Label"),
    "unit": ("policy", "Unit"),
    "direction": ("policy", "Direction constraint"),
    "is_age": ("policy", "Treatment as an age"),
}
_DECISION_KEYS: dict[str, tuple[Part, str]] = {
    "refer_reason": ("reasons", "Reason in the referral band"),
    "reference": ("reasons", "Rows that reasons are measured against"),
    "tune": ("policy", "Measure that the cut-off is tuned for"),
    "recall": ("policy", "Recall that the cut-off aims at"),
    "approval_rate": ("policy", "Approval rate that the cut-off aims at"),
    "bad_rate": ("policy", "Bad rate that the cut-off aims at"),
    "cost_ratio": ("policy", "Cost ratio that the cut-off is tuned for"),
}
# The versions' names, the notes on how the models were lined up, and the other parts say what became of these.
_SAID_ELSEWHERE = {"format", "name", "version", "positive", "decision", "inputs", "overrides", "score", "grades"}
_DECISION_SAID_ELSEWHERE = {"calibration", "cutoff", "refer_above", "approve", "decline", "refer"}


def setting_changes(old: Model, new: Model) -> Iterator[PartChange]:
    """Yield each setting that differs. A model without a policy has every default."""
    was, now = old.policy or Policy(), new.policy or Policy()
    yield from _changes("score", "Score", _score(was), _score(now))
    yield from _changes("grades", "Grades", _grades(was), _grades(now))
    for key in DecisionPolicy.__struct_fields__:
        if key not in _DECISION_SAID_ELSEWHERE:
            part, name = _DECISION_KEYS.get(key, ("policy", _key_in_words(key)))
            yield from _changes(part, name, _text(getattr(was.decision, key)), _text(getattr(now.decision, key)))
    for key in Policy.__struct_fields__:
        if key not in _SAID_ELSEWHERE:
            yield from _changes("policy", _key_in_words(key), _text(getattr(was, key)), _text(getattr(now, key)))
    yield from _input_policy_changes(was, now)
    yield from _reading_changes(old, new)


def _changes(part: Part, name: str, was: str | None, now: str | None) -> Iterator[PartChange]:
    if was != now:
        yield PartChange.between(part, name, was, now)


def _input_policy_changes(old: Policy, new: Policy) -> Iterator[PartChange]:
    for column in dict.fromkeys([*new.inputs, *old.inputs]):
        was, now = old.for_input(column), new.for_input(column)
        label = words.name(now.label or was.label or column)
        for key, value in structs.asdict(now).items():
            part, name = _INPUT_KEYS.get(key, ("policy", _key_in_words(key)))
            yield from _changes(part, f"{name}: {label}", _text(getattr(was, key)), _text(value))


def _reading_changes(old: Model, new: Model) -> Iterator[PartChange]:
    """Yield the changes in how an input that both models use is read, which can move a row under the same splits."""
    used_by_old = {old.features[index].name: old.features[index] for index in old.used_features}
    for index in new.used_features:
        now = new.features[index]
        if was := used_by_old.get(now.name):
            label = words.name(label_of(new.policy, now))
            yield from _changes("inputs", f"Kind of value: {label}", _kind(was), _kind(now))
            yield from _changes("inputs", f"Counts as missing: {label}", _missing_numbers(was), _missing_numbers(now))


def _kind(feature: Feature) -> str:
    return "category" if feature.is_categorical else feature.kind


def _missing_numbers(feature: Feature) -> str | None:
    numbers = set(feature.missing_values)
    ranges = []
    if feature.missing_between:
        low, high = feature.missing_between
        if low == high:
            numbers.add(low)
        else:
            ranges.append(f"{words.rounded(low)} to {words.rounded(high)}")
    return (
        words.listing([*(words.number_or_date(feature, number) for number in sorted(numbers)), *ranges], "and") or None
    )


def _score(policy: Policy) -> str | None:
    if policy.score is None:
        return None
    base, odds, pdo = map(words.number, (policy.score.base, policy.score.odds, policy.score.pdo))
    return f"{base} points at {odds} good to 1 bad\n{pdo} more points double the odds"


def _grades(policy: Policy) -> str | None:
    limits = sorted((limit, name) for name, limit in policy.grades.items())
    return "\n".join(f"{words.quoted(name)} up to {words.exact_percent(limit)}" for limit, name in limits) or None


def _key_in_words(key: str) -> str:
    return "Banned columns" if key == "banned" else key.replace("_", " ").capitalize()


def _text(value: Any) -> str | None:
    """Return a setting's value in words, with a line for each item, or None if it is not set."""
    if isinstance(value, Mapping):
        return "\n".join(f"{words.number(code)}: {words.quoted(text)}" for code, text in sorted(value.items())) or None
    if isinstance(value, tuple):
        return "\n".join(map(words.literal, sorted(value))) or None
    return None if value is None else words.literal(value)

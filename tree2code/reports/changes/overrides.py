"""Finds the overrides that were added, removed, altered or reordered.

An override has no name, so each old one is matched with the new one that is most plainly the same: the one that is
equal to it, or else has its tests, or else its reason, or else tests the same columns.
"""

from collections.abc import Callable, Hashable, Iterator

from tree2code.ir import Model
from tree2code.ir.policy import Override
from tree2code.ir.values import category_text
from tree2code.policy.overrides import override_region
from tree2code.reports.changes.phrases import conditions_cell
from tree2code.reports.changes.results import PartChange
from tree2code.wording import words
from tree2code.wording.conditions import condition_in_words


def overrides_of(model: Model) -> tuple[Override, ...]:
    """Return the overrides that a model applies."""
    return model.policy.overrides if model.policy and model.decisions else ()


def override_changes(old: Model, new: Model) -> Iterator[PartChange]:
    """Yield the changes to the new model's overrides in their order, and then those that were removed."""
    old_overrides, new_overrides = overrides_of(old), overrides_of(new)
    old_of_new = _match(old_overrides, new_overrides)
    # One that only shifts, because another came or went, is still asked in the same order.
    in_same_order = dict(zip(sorted(old_of_new), sorted(old_of_new.values()), strict=True))
    for now, override in enumerate(new_overrides):
        name = f"Override P{now + 1}"
        if now not in old_of_new:
            yield PartChange("overrides", name, "added", None, _statement(new, override))
            continue
        was = old_of_new[now]
        if was != now:
            name += f" (was P{was + 1})"
        if _content(old_overrides[was]) != _content(override):
            yield PartChange(
                "overrides", name, "altered", _statement(old, old_overrides[was]), _statement(new, override)
            )
        if was != in_same_order[now]:
            yield PartChange("overrides", name, "reordered", _place(old, was), _place(new, now))
    for was, override in enumerate(old_overrides):
        if was not in old_of_new.values():
            yield PartChange("overrides", f"Old override P{was + 1}", "removed", _statement(old, override), None)


def _match(old: tuple[Override, ...], new: tuple[Override, ...]) -> dict[int, int]:
    """Return the old position of each new override that has one."""
    keys: list[Callable[[Override], Hashable]] = [_content, _tests, lambda override: override.reason, _columns]
    old_of_new: dict[int, int] = {}
    for key in keys:
        unmatched = {key(old[was]): was for was in reversed(range(len(old))) if was not in old_of_new.values()}
        unmatched.pop(None, None)  # two that have no reason are not alike for that
        for now, override in enumerate(new):
            if now not in old_of_new and key(override) in unmatched:
                old_of_new[now] = unmatched.pop(key(override))
    return old_of_new


def _tests(override: Override) -> Hashable:
    """Return an override's tests in a form that ignores their order, and that of their categories."""
    return frozenset(
        (test.column, test.above, test.at_most, frozenset(map(category_text, test.one_of or ())), test.missing)
        for test in override.when
    )


def _columns(override: Override) -> Hashable:
    return frozenset(test.column for test in override.when)


def _content(override: Override) -> Hashable:
    return _tests(override), override.decision, override.reason, override.code, override.owner, override.rationale


def _conditions(model: Model, override: Override) -> str:
    region = override_region(model, override)
    return conditions_cell([condition_in_words(model, index, condition) for index, condition in region.items()])


def _statement(model: Model, override: Override) -> str:
    assert model.policy
    decision = getattr(model.policy.decision, override.decision)
    texts = {"Reason": override.reason, "Code": override.code, "Owner": override.owner, "Rationale": override.rationale}
    details = [f"{label}: {words.quoted(text)}" for label, text in texts.items() if text]
    return "\n".join([_conditions(model, override), f"then {words.name(decision)}", *details])


def _place(model: Model, position: int) -> str:
    overrides = overrides_of(model)
    return "\n".join([f"Number {position + 1} of {len(overrides)}:", _conditions(model, overrides[position])])

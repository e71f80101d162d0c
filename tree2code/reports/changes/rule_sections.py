"""Words the rules that were added, removed and altered, as a table for each."""

from collections.abc import Sequence

from tree2code.reports.changes.phrases import ALL_IN_JSON, conditions_cell
from tree2code.reports.changes.results import Changes, RuleState
from tree2code.wording import words
from tree2code.wording.section import Section

MAX_RULES_LISTED = 50  # of each kind


def rules_section(changes: Changes) -> Section | None:
    """Return the rules that differ, or None if none does or the models have no rules."""
    if not (changes.rules and changes.rules.pairs):
        return None
    pairs = changes.rules.pairs
    added = [_rule_line(pair.new) for pair in pairs if pair.new and not pair.old]
    removed = [_rule_line(pair.old) for pair in pairs if pair.old and not pair.new]
    altered = [_alteration_line(pair.old, pair.new) for pair in pairs if pair.old and pair.new]
    summary = f"{len(added):,} added, {len(removed):,} removed and {len(altered):,} altered."
    tables = [
        ("Added rules", ["Rule", "Conditions and result"], added),
        ("Removed rules", ["Old rule", "Conditions and result"], removed),
        ("Altered rules", ["Rule", "Conditions, and what changed"], altered),
    ]
    subsections = [_listing(title, names, lines) for title, names, lines in tables if lines]
    return Section("Rules that changed", [summary], subsections=subsections)


def _listing(title: str, names: Sequence[str], lines: Sequence[Sequence[str]]) -> Section:
    notes = []
    if len(lines) > MAX_RULES_LISTED:
        rest = words.count_of(len(lines) - MAX_RULES_LISTED, "rule")
        notes.append(f"Not listed, past the limit of {MAX_RULES_LISTED}: {rest}. {ALL_IN_JSON}")
    return Section(title, notes, [names, *lines[:MAX_RULES_LISTED]])


def _rule_line(rule: RuleState) -> list[str]:
    return [f"R{rule.number}", "\n".join([conditions_cell(rule.conditions), *rule.result])]


def _alteration_line(old: RuleState, new: RuleState) -> list[str]:
    """Return the rule's conditions as they are now, any that it has lost, and its result before and now."""
    name = f"R{new.number}" if old.number == new.number else f"R{new.number} (was R{old.number})"
    lines = [conditions_cell(new.conditions)]
    lines += [f"Condition before: {condition}" for condition in old.conditions if condition not in new.conditions]
    if old.result == new.result:
        lines.append(f"Before and now, to these digits: {new.result[0]}")
    elif old.result[1:] == new.result[1:]:
        lines += [f"Before: {old.result[0]}", f"Now: {new.result[0]}"]
    else:
        lines += [*(f"Before: {line}" for line in old.result), *(f"Now: {line}" for line in new.result)]
    return [name, "\n".join(lines)]

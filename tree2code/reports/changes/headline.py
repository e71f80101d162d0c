"""The comparison in a sentence or two: which versions, what changed, and who is newly declined."""

from collections.abc import Sequence

from tree2code.reports.changes.phrases import adverse_answer, is_ruled_out, moves_into, newly
from tree2code.reports.changes.results import Changes, Part, Version, total
from tree2code.wording import words

_PART_NAMES: dict[Part, str] = {
    "tree": "the tree",
    "probabilities": "the probabilities",
    "calibration": "the method of calibration",
    "cutoff": "the cut-off",
    "referral_band": "the start of the referral band",
    "overrides": "the overrides",
    "reasons": "the wording of reasons",
    "ranking": "the ranking of reasons",
    "score": "the scale of the score",
    "grades": "the limits of the grades",
    "inputs": "the reading of inputs",
    "policy": "other settings of the policy",
}


def changes_headline(changes: Changes) -> str:
    """Return two sentences for the first page of the new model's rule sheet."""
    previous = version_name(changes.versions.old)
    return f"This version replaces {previous}, {_what_changed(changes)}. {effect_sentence(changes)}"


def version_name(version: Version) -> str:
    """Return a model's name, version and id, as far as it has them: `"Loans", version 2 (model 5d0c1f6e92ab)`."""
    names = []
    if version.name:
        names.append(words.quoted(version.name))
    if version.version:
        is_plain = version.version.replace(".", "").replace("-", "").isalnum()
        names.append(f"version {version.version if is_plain else words.quoted(version.version)}")
    identifier = f"model {version.model_id}" if version.model_id else "a model with no id"
    return f"{', '.join(names)} ({identifier})" if names else identifier


def part_names(changes: Changes, parts: Sequence[Part]) -> str:
    """Return some parts of the models as an English list."""
    names = dict(_PART_NAMES)
    if max(changes.versions.old.trees, changes.versions.new.trees) > 1:
        names["tree"] = "the trees"
    if not changes.answers:
        names["probabilities"] = "the predicted values"
    return words.listing([names[part] for part in dict.fromkeys(parts)], "and")


def _what_changed(changes: Changes) -> str:
    if not changes.changed:
        return "with no change to its trees or its policy"
    return f"with changes to {part_names(changes, [change.part for change in changes.changed])}"


def effect_sentence(changes: Changes) -> str:
    """Return the sentence that says how many are newly declined, or without rows whether any can be."""
    if changes.rows is None:
        return _effect_without_rows(changes)
    verb = "decided" if changes.has_decisions else "predicted"
    n_changed = changes.rows.changed
    of_rows = f"Of {words.count_of(changes.rows.rows, 'row')}, "
    if not n_changed:
        return f"{of_rows}none is {verb} differently."
    in_all = f"{n_changed:,} {_is_or_are(n_changed)} {verb} differently"
    if adverse := adverse_answer(changes):
        n_declined = total(move.counts for move in moves_into(changes, adverse)).rows
        how_many = f"{n_declined:,} {_is_or_are(n_declined)}" if n_declined else "none is"
        if n_declined == n_changed:
            return f"{of_rows}{how_many} {newly(changes, adverse)}, and no other is {verb} differently."
        return f"{of_rows}{how_many} {newly(changes, adverse)}, and {in_all} in all."
    return f"{of_rows}{in_all}."


def _effect_without_rows(changes: Changes) -> str:
    verb = "decided" if changes.has_decisions else "predicted"
    adverse = adverse_answer(changes)
    if is_ruled_out(changes):
        return f"No row can be {verb} differently."
    if adverse is None:
        return f"How many rows are {verb} differently was not counted."
    if not any(move.possible for move in moves_into(changes, adverse)):
        return f"No row can be {newly(changes, adverse)}."
    can = "may" if changes.regions is None else "can"
    return f"Some rows {can} be {newly(changes, adverse)}; how many was not counted."


def _is_or_are(count: int) -> str:
    return "is" if count == 1 else "are"

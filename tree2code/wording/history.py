"""Words a model's history: its edits and refreshes, each with its reason."""

from collections.abc import Iterator, Sequence

from tree2code.ir import Model
from tree2code.ir.metadata import Change, Revision
from tree2code.ir.regions import Region
from tree2code.wording import words
from tree2code.wording.conditions import condition_in_words


def conditions_in_words(model: Model, region: Region) -> tuple[str, ...]:
    """Return a region's condition on each input."""
    return tuple(condition_in_words(model, feature_index, condition) for feature_index, condition in region.items())


def place_in_words(conditions: Sequence[str]) -> str:
    """Return which rows meet some conditions. These may hold commas, so semicolons part them."""
    return f"where {'; and '.join(conditions)}" if conditions else "for all rows"


def history_lines(model: Model) -> list[str]:
    """Return the lines of every revision, oldest first."""
    revisions = enumerate(model.provenance.history, 1)
    return [line for number, revision in revisions for line in revision_lines(number, revision)]


def revision_lines(number: int, revision: Revision) -> Iterator[str]:
    """Yield a line that says what a revision was and why, and then a line for each thing that it did."""
    kind = "an edit" if revision.kind == "edit" else "a refresh"
    rows = words.count_of(revision.rows, "row")
    if revision.table:
        rows += f" of {words.quoted(revision.table)}"
    why = f"Why: {'; '.join(map(words.quoted, revision.why))}." if revision.why else "No reason was given."
    yield f"Revision {number} is {kind} of model {revision.previous}, counted on {rows}. {why}"
    for change in revision.changes:
        yield _describe_change(change)
    if revision.max_rules:
        yield f"The budget was set to {revision.max_rules:,} rules."
    if revision.recounted_all:
        yield _describe_recount(revision)


def _describe_change(change: Change) -> str:
    place = place_in_words(change.where)
    old_rules, new_rules = words.count_of(change.old_rules, "rule"), words.count_of(change.new_rules, "rule")
    if change.action == "threshold" and change.new_question == change.old_question:
        return f"Kept a threshold, {place}. It asks whether {change.new_question}."
    if change.action == "threshold":
        questions = f"It asks whether {change.new_question}. It asked whether {change.old_question}."
        return f"Moved a threshold, {place}. {questions}"
    if change.action == "prune":
        return f"Pruned {old_rules} to one, {place}. The split asked whether {change.old_question}."
    if change.action == "regrow":
        return f"Regrew {old_rules} as {new_rules}, {place}."
    replaced = "" if change.old_question is None else f" in place of {old_rules}"
    return f"Forced a split{replaced}, {place}. It asks whether {change.new_question}."


def _describe_recount(revision: Revision) -> str:
    exceptions = []
    if revision.thin_rules:
        exceptions.append(f"{revision.thin_rules:,} that had too few of them")
    if revision.pooled_rules:
        exceptions.append(f"{revision.pooled_rules:,} that would have broken a direction")
    if not exceptions:
        return "Every rule took its value from those rows."
    return f"The rules took their values from those rows, apart from {words.listing(exceptions, 'and')}."

"""The section Changes, as `diff` prints it and the rule sheet has it. What a reviewer needs first comes first."""

from collections.abc import Callable, Iterator

from tree2code.reports.changes.figure_sections import figure_sections
from tree2code.reports.changes.headline import effect_sentence, part_names, version_name
from tree2code.reports.changes.parts import describe_size
from tree2code.reports.changes.phrases import (
    CountColumns,
    adverse_answer,
    amount_text,
    answer_text,
    has_outcomes,
    is_ruled_out,
    move_text,
    real_moves,
)
from tree2code.reports.changes.region_sections import regions_section
from tree2code.reports.changes.results import Changes, Counts, PartChange, Version, total
from tree2code.reports.changes.rule_sections import rules_section
from tree2code.wording import words
from tree2code.wording.section import Section

_MAX_ANSWERS_ACROSS = 6  # with its first column and its totals, a wider table would not print
_Table = list[list[str]]


def changes_section(changes: Changes, old_file: str | None = None, new_file: str | None = None) -> Section:
    """Return all that differs between two models. Their files are named if they are given."""
    paragraphs = [
        f"Old: {_describe_version(changes.versions.old, old_file)}.",
        f"New: {_describe_version(changes.versions.new, new_file)}.",
    ]
    if changes.table:
        paragraphs.append(f"The rows are those of {changes.table}.")
    paragraphs.append(effect_sentence(changes))
    table: _Table = []
    if changes.rows is not None:
        paragraphs += _cautions(changes)
        table = _from_to_table(changes, "Rows", lambda counts: f"{counts.rows:,}")
    elif not is_ruled_out(changes):
        paragraphs += _describe_possible_moves(changes)
        table = _possible_moves_table(changes)
    parts = [
        _weights_section(changes),
        _what_changed_section(changes),
        _moves_section(changes),
        regions_section(changes),
        _causes_section(changes),
        *figure_sections(changes),
        rules_section(changes),
    ]
    return Section("Changes", paragraphs, table, [part for part in parts if part])


def _describe_version(version: Version, file: str | None) -> str:
    text = f"{version_name(version)}, {describe_size(version.trees, version.leaves)}"
    return f"{text}, in {file}" if file else text


def _cautions(changes: Changes) -> Iterator[str]:
    if changes.rows and changes.rows.opposite_orders:
        yield "The two models rank the rows in opposite orders. Check that their classes mean the same."
    if changes.other_reasons:
        yield f"The decision is the same, but the reasons differ, for {words.count_of(changes.other_reasons, 'row')}."


def _from_to_table(changes: Changes, unit: str, cell: Callable[[Counts], str]) -> _Table:
    """Return the old answers down the side and the new ones across the top, with totals."""
    if shifts := changes.value_shifts:
        groups = {"Higher": shifts.higher, "The same": shifts.same, "Lower": shifts.lower}
        groups["Total"] = total(groups.values())
        return [["The new value is", unit], *([name, cell(counts)] for name, counts in groups.items())]

    answers = changes.answers
    everyone = total(move.counts for move in changes.moves)
    if len(answers) > _MAX_ANSWERS_ACROSS:
        lines = [
            [answer_text(changes, move.old), answer_text(changes, move.new), cell(move.counts)]
            for move in changes.moves
            if move.counts and move.counts.rows
        ]
        return [["From", "To", unit], *lines, ["Total", "", cell(everyone)]]

    grid = [[total([move.counts]) for move in changes.moves if move.old == answer.old] for answer in answers]
    table = [[unit, *(f"To {answer_text(changes, answer.new)}" for answer in answers), "Total"]]
    for answer, line in zip(answers, grid, strict=True):
        table.append([f"From {answer_text(changes, answer.old)}", *map(cell, line), cell(total(line))])
    table.append(["Total", *(cell(total(column)) for column in zip(*grid, strict=True)), cell(everyone)])
    return table


def _weights_section(changes: Changes) -> Section | None:
    if not changes.is_weighted:
        return None
    note = "The rates and the AUCs below are weighted, and so are the counts in brackets. The numbers of rows are not."
    table = _from_to_table(changes, "Weight", lambda counts: amount_text(counts.weight))
    return Section("By weight", [note] if changes.answers else [], table)


def _describe_possible_moves(changes: Changes) -> Iterator[str]:
    yield "Counts need rows, and none were given. Pass --data for them."
    if changes.answers and changes.regions:
        yield "The table says which moves are possible."
    elif changes.regions is None and adverse_answer(changes):
        yield "An ensemble can be compared only on rows, so the table says only which moves cannot be ruled out."
    elif changes.regions is None:
        yield "An ensemble can be compared only on rows. Until then, no move can be ruled out."


def _possible_moves_table(changes: Changes) -> _Table:
    answers = changes.answers
    if not answers or (changes.regions is None and not adverse_answer(changes)):
        return []
    possible = "not ruled out" if changes.regions is None else "possible"
    if len(answers) > _MAX_ANSWERS_ACROSS:
        moves = [move for move in real_moves(changes) if move.possible]
        return [["Move", "It is"], *([move_text(changes, move.old, move.new), possible] for move in moves)]
    table = [["Move", *(f"To {answer_text(changes, answer.new)}" for answer in answers)]]
    for answer in answers:
        line = [move for move in changes.moves if move.old == answer.old]
        cells = [possible if move.possible else "impossible" for move in line]
        cells[answers.index(answer)] = "no move"
        table.append([f"From {answer_text(changes, answer.old)}", *cells])
    return table


def _what_changed_section(changes: Changes) -> Section:
    paragraphs = []
    if changes.unchanged:
        paragraphs.append(f"These did not change: {part_names(changes, changes.unchanged)}.")
    lines = [[_change_name(change), change.old or "none", change.new or "none"] for change in changes.changed]
    return Section("What changed", [*paragraphs, *changes.notes], [["What", "Before", "Now"], *lines] if lines else [])


def _change_name(change: PartChange) -> str:
    return f"{change.name}, {change.change}" if change.part == "overrides" else change.name


def _moves_section(changes: Changes) -> Section | None:
    """Return the bad rate of each move, which the from/to table has no room for."""
    moves = [move for move in real_moves(changes) if move.counts and move.counts.rows]
    if not (moves and has_outcomes(changes)):
        return None
    columns = CountColumns(changes)
    lines = [[move_text(changes, move.old, move.new), *columns.cells(move.counts)] for move in moves]
    return Section("How the rows that moved turned out", table=[["Move", *columns.names], *lines])


def _causes_section(changes: Changes) -> Section | None:
    if not changes.causes or (changes.regions and not changes.has_decisions):
        return None
    columns = CountColumns(changes)
    table = [["Move", *columns.names, "What decides them"]]
    for cause in changes.causes:
        lines = [f"Before: {cause.old_cause}", f"Now: {cause.new_cause}"]
        if cause.first_reason:
            is_approved = cause.new == changes.answers[0].new
            lines.append(f"First reason{' before' if is_approved else ''}: {words.quoted(cause.first_reason)}")
        table.append([move_text(changes, cause.old, cause.new), *columns.cells(cause.counts), "\n".join(lines)])
    note = "Each row that moved is in one line. Each model has its own probability, cut-off and numbers for overrides."
    return Section("The moves by cause", [note], table)

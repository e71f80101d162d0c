"""The phrases that the parts of the section Changes share: answers, counts, rates and conditions."""

from collections.abc import Sequence

from tree2code.ir import Label
from tree2code.reports.changes.answers import most_adverse_first
from tree2code.reports.changes.results import Answer, Changes, Counts, Move
from tree2code.wording import words
from tree2code.wording.conditions import if_lines

ALL_IN_JSON = "The command diff, with --json, gives them all."
_DONE = {"approve": "approved", "refer": "referred", "decline": "declined"}


def answer_text(changes: Changes, answer: Label) -> str:
    """Return a decision, a class or a regression's value."""
    if changes.has_decisions:
        return words.name(str(answer))
    return words.literal(answer) if changes.answers else words.rounded(float(answer))


def move_text(changes: Changes, old: Label, new: Label) -> str:
    """Return a move, as in "APPROVE to DECLINE"."""
    return f"{answer_text(changes, old)} to {answer_text(changes, new)}"


def newly(changes: Changes, answer: Answer) -> str:
    """Return what the rows are that come to get an answer: "newly declined", or "newly predicted as 1"."""
    if changes.has_decisions:
        return f"newly {_DONE[str(answer.meaning)]}"
    return f"newly predicted as {words.literal(answer.new)}"


def adverse_answer(changes: Changes) -> Answer | None:
    """Return the decline, or the bad class. Only models of two classes have one."""
    return next((answer for answer in changes.answers if answer.is_adverse), None)


def moves_into(changes: Changes, answer: Answer) -> list[Move]:
    """Return the moves from the other answers to this one."""
    return [move for move in changes.moves if move.new == answer.new and move.old != answer.old]


def real_moves(changes: Changes) -> list[Move]:
    """Return the moves from one answer to another, with those to the most adverse first."""
    old_word = {answer.new: answer.old for answer in changes.answers}
    return most_adverse_first(changes.answers, [move for move in changes.moves if move.old != old_word[move.new]])


def is_ruled_out(changes: Changes) -> bool:
    """Return whether it is known that no row can get another answer."""
    if changes.answers:
        return not any(move.possible for move in real_moves(changes))
    return changes.regions == []


def amount_text(amount: float) -> str:
    """Return a number of rows, or a weight. A whole one is exact."""
    return f"{round(amount):,}" if amount == round(amount) or amount >= 1000 else words.rounded(amount)


def share_text(part: float, whole: float) -> str:
    """Return a rate beside its counts: "30.7% (31 of 101)"."""
    if not whole:
        return "not known"
    return f"{words.percent(part / whole)} ({amount_text(part)} of {amount_text(whole)})"


def bad_rate_text(counts: Counts) -> str:
    """Return the bad rate of some rows beside its counts, or nothing if there are no rows."""
    return share_text(counts.bad, counts.with_outcome) if counts.weight else ""


def has_outcomes(changes: Changes) -> bool:
    """Return whether the outcome of some row is known, so that there are bad rates."""
    return any(move.counts and move.counts.with_outcome for move in changes.moves)


class CountColumns:
    """The columns that give a group's rows, and its weight and its bad rate where there are any."""

    def __init__(self, changes: Changes) -> None:
        self.names: list[str] = []
        if changes.rows is not None:
            self.names.append("Rows")
        if changes.is_weighted:
            self.names.append("Weight")
        if has_outcomes(changes):
            self.names.append("Bad rate")

    def cells(self, counts: Counts | None) -> list[str]:
        """Return a group's cell for each column."""
        if counts is None:
            return []
        cells = {"Rows": f"{counts.rows:,}", "Weight": amount_text(counts.weight), "Bad rate": bad_rate_text(counts)}
        return [cells[name] for name in self.names]


def conditions_cell(conditions: Sequence[str]) -> str:
    """Return conditions that must all hold, each on a line of its own. A dash shows its start, should a line wrap."""
    return "\n".join(f"- {line}" for line in if_lines(conditions)) if conditions else "Always"


def capitalized(text: str) -> str:
    """Return text with a capital first letter, and the rest as it is."""
    return text[:1].upper() + text[1:]

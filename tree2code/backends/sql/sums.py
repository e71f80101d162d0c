"""Long sums, of an ensemble's trees or of an input's contributions, which are added strictly from left to right."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from tree2code.backends.sql.cases import Value, lines_of
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.steps import QueryStep, StepColumn, WorkingNames, around

Lines = list[str]
_FEWEST_TERMS_IN_A_STEP = 10  # planning time grows faster than the length of a sum, and so does that of a chain
_STEPS_IN_A_VIEW = 4


class Term(NamedTuple):
    """What one tree adds to a sum."""

    value: Value
    comment: str = ""


class Sum(NamedTuple):
    """The value `(start + term 1 + term 2 + ...) / divisor`."""

    start: float
    terms: Sequence[Term]
    divisor: float | None = None

    def whole(self, dialect: Dialect) -> Lines:
        """Return the sum as one expression."""
        terms = [line for term in self.terms for line in _term_lines(term, "+")]
        return self.divided([dialect.double(self.start), *terms], dialect)

    def divided(self, total: Lines, dialect: Dialect) -> Lines:
        """Return the lines of the value, given those of its total."""
        if self.divisor is None:
            return total
        return [f"({total[0]}", *total[1:], f") / {dialect.double(self.divisor)}"]


class SumNames(NamedTuple):
    """What to call the steps of some sums, and their columns."""

    step: str  # a number follows it
    purpose: str  # of the first step
    finished: Sequence[str]  # for each sum
    partial: Callable[[int, int], str]  # for a step's number and a sum's position


def sum_steps(
    sums: Sequence[Sum], naming: SumNames, dialect: Dialect, names: WorkingNames, only_if: str = ""
) -> list[QueryStep]:
    """Return the steps that add up the terms. The last has a column for each sum, which is NULL unless `only_if` holds.

    They keep running sums, since engines limit the length of one expression and brackets would change the rounding.
    """
    longest = max(1, *(len(one.terms) for one in sums))
    fold = dialect.fold if longest > dialect.limits.terms else None
    terms = [[_term_lines(term, "," if fold else "+") for term in one.terms] for one in sums]
    per_step = longest if dialect.fold else _terms_per_step(longest, terms, dialect)
    totals = [dialect.double(one.start) for one in sums]
    steps = []
    for number, start in enumerate(range(0, longest, per_step), 1):
        is_last = start + per_step >= longest
        columns = []
        for position, one in enumerate(sums):
            lines = [totals[position], *(line for term in terms[position][start : start + per_step] for line in term)]
            if fold:
                lines = around(fold, lines)
            if is_last:
                lines = one.divided(lines, dialect)
            totals[position] = names.new(naming.finished[position] if is_last else naming.partial(number, position))
            columns.append(StepColumn(totals[position], guarded(only_if, lines)))
        purpose = naming.purpose if number == 1 else "The sum goes on."
        steps.append(QueryStep(names.new(f"{naming.step}_{number}"), columns, purpose))
    return steps


def guarded(condition: str, lines: Lines) -> Lines:
    """Return an expression that is computed only where a condition holds, if there is one."""
    if not condition:
        return lines
    if len(lines) == 1:
        return [f"CASE WHEN {condition} THEN {lines[0]} END"]
    return [f"CASE WHEN {condition} THEN {lines[0]}", *(f"  {line}" for line in lines[1:]), "END"]


def most_in_a_step(count: int, lines: Iterable[str], dialect: Dialect) -> int:
    """Return how many of `count` items, whose lines are given, one step may have if views must be short."""
    if not dialect.limits.view_characters:
        return count
    return max(1, count * dialect.limits.view_characters // (_STEPS_IN_A_VIEW * max(1, sum(map(len, lines)))))


def _term_lines(term: Term, joiner: str) -> Lines:
    first, *rest = lines_of(term.value)
    lines = [f"{joiner} {first}", *(f"  {line}" for line in rest)]
    return [f"-- {term.comment}", *lines] if term.comment else lines


def _terms_per_step(longest: int, terms: list[list[Lines]], dialect: Dialect) -> int:
    if dialect.layout == "carried":  # steps cost such an engine nothing while it runs
        per_step = max(_FEWEST_TERMS_IN_A_STEP, round(longest**0.5))
    else:
        per_step = dialect.limits.terms // 2
    lines = (line for sum_terms in terms for term in sum_terms for line in term)
    return min(per_step, most_in_a_step(longest, lines, dialect))

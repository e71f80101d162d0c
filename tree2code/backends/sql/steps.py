"""A query is a chain of steps, each of which adds columns to those of the last."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from tree2code.backends.options import CASES
from tree2code.backends.sql.cases import Result, Value, lines_of
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.names import folded

ValueType = Literal["double", "text", "date", "integer", "boolean"]  # each is a field of TypeNames
_LONGEST_WORKING_NAME = 56  # bytes, which leaves every engine room for a number after it


class StepColumn(NamedTuple):
    """A value that a step computes, or an output."""

    name: str  # as SQL
    lines: Sequence[str]  # its expression, whose last line holds no comment
    type: ValueType = "double"
    comment: str = ""
    is_constant: bool = False


class QueryStep(NamedTuple):
    """Columns that depend only on those of earlier steps."""

    name: str  # as SQL
    columns: Sequence[StepColumn]
    purpose: str  # a comment
    # Whether each column must be computed once for each row. Otherwise an engine may copy it into each of its uses.
    once: bool = True
    # Whether a filter or a later step must wait for its columns. An engine would copy all earlier steps into those.
    is_barrier: bool = False


class WorkingNames:
    """Hands out names for steps and for their columns, none of which is among the `taken` names of the user's."""

    def __init__(self, dialect: Dialect, taken: Iterable[str]) -> None:
        self._dialect = dialect
        self._taken = set(map(folded, taken))

    def copy(self) -> "WorkingNames":
        """Return names for another query, which starts with those that are taken so far."""
        return WorkingNames(self._dialect, (name.decode() for name in self._taken))

    def new(self, wanted: str) -> str:
        """Return the name as SQL, with a number after it if it is taken."""
        stem = wanted.encode()[:_LONGEST_WORKING_NAME].decode(errors="ignore").rstrip()
        name, number = stem, 1
        while folded(name) in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(folded(name))
        return self._dialect.name(CASES[self._dialect.unquoted_case](name))


class StepChain:
    """Collects steps, a column at a time. A step that gets no column is left out."""

    def __init__(self, names: WorkingNames) -> None:
        self._names = names
        self._steps: list[QueryStep] = []
        self._columns: list[StepColumn] = []  # of the step that was started last

    @property
    def steps(self) -> list[QueryStep]:
        """The steps so far."""
        return [step for step in self._steps if step.columns]

    def start(self, name: str, purpose: str, is_barrier: bool = False) -> None:
        """Start a step, whose columns may use those of all earlier ones."""
        self._columns = []
        self._steps.append(QueryStep(self._names.new(name), self._columns, purpose, is_barrier=is_barrier))

    def add(self, name: str, value: Value, type: ValueType = "double", comment: str = "") -> str:
        """Add a column to the step, and return its name as SQL."""
        note = value.note if isinstance(value, Result) else ""
        return self.add_lines(name, lines_of(value), type, comment or note)

    def add_lines(self, name: str, lines: Sequence[str], type: ValueType = "double", comment: str = "") -> str:
        """Add a column whose expression is already laid out, and return its name as SQL."""
        self._columns.append(StepColumn(self._names.new(name), lines, type, comment))
        return self._columns[-1].name

    def extend(self, steps: Sequence[QueryStep]) -> list[str]:
        """Add whole steps, and return the names of the last one's columns."""
        self._steps += steps
        return [column.name for column in steps[-1].columns] if steps else []


def around(phrase: str, lines: Sequence[str], **operands: str) -> list[str]:
    """Return the phrase, with several lines in the place of its `{items}`."""
    opening, _, closing = phrase.partition("{items}")
    return [opening.format(**operands), *(f"  {line}" for line in lines), closing.format(**operands)]

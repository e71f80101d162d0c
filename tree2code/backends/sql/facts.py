"""What can differ between SQL engines. dialects.py has a row for each. In a phrase, `{x}` is the operand."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from tree2code.backends.rendering import identifiers
from tree2code.backends.sql import literals
from tree2code.errors import Tree2CodeError

Arm = tuple[str, str]  # WHEN, THEN

_MARKS = {"?": "read", "@": "input", "#": "result"}


@dataclass(frozen=True)
class Reading:
    """How a cell becomes a double, with NULL for NaN. Text that no arm takes is an error."""

    typed: Arm  # with no WHEN, the engine's own cast is safe on any column
    from_text: tuple[Arm, ...] = ()
    # In place of the arms, where the engine's own cast names the column in its error. {filled} means "no gap".
    short: tuple[str, ...] = ()


@dataclass(frozen=True)
class Shortcut:
    """How a split tests a number that is not fully read, so that what is missing may lie above every number."""

    raw: str
    edge: str = "{x}"
    above: str | None = None  # false for what is missing. Default: on the full reading
    first_tests: tuple[str, str] | None = None  # "at most" and "above" for a cell that may yet meet its {refusal}
    is_exact_at: Callable[[float], bool] = lambda _: True


@dataclass(frozen=True, kw_only=True)
class Dialect:
    title: str

    # The statement. carried: each step takes the table's columns along, and the last drops ours.
    # lateral: each step is joined to the table's row. joined: all are, in one subquery.
    layout: Literal["carried", "lateral", "joined"]
    create: str = "CREATE OR REPLACE VIEW {x} AS"
    exclude: str = "EXCEPT"
    apply: str = "CROSS JOIN LATERAL"  # or "JSON_TABLE", where nothing else can see the outer row
    fence: str = ""  # keeps the optimizer from copying a step's expressions into each use
    most_leaves_repeated: int = 0  # a step costs as much as a tree, so a few outputs each get their own
    views_cross_schemas: bool = True
    allows_twin_columns: bool = False
    settings: str = ""  # that a query needs
    limits_to_lift: str = ""  # the statement that lets a long script through
    rows: Literal["values", "union", "function"] = "values"  # how a query holds literal rows

    # Limits
    max_case_nesting: int = 100
    max_columns: int | None = None
    max_ensemble_classes: int | None = None
    max_bytes: int | None = None
    max_name_bytes: int | None = None
    max_terms: int  # in one sum
    terms_per_step: int = 50
    forbidden_in_names: str = r"\0"
    has_infinity: bool = True
    has_nan: bool = True

    # Literals and names
    double: Callable[[float], str] = literals.with_exponent
    text: Callable[[str], str]
    quoted: Callable[[str], str] = literals.doubled
    quoted_alone: Callable[[str], str] | None = None  # where an unknown name without a table's would become text
    not_true: str | None = "({x}) IS NOT TRUE"
    booleans: tuple[str, str] = ("FALSE", "TRUE")
    marks_names: bool = False  # our own columns may be named after the user's, behind a mark
    types: tuple[str, str, str]  # double, text and date

    # Functions
    greatest: str = "greatest"
    truncate: str = "trunc({x})"
    exp_raises: bool = False  # on overflow or underflow
    list_item: str | None = None  # the {x}th of {items}, from 1, where that takes constant time
    position_in_list: str | None = None  # where IN is slow for a long list; NULL if {x} is absent
    fold: str | None = None  # adds {items} in order, where a chain of steps would overflow the stack
    unfused: str | None = None  # gives {items}, in code that the engine cuts into small functions
    fail: str  # raises an error that shows {message}; it is reached unless {fine} holds

    # Reading cells
    exact_text: str
    blank_may_be_gap: bool = False  # its usual loader writes '' for a missing value
    pads_characters: bool = False  # a CHAR(n) value keeps its padding, except when compared with a literal
    ignores_trailing_spaces: bool = False
    number: Reading
    date: Reading  # to days since 1970-01-01
    is_number: str | None = None  # true for Booleans too
    any_number: str | None = None  # where `number` would not compile for a column of Booleans
    whole_as_text: Arm | None = None
    # A test may read a plain cell in place, which on a row store beats copying every input first.
    inlines: Literal["never", "in a small tree", "always"] = "never"
    in_place: str | None = None  # default: as `number`
    shortcut: Shortcut | None = None
    leaves_nan: bool = False  # a short reading does, since NaN fails every comparison as NULL would
    in_place_needs: str | None = None  # of the column, where the engine would misread text silently
    all_fit: str | None = None  # one test of all those columns' types, which spares a test of each in every row

    def name(self, *parts: str) -> str:
        for part in parts:
            too_long = self.max_name_bytes and len(part.encode()) > self.max_name_bytes
            if not part or too_long or re.search(self.forbidden_in_names, part):
                fault = "is too long" if too_long else "is empty or holds what a name cannot"
                raise Tree2CodeError(f"In {self.title} the name {'.'.join(parts)!r} {fault}. Rename it.")
        return ".".join(map(self.quoted, parts))

    def own_name(self, mark: str, label: str, number: int | None = None) -> str:
        """A working column: `?` an input as read, `@` an input as the trees test it, `#` a result."""
        if self.marks_names:
            return self.name(mark + label)
        numbered = "" if number is None else f"_{number + 1}"
        return f"t2c_{_MARKS[mark]}{numbered}_{identifiers([label])[0][:40]}"

    def label(self, label: str | float) -> str:
        if isinstance(label, str):
            return self.text(label)
        if isinstance(label, bool):
            return self.booleans[label]
        return self.double(label) if isinstance(label, float) else str(label)

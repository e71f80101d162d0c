"""What can differ between SQL engines. dialects.py has a row for each. In a phrase, `{x}` is the operand."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

from tree2code.backends.rendering import identifiers
from tree2code.backends.sql import literals
from tree2code.backends.sql.cell_syntax import CellSyntax
from tree2code.errors import Tree2CodeError
from tree2code.ir.values import date_to_days, days_to_date

FIRST_DAY, LAST_DAY = date_to_days(date.min), date_to_days(date.max)
_SHORT_LIST = 4
_MARKS = {"?": "read", "@": "input", "#": "result"}


class LambdaStep(NamedTuple):
    """How an expression names values, on an engine that has lambdas."""

    phrase: str  # gives {body}, with the {columns} at hand
    column: str
    reference: str = "{step}.{name}"


class ColumnTypes(NamedTuple):
    """An engine's names for the types that a query casts to."""

    double: str
    text: str
    date: str


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """The facts about one engine: the shape of its statement, its limits, its literals and its functions."""

    title: str

    # The statement. carried: each step takes the table's columns along, and the last drops ours.
    # lateral: each step is joined to the table's row. joined: all are, in one subquery.
    layout: Literal["carried", "lateral", "joined"]
    script: str = "replace"  # the template sql/deploy_<script>.sql.j2, which puts the view in place whole or not at all
    create: str = "CREATE OR REPLACE VIEW {x} AS"
    exclude: str = "EXCEPT"
    apply: str = "CROSS JOIN LATERAL"  # or "JSON_TABLE", where nothing else can see the outer row
    fence: str = ""  # keeps the optimizer from copying a step's expressions into each use
    # Whether the steps join a copy of one row. Joined to the table, a step's answers might be cached under a key that
    # has a column for each test, which fails past 1,664 of them.
    joins_one_row: bool = False
    read_only: str = "{x}"  # the table, where an UPDATE of the view would otherwise reach it
    # How an expression holds the steps of the reading. With none, each test reads its input again.
    expression_steps: Literal["subqueries", "joins", "none"] | LambdaStep = "subqueries"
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

    # Literals and names
    double: Callable[[float], str] = literals.with_exponent
    beside_double: Callable[[float], str] | None = None  # a plainer literal, which a comparison makes a double
    text: Callable[[str], str]
    quoted: Callable[[str], str] = literals.doubled
    quoted_alone: Callable[[str], str] | None = None  # where an unknown name without a table's would become text
    booleans: tuple[str, str] = ("FALSE", "TRUE")
    marks_names: bool = False  # our own columns may be named after the user's, behind a mark
    types: ColumnTypes

    # Functions
    greatest: str = "greatest"
    truncate: str = "trunc({x})"
    exp_raises: bool = False  # on overflow or underflow
    list_item: str | None = None  # the {x}th of {items}, from 1, where that takes constant time
    long_list: str = "({items})"  # after IN
    fold: str | None = None  # adds {items} in order, where a chain of steps would overflow the stack

    cells: CellSyntax
    ignores_trailing_spaces: bool = False

    def name(self, *parts: str) -> str:
        """Return a quoted name, such as `"schema"."table"`. One that the engine cannot hold is refused."""
        for part in parts:
            too_long = self.max_name_bytes is not None and len(part.encode()) > self.max_name_bytes
            if not part or too_long or re.search(self.forbidden_in_names, part):
                fault = "is too long" if too_long else "is empty or holds what a name cannot"
                raise Tree2CodeError(f"In {self.title} the name {'.'.join(parts)!r} {fault}. Rename it.")
        return ".".join(map(self.quoted, parts))

    def own_name(self, mark: str, label: str, number: int | None = None) -> str:
        """Return the name of a working column. Its mark is `?` while reading, `@` for an input, `#` for a result."""
        if self.marks_names:
            return self.name(mark + label)
        numbered = "" if number is None else f"_{number + 1}"
        return f"t2c_{_MARKS[mark]}{numbered}_{identifiers([label])[0][:40]}"

    def label(self, label: str | float) -> str:
        """Return the literal for a class label."""
        if isinstance(label, str):
            return self.text(label)
        if isinstance(label, bool):
            return self.booleans[label]
        return self.double(label) if isinstance(label, float) else str(label)

    def compared(self, value: float) -> str:
        """Return a literal to compare a double with."""
        return self.beside_double(value) if self.beside_double else self.double(value)

    def day(self, days: float) -> str:
        """Return a literal to compare a date with."""
        return self.cells.date_literal.format(x=days_to_date(days))

    def among(self, operand: str, items: Sequence[str], negated: bool = False) -> str:
        """Return the test that the operand is one of the items or, if negated, none of them."""
        if len(items) == 1:
            return f"{operand} {'<>' if negated else '='} {items[0]}"
        phrase = self.long_list if len(items) > _SHORT_LIST else "({items})"
        return f"{operand} {'NOT IN' if negated else 'IN'} {phrase.format(items=', '.join(items))}"

"""What can differ between SQL engines. dialects.py has a row for each. In a phrase, `{x}` is the operand."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

from tree2code.backends.options import CASES, Case
from tree2code.backends.sql import literals
from tree2code.backends.sql.cases import BREAK
from tree2code.backends.sql.cell_syntax import CellSyntax
from tree2code.backends.sql.keywords import RESERVED_WORDS
from tree2code.errors import Tree2CodeError
from tree2code.ir.values import date_to_days, days_to_date

FIRST_DAY, LAST_DAY = date_to_days(date.min), date_to_days(date.max)
PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*")
_SHORT_LIST = 4

Layout = Literal["carried", "lateral", "correlated", "json_table"]


class Lambda(NamedTuple):
    """How an expression names values, on an engine that has lambdas."""

    phrase: str  # gives {body}, with the {columns} at hand
    column: str
    reference: str = "clean.{name}"


class NumberList(NamedTuple):
    """How a term of a sum takes one of some doubles by its position, on an engine that does so in constant time."""

    phrase: str  # gives the {x}th of {items}, from 1
    item: Callable[[float], str]


class TypeNames(NamedTuple):
    """An engine's names for the types that a value can be cast to."""

    double: str
    text: str
    date: str = "DATE"
    timestamp: str = "TIMESTAMP"
    integer: str = "BIGINT"
    decimal: str = "DECIMAL({precision}, {scale})"
    float32: str = "FLOAT"
    boolean: str = "BOOLEAN"


class Limits(NamedTuple):
    """The most that an engine takes. None stands for more than a model could need."""

    terms: int  # in one sum
    case_nesting: int = 100
    columns: int | None = None
    function_arguments: int | None = None
    script_bytes: int | None = None
    view_characters: int | None = None
    nested_views: int | None = None
    name_bytes: int | None = None
    view_name_parts: int = 4


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """The facts about one engine: what its statements can do, its limits, its literals and its functions."""

    key: str  # what --dialect calls it
    title: str
    limits: Limits

    # Statements
    layout: Layout = "carried"  # how a query puts its steps beside the table's row. query.py describes each
    exclude: str | None = None  # the word that takes columns out of a `*`
    binding: Lambda | Literal["subquery", "json_table"] | None = None  # how an expression names its clean inputs
    fence: str = ""  # ends a subquery that the optimizer must not merge into its parent
    # The function that passes a step's values on as a list of one row, so that nothing is moved below them.
    barrier: Literal["unnest", "arrayJoin", "stack"] | None = None
    read_only: str = "{x}"  # the table's {columns}, where an UPDATE of the view would otherwise reach them
    rows: Literal["values", "union", "function"] = "values"  # how a query holds literal rows
    settings: str = ""  # that a query needs
    version_for_deciding: str = ""  # a WHERE that fails on a version that cannot plan an ensemble's decision
    limits_to_lift: str = ""  # the statement that lets a long script through
    views_cross_schemas: bool = True
    views_need_schema: bool = False  # a view does not look for its table in the session's schema
    allows_twin_columns: bool = False
    binds_by_position: bool = False  # a column that is added to the table shifts those after a view's `*`

    # Names
    quoted: Callable[[str], str] = literals.doubled
    unquoted_case: Case = "exact"  # the letter case in which it stores a name that is not in quotes
    forbidden_in_names: str = r"\0"

    # Literals
    double: Callable[[float], str] = literals.with_exponent
    # The plain number, if comparing a value with it is comparing with the double.
    plain_number: Callable[[float], str | None] = literals.plain_if_short
    text: Callable[[str], str]
    booleans: tuple[str, str] = ("FALSE", "TRUE")
    types: TypeNames
    has_infinity: bool = True
    has_subnormals: bool = True

    # Functions
    greatest: str = "greatest"
    truncate: str = "trunc({x})"
    exp_raises: bool = False  # on overflow or underflow
    list_item: str | None = None  # the {x}th of {items}, from 1, where that takes constant time
    number_list: NumberList | None = None  # the same for doubles, in the form that is quickest to plan
    long_list: str = "({items})"  # after IN
    fold: str | None = None  # adds {items} in order, where a chain of steps would overflow the stack
    cells: CellSyntax

    def name(self, *parts: str) -> str:
        """Return a name such as `risk."Loans"`, with quotes where it needs them. One it cannot hold is refused."""
        for part in parts:
            too_long = self.limits.name_bytes is not None and len(part.encode()) > self.limits.name_bytes
            if not part or too_long or re.search(self.forbidden_in_names, part):
                fault = "is too long" if too_long else "is empty or holds what a name cannot"
                raise Tree2CodeError(f"In {self.title} the name {'.'.join(parts)!r} {fault}. Rename it.")
        return ".".join(part if self._needs_no_quotes(part) else self.quoted(part) for part in parts)

    def _needs_no_quotes(self, name: str) -> bool:
        keeps_its_case = CASES[self.unquoted_case](name) == name
        return bool(PLAIN_NAME.fullmatch(name)) and keeps_its_case and name.lower() not in RESERVED_WORDS

    def label(self, label: str | float) -> str:
        """Return the literal for a class label."""
        if isinstance(label, str):
            return self.text(label)
        if isinstance(label, bool):
            return self.booleans[label]
        return self.double(label) if isinstance(label, float) else str(label)

    def compared(self, value: float) -> str:
        """Return a literal to compare a number with."""
        return self.plain_number(value) or self.double(value)

    def day(self, days: float) -> str:
        """Return a literal to compare a date with."""
        return self.cells.date_literal.format(x=days_to_date(days))

    def among(self, operand: str, items: Sequence[str], negated: bool = False) -> str:
        """Return the test that the operand is one of the items or, if negated, none of them."""
        if len(items) == 1:
            return f"{operand} {'<>' if negated else '='} {items[0]}"
        phrase = self.long_list if len(items) > _SHORT_LIST else "({items})"
        listed = phrase.format(items=f", {BREAK}".join(items))
        return f"{operand} {'NOT IN' if negated else 'IN'} {listed}"

    def among_numbers(self, operand: str, numbers: Sequence[float], negated: bool = False) -> str:
        """Return `among` for numbers. Zero gets a comparison of its own, since some engines' IN tells -0 from 0."""
        others = [self.compared(number) for number in numbers if number != 0]
        terms = [self.among(operand, others, negated)] if others else []
        if 0 in numbers:
            terms.append(self.among(operand, [self.compared(0.0)], negated))
        return f" {BREAK}{'AND' if negated else 'OR'} ".join(terms)

    def check_limit(self, count: int, limit: int | None, unit: str, remedy: str | None = None) -> None:
        """Refuse a model that needs more of something than the engine allows."""
        if limit and count > limit:
            raise Tree2CodeError(
                f"The model needs {count:,} {unit}, and {self.title} allows {limit:,}. "
                f"Use a smaller model, or {remedy or 'another --dialect'}."
            )

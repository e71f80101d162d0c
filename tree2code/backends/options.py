"""What a user may choose about the generated files."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, get_args

from tree2code.backends.table_columns import TableColumn
from tree2code.errors import Tree2CodeError
from tree2code.wording.section import Section

Case = Literal["exact", "lower", "upper"]
Form = Literal["view", "select", "expression", "dbt"]

CASES: dict[str, Callable[[str], str]] = {"exact": str, "lower": str.lower, "upper": str.upper}


@dataclass(frozen=True)
class Comparison:
    """What has changed since a model's last version: in a sentence or two, and in full."""

    headline: str
    section: Section


@dataclass(frozen=True)
class Options:
    """The options of `tree2code compile` that shape the generated text."""

    name: str = "model"  # of the files, and the prefix of every C symbol
    dialects: tuple[str, ...] = ("sqlite", "duckdb")
    table: str | None = None  # default: the training file's stem
    view: str | None = None  # default: <table>_scored
    key: tuple[str, ...] = ()  # the table's columns that the view returns; default: all
    # The table's columns in order, by dialect. For a dialect that is not here, the SQL reads a column of any type.
    columns: dict[str, tuple[TableColumn, ...]] = field(default_factory=dict)
    outputs: tuple[str, ...] = ()  # the columns that a view returns, and that other code has beside its usual ones
    prefix: str = ""  # of the outputs' names in SQL
    case: Case | None = None  # of the names in SQL; default: exact, but upper for plain names in Snowflake
    form: str = "view"
    output: str = "prediction"  # what an expression gives
    self_test: bool = False
    all_rules: bool = False  # whether an ensemble's sheet lists the rules of its trees
    comparison: Comparison | None = None  # with the last version, for the rule sheet

    def __post_init__(self) -> None:
        for value, choices in ((self.case or "exact", CASES), (self.form, get_args(Form))):
            if value not in choices:
                raise Tree2CodeError(f"{value!r} is not one of {', '.join(choices)}.")
        if self.form == "expression" and self.outputs not in ((), (self.output,)):
            raise Tree2CodeError(
                "An expression gives one output. Name it with --expression-of, and leave out --outputs."
            )
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", self.name):
            raise Tree2CodeError(
                f"The name {self.name!r} cannot start a C symbol. "
                "Use a letter, then up to 39 letters, digits or underscores."
            )

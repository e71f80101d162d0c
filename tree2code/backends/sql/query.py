"""A query, and the four ways in which engines can put its steps beside the table's row.

    carried      each step is a CTE that takes the table's columns along
    lateral      each step is joined to the row, by LATERAL or APPLY
    json_table   the same, where only JSON_TABLE can see the row
    correlated   each output is a subquery on steps that look at the row, where nothing can be joined to it

In the second and the last, the steps have a scope of their own, so a clean input keeps its column's name.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from tree2code.backends.rendering import render
from tree2code.backends.sql.cases import BREAK, Result, lines_of
from tree2code.backends.sql.facts import Dialect, Layout
from tree2code.backends.sql.names import Names
from tree2code.backends.sql.steps import QueryStep

_MOST_TABLES_IN_A_MYSQL_JOIN = 61


@dataclass(frozen=True)
class Query:
    """A SELECT that gives a table's rows, each with some outputs."""

    dialect: Dialect
    layout: Layout
    names: Names
    steps: Sequence[QueryStep]
    scoring: QueryStep  # the outputs
    unread: Sequence[str] = ()  # the columns that scoring tests as they are
    shares_steps: bool = False  # whether several outputs take one step's value, which is worth computing once
    # Where an ensemble has many outputs and each would sum the trees again: SQL for the labels, if there are any.
    packed_labels: Sequence[str] | None = None
    is_scoped: bool = True  # whether the steps of a lateral query have a scope of their own
    remedy: str | None = None  # for a query that is past a limit

    def __post_init__(self) -> None:
        dialect = self.dialect
        n_columns = sum(len(step.columns) for step in (*self.steps, self.scoring))
        dialect.check_limit(n_columns, dialect.limits.columns, "working columns", self.remedy)
        if self.layout == "json_table":
            dialect.check_limit(len(self.steps) + 1, _MOST_TABLES_IN_A_MYSQL_JOIN, "joined tables", self.remedy)

    def text(self, source: str, first_step: int = 0, end_step: int | None = None) -> str:
        """Return the query on `source`, which is SQL for a table.

        A carried query can be cut into parts, each on the rows of the one before. This is then the part from
        `first_step` up to `end_step`, and only a part without an end has the outputs.
        """
        dialect, names = self.dialect, self.names
        returned = None if names.returned is None else [f"t.{dialect.name(name)}" for name in names.returned]
        # ClickHouse 25 takes t.* for the fields of a column named t, and MySQL wants a bare * to come first.
        star = "*" if dialect.exclude else "t.*"
        carried = [star]
        if names.key and not first_step:
            carried = list(dict.fromkeys([*(returned or ()), *(f"t.{name}" for name in self.unread)]))
        text = render(
            f"sql/{self.layout}.sql.j2",
            dialect=dialect,
            source=source,
            steps=self.steps[first_step:end_step],
            scoring=self.scoring if end_step is None else None,
            working_columns=[column.name for step in self.steps for column in step.columns],
            returned=returned,
            carried=carried,
            star=star,
            outputs_first=returned is None and (names.table_has_output or dialect.binds_by_position),
            decides=any(step.is_barrier for step in self.steps),
            shares_steps=self.shares_steps,
            is_scoped=self.is_scoped,
            labels=self.packed_labels,
            winner=dialect.name(names.prediction) if self.packed_labels else None,
            listed=_listed,
        )
        return text.rstrip()


def _listed(items: Sequence[str]) -> str:
    """Return items with commas between them, on as few lines as hold them."""
    return "\n".join(lines_of(Result(f", {BREAK}".join(items))))

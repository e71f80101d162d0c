"""A file of SQL: the query in one of its forms, between a header and whatever puts a view in place."""

import re
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from tree2code.backends.lowering import program_of
from tree2code.backends.options import Options
from tree2code.backends.rendering import render
from tree2code.backends.sql.building import QueryBuilder
from tree2code.backends.sql.dbt import TABLE_PLACEHOLDER, dbt_node
from tree2code.backends.sql.dialects import dialect_named
from tree2code.backends.sql.expression import expression
from tree2code.backends.sql.names import Names, folded, lacks_schema, names_for
from tree2code.backends.sql.query import Query
from tree2code.ir import Model
from tree2code.ir.decisions import OUTCOME_COLUMNS
from tree2code.ir.document import model_id
from tree2code.ir.outputs import output_names

LONG_SCRIPT = 50_000  # characters
_QUERY_PLACEHOLDER = "\0"  # which no name or literal can hold
_OUTSIDE_ASCII = re.compile(r"[^\0-\x7f]")
_INDENTATION = re.compile(r"^ +", re.MULTILINE)


class Part(NamedTuple):
    """A view that holds the first steps of a query that is too long for one."""

    view: str
    query: str


class Script:
    """One dialect's file. Its text is `opening + body + closing`, and the body reads `source`."""

    def __init__(self, model: Model, options: Options, dialect_name: str) -> None:
        self._model, self._options = model, options
        self.dialect = dialect = dialect_named(dialect_name)
        options = script_options(model, options)
        self.names = names_for(model, options, dialect)
        self.table = dialect.name(*self.names.table[0 if dialect.views_cross_schemas else -1 :])
        self.source = self.table
        if options.form in ("view", "dbt"):
            self.source = self._read_only(self.table)
        self.parts: list[Part] = []
        remedy = None
        if options.form == "expression":
            self.body = expression(model, dialect, self.names)
        else:
            self.body = self._query_text()
            remedy = self.builder.remedy
        size = len(self.body.encode()) + sum(len(part.query.encode()) for part in self.parts)
        dialect.check_limit(size, dialect.limits.script_bytes, "bytes of SQL", remedy)
        self.opening, _, self.closing = self._frame().partition(_QUERY_PLACEHOLDER)

    @cached_property
    def builder(self) -> QueryBuilder:
        """What built the query."""
        return QueryBuilder(self._model, self.dialect, self.names)

    @cached_property
    def text(self) -> str:
        """The file's content."""
        text = self.opening + self.body + self.closing
        if not self._is_dbt:
            return text
        return dbt_node(self._model, self._options, self.dialect.key).model_text(text, self._fits_a_view(text))

    @property
    def _is_dbt(self) -> bool:
        return self._options.form == "dbt"

    def _read_only(self, table: str) -> str:
        columns = "*" if self.names.returned is None else ", ".join(map(self.dialect.name, self._needed_columns))
        return self.dialect.read_only.format(x=table, columns=columns, model=f"tree2code_model_{model_id(self._model)}")

    @property
    def _needed_columns(self) -> list[str]:
        inputs = [self.names.inputs[index] for index in self._model.used_features]
        return list({folded(name): name for name in (*(self.names.returned or ()), *inputs)}.values())

    def _query_text(self) -> str:
        query, limits = self.builder.whole(), self.dialect.limits
        source = self._read_only(TABLE_PLACEHOLDER) if self._is_dbt else self.source
        text = query.text(source)
        fits_a_script = limits.script_bytes is None or len(text.encode()) <= limits.script_bytes
        if fits_a_script and (self._options.form == "select" or self._fits_a_view(text)):
            return text
        text = unindented(text, self.names)
        if self._options.form != "view" or self._fits_a_view(text):
            return text
        text = self._last_of_several_views(query)
        remedy = query.remedy or "--form select"
        self.dialect.check_limit(len(text.encode()), limits.view_characters, "bytes in one view", remedy)
        self.dialect.check_limit(len(self.parts) + 1, limits.nested_views, "nested views", remedy)
        return text

    def _fits_a_view(self, text: str) -> bool:
        most = self.dialect.limits.view_characters
        return most is None or len(text.encode()) <= most

    def _last_of_several_views(self, query: Query) -> str:
        """Put as many steps as fit into each of `parts`, and return the query for the rest.

        Their names hold the model's id, so the old view keeps its own parts until it is replaced.
        """
        *schema, view = self.names.view
        # The first part lists the table's columns if they are known: in Snowflake, a `*` fails once there are more.
        query = replace(query, names=replace(self.names, key=self.names.returned or ()))
        source, first = self.source, 0
        while not self._fits_a_view(rest := unindented(query.text(source, first), self.names)):
            fitting = []
            for end in range(first + 1, len(query.steps) + 1):
                text = unindented(query.text(source, first, end), self.names)
                if not self._fits_a_view(text):
                    break
                fitting.append(text)
            if not fitting:
                break
            source = self.dialect.name(*schema, f"{view}_{model_id(self._model)}_part_{len(self.parts) + 1}")
            self.parts.append(Part(source, fitting[-1]))
            first += len(fitting)
        return rest

    def _frame(self) -> str:
        program, dialect, names = program_of(self._model), self.dialect, self.names
        tag = "$deploy$"  # which quotes PostgreSQL's whole script
        while tag in self.body or tag in "".join(names.view):
            tag = tag[:-1] + "_$"
        return render(
            "sql/script.sql.j2",
            summary=program.summary,
            classes=program.classes,
            dialect=dialect,
            form=self._options.form,
            output=self._options.output,
            names=names,
            view=dialect.name(*names.view),
            description=f"Scores from tree2code model {model_id(self._model)}",
            needed_columns=self._needed_columns,
            parts=self.parts,
            lacks_schema=lacks_schema(names, self._options, dialect),
            is_long=len(self.body) > LONG_SCRIPT,
            tag=tag,
            wide_character=next(iter(_OUTSIDE_ASCII.findall(self.body)), None),
            query=_QUERY_PLACEHOLDER,
        )


def script_options(model: Model, options: Options) -> Options:
    """Return the options with a script's own outputs. An expression has one, whose name may be in any letter case."""
    if options.form != "expression":
        return options
    outputs = {name.lower(): name for name in (*output_names(model), *OUTCOME_COLUMNS, "raw_score", "model_id")}
    output = outputs.get(options.output.lower(), options.output)
    return replace(options, output=output, outputs=(output,))


def unindented(query: str, names: Names) -> str:
    """Return a query without its indentation, to fit an engine's limit. Only a name can hold a line break."""
    has_line_break = any("\n" in name for name in (*names.table, *names.known_columns, *names.outputs))
    return query if has_line_break else _INDENTATION.sub("", query)

"""The names of the table, the view and its columns. What an engine would confuse is refused."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from tree2code.backends.options import CASES, Options
from tree2code.backends.sql.facts import PLAIN_NAME, Dialect
from tree2code.backends.table_columns import TableColumn
from tree2code.errors import Tree2CodeError, nearest_hint
from tree2code.ir import Model
from tree2code.ir.decisions import DECISION_COLUMNS
from tree2code.ir.outputs import output_names

Parts = tuple[str, ...]  # a table's or a view's name, after its schema if it has one


@dataclass(frozen=True)
class Names:
    """The names that one model's SQL uses, as the engine's catalogue spells them, and not yet quoted."""

    table: Parts
    view: Parts
    key: tuple[str, ...]
    returned: tuple[str, ...] | None  # the table's columns that the view returns, or None if those are not known
    inputs: tuple[str, ...]
    columns: Mapping[int, TableColumn]  # of the inputs in use, by index, if the table's columns are known
    known_columns: tuple[str, ...]  # all that the table is known to have
    outputs: tuple[str, ...]  # those that the view returns
    chosen: tuple[str, ...]  # the same, as the model calls them
    prediction: str
    probabilities: dict[str, int]  # column: class index
    rule: str
    texts: dict[str, str]  # column: which of the decision and the reasons
    table_has_output: bool  # as far as the model knows the table


def folded(name: str) -> bytes:
    """Return a name as the engines compare it: only ASCII letters lose their case."""
    return name.encode().lower()


def cased(name: str, options: Options, dialect: Dialect) -> str:
    """Return a name in the letter case that was asked for.

    By default that is as it stands. But a plain name in Snowflake was most likely created without quotes.
    """
    if options.case is None and dialect.unquoted_case == "upper" and PLAIN_NAME.fullmatch(name):
        return name.upper()
    return CASES[options.case or "exact"](name)


def names_for(model: Model, options: Options, dialect: Dialect) -> Names:
    """Return the names for a model's SQL. Names that the engine could not find, or tell apart, are refused."""

    def in_case(name: str) -> str:
        return cased(name, options, dialect)

    def output_name(name: str) -> str:
        return in_case(options.prefix + name)

    table, view = table_and_view(model, options, dialect)
    key = tuple(map(in_case, options.key))
    inputs = [in_case(feature.name) for feature in model.features]
    table_columns = options.columns.get(dialect.key, ())
    columns = {}
    if table_columns:
        key = tuple(_column_named(name, table_columns, table).name for name in key)
        columns = {index: _column_named(inputs[index], table_columns, table) for index in model.used_features}
        inputs = [columns[index].name if index in columns else name for index, name in enumerate(inputs)]
    chosen = tuple(output_names(model, options.outputs))
    outputs = tuple(map(output_name, chosen))

    used = {folded(inputs[index]) for index in model.used_features}
    _refuse_twins([name for name in inputs if folded(name) in used], "inputs", "Rename one and train again.")
    _refuse_twins((*key, *outputs), "columns of the view", "Rename the key or the class, or pass --prefix.")
    listed = tuple(column.name for column in table_columns)
    known_columns = listed or (*inputs, *key, model.target or "")
    taken = set(map(folded, known_columns))
    clashing = [name for name in outputs if folded(name) in taken]
    returns_table = not key and options.form != "expression"
    if clashing and returns_table and (listed or not dialect.allows_twin_columns):
        raise Tree2CodeError(f"The table has a column {clashing[0]!r}, as the view would. Pass --prefix or --key.")

    decision_columns = DECISION_COLUMNS if model.decisions else ()
    return Names(
        table=table,
        view=view,
        key=key,
        returned=key or listed or None,
        inputs=tuple(inputs),
        columns=columns,
        known_columns=known_columns,
        outputs=outputs,
        chosen=chosen,
        prediction=output_name("prediction"),
        probabilities={output_name(name): index for name, index in model.probability_columns.items()},
        rule=output_name("rule_id"),
        texts={output_name(name): name for name in decision_columns},
        table_has_output=bool(clashing),
    )


def lacks_schema(names: Names, options: Options, dialect: Dialect) -> bool:
    """Return whether the engine will refuse the view, as its table's name does not say where the table is."""
    # BigQuery takes a whole path in one pair of quotes.
    return dialect.views_need_schema and options.form == "view" and "." not in ".".join(names.table)


def _column_named(name: str, columns: Sequence[TableColumn], table: Parts) -> TableColumn:
    """Return the column that has this name or, failing that, the only one that has it in another letter case."""
    matches = [column for column in columns if column.name == name]
    matches = matches or [column for column in columns if folded(column.name) == folded(name)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        remedy = f"It has {' and '.join(repr(column.name) for column in matches)}. Rename the one that is meant."
    else:
        remedy = f"{nearest_hint(name, [column.name for column in columns])} Add it, or rename the one that is meant."
    raise Tree2CodeError(f"The table {'.'.join(table)} has no column {name!r}. {remedy}")


def table_and_view(model: Model, options: Options, dialect: Dialect) -> tuple[Parts, Parts]:
    """Return the names of the table that the SQL reads, and of the view that it creates."""

    def in_case(parts: Parts) -> Parts:
        return tuple(cased(part, options, dialect) for part in parts)

    table, view = _as_given(model, options, dialect)
    return in_case(table), in_case(view)


def _as_given(model: Model, options: Options, dialect: Dialect) -> tuple[Parts, Parts]:
    table = _parts(options.table) if options.table else (model.table_name or "data",)
    view = _parts(options.view) if options.view else (*table[:-1], f"{table[-1]}_scored")
    # A name without a schema may be in the other's, so only the parts that both have are compared.
    shared_parts = zip(reversed(table), reversed(view), strict=False)
    if all(folded(of_table) == folded(of_view) for of_table, of_view in shared_parts):
        raise Tree2CodeError(f"The view {'.'.join(view)!r} has the name of its table. Give another --view.")
    if len(view) > dialect.limits.view_name_parts:
        if options.view:
            raise Tree2CodeError(
                f"In {dialect.title} a view's name cannot start with its database. "
                f"Give --view {'.'.join(view[-2:])}, and run the script in that database."
            )
        view = view[-dialect.limits.view_name_parts :]
    if dialect.views_need_schema and len(table) == 1:
        table = (*view[:-1], *table)
    if dialect.views_cross_schemas:
        return table, view
    schemas = (*view[:-1], *table[:-1])
    if len(set(map(folded, schemas))) > 1:
        raise Tree2CodeError(
            f"In {dialect.title} a view and its table share one schema, and the names give "
            f"{', '.join(map(repr, dict.fromkeys(schemas)))}. Change --table or --view."
        )
    if not schemas:
        return table, view
    return (schemas[0], table[-1]), (schemas[0], view[-1])


def _parts(name: str) -> Parts:
    """Split a name at its dots: `schema.table` has two parts, and `"a.b"` one."""
    try:
        return tuple(next(csv.reader([name], delimiter=".")))
    except csv.Error:
        raise Tree2CodeError(f"The name {name!r} has a line break. Put it in double quotes.") from None


def _refuse_twins(names: Iterable[str], what: str, remedy: str) -> None:
    seen: dict[bytes, str] = {}
    for name in names:
        if folded(name) in seen:
            raise Tree2CodeError(
                f"SQL ignores letter case, so the {what} {seen[folded(name)]!r} and {name!r} are one name. {remedy}"
            )
        seen[folded(name)] = name

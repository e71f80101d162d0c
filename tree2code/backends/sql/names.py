"""The names of the table, the view and its columns. What an engine would confuse is refused."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass

from tree2code.backends.options import CASES, Options
from tree2code.backends.sql.facts import Dialect
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.ir.policy import DECISION_COLUMNS
from tree2code.tables.scoring.predictions_csv import output_names

Parts = tuple[str, ...]  # a table's or a view's name, after its schema if it has one


@dataclass(frozen=True)
class Names:
    """The names that one model's SQL uses, in the letter case that was asked for, and not yet quoted."""

    table: Parts
    view: Parts
    key: tuple[str, ...]
    inputs: tuple[str, ...]
    prediction: str
    probabilities: dict[str, int]  # column: class index
    rule: str
    texts: dict[str, str]  # column: which of the decision and the reasons
    outputs: tuple[str, ...]  # all that the model has of those, in that order
    table_has_output: bool  # as far as the model knows the table


def folded(name: str) -> bytes:
    """Return a name as the engines compare it: only ASCII letters lose their case."""
    return name.encode().lower()


def names_for(model: Model, options: Options, dialect: Dialect) -> Names:
    """Return the names for a model's SQL. Names that the engine could not tell apart are refused."""
    cased = CASES[options.case]

    def output_name(name: str) -> str:
        return cased(options.prefix + name)

    table, view = _table_and_view(model, options, dialect)
    key = tuple(map(cased, options.key))
    inputs = tuple(cased(feature.name) for feature in model.features)
    outputs = tuple(map(output_name, output_names(model)))

    used = {folded(inputs[index]) for index in model.used_features}
    _refuse_twins([name for name in inputs if folded(name) in used], "inputs", "Rename one and train again.")
    _refuse_twins((*key, *outputs), "columns of the view", "Rename the key or the class, or pass --prefix.")
    table_columns = set(map(folded, [*inputs, model.target or ""]))
    clashing = [name for name in outputs if folded(name) in table_columns]
    if clashing and not key and not dialect.allows_twin_columns:
        raise Tree2CodeError(f"The table has a column {clashing[0]!r}, as the view would. Pass --prefix or --key.")

    decision_columns = DECISION_COLUMNS if model.decisions else ()
    return Names(
        table=tuple(map(cased, table)),
        view=tuple(map(cased, view)),
        key=key,
        inputs=inputs,
        prediction=output_name("prediction"),
        probabilities={output_name(name): index for name, index in model.probability_columns.items()},
        rule=output_name("rule_id"),
        texts={output_name(name): name for name in decision_columns},
        outputs=outputs,
        table_has_output=bool(clashing),
    )


def _table_and_view(model: Model, options: Options, dialect: Dialect) -> tuple[Parts, Parts]:
    table = _parts(options.table) if options.table else (model.table_name or "data",)
    view = _parts(options.view) if options.view else (*table[:-1], f"{table[-1]}_scored")
    # A name without a schema may be in the other's, so only the parts that both have are compared.
    shared_parts = zip(reversed(table), reversed(view), strict=False)
    if all(folded(of_table) == folded(of_view) for of_table, of_view in shared_parts):
        raise Tree2CodeError(f"The view {'.'.join(view)!r} has the name of its table. Give another --view.")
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

"""The names of the table, the view and its columns. What an engine would confuse is refused."""

import csv
from collections.abc import Iterable
from dataclasses import dataclass

from tree2code.backends.options import CASES, Options
from tree2code.backends.sql.facts import Dialect
from tree2code.errors import Tree2CodeError
from tree2code.ir import Model
from tree2code.ir.policy import DECISION_COLUMNS


@dataclass(frozen=True)
class Names:
    table: tuple[str, ...]  # with its schema, if it has one
    view: tuple[str, ...]
    key: tuple[str, ...]
    inputs: tuple[str, ...]
    prediction: str
    probabilities: dict[str, int]  # column: class index
    rule: str
    texts: dict[str, str]  # column: which of the decision and the reasons
    outputs: tuple[str, ...]  # all that the model has of those, in that order
    table_has_output: bool  # as far as the model knows the table


def folded(name: str) -> bytes:
    """A name as the engines compare it: only ASCII letters lose their case."""
    return name.encode().lower()


def names_for(model: Model, options: Options, dialect: Dialect) -> Names:
    table = _parts(options.table) if options.table else (model.table_name or "data",)
    view = _parts(options.view) if options.view else (*table[:-1], f"{table[-1]}_scored")
    if all(folded(a) == folded(b) for a, b in zip(table[::-1], view[::-1], strict=False)):
        raise Tree2CodeError(f"The view {'.'.join(view)!r} has the name of its table. Give another --view.")
    if not dialect.views_cross_schemas:
        schemas = (*view[:-1], *table[:-1])
        if len(set(map(folded, schemas))) > 1:
            raise Tree2CodeError(
                f"In {dialect.title} a view and its table share one schema, and the names give "
                f"{', '.join(map(repr, dict.fromkeys(schemas)))}. Change --table or --view."
            )
        table, view = (*schemas[:1], table[-1]), (*schemas[:1], view[-1])

    cased = CASES[options.case]
    table, view, key = (tuple(map(cased, parts)) for parts in (table, view, options.key))
    probabilities = {cased(options.prefix + name): at for name, at in model.probability_columns.items()}
    first, last = cased(options.prefix + "prediction"), cased(options.prefix + "rule_id")
    texts = {cased(options.prefix + name): name for name in (DECISION_COLUMNS if model.decisions else ())}
    outputs = (first, *probabilities, *[last] * model.is_single_tree, *texts)
    inputs = tuple(cased(feature.name) for feature in model.features)
    used = {folded(inputs[at]) for at in model.used_features}
    _refuse_twins((name for name in inputs if folded(name) in used), "inputs", "Rename one and train again.")
    _refuse_twins((*key, *outputs), "columns of the view", "Rename the key or the class, or pass --prefix.")
    known = set(map(folded, [*inputs, model.target or ""]))
    hidden = [name for name in outputs if folded(name) in known]
    if hidden and not key and not dialect.allows_twin_columns:
        raise Tree2CodeError(f"The table has a column {hidden[0]!r}, as the view would. Pass --prefix or --key.")
    return Names(table, view, key, inputs, first, probabilities, last, texts, outputs, bool(hidden))


def _parts(name: str) -> tuple[str, ...]:
    """`schema.table` has two parts, and `"a.b"` one."""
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

"""Counting inside a database, in one scan, so that only totals come back. It mirrors `baselines.count_totals`."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

from tree2code.backends import Options
from tree2code.backends.options import CASES
from tree2code.backends.rendering import render
from tree2code.backends.sql import query
from tree2code.backends.sql.categories import clean_names
from tree2code.backends.sql.conditions import ConditionWriter
from tree2code.backends.sql.dialects import dialect_named
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.names import names_for
from tree2code.backends.sql.reading import CellReader, flags
from tree2code.errors import Tree2CodeError
from tree2code.ir import Feature, Model
from tree2code.ir.metadata import Baselines, Totals, WatchedInput
from tree2code.ir.regions import Members
from tree2code.ir.values import category_text
from tree2code.reports.monitoring.baselines import add_totals, decision_words

_GROUPS = ("band", "rule", "class", "decision")
_BY_SEGMENT = ("known", "hits", "hitsquares")


def counting_query(model: Model, layout: Baselines, options: Options, target: str | None, by: str | None) -> str:
    dialect, cased = dialect_named(options.dialects[0]), CASES[options.case]
    names = names_for(model, replace(options, prefix="tree2code_"), dialect)

    def column(name: str) -> str:
        return f"t.{dialect.name(name)}"

    def position(x: str, values: list[str]) -> str:
        return f"CASE {' '.join(f'WHEN {x} = {value} THEN {at}' for at, value in enumerate(values))} END"

    score = column(next(iter(names.probabilities), names.prediction))
    bands = " ".join(f"WHEN {score} <= {dialect.double(edge)} THEN {at}" for at, edge in enumerate(layout.score_edges))
    groups = {"band": f"CASE {bands} ELSE {len(layout.score_edges)} END" if bands else "0"}
    groups |= {"rule": column(names.rule)} if model.is_single_tree else {}
    groups |= (
        {"class": position(column(names.prediction), list(map(dialect.label, model.classes)))} if model.classes else {}
    )
    groups |= (
        {"decision": position(column(next(iter(names.texts))), list(map(dialect.text, decision_words(model))))}
        if names.texts
        else {}
    )
    if by:
        text = f"CAST({column(cased(by))} AS {dialect.types[1]})"
        groups["period"] = f"CASE WHEN {text} LIKE '____-__-__%' THEN substring({text}, 1, 10) ELSE {text} END"
    reader, may_be_boolean, values = CellReader(dialect), flags(model), {}
    for at in (watched.input for watched in layout.watched):
        feature = model.features[at]
        value = reader.read(at, feature, column(names.inputs[at]), at in may_be_boolean)
        values[f"v{at}"] = dialect.cells.days.format(x=value) if feature.kind == "date" else value
    measures = {
        "rows_0": "1",
        **dict(each for w in layout.watched for each in _measures(w, model, dialect)),
    }
    if target:
        labels = tuple(map(category_text, model.classes))
        feature = Feature(target, "category" if labels else "number", labels, loose=True)
        values["outcome"] = reader.read(len(model.features), feature, column(cased(target)))
        hit = known = "outcome"
        if labels:
            known = position("outcome", list(map(dialect.text, clean_names(feature))))
            hit = f"CASE WHEN {known} = {'by_class' if model.positive is None else model.positive} THEN 1 ELSE 0 END"
        measures |= {
            "known": f"CASE WHEN {known} IS NULL THEN 0 ELSE 1 END",
            "hits": hit,
            "hitsquares": f"{hit} * {hit}",
        }
    return render(
        "reports/monitor.sql.j2",
        dialect=dialect,
        scored=query(model, dialect, names, dialect.name(*names.table)).rstrip(),
        steps=reader.steps,
        groups={f"by_{name}": text for name, text in groups.items()},
        values=values,
        measures=measures,
    )


def _measures(watched: WatchedInput, model: Model, dialect: Dialect) -> Iterator[tuple[str, str]]:
    x = f"v{watched.input}"
    if watched.edges:
        edges = list(map(dialect.compared, watched.edges))
        tests = [f"{x} <= {edges[0]}", *(f"{x} > {a} AND {x} <= {b}" for a, b in pairwise(edges))]
        tests += [f"{x} > {edges[-1]}", f"{x} IS NULL"]
        offset = f"({x} - {dialect.double(watched.centre)})"
        for name, amount in (("sum", offset), ("squares", f"{offset} * {offset}")):
            yield f"{name}{watched.input}_0", f"CASE WHEN abs({x}) < 1e100 THEN {amount} ELSE 0 END"
    else:
        rarer = set(range(len(model.features[watched.input].categories))) - set(watched.categories)
        cells = [Members(frozenset(known), False, False) for known in (*zip(watched.categories), rarer)]
        cells += [Members(frozenset(), unseen=True, missing=False), Members(frozenset(), unseen=False, missing=True)]
        writer = ConditionWriter(model, dialect, {watched.input: x})
        tests = [writer.write(watched.input, members) for members in cells]
    for cell, test in enumerate(tests):
        yield f"input{watched.input}_{cell}", f"CASE WHEN {test} THEN 1 ELSE 0 END"


def totals_by_period(answer: Mapping[str, Any]) -> dict[str, Totals]:
    """From the query's columns, as a database returned them or as a file holds them."""
    periods: defaultdict[str, Totals] = defaultdict(dict)
    try:
        for cells in zip(*answer.values(), strict=True):
            row = {name.lower(): cell for name, cell in zip(answer, cells, strict=True)}
            period = str(row.pop("by_period", None) or "")
            group = {name: int(float(row.pop(f"by_{name}"))) for name in _GROUPS if f"by_{name}" in row}
            totals = {name: float(cell or 0) for name, cell in row.items()}
            totals |= {
                f"{name}_{group.get('rule', group['band'])}": totals.pop(name) for name in _BY_SEGMENT if name in row
            }
            totals |= {f"{name}_{cell}": totals["rows_0"] for name, cell in group.items()}
            periods[period] = add_totals(periods[period], totals)
    except (KeyError, ValueError, TypeError) as error:
        raise Tree2CodeError(f"These are not the results of the counting query ({error}). Run it again.") from None
    return dict(periods)

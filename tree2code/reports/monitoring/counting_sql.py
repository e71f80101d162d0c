"""Counts a table inside its database, in one scan, so that only totals come back.

The query gives the same totals as `totals.count_totals`. It scores each row, groups the rows by their outputs and
their period, and sums one column for each bin of each input:

    by_band  by_rule  by_class  by_period   rows_0  input0_0  input0_1  ...  known  hits  hitsquares
    0        1        0         2025-01-31  412     0         97        ...  398    21    21

The counts of bands, rules, classes and decisions need no columns of their own, since each is a sum of `rows_0`.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

from tree2code.backends import Options
from tree2code.backends.rendering import render
from tree2code.backends.sql.building import QueryBuilder
from tree2code.backends.sql.cases import lines_of
from tree2code.backends.sql.categories import clean_names
from tree2code.backends.sql.cells import Cell
from tree2code.backends.sql.conditions import ConditionWriter
from tree2code.backends.sql.dialects import dialect_named
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.input_use import every_use, input_uses
from tree2code.backends.sql.names import Names, cased, names_for
from tree2code.backends.sql.reading import read
from tree2code.errors import Tree2CodeError
from tree2code.ir import Feature, Model
from tree2code.ir.metadata import Baselines, Totals, WatchedInput
from tree2code.ir.regions import Members
from tree2code.ir.values import category_text
from tree2code.reports.monitoring.totals import (
    OUTCOME_TOTALS,
    ROWS,
    add_totals,
    decision_words,
    final_answer,
    input_bins,
)

_OUTPUT_GROUPS = ("band", "rule", "class", "decision")
_OUTCOME = "outcome"  # the query's name for the target, once it has been read


def counting_query(model: Model, baselines: Baselines, options: Options, target: str | None, by: str | None) -> str:
    """Return the query that counts a table in the baselines' bins. `target` and `by` name optional columns."""
    dialect = dialect_named(options.dialects[0])
    # An ensemble's reasons, points and grades are not counted, and would make the query far longer.
    outputs = ("prediction", "probability", "decision") if model.decisions and model.decisions.by_score else ()
    names = names_for(model, replace(options, key=(), columns={}, outputs=outputs, prefix="tree2code_"), dialect)

    groups = _output_groups(model, baselines, names, dialect)
    if by:
        groups["by_period"] = _period(_column(cased(by, options, dialect), dialect), dialect)

    flags = {index for index, use in input_uses(model).items() if use.is_flag}
    values = {}
    measures = {ROWS: "1"}
    for watched in baselines.watched:
        index = watched.input
        feature = model.features[index]
        value = _clean_value(feature, names.inputs[index], dialect, index in flags)
        if feature.kind == "date":
            value = dialect.cells.days.format(x=value)
        alias = f"v{index}"
        values[alias] = value
        measures |= _input_measures(model, watched, alias, dialect)
    if target:
        labels = tuple(map(category_text, model.classes))
        target_feature = Feature(target, "category" if labels else "number", labels, loose=True)
        values[_OUTCOME] = _clean_value(target_feature, cased(target, options, dialect), dialect)
        measures |= _outcome_measures(model, target_feature, dialect)

    return render(
        "reports/monitor.sql.j2",
        dialect=dialect,
        scored=QueryBuilder(model, dialect, names).whole().text(dialect.name(*names.table)),
        groups=groups,
        values=values,
        measures=measures,
    )


def _clean_value(feature: Feature, column: str, dialect: Dialect, is_flag: bool = False) -> str:
    """Return SQL that reads a column as the view would, but that keeps every category apart."""
    cell = Cell(_column(column, dialect), None, dialect, dialect.cells.padding)
    return "\n  ".join(lines_of(read(feature, every_use(feature, is_flag), cell).value))


def _column(name: str, dialect: Dialect) -> str:
    return f"t.{dialect.name(name)}"


def _position_among(value: str, literals: Iterable[str]) -> str:
    """Return SQL for the position of a value in a list, which is NULL if it is not there."""
    cases = " ".join(f"WHEN {value} = {literal} THEN {position}" for position, literal in enumerate(literals))
    return f"CASE {cases} END"


def _one_if(condition: str) -> str:
    return f"CASE WHEN {condition} THEN 1 ELSE 0 END"


def _output_groups(model: Model, baselines: Baselines, names: Names, dialect: Dialect) -> dict[str, str]:
    """Return SQL for a row's score band and, where the model has them, the bins of its rule, class and decision."""
    groups = {"by_band": "0"}
    edges = baselines.score_edges
    if edges:
        score = _column(next(iter(names.probabilities), names.prediction), dialect)
        cases = " ".join(f"WHEN {score} <= {dialect.double(edge)} THEN {band}" for band, edge in enumerate(edges))
        groups["by_band"] = f"CASE {cases} ELSE {len(edges)} END"
    if model.is_single_tree:
        groups["by_rule"] = _column(names.rule, dialect)
    if model.classes:
        groups["by_class"] = _position_among(_column(names.prediction, dialect), map(dialect.label, model.classes))
    if names.texts:
        decision = _column(next(iter(names.texts)), dialect)
        groups["by_decision"] = _position_among(decision, map(dialect.text, decision_words(model)))
    return groups


def _period(column: str, dialect: Dialect) -> str:
    """Return SQL for a column as text, with an ISO timestamp cut to its day."""
    text = f"CAST({column} AS {dialect.types.text})"
    return f"CASE WHEN {text} LIKE '____-__-__%' THEN substring({text}, 1, 10) ELSE {text} END"


def _input_measures(model: Model, watched: WatchedInput, value: str, dialect: Dialect) -> dict[str, str]:
    """Return SQL for what one row adds to each of an input's totals."""
    measures = {}
    if watched.edges:
        offset = f"({value} - {dialect.double(watched.centre)})"
        is_summed = _unless_a_code(f"abs({value}) < 1e100", watched, value, dialect)
        for name, amount in (("sum", offset), ("squares", f"{offset} * {offset}")):
            measures[f"{name}{watched.input}_0"] = f"CASE WHEN {is_summed} THEN {amount} ELSE 0 END"
        conditions = _number_bin_conditions(watched, value, dialect)
    else:
        conditions = _category_bin_conditions(model, watched, value, dialect)
    for bin_index, condition in enumerate(conditions):
        measures[f"{input_bins(watched).name}_{bin_index}"] = _one_if(condition)
    return measures


def _number_bin_conditions(watched: WatchedInput, value: str, dialect: Dialect) -> list[str]:
    edges = [dialect.compared(edge) for edge in watched.edges]
    between_edges = [f"{value} > {low} AND {value} <= {high}" for low, high in pairwise(edges)]
    ranges = [f"{value} <= {edges[0]}", *between_edges, f"{value} > {edges[-1]}"]
    amounts = [_unless_a_code(condition, watched, value, dialect) for condition in ranges]
    codes = [f"{value} IN ({_number_list(codes, dialect)})" for codes in watched.codes]
    return [*amounts, *codes, f"{value} IS NULL"]


def _unless_a_code(condition: str, watched: WatchedInput, value: str, dialect: Dialect) -> str:
    """Return a condition on a number that none of its special codes meets."""
    if not watched.codes:
        return condition
    return f"{condition} AND {value} NOT IN ({_number_list(chain.from_iterable(watched.codes), dialect)})"


def _number_list(numbers: Iterable[float], dialect: Dialect) -> str:
    return ", ".join(map(dialect.compared, numbers))


def _category_bin_conditions(model: Model, watched: WatchedInput, value: str, dialect: Dialect) -> list[str]:
    every_code = frozenset(range(len(model.features[watched.input].categories)))
    common = [Members(frozenset([code]), unseen=False, missing=False) for code in watched.categories]
    rarer = Members(every_code.difference(watched.categories), unseen=False, missing=False)
    unseen = Members(frozenset(), unseen=True, missing=False)
    missing = Members(frozenset(), unseen=False, missing=True)
    writer = ConditionWriter(model, dialect, {watched.input: value})
    return [writer.write(watched.input, members) for members in (*common, rarer, unseen, missing)]


def _outcome_measures(model: Model, target: Feature, dialect: Dialect) -> dict[str, str]:
    """Return SQL for what one row adds to each of the outcome totals."""
    outcome = hit = _OUTCOME
    if model.classes:
        outcome = _position_among(_OUTCOME, map(dialect.text, clean_names(target)))
        counted_class = "by_class" if model.positive is None else model.positive
        hit = _one_if(f"{outcome} = {counted_class}")
    return {"known": f"CASE WHEN {outcome} IS NULL THEN 0 ELSE 1 END", "hits": hit, "hitsquares": f"{hit} * {hit}"}


def totals_by_period(columns: Mapping[str, Any]) -> dict[str, Totals]:
    """Return each period's totals from the query's result, as a database returned it or as a file holds it."""
    periods: defaultdict[str, Totals] = defaultdict(dict)
    names = [name.lower() for name in columns]
    try:
        for cells in zip(*columns.values(), strict=True):
            row = dict(zip(names, cells, strict=True))
            period = str(row.pop("by_period", None) or "")
            periods[period] = add_totals(periods[period], _totals_of_group(row))
    except (KeyError, ValueError, TypeError) as error:
        raise Tree2CodeError(f"These are not the results of the counting query ({error}). Run it again.") from None
    return dict(periods)


def _totals_of_group(row: dict[str, Any]) -> Totals:
    """Return the totals that one row of the result stands for."""
    bins = {name: int(float(row.pop(f"by_{name}"))) for name in _OUTPUT_GROUPS if f"by_{name}" in row}
    totals = {name: float(cell or 0) for name, cell in row.items()}
    n_rows = totals[ROWS]
    if "known" in totals and (answer := final_answer(bins)):
        for name in ("known", "hits"):
            totals[f"{answer}{name}_{bins[answer]}"] = totals[name]
    for name in OUTCOME_TOTALS:
        if name in totals:
            segment = bins.get("rule", bins["band"])
            totals[f"{name}_{segment}"] = totals.pop(name)
    for name, bin_index in bins.items():
        totals[f"{name}_{bin_index}"] = n_rows
    return totals

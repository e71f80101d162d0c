"""The SQL of a single tree: a step that finds the row's rule, and the look-up of each answer by its number."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from tree2code.backends.program import Lookup, Program, ProgramTree, RuleTable
from tree2code.backends.rendering import comment
from tree2code.backends.simplifying import simplify
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.names import Names
from tree2code.backends.sql.steps import QueryStep, StepColumn, around
from tree2code.backends.sql.trees import TreeWriter

_RULE = "rule"  # the name of the rules' table, whose row numbers are an output too
_ARMS_PER_CASE = 4  # in a search for a number


class AnswerTable(NamedTuple):
    """Some of the view's outputs, and the tree that picks their row. Rows are numbered from 1."""

    name: str
    tree: ProgramTree
    leaf_rows: dict[int, int]
    notes: list[str]  # a comment for each row
    columns: list[list[str]]  # for each output, a literal per row


class JoinedTable(NamedTuple):
    """An answer table as the "joined" layout writes it: as literal rows, joined to the row's number.

    The steps hand over a single number there, which has a digit for each table, in a base of its own.
    """

    name: str
    outputs: list[str]
    key: str  # the column of the row's number: one of the outputs, or else one more
    rows: list[tuple[str, ...]]  # with the key last
    place_value: int  # of its digit


class _Run(NamedTuple):
    """The rows up to `last_row` that earlier runs have left, and the SQL for their answers."""

    last_row: int
    lines: list[str]


def answer_tables(program: Program, rules: RuleTable, dialect: Dialect, names: Names) -> list[AnswerTable]:
    """Return the table of the rules, and one for each look-up. Their columns are `names.outputs`, in order."""
    lookups = [_lookup_table(lookup, dialect) for lookup in program.lookups]
    return [_rule_table(program, rules, dialect, names), *lookups]


def _rule_table(program: Program, rules: RuleTable, dialect: Dialect, names: Names) -> AnswerTable:
    columns = []
    if program.classes and rules.class_indexes is not None:
        labels = [dialect.label(label) for label in program.classes.labels]
        columns.append([labels[index] for index in rules.class_indexes.tolist()])
    for output_index in names.probabilities.values() if program.classes else [0]:
        columns.append([dialect.double(output) for output in rules.outputs[:, output_index].tolist()])
    columns.append([str(number) for number in range(1, len(rules.scores) + 1)])
    notes = [f"rule {number}: {comment(prediction)}" for number, prediction in enumerate(rules.predictions, 1)]
    return AnswerTable(_RULE, rules.tree, rules.tree.leaf_numbers, notes, columns)


def _lookup_table(lookup: Lookup, dialect: Dialect) -> AnswerTable:
    null = f"CAST(NULL AS {dialect.types.text})"
    rows = lookup.rows
    columns = [[null if text is None else dialect.text(text) for text in column] for column in zip(*rows, strict=True)]
    leaf_rows = {leaf: position + 1 for leaf, position in lookup.tree.leaf_numbers.items()}
    return AnswerTable(lookup.name, lookup.tree, leaf_rows, [comment(note) for note in lookup.notes], columns)


def rule_step(tables: Sequence[AnswerTable], dialect: Dialect, writer: TreeWriter) -> QueryStep:
    """Return the step that finds the row's number in each table."""
    columns = []
    for table in tables:
        texts = {leaf: f"{row}  -- {table.notes[row - 1]}" for leaf, row in table.leaf_rows.items()}
        columns.append(StepColumn(dialect.own_name("#", table.name), writer.outline(table.tree).fill(texts)))
    return QueryStep("rule", columns, "Scoring: the rule that a row meets.")


def looked_up_answers(tables: Sequence[AnswerTable], dialect: Dialect) -> list[list[str]]:
    """Return the lines of each output, given the numbers that `rule_step` has found."""
    answers = []
    for table in tables:
        number = dialect.own_name("#", table.name)
        if table.name == _RULE:
            answers += [_look_up(literals, number, table.name, dialect) for literals in table.columns[:-1]]
            answers.append([f"CAST({number} AS SIGNED)" if dialect.apply == "JSON_TABLE" else number])
        else:
            answers += [_look_up(literals, number, table.name, dialect) for literals in table.columns]
    return answers


def joined_tables(tables: Sequence[AnswerTable], dialect: Dialect, names: Names) -> list[JoinedTable]:
    """Return the tables as the "joined" layout writes them."""
    output_names = map(dialect.name, names.outputs)
    joined = []
    place_value = 1
    for table in tables:
        outputs = [next(output_names) for _ in table.columns]
        rows = list(zip(*table.columns, strict=True))
        if table.name == _RULE:
            joined.append(JoinedTable("rules", outputs, outputs[-1], rows, place_value))
        else:
            numbered = [(*row, str(number)) for number, row in enumerate(rows, 1)]
            joined.append(JoinedTable(table.name, outputs, dialect.own_name("#", table.name), numbered, place_value))
        place_value *= len(rows) + 1
    return joined


def output_tree(tables: Sequence[AnswerTable], output_position: int, writer: TreeWriter) -> list[str]:
    """Return one output straight from the inputs, as a tree without the splits that cannot change it."""
    outputs = [(table, literals) for table in tables for literals in table.columns]
    table, literals = outputs[output_position]
    leaf_literals = {leaf: literals[row - 1] for leaf, row in table.leaf_rows.items()}
    nodes, answers = simplify(table.tree.features, table.tree.nodes, leaf_literals)
    tree = ProgramTree(nodes, table.tree.features)
    notes = _rule_notes(literals) if table.name == _RULE else {}
    texts = [answer + notes.get(answer, "") for answer in answers]
    return writer.outline(tree).fill({leaf: texts[position] for leaf, position in tree.leaf_numbers.items()})


def _rule_notes(literals: list[str]) -> dict[str, str]:
    """Return a comment for each answer that only one rule gives, unless it is the rule's number."""
    counts = Counter(literals)
    return {
        literal: f" /* rule {number} */"
        for number, literal in enumerate(literals, 1)
        if counts[literal] == 1 and literal != str(number)
    }


def _look_up(literals: list[str], number: str, noun: str, dialect: Dialect) -> list[str]:
    """Return SQL for the literal of that `number`: from a list, or else by a search over the runs of equal ones."""
    runs = []
    last_row = 0
    for literal, equal_rows in groupby(literals):
        last_row += len(list(equal_rows))
        runs.append(_Run(last_row, [literal]))
    if dialect.list_item and len(runs) > _ARMS_PER_CASE:
        items = [f"{literal}," for literal in literals[:-1]] + literals[-1:]
        lines = [f"  {item}  -- {noun} {row}" for row, item in enumerate(items, 1)]
        return around(dialect.list_item, lines, x=number)
    while len(runs) > 1:
        groups = [runs[start : start + _ARMS_PER_CASE] for start in range(0, len(runs), _ARMS_PER_CASE)]
        runs = [_join_runs(group, number) for group in groups]
    return runs[0].lines


def _join_runs(runs: list[_Run], number: str) -> _Run:
    """Return one run, whose CASE chooses among these."""
    if len(runs) == 1:
        return runs[0]
    lines = ["CASE"]
    for run in runs:
        arm = "ELSE" if run is runs[-1] else f"WHEN {number} <= {run.last_row} THEN"
        first_line, *other_lines = run.lines
        lines.append(f"  {arm} {first_line}")
        lines += [f"  {line}" for line in other_lines]
    return _Run(runs[-1].last_row, [*lines, "END"])

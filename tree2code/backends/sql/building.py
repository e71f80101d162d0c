"""Builds a model's query from its two parts: reading (inputs.py), and scoring (rules.py or ensembles.py)."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from tree2code.backends.lowering import program_of
from tree2code.backends.program import RuleTable
from tree2code.backends.sql.cases import NULL, Result, Value, lines_of
from tree2code.backends.sql.conditions import ConditionWriter
from tree2code.backends.sql.deciding import RANKED_OUTPUTS
from tree2code.backends.sql.ensembles import EnsembleScoring, follows_the_sums
from tree2code.backends.sql.facts import Dialect, Layout
from tree2code.backends.sql.inputs import Inputs
from tree2code.backends.sql.links import pick_class
from tree2code.backends.sql.names import Names, folded
from tree2code.backends.sql.output_types import output_lines, output_type
from tree2code.backends.sql.query import Query
from tree2code.backends.sql.rules import RULE_OUTPUTS, TreeOutputs
from tree2code.backends.sql.steps import QueryStep, StepColumn, WorkingNames
from tree2code.backends.sql.sums import Sum
from tree2code.backends.sql.tree_terms import WITHOUT_REASONS
from tree2code.backends.sql.trees import TreeWriter
from tree2code.ir import Model
from tree2code.ir.document import model_id
from tree2code.ir.outputs import BASE_COLUMN, contribution_columns

_READING = "Reading: each input as a clean value, or NULL if it is missing."
_SCORING = "Scoring: the model's answers."
_MOST_RULES_TO_REPEAT = 32  # past this, looking an answer up is much quicker than testing the inputs again
# Past either of these, PostgreSQL's JIT takes longer than the scoring that it is to speed up.
_MOST_TESTS_TO_COMPILE = 300
_MOST_READING_TO_COMPILE = 5_000  # characters


class QueryBuilder:
    """Builds the query that scores a table, and the smaller ones with which the verifier looks inside an ensemble."""

    def __init__(self, model: Model, dialect: Dialect, names: Names) -> None:
        self._model, self._dialect, self._names = model, dialect, names
        self._program = program_of(model, names.chosen)
        self._working = WorkingNames(dialect, [*names.known_columns, *names.outputs, *names.table, *names.view])
        # On these engines it is long, and can be named at no cost.
        self._padding = self._working.new("padding") if dialect.layout == "lateral" else None
        self._inputs = Inputs(model, dialect, names, "t.", self._padding or dialect.cells.padding)
        self._reads_once = self._must_read_once()
        self._layout = self._choose_layout()
        is_long_chain = self._program.sum is not None and any(name in RANKED_OUTPUTS for name in names.chosen)
        self._is_scoped = self._layout == "correlated" or (self._layout == "lateral" and not is_long_chain)

        own_names = {index: dialect.name(names.inputs[index]) for index in model.used_features}
        self._clean_names = {index: self._clean_name(index, own_names[index]) for index in self._inputs_to_read()}
        self._unread = [name for index, name in own_names.items() if index not in self._clean_names]
        conditions = ConditionWriter(model, dialect, own_names | self._clean_names)
        self._writer = TreeWriter(conditions, dialect.limits.case_nesting)
        self._step_names = {step: self._working.new(step) for step in ("constants", "reading", "scoring")}

    def whole(self) -> Query:
        """Return the query that gives the view's columns."""
        if self._program.rules:
            return self._single_tree(self._program.rules, self._all_reading())
        return self._ensemble_query(self._ensemble, self._names.chosen)

    @property
    def remedy(self) -> str | None:
        """How to shorten a query that is past an engine's limit, if its outputs make it longer than it need be."""
        return WITHOUT_REASONS if self._program.sum and self._ensemble.leaf_names else None

    @property
    def raw_names(self) -> list[str]:
        """The names of an ensemble's raw scores. There are none if no output needs them."""
        return self._ensemble.raw

    @property
    def contributing(self) -> list[int]:
        """The inputs whose contributions an ensemble's query sums."""
        return self._ensemble.contributing

    def on_raw_scores(self, expressions: Sequence[str]) -> Query:
        """Return a query for some expressions on an ensemble's raw scores."""
        steps = [*self._all_reading(), *self._ensemble.raw_steps]
        return self._inner_query(steps, [[expression] for expression in expressions])

    def on_one_tree(self, tree_index: int) -> tuple[Query, list[str]]:
        """Return a query on one tree, whose table needs only the inputs that the tree tests.

        It gives the tree's leaf values, and then its part in some outputs, whose names are returned too.
        """
        tree, ensemble = self._program.score_trees[tree_index], self._ensemble
        steps = self._reading_steps(self._inputs.columns_on_doubles(self._clean_names, tree.input_indexes))
        values = [Sum(0.0, [term]).whole(self._dialect) for term in ensemble.terms.scores(tree_index)]
        parts = {}
        if leaf_name := ensemble.leaf_names.get(tree_index):
            leaf = StepColumn(leaf_name, lines_of(ensemble.terms.leaf(tree_index)), "integer")
            steps.append(QueryStep(ensemble.steps[0].name, [leaf], ensemble.steps[0].purpose))
            parts[f"leaf_{tree_index + 1}"] = [leaf_name]
        for name, index in contribution_columns(self._model).items() if ensemble.contributing else ():
            if index in ensemble.contributing:
                parts[name] = Sum(0.0, ensemble.terms.contribution(tree_index, index)).whole(self._dialect)
        return self._inner_query(steps, [*values, *parts.values()]), list(parts)

    @cached_property
    def on_given_sums(self) -> Query:
        """The query for the outputs that follow an ensemble's sums, on a table that has those sums as columns."""
        chosen = list(filter(follows_the_sums, self._names.chosen))
        scoring = EnsembleScoring(
            self._model, chosen, self._dialect, self._writer, self._working.copy(), on_given_sums=True
        )
        return self._without_table_columns(self._ensemble_query(scoring, chosen))

    def _must_read_once(self) -> bool:
        if self._program.sum or any(reading.must_run_once for reading in self._inputs.readings.values()):
            return True
        return self._dialect.layout == "lateral" and self._inputs.copied_size > _MOST_READING_TO_COMPILE

    def _choose_layout(self) -> Layout:
        """Return the engine's own layout or, where that would only cost time, a plain chain of CTEs."""
        is_costly = self._dialect.layout in ("correlated", "json_table")
        if is_costly and self._names.returned is not None and not self._reads_once:
            return "carried"
        return self._dialect.layout

    def _inputs_to_read(self) -> list[int]:
        if self._layout == "correlated":  # a bare name in a subquery could find a column of another table
            return list(self._model.used_features)
        outputs = set(map(folded, self._names.outputs))
        changed = set(self._inputs.changed)
        used = self._model.used_features
        return [index for index in used if index in changed or folded(self._names.inputs[index]) in outputs]

    def _clean_name(self, index: int, own_name: str) -> str:
        name = self._names.inputs[index]
        if self._is_scoped and name.lower() not in ("true", "false"):  # SQLite would rename those
            return own_name
        return self._working.new(f"clean_{name}")

    def _all_reading(self) -> list[QueryStep]:
        return self._reading_steps(self._inputs.columns(self._clean_names))

    def _reading_steps(self, columns: Sequence[StepColumn]) -> list[QueryStep]:
        if not columns:
            return []
        steps = [QueryStep(self._step_names["reading"], columns, _READING, self._reads_once)]
        if self._padding and any(self._padding in line for column in columns for line in column.lines):
            padding = StepColumn(self._padding, [self._dialect.cells.padding], "text")
            purpose = "The spaces, visible or not, that may pad a text."
            steps.insert(0, QueryStep(self._step_names["constants"], [padding], purpose, once=False))
        return steps

    @cached_property
    def _ensemble(self) -> EnsembleScoring:
        return EnsembleScoring(self._model, self._names.chosen, self._dialect, self._writer, self._working.copy())

    def _ensemble_query(self, scoring: EnsembleScoring, chosen: Sequence[str]) -> Query:
        classes, dialect = self._program.classes, self._dialect
        labels = [dialect.label(label) for label in classes.labels] if classes else []
        dialect.check_limit(len(labels), dialect.limits.function_arguments, "ensemble classes")
        values = scoring.values | {"model_id": Result(dialect.text(model_id(self._model)))}
        # SQLite would run the steps again for each output. That is worth avoiding unless they only sum the trees twice.
        most_unpacked = 1 if scoring.contributing else 2
        is_packed = self._layout == "correlated" and len(set(chosen) - {"model_id"}) > most_unpacked
        if is_packed and classes and scoring.raw:
            positions = [str(index) for index in range(len(labels))]
            values["prediction"] = pick_class(classes, positions, scoring.raw, dialect)
        outputs = [self._output(name, values[name]) for name in chosen]
        query = self._query([*self._all_reading(), *scoring.steps], outputs)
        if self._model.curve or not set(chosen) <= {"prediction", "model_id", *self._model.probability_columns}:
            # Else PostgreSQL would filter the last step, and cache it under a key with a column for each of its tests.
            query = replace(query, scoring=query.scoring._replace(once=True))
        return replace(query, packed_labels=labels) if is_packed else query

    def _single_tree(self, rules: RuleTable, reading: list[QueryStep]) -> Query:
        dialect, chosen = self._dialect, self._names.chosen
        outputs_of = TreeOutputs(self._model, self._program, dialect, self._writer)
        by_rule = list(filter(outputs_of.is_by_rule, chosen))
        # PostgreSQL's look-up costs a little for each row, and its copies of a tree cost nothing until they are used.
        most_rules = _MOST_RULES_TO_REPEAT * (2 if self._layout == "lateral" else 1)
        if not dialect.list_item or len(rules.scores) <= most_rules or len(by_rule) < 2:
            return self._query(reading, [self._output(name, outputs_of.by_tests(name)) for name in chosen])
        rule = StepColumn(self._working.new("model_rule"), lines_of(outputs_of.by_tests("rule_id")), "integer")
        outputs = []
        for name in chosen:
            if name not in by_rule:
                outputs.append(self._output(name, outputs_of.by_tests(name)))
                continue
            lines = [rule.name]
            if name not in RULE_OUTPUTS:
                lines = outputs_of.by_number(name, rule.name, dialect.list_item)
            outputs.append(self._output(name, Result(rule.name))._replace(lines=lines))
        # If PostgreSQL had steps of both kinds, it would cache one, under a key with a column for each use of an input.
        once = self._reads_once or _has_many_tests([rule]) or _has_many_tests(outputs)
        step = QueryStep(self._working.new("rules"), [rule], "Scoring: the rule that a row meets.", once)
        return replace(self._query([*reading, step], outputs), shares_steps=not once)

    def _output(self, name: str, value: Value) -> StepColumn:
        dialect, names = self._dialect, self._names
        value_type = output_type(self._model, name)
        is_fixed = name in ("model_id", BASE_COLUMN) or value == NULL or self._program.rules is not None
        sql_name = dialect.name(names.outputs[names.chosen.index(name)])
        lines = output_lines(value, value_type, dialect)
        return StepColumn(sql_name, lines, value_type, is_constant=is_fixed and isinstance(value, Result))

    def _query(self, steps: Sequence[QueryStep], outputs: Sequence[StepColumn]) -> Query:
        scoring = QueryStep(self._step_names["scoring"], outputs, _SCORING, once=_has_many_tests(outputs))
        return Query(
            self._dialect,
            self._layout,
            self._names,
            steps,
            scoring,
            self._unread,
            is_scoped=self._is_scoped,
            remedy=self.remedy,
        )

    def _inner_query(self, steps: Sequence[QueryStep], outputs: Sequence[Sequence[str]]) -> Query:
        """Return a query that gives these outputs, and none of the table's columns."""
        columns = [StepColumn(f"tree2code_{position}", lines) for position, lines in enumerate(outputs)]
        return self._without_table_columns(self._query(steps, columns))

    def _without_table_columns(self, query: Query) -> Query:
        return replace(query, names=replace(self._names, key=(), returned=()))


def _has_many_tests(columns: Sequence[StepColumn]) -> bool:
    return sum(line.count("WHEN ") for column in columns for line in column.lines) > _MOST_TESTS_TO_COMPILE

"""The outputs of a single tree. Each is a CASE of its own, without the splits that cannot change it."""

from collections.abc import Mapping

import numpy as np

from tree2code.backends.program import Lookup, Program, ProgramTree
from tree2code.backends.simplifying import simplify
from tree2code.backends.sql.cases import NULL, Result, Value
from tree2code.backends.sql.facts import Dialect
from tree2code.backends.sql.steps import around
from tree2code.backends.sql.trees import TreeWriter
from tree2code.ir import Floats, Model
from tree2code.ir.document import model_id
from tree2code.ir.outputs import BASE_COLUMN, contribution_columns, is_contribution_column

RULE_OUTPUTS = ("rule_id", "leaf_1")  # both are the rule's number


class TreeOutputs:
    """Writes a single tree's outputs, each of which goes by the model's name for it."""

    def __init__(self, model: Model, program: Program, dialect: Dialect, writer: TreeWriter) -> None:
        assert program.rules
        self._model, self._program, self._rules = model, program, program.rules
        self._dialect, self._writer = dialect, writer
        self._lookups = {column: lookup for lookup in program.lookups for column in lookup.columns}

    def is_by_rule(self, output: str) -> bool:
        """Return whether an output has an answer for each rule, which `by_number` can look up."""
        return output not in (*self._lookups, "model_id", BASE_COLUMN)

    def by_tests(self, output: str) -> Value:
        """Return an output straight from the inputs. A number has its rule's in a comment."""
        model, tree = self._model, self._rules.tree
        if output == "model_id":
            return Result(self._dialect.text(model_id(model)))
        if output == BASE_COLUMN:
            assert self._program.contributions
            return Result(self._dialect.double(self._program.contributions.base))
        if output in self._lookups:
            return self._policy_output(self._lookups[output], output)
        answers, leaf_rules = self._answers(output), tree.leaf_numbers
        if (output == "prediction" and model.classes) or is_contribution_column(output):
            return self._simplified(tree, {leaf: Result(answers[rule - 1]) for leaf, rule in leaf_rules.items()})
        note = "" if output in RULE_OUTPUTS else "rule {}"
        results = {leaf: Result(answers[rule - 1], note.format(rule)) for leaf, rule in leaf_rules.items()}
        return self._writer.write(tree, results)

    def by_number(self, output: str, rule: str, list_item: str) -> list[str]:
        """Return the lines that take an output from a list, given SQL for the rule's number."""
        *earlier, last = self._answers(output)
        items = [*(f"{answer}," for answer in earlier), last]
        return around(list_item, [f"{item}  -- rule {number}" for number, item in enumerate(items, 1)], x=rule)

    def _answers(self, output: str) -> list[str]:
        """Return an output's literal for each rule."""
        rules, dialect = self._rules, self._dialect
        if output in RULE_OUTPUTS:
            return [str(number) for number in range(1, len(rules.scores) + 1)]
        if output == "prediction" and rules.class_indexes is not None:
            labels = [dialect.label(label) for label in self._model.classes]
            return [labels[index] for index in rules.class_indexes.tolist()]
        return [dialect.double(number) for number in self._numbers(output).tolist()]

    def _numbers(self, output: str) -> Floats:
        """Return a numeric output for each rule."""
        program, rules = self._program, self._rules
        if output == "raw_score" and program.deciding_score:
            return rules.scores[:, program.deciding_score.index]
        if is_contribution_column(output) and program.contributions:
            ((inputs, values),) = program.contributions.trees
            index = contribution_columns(self._model)[output]
            leaf_rules = rules.tree.leaf_numbers
            leaves = sorted(leaf_rules, key=leaf_rules.__getitem__)
            return values[leaves, inputs.index(index)] if index in inputs else np.zeros(len(leaves))
        return rules.outputs[:, self._model.probability_columns.get(output, 0)]

    def _policy_output(self, lookup: Lookup, output: str) -> Value:
        answers = [row[lookup.columns.index(output)] for row in lookup.rows]
        results = [NULL if answer is None else Result(self._dialect.label(answer)) for answer in answers]
        return self._simplified(lookup.tree, {leaf: results[row] for leaf, row in lookup.tree.leaf_numbers.items()})

    def _simplified(self, tree: ProgramTree, leaf_results: Mapping[int, Result]) -> Value:
        nodes, results = simplify(tree.features, tree.nodes, leaf_results)
        simple = ProgramTree(nodes, tree.features)
        return self._writer.write(simple, {leaf: results[position] for leaf, position in simple.leaf_numbers.items()})
